"""Reading jobs' logs, through the links that each job leaves in its folder."""

import base64
from collections.abc import Sequence
from shlex import quote
from typing import NamedTuple

from cardhour.jobs.model import Job
from cardhour.schedulers.interface import Scheduler

TAIL_BYTES = 48 * 1024  # of each stream, read to find why a job failed


class LogPiece(NamedTuple):
    data: bytes
    start: int
    size: int


def log_sizes(scheduler: Scheduler, logs: Sequence[tuple[str, str, str]]) -> list[int]:
    """For each job id, stream and task."""
    paths = [_log(scheduler, *log) for log in logs]
    output = scheduler.shell(f"stat -Lc '%s %n' -- {' '.join(paths)}").out
    sizes = {
        quote(path): int(size) for size, _, path in (line.partition(" ") for line in output.splitlines())
    }
    return [sizes.get(path, 0) for path in paths]


def _log(scheduler: Scheduler, job_id: str, stream: str, task: str) -> str:
    return quote(f"{scheduler.place.folder(job_id)}/.cardhour/{stream}{f'.{task}' if task else ''}")


def log_tails(scheduler: Scheduler, wanted: Sequence[tuple[Job, str]]) -> list[tuple[bytes, bytes]]:
    """The ends of the output and the errors of each job's task."""
    text = f'end() {{ [[ -f $1 ]] && tail -c {TAIL_BYTES} "$1" | base64 -w 0; echo; }}\n' + "".join(
        f"end {_log(scheduler, job.id, stream, task)}\n"
        for job, task in wanted
        for stream in ("stdout", "stderr")
    )
    tails = [base64.b64decode(line) for line in scheduler.shell(text).checked("Reading logs").splitlines()]
    return list(zip(tails[::2], tails[1::2], strict=True))


def read_log(
    scheduler: Scheduler,
    job: Job,
    stream: str,
    task: str,
    offset: int,
    lines: int | None,
    most: int,
    margin: int = 0,
) -> LogPiece:
    """Up to `most` bytes, from `offset` or from the start of the last `lines`. No log yet reads as empty.

    A negative offset counts from the end. The data has up to `margin` further bytes on each side.
    """
    start = f"$((size + {offset}))" if offset < 0 else str(offset)
    if lines is not None:
        start = f'$((size - $(tail -n {lines} "$f" | wc -c)))'
    output = scheduler.shell(
        f"f={_log(scheduler, job.id, stream, task)}; [[ -f $f ]] || {{ echo 0 0; exit; }}\n"
        f'size=$(stat -Lc %s "$f") || exit; start={start}; ((start > 0)) || start=0; echo "$start $size"\n'
        f'dd if="$f" iflag=skip_bytes,count_bytes skip=$((start > {margin} ? start - {margin} : 0)) '
        f"count={most + 2 * margin} bs=256K status=none"
    )
    output.checked("Reading the log")
    head, _, data = output.data.partition(b"\n")
    first, size = map(int, head.split())
    return LogPiece(data, first, size)
