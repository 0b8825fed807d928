"""A job's fields as options of a command."""

import functools
import os
from typing import Any

import click

from cardhour.cli.output import Command
from cardhour.text import read_text

_ENVIRONMENT = (
    click.option("--cluster", "-c", help="A cluster's name, or auto."),
    click.option("--project", "-P"),
    click.option("--queue", "--partition", "-q", "-p"),
    click.option("--qos"),
    click.option("--account"),
    click.option("--gpus", "-g", metavar="N", help="The job's total."),
    click.option("--gpu-type"),
    click.option("--accelerator", metavar="gpu|dcu|npu"),
    click.option("--cpus-per-task", metavar="N"),
    click.option("--memory", metavar="64G", help="Per node."),
    click.option("--time-limit", "--time", "-t", metavar="2h30m"),
    click.option("--workdir", metavar="PATH"),
    click.option("--module", "modules", multiple=True),
    click.option("--source", multiple=True, metavar="PATH"),
    click.option("--conda", metavar="NAME"),
    click.option("--venv", metavar="PATH"),
    click.option("--container", metavar="IMAGE"),
    click.option("--env", "-e", multiple=True, metavar="NAME=VALUE"),
    click.option(
        "--secret", "secrets", multiple=True, metavar="NAME", help="Pass on this variable of yours."
    ),
    click.option("--option", "scheduler_options", multiple=True, help="A further option for the scheduler."),
    click.option("--name", "-n"),
    click.option("--idle-timeout", metavar="30m"),
)
_WORK = (
    click.option("--label", "labels", multiple=True, metavar="NAME=VALUE"),
    click.option("--nodes", "-N", metavar="N"),
    click.option("--tasks-per-node", metavar="N"),
    click.option("--gpu-mode"),
    click.option("--host", "hosts", multiple=True),
    click.option("--exclusive", is_flag=True),
    click.option("--array", metavar="1-10"),
    click.option("--hold", is_flag=True),
    click.option("--stdin", metavar="PATH"),
    click.option("--stdout", metavar="PATH"),
    click.option("--stderr", metavar="PATH"),
    click.option(
        "--file", "files", multiple=True, metavar="FILE", help="Put this text file into the job's folder."
    ),
    click.option("--launcher", metavar="torchrun|mpi"),
    click.option("--profile", metavar="nsys"),
    click.option("--after", multiple=True, metavar="JOB"),
    click.option("--retry", metavar="TIMES[:CAUSE,…]"),
    click.option("--webhook", metavar="URL"),
)


def pairs(texts: tuple[str, ...], option: str) -> dict[str, str]:
    for text in texts:
        if "=" not in text:
            raise click.UsageError(f"Write {option} as NAME=VALUE, not '{text}'.")
    return dict(text.split("=", 1) for text in texts)


def retry_of(text: str) -> dict[str, Any]:
    times, _, causes = text.partition(":")
    return {"times": times} | ({"on": [cause.strip() for cause in causes.split(",")]} if causes else {})


def _request(given: dict[str, Any]) -> dict[str, Any]:
    fields = {
        name: list(value) if isinstance(value, tuple) else value for name, value in given.items() if value
    }
    for name, option in (("env", "--env"), ("labels", "--label")):
        if name in fields:
            fields[name] = pairs(given[name], option)
    for name in fields.get("secrets", ()):
        if name not in os.environ:  # by name only, or it would show in the process list
            raise click.UsageError(
                f"--secret takes the name of a variable that is set; '{name.partition('=')[0]}' is not."
            )
    if "secrets" in fields:
        fields["secrets"] = {name: os.environ[name] for name in fields["secrets"]}
    if "files" in fields:
        fields["files"] = {os.path.basename(path): read_text(path) for path in fields["files"]}
    return fields | ({"retry": retry_of(given["retry"])} if "retry" in fields else {})


def _gathering(options: tuple[Any, ...], command: Command) -> Command:
    @functools.wraps(command)
    def run(*arguments: Any, **given: Any) -> Any:
        return command(*arguments, fields=_request({name: given.pop(name) for name in names}), **given)

    before = len(getattr(run, "__click_params__", ()))
    for option in reversed(options):
        option(run)
    names = [parameter.name for parameter in getattr(run, "__click_params__", ())[before:]]
    return run


def environment_options(command: Command) -> Command:
    """Passes them as one request, `fields`."""
    return _gathering(_ENVIRONMENT, command)


def job_options(command: Command) -> Command:
    return _gathering(_ENVIRONMENT + _WORK, command)
