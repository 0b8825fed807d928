"""Usage reports, and projects' budgets."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from typing import Any, Literal

from flask import Response, g
from marshmallow import ValidationError, fields, validate

from cardhour.errors import Invalid, NotFound
from cardhour.jobs import billing
from cardhour.jobs.fields import Count, Line, Strict, choice
from cardhour.store import duties
from cardhour.store.ledger import Project
from cardhour.store.tokens import Role
from service import answers, queries
from service.access import administrator, caller
from service.context import page_of, respond, service
from service.routing import Blueprint

routes = Blueprint("usage", __name__, url_prefix="/v1")
_FILTERS = ("owner", "project", "cluster", "queue", "gpu_type")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")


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
    try:
        moment = datetime.fromisoformat(text.replace(" ", "+") if "T" in text else text) if text else None
        return moment and (moment.astimezone(service().settings.zone) if moment.tzinfo else moment).date()
    except (ValueError, OverflowError) as error:
        raise Invalid({field: ["Write a day as 2026-03-01."]}) from error


def _figures(amounts: Counter[str]) -> dict[str, float]:
    seconds, cost = amounts["seconds"], amounts["cost"]
    return {"gpu_seconds": seconds, "gpu_hours": seconds / 3600, "card_hours": billing.card_hours(cost)}


@routes.route("/usage")
@routes.arguments(UsageQuery, location="query")
@routes.doc(responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}})
@routes.response(200, answers.Usage)
def usage(asked: dict[str, Any]) -> Response:
    """GPU time and card-hours, in groups"""
    token, zone, by = caller(), service().settings.zone, list(dict.fromkeys(asked["by"]))
    first, last = _day(asked.get("first"), "from"), _day(asked.get("last"), "to")
    if "days" in asked:
        if first:
            raise Invalid({"days": ["Give `days` or `from`, not both."]})
        end = last or datetime.now(zone).date()
        first = end - timedelta(days=min(asked["days"], end.toordinal()) - 1)
    if first and last and first > last:
        raise Invalid({"from": ["This is after `to`. Swap them."]})
    wanted = [(name, asked[name]) for name in _FILTERS if name in asked]
    groups: defaultdict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    total: Counter[str] = Counter()
    for entry in service().store.ledger.entries(first, last):
        matches = all(getattr(entry, name) == value for name, value in wanted)
        if matches and token.sees(entry.owner, entry.project):
            group = tuple(entry.day[:7] if name == "month" else getattr(entry, name) for name in by)
            groups[group][entry.unit] += entry.amount
            total[entry.unit] += entry.amount
    items = [
        {**{name: value or None for name, value in zip(by, group, strict=True)}, **_figures(amounts)}
        for group, amounts in sorted(groups.items())
        if amounts["seconds"]
    ]
    if asked["format"] == "csv":
        return _csv([*by, *_figures(total)], items)
    return respond({"items": items, "next": None, "total": _figures(total), "timezone": str(zone)})


def _csv(columns: list[str], items: Iterable[dict[str, Any]]) -> Response:
    def cell(value: Any) -> Any:
        if isinstance(value, float):
            return f"{value:.6f}"
        return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

    text = io.StringIO()
    csv.writer(text).writerows([columns, *([cell(item[name]) for name in columns] for item in items)])
    headers = {"Content-Disposition": 'attachment; filename="usage.csv"'}
    # Without a byte order mark, Excel reads UTF-8 as the local code page.
    return Response(
        text.getvalue().encode("utf-8-sig"), headers=headers, content_type="text/csv; charset=utf-8"
    )


@routes.route("/projects")
@routes.arguments(queries.Paging, location="query", as_kwargs=True)
@routes.response(200, answers.page(answers.Project))
def list_projects(limit: int, cursor: str | None = None) -> Response:
    """List projects. A user sees only those with a budget"""
    ledger, token = service().store.ledger, caller()
    names = [
        name
        for name in ledger.project_names(token.role is not Role.USER)
        if token.allows(name) and name > (cursor or "")
    ]
    return page_of([ledger.account(name).shown() for name in names[: limit + 1]], "name", limit, cursor)


def _project_name(name: str) -> str:
    try:
        Line(100).deserialize(name)
    except ValidationError as error:
        raise Invalid({"name": error.messages}) from error
    if not caller().allows(name):
        raise NotFound(f"This token has no project '{name}'.")
    return name


@routes.route("/projects/<path:name>")
@routes.response(200, answers.Project)
def get_project(name: str) -> Response:
    """Read a project's budget and balance"""
    return respond(service().store.ledger.account(_project_name(name)).shown())


@routes.route("/projects/<path:name>", methods=["PUT"])
@routes.arguments(BudgetSchema, as_kwargs=True)
@routes.response(200, answers.Project)
def set_budget(name: str, budget_card_hours: float | None, period: Literal["total", "month"]) -> Response:
    """Set a project's budget, or with null remove it"""
    administrator()
    store, g.noted = service().store, {"budget_card_hours": budget_card_hours, "period": period}
    budget = None if budget_card_hours is None else round(budget_card_hours * billing.UNITS_PER_CARD_HOUR)
    store.ledger.set_project(_project_name(name), Project(budget, period))
    store.duties.wake([duties.DISPATCH])
    return respond(store.ledger.account(name).shown())
