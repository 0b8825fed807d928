"""The changes that people and Cardhour decide on, and what the scheduler must then be told."""

from collections.abc import Sequence
from enum import Enum

from msgspec.structs import replace

from cardhour.errors import Conflict
from cardhour.jobs.model import Handle, Job, State
from cardhour.jobs.reasons import Reason


class Instruction(Enum):
    """What the scheduler has yet to be told about a job."""

    CANCEL = "cancel"
    HOLD = "hold"
    RELEASE = "release"


def instruction_due(job: Job) -> Instruction | None:
    if not job.state.placed or job.external:
        return None
    if job.cancel:
        return None if job.cancel_sent_at else Instruction.CANCEL
    if job.hold == job.held:
        return None
    return Instruction.HOLD if job.hold else Instruction.RELEASE


def instruction_given(job: Job, given: Instruction, handle: Handle | None, now: float) -> Job:
    """`handle` is the scheduler's job that was told. This job may have moved on from it."""
    if job.handle != handle or job.state.final:
        return job
    if given is Instruction.CANCEL:
        return replace(job, cancel_sent_at=now)
    return replace(job, held=given is Instruction.HOLD)


def cancel(job: Job, code: Reason, reason: str, now: float) -> Job:
    """A job that is with the scheduler ends only once the scheduler has ended it."""
    if job.state.final or job.cancel:
        return job
    if job.state is State.ACCEPTED:
        return replace(
            job, state=State.CANCELLED, reason_code=code, reason=reason, ended_at=now, blocked=False
        )
    return replace(job, cancel_code=code, cancel=reason)


def set_hold(job: Job, hold: bool) -> Job:
    if job.state.final or (hold and not job.state.waiting):
        raise Conflict(f"The job is {job.state}. Only a job that is still waiting can be held or released.")
    return replace(job, hold=hold)


def settle_prerequisites(job: Job, unmet: Sequence[Job], now: float) -> Job:
    """`unmet` are those of its prerequisites that have not succeeded."""
    if not job.blocked:
        return job
    if not unmet:
        return replace(job, blocked=False)
    for other in unmet:
        if other.state.final:
            called = f"{other.name} ({other.id})" if other.name else f"({other.id})"
            reason = f"Its prerequisite {called} did not succeed: {other.state}."
            return cancel(job, Reason.PREREQUISITE_FAILED, reason, now)
    return job


def place(job: Job, attempt: int, handle: Handle, shown_id: str, now: float, pack_size: int) -> Job:
    """Record the scheduler's id for an attempt. The first id recorded wins."""
    if not _awaits_submission(job, attempt):
        return job
    return replace(
        job,
        state=State.PENDING,
        handle=handle,
        scheduler_id=shown_id,
        pack_size=pack_size,
        held=True,
        reason_code=None,
        reason="",
        submitted_at=now,
    )


def reject(job: Job, attempt: int, code: Reason, reason: str, now: float) -> Job:
    if not _awaits_submission(job, attempt):
        return job
    return replace(job, state=State.REJECTED, reason_code=code, reason=reason, ended_at=now)


def _awaits_submission(job: Job, attempt: int) -> bool:
    return job.state is State.ACCEPTED and job.attempt == attempt
