"""Finishing what a dead process left half done, and letting old records go."""

import time

from cardhour.jobs import ids
from cardhour.jobs.model import FINAL, Job
from cardhour.store import Store, events
from cardhour.store.duties import Lease
from cardhour.store.jobs import CHUNK
from cardhour.store.listing import Filter
from cardhour.store.step import Step
from workers.worker import Worker

EVERY_SECONDS = 5


def tidy(worker: Worker, _: str, lease: Lease) -> float:
    store, server, now = worker.store, worker.settings.server, time.time()
    store.batches.finish_unrolling()
    oldest_event = _days_before(now, server.keep_events_days)
    store.events.trim(oldest_event)
    store.webhooks.forget_settled(oldest_event)
    # An event or a delivery that is still owed needs its job.
    undispatched = store.events.after(store.events.dispatched() or events.START, 1)
    needed = [store.webhooks.backlog()[1], *(event.at for event in undispatched)]
    _expire(store, min([_days_before(now, server.keep_jobs_days), *(at - 86400 for at in needed if at)]))
    return now + EVERY_SECONDS


def _days_before(now: float, days: float) -> float:
    """No earlier than 1970, where ids begin, since a huge number is how people say "for ever"."""
    return max(0, now - days * 86400)


def _expire(store: Store, before: float) -> None:
    below: str | None = ids.at(before)
    batches: dict[str, bool] = {}

    def due(job: Job) -> bool:
        if job.batch and job.batch not in batches:  # a batch goes as a whole
            batches[job.batch] = (store.batches.totals(job.batch).finished_at or before) < before
        return batches[job.batch] if job.batch else not job.provisional and (job.ended_at or 0) < before

    while below:
        jobs, below = store.listing.page([Filter("state", FINAL)], CHUNK, below)
        step = Step()
        for job in filter(due, jobs):
            store.jobs.forget(step, job)
            # Newest first, so its first job is the last to go.
            if job.batch and job.id == ids.member(job.batch, 0) and (batch := store.batches.get(job.batch)):
                store.batches.forget(step, batch)
        if step.revisions:
            store.commit(step)
