"""Taking on jobs that watched users submitted by hand. From then on they are polled like our own."""

import time
from collections.abc import Sequence

from cardhour.jobs import ids, lifecycle
from cardhour.jobs.kinds import Kind
from cardhour.jobs.model import Handle, Job, State
from cardhour.jobs.sighting import Evidence, Sighting
from cardhour.schedulers.interface import Mark
from cardhour.store.jobs import CHUNK
from cardhour.store.step import Step
from workers.lanes import submitting
from workers.lanes.context import Turn

OVERLAP_SECONDS = 3600  # accounting may hear of a job late
ID_REUSE_SECONDS = 30 * 86400


def take_on_external_jobs(turn: Turn, queue: Sequence[Sighting]) -> None:
    watch, pace, scheduler, now = turn.cluster.watch, turn.pace, turn.scheduler, int(time.time())
    if watch is None:
        return
    pace.watched_from = pace.watched_from or now - int(watch.backfill_days * 86400)
    since = max(pace.watched_from, pace.watched_until - OVERLAP_SECONDS)
    past = scheduler.watched_since(since)

    # Our own jobs are recorded before they are released, so one that has run is known by now.
    marks = {seen.id: Mark.find(seen.mark or "") for seen in queue}
    ours = {
        name for name, mark in marks.items() if mark and mark.installation == scheduler.place.installation
    }
    watched = [seen for seen in queue if seen.user in watch.users or seen.account in watch.accounts]
    found = {seen.id: seen for seen in watched if not seen.state.final or (seen.end or 0) >= since}
    found |= {seen.id: seen for seen in past or () if seen.start or seen.id in found}
    counted = turn.store.jobs.counted(turn.lane.cluster, list(found))
    new = [
        seen
        for name, seen in found.items()
        if name not in ours
        and (name not in counted or (seen.submitted or 0) - counted[name] > ID_REUSE_SECONDS)
    ]
    forgotten = {one.handle.id for one in submitting.forgotten(turn, {seen.id for seen in new})}
    new = [seen for seen in new if seen.id not in forgotten]
    for start in range(0, len(new), CHUNK):
        _store(turn, new[start : start + CHUNK], queue)
    if past is not None:
        pace.watched_until = now


def _store(turn: Turn, new: Sequence[Sighting], queue: Sequence[Sighting]) -> None:
    rows: dict[str, tuple[list[Sighting], list[Sighting]]] = {seen.id: ([], []) for seen in new}
    history = turn.scheduler.history(list(rows))
    for which, listed in enumerate((queue, history or ())):
        for seen in listed:
            if seen.id in rows:
                rows[seen.id][which].append(seen)
    owners = {turn.cluster.login(name).user: name for name in turn.cluster.logins}
    step, now = Step(), time.time()
    turn.lease.guard(step)
    for seen in new:
        live, past = rows[seen.id]
        submitted = min(row.submitted or now for row in (seen, *live, *past))
        job = Job(
            rev=1,
            id=ids.new(submitted),
            kind=Kind.EXTERNAL,
            state=State.PENDING,
            cluster=turn.lane.cluster,
            login=turn.lane.login,
            owner=owners.get(seen.user, seen.user),
            name=seen.name or None,
            project=(seen.account if seen.project is None else seen.project) or None,
            created_at=submitted,
            submitted_at=submitted,
            queue=seen.queue,
            gpu_type=_only_gpu_type(turn, seen.queue),
            parts=len({row.part for row in (seen, *live, *past)}),
            handle=Handle(seen.id),
            scheduler_id=seen.id,
        )
        evidence = Evidence(live, None if history is None else past)
        job = lifecycle.observe(job, evidence, turn.cluster.rates, now, turn.scheduler.bills_apart)
        turn.store.jobs.add(step, job, None)
    turn.store.commit(step)


def _only_gpu_type(turn: Turn, queue: str) -> str:
    kinds = {
        shape.type or shape.accelerator
        for one in turn.site.queues
        if one.name == queue
        for shape in one.shapes
    }
    return kinds.pop() if len(kinds) == 1 else "gpu"
