"""Looking into a job: its script, logs, progress and GPU use."""

import socket
import threading
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from flask import Response, request

from cardhour.errors import Invalid, Unreachable
from cardhour.insight.progress import read_progress
from cardhour.jobs import arrays
from cardhour.jobs.fields import Count, Flag, Strict, choice
from cardhour.jobs.model import Job, Lane, State
from cardhour.scripts.plan import plan
from cardhour.units import rfc3339
from service import answers
from service.access import own_job
from service.context import Service, respond, service
from service.routing import Blueprint

routes = Blueprint("output", __name__, url_prefix="/v1/jobs/<job_id>")
PLAIN = "text/plain; charset=utf-8"
PIECE_BYTES = 2**20
PROGRESS_BYTES = 256 * 1024
FOLLOW_SECONDS = 1
_TEXT = {"schema": {"type": "string"}, "content_type": "text/plain"}


class TaskQuery(Strict):
    task = Count(0, 10**8, "An array's index. Default: its first.")


class LogQuery(TaskQuery):
    stream = choice("stdout", "stderr", load_default="stdout")
    offset = Count(0, 2**60, "Start at this byte.", load_default=0)
    tail = Count(0, 10**6, "Start so many lines before the end.")
    follow = Flag(load_default=False, metadata={"description": "Go on until the job ends."})


class Log(NamedTuple):
    job: str
    stream: str
    task: str


_followed: dict[Lane, Counter[Log]] = {}
_followed_lock = threading.Lock()


def _task(job: Job, task: int | None) -> str:
    """The index that names an array's log, or "" for a job that is no array or has no log yet."""
    if not job.site:
        return ""
    store = service().store
    array = plan(store.jobs.request(job), store.clusters.stored_site(job.site)).first.array
    spans = arrays.parse(array).ranges if array else ()
    if task is None:
        return str(min((span.start for span in spans), default=""))
    if not any(task in span for span in spans):
        advice = f"The job's tasks are {array}." if array else "The job is no array. Leave this out."
        raise Invalid({"task": [advice]})
    return str(task)


def _read(
    app: Service, lane: Lane, log: Log, offset: int, lines: int | None = None, most: int = PIECE_BYTES
) -> tuple[Any, bytes]:
    asked: dict[str, Any] = {
        "job_id": log.job,
        "stream": log.stream,
        "task": log.task,
        "offset": offset,
        "lines": lines,
        "most": most,
    }
    return app.messages.ask(lane, "log", **asked)


@routes.route("/script")
@routes.response(200, **_TEXT)
def script(job_id: str) -> Response:
    """The script as it was submitted, or as it will be"""
    job, store = own_job(job_id), service().store
    site = (
        store.clusters.stored_site(job.site)
        if job.site
        else store.clusters.site(job.cluster, service().cluster(job.cluster))
    )
    return Response(plan(store.jobs.request(job), site).script, content_type=PLAIN)


@routes.route("/logs")
@routes.arguments(LogQuery, location="query", as_kwargs=True)
@routes.response(200, **_TEXT)
def logs(
    job_id: str, stream: str, offset: int, follow: bool, tail: int | None = None, task: int | None = None
) -> Response:
    """Read a log

    The bytes are as the job wrote them, but for secrets. `Cardhour-Offset` gives the position of the first.
    While the cluster is down, a failed job's last few KiB are given, with `Cardhour-Kept: true`.
    """
    app, job = service(), own_job(job_id)
    if tail is not None and offset:
        raise Invalid({"tail": ["Give `tail` or `offset`, not both."]})
    log, where, data = Log(job.id, stream, _task(job, task)), {"start": offset, "size": 0}, b""
    kept = app.store.jobs.tail(job.id) if job.state.final and not offset else {}
    kept = kept if task is None or kept.get("task") == log.task else {}
    if job.submitted_at:
        try:
            if kept and app.store.clusters.status(job.lane).up is False:
                raise Unreachable
            where, data = app.shared.get(
                (log, offset, tail, job.rev), 0, lambda: _read(app, job.lane, log, offset, tail)
            )
        except Unreachable:
            if not kept:
                raise
            lines = kept[stream].splitlines(keepends=True)
            text = "".join(lines if tail is None else lines[max(0, len(lines) - tail) :])
            return Response(text, headers={"Cardhour-Kept": "true"}, content_type=PLAIN)
    headers = {"Cardhour-Offset": str(where["start"]), "X-Accel-Buffering": "no", "Cache-Control": "no-store"}
    client = request.environ.get("gunicorn.socket")
    if follow and not job.state.final:
        app.listener.check_room()

    def pieces() -> Iterator[bytes]:
        yield data
        position = yield from _catch_up(app, job.lane, log, where["start"] + len(data), where["size"])
        if follow and not job.state.final:
            yield from _follow(app, job, log, position, client)

    return Response(pieces(), headers=headers, content_type=PLAIN)


def _catch_up(app: Service, lane: Lane, log: Log, position: int, size: int) -> Any:
    while position < size:
        most = min(PIECE_BYTES, size - position)
        _, data = app.shared.get(
            (log, position, most), 0, partial(_read, app, lane, log, position, None, most)
        )
        if not data:
            break
        yield data
        position += len(data)
    return position


def _follow(app: Service, job: Job, log: Log, position: int, client: socket.socket | None) -> Iterator[bytes]:
    """However many follow, a login is asked for their logs' sizes once a second, and only growth is read."""
    lane = job.lane

    def sizes(logs: list[Log]) -> dict[Log, int]:
        return dict(zip(logs, app.messages.ask(lane, "log_sizes", logs=logs)[0], strict=True))

    with _followed_lock:
        _followed.setdefault(lane, Counter())[log] += 1
    try:
        with app.listener.watching(job.id) as changed:
            changed.set()
            while not _hung_up(client):
                if changed.wait(FOLLOW_SECONDS - time.time() % FOLLOW_SECONDS):  # all wake together
                    changed.clear()
                    job = app.store.jobs.get(job.id) or job
                if job.state is State.ACCEPTED:
                    continue
                try:
                    if job.state.final and not job.submitted_at:
                        return
                    if job.state.final:
                        found = app.shared.get((log, "last"), FOLLOW_SECONDS, lambda: sizes([log]))
                    else:
                        found = app.shared.get(lane, FOLLOW_SECONDS / 2, lambda: sizes(list(_followed[lane])))
                    size = found.get(log, position)
                    if size < position:  # a new attempt's log
                        position = 0
                    for data in _catch_up(app, lane, log, position, size):
                        position += len(data)
                        yield data
                except Unreachable:
                    if job.state.final:
                        raise
                if job.state.final:
                    return
    finally:
        with _followed_lock:
            _followed[lane] -= Counter([log])


def _hung_up(client: socket.socket | None) -> bool:
    try:
        return client is not None and client.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT) == b""
    except BlockingIOError:
        return False
    except OSError:
        return True


@routes.route("/progress")
@routes.arguments(TaskQuery, location="query", as_kwargs=True)
@routes.response(200, answers.Progress)
def progress(job_id: str, task: int | None = None) -> Response:
    """Epoch, step and loss, from the last 256 KiB of each log"""
    app, job = service(), own_job(job_id)
    logs = [Log(job.id, stream, _task(job, task)) for stream in ("stdout", "stderr") if job.submitted_at]
    texts = [
        _read(app, job.lane, log, -PROGRESS_BYTES, None, PROGRESS_BYTES)[1].decode(errors="replace")
        for log in logs
    ]
    found = sorted(map(read_progress, texts or [""]), key=lambda one: len(one["points"]))
    return respond(found[0] | {name: value for name, value in found[-1].items() if value is not None})


@routes.route("/gpus")
@routes.response(200, answers.GpuUse)
def gpus(job_id: str) -> Response:
    """The latest 2,000 samples of GPU use from each of the job's hosts"""
    job = own_job(job_id)
    rows = service().messages.ask(job.lane, "gpus", job_id=job.id, most=2000)[0] if job.submitted_at else []
    items = [
        {"host": host, "at": rfc3339(at), "gpu": gpu, "percent": percent, "memory_megabytes": memory}
        for host, at, gpu, percent, memory in sorted(rows, key=lambda row: (row[1], row[0], row[2]))
    ]
    use = job.gpu_use
    return respond({"percent": use and use.percent, "idle": use and use.idle_reported, "items": items})
