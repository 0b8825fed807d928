"""Interactive sessions and environment checks."""

import os
import shlex
import subprocess
import sys
import time

import click

from cardhour.calls import Json
from cardhour.cli.fields import environment_options
from cardhour.cli.output import print_json, print_table, say, with_client
from cardhour.client import Client
from cardhour.errors import CardhourError
from cardhour.jobs.model import State
from cardhour.transfer.places import only_cluster


@click.command()
@click.argument("session", required=False)
@click.option(
    "--print", "only_print", is_flag=True, help="Print the command that attaches, and do not run it."
)
@environment_options
@with_client
def shell(client: Client, session: str | None, fields: Json, only_print: bool, as_json: bool) -> None:
    """Get GPUs to work on by hand, or go back to a SESSION. It attaches with your own ssh."""
    job = client.job(session) if session else client.create("/v1/sessions", client.with_snapshots(fields))
    if "attach" not in job:
        raise CardhourError(f"{job['id']} is no session. Start one with `cardhour shell --gpus 1`.")
    last_reason = ""
    try:
        while not (job["attach"] and "is ready" in client.logs(job["id"])):
            if State(job["state"]).final:
                raise CardhourError(f"Session {job['id']} is {job['state']}. {job['reason']}")
            if job["reason"] != last_reason:
                last_reason = job["reason"]
                say(f"Session {job['id']}: {last_reason}", err=True)
            time.sleep(0.5)
            job = client.job(job["id"])
    except KeyboardInterrupt:
        if not session:  # nobody would be there when it started
            client.cancel(job["id"])
        raise
    if as_json:
        print_json(job)
    elif only_print or not sys.stdin.isatty():
        say(shlex.join(_from_here(job)))
    else:
        subprocess.call(_from_here(job))
    say(
        f"The session is yours until `cardhour cancel {job['id']}`. "
        f"Attach again with `cardhour shell {job['id']}`.",
        err=True,
    )


def _from_here(session: Json) -> list[str]:
    """The cluster's ssh_config is a file of the service's machine, which this may not be."""
    words: list[str] = session["attach"]["ssh"]
    if words[2:3] == ["-F"] and not os.access(words[3], os.R_OK):
        return [*words[:2], *words[4:]]
    return words


def check_environment(client: Client, fields: Json, as_json: bool) -> int:
    cluster = only_cluster(client, fields.pop("cluster", None))
    job = client.create(f"/v1/clusters/{cluster}/checks", client.with_snapshots(fields))
    say(f"Waiting for job {job['id']} on {cluster}.", err=True)
    job = client.wait(job["id"])
    report, diagnosis = job["report"], job["diagnosis"]
    if as_json:
        print_json(job)
    elif report:
        facts = report | {"cards": ", ".join(report["cards"]) or "none"}
        names = (
            "cards",
            "driver",
            "driver_cuda",
            "toolkit",
            "python",
            "torch",
            "torch_cuda",
            "torch_hip",
            "cuda_available",
        )
        print_table(("", ""), ((name, facts[name]) for name in names if facts[name] is not None))
        say(report["summary"])
    else:
        say(f"The check is {job['state']}. {job['reason']}")
        say("\n".join(diagnosis[part] for part in ("message", "evidence", "advice")) if diagnosis else "")
    return 0 if report and report["ok"] else 1


COMMANDS = (shell,)
