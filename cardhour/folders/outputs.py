"""The files that a job is for. `run.sh` leaves a link to the working folder, where they are."""

from collections.abc import Sequence
from shlex import join, quote

from cardhour.jobs.model import Job
from cardhour.schedulers.interface import Scheduler

# Sets `found` to what a pattern matches. With no IFS, a pattern is expanded and never split.
_MATCH = """shopt -s globstar nullglob; IFS=
match() { local path; found=(); for path in $1; do [[ ! -e $path ]] || found+=("${path%/}"); done; }
"""


def missing(scheduler: Scheduler, jobs: Sequence[Job]) -> dict[str, list[str]]:
    """By job, the patterns that match nothing."""
    lines = [
        f'{_entering(scheduler, job)} && for pattern in {join(job.outputs)}; do match "$pattern"; '
        f'((${{#found[@]}})) || echo "{job.id} $pattern"; done'
        for job in jobs
    ]
    printed = (
        scheduler.shell(_MATCH + "\n".join([*lines, ":"])).checked("Looking for outputs") if jobs else ""
    )
    found: dict[str, list[str]] = {}
    for job_id, _, pattern in (line.partition(" ") for line in printed.splitlines()):
        found.setdefault(job_id, []).append(pattern)
    return found


def _entering(scheduler: Scheduler, job: Job) -> str:
    return f"cd -P {quote(scheduler.place.folder(job.id))}/.cardhour/workdir 2>/dev/null"
