"""Handing jobs to the scheduler: submit held, record, release."""

import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress

from cardhour.errors import Unreachable
from cardhour.folders import handover
from cardhour.folders.handover import Placement, Ready, Submission
from cardhour.jobs import lifecycle
from cardhour.jobs.model import Job
from cardhour.jobs.reasons import Reason
from cardhour.schedulers.interface import Outcome, Result
from cardhour.store import duties
from cardhour.store.step import Step
from cardhour.store.texts import Script
from workers import surveying
from workers.lanes import choosing, instructing
from workers.lanes.context import Turn
from workers.lanes.room import learn_limit, room_left

MOST_JOBS = 2000  # in one round trip
MOST_SUBMISSIONS = 128
TURN_SECONDS = 5  # then cancels and polls have their turn


def submit_ready(turn: Turn) -> None:
    store, memory, began = turn.store, turn.memory.submitting, time.time()
    most_jobs, most_submissions = MOST_JOBS, MOST_SUBMISSIONS
    while time.time() >= memory.paused_until:
        if not store.worklists.has_ready(turn.lane):
            turn.wait_for(None, "")
            return
        if time.time() - began > TURN_SECONDS:
            store.duties.wake([duties.lane(turn.lane)])
            return
        if not turn.site.queues:
            with suppress(Unreachable):  # the scheduler can still judge for itself
                surveying.read_cluster(turn.worker, turn.lane.cluster)
        room = min(most_jobs, room_left(turn))
        if not room:
            return
        with ExitStack() as locks:
            ids = choosing.choose(turn, room, locks)
            if not ids:
                turn.wait_for(None, "")
                return
            submissions = choosing.submissions(turn, ids, room, most_submissions)
            outcomes = _submit(turn, submissions)

        if all(outcome.result is Result.SUBMITTED for outcome in outcomes.values()):
            most_submissions = min(MOST_SUBMISSIONS, 2 * most_submissions)
        else:  # the next may fare the same, and files written for untried jobs are wasted
            most_submissions = 2 * turn.cluster.parallel_submits
        for number, outcome in outcomes.items():
            if outcome.result is Result.UNSURE:
                raise Unreachable(outcome.text)
            if outcome.result is Result.UNWRITABLE:
                instructing.wait_for_disk(turn, outcome.text)
            elif outcome.result is Result.FULL:
                most_jobs = min(most_jobs, learn_limit(turn, submissions[number], outcome.text) or most_jobs)


def _submit(turn: Turn, submissions: list[Submission]) -> dict[int, Outcome]:
    if not submissions:
        return {}
    members = [ready for submission in submissions for ready in submission.members]
    _note_attempt(turn, members)
    outcomes, released_before = handover.submit(turn.scheduler, submissions)
    if not (outcomes or released_before):
        raise Unreachable("The cluster was too slow to take any job.")

    placements = {placement.job: placement for placement in released_before}
    refusals: dict[str, str] = {}
    for number, outcome in outcomes.items():
        submission = submissions[number]
        if outcome.result is Result.SUBMITTED:
            placements |= {placement.job: placement for placement in submission.placed_as(outcome.text)}
        elif outcome.result is Result.REFUSED:
            refusals |= {ready.job.id: outcome.text for ready in submission.members}
    jobs = [ready.job for ready in members]
    placed = record(turn, [job for job in jobs if job.id in placements], placements)
    choosing.reject(turn, jobs, Reason.REFUSED, refusals)

    # A job that was cancelled meanwhile has left a held copy, which the next poll removes.
    left_a_copy = any(job.handle != placements[job.id].handle for job in placed)
    unsure = left_a_copy or any(outcome.result is Result.UNSURE for outcome in outcomes.values())
    turn.memory.submitting.unsure = unsure
    if unsure or released_before:
        turn.memory.polling.due_at = 0
    instructing.give_due(turn, placed)
    return outcomes


def _note_attempt(turn: Turn, members: Sequence[Ready]) -> None:
    """If this worker dies while it submits, the next looks first, and knows what script a copy has."""
    step = Step()
    scripts = [(ready.job, Script(ready.plan.script, ready.plan.first.array)) for ready in members]
    turn.store.texts.keep_scripts(step, scripts)
    turn.memory.submitting.unsure = True
    turn.save(step)


def forgotten(turn: Turn, scheduler_ids: Collection[str]) -> list[Placement]:
    """Attempts that were released, of which a restored store knows nothing yet. They will be adopted."""
    if not scheduler_ids:
        return []
    released = handover.released(turn.scheduler, scheduler_ids)
    jobs = {job.id: job for job in turn.store.jobs.many([placement.job for placement in released])}

    def is_news(placement: Placement) -> bool:
        job = jobs.get(placement.job)
        if job is None or job.state.final:
            return False
        return job.attempt < placement.attempt or (job.attempt == placement.attempt and job.handle is None)

    return list(filter(is_news, released))


def record(turn: Turn, jobs: Sequence[Job], placements: Mapping[str, Placement]) -> list[Job]:
    now, shown_id = round(time.time(), 3), turn.scheduler.shown_id

    def place(job: Job) -> Job:
        where = placements[job.id]
        return lifecycle.place(job, where.attempt, where.handle, shown_id(where.handle), now, where.pack_size)

    return turn.change(jobs, place)
