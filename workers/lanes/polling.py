"""One look at the scheduler, folded into every job that the lane follows."""

import time
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from cardhour.folders import records
from cardhour.folders.handover import Placement
from cardhour.jobs import lifecycle
from cardhour.jobs.lifecycle import Instruction
from cardhour.jobs.model import Handle, Job, State
from cardhour.jobs.sighting import Sighting
from cardhour.schedulers.interface import Mark, Scheduler
from workers.lanes import endings, submitting
from workers.lanes.context import Turn

CONFIRM_SECONDS = 86400  # for how long accounting is asked about a job that ended without it
SETTLE_SECONDS = 10  # by then, a controller that still answers has passed an ending on to accounting
CLOCK_SLACK_SECONDS = 86400


class Listing:
    """A scheduler's rows, by the job that they are about."""

    def __init__(self, rows: Iterable[Sighting], user: str) -> None:
        self._user = user
        self._rows: dict[str, dict[str, list[Sighting]]] = {}
        for seen in rows:
            self._rows.setdefault(seen.id, {}).setdefault(seen.part, []).append(seen)

    def of(self, job: Job) -> list[Sighting]:
        if not job.handle or not (parts := self._rows.get(job.handle.id)):
            return []
        if job.handle.index is None:
            rows = [seen for listed in parts.values() for seen in listed]
        else:  # an array that was cancelled whole is one bare row
            rows = [
                replace(seen, part="") for seen in parts.get(str(job.handle.index)) or parts.get("") or ()
            ]
        return [seen for seen in rows if self._same_job(job, seen)]

    def _same_job(self, job: Job, seen: Sighting) -> bool:
        """Ids are used again after a wrap or a reset."""
        if seen.submitted and seen.submitted < job.created_at - CLOCK_SLACK_SECONDS:
            return False
        if job.external:
            return True
        if seen.mark and not seen.part.startswith("+"):
            return f"-{job.batch if job.pack_size else job.id}" in seen.mark
        return seen.user in ("", self._user)


def poll(turn: Turn, thorough: bool) -> list[Sighting]:
    """A fixed number of commands, however many jobs there are. Returns the scheduler's queue."""
    scheduler, rates = turn.scheduler, turn.cluster.rates
    jobs = turn.store.worklists.followed(turn.lane)  # first, or a newer job would seem to be missing
    rows = scheduler.queue(watched=turn.leads)
    listing = Listing(rows, scheduler.place.user)
    queued = {job.id: listing.of(job) for job in jobs}
    settled = time.time() - SETTLE_SECONDS
    untold = [
        job
        for job in jobs
        if lifecycle.needs_history(job, queued[job.id])
        and (not job.state.final or (thorough and (job.observed_at or 0) < settled))
    ]
    past = _history(scheduler, untold)
    unsettled = [
        job for job in untold if not (job.state.final or queued[job.id] or _all_final(past.get(job.id)))
    ]
    if not scheduler.exact_times:
        unsettled += [
            job for job in jobs if any(seen.start for seen in queued[job.id] or past.get(job.id) or ())
        ]
    recorded = records.records(scheduler, [job for job in unsettled if not job.external])
    now = time.time()

    def observed(job: Job) -> Job:
        queue, history, own = queued[job.id], past.get(job.id), recorded.get(job.id, [])
        if job.state.final and not _all_final(history):
            return replace(job, provisional=now - (job.ended_at or 0) < CONFIRM_SECONDS)
        if own and not scheduler.exact_times:
            queue, history = _sharpened(queue, own), history and _sharpened(history, own)
        if job.state.final:
            return lifecycle.observe(job, [], history, [], rates, now)
        job = lifecycle.observe(job, queue, history, [] if queue or _all_final(history) else own, rates, now)
        return awaiting_bill(job, queue, scheduler)

    endings.store_observations(turn, jobs, observed, sample=thorough)
    _settle_held_copies(turn, rows, jobs)
    turn.pace.unsure = False
    turn.status = replace(turn.status, polled_at=now)
    return rows


def awaiting_bill(job: Job, queue: Sequence[Sighting], scheduler: Scheduler) -> Job:
    """Usage that rests on the queue's word is checked against accounting once the job is over."""
    unconfirmed = job.state.final and queue and job.runs and scheduler.bills_apart
    return replace(job, provisional=True) if unconfirmed else job


def _history(scheduler: Scheduler, jobs: Sequence[Job]) -> Mapping[str, list[Sighting]]:
    """Empty if accounting cannot be read."""
    rows = scheduler.history(sorted({job.handle.id for job in jobs if job.handle})) if jobs else None
    listing = Listing(rows or (), scheduler.place.user)
    return {} if rows is None else {job.id: listing.of(job) for job in jobs}


def _all_final(history: Sequence[Sighting] | None) -> bool:
    return bool(history) and all(
        seen.state.final for seen in {seen.part: seen for seen in history or ()}.values()
    )


def _sharpened(rows: Sequence[Sighting], records: Sequence[Sighting]) -> list[Sighting]:
    """Give times that are known only to the minute the seconds from the job's own record."""
    own = {record.part: record for record in records}

    def exact(coarse: int | None, recorded: int | None) -> int | None:
        return recorded if coarse and recorded and 0 <= recorded - coarse < 120 else coarse

    return [
        replace(seen, start=exact(seen.start, record.start), end=exact(seen.end, record.end))
        if (record := own.get(seen.part))
        else seen
        for seen in rows
    ]


def _settle_held_copies(turn: Turn, rows: Sequence[Sighting], jobs: Sequence[Job]) -> None:
    """Adopt or cancel what this installation submitted and never recorded. Nothing else is touched."""
    place = turn.scheduler.place
    owned = {job.handle for job in jobs}
    copies: dict[tuple[str, Mark], list[Sighting]] = {}
    for seen in rows:
        if (
            seen.held
            and seen.state is State.PENDING
            and seen.user == place.user
            and Handle(seen.id) not in owned
        ):
            mark = Mark.find(seen.mark or "")
            if mark and mark.installation == place.installation:
                copies.setdefault((seen.id, mark), []).append(seen)
    strays = []
    for (scheduler_id, mark), listed in copies.items():
        job = turn.store.jobs.get(mark.job)
        if not job or job.lane != turn.lane:  # unknown since a restore, or another lane's
            continue
        if mark.packed:
            tasks = (Handle(scheduler_id, int(seen.part)) for seen in listed if seen.part.isdecimal())
            strays += [handle for handle in tasks if handle not in owned]
            continue
        placement = Placement(job.id, mark.attempt, Handle(scheduler_id), 0)
        adopted = submitting.record(turn, [job], {job.id: placement})[0]
        if adopted.handle != placement.handle or adopted.state.final:
            strays.append(placement.handle)
    forgotten = {one.handle for one in submitting.forgotten(turn, {handle.id for handle in strays})}
    strays = [handle for handle in strays if handle not in forgotten]
    if strays:
        turn.save()  # fails if the lease was lost, since another worker may then have recorded them
        turn.scheduler.tell(Instruction.CANCEL, strays)
