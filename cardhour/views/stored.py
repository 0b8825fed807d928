"""Jobs, batches and events as a token may see them. Answers and webhooks both come from here."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from cardhour.jobs import billing
from cardhour.jobs.model import Batch, Job, State
from cardhour.store import Store
from cardhour.store.events import Event
from cardhour.store.tokens import Role, Token
from cardhour.units import rfc3339
from cardhour.views.jobs import show_job


def show_jobs(store: Store, jobs: Sequence[Job], token: Token, live: bool = True) -> list[dict[str, Any]]:
    requests = store.jobs.requests(jobs) if token.sees_requests else [None] * len(jobs)
    lanes = {
        lane: store.clusters.status(lane)
        for lane in {job.lane for job in jobs if live and not job.state.final}
    }
    return [show_job(job, request, lanes.get(job.lane)) for job, request in zip(jobs, requests, strict=True)]


def sees_batch(token: Token, batch: Batch) -> bool:
    return all(token.sees(batch.owner, project or None) for project in batch.projects)


def show_batch(store: Store, batch: Batch) -> dict[str, Any]:
    counts = store.batches.counts(batch.id)
    return {
        "id": batch.id,
        "name": batch.name,
        "owner": batch.owner,
        "size": batch.size,
        "pack": batch.pack,
        "max_running": batch.max_running,
        "retry_of": batch.retry_of,
        "counts": {state.value: counts[state] for state in State if counts.get(state)},
        "done": not counts.get("live"),
        "gpu_seconds": counts.get("seconds", 0),
        "card_hours": billing.card_hours(counts.get("cost", 0)),
        "created_at": rfc3339(batch.created_at),
        "ended_at": rfc3339(counts.get("finished")),
    }


def show_events(store: Store, events: Sequence[Event], token: Token) -> list[dict[str, Any]]:
    """Those of the events that the token may see."""
    events = [e for e in events if token.role is not Role.USER or e.owner in ("", token.user)]
    jobs = {job.id: job for job in store.jobs.many(list({e.subject for e in events if e.kind == "job"}))}
    then = {
        e.id: _as_of(job, e) for e in events if (job := jobs.get(e.subject)) and token.allows(job.project)
    }
    data: dict[str, Any] = dict(
        zip(then, show_jobs(store, list(then.values()), token, live=False), strict=True)
    )
    for event in events:
        if event.kind == "batch":
            batch = store.batches.get(event.subject)
            data[event.id] = show_batch(store, batch) if batch and sees_batch(token, batch) else None
        elif event.data and (event.kind != "budget" or token.allows(event.subject)):
            data[event.id] = event.data
    return [
        {"id": event.id, "type": event.type, "timestamp": rfc3339(event.at), "data": data[event.id]}
        for event in events
        if data.get(event.id)
    ]


def _as_of(job: Job, event: Event) -> Job:
    """A job that has moved on, put back to how the event left it."""
    state = State.RUNNING if event.type == "job.idle" else State(event.type.removeprefix("job."))
    if state.final or (job.state is state and job.attempt == event.attempt):
        return job
    begun = state in (State.RUNNING, State.SUSPENDED)
    runs = [run for run in job.runs if run.attempt < event.attempt]
    for run in job.runs:
        if run.attempt == event.attempt and begun and run.start <= event.at + 1:
            seconds = max(0, min(run.seconds, int(event.at) - run.start))
            runs.append(replace(run, state=state, seconds=seconds, exit_code=None))
    if state is State.ACCEPTED or job.attempt != event.attempt:
        job = replace(job, handle=None, scheduler_id=None, submitted_at=None)
    unknown_then = dict.fromkeys(
        ("exit_code", "signal", "ended_at", "diagnosis", "report", "cancel", "scheduler_state")
    )
    return replace(
        job,
        state=state,
        attempt=event.attempt,
        runs=tuple(runs),
        tasks={},
        reason="",
        observed_at=event.at,
        **unknown_then,
    )
