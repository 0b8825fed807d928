"""Reading what jobs record in their folders: their starts and ends, and their GPU use."""

import re
from collections.abc import Sequence
from shlex import quote
from typing import NamedTuple

from cardhour.jobs.model import Cause, Job, State
from cardhour.jobs.sighting import Sighting
from cardhour.schedulers.interface import Scheduler


class Use(NamedTuple):
    """The latest sample from one host."""

    age: int
    percent: int
    idle_seconds: int


class GpuSample(NamedTuple):
    at: int
    host: str
    gpu: int
    percent: int
    megabytes: int | None


def latest_activity(scheduler: Scheduler) -> str:
    """Changes whenever a job starts or ends. Reading it starts no process."""
    return scheduler.shell(
        f'read -r line 2>/dev/null <{quote(scheduler.place.activity_file)}; echo "$line"'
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


def gpu_samples(scheduler: Scheduler, job: Job, most: int) -> list[GpuSample]:
    """The last `most` of each host."""
    own = quote(scheduler.place.folder(job.id) + "/.cardhour")
    command = f'cd {own} && for f in gpus.*; do tail -n {most} "$f" | sed "s/^/${{f#gpus.}} /"; done'
    samples = []
    for line in scheduler.shell(command).out.splitlines():
        if match := re.fullmatch(r"(\S+) (\d+) (\d+) (\d+) (\S+)", line):
            host, at, gpu, percent, memory = match.groups()
            megabytes = int(memory) if memory.isdecimal() else None
            samples.append(GpuSample(int(at), host, int(gpu), int(percent), megabytes))
    return samples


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
    output = scheduler.shell(text, "".join(f"{job.id} {job.attempt}\n" for job in jobs).encode())
    return [
        words
        for words in map(str.split, output.checked("Reading jobs' folders").splitlines())
        if len(words) > 2
    ]
