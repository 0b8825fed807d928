"""From what `submit` is given to the body of a job or a batch."""

import base64
import json
from typing import Any, NamedTuple

from cardhour import text
from cardhour.calls import Json
from cardhour.cli.fields import pairs
from cardhour.cli.job_files import Entry, read_rows
from cardhour.errors import CardhourError
from cardhour.scripts.placeholders import PLACEHOLDER


def with_options(request: Any, fields: Json) -> Any:
    if not isinstance(request, dict):
        return request
    merged = {
        name: request[name] | value
        for name, value in fields.items()
        if isinstance(value, dict) and isinstance(request.get(name), dict)
    }
    return request | fields | merged


class _Sending(NamedTuple):
    body: Json
    places: list[str] | None = None  # for a batch: where each of its rows came from, if that is known


def body_of(entries: list[Entry], fields: Json, bulk: Json) -> _Sending:
    first, places, options = entries[0].value, [entry.where for entry in entries], _batch_options(bulk)
    is_whole_batch = "jobs" in first or "template" in first
    is_template = bool(bulk["matrix"] or bulk["rows"])
    is_table = ", line " in places[0]
    if not (is_whole_batch or is_template or is_table or options or len(entries) > 1):
        return _Sending(with_options(first, fields))
    if "webhook" in fields:  # told once, of the batch
        options["webhook"] = fields.pop("webhook")
    if not (is_whole_batch or is_template):
        return _Sending({"jobs": [with_options(entry.value, fields) for entry in entries], **options}, places)
    if len(entries) > 1:
        raise CardhourError("A template, or a file that is a whole batch, must be given alone.")
    if isinstance(first.get("jobs"), list):
        return _Sending(first | {"jobs": [with_options(job, fields) for job in first["jobs"]]} | options, [])
    batch = dict(first) if is_whole_batch else {}
    batch["template"] = with_options(first.get("template", first), fields)
    return _with_parameters(batch | options, bulk)


def _batch_options(bulk: Json) -> Json:
    options = {"name": bulk["batch_name"], "max_running": bulk["max_running"]}
    if bulk["no_pack"]:
        options["pack"] = False
    return {name: value for name, value in options.items() if value is not None}


def _with_parameters(batch: Json, bulk: Json) -> _Sending:
    names = _placeholders(batch["template"])
    if bulk["matrix"]:
        lists = pairs(bulk["matrix"], "--matrix")
        batch["matrix"] = {name: values.split(",") for name, values in lists.items()}
        for name in lists.keys() - names:
            raise CardhourError(
                f"Nothing uses the parameter '{name}', so its jobs would be alike. Write {{{{{name}}}}}."
            )
    if not bulk["rows"]:
        return _Sending(batch, [])
    if not names:
        raise CardhourError("The job has no {{placeholder}} for --rows to fill. Add one, named as a column.")
    rows = read_rows(bulk["rows"], names)
    return _Sending(batch | {"rows": [row.value for row in rows]}, [row.where for row in rows])


def _placeholders(template: Any) -> set[str]:
    script = template.get("script_base64", "") if isinstance(template, dict) else ""
    try:
        script = text.decode(base64.b64decode(script))[0]
    except ValueError:
        script = ""  # the server names the fault
    return set(PLACEHOLDER.findall(json.dumps(template, ensure_ascii=False) + script))
