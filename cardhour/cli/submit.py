"""`cardhour submit` and `cardhour check`."""

import base64
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click
import msgspec

from cardhour import text
from cardhour.calls import ApiError, Json
from cardhour.cli import jobs, transfer
from cardhour.cli.fields import job_options, pairs
from cardhour.cli.job_files import DATA_SUFFIXES, Entry, read_jobs, read_rows
from cardhour.cli.output import config_option, json_option, print_findings, print_json, say, with_client
from cardhour.client import Client
from cardhour.errors import CardhourError, Invalid
from cardhour.jobs.needs import UPLOADS_FOLDER
from cardhour.schedulers import DIALECTS, PEOPLES_PREFIXES
from cardhour.scripts.placeholders import PLACEHOLDER
from cardhour.transfer.places import only_cluster
from cardhour.transfer.requests import without_folders
from cardhour.transfer.uploading import Uploading

_SCRIPT_SUFFIXES = (
    ".sh",
    ".bash",
    ".job",
    ".txt",
    *(end for dialect in DIALECTS.values() for end in dialect.suffixes),
)


@click.command()
@click.argument("work", nargs=-1, required=True, metavar="FILE... | 'SHELL TEXT' | -- PROGRAM ARGUMENT...")
@click.option(
    "--matrix", multiple=True, metavar="NAME=A,B", help="Fill {{NAME}} with each value. May be repeated."
)
@click.option(
    "--rows", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="Fill {{NAME}} from a table."
)
@click.option("--batch-name")
@click.option("--max-running", type=int, help="Of a batch, at most so many at once.")
@click.option("--no-pack", is_flag=True, help="Do not send a batch's like jobs as arrays.")
@click.option(
    "--upload",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Ship this folder, and run in it.",
)
@click.option(
    "--exclude", multiple=True, metavar="PATTERN", help="Leave this out of --code, as .gitignore would."
)
@click.option("--key", help="An idempotency key: submitting again with it makes no new jobs.")
@click.option("--wait", is_flag=True, help="Wait for the end, and fail unless all succeeded.")
@click.option("--dry-run", is_flag=True, help="Show the count and the most it could cost.")
@job_options
@with_client
def submit(
    client: Client,
    work: tuple[str, ...],
    fields: Json,
    key: str | None,
    wait: bool,
    dry_run: bool,
    as_json: bool,
    **bulk: Any,
) -> None:
    """Submit a command, job scripts, or files of jobs (JSON, JSON Lines, YAML, CSV, TSV).

    Options outrank what the files say.
    """
    entries = _entries(work, uploading=bool(bulk["upload"] or "code" in fields))
    uploading = None
    if bulk["upload"]:
        if "workdir" in fields:
            raise click.UsageError("--upload makes the workdir. Leave one of the two out.")
        fields["cluster"] = only_cluster(client, fields.get("cluster") or entries[0].value.get("cluster"))
        fields["workdir"] = f"{UPLOADS_FOLDER}/{bulk['upload'].resolve().name}"
    body, places = _body(entries, dict(fields), bulk)
    route = "/v1/jobs" if places is None else "/v1/batches"
    try:
        if dry_run or bulk["upload"]:
            preview = client.call("POST", f"{route}/preview", json=without_folders(body))
            if dry_run:
                return _print_preview(preview, as_json)
            if preview.get("verdict") != "refused":
                uploading = Uploading(client, fields["cluster"], bulk["upload"], key)
                body, _ = _body(entries, fields | {"workdir": uploading.path}, bulk)
        accepted = _create(client, route, body, key, uploading, bulk["exclude"])
    except ApiError as error:
        raise _located(error, places or []) from error
    if not as_json:
        first = client.job(accepted["job_ids"][0]) if "job_ids" in accepted else accepted
        print_findings(first["findings"], err=True)
        say(accepted["id"])
        if places is not None:
            say(f"A batch of {accepted['size']:,} jobs.", err=True)
    if wait:
        jobs.wait_and_exit(client, [accepted["id"]], None, as_json)
    elif as_json:
        print_json(accepted)
    return None


def _create(
    client: Client,
    route: str,
    body: Json,
    key: str | None,
    uploading: Uploading | None,
    exclude: Sequence[str],
) -> Json:
    may_have_jobs = False
    try:
        with transfer.progress_bar() as progress:
            if uploading:
                transfer.say_left_out(uploading.send(progress).left_out)
            body = client.with_snapshots(body, exclude, progress)
        may_have_jobs = True
        return client.create(route, body, key)
    except BaseException as error:
        is_refusal = isinstance(error, ApiError) and error.status < 500
        if uploading and (is_refusal or not may_have_jobs):
            uploading.take_back()
        raise


def _entries(work: tuple[str, ...], uploading: bool) -> list[Entry]:
    def is_job_file(word: str) -> bool:
        path = Path(word)
        if path.suffix.lower() in (*DATA_SUFFIXES, *_SCRIPT_SUFFIXES) and (
            len(word.split()) == 1 or _exists(path)
        ):
            return True
        head = path.open("rb").read(8192) if _exists(path) else b""
        if any(prefix.encode() in head for prefix in PEOPLES_PREFIXES):
            return True
        return head.startswith(b"#!") and path.suffix != ".py"

    literal = "--" in sys.argv and tuple(sys.argv[sys.argv.index("--") + 1 :]) == work
    if literal or not all(map(is_job_file, work)) or (uploading and not _exists(Path(work[0]))):
        return [Entry("the command", {"command": work[0] if len(work) == 1 else list(work)})]
    for word in work:
        if not _exists(Path(word)):
            raise CardhourError(
                f"There is no file {word} here. To run one that is on the cluster, put `--` before it."
            )
    return [entry for word in work for entry in read_jobs(Path(word))]


def _exists(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # too long for a name: shell text
        return False


def _overridden(request: Any, fields: Json) -> Any:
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


def _body(entries: list[Entry], fields: Json, bulk: Json) -> _Sending:
    first, places, options = entries[0].value, [entry.where for entry in entries], _batch_options(bulk)
    is_whole_batch = "jobs" in first or "template" in first
    is_template = bool(bulk["matrix"] or bulk["rows"])
    is_table = ", line " in places[0]
    if not (is_whole_batch or is_template or is_table or options or len(entries) > 1):
        return _Sending(_overridden(first, fields))
    if "webhook" in fields:  # told once, of the batch
        options["webhook"] = fields.pop("webhook")
    if not (is_whole_batch or is_template):
        return _Sending({"jobs": [_overridden(entry.value, fields) for entry in entries], **options}, places)
    if len(entries) > 1:
        raise CardhourError("A template, or a file that is a whole batch, must be given alone.")
    if isinstance(first.get("jobs"), list):
        return _Sending(first | {"jobs": [_overridden(job, fields) for job in first["jobs"]]} | options, [])
    batch = dict(first) if is_whole_batch else {}
    batch["template"] = _overridden(first.get("template", first), fields)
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


def _located(error: ApiError, places: list[str]) -> CardhourError:
    """Name rows by their place in the user's file."""
    errors = error.problem.get("errors", {})
    rows = errors.get("jobs") or errors.get("rows")
    if places and isinstance(rows, dict):
        return CardhourError(
            "\n".join(f"{places[int(at)]}: {Invalid(faults)}" for at, faults in rows.items())
        )
    return error


def _print_preview(preview: Json, as_json: bool) -> None:
    refused = preview.get("verdict") == "refused"
    if as_json:
        print_json(preview)
    else:
        if "script" in preview and not refused:
            say(preview["script"])
        print_findings(preview["findings"], err=True)
        say("refused" if refused else _size_and_cost(preview))
    if refused:
        sys.exit(1)


def _size_and_cost(preview: Json) -> str:
    if "verdict" in preview:
        size = f"{preview['verdict']}: {preview['gpus']} GPU(s) on {preview['nodes']} node(s)"
    else:
        size = f"{preview['size']:,} jobs"
    if preview["max_card_hours"] is None:
        return f"{size}; no known time limit, so no bound on the cost."
    return f"{size}; at most {preview['max_card_hours']:,.6g} card-hours."


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--scheduler",
    type=click.Choice(list(DIALECTS)),
    help="Default: as the script's directives say.",
)
@job_options
@json_option
@config_option
def check(file: Path, scheduler: str | None, fields: Json, as_json: bool) -> None:
    """Show the script that would run, its faults, and the most it could cost.

    It needs no server, unless --cluster asks to hold it against a cluster.
    """
    from marshmallow import ValidationError

    from cardhour.jobs.schema import JobRequestSchema
    from cardhour.scripts.plan import own_scheduler, plan
    from cardhour.survey import unsurveyed_site
    from cardhour.views.previews import show_preview

    entries = read_jobs(file)
    if len(entries) > 1:
        raise CardhourError(f"{file} holds several jobs. Check them with `cardhour submit --dry-run`.")
    asked = without_folders(_overridden(entries[0].value, fields))
    if "cluster" in fields:
        with Client() as client:
            return _print_preview(client.preview(asked), as_json)
    try:
        request = JobRequestSchema().load(asked)
    except ValidationError as error:
        raise Invalid(error.messages_dict) from error
    scheduler = scheduler or own_scheduler(request)
    preview = show_preview(plan(request, unsurveyed_site(scheduler)), scheduler, cluster=None)
    return _print_preview(msgspec.to_builtins(preview), as_json)


COMMANDS = (submit, check)
