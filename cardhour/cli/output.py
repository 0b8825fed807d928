"""What the commands share: their common options, and printing."""

import functools
import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cardhour.calls import Json
from cardhour.client import Client

Command = Callable[..., Any]
_COLOURS = {"succeeded": "green", "running": "cyan", "cancelled": "dim", "ok": "green", "up": "green"}
_COLOURS |= dict.fromkeys(("failed", "timed_out", "rejected", "lost", "error", "refused", "down"), "red")
_COLOURS |= dict.fromkeys(("warning", "repair", "repaired", "suspended"), "yellow")


def _use_config(_context: click.Context, _option: click.Parameter, path: str | None) -> None:
    if path:
        os.environ["CARDHOUR_CONFIG"] = os.path.abspath(os.path.expanduser(path))


config_option = click.option(
    "--config",
    metavar="FILE",
    expose_value=False,
    is_eager=True,
    callback=_use_config,
    help="The settings file.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def with_client(command: Command) -> Command:
    """Passes a Client first, and adds --json and --config."""

    @functools.wraps(command)
    def run(**options: Any) -> Any:
        with Client(patience=8) as client:
            return command(client, **options)

    return config_option(json_option(run))


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return re.sub("[\0-\x08\x0b-\x1f\x7f-\x9f]", "�", text)


def say(text: str, err: bool = False) -> None:
    click.echo(printable(text), err=err)


def print_json(data: Any) -> None:
    click.echo(json.dumps(data, ensure_ascii=False, indent=2))


def print_result(data: Any, words: str, as_json: bool) -> None:
    if as_json:
        print_json(data)
    else:
        say(words)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    table = Table(*columns, box=None, pad_edge=False, show_header=any(columns))
    for column in table.columns:
        column.overflow = "fold"
        column.no_wrap = column.header == "ID"
    for row in rows:
        table.add_row(*(Text(printable(cell), _COLOURS.get(cell, "")) for cell in map(_cell, row)))
    console = Console()
    if not console.is_terminal:
        console = Console(width=10_000)  # so that no line is folded for a program that reads it
    console.print(table)


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:,.2f}"
    return str(value)


def print_findings(findings: Iterable[Json], err: bool = False) -> None:
    for finding in findings:
        where = f"line {finding['line']}: " if finding["line"] else ""
        say(f"{finding['severity']}: {where}{finding['message']} [{finding['code']}]", err)
