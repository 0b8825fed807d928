"""Usage reports, and projects' budgets."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from typing import Any, Literal

from flask import Response, g
from marshmallow import ValidationError, fields, validate
from msgspec.structs import asdict

from cardhour.errors import Invalid, NotFound
from cardhour.jobs import billing
from cardhour.jobs.fields import Count, Line, Strict, choice
from cardhour.store.ledger import Project
from cardhour.store.tokens import Role
from cardhour.store.usage import Amounts, Group, Series
from cardhour.views import usage as views
from cardhour.views.shapes import Page
from service import queries
from service.access import administrator, caller
from service.context import respond, service
from service.paging import page_of
from service.routing import Blueprint
from service.tables import as_csv

routes = Blueprint("usage", __name__, url_prefix="/v1")
_FILTERS = ("owner", "project", "cluster", "queue", "gpu_type")


class UsageQuery(Strict):
    first = Line(40, "The first day, as 2026-03-01. A time stands for its day.", data_key="from")
    last = Line(40, "The last day, which counts too.", data_key="to")
    days = Count(1, 36500, "In place of `from`: so many days, up to `to` or today.")
    by = queries.Commas(choice(*_FILTERS, "day", "month"), 7, load_default=())
    format = choice("json", "csv", load_default="json")
    owner, project, cluster, queue, gpu_type = (Line(100) for _ in _FILTERS)


class BudgetSchema(Strict):
    budget_card_hours = fields.Float(required=True, allow_none=True, validate=validate.Range(0, 1e9))
    period = choice("total", "month", load_default="total")


def _day(text: str | None, field: str) -> date | None:
    if not text:
        return None
    if "T" in text:
        text = text.replace(" ", "+")  # an unescaped + in a query arrives as a space
    try:
        moment = datetime.fromisoformat(text)
        if moment.tzinfo:
            moment = moment.astimezone(service().settings.zone)
    except (ValueError, OverflowError) as error:
        raise Invalid({field: ["Write a day as 2026-03-01."]}) from error
    return moment.date()


def _row(group: dict[str, str], amounts: Counter[str]) -> views.UsageRow:
    figures = views.show_total(amounts["seconds"], amounts["cost"])
    names: dict[str, Any] = {name: value or None for name, value in group.items()}
    return views.UsageRow(**names, **asdict(figures))


@routes.route("/usage")
@routes.arguments(UsageQuery, location="query")
@routes.doc(responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}})
@routes.response(200, views.Usage)
def usage(asked: dict[str, Any]) -> Response:
    """GPU time and card-hours, in groups"""
    zone, by = service().settings.zone, list(dict.fromkeys(asked["by"]))
    first, last = _day(asked.get("first"), "from"), _day(asked.get("last"), "to")
    if "days" in asked:
        if first:
            raise Invalid({"days": ["Give `days` or `from`, not both."]})
        end = last or datetime.now(zone).date()
        first = end - timedelta(days=min(asked["days"], end.toordinal()) - 1)
    if first and last and first > last:
        raise Invalid({"from": ["This is after `to`. Swap them."]})
    groups = _groups(asked, by, first, last)
    total: Counter[str] = Counter()
    for amounts in groups.values():
        total.update(amounts)
    rows = [
        _row(dict(zip(by, group, strict=True)), amounts)
        for group, amounts in sorted(groups.items())
        if amounts["seconds"]
    ]
    if asked["format"] == "csv":
        return _csv([*by, *views.UsageTotal.__struct_fields__], rows)
    return respond(views.Usage(rows, None, views.show_total(total["seconds"], total["cost"]), str(zone)))


def _groups(
    asked: dict[str, Any], by: list[str], first: date | None, last: date | None
) -> dict[Group, Amounts]:
    token, labels = caller(), [name for name in by if name in _FILTERS]

    def group_of(series: Series) -> Group | None:
        matches = all(getattr(series, name) == asked[name] for name in _FILTERS if name in asked)
        if matches and token.sees(series.owner, series.project):
            return tuple(getattr(series, name) for name in labels)
        return None

    groups: dict[Group, Amounts] = defaultdict(Counter)
    for (period, group), amounts in service().store.usage.sums(first, last, group_of, "day" in by).items():
        values = dict(zip(labels, group, strict=True), day=period, month=period[:7])
        groups[tuple(values[name] for name in by)].update(amounts)
    return groups


def _csv(columns: list[str], rows: Iterable[views.UsageRow]) -> Response:
    def cell(value: Any) -> Any:
        return f"{value:.6f}" if isinstance(value, float) else value

    return as_csv("usage.csv", columns, ([cell(getattr(row, name)) for name in columns] for row in rows))


@routes.route("/projects")
@routes.arguments(queries.Paging, location="query", as_kwargs=True)
@routes.response(200, Page[views.Project])
def list_projects(limit: int, cursor: str | None = None) -> Response:
    """List projects. A user sees only those with a budget"""
    ledger, token = service().store.ledger, caller()
    names = [
        name
        for name in ledger.project_names(token.role is not Role.USER)
        if token.allows(name) and name > (cursor or "")
    ]
    projects = {account.name: views.show_project(account) for account in ledger.accounts(names[: limit + 1])}
    return respond(page_of(projects, limit, cursor))


def _project_name(name: str) -> str:
    try:
        Line(100).deserialize(name)
    except ValidationError as error:
        raise Invalid({"name": error.messages}) from error
    if not caller().allows(name):
        raise NotFound(f"This token has no project '{name}'.")
    return name


@routes.route("/projects/<path:name>")
@routes.response(200, views.Project)
def get_project(name: str) -> Response:
    """Read a project's budget and balance"""
    return respond(views.show_project(service().store.ledger.account(_project_name(name))))


@routes.route("/projects/<path:name>", methods=["PUT"])
@routes.arguments(BudgetSchema, as_kwargs=True)
@routes.response(200, views.Project)
def set_budget(name: str, budget_card_hours: float | None, period: Literal["total", "month"]) -> Response:
    """Set a project's budget, or with null remove it"""
    administrator()
    store, g.noted = service().store, {"budget_card_hours": budget_card_hours, "period": period}
    budget = None if budget_card_hours is None else round(budget_card_hours * billing.UNITS_PER_CARD_HOUR)
    store.ledger.set_project(_project_name(name), Project(budget, period))
    return respond(views.show_project(store.ledger.account(name)))
