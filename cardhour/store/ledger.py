"""Usage by day, and projects' budgets."""

from collections.abc import Iterator
from datetime import date, datetime
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from cardhour.store import events, format1, keys
from cardhour.store.base import Database
from cardhour.store.keys import JOIN
from cardhour.store.step import Guard, Step

WARNING_SHARE = 0.8


class Project(Struct, frozen=True):
    budget: int | None = None  # in billing units
    period: Literal["total", "month"] = "total"


class Account(Struct, frozen=True):
    """A project's budget and where it stands."""

    name: str
    project: Project
    month: str  # "" for a budget in total
    used: int
    reserved: int

    @property
    def balance(self) -> int | None:
        return None if self.project.budget is None else self.project.budget - self.used - self.reserved


class Entry(NamedTuple):
    day: str
    cluster: str
    queue: str
    project: str
    owner: str
    gpu_type: str
    unit: str  # `seconds` of GPU time, or `cost` in billing units
    amount: int


class Ledger:
    def __init__(self, database: Database) -> None:
        self._db, self._redis = database, database.redis

    def entries(self, first: date | None, last: date | None) -> Iterator[Entry]:
        days = self._redis.zrangebylex(keys.DAYS, f"[{first}" if first else "-", f"[{last}" if last else "+")
        with self._redis.pipeline() as pipe:
            for day in days:
                pipe.hgetall(keys.ledger(day))
            for day, fields in zip(days, pipe.execute(), strict=True):
                yield from (Entry._make((day, *field.split(JOIN), int(n))) for field, n in fields.items())

    def totals(self) -> Iterator[Entry]:
        """All usage ever. After a correction downwards, a figure waits at its peak until it is passed."""
        with self._redis.pipeline() as pipe:
            totals, peaks = pipe.hgetall(keys.USAGE).hgetall(keys.USAGE_PEAKS).execute()
        for field, amount in totals.items():
            yield Entry._make(("", *field.split(JOIN), max(int(amount), int(peaks.get(field, 0)))))

    def set_project(self, name: str, project: Project) -> None:
        self._redis.hset(keys.PROJECTS, name, msgspec.json.encode(project))

    def project_names(self, with_unbudgeted: bool = False) -> list[str]:
        used = self._redis.zrange(keys.label_values("project"), 0, -1) if with_unbudgeted else []
        return sorted({*self._redis.hkeys(keys.PROJECTS), *used} - {""})

    def account(self, name: str) -> Account:
        month = datetime.now(self._db.zone).strftime("%Y-%m")
        with self._redis.pipeline() as pipe:
            pipe.hget(keys.PROJECTS, name).hmget(keys.SPENT, f"{name}{JOIN}", f"{name}{JOIN}{month}")
            stored, (in_all, this_month), reserved = pipe.hget(keys.RESERVED, name).execute()
        project = msgspec.json.decode(stored or "{}", type=Project)
        month, used = (month, this_month) if project.period == "month" else ("", in_all)
        return Account(name, project, month, int(used or 0), int(reserved or 0))

    def account_in(self, event: events.Event) -> Account:
        """As it stood at a budget's event."""
        return msgspec.convert(format1.account_in_event(event.data or {}), Account)

    def require_room(self, step: Step, account: Account, needed: int) -> None:
        """Let a step pass only while the budget is the one that was read, and still has `needed` left."""
        stored = (
            msgspec.json.encode(account.project).decode()
            if self._redis.hexists(keys.PROJECTS, account.name)
            else None
        )
        step.require(Guard.BUDGET, keys.PROJECTS, account.name, stored)
        if account.project.budget is not None and needed:
            spent = (keys.SPENT, f"{account.name}{JOIN}{account.month}")
            step.require_at_most(
                Guard.BUDGET, account.project.budget - needed, spent, (keys.RESERVED, account.name)
            )

    def raise_alerts(self, account: Account, refused: bool = False) -> bool:
        """Fire each event once per budget and month.

        Reservations keep usage just under a budget, so a refusal after the warning counts as its end.
        """
        budget, raised = account.project.budget, False
        if budget is None or not (account.used or refused) or account.used < budget * WARNING_SHARE:
            return False
        kinds = ["budget.warning"]
        if refused or account.used >= budget:
            kinds.append("budget.exhausted")
        for kind in kinds:
            field, which = f"{account.name}{JOIN}{kind}", f"{budget} {account.month}"
            if (last := self._redis.hget(keys.ALERTS, field)) != which:
                step = Step()
                step.require(kind, keys.ALERTS, field, last)
                step.put(keys.ALERTS, field, which)
                events.append(step, kind, account.name, data=msgspec.to_builtins(account))
                raised |= not self._db.commit(step)
        return raised
