"""Acting on new events, once each: starting dependants, and working out who is owed a delivery."""

import time
from collections.abc import Sequence

from cardhour.jobs import lifecycle
from cardhour.jobs.model import Job, State
from cardhour.store import Store
from cardhour.store.duties import Lease
from cardhour.store.step import Step
from cardhour.store.webhooks import FINAL_EVENTS
from workers.deliveries import audience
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
        for delivery in audience.deliveries_for(store, worker.settings.notify, new):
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
        if any(store.jobs.exists(job_id) for job_id in job.after if job_id not in others):
            return job  # its record is damaged
        prerequisites = [others[job_id] for job_id in job.after if job_id in others]
        unmet = [other for other in prerequisites if other.state is not State.SUCCEEDED]
        return lifecycle.settle_prerequisites(job, unmet, time.time())

    store.jobs.change(jobs, settle)
