"""What a scheduler, or a job's own record, says about one part of a job."""

from ClusterShell.NodeSet import NodeSet, NodeSetException
from msgspec import Struct

from cardhour.jobs.model import Cards, Cause, State


class Sighting(Struct, frozen=True, kw_only=True):
    id: str
    part: str = ""  # an array index, or "+N" for a part of a heterogeneous job
    state: State
    word: str  # the scheduler's own name for the state
    reason: str = ""
    cause: Cause | None = None
    submitted: int | None = None
    start: int | None = None  # None unless something was allocated
    end: int | None = None
    seconds: int = 0
    cards: tuple[Cards, ...] | None = None  # None where the site does not say
    queue: str = ""
    qos: str = ""
    hosts: str = ""
    exit_code: int | None = None
    signal: int | None = None
    held: bool = False  # by its owner, so the owner can release it
    closing: bool = False  # over, but the scheduler is still cleaning up
    restarts: int = 0
    mark: str | None = None
    user: str = ""
    account: str = ""
    project: str | None = None  # where the site keeps it apart from the account
    name: str = ""


def expand_hosts(hosts: str) -> list[str]:
    """`gpu[1-2],dcu1` as three names."""
    if "[" not in hosts:
        return hosts.split(",") if hosts else []
    try:
        names = NodeSet(hosts, resolver=-1)  # -1: no node groups, whose lookup runs commands
        return list(names) if len(names) <= 100_000 else [hosts]
    except NodeSetException:
        return [hosts]
