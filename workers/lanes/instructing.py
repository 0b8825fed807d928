"""Releasing, holding and cancelling at the scheduler, many jobs to a command."""

import time
from collections import Counter
from collections.abc import Sequence

from cardhour.folders import handover
from cardhour.jobs import lifecycle
from cardhour.jobs.lifecycle import Instruction
from cardhour.jobs.model import Handle, Job
from cardhour.jobs.reasons import Reason
from workers.lanes.context import Turn

UNWRITABLE_SECONDS = 10


def give_due(turn: Turn, jobs: Sequence[Job] | None = None) -> None:
    """For these jobs as they were just stored, or for all of the lane's."""
    if jobs is None:
        jobs = turn.store.worklists.with_instructions(turn.lane)
    for instruction in Instruction:
        if due := [job for job in jobs if lifecycle.instruction_due(job) is instruction]:
            _give(turn, instruction, due)


def _give(turn: Turn, instruction: Instruction, jobs: list[Job]) -> None:
    if instruction is Instruction.RELEASE:
        if time.time() < turn.memory.submitting.paused_until:
            return
        if fault := handover.note_released(turn.scheduler, jobs):
            wait_for_disk(turn, fault)
            return
    turn.scheduler.tell(instruction, _handles(jobs))
    handles, now = {job.id: job.handle for job in jobs}, time.time()
    turn.change(jobs, lambda job: lifecycle.instruction_given(job, instruction, handles[job.id], now))
    if instruction is Instruction.CANCEL:  # a job that never started records no activity
        schedule = turn.memory.polling
        schedule.early_polls, schedule.cancelling = max(schedule.early_polls, 2), True


def wait_for_disk(turn: Turn, fault: str) -> None:
    turn.memory.submitting.paused_until = time.time() + min(UNWRITABLE_SECONDS, 2 * turn.cluster.poll_seconds)
    turn.wait_for(Reason.CLUSTER_UNWRITABLE, f"{fault.rstrip('.')}. Free some space there; the job waits.")


def _handles(jobs: list[Job]) -> list[Handle]:
    """A pack that is wanted whole goes by its own id."""
    counts = Counter(job.handle.id for job in jobs if job.handle)
    named = (
        Handle(job.handle.id) if counts[job.handle.id] == job.pack_size else job.handle
        for job in jobs
        if job.handle
    )
    return list(dict.fromkeys(named))
