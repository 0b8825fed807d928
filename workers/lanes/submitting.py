"""Handing jobs to the scheduler: submit held, record, release."""

import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress

from msgspec.structs import replace

from cardhour.errors import Unreachable
from cardhour.folders import handover
from cardhour.folders.handover import Placement, Submission
from cardhour.jobs import lifecycle
from cardhour.jobs.model import Handle, Job
from cardhour.jobs.reasons import Reason
from cardhour.schedulers.interface import Outcome, Result
from cardhour.store import duties
from workers import surveying
from workers.lanes import choosing, instructing
from workers.lanes.context import Turn

MOST_JOBS = 2000  # in one round trip
MOST_SUBMISSIONS = 128
TURN_SECONDS = 5  # then cancels and polls have their turn
PROBE_SECONDS = 30


def submit_ready(turn: Turn) -> None:
    store, pace, began = turn.store, turn.pace, time.time()
    if began < pace.submit_at:
        return
    window, most = MOST_JOBS, MOST_SUBMISSIONS
    while store.worklists.has_ready(turn.lane):
        if time.time() - began > TURN_SECONDS:
            store.duties.wake([duties.lane(turn.lane)])
            return
        if not turn.site.queues:
            with suppress(Unreachable):  # the scheduler can still judge for itself
                surveying.read_cluster(turn.worker, turn.lane.cluster)
        if not (room := min(window, _room(turn))):
            return
        with ExitStack() as locks:
            if not (ids := choosing.choose(turn, room, locks)):
                break
            batch = choosing.submissions(turn, ids, room, most)
            outcomes = _submit(turn, batch)
        results = {outcome.result for outcome in outcomes.values()}
        # After a refusal the next may fare the same, and files written for untried jobs are wasted.
        most = (
            min(MOST_SUBMISSIONS, 2 * most)
            if results <= {Result.SUBMITTED}
            else 2 * turn.cluster.parallel_submits
        )
        for number, (result, text) in outcomes.items():
            if result is Result.UNSURE:
                raise Unreachable(text)
            if result is Result.UNWRITABLE:
                instructing.wait_for_disk(turn, text)
            elif result is Result.FULL:
                window = min(window, _met_limit(turn, batch[number], text))
        if time.time() < pace.submit_at:
            return
    turn.wait_for(None, "")


def _room(turn: Turn) -> int:
    pace, placed, most = turn.pace, turn.store.worklists.placed_count(turn.lane), turn.cluster.max_queued
    if placed >= most:
        waiting = (
            f"Waiting for room: the scheduler has as many of this login's jobs as max_queued allows ({most})."
        )
        turn.wait_for(Reason.MAX_QUEUED, waiting)
        return 0
    if pace.ceiling is not None and placed > pace.ceiling:
        pace.ceiling = None  # a probe got through
    if pace.ceiling is None:
        return most - placed
    return max(min(most, pace.ceiling) - placed, time.time() >= pace.probe_at)


def _met_limit(turn: Turn, submission: Submission, words: str) -> int:
    """Learn the site's submit limit by halving, then keep under it. Returns how many jobs to try next."""
    pace, now, first = turn.pace, time.time(), submission.members[0].job
    turn.wait_for(Reason.SUBMIT_LIMIT, f"Waiting for room under the site's submit limit. {words}")
    if len(submission.members) > 1:
        return len(submission.members) // 2
    placed, poll_seconds = turn.store.worklists.placed_count(turn.lane), turn.cluster.poll_seconds
    if first.parts > 1:  # an array may be too large while single jobs still fit
        pace.deferred[first.id] = now + max(5, poll_seconds)
        return MOST_JOBS
    pace.ceiling, pace.probe_at = placed, now + max(PROBE_SECONDS if placed else 5, poll_seconds)
    return 1


def _submit(turn: Turn, batch: list[Submission]) -> dict[int, Outcome]:
    if not batch:
        return {}
    turn.pace.unsure = True  # if this worker dies here, the next looks before it submits
    turn.save()
    outcomes, earlier = handover.submit(turn.scheduler, batch)
    placements = {placement.job: placement for placement in earlier}
    refused = []
    for number, (result, text) in outcomes.items():
        members = batch[number].members
        for index, ready in enumerate(members, 1):
            if result is Result.SUBMITTED:
                handle, size = (Handle(text, index), len(members)) if len(members) > 1 else (Handle(text), 0)
                placements[ready.job.id] = Placement(ready.job.id, ready.job.attempt, handle, size)
            elif result is Result.REFUSED:
                refused.append((ready, text))
    jobs = [ready.job for submission in batch for ready in submission.members if ready.job.id in placements]
    placed = record(turn, jobs, placements)
    choosing.reject(turn, refused)
    # A job that was cancelled meanwhile has left a held copy, which the next poll removes.
    unsure = any(outcome.result is Result.UNSURE for outcome in outcomes.values())
    turn.pace.unsure = unsure or any(job.handle != placements[job.id].handle for job in placed)
    if turn.pace.unsure or earlier:
        turn.pace.poll_at = 0
    if not (outcomes or earlier):
        raise Unreachable("The cluster was too slow to take any job.")
    instructing.run(turn, placed)
    return outcomes


def forgotten(turn: Turn, scheduler_ids: Collection[str]) -> list[Placement]:
    """Attempts that were released, of which a restored store knows nothing yet. They will be adopted."""
    if not scheduler_ids:
        return []
    found = handover.released(turn.scheduler, scheduler_ids)
    jobs = {job.id: job for job in turn.store.jobs.many([one.job for one in found])}
    return [
        one
        for one in found
        if (job := jobs.get(one.job))
        and not job.state.final
        and (job.attempt < one.attempt or (job.attempt == one.attempt and job.handle is None))
    ]


def record(turn: Turn, jobs: Sequence[Job], placements: Mapping[str, Placement]) -> list[Job]:
    site, now, shown_id = turn.store.clusters.keep_site(turn.site), time.time(), turn.scheduler.shown_id

    def place(job: Job) -> Job:
        _, attempt, handle, pack_size = placements[job.id]
        placed = lifecycle.place(job, attempt, handle, shown_id(handle), now, pack_size)
        return job if placed is job else replace(placed, site=site)

    return turn.change(jobs, place)
