"""Answering one question."""

from typing import assert_never

import msgspec
import structlog
from redis import RedisError

from cardhour import messages, questions
from cardhour.errors import CardhourError, NotFound, Unreachable
from cardhour.folders import layers, logs, outputs, records, uploads
from cardhour.folders.logs import LogPiece
from cardhour.jobs.model import Job, Lane
from cardhour.questions import Answer, AnyQuestion, Envelope, Failure, Result, Target
from cardhour.store import Store
from workers.connections.attempts import Elsewhere
from workers.connections.sharing import Traffic
from workers.questions import logging_in, tunnels
from workers.questions.bundles import Bundles
from workers.questions.cleaning import Cleaning
from workers.questions.files import Files
from workers.questions.paths import Paths
from workers.worker import Slots, Worker

MOST_WAITING = 64  # for one login, in one worker
_waiting = Slots(2**31, MOST_WAITING)
log = structlog.get_logger()


def answer(worker: Worker, message: str) -> None:
    envelope = msgspec.json.decode(message, type=Envelope)
    outcome: Answer
    try:
        outcome = _wait_and_answer(worker, envelope)
    except Elsewhere as elsewhere:
        if messages.pass_on(worker.store, elsewhere.worker, messages.QUESTION, message):
            return
        outcome = Failure.of(Unreachable("The worker that had the connection has gone. Try again shortly."))
    except CardhourError as error:
        outcome = Failure.of(error)
    except RedisError as error:
        log.warning("redis unavailable", question=type(envelope.question).__name__, error=str(error))
        outcome = Failure.of(Unreachable("Redis is down, or cannot write. Try again shortly."))
    except Exception:
        log.exception("question failed", question=type(envelope.question).__name__)
        outcome = Failure.of(Unreachable("The cluster's output was not understood."))
    messages.send_answer(worker.store, envelope, outcome)


def _wait_and_answer(worker: Worker, envelope: Envelope) -> Result:
    lane = envelope.lane
    worker.connection(lane).pool.require_here()
    with _waiting.taking(lane.key) as free:
        if not free:
            raise Unreachable(f"Too many requests are waiting for '{lane.cluster}'. Try again shortly.")
        data = messages.fetch_data(worker.store, envelope)
        return _result(worker, lane, envelope.question, data)


def _result(worker: Worker, lane: Lane, question: AnyQuestion, data: bytes) -> Result:
    match question:
        case questions.ReadLog():
            return question.result(_read_log(worker, lane, question))
        case questions.MeasureLogs():
            return question.result(logs.sizes(worker.scheduler(lane, Traffic.LIGHT), question.logs))
        case questions.ReadGpuSamples():
            scheduler, job = worker.scheduler(lane, Traffic.PIECE), _job(worker.store, question.job)
            return question.result(records.gpu_samples(scheduler, job, question.most))
        case questions.DescribeFile():
            return question.result(_files(worker, lane, question.target).describe(question))
        case questions.ListFolder():
            return question.result(_files(worker, lane, question.target).listing(question))
        case questions.ReadFile():
            return question.result(_files(worker, lane, question.target).read(question))
        case questions.WriteFile():
            return question.result(_files(worker, lane, question.target).write(question, data))
        case questions.ListTree():
            return question.result(_bundles(worker, lane, question.target).listing(question))
        case questions.ReadFiles():
            return question.result(_bundles(worker, lane, question.target).read(question))
        case questions.WriteFiles():
            return question.result(_bundles(worker, lane, question.target).write(data))
        case questions.DeleteFile():
            # A link is removed itself, not what it points to.
            _files(worker, lane, question.target, follow=bool(question.upload)).delete(question)
            return question.result(None)
        case questions.ListLayers():
            scheduler = worker.scheduler(lane, Traffic.LIGHT)
            return question.result(layers.of_snapshot(scheduler, question.owner, question.snapshot))
        case questions.ReadLayer():
            scheduler, most = worker.scheduler(lane, Traffic.PIECE), worker.connections[lane].piece_bytes
            return question.result(
                layers.read(scheduler, question.owner, question.layer, question.offset, most)
            )
        case questions.ListOutputs():
            scheduler, job = worker.scheduler(lane, Traffic.PIECE), _job(worker.store, question.job)
            return question.result(outputs.files(scheduler, job))
        case questions.ReadOutput():
            scheduler, job = worker.scheduler(lane, Traffic.PIECE), _job(worker.store, question.job)
            most = min(question.most, worker.connections[lane].piece_bytes)
            return question.result(outputs.read(scheduler, job, question.path, question.offset, most))
        case questions.HasUpload():
            return question.result(uploads.exists(worker.scheduler(lane, Traffic.LIGHT), question.name))
        case questions.NoteUpload():
            uploads.note_sent(worker.scheduler(lane, Traffic.PIECE), question.name)
            return question.result(None)
        case questions.DiscardUpload():
            uploads.discard(worker.scheduler(lane, Traffic.PIECE), question.name)
            return question.result(None)
        case questions.Clean():
            return question.result(Cleaning(worker, lane, question.token, question.removing).run())
        case questions.OpenTunnel():
            tunnels.open_tunnel(worker, _job(worker.store, question.job), question)
            return question.result(None)
        case questions.BeginLogin():
            return question.result(logging_in.begin(worker, lane))
        case questions.AnswerPrompts():
            answers = msgspec.json.decode(data, type=list[str])
            return question.result(logging_in.go_on(worker, lane, question.login_id, answers))
        case _:
            assert_never(question)


def _job(store: Store, job_id: str) -> Job:
    job = store.jobs.get(job_id)
    if job is None:
        raise NotFound(f"Job {job_id} has expired.")
    return job


def _read_log(worker: Worker, lane: Lane, question: questions.ReadLog) -> LogPiece:
    """A margin is read as well, since a secret may lie across either end of the piece."""
    scheduler = worker.scheduler(lane, Traffic.PIECE)
    request = worker.store.texts.request(_job(worker.store, question.log.job))
    margin = max((len(secret.encode()) for secret in request.secrets.values()), default=0)
    most = min(question.most, worker.connections[lane].piece_bytes)
    piece = logs.read(scheduler, question.log, question.offset, question.last_lines, most, margin)
    skipped = min(margin, piece.start)
    return piece._replace(data=request.masked(piece.data)[skipped : skipped + most])


def _files(worker: Worker, lane: Lane, target: Target, follow: bool = True) -> Files:
    paths = Paths(worker.store, worker.scheduler(lane, Traffic.LIGHT), lane, target, follow)
    return Files(worker.connections[lane], paths)


def _bundles(worker: Worker, lane: Lane, target: Target) -> Bundles:
    paths = Paths(worker.store, worker.scheduler(lane, Traffic.LIGHT), lane, target)
    return Bundles(worker.connections[lane], paths)
