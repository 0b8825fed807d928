"""Acting on new events, once each: starting dependants, and working out who is owed a delivery."""

import time
from collections.abc import Iterator, Sequence

from cardhour.jobs import lifecycle
from cardhour.jobs.model import Batch, Job, State
from cardhour.settings import Notice
from cardhour.store import Store, events
from cardhour.store.duties import Lease
from cardhour.store.events import Event
from cardhour.store.step import Step
from cardhour.store.webhooks import FINAL_EVENTS, Delivery, Subscription, new_delivery
from workers.deliveries import notices
from workers.worker import Worker

EVENTS_AT_ONCE = 500
IDLE_SECONDS = 2


def dispatch(worker: Worker, _: str, lease: Lease) -> float:
    store = worker.store
    while waiting := store.worklists.unchecked_dependants(EVENTS_AT_ONCE):
        _settle_dependants(store, waiting)
        store.worklists.note_checked(waiting)
    for name in store.ledger.project_names():
        store.ledger.raise_alerts(store.ledger.account(name))
    while True:
        cursor = store.events.dispatched()
        if not (new := store.events.after(cursor, EVENTS_AT_ONCE)):
            return time.time() + IDLE_SECONDS
        _settle_dependants(
            store, store.worklists.dependants([e.subject for e in new if e.type in FINAL_EVENTS])
        )
        step = Step()
        store.events.note_dispatched(step, cursor, new[-1].id)
        for delivery in _owed(worker, new):
            store.webhooks.put(step, delivery)
        store.commit(step)


def _settle_dependants(store: Store, ids: Sequence[str]) -> None:
    if not ids:
        return
    store.batches.finish_unrolling()  # a prerequisite may still be staged
    jobs = [job for job in store.jobs.many(list(set(ids))) if job.blocked]
    others = {
        other.id: other for other in store.jobs.many(list({name for job in jobs for name in job.after}))
    }

    def settle(job: Job) -> Job:
        # One that has expired had succeeded, or this job would have been cancelled then.
        prerequisites = [others[job_id] for job_id in job.after if job_id in others]
        unmet = [other for other in prerequisites if other.state is not State.SUCCEEDED]
        return lifecycle.settle_prerequisites(job, unmet, time.time())

    store.jobs.change(jobs, settle)


def _owed(worker: Worker, new: Sequence[Event]) -> Iterator[Delivery]:
    store = worker.store
    subscriptions = [one for one in store.webhooks.subscriptions() if not one.gone]
    wanted = {*FINAL_EVENTS, "job.idle"}.union(
        *(one.events for one in subscriptions), *(notice.events for notice in worker.settings.notify)
    )
    new = [event for event in new if event.type in wanted or event.kind != "job"]
    jobs = {
        job.id: job for job in store.jobs.many(list({event.subject for event in new if event.kind == "job"}))
    }
    for event in new:
        job = jobs.get(event.subject)
        batch = store.batches.get(event.subject) if event.kind == "batch" else None
        if event.kind in ("job", "batch") and not (job or batch):
            continue
        url = store.jobs.request(job).webhook if job and job.webhook and event.type in FINAL_EVENTS else None
        if url := url or (batch.webhook if batch else None):
            yield new_delivery(event, store.webhooks.own(event.owner).id, url)
        for subscription in subscriptions:
            if _hears(subscription, event, job, batch):
                yield new_delivery(event, subscription.id)
        for notice in worker.settings.notify:
            if _tells(notice, event, job, batch):
                yield new_delivery(event, notices.name(notice))


def _projects(event: Event, job: Job | None, batch: Batch | None) -> Sequence[str | None]:
    return [job.project] if job else batch.projects if batch else [event.subject] * (event.kind == "budget")


def _hears(subscription: Subscription, event: Event, job: Job | None, batch: Batch | None) -> bool:
    token = subscription.token
    earlier = events.position(event.id) <= events.position(subscription.since)
    if earlier or event.type not in subscription.events:
        return False
    if (job and not token.sees(job.owner, job.project)) or (batch and not token.sees_batch(batch)):
        return False
    clusters = (
        [job.cluster] if job else batch.clusters if batch else [event.subject] * (event.kind == "cluster")
    )
    labels = job.labels if job else batch.labels if batch else {}
    return (
        (event.kind != "budget" or token.allows(event.subject))
        and subscription.project in (None, *_projects(event, job, batch))
        and subscription.cluster in (None, *clusters)
        and subscription.labels.items() <= labels.items()
    )


def _tells(notice: Notice, event: Event, job: Job | None, batch: Batch | None) -> bool:
    """A batch sends one summary, not a message for each job."""
    return (
        event.type in (notice.events or notices.USUAL_EVENTS)
        and not (job and (job.batch or job.external))
        and notice.owner in (None, event.owner)
        and notice.project in (None, *_projects(event, job, batch))
    )
