"""One turn of a lane: look if it is time to, then tell the scheduler whatever is waiting."""

import time
from copy import deepcopy

import structlog
from msgspec.structs import replace

from cardhour.errors import Unreachable
from cardhour.folders import records
from cardhour.jobs.model import Lane
from cardhour.store.duties import Lease
from workers.lanes import instructing, polling, submitting, watching
from workers.lanes.context import Turn
from workers.worker import Worker

NEWS_SECONDS = 1
CONFIRMATIONS = 4  # a scheduler shows an end a moment after the job records it
CONFIRMATION_SECONDS = 2.5  # in the long run, extra polls are at least this far apart
CONFIRMATION_BURST = 4
LONGEST_QUIET_SECONDS = 60

log = structlog.get_logger()


def take_turn(worker: Worker, subject: str, lease: Lease) -> float | None:
    lane, store = Lane(*subject.split("/", 1)), worker.store
    turn = Turn(worker, lane, lease, store.clusters.pace(lane), store.clusters.status(lane))
    pace, before = turn.pace, (deepcopy(turn.pace), turn.status)
    if time.time() < pace.quiet_until:
        return pace.quiet_until
    ready = store.worklists.has_ready(lane)
    if lane in worker.connections and not (turn.leads or ready or turn.status.up is not None):
        return time.time() + 3600  # nobody has used this login yet
    try:
        worker.scheduler(lane)
        _work(turn)
        pace.failures, turn.status = 0, replace(turn.status, up=True, fault="")
    except Unreachable as error:
        log.warning("cluster unreachable", lane=subject, error=str(error))
        pace.failures += 1
        pace.quiet_until = time.time() + min(2 ** min(pace.failures - 1, 10), _longest_quiet(turn))
        pace.poll_at = 0  # only a poll shows that it is back
        turn.status = replace(turn.status, up=False, fault=str(error))
        if lane in worker.connections:
            worker.connections[lane].check_again()
    if (pace, turn.status) != before or ready:
        flipped = (
            lane in worker.connections and turn.leads and (before[1].up is False) != (turn.status.up is False)
        )
        turn.save(("cluster.up" if turn.status.up else "cluster.down") if flipped else None)
    if not turn.status.up:
        return pace.quiet_until if lane in worker.connections else None
    busy = store.worklists.has_followed(lane) or store.worklists.has_ready(lane)
    return min(pace.poll_at, time.time() + NEWS_SECONDS) if busy else pace.poll_at


def _longest_quiet(turn: Turn) -> float:
    cluster = turn.worker.settings.clusters.get(turn.lane.cluster)
    return min(LONGEST_QUIET_SECONDS, 4 * cluster.poll_seconds) if cluster else LONGEST_QUIET_SECONDS


def _work(turn: Turn) -> None:
    pace, seen = turn.pace, None
    if pace.unsure or not 0 < pace.poll_at - time.time() <= 10 * turn.cluster.poll_seconds:
        seen = polling.poll(turn, thorough=True)
        in_use = turn.leads or turn.store.worklists.has_followed(turn.lane)
        pace.poll_at = time.time() + turn.cluster.poll_seconds * (1 if in_use else 10)
    _tell(turn)
    if seen is not None and turn.leads and turn.cluster.watch:
        watching.take_on_external_jobs(turn, seen)
    if turn.store.worklists.has_followed(turn.lane):
        pace.poll_at = min(pace.poll_at, time.time() + turn.cluster.poll_seconds)
        if _confirm_news(turn):
            _tell(turn)


def _tell(turn: Turn) -> None:
    instructing.run(turn)
    submitting.submit_ready(turn)


def _confirm_news(turn: Turn) -> bool:
    """Poll ahead of time if a job has recorded a start or an end. Returns whether it did."""
    pace, news = turn.pace, records.latest_activity(turn.scheduler)
    if news != pace.news:
        pace.news = news
        pace.confirmations = max(pace.confirmations, CONFIRMATIONS if news.startswith("end") else 1)
    began = time.time()
    if not pace.confirmations or pace.credit_at - began > CONFIRMATION_BURST * CONFIRMATION_SECONDS:
        return False
    seen = polling.poll(turn, thorough=False)
    pace.credit_at = max(pace.credit_at, began) + max(CONFIRMATION_SECONDS, 5 * (time.time() - began))
    named = turn.store.jobs.get(news.split()[1]) if news.startswith("end ") else None
    lagging = (named and named.state.placed) or any(row.closing for row in seen)
    pace.confirmations = pace.confirmations - 1 if lagging or pace.cancelling else 0
    pace.cancelling = False
    return True
