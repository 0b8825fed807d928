"""Pages of jobs, through their indexes."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from cardhour.jobs import ids
from cardhour.jobs.model import Job, State
from cardhour.store import bookkeeping, keys
from cardhour.store.base import Database
from cardhour.store.jobs import CHUNK, Jobs
from cardhour.store.keys import JOIN, LAST

MOST_SCANNED = 20_000  # for one page; beyond it the page ends early, with a cursor
_SAMPLED = 200  # of an index's entries, to see how many jobs their batches stand for


class Filter(NamedTuple):
    """Met by a job that has one of the values."""

    field: str
    values: Sequence[str]

    def matches(self, job: Job) -> bool:
        if self.field in ("state", "scheduler_id"):
            return getattr(job, self.field) in self.values
        return any(
            name == self.field and value in self.values for name, value in bookkeeping.index_values(job)
        )


class Page(NamedTuple):
    jobs: list[Job]
    cursor: str | None  # the `below` of the next page


class Listing:
    def __init__(self, database: Database, jobs: Jobs) -> None:
        self._db, self._redis, self._jobs = database, database.redis, jobs

    def page(self, filters: Sequence[Filter], limit: int, below: str | None, least: str = "") -> Page:
        """Newest first, the jobs with `least` <= id < `below` that meet every filter.

        It walks the shortest of the filters' indexes, so its cost does not follow the number of jobs.
        """
        below = below or LAST
        walked = self._shortest(filters, below, least)
        at_once = max(limit + 1, CHUNK) if len(filters) > 1 else limit + 1
        found: list[Job] = []
        for _ in range(0, MOST_SCANNED, CHUNK):
            job_ids = self._newest(walked, below, least, at_once)
            for job in self._jobs.many(job_ids):
                if not all(condition.matches(job) for condition in filters):
                    continue
                if len(found) == limit:
                    return Page(found, found[-1].id)
                found.append(job)
            if len(job_ids) < at_once:
                return Page(found, None)
            below = job_ids[-1]
        return Page(found, below)

    def with_scheduler_ids(self, scheduler_ids: Sequence[str]) -> list[Job]:
        """On any cluster."""
        if not scheduler_ids:
            return []
        return self._jobs.many(self._newest(Filter("scheduler_id", scheduler_ids), LAST, "", MOST_SCANNED))

    def is_used(self, need: str) -> bool:
        """Whether any job that is kept uses it."""
        return self.oldest_id(Filter("uses", [need])) is not None

    def oldest_id(self, condition: Filter) -> str | None:
        index, found = keys.index(condition.field), []
        for value in condition.values:
            found += self._db.members(index, f"{value}{JOIN}", most=1)
        return min(found, default=None)

    def _shortest(self, filters: Sequence[Filter], below: str, least: str) -> Filter:
        if not filters:
            return Filter("state", list(State))
        if len(filters) == 1:
            return filters[0]

        def length(condition: Filter) -> int:
            index, total = keys.index(condition.field), 0
            for value in condition.values:
                bounds = f"[{value}{JOIN}{least}", f"({value}{JOIN}{below}"
                entries = self._redis.zlexcount(index, *bounds)
                newest = self._redis.zrevrangebylex(index, *reversed(bounds), 0, _SAMPLED)
                total += entries + sum(_size(entry) - 1 for entry in newest)
            return total

        return min(filters, key=length)

    def _newest(self, walked: Filter, below: str, least: str, most: int) -> list[str]:
        index = keys.index(walked.field)
        with self._redis.pipeline() as pipe:  # one transaction, or a job that changes state could be missed
            for value in walked.values:
                # One more, since the first may be a batch that has no job below the bound.
                pipe.zrevrangebylex(index, f"({value}{JOIN}{below}", f"[{value}{JOIN}{least}", 0, most + 1)
            members = pipe.execute()
        entries = sorted(
            {member.rpartition(JOIN)[2] for listed in members for member in listed}, reverse=True
        )
        return list(islice(chain.from_iterable(_ids(entry, below) for entry in entries), most))


def _size(member: str) -> int:
    return int(member.rpartition(JOIN)[2].partition(keys.ALL_OF)[2] or 1)


def _ids(entry: str, below: str) -> Iterable[str]:
    """Newest first."""
    batch, _, size = entry.partition(keys.ALL_OF)
    if not size:
        return [entry]
    member = partial(ids.member, batch)
    return map(member, reversed(range(bisect_left(range(int(size)), below, key=member))))
