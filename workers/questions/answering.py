"""Answering the API, which holds no SSH key, about logs, samples and files."""

from collections.abc import Callable
from typing import Any

import structlog

from cardhour import messages
from cardhour.errors import CardhourError, NotFound, Unreachable
from cardhour.folders import logs, records
from cardhour.folders import logs as job_logs
from cardhour.jobs.model import Job, Lane
from cardhour.schedulers.interface import Scheduler
from cardhour.store import Store
from workers.questions.files import Files
from workers.worker import Slots, Worker

MOST_WAITING = 64  # for one login, in one worker
_waiting = Slots(2**31, MOST_WAITING)
log = structlog.get_logger()

Answered = tuple[Any, bytes]


def answer(
    worker: Worker, lane: Lane, question: str, arguments: dict[str, Any], channel: str, data: bool
) -> None:
    try:
        with _waiting.taking(lane.key) as free:
            if not free:
                raise Unreachable(f"Too many requests are waiting for '{lane.cluster}'. Try again shortly.")
            scheduler = worker.scheduler(lane)
            with worker.connections[lane].questions:
                if data:
                    arguments["data"] = messages.fetch_data(worker.store, channel)
                result = _QUESTIONS[question](worker.store, scheduler, **arguments)
        messages.reply(worker.store, channel, "answer", *result)
    except CardhourError as error:
        kind = "Unreachable" if isinstance(error, Unreachable) else type(error).__name__
        messages.reply(worker.store, channel, kind, str(error))
    except Exception:
        log.exception("question failed", question=question)
        messages.reply(worker.store, channel, "Unreachable", "The cluster's answer was not understood.")


def _job(store: Store, job_id: str) -> Job:
    if not (job := store.jobs.get(job_id)):
        raise NotFound(f"Job {job_id} has expired.")
    return job


def _log(
    store: Store,
    scheduler: Scheduler,
    job_id: str,
    stream: str,
    task: str,
    offset: int,
    lines: int | None,
    most: int,
) -> Answered:
    """A negative offset counts from the end."""
    job = _job(store, job_id)
    request = store.jobs.request(job)
    margin = max((len(secret.encode()) for secret in request.secrets.values()), default=0)
    piece = logs.read_log(scheduler, job, stream, task, offset, lines, most, margin)
    skipped = min(margin, piece.start)  # read as well, since a secret may lie across either end
    return {"start": piece.start, "size": piece.size}, request.masked(piece.data)[skipped : skipped + most]


def _log_sizes(store: Store, scheduler: Scheduler, logs: list[tuple[str, str, str]]) -> Answered:
    return job_logs.log_sizes(scheduler, logs), b""


def _gpus(store: Store, scheduler: Scheduler, job_id: str, most: int) -> Answered:
    return records.gpu_samples(scheduler, _job(store, job_id), most), b""


def _files(
    store: Store, scheduler: Scheduler, user: str | None, action: str, path: str, **arguments: Any
) -> Answered:
    """`user` is None for an administrator."""

    def may_see(job_id: str) -> bool:
        job = store.jobs.get(job_id) if user else None
        return job is None or job.owner == user

    files = Files(scheduler, may_see)
    if action == "read":
        return None, files.read(path, **arguments)
    actions: dict[str, Callable[..., Any]] = {
        "stat": files.stat,
        "list": files.list,
        "write": files.write,
        "delete": files.delete,
    }
    return actions[action](path, **arguments), b""


_QUESTIONS: dict[str, Callable[..., Answered]] = {
    "log": _log,
    "log_sizes": _log_sizes,
    "gpus": _gpus,
    "files": _files,
}
