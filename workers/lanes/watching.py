"""Taking on jobs that watched users submitted by hand. From then on they are polled like our own."""

import time
from collections import defaultdict
from collections.abc import Sequence

from cardhour.jobs import ids, lifecycle
from cardhour.jobs.kinds import Kind
from cardhour.jobs.model import Handle, Job, State
from cardhour.jobs.sighting import Evidence, Sighting
from cardhour.schedulers.interface import Mark
from cardhour.settings import Watch
from cardhour.store.jobs import CHUNK
from cardhour.store.step import Step
from workers.lanes import recording
from workers.lanes.context import Turn

OVERLAP_SECONDS = 3600  # accounting may hear of a job late
ID_REUSE_SECONDS = 30 * 86400


def take_on_external_jobs(turn: Turn, watch: Watch, queue: Sequence[Sighting]) -> None:
    period, now = turn.memory.watching, int(time.time())
    is_first_look = not period.since
    period.since = period.since or now - int(watch.backfill_days * 86400)
    since = max(period.since, period.until - OVERLAP_SECONDS)
    past = turn.scheduler.watched_since(since)

    found = {}
    for seen in queue:
        is_watched = seen.user in watch.users or seen.account in watch.accounts
        if is_watched and (not seen.state.final or (seen.end or 0) >= since):
            found[seen.id] = seen
    found |= {seen.id: seen for seen in past or () if seen.start or seen.id in found}
    new = _uncounted(turn, list(found.values()), queue, is_first_look)
    for start in range(0, len(new), CHUNK):
        _store(turn, new[start : start + CHUNK], queue)
    if past is not None:
        period.until = now


def _uncounted(
    turn: Turn, found: Sequence[Sighting], queue: Sequence[Sighting], is_first_look: bool
) -> list[Sighting]:
    """Our own jobs are recorded before they are released, so one that has run is known by now."""
    installation = turn.scheduler.place.installation
    ours = set()
    for seen in queue:
        mark = Mark.find(seen.mark or "")
        if mark and mark.installation == installation:
            ours.add(seen.id)
    counted = turn.store.counted.submission_times(turn.lane.cluster, [seen.id for seen in found])
    forgotten_until = turn.store.counted.forgotten_until(turn.lane.cluster)
    logins = {turn.scheduler.place.user, *(turn.cluster.login(name).user for name in turn.cluster.logins)}

    def is_new(seen: Sighting) -> bool:
        if seen.state.final and 0 < (seen.submitted or 0) <= forgotten_until:
            return is_first_look and seen.user not in logins  # any other may have been counted and expired
        return True

    found = [seen for seen in found if seen.id not in ours]
    new = [seen for seen in found if seen.id not in counted and is_new(seen)]
    new += _under_reused_ids(turn, [seen for seen in found if seen.id in counted], counted)
    to_adopt = {placement.handle.id for placement in recording.forgotten(turn, {seen.id for seen in new})}
    return [seen for seen in new if seen.id not in to_adopt]


def _under_reused_ids(turn: Turn, found: Sequence[Sighting], counted: dict[str, int]) -> list[Sighting]:
    """One that was submitted after the job that we counted is that job requeued, or else a new one."""
    later = [seen for seen in found if (seen.submitted or 0) > counted[seen.id]]
    history = turn.scheduler.history([seen.id for seen in later]) if later else None
    past = _by_id(history or ())

    def is_new(seen: Sighting) -> bool:
        if (seen.submitted or 0) - counted[seen.id] > ID_REUSE_SECONDS:
            return True
        earlier = [row for row in past[seen.id] if row.submitted and row.submitted <= counted[seen.id]]
        return bool(earlier) and not _alike(seen, earlier[-1:])

    return list(filter(is_new, later))


def _alike(seen: Sighting, rows: Sequence[Sighting]) -> list[Sighting]:
    """Those that may be runs of the same job."""
    return [row for row in rows if row.user in ("", seen.user) and row.name in ("", seen.name)]


def _store(turn: Turn, new: Sequence[Sighting], queue: Sequence[Sighting]) -> None:
    history = turn.scheduler.history([seen.id for seen in new])
    live, past = _by_id(queue), _by_id(history or ())
    step, now = Step(), time.time()
    turn.lease.guard(step)
    for seen in new:
        in_queue, in_accounting = _alike(seen, live[seen.id]), _alike(seen, past[seen.id])
        job = _external_job(turn, seen, [*in_queue, *in_accounting], now)
        evidence = Evidence(in_queue, None if history is None else in_accounting)
        job = lifecycle.observe(job, evidence, turn.cluster.rates, now, turn.scheduler.bills_apart)
        turn.store.jobs.add(step, job)
    turn.store.commit(step)


def _by_id(rows: Sequence[Sighting]) -> defaultdict[str, list[Sighting]]:
    grouped = defaultdict(list)
    for seen in rows:
        grouped[seen.id].append(seen)
    return grouped


def _external_job(turn: Turn, seen: Sighting, other_rows: Sequence[Sighting], now: float) -> Job:
    rows = [seen, *other_rows]
    submitted = min(row.submitted or now for row in rows)
    owners = {turn.cluster.login(name).user: name for name in turn.cluster.logins}
    project = seen.account if seen.project is None else seen.project
    return Job(
        rev=1,
        id=ids.new(submitted),
        kind=Kind.EXTERNAL,
        state=State.PENDING,
        cluster=turn.lane.cluster,
        login=turn.lane.login,
        owner=owners.get(seen.user, seen.user),
        name=seen.name or None,
        project=project or None,
        created_at=submitted,
        submitted_at=submitted,
        queue=seen.queue,
        gpu_type=_only_gpu_type(turn, seen.queue),
        parts=len({row.part for row in rows}),
        handle=Handle(seen.id),
        scheduler_id=seen.id,
    )


def _only_gpu_type(turn: Turn, name: str) -> str:
    shapes = [shape for queue in turn.site.queues if queue.name == name for shape in queue.shapes]
    types = {shape.type or shape.accelerator for shape in shapes}
    return types.pop() if len(types) == 1 else "gpu"
