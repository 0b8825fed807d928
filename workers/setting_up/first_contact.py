"""`cardhour init`: connect, have the host key confirmed, find the scheduler, write the settings."""

import json
import os
import re
from pathlib import Path
from typing import Any

import click

from cardhour import settings, text
from cardhour.errors import CardhourError
from cardhour.jobs.model import Lane
from cardhour.schedulers import SCHEDULERS
from workers.connections.host_keys import UntrustedKey
from workers.connections.logins import Connection


def init(target: str, name: str | None, yes: bool, **given: Any) -> int:
    user, _, host = target.rpartition("@")
    if host.count(":") == 1 and host.partition(":")[2].isdecimal():
        host, given["port"] = host.partition(":")[0], int(host.partition(":")[2])
    for path in ("key", "known_hosts", "ssh_config"):
        if given.get(path) and not given[path].startswith("~"):
            given[path] = os.path.abspath(given[path])
    name = name or (
        "cluster" if re.fullmatch(r"[\d.:a-f]*[\d:]", host) else re.sub(r"\W", "-", host.partition(".")[0])
    )
    fields = {key: value for key, value in {"host": host, "user": user, **given}.items() if value}
    file = settings.default_path()
    before = text.read_text(file) if file.exists() else ""
    if before and name in settings.load(file).clusters and "clusters" in before:
        raise CardhourError(f"{file} already has a cluster '{name}'. Give this one another with --name.")

    def section(scheduler: str) -> str:
        lines = (
            f"{key} = {json.dumps(value, ensure_ascii=False)}"
            for key, value in {"scheduler": scheduler, **fields}.items()
        )
        key = name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else json.dumps(name, ensure_ascii=False)
        return "\n".join([f"[clusters.{key}]", *lines]) + "\n"

    try:
        scheduler = _find_scheduler(settings.parse(section("host")), name, yes)
        after = f"{before.rstrip()}\n\n{section(scheduler)}".lstrip()
        settings.parse(after)
    except ValueError as error:
        raise CardhourError(str(error)) from error
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(after, encoding="utf-8")
    click.echo(f"Found {SCHEDULERS[scheduler].dialect.title}, and added cluster '{name}' to {file}.")
    click.echo("Next: `cardhour doctor --submit` to try it, then `cardhour up`.")
    return 0


def _find_scheduler(trial: settings.Settings, name: str, yes: bool) -> str:
    while True:  # once for each hop whose key is new
        connection = Connection(trial, Lane(name), lambda *_: None)
        try:
            return next(
                kind
                for kind, scheduler in SCHEDULERS.items()
                if not connection(f"command -v {scheduler.probe}").status
            )
        except UntrustedKey as untrusted:
            if untrusted.changed:
                raise
            click.echo(f"{untrusted.host} shows the host key {untrusted.fingerprint}.")
            try:
                if not yes:
                    click.confirm("Is that the one that the site publishes?", abort=True)
            except click.Abort as error:
                raise CardhourError("The key was not accepted, and nothing was written.") from error
            _append(untrusted.file, untrusted.line)
        finally:
            connection.close()


def _append(file: Path, line: str) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    unfinished = file.exists() and file.read_bytes()[-1:] not in (b"", b"\n")
    with file.open("a") as known:
        if unfinished:
            known.write("\n")
        known.write(line + "\n")
