"""A job request, as validated. `schema.py` is what makes one from outside input."""

import base64
from typing import Any

import msgspec
from msgspec import Struct

from cardhour.jobs.model import Retry

HIDDEN = "********"


class JobRequest(Struct, frozen=True, kw_only=True, omit_defaults=True):
    command: str | tuple[str, ...] | None = None
    script: str | None = None
    script_base64: str | None = None
    cluster: str | None = None
    name: str | None = None
    project: str | None = None
    labels: dict[str, str] = {}
    gpus: int | None = None
    nodes: int | None = None
    gpu_type: str | None = None
    accelerator: str | None = None
    tasks_per_node: int | None = None
    cpus_per_task: int | None = None
    memory: str | None = None
    time_limit: str | None = None
    queue: str | None = None
    qos: str | None = None
    account: str | None = None
    hosts: tuple[str, ...] = ()
    exclusive: bool | None = None
    gpu_mode: str | None = None
    array: str | None = None
    hold: bool | None = None
    workdir: str | None = None
    stdin: str | None = None
    stdout: str | None = None
    stderr: str | None = None
    files: dict[str, str] = {}
    modules: tuple[str, ...] = ()
    source: tuple[str, ...] = ()
    conda: str | None = None
    venv: str | None = None
    container: str | None = None
    env: dict[str, str] = {}
    secrets: dict[str, str] = {}
    launcher: str | None = None
    profile: str | None = None
    after: tuple[str, ...] = ()
    retry: Retry | None = None
    webhook: str | None = None
    idle_timeout: str | None = None
    scheduler_options: tuple[str, ...] = ()

    @property
    def script_bytes(self) -> bytes | None:
        if self.script is not None:
            return self.script.encode()
        return base64.b64decode(self.script_base64) if self.script_base64 is not None else None

    def masked(self, output: bytes) -> bytes:
        """A job's output with its secrets starred out, at the same length. Very short values are left."""
        for secret in sorted((value.encode() for value in self.secrets.values()), key=len, reverse=True):
            output = output.replace(secret, b"*" * len(secret)) if len(secret) >= 4 else output
        return output

    def shown(self) -> dict[str, Any]:
        """The request as answers give it back: with the names of secrets, never their values."""
        fields: dict[str, Any] = msgspec.to_builtins(self)
        if self.secrets:
            fields["secrets"] = dict.fromkeys(self.secrets, HIDDEN)
        return fields
