"""The files that a job is for. `run.sh` leaves a link to the working folder, where they are."""

import posixpath
from collections.abc import Sequence
from shlex import join, quote

from cardhour.jobs.model import Job
from cardhour.schedulers.commands import reading_piece
from cardhour.schedulers.interface import Scheduler
from cardhour.trees import FILE, Entry

# Sets `found` to what a pattern matches. With no IFS, a pattern is expanded and never split.
MATCH = """shopt -s globstar nullglob; IFS=
match() { local path; found=(); for path in $1; do [[ ! -e $path ]] || found+=("${path%/}"); done; }
"""


def missing(scheduler: Scheduler, jobs: Sequence[Job]) -> dict[str, list[str]]:
    """By job, the patterns that match nothing."""
    lines = [
        f'{entering(scheduler, job)} && for pattern in {join(job.outputs)}; do match "$pattern"; '
        f'((${{#found[@]}})) || echo "{job.id} $pattern"; done'
        for job in jobs
    ]
    printed = scheduler.shell(MATCH + "\n".join([*lines, ":"])).checked("Looking for outputs") if jobs else ""
    found: dict[str, list[str]] = {}
    for job_id, _, pattern in (line.partition(" ") for line in printed.splitlines()):
        found.setdefault(job_id, []).append(pattern)
    return found


def files(scheduler: Scheduler, job: Job) -> list[Entry]:
    """Every file that its `outputs` match, or that is in a folder that they match."""
    text = (
        f"{MATCH}{entering(scheduler, job)} || exit 0\n"
        f'for pattern in {join(job.outputs)}; do match "$pattern"\n'
        r"""for path in "${found[@]}"; do find -L "./$path" -type f -printf '%s %m %p\0'; done; done; :"""
    )
    lines = (line.split(" ", 2) for line in scheduler.shell(text).checked("Listing outputs").split("\0")[:-1])
    found = {posixpath.normpath(path): (int(size), int(mode, 8) & 0o777) for size, mode, path in lines}
    return [Entry(path, FILE, size, mode) for path, (size, mode) in found.items()]


def read(scheduler: Scheduler, job: Job, path: str, offset: int, most: int) -> bytes:
    output = scheduler.shell(f"{entering(scheduler, job)} && {reading_piece(quote(path), offset, most)}")
    output.checked("Reading an output")
    return output.data


def entering(scheduler: Scheduler, job: Job) -> str:
    return f"cd -P {quote(scheduler.place.folder(job.id))}/.cardhour/workdir 2>/dev/null"
