"""`cardhour submit`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from cardhour.calls import ApiError, Json
from cardhour.cli import jobs, transfer
from cardhour.cli.bodies import body_of
from cardhour.cli.checking import print_preview
from cardhour.cli.fields import job_options
from cardhour.cli.output import print_findings, print_json, say, with_client
from cardhour.cli.work import entries_of
from cardhour.client import Client
from cardhour.errors import CardhourError, Invalid
from cardhour.jobs.needs import UPLOADS_FOLDER
from cardhour.transfer.places import only_cluster
from cardhour.transfer.requests import without_folders
from cardhour.transfer.uploading import Uploading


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
    entries = entries_of(work, uploading=bool(bulk["upload"] or "code" in fields))
    uploading = None
    if bulk["upload"]:
        if "workdir" in fields:
            raise click.UsageError("--upload makes the workdir. Leave one of the two out.")
        fields["cluster"] = only_cluster(client, fields.get("cluster") or entries[0].value.get("cluster"))
        fields["workdir"] = f"{UPLOADS_FOLDER}/{bulk['upload'].resolve().name}"
    body, places = body_of(entries, dict(fields), bulk)
    route = "/v1/jobs" if places is None else "/v1/batches"
    try:
        if dry_run or bulk["upload"]:
            preview = client.call("POST", f"{route}/preview", json=without_folders(body))
            if dry_run:
                return print_preview(preview, as_json)
            if preview.get("verdict") != "refused":
                uploading = Uploading(client, fields["cluster"], bulk["upload"], key)
                body, _ = body_of(entries, fields | {"workdir": uploading.path}, bulk)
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


def _located(error: ApiError, places: list[str]) -> CardhourError:
    """Name rows by their place in the user's file."""
    errors = error.problem.get("errors", {})
    rows = errors.get("jobs") or errors.get("rows")
    if places and isinstance(rows, dict):
        return CardhourError(
            "\n".join(f"{places[int(at)]}: {Invalid(faults)}" for at, faults in rows.items())
        )
    return error


COMMANDS = (submit,)
