"""Reserving the next piece of a long run, if its project's budget has room."""

import time
from collections.abc import Iterator

from cardhour.jobs import lifecycle
from cardhour.jobs.model import Job
from cardhour.store.step import Step
from workers.supplies.context import Supply


class _NoRoom(Exception):
    def __init__(self, balance: int) -> None:
        self.balance = balance


def reserve(supply: Supply) -> Iterator[None]:
    ledger = supply.store.ledger

    def require_room(step: Step, job: Job) -> None:
        account, cost = ledger.account(job.project or ""), lifecycle.piece_cost(job)
        if account.balance is not None and cost > max(0, account.balance):
            ledger.raise_alerts(account, refused=True)
            raise _NoRoom(account.balance)
        ledger.require_room(step, account, cost)

    try:
        supply.change(lifecycle.funded, also=require_room)
    except _NoRoom as refusal:
        balance, now = refusal.balance, time.time()
        supply.change(lambda job: lifecycle.over_budget(job, balance, now))
    yield from ()  # it is over in one go
