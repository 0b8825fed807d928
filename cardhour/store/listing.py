"""Pages of jobs, through their indexes."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

from cardhour.jobs.model import Job, State
from cardhour.store import bookkeeping, keys
from cardhour.store.base import Database
from cardhour.store.jobs import CHUNK, Jobs
from cardhour.store.keys import JOIN, LAST

MOST_SCANNED = 20_000  # for one page; beyond it the page ends early, with a cursor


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
            ids = self._newest(walked, below, least, at_once)
            for job in self._jobs.many(ids):
                if not all(condition.matches(job) for condition in filters):
                    continue
                if len(found) == limit:
                    return Page(found, found[-1].id)
                found.append(job)
            if len(ids) < at_once:
                return Page(found, None)
            below = ids[-1]
        return Page(found, below)

    def with_scheduler_ids(self, scheduler_ids: Sequence[str]) -> list[Job]:
        """On any cluster."""
        if not scheduler_ids:
            return []
        return self._jobs.many(self._newest(Filter("scheduler_id", scheduler_ids), LAST, "", MOST_SCANNED))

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
            index = keys.index(condition.field)
            return sum(
                self._redis.zlexcount(index, f"[{value}{JOIN}{least}", f"({value}{JOIN}{below}")
                for value in condition.values
            )

        return min(filters, key=length)

    def _newest(self, walked: Filter, below: str, least: str, most: int) -> list[str]:
        index = keys.index(walked.field)
        with self._redis.pipeline() as pipe:  # one transaction, or a job that changes state could be missed
            for value in walked.values:
                pipe.zrevrangebylex(index, f"({value}{JOIN}{below}", f"[{value}{JOIN}{least}", 0, most)
            members = pipe.execute()
        return heapq.nlargest(most, {member.rpartition(JOIN)[2] for listed in members for member in listed})
