"""A job as answers and events show it."""

from collections.abc import Iterable
from typing import Any

import msgspec

from cardhour.jobs import billing
from cardhour.jobs.model import Finding, Job, Run, State
from cardhour.jobs.request import JobRequest
from cardhour.jobs.sighting import expand_hosts
from cardhour.survey import LaneStatus
from cardhour.units import rfc3339

_PLAINLY = {
    State.ACCEPTED: "Waiting to be handed to the scheduler.",
    State.PENDING: "Waiting in the scheduler's queue.",
    State.RUNNING: "Running.",
    State.SUSPENDED: "Suspended by the scheduler.",
    State.SUCCEEDED: "It exited with code 0.",
}


def show_job(job: Job, request: JobRequest | None, lane: LaneStatus | None = None) -> dict[str, Any]:
    """With no `request` (a viewer's answer), nothing from the script or the logs is shown either."""
    current = {run.part: run for run in job.runs if run.attempt == job.attempt}
    allocated = [run for run in current.values() if run.cards]
    heterogeneous = any(part.startswith("+") for part in current)
    gpus = (sum if heterogeneous else max)([run.gpus for run in allocated]) if allocated else job.gpus
    observed = job.observed_at
    if lane and lane.polled_at and job.state.placed and lane.polled_at > (job.submitted_at or 0):
        observed = job.missing_since or max(observed or 0, lane.polled_at)
    diagnosis = msgspec.to_builtins(job.diagnosis)
    if diagnosis and not request:
        diagnosis["evidence"] = ""
    return {
        "id": job.id,
        "state": job.state.value,
        "reason": _reason(job, lane),
        "kind": job.kind,
        "external": job.external,
        "cluster": job.cluster,
        "owner": job.owner,
        "name": job.name,
        "project": job.project,
        "labels": job.labels,
        "batch": job.batch,
        "queue": job.queue or None,
        "scheduler_id": job.scheduler_id,
        "scheduler_state": job.scheduler_state,
        "gpus": gpus,
        "gpu_type": (allocated[-1].cards[0].type if allocated else job.gpu_type) or None,
        "hosts": list(dict.fromkeys(host for run in current.values() for host in expand_hosts(run.hosts))),
        "exit_code": job.exit_code,
        "signal": job.signal,
        "created_at": rfc3339(job.created_at),
        "submitted_at": rfc3339(job.submitted_at),
        "started_at": rfc3339(job.runs[0].start if job.runs else None),
        "ended_at": rfc3339(job.ended_at),
        "observed_at": rfc3339(observed),
        "gpu_seconds": billing.gpu_seconds(job.runs),
        "card_hours": billing.card_hours(billing.cost(job.runs)),
        "attempts": _attempts(job),
        "runs": [_show_run(run) for run in job.runs[:100]],
        "tasks": {state.value: count for state, count in job.tasks.items()} or None,
        "held": job.state in (State.ACCEPTED, State.PENDING) and (job.hold or job.held),
        "findings": show_findings(job.findings) if request else [],
        "diagnosis": diagnosis,
        "report": job.report if request else None,
        "request": request.shown() if request and not job.external else None,
    }


def show_findings(findings: Iterable[Finding]) -> list[dict[str, Any]]:
    return [msgspec.structs.asdict(finding) for finding in findings]


def _attempts(job: Job) -> int:
    """Submissions so far, and the scheduler's own requeues."""
    first = job.runs[0].part if job.runs else ""
    starts = [run.attempt for run in job.runs if run.part == first]
    return job.attempt - (job.handle is None) + len(starts) - len(set(starts))


def _reason(job: Job, lane: LaneStatus | None) -> str:
    if job.state.final:
        return job.reason or _PLAINLY.get(job.state, "")
    if job.cancel:
        return f"Being cancelled. {job.cancel}"
    if job.hold and job.state in (State.ACCEPTED, State.PENDING):
        return "Held on request, until it is released."
    if job.blocked:
        return f"Waiting for {', '.join(job.after[:5])}{' and others' * (len(job.after) > 5)} to succeed."
    if (job.state is State.ACCEPTED or job.held) and lane and (lane.fault or lane.waiting):
        return lane.waiting if lane.up is not False and lane.waiting else f"Waiting: {lane.fault}"
    return job.reason or _PLAINLY[job.state]


def _show_run(run: Run) -> dict[str, Any]:
    return {
        "attempt": run.attempt,
        "task": run.part or None,
        "state": run.state.value,
        "started_at": rfc3339(run.start),
        "seconds": run.seconds,
        "gpus": run.gpus,
        "hosts": expand_hosts(run.hosts),
        "exit_code": run.exit_code,
    }
