"""A job's next state, from its present one and what happened. No I/O, no clock."""

from collections import Counter
from collections.abc import Sequence
from enum import Enum

from msgspec.structs import replace

from cardhour.errors import Conflict
from cardhour.jobs import billing
from cardhour.jobs.model import Cards, Cause, Finding, Handle, Job, Run, State
from cardhour.jobs.sighting import Sighting
from cardhour.settings import Rates

LOST_AFTER_SECONDS = 120  # shared file systems can hide a new end record for a minute
RESEND_CANCEL_SECONDS = 30
STUCK = "It will never start as it is: "  # begins the reason of a job that is pending for good
PREREQUISITE = "Its prerequisite"  # begins the reason of a job that was cancelled for one
_WORST_FIRST = (State.FAILED, State.TIMED_OUT, State.CANCELLED, State.LOST, State.SUCCEEDED)
_BUSIEST_FIRST = (State.RUNNING, State.SUSPENDED, State.PENDING)
_COUNTED_FROM_REQUEST = Finding(
    "gpus-from-request",
    "info",
    None,
    "The scheduler does not report its GPUs, so usage counts those requested.",
)
_BY_CAUSE = {
    Cause.NODE_FAILURE: "A node failed under it.",
    Cause.PREEMPTED: "It was preempted by a job of higher priority.",
    Cause.TIMED_OUT: "It reached its time limit.",
    Cause.OUT_OF_MEMORY: "It used more memory than it asked for.",
}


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


def instruction_given(job: Job, done: Instruction, handle: Handle | None, now: float) -> Job:
    if job.handle != handle or job.state.final:
        return job
    if done is Instruction.CANCEL:
        return replace(job, cancel_sent_at=now)
    return replace(job, held=done is Instruction.HOLD)


def cancel(job: Job, reason: str, now: float) -> Job:
    if job.state.final or job.cancel:
        return job
    if job.state is State.ACCEPTED:
        return replace(job, state=State.CANCELLED, reason=reason, ended_at=now, blocked=False)
    return replace(job, cancel=reason)


def set_hold(job: Job, hold: bool) -> Job:
    if job.state.final or (hold and job.state not in (State.ACCEPTED, State.PENDING)):
        raise Conflict(f"The job is {job.state}. Only a job that is still waiting can be held or released.")
    return replace(job, hold=hold)


def place(
    job: Job, attempt: int, handle: Handle, shown_id: str, now: float, pack_size: int, site: str
) -> Job:
    """Record the scheduler's id for an attempt. The first id recorded wins."""
    if job.state is not State.ACCEPTED or job.attempt != attempt:
        return job
    return replace(
        job,
        state=State.PENDING,
        handle=handle,
        scheduler_id=shown_id,
        pack_size=pack_size,
        site=site,
        held=True,
        reason="",
        submitted_at=now,
    )


def reject(job: Job, attempt: int, reason: str, now: float) -> Job:
    if job.state is not State.ACCEPTED or job.attempt != attempt:
        return job
    return replace(job, state=State.REJECTED, reason=reason, ended_at=now)


def needs_history(job: Job, queue: Sequence[Sighting]) -> bool:
    """Whether the scheduler's live queue leaves some of this job's runs untold."""
    runs = [run for run in job.runs if run.attempt == job.attempt]
    known = {seen.part for seen in queue} | {run.part for run in runs if run.state.final}
    if job.provisional or not queue or len(known) < job.parts:
        return True
    return any(seen.restarts for seen in queue)


def observe(
    job: Job,
    queue: Sequence[Sighting],
    history: Sequence[Sighting] | None,
    records: Sequence[Sighting],
    rates: Rates,
    now: float,
) -> Job:
    """Fold a poll into a job.

    `queue` is the scheduler's live answer and outranks `history`, its accounting
    (None if that could not be read), which outranks the job's own `records`.
    """
    latest, runs, confirmed = _merge(job, queue, history or (), records, rates)
    settled = confirmed or (history is not None and not records and bool(history))
    if job.state.final:
        return replace(job, runs=runs, provisional=False) if history and settled else job
    if not latest:
        return _missing(job, runs, now)

    states = {run.part: run.state for run in runs if run.attempt == job.attempt}
    states |= {part: seen.state for part, seen in latest.items()}
    counts = Counter(states.values())
    live = next((state for state in _BUSIEST_FIRST if counts[state]), None)
    if live and not any(not seen.state.final for seen in queue):
        return _missing(job, runs, now)  # the controller has no such job, and the rest lag
    if not live and len(states) < job.parts:
        if not (history or job.cancel) and now - (job.missing_since or now) < LOST_AFTER_SECONDS:
            return replace(job, runs=runs, missing_since=job.missing_since or now)
        counts[State.CANCELLED] += job.parts - len(states)  # tasks cancelled while pending leave no row
    state = live or next(state for state in _WORST_FIRST if counts[state])
    lead = next((seen for seen in latest.values() if seen.state is state), None)

    changed = replace(
        job,
        runs=runs,
        tasks=dict(counts) if job.parts > 1 else {},
        queue=lead.queue if lead and lead.queue else job.queue,
        scheduler_state=lead.word if lead else job.scheduler_state,
        held=job.held and any(seen.held for seen in queue),
        missing_since=None,
    )
    uncounted = any(seen.start and seen.cards is None for seen in (*queue, *(history or ())))
    if uncounted and job.gpus and _COUNTED_FROM_REQUEST not in job.findings:
        changed = replace(changed, findings=(*job.findings, _COUNTED_FROM_REQUEST))
    if live:
        return _still_live(job, changed, state, lead, now)
    ends = [seen.end for seen in latest.values() if seen.end]
    return _ended(replace(changed, provisional=not settled), state, lead, max(ends, default=now), now)


def _merge(
    job: Job,
    queue: Sequence[Sighting],
    history: Sequence[Sighting],
    records: Sequence[Sighting],
    rates: Rates,
) -> tuple[dict[str, Sighting], tuple[Run, ...], bool]:
    """Each part's latest sighting, all runs, and whether the live queue alone vouches for them."""
    current: dict[str, dict[int, Run]] = {}
    for run in job.runs:
        if run.attempt == job.attempt:
            current.setdefault(run.part, {})[run.start] = run
    latest: dict[str, Sighting] = {}
    # Accounting goes on counting a run until it hears of the end, so only its finished runs add time.
    so_far: dict[tuple[str, int | None], int] = {(run.part, run.start): run.seconds for run in job.runs}
    history = [
        seen
        if seen.end or seen.state.final
        else replace(seen, seconds=so_far.get((seen.part, seen.start), 0))
        for seen in history
    ]
    for part in {seen.part for seen in history if seen.start is not None}:
        current.pop(part, None)
    for seen in (*history, *queue):
        latest[seen.part] = seen
        if seen.start is not None:
            known = current.setdefault(seen.part, {})
            for start in [start for start, run in known.items() if run.state is State.RUNNING]:
                if abs(start - seen.start) < 120 and not seen.restarts and not history:
                    del known[start]  # the same run, whose start is now known more exactly
            known[seen.start] = _run(job, seen, rates)
    for seen in records:
        known = current.setdefault(seen.part, {})
        last = known[max(known)] if known else None
        told = latest.get(seen.part)
        if seen.start is None or (told and (told.state.final or queue)) or (last and last.state.final):
            continue
        if last and seen.end and seen.start < last.start + last.seconds + 10:
            # The same run: keep the scheduler's start and allocation, and take the record's end.
            seconds = max(last.seconds, seen.end - last.start)
            seen = replace(seen, start=last.start, seconds=seconds, cards=last.cards, hosts=last.hosts)
            seen = replace(seen, queue=last.queue, qos=last.qos)
        latest[seen.part] = seen
        known[seen.start or 0] = _run(job, seen, rates)

    runs = [run for run in job.runs if run.attempt != job.attempt]
    for part, by_start in current.items():
        for start, run in by_start.items():
            replaced = start != max(by_start) or (part in latest and latest[part].state is State.PENDING)
            runs.append(replace(run, state=State.FAILED) if replaced and not run.state.final else run)
    runs.sort(key=lambda run: (run.attempt, run.start, run.part))
    return latest, tuple(runs), not needs_history(job, queue)


def _run(job: Job, seen: Sighting, rates: Rates) -> Run:
    queue = seen.queue or job.queue
    cards = seen.cards
    if cards is None:
        cards = (
            (Cards(job.gpu_type, job.gpus),)
            if job.gpus and seen.part in ("+0", seen.part.lstrip("+"))
            else ()
        )

    def priced(card: Cards) -> Cards:
        kind = card.type or job.gpu_type
        for run in job.runs:  # a job keeps the rate that it started with
            if (run.queue, run.qos) == (queue, seen.qos):
                for earlier in run.cards:
                    if earlier.type == kind:
                        return Cards(kind, card.count, earlier.rate)
        return Cards(kind, card.count, billing.rate(rates, queue, seen.qos, kind))

    return Run(
        job.attempt,
        seen.part,
        seen.state,
        seen.start or 0,
        seen.seconds,
        tuple(map(priced, cards)),
        queue,
        seen.qos,
        seen.hosts,
        seen.exit_code,
        seen.signal,
        seen.cause,
    )


def _still_live(before: Job, job: Job, state: State, lead: Sighting | None, now: float) -> Job:
    job = replace(job, state=state, reason=lead.reason if lead else "")
    if state is not State.RUNNING:
        job = replace(job, gpu_use=None)
    if (
        job.cancel_sent_at
        and now - job.cancel_sent_at > RESEND_CANCEL_SECONDS
        and not (lead and lead.closing)
    ):
        job = replace(job, cancel_sent_at=None)
    if state is not State.PENDING and job.hold and job.parts == 1:
        job = replace(job, hold=False)  # it started before the hold reached the scheduler
    return job if job == before else replace(job, observed_at=now)


def _missing(job: Job, runs: tuple[Run, ...], now: float) -> Job:
    """A healthy scheduler no longer has the job, and nothing says how it ended."""
    job = replace(job, runs=runs, missing_since=job.missing_since or now)
    if job.cancel_sent_at:
        return _ended(replace(job, provisional=True), State.CANCELLED, None, now, now)
    if now - (job.missing_since or now) < LOST_AFTER_SECONDS:
        return job
    return _ended(replace(job, provisional=True), State.LOST, None, now, now)


def _ended(job: Job, state: State, lead: Sighting | None, end: float, now: float) -> Job:
    runs = tuple(run if run.state.final else replace(run, state=state) for run in job.runs)
    last = next((run for run in reversed(runs) if run.attempt == job.attempt and run.state is state), None)
    outcome = lead or last
    exit_code, signal, cause = (outcome.exit_code, outcome.signal, outcome.cause) if outcome else (None,) * 3
    if state is State.CANCELLED:
        reason = job.cancel or (lead.reason if lead else "") or "Cancelled on the cluster."
    elif state is State.LOST:
        reason = "The scheduler no longer knows the job, and its folder holds no record of its end."
    elif state is State.SUCCEEDED:
        reason = ""
    elif cause in _BY_CAUSE:
        reason = _BY_CAUSE[cause]
    else:
        by_status = f"It was ended by signal {signal}." if signal else f"It exited with code {exit_code}."
        reason = (lead.reason if lead else "") or by_status
    if job.parts > 1 and state is not State.SUCCEEDED and job.tasks:
        reason = f"{job.tasks.get(State.SUCCEEDED, 0)} of {job.parts} parts succeeded. {reason}"
    job = replace(job, runs=runs, observed_at=now, gpu_use=None, held=False, missing_since=None)
    if _retries(job, state, cause):
        return replace(
            job,
            state=State.ACCEPTED,
            attempt=job.attempt + 1,
            reason=f"Trying again after attempt {job.attempt}: {reason}",
            handle=None,
            scheduler_id=None,
            scheduler_state=None,
            pack_size=0,
            tasks={},
            provisional=False,
        )
    return replace(job, state=state, reason=reason, exit_code=exit_code, signal=signal, ended_at=end)


def _retries(job: Job, state: State, cause: Cause | None) -> bool:
    if not job.retry or job.cancel or job.attempt > job.retry.times:
        return False
    named = Cause.FAILED if cause in (None, Cause.OUT_OF_MEMORY) else cause
    return state in (State.FAILED, State.TIMED_OUT) and named in job.retry.on
