"""Commands that read and steer jobs. Where it makes sense, they take a batch's id too."""

import sys
import time
from collections.abc import Sequence
from itertools import islice
from typing import Any
from urllib.parse import quote

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from cardhour.calls import ApiError, Json
from cardhour.cli.output import print_findings, print_json, print_result, print_table, say, with_client
from cardhour.client import Client
from cardhour.errors import CardhourError
from cardhour.jobs.model import State

_SHOWN = (
    "id state reason name owner project cluster queue scheduler_id batch gpus gpu_type hosts tasks exit_code "
    "attempts size counts created_at started_at ended_at gpu_seconds card_hours"
)


def _find(client: Client, name: str, wait: float = 0) -> Json:
    try:
        return client.job(name, wait)
    except ApiError as error:
        if error.status != 404:
            raise
        try:
            return client.batch(name, wait)
        except ApiError:
            raise CardhourError(f"There is no job or batch {name}.") from error


def _counts(thing: Json) -> dict[str, int]:
    counts: dict[str, int] = thing["counts"] if "counts" in thing else {thing["state"]: 1}
    return counts


def _pairs(values: Json) -> str:
    return " ".join(f"{name}={value}" for name, value in values.items())


def _summary(thing: Json) -> str:
    if "counts" in thing:
        return f"{thing['id']} " + ", ".join(f"{count:,} {state}" for state, count in thing["counts"].items())
    diagnosis = thing["diagnosis"]
    why = f"\n{diagnosis['message']}\n  {diagnosis['evidence']}\n{diagnosis['advice']}" if diagnosis else ""
    return f"{thing['id']} {thing['state']}. {thing['reason']}{why}"


@click.command("jobs")
@click.option("--state", multiple=True, type=click.Choice([state.value for state in State]))
@click.option("--cluster")
@click.option("--owner")
@click.option("--project")
@click.option("--batch")
@click.option("--name")
@click.option("--label", multiple=True, metavar="NAME=VALUE")
@click.option("--since", metavar="TIME")
@click.option("--limit", type=click.IntRange(1), default=30, show_default=True)
@with_client
def list_jobs(client: Client, limit: int, as_json: bool, **filters: Any) -> None:
    """List jobs, newest first."""
    found = list(islice(client.jobs(limit=min(limit, 1000), **filters), limit))
    for job in found if not as_json else ():
        job["name"] = job["name"] or _pairs(job["params"])
    columns = ("id", "state", "name", "owner", "cluster", "gpus", "card_hours", "reason")
    rows = ([job[name] for name in columns] for job in found)
    if as_json:
        print_json({"items": found})
    else:
        print_table([name.upper().replace("_", "-") for name in columns], rows)


@click.command()
@click.argument("job")
@click.option("--script", is_flag=True, help="Print its script instead.")
@with_client
def show(client: Client, job: str, script: bool, as_json: bool) -> None:
    """Show a job or a batch."""
    if script:
        with client.streaming("GET", f"/v1/jobs/{quote(job, '')}/script", whole=True) as response:
            return print_result({"script": response.text}, response.text.rstrip("\n"), as_json)
    found = _find(client, job)
    if as_json:
        return print_json(found)

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return ", ".join(f"{count} {state}" for state, count in value.items())
        if isinstance(value, list):
            return ", ".join(value)
        return value

    rows = [(name, plain(found[name])) for name in _SHOWN.split() if found.get(name) not in (None, [], "")]
    rows += [(name, _pairs(found[name])) for name in ("params", "results") if found.get(name)]
    if code := found.get("code"):
        rows.append(("code", code["id"]))
        if code["commit"]:
            rows.append(("commit", code["commit"] + (", dirty" if code["dirty"] else ", clean")))
    if environment := found.get("environment"):
        packages = environment.get("packages", {})
        rows += [("build", environment["build"]), ("packages", " ".join(map("==".join, packages.items())))]
    print_table(("", ""), [*rows, *(found.get("diagnosis") or {}).items()])
    return print_findings(found.get("findings", ()))


@click.command()
@click.argument("job")
@click.option("--follow", "-f", is_flag=True, help="Go on until the job ends.")
@click.option("--stderr", is_flag=True, help="Read its errors, not its output.")
@click.option("--tail", "-n", type=int, metavar="LINES")
@click.option("--task", type=int, help="An array's index.")
@click.option("--attempt", type=int, help="An earlier one, or an earlier piece.")
@with_client
def logs(client: Client, job: str, stderr: bool, as_json: bool, **options: Any) -> None:
    """Print a job's log."""
    options["stream"] = "stderr" if stderr else "stdout"
    if as_json:
        return print_json({"id": job, "stream": options["stream"], "text": client.logs(job, **options)})
    for piece in client.log_pieces(job, **options):
        sys.stdout.buffer.write(piece)
        sys.stdout.buffer.flush()
    return None


@click.command()
@click.argument("jobs", nargs=-1, required=True)
@click.option("--timeout", type=float, metavar="SECONDS", help="Then give up, with status 124.")
@with_client
def wait(client: Client, jobs: tuple[str, ...], timeout: float | None, as_json: bool) -> None:
    """Wait for jobs or batches, and fail unless all succeeded."""
    wait_and_exit(client, jobs, timeout, as_json)


def wait_and_exit(client: Client, names: Sequence[str], timeout: float | None, as_json: bool) -> None:
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    things = [_find(client, name) for name in names]
    client.patience = min(600, deadline - time.monotonic())  # a restart of the service ends no wait
    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        for at, thing in enumerate(things):
            bar = progress.add_task("", total=thing.get("size", 1))
            read = client.batch if "counts" in thing else client.job
            while (live := _live(things[at])) and (left := deadline - time.monotonic()) > 0:
                progress.update(bar, completed=thing.get("size", 1) - live, description=_summary(things[at]))
                things[at] = read(thing["id"], min(left, 2 if console.is_terminal else 55))
            progress.remove_task(bar)
    if as_json:
        print_json(things[0] if len(things) == 1 else {"items": things})
    else:
        say("\n".join(map(_summary, things)), err=True)
    if any(map(_live, things)):
        sys.exit(124)
    if any(set(_counts(thing)) != {"succeeded"} for thing in things):
        sys.exit(1)
    sys.exit(0)


def _live(thing: Json) -> int:
    return sum(count for state, count in _counts(thing).items() if not State(state).final)


def _action(name: str, about: str, for_batch: str | None = None) -> click.Command:
    @click.command(name, help=about)
    @click.argument("jobs", nargs=-1, required=True)
    @with_client
    def act(client: Client, jobs: tuple[str, ...], as_json: bool) -> None:
        results = []
        for thing in [_find(client, job) for job in jobs]:
            if "counts" not in thing:
                results.append(client.create(f"/v1/jobs/{thing['id']}/{name}", {}))
            elif for_batch:
                results.append(client.create(f"/v1/batches/{thing['id']}/{for_batch}", {}))
            else:
                raise CardhourError(f"{thing['id']} is a batch. Give the ids of its jobs.")
        data = results[0] if len(results) == 1 else {"items": results}
        print_result(data, "\n".join(map(_summary, results)), as_json)

    return act


COMMANDS = (
    list_jobs,
    show,
    logs,
    wait,
    _action("cancel", "Cancel jobs or batches.", "cancel"),
    _action("hold", "Keep waiting jobs from starting."),
    _action("release", "Let held jobs start."),
    _action("resubmit", "Run a finished job again, or a finished batch's failed jobs.", "retry"),
)
