"""Storing what a poll saw, with what the jobs' folders add: causes of failure, reports and GPU use."""

import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from cardhour.folders import logs, records
from cardhour.folders.logs import Log
from cardhour.folders.records import Use
from cardhour.insight.checks import read_check
from cardhour.insight.diagnosis import diagnose
from cardhour.jobs import lifecycle
from cardhour.jobs.model import Cause, GpuUse, Job, State
from cardhour.jobs.sighting import expand_hosts
from cardhour.store.step import Step
from cardhour.units import format_duration
from workers.lanes.context import Turn

KEPT_BYTES = 4096  # of each stream of a failed job
_LOGS_AT_ONCE = 100
_STREAMS = ("stdout", "stderr")


def store_observations(turn: Turn, jobs: Sequence[Job], observed: Callable[[Job], Job], sample: bool) -> None:
    sampled = [job for job in jobs if job.state is State.RUNNING and (job.gpus or job.kind == "session")]
    use = records.gpu_use(turn.scheduler, [job for job in sampled if not job.external]) if sample else None

    def updated(job: Job) -> Job:
        job = observed(job)
        return (
            _with_use(turn, job, use.get(job.id, {}))
            if use is not None and job.state is State.RUNNING
            else job
        )

    changes = [(job, new) for job in jobs if (new := updated(job)) != job]
    explained = [(old, new) for old, new in changes if not old.state.final and _needs_logs(new)]
    turn.change([old for old, new in changes if old.state.final or not _needs_logs(new)], updated)
    for start in range(0, len(explained), _LOGS_AT_ONCE):
        _store_with_logs(turn, explained[start : start + _LOGS_AT_ONCE], updated)


def _needs_logs(job: Job) -> bool:
    failed = job.state in (State.FAILED, State.TIMED_OUT)
    return not job.external and (failed or (job.kind == "check" and job.state.final))


def _store_with_logs(turn: Turn, changes: Sequence[tuple[Job, Job]], updated: Callable[[Job], Job]) -> None:
    """The cause is stored in the same step as the ending, so that the ending's event carries it."""
    ended = [new for _, new in changes]
    runs = [next((run for run in reversed(job.runs) if run.state is job.state), None) for job in ended]
    tasks = [run.part if run and run.part.isdecimal() else "" for run in runs]
    wanted = [
        Log(job.id, stream, task) for job, task in zip(ended, tasks, strict=True) for stream in _STREAMS
    ]
    tails = logs.tails(turn.scheduler, wanted)
    dcu_queues = {q.name for q in turn.site.queues if any(shape.accelerator == "dcu" for shape in q.shapes)}
    found, kept = {}, {}
    for job, request, run, task in zip(ended, turn.store.jobs.requests(ended), runs, tasks, strict=True):
        tail = [tails[Log(job.id, stream, task)] for stream in _STREAMS]
        out, err = (request.masked(data).decode(errors="replace").replace("\0", "") for data in tail)
        found[job.id] = {"report": read_check(out) if job.kind == "check" else None, "diagnosis": None}
        if job.state in (State.FAILED, State.TIMED_OUT):
            cause = Cause.TIMED_OUT if job.state is State.TIMED_OUT else run.cause if run else None
            accelerator = "dcu" if job.queue in dcu_queues else "gpu"
            found[job.id]["diagnosis"] = diagnose(cause, out, err, accelerator)  # type: ignore[assignment]
            kept[job.id] = {"task": task, "stdout": out[-KEPT_BYTES:], "stderr": err[-KEPT_BYTES:]}

    def keep_tail(step: Step, job: Job) -> None:
        if job.id in kept:
            turn.store.jobs.keep_tail(step, job.id, kept[job.id])

    turn.change([old for old, _ in changes], lambda job: replace(updated(job), **found[job.id]), keep_tail)


def _with_use(turn: Turn, job: Job, samples: dict[str, Use]) -> Job:
    """A host with no fresh sample may be busy, so then nothing is known."""
    fresh = [use for use in samples.values() if use.age <= 3 * turn.cluster.sample_seconds + 30]
    hosts = sum(len(expand_hosts(run.hosts)) for run in job.runs if run.state is State.RUNNING)
    if not fresh or len(fresh) < hosts:
        return replace(job, gpu_use=None)
    idle = min(use.idle_seconds for use in fresh)
    percent = round(sum(use.percent for use in fresh) / len(fresh))
    job = replace(
        job, gpu_use=GpuUse(percent, bool(job.gpus) and idle >= turn.worker.settings.server.idle_minutes * 60)
    )
    if job.idle_timeout and idle >= job.idle_timeout:
        what = "Nobody was attached and its GPUs were" if job.kind == "session" else "Its GPUs were"
        return lifecycle.cancel(job, f"{what} idle for {format_duration(job.idle_timeout)}.", time.time())
    return job
