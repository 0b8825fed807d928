"""A job as answers and events show it."""

from collections.abc import Iterable
from typing import Any

import msgspec

from cardhour.jobs import billing
from cardhour.jobs.model import Finding, Job, Run, State
from cardhour.jobs.reasons import Reason
from cardhour.jobs.request import JobRequest
from cardhour.jobs.sighting import expand_hosts
from cardhour.survey import LaneStatus
from cardhour.units import rfc3339

_USUAL_REASONS = {
    State.ACCEPTED: (Reason.NOT_YET_SUBMITTED, "Waiting to be handed to the scheduler."),
    State.PENDING: (Reason.QUEUED, "Waiting in the scheduler's queue."),
    State.RUNNING: (Reason.RUNNING, "Running."),
    State.SUSPENDED: (Reason.SUSPENDED, "Suspended by the scheduler."),
    State.SUCCEEDED: (Reason.SUCCEEDED, "It exited with code 0."),
    State.FAILED: (Reason.EXIT_CODE, ""),
    State.TIMED_OUT: (Reason.TIME_LIMIT, ""),
    State.CANCELLED: (Reason.CANCELLED_ON_CLUSTER, ""),
    State.REJECTED: (Reason.REFUSED, ""),
    State.LOST: (Reason.LOST, ""),
}
NAMED_PREREQUISITES = 5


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
    reason_code, reason = _reason(job, lane)
    return {
        "id": job.id,
        "state": job.state.value,
        "reason": reason,
        "reason_code": reason_code,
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


def _reason(job: Job, lane: LaneStatus | None) -> tuple[Reason, str]:
    if not job.state.final and (obstacle := _obstacle(job, lane)):
        return obstacle
    usual_code, usual_sentence = _USUAL_REASONS[job.state]
    return job.reason_code or usual_code, job.reason or usual_sentence


def _obstacle(job: Job, lane: LaneStatus | None) -> tuple[Reason, str] | None:
    """What holds a live job up on Cardhour's side."""
    if job.cancel:
        return Reason.CANCELLING, f"Being cancelled. {job.cancel}"
    if job.hold and job.state.waiting:
        return Reason.HELD, "Held on request, until it is released."
    if job.blocked:
        names = ", ".join(job.after[:NAMED_PREREQUISITES])
        if len(job.after) > NAMED_PREREQUISITES:
            names += " and others"
        return Reason.PREREQUISITES, f"Waiting for {names} to succeed."
    if lane is None or not (job.state is State.ACCEPTED or job.held):
        return None
    if lane.up is False:
        return Reason.CLUSTER_DOWN, f"Waiting: {lane.fault}"
    if lane.waiting:
        return lane.waiting_code or Reason.NOT_YET_SUBMITTED, lane.waiting
    return None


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
