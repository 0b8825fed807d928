"""A lane's duty to meet its jobs' needs. It is apart from its turn, so that nothing waits behind it."""

import time
from collections.abc import Callable, Iterator

import structlog

from cardhour.errors import Unreachable
from cardhour.jobs.model import Lane
from cardhour.jobs.needs import Need, kind_of
from cardhour.schedulers.commands import CommandFailed
from cardhour.store.duties import Lease
from workers.supplies import budgets, code, environments, inputs
from workers.supplies.context import Supply
from workers.worker import Worker

UNUSED_SECONDS = 3600
DOWN_SECONDS = 1  # between looks at whether the lane has found its cluster up again
RETRY_SECONDS = 5

# Each pauses after a piece of its work, so that a large need holds up no small one.
_MEETING: dict[Need, Callable[[Supply], Iterator[None]]] = {
    Need.BUDGET: budgets.reserve,
    Need.INPUTS: inputs.provide,
    Need.CODE: code.send,
    Need.ENVIRONMENT: environments.provide,
}
log = structlog.get_logger()


def supply(worker: Worker, subject: str, lease: Lease) -> float | None:
    lane, worklists = Lane.parse(subject), worker.store.worklists
    if lane not in worker.connections:
        return None
    if not worklists.has_needs(lane):
        return time.time() + UNUSED_SECONDS
    worker.connections[lane].pool.require_here()
    if worker.store.lanes.status(lane).up is False:
        return time.time() + DOWN_SECONDS

    under_way: dict[str, Iterator[None]] = {}
    resting_until: dict[str, float] = {}
    while True:
        needs = list(worklists.needs(lane))
        under_way = {
            need: under_way.get(need) or _MEETING[kind_of(need)](Supply(worker, lane, lease, need))
            for need in needs
            if need in under_way or resting_until.get(need, 0) < time.time()
        }
        if not under_way:
            return time.time() + (RETRY_SECONDS if needs else UNUSED_SECONDS)
        for need, work in list(under_way.items()):
            if not _goes_on(worker, lane, need, work):
                del under_way[need]
                resting_until[need] = time.time() + RETRY_SECONDS


def _goes_on(worker: Worker, lane: Lane, need: str, work: Iterator[None]) -> bool:
    try:
        return next(work, "done") is None
    except Unreachable as error:
        log.warning("need not met", lane=lane.key, need=need, error=str(error))
        if isinstance(error, CommandFailed):  # somebody may have deleted part of `root`
            worker.connections[lane].check_again()
        return False
