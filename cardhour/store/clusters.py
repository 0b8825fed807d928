"""What is known of each cluster and of each login's connection to it."""

import time
from functools import lru_cache

import msgspec
from msgspec import Struct

from cardhour.jobs.model import Lane
from cardhour.settings import Cluster
from cardhour.store import duties, events, keys
from cardhour.store.base import Database
from cardhour.store.duties import Lease, LeaseLost
from cardhour.store.step import Step
from cardhour.survey import Environments, LaneStatus, Site, Survey, site_of

_SITE_SECONDS = 2  # how long a process keeps using what it read
_status = msgspec.json.Decoder(LaneStatus).decode


class Pace(Struct, omit_defaults=True):
    """What one turn of a lane leaves for the next, whichever worker takes it."""

    poll_at: float = 0
    quiet_until: float = 0  # after a fault, the cluster is left alone
    failures: int = 0
    unsure: bool = False  # a submission may have made a job: look before submitting again
    submit_at: float = 0
    ceiling: int | None = None  # how many jobs the site's limit was found to allow
    probe_at: float = 0
    last_owner: str = ""
    news: str = ""
    deferred: dict[str, float] = {}  # arrays that the site had no room for, and until when
    cancelling: bool = False
    confirmations: int = 0  # extra polls still wanted
    credit_at: float = 0  # extra polls draw on a credit that is whole again at this time
    watched_from: int = 0
    watched_until: int = 0


class Clusters:
    def __init__(self, database: Database) -> None:
        self._db, self._redis = database, database.redis
        self._sites: dict[str, tuple[float, Site]] = {}
        self.stored_site = lru_cache(maxsize=64)(self._stored_site)

    def status(self, lane: Lane) -> LaneStatus:
        return _status(self._redis.hget(keys.LANES, lane.key) or "{}")

    def pace(self, lane: Lane) -> Pace:
        return msgspec.json.decode(self._redis.hget(keys.PACES, lane.key) or "{}", type=Pace)

    def save_turn(
        self, lane: Lane, lease: Lease, pace: Pace, status: LaneStatus, event: str | None = None
    ) -> None:
        step = Step()
        lease.guard(step)
        step.put(keys.PACES, lane.key, pace)
        step.put(keys.LANES, lane.key, status)
        if event:
            data = {"name": lane.cluster, "up": status.up, "reason": status.fault or None}
            events.append(step, event, lane.cluster, data=data)
            step.wake(duties.DISPATCH)
        if self._db.commit(step):
            raise LeaseLost(lease.duty)

    def survey(self, name: str) -> Survey | None:
        stored = self._redis.hget(keys.SURVEYS, name)
        return msgspec.json.decode(stored, type=Survey) if stored else None

    def save_survey(self, name: str, survey: Survey) -> None:
        self._redis.hset(keys.SURVEYS, name, msgspec.json.encode(survey))
        self._sites.pop(name, None)

    def environments(self, name: str) -> Environments | None:
        stored = self._redis.hget(keys.ENVIRONMENTS, name)
        return msgspec.json.decode(stored, type=Environments) if stored else None

    def save_environments(self, name: str, found: Environments) -> None:
        self._redis.hset(keys.ENVIRONMENTS, name, msgspec.json.encode(found))

    def site(self, name: str, cluster: Cluster) -> Site:
        read_at, site = self._sites.get(name, (0, None))
        if site is None or not site.queues or time.monotonic() - read_at > _SITE_SECONDS:
            site = site_of(cluster, self.survey(name))
            self._sites[name] = (time.monotonic(), site)
        return site

    def keep_site(self, site: Site) -> str:
        """So that a job's script can be shown again as it was written."""
        if not self._redis.hexists(keys.SITES, site.digest):
            self._redis.hset(keys.SITES, site.digest, msgspec.json.encode(site))
        return site.digest

    def _stored_site(self, digest: str) -> Site:
        return msgspec.json.decode(self._redis.hget(keys.SITES, digest), type=Site)
