"""What the tasks of one worker process share."""

import os
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from cardhour.errors import Unreachable
from cardhour.jobs.model import Job, Lane
from cardhour.messages import Messages
from cardhour.schedulers.commands import Output
from cardhour.schedulers.interface import Scheduler
from cardhour.settings import Settings
from cardhour.store import Store
from cardhour.store.duties import Lease
from cardhour.survey import Site
from workers.connections.attempts import SharedAttempts
from workers.connections.logins import Connection
from workers.connections.pool import Pool
from workers.connections.sharing import Traffic
from workers.connections.transport import Address


class UnreadEndings(NamedTuple):
    """Jobs that a poll saw end, and whose logs have yet to be read."""

    jobs: list[Job]
    observe: Callable[[Job], Job]  # folds that poll into a job


class Worker:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.store = settings, Store.of(settings)
        self.messages = Messages(self.store)
        self.name = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
        self.pools: dict[str, Pool] = {}
        self.connections: dict[Lane, Connection] = {}
        for name, cluster in settings.clusters.items():
            # Also where `build_on` names a queue, since builds may be running from before it did.
            places = (False,) if cluster.scheduler == "host" else (False, True)
            for lane in (Lane(name, login, place) for login in ("", *cluster.logins) for place in places):
                self.connections[lane] = Connection(settings, lane, self._count, self._pool_for(lane))
        self.leases: set[Lease] = set()
        self.unread_endings: dict[Lane, UnreadEndings] = {}

    def connection(self, lane: Lane) -> Connection:
        if lane not in self.connections:
            raise Unreachable(f"The settings no longer have '{lane.key.rstrip('/')}'. Put it back to go on.")
        return self.connections[lane]

    def scheduler(self, lane: Lane, traffic: Traffic = Traffic.CONTROL) -> Scheduler:
        connection = self.connection(lane)
        scheduler = connection.scheduler(self.store.installation)
        return scheduler if traffic is Traffic.CONTROL else scheduler.over(connection.shell_for(traffic))

    def site(self, lane: Lane) -> Site:
        return self.store.clusters.site_for(lane, self.settings.clusters[lane.cluster])

    @contextmanager
    def holding(self, duty: str) -> Iterator[Lease | None]:
        """The duty's lease, if it was free, renewed until the block ends."""
        lease = self.store.duties.claim(duty)
        if lease:
            self.leases.add(lease)
        try:
            yield lease
        finally:
            if lease:
                self.leases.discard(lease)

    def _pool_for(self, lane: Lane) -> Pool:
        address = Address.of(self.settings.clusters[lane.cluster], lane.login)
        key = address.key if address.host else lane.home.key  # on this machine, there is no login to spare
        if key not in self.pools:
            self.pools[key] = Pool(self.settings, address, SharedAttempts(self.store, key, self.name))
        return self.pools[key]

    def _count(self, lane: Lane, text: str, output: Output | None, seconds: float) -> None:
        self.store.health.count("ssh", lane.cluster, "commands")
        self.store.health.count("ssh", lane.cluster, "microseconds", amount=int(seconds * 1e6))
        self.store.health.count("ssh", lane.cluster, "failures", amount=output is None)


class Slots:
    """Counts who is at work, in all and by name, and turns away those beyond either limit."""

    def __init__(self, most: int, most_each: int) -> None:
        self._most, self._most_each = most, most_each
        self._taken: list[str] = []
        self._lock = threading.Lock()

    @contextmanager
    def taking(self, name: str) -> Iterator[bool]:
        with self._lock:
            free = len(self._taken) < self._most and self._taken.count(name) < self._most_each
            if free:
                self._taken.append(name)
        try:
            yield free
        finally:
            if free:
                with self._lock:
                    self._taken.remove(name)
