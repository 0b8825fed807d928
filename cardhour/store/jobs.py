"""Reading jobs, and the one path by which they change."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from cardhour.jobs import lifecycle
from cardhour.jobs.model import Job, State, Tail
from cardhour.jobs.request import JobRequest
from cardhour.store import bookkeeping, duties, format1, keys
from cardhour.store.base import Database
from cardhour.store.batches import Batches
from cardhour.store.duties import Lease, LeaseLost
from cardhour.store.keys import JOIN
from cardhour.store.step import Guard, Step
from cardhour.survey import LaneStatus

CHUNK = 500  # jobs in one step: Redis serves nobody else meanwhile
_decode_job = msgspec.json.Decoder(Job).decode
_request = msgspec.json.Decoder(JobRequest).decode
_WHOLE = """
local job = redis.call('HGET', KEYS[1], ARGV[1])
if not job then return false end
local fields = cjson.decode(job)
local lane = fields.cluster .. '/' .. (fields.login or '')
return {job, redis.call('HGET', KEYS[2], ARGV[1]), redis.call('HGET', KEYS[3], lane)}
"""


def _job(stored: str) -> Job:
    return format1.with_reason_codes(_decode_job(stored))


class Jobs:
    def __init__(self, database: Database, batches: Batches) -> None:
        self._db, self._redis, self._batches = database, database.redis, batches
        self._whole = self._redis.register_script(_WHOLE)

    def get(self, job_id: str) -> Job | None:
        stored = self._redis.hget(keys.JOBS, job_id)
        return _job(stored) if stored else None

    def many(self, ids: Sequence[str]) -> list[Job]:
        """Those of these jobs that exist."""
        chunks = (ids[start : start + 2 * CHUNK] for start in range(0, len(ids), 2 * CHUNK))
        return [_job(stored) for chunk in chunks for stored in self._redis.hmget(keys.JOBS, chunk) if stored]

    def requests(self, jobs: Sequence[Job]) -> dict[str, JobRequest]:
        values = self._redis.hmget(keys.REQUESTS, [job.id for job in jobs]) if jobs else []
        return {job.id: self._request_of(job, stored) for job, stored in zip(jobs, values, strict=True)}

    def _request_of(self, job: Job, stored: str | None) -> JobRequest:
        template = self._batches.template(job.batch) if job.batch and stored else None
        return template.fill(msgspec.json.decode(stored or "")) if template else _request(stored or "{}")

    def whole(self, job_id: str) -> tuple[Job, JobRequest, LaneStatus] | None:
        """All that showing a job takes, in one round trip, since clients poll for it."""
        found = self._whole([keys.JOBS, keys.REQUESTS, keys.LANES], [job_id])
        if not found:
            return None
        job = _job(found[0])
        return job, self._request_of(job, found[1]), msgspec.json.decode(found[2] or "{}", type=LaneStatus)

    def request(self, job: Job) -> JobRequest:
        return self.requests([job])[job.id]

    def parameters(self, jobs: Sequence[Job]) -> list[dict[str, str]]:
        """Of jobs whose batch has a template."""
        return [
            msgspec.json.decode(stored)
            for stored in self._redis.hmget(keys.REQUESTS, [job.id for job in jobs])
        ]

    def tail(self, job_id: str) -> Tail | None:
        """What was kept of a failed job's logs."""
        stored = self._redis.hget(keys.TAILS, job_id)
        return msgspec.json.decode(stored, type=Tail) if stored else None

    def keep_tail(self, step: Step, job_id: str, tail: Tail) -> None:
        step.put(keys.TAILS, job_id, tail)

    def require_unused_id(self, step: Step, job_id: str) -> None:
        step.revisions[job_id] = "0"

    def require_few_waiting(self, step: Step, owner: str, most: int) -> None:
        """Let a step pass only if the owner has at most so many accepted jobs before it."""
        step.require_at_most(Guard.FEW_WAITING, most, (keys.GAUGES, f"waiting{JOIN}{owner}"))

    def add(self, step: Step, job: Job, request: JobRequest | Mapping[str, Any] | None) -> None:
        """Put a new job into a step. `request` is its parameters if its batch has a template."""
        bookkeeping.book(step, None, job, self._db.zone)
        if request is not None:
            step.put(keys.REQUESTS, job.id, request)
        step.wake(duties.lane(job.lane))

    def change(
        self,
        jobs: Iterable[Job],
        decide: Callable[[Job], Job],
        lease: Lease | None = None,
        also: Callable[[Step, Job], None] | None = None,
    ) -> list[Job]:
        """Store `decide(job)` for each, asking again if one changed meanwhile. Returns them as they are now.

        With `lease`, nothing is stored once that has been lost. `also` adds to the step of each changed job.
        """
        now: dict[str, Job] = {}
        waiting = [(job, decide(job)) for job in jobs]
        now.update((old.id, old) for old, _ in waiting)
        waiting = [(old, new) for old, new in waiting if new != old]
        for start in range(0, len(waiting), CHUNK):
            pairs = waiting[start : start + CHUNK]
            while pairs:
                step, stored = Step(), [replace(new, rev=old.rev + 1) for old, new in pairs]
                if lease:
                    lease.guard(step)
                for (old, _), new in zip(pairs, stored, strict=True):
                    self._book(step, old, new, wake=lease is None)
                    if also:
                        also(step, new)
                stale = set(self._db.commit(step))
                if lease and lease.duty in stale:
                    raise LeaseLost(lease.duty)
                if not stale:
                    now.update((job.id, job) for job in stored)
                    break
                fresh = [(job, decide(job)) for job in self.many(list(stale))]
                now.update((old.id, old) for old, _ in fresh)
                pairs = [(old, new) for old, new in pairs if old.id not in stale]
                pairs += [(old, new) for old, new in fresh if new != old]
        return list(now.values())

    def _book(self, step: Step, old: Job, new: Job, wake: bool) -> None:
        if old.state.final and new.state is not old.state:
            raise AssertionError(f"job {old.id} is {old.state}, which is final")
        step.revisions[old.id] = str(old.rev)
        bookkeeping.book(step, old, new, self._db.zone)
        if wake and (new.state is State.ACCEPTED or lifecycle.instruction_due(new)):
            step.wake(duties.lane(new.lane))

    def forget(self, step: Step, job: Job) -> None:
        step.revisions[job.id] = str(job.rev)
        bookkeeping.forget(step, job)

    def counted(self, cluster: str, scheduler_ids: Sequence[str]) -> dict[str, int]:
        """When each of these ids was last taken on as a job, if ever."""
        times = self._redis.hmget(keys.known(cluster), scheduler_ids) if scheduler_ids else []
        return {name: int(at) for name, at in zip(scheduler_ids, times, strict=True) if at}
