"""The folder in which the jobs of one gate find their prerequisites' outputs."""

import hashlib
import posixpath
from collections.abc import Sequence
from shlex import join, quote

from cardhour.folders.outputs import MATCH, entering
from cardhour.jobs.model import Job
from cardhour.schedulers.commands import appending_piece
from cardhour.schedulers.interface import Scheduler
from cardhour.trees import partial_beside

STATES_FILE = "states.json"


def begin(scheduler: Scheduler, gate: str, names: Sequence[str], states: bytes) -> None:
    folder = quote(scheduler.place.inputs_folder(gate))
    text = f"mkdir -p {folder} && cd {folder} && cat >{STATES_FILE} && mkdir -p -- . {join(names)}"
    scheduler.shell(text, states).checked("Making the folder of inputs")


def link(scheduler: Scheduler, gate: str, named: Sequence[tuple[str, Job]]) -> None:
    """The outputs of jobs of the same login. Each file is a link, and each folder is new."""
    lines = []
    for name, job in named:
        folder = quote(f"{scheduler.place.inputs_folder(gate)}/{name}")
        lines.append(f"! {entering(scheduler, job)} || link_into {folder} {join(job.outputs)} || exit")
    function = """link_into() {
        local pattern path
        for pattern in "${@:2}"; do match "$pattern"; for path in "${found[@]}"; do
            mkdir -p -- "$1/$(dirname -- "$path")" && cp -RsfT -- "$PWD/$path" "$1/$path" || return
        done; done
    }"""
    scheduler.shell("\n".join([MATCH, function, *lines])).checked("Linking inputs")


def arrived(scheduler: Scheduler, gate: str, name: str) -> dict[str, int]:
    """The size of each file that has come."""
    folder = quote(f"{scheduler.place.inputs_folder(gate)}/{name}")
    printed = scheduler.shell(f"find {folder} -type f -printf '%s %P\\0'").checked("Looking at inputs")
    lines = (line.partition(" ") for line in printed.split("\0")[:-1])
    return {path: int(size) for size, _, path in lines}


def _partial(path: str) -> str:
    """Each file has its own, since a piece of the one before may still be on its way."""
    name = posixpath.basename(path)
    return partial_beside(path, hashlib.sha256(name.encode()).hexdigest()[:20])


def append(scheduler: Scheduler, gate: str, path: str, offset: int, data: bytes, mode: int | None) -> None:
    """With `mode`, this is the last piece, and the file takes its name."""
    file = f"{scheduler.place.inputs_folder(gate)}/{path}"
    partial = quote(_partial(file))
    steps = [f"mkdir -p {quote(posixpath.dirname(file))}", appending_piece(partial, offset, len(data))]
    if mode is not None:
        steps += [f"chmod {mode:o} {partial}", f"mv -fT {partial} {quote(file)}"]
    scheduler.shell(" && ".join(steps), data).checked("Copying inputs")
