"""Which waiting jobs go next, and in what packs."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain, zip_longest

from cardhour.folders.handover import Ready, Submission, pack_key
from cardhour.jobs import lifecycle
from cardhour.jobs.model import State
from cardhour.jobs.reasons import Reason
from cardhour.scripts.plan import plan
from workers.lanes.context import Turn

MOST_BYTES = 16 * 2**20  # of scripts and files in one round trip
_LOADED_AT_ONCE = 250


def choose(turn: Turn, room: int, locks: ExitStack) -> list[str]:
    """Up to `room` ids. Owners take turns, and an owner's single jobs go before their batches."""
    store, pace, now = turn.store, turn.pace, time.time()
    pace.deferred = {job_id: until for job_id, until in pace.deferred.items() if until > now}
    queues: dict[str, list[str]] = {}
    for group in store.worklists.ready_groups(turn.lane):
        owner, batch_id = group
        queue = queues.setdefault(owner, [])
        most = room - len(queue)
        if most > 0 and batch_id:
            most = min(most, _batch_room(turn, batch_id, locks))
        if most > 0:
            found = store.worklists.ready(turn.lane, group, most + len(pace.deferred))
            queue += [job_id for job_id in found if job_id not in pace.deferred][:most]
    owners = sorted(queues, key=lambda owner: (owner <= pace.last_owner, owner))
    rounds = zip_longest(*([(owner, job_id) for job_id in queues[owner]] for owner in owners))
    chosen = [pair for one_each in rounds for pair in one_each if pair][:room]
    if chosen:
        pace.last_owner = chosen[-1][0]
    return [job_id for _, job_id in chosen]


def _batch_room(turn: Turn, batch_id: str, locks: ExitStack) -> int:
    batch = turn.store.batches.of_job(batch_id)
    if not batch or not batch.max_running:
        return 2**31

    def room() -> int:
        counts = turn.store.batches.totals(batch_id).by_state
        return (batch.max_running or 0) - sum(counts.get(state, 0) for state in State if state.placed)

    # Its jobs may be for several clusters, whose lanes must not both take the same room.
    lease = locks.enter_context(turn.worker.holding(f"batch:{batch_id}")) if room() > 0 else None
    if lease:
        locks.callback(turn.store.duties.finish, lease, None)
    return room() if lease else 0


def submissions(turn: Turn, ids: list[str], room: int, most: int) -> list[Submission]:
    """At most `most` submissions from the first of these jobs."""
    scheduler, largest = turn.scheduler, turn.site.max_array or 1000
    made: list[Submission] = []
    filling: dict[object, list[Ready]] = {}
    size = 0
    for ready in _planned(turn, ids):
        batch = turn.store.batches.of_job(ready.job.batch) if ready.job.batch else None
        options = pack_key(ready, scheduler) if batch and batch.pack else None
        key = ready.job.id if options is None else (ready.job.batch, options)
        if key not in filling or len(filling[key]) >= largest:
            if len(made) == most:
                break
            filling[key] = []
            made.append(Submission(filling[key], (batch.name or batch.id) if batch else ""))
        filling[key].append(ready)
        room -= ready.job.parts
        size += len(ready.plan.script) + sum(map(len, ready.request.files.values()))
        if room <= 0 or size > MOST_BYTES:
            break
    return made


def _planned(turn: Turn, ids: list[str]) -> Iterator[Ready]:
    """Jobs that the cluster, as it is known by now, cannot run are rejected on the way."""
    site = turn.site
    for start in range(0, len(ids), _LOADED_AT_ONCE):
        jobs = [
            job
            for job in turn.store.jobs.many(ids[start : start + _LOADED_AT_ONCE])
            if job.state is State.ACCEPTED
        ]
        plans = [
            Ready(job, request, plan(request, site))
            for job, request in zip(jobs, turn.store.jobs.requests(jobs).values(), strict=True)
        ]
        reject(
            turn,
            [(ready, " ".join(chain(*errors.values()))) for ready in plans if (errors := ready.plan.errors)],
        )
        yield from (ready for ready in plans if not ready.plan.errors)


def reject(turn: Turn, refused: list[tuple[Ready, str]]) -> None:
    reasons, now = (
        {ready.job.id: (ready.job.attempt, Reason.REFUSED, reason) for ready, reason in refused},
        time.time(),
    )
    turn.change([ready.job for ready, _ in refused], lambda job: lifecycle.reject(job, *reasons[job.id], now))
