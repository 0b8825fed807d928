"""Storing what a poll saw, with what the logs of ended jobs add: causes of failure, and reports."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from cardhour.folders import logs
from cardhour.folders.logs import Log
from cardhour.insight.checks import read_check
from cardhour.insight.diagnosis import diagnose
from cardhour.jobs.model import Cause, Diagnosis, Job, Run, State, Tail
from cardhour.store.step import Step
from workers.lanes.context import Turn

KEPT_CHARACTERS = 4096  # of each stream of a failed job
LOGS_AT_ONCE = 100
_FAILURES = (State.FAILED, State.TIMED_OUT)

Observe = Callable[[Job], Job]


class _Reading(NamedTuple):
    """What one job's logs say."""

    report: dict[str, Any] | None
    diagnosis: Diagnosis | None = None
    tail: Tail | None = None


def store_observations(turn: Turn, jobs: Sequence[Job], observe: Observe) -> None:
    plain, to_explain = [], []
    for job in jobs:
        observed = observe(job)
        if not job.state.final and _needs_logs(observed):
            to_explain.append(job)
        elif observed != job:
            plain.append(job)
    turn.change(plain, observe)
    for start in range(0, len(to_explain), LOGS_AT_ONCE):
        _store_with_logs(turn, to_explain[start : start + LOGS_AT_ONCE], observe)


def _needs_logs(job: Job) -> bool:
    if job.external:
        return False
    return job.state in _FAILURES or (job.traits.reports and job.state.final)


def _store_with_logs(turn: Turn, jobs: Sequence[Job], observe: Observe) -> None:
    """The cause is stored in the same step as the ending, so that the ending's event carries it."""
    ended = [observe(job) for job in jobs]
    tails = _read_tails(turn, ended)
    readings = {job.id: _read(turn, job, tails[job.id]) for job in ended}

    def explained(job: Job) -> Job:
        reading = readings[job.id]
        return replace(observe(job), report=reading.report, diagnosis=reading.diagnosis)

    def keep_tail(step: Step, job: Job) -> None:
        if tail := readings[job.id].tail:
            turn.store.texts.keep_tail(step, job.id, tail)

    turn.change(jobs, explained, also=keep_tail)


def _read_tails(turn: Turn, jobs: Sequence[Job]) -> dict[str, Tail]:
    tasks = {job.id: _deciding_task(job) for job in jobs}
    wanted = [Log(job.id, stream, tasks[job.id]) for job in jobs for stream in ("stdout", "stderr")]
    found = logs.tails(turn.scheduler, wanted)
    requests, tails = turn.store.texts.requests(jobs), {}
    for job in jobs:
        request = requests.get(job.id)
        if request is None:  # its secrets could not be masked
            tails[job.id] = Tail(tasks[job.id], "", "")
            continue
        out, err = (
            request.masked(found[Log(job.id, stream, tasks[job.id])]).decode(errors="replace")
            for stream in ("stdout", "stderr")
        )
        tails[job.id] = Tail(tasks[job.id], out.replace("\0", ""), err.replace("\0", ""))
    return tails


def _read(turn: Turn, job: Job, tail: Tail) -> _Reading:
    report = read_check(tail.stdout) if job.traits.reports else None
    if job.state not in _FAILURES:
        return _Reading(report)
    diagnosis = diagnose(_cause(job), tail.stdout, tail.stderr, _accelerator(turn, job))
    kept = Tail(tail.task, tail.stdout[-KEPT_CHARACTERS:], tail.stderr[-KEPT_CHARACTERS:])
    return _Reading(report, diagnosis, kept)


def _deciding_run(job: Job) -> Run | None:
    return next((run for run in reversed(job.runs) if run.state is job.state), None)


def _deciding_task(job: Job) -> str:
    run = _deciding_run(job)
    return run.part if run and run.part.isdecimal() else ""


def _cause(job: Job) -> Cause | None:
    if job.state is State.TIMED_OUT:
        return Cause.TIMED_OUT
    run = _deciding_run(job)
    return run.cause if run else None


def _accelerator(turn: Turn, job: Job) -> str:
    for queue in turn.site.queues:
        if queue.name == job.queue and any(shape.accelerator == "dcu" for shape in queue.shapes):
            return "dcu"
    return "gpu"
