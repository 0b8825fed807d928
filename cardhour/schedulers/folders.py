"""Reading what jobs write into their folders: records, GPU use and logs."""

import base64
from collections.abc import Sequence
from shlex import quote
from typing import NamedTuple

from cardhour.jobs.model import Cause, Job, State
from cardhour.jobs.sighting import Sighting
from cardhour.schedulers.interface import Scheduler

TAIL_BYTES = 48 * 1024  # of each stream, read to find why a job failed


class Use(NamedTuple):
    """The latest sample from one host."""

    age: int
    percent: int
    idle_seconds: int


class LogPiece(NamedTuple):
    data: bytes
    start: int
    size: int


def news(scheduler: Scheduler) -> str:
    """Changes whenever a job starts or ends. Reading it starts no process."""
    return scheduler.shell(
        f'read -r line 2>/dev/null <{quote(scheduler.place.news)}; echo "$line"'
    ).out.strip()


def records(scheduler: Scheduler, jobs: Sequence[Job]) -> dict[str, list[Sighting]]:
    """Each job's own account of its present attempt: the latest run of each of its tasks."""
    by_id = {job.id: job for job in jobs}
    lines: dict[tuple[str, str], list[list[str]]] = {}
    for job_id, name, *words in _lines(scheduler, jobs, "record.$attempt", "record.$attempt.*"):
        lines.setdefault((job_id, "".join(name.split(".")[2:])), []).append(words)
    found: dict[str, list[Sighting]] = {}
    for (job_id, task), entries in lines.items():
        starts = [index for index, words in enumerate(entries) if words[0] == "start" and len(words) == 4]
        if starts and entries[starts[-1]][1].isdecimal():
            start, *later = entries[starts[-1] :]
            end = next(
                (w[1:] for w in later if w[0] == "end" and len(w) == 5 and "".join(w[1:]).isdecimal()), None
            )
            found.setdefault(job_id, []).append(_recorded(by_id[job_id], task, int(start[1]), start[3], end))
    return found


def _recorded(job: Job, task: str, start: int, host: str, end: list[str] | None) -> Sighting:
    scheduler_id = job.handle.id if job.handle else ""
    part = task or "+0" * any(run.part.startswith("+") for run in job.runs)
    if end is None:
        return Sighting(id=scheduler_id, part=part, state=State.RUNNING, word="", start=start, hosts=host)
    ended, code, signal, told_to_end = map(int, end)
    state, cause = (State.FAILED, Cause.FAILED) if code or signal else (State.SUCCEEDED, None)
    if told_to_end or signal:
        if job.cancel:
            state, cause = State.CANCELLED, None
        elif job.time_limit and ended - start >= job.time_limit - 10:
            state, cause = State.TIMED_OUT, Cause.TIMED_OUT
        elif told_to_end:
            state, cause = State.CANCELLED, None
    return Sighting(
        id=scheduler_id,
        part=part,
        state=state,
        word="",
        cause=cause,
        start=start,
        end=ended,
        seconds=ended - start,
        hosts=host,
        exit_code=code,
        signal=signal or None,
    )


def gpu_use(scheduler: Scheduler, jobs: Sequence[Job]) -> dict[str, dict[str, Use]]:
    """By job, and by `host` or `host.task`."""
    found: dict[str, dict[str, Use]] = {}
    for job_id, name, *words in _lines(scheduler, jobs, "use.*", stamped=True):
        if len(words) == 4 and "".join(words).isdecimal():
            at, percent, busy, now = map(int, words)
            found.setdefault(job_id, {})[name.removeprefix("use.")] = Use(now - at, percent, at - busy)
    return found


def gpu_samples(scheduler: Scheduler, job: Job, most: int) -> list[tuple[str, int, int, int, int | None]]:
    """Host, time, card, percent and megabytes: the last `most` lines of each host."""
    own = quote(scheduler.place.folder(job.id) + "/.cardhour")
    command = f'cd {own} && for f in gpus.*; do tail -n {most} "$f" | sed "s/^/${{f#gpus.}} /"; done'
    rows = [line.split() for line in scheduler.shell(command).out.splitlines()]
    return [
        (row[0], int(row[1]), int(row[2]), int(row[3]), int(row[4]) if row[4].isdecimal() else None)
        for row in rows
        if len(row) == 5 and "".join(row[1:4]).isdecimal()
    ]


def _lines(
    scheduler: Scheduler, jobs: Sequence[Job], *patterns: str, stamped: bool = False
) -> list[list[str]]:
    """Every line of the matching files, after its job and file name. Starts no process."""
    if not jobs:
        return []
    files = " ".join(f"$id/.cardhour/{pattern}" for pattern in patterns)
    text = (
        f"cd {quote(scheduler.place.root)}/jobs || exit; printf -v now '%(%s)T' -1\n"
        f"while read -r id attempt; do for f in {files}; do [[ ! -f $f ]] ||\n"
        f'while read -r line; do echo "$id ${{f##*/}} $line{" $now" * stamped}"; done <"$f"; done; done; true'
    )
    answer = scheduler.shell(text, "".join(f"{job.id} {job.attempt}\n" for job in jobs).encode())
    return [
        words
        for words in map(str.split, answer.checked("Reading jobs' folders").splitlines())
        if len(words) > 2
    ]


def log_sizes(scheduler: Scheduler, logs: Sequence[tuple[str, str, str]]) -> list[int]:
    """For each job id, stream and task."""
    paths = [_log(scheduler, *log) for log in logs]
    answer = scheduler.shell(f"stat -Lc '%s %n' -- {' '.join(paths)}").out
    sizes = {
        quote(path): int(size) for size, _, path in (line.partition(" ") for line in answer.splitlines())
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
    answer = scheduler.shell(
        f"f={_log(scheduler, job.id, stream, task)}; [[ -f $f ]] || {{ echo 0 0; exit; }}\n"
        f'size=$(stat -Lc %s "$f") || exit; start={start}; ((start > 0)) || start=0; echo "$start $size"\n'
        f'dd if="$f" iflag=skip_bytes,count_bytes skip=$((start > {margin} ? start - {margin} : 0)) '
        f"count={most + 2 * margin} bs=256K status=none"
    )
    answer.checked("Reading the log")
    head, _, data = answer.data.partition(b"\n")
    first, size = map(int, head.split())
    return LogPiece(data, first, size)
