"""Usage, and projects' budgets."""

from typing import Annotated

from msgspec import UNSET, UnsetType

from cardhour.jobs import billing
from cardhour.store.ledger import Account
from cardhour.views.shapes import View, about

Group = str | UnsetType | None  # present if the report is by it


class UsageTotal(View):
    gpu_seconds: int
    gpu_hours: float
    card_hours: float


class UsageRow(View, kw_only=True):
    owner: Group = UNSET
    project: Group = UNSET
    cluster: Group = UNSET
    queue: Group = UNSET
    gpu_type: Group = UNSET
    day: Group = UNSET
    month: Group = UNSET
    gpu_seconds: int
    gpu_hours: float
    card_hours: float


class Usage(View):
    items: list[UsageRow]
    next: str | None
    total: UsageTotal
    timezone: str


class Project(View):
    name: str
    period: Annotated[str, about("total or month")]
    budget_card_hours: float | None
    used_card_hours: float
    reserved_card_hours: float
    balance_card_hours: float | None


def show_total(gpu_seconds: int, cost: int) -> UsageTotal:
    return UsageTotal(gpu_seconds, gpu_seconds / 3600, billing.card_hours(cost))


def show_project(account: Account) -> Project:
    budget, balance = account.project.budget, account.balance
    return Project(
        name=account.name,
        period=account.project.period,
        budget_card_hours=None if budget is None else billing.card_hours(budget),
        used_card_hours=billing.card_hours(account.used),
        reserved_card_hours=billing.card_hours(account.reserved),
        balance_card_hours=None if balance is None else billing.card_hours(balance),
    )
