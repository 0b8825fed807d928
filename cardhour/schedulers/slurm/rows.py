"""The commands that list Slurm's jobs, and the parsers of what they print."""

import re
from collections.abc import Iterator
from functools import lru_cache

from msgspec.structs import replace

from cardhour.jobs import arrays
from cardhour.jobs.model import Cards, State
from cardhour.jobs.sighting import Sighting
from cardhour.schedulers.slurm import values
from cardhour.schedulers.slurm.states import STATES, pending_reason

_QUEUE_FIELDS = (
    "JobArrayID State Reason SubmitTime StartTime EndTime TimeUsed tres-alloc Partition QOS NodeList "
    "exit_code RestartCnt PriorityLong UserName Account"
)
_SACCT = (
    "sacct -nPDX --delimiter=$'\\x1f' -o JobID,State,Submit,Start,End,ElapsedRaw,AllocTRES,Partition,QOS,"
    "NodeList,ExitCode,User,Account,JobName"
)
_ID = re.compile(r"(\d+)(?:_(\d+)|(\+\d+)|_\[([\d,:%-]+)\])?")


def squeue(project_field: str | None) -> str:
    """With no width, a field is not cut. Users' text may hold a bar, so it is last and parted otherwise."""
    fixed = "".join(f"{name}:|," for name in _QUEUE_FIELDS.split())
    texts = "".join(f"{name}:\\x1f," for name in ("Name", project_field) if name)
    return f"squeue -h -r -a -t all -O $'{fixed}{texts}Command:'"


def sacct(project_field: str | None = None) -> str:
    return f"{_SACCT},{project_field}" if project_field else _SACCT


def timed_queue_rows(text: str) -> Iterator[Sighting]:
    """From a listing between two lines with the time, and as they stood at the first.

    squeue counts a running job's time up to the moment of printing, by when the job may have ended.
    """
    lines = text.strip().split("\n")
    took = max(0, (_epoch(lines[-1]) or 0) - (_epoch(lines[0]) or 0))
    for seen in queue_rows(text):
        late = took and seen.state is State.RUNNING
        yield replace(seen, seconds=max(0, seen.seconds - took)) if late else seen


def queue_rows(text: str) -> Iterator[Sighting]:
    for line in text.split("\n"):
        fields = line.split("|", 16)
        match = _ID.fullmatch(fields[0])
        if not match or len(fields) < 17:
            continue
        word, reason, submit, start, end, used, tres = fields[1:8]
        queue, qos, hosts, status, restarts, priority = fields[8:14]
        *texts, command = fields[16].split("\x1f")
        # A state that a later release adds is taken as live, since not knowing must not end a job.
        state, cause = STATES.get(word, (State.RUNNING if hosts else State.PENDING, None))
        waiting = state is State.PENDING
        # While it is cleaned up, a job's node list empties, and a requeued job's times are reset.
        ran = not waiting and bool(hosts) and word != "COMPLETING"
        code = int(status) if state.final and ran and status.isdecimal() else None
        yield from _each_part(
            match,
            Sighting(
                id=match[1],
                state=state,
                word=word,
                reason=pending_reason(reason, _minute(start)) if waiting else "",
                cause=cause,
                submitted=_epoch(submit),
                start=_epoch(start) if ran else None,
                end=_epoch(end) if state.final else None,
                seconds=(values.seconds(used) or 0) if ran else 0,
                cards=cards(tres) if ran else (),
                queue=queue.partition(",")[0],
                qos="" if qos == "(null)" else qos,
                hosts=hosts if ran else "",
                exit_code=None if code is None else code >> 8 & 255,
                signal=(code or 0) & 127 or None,
                held=waiting and priority == "0" and reason != "JobHeldAdmin",
                closing=word == "COMPLETING",
                restarts=int(restarts) if restarts.isdecimal() else 0,
                user=fields[14],
                account=fields[15],
                name=texts[0] if texts else "",
                project=texts[1].removeprefix("(null)") if len(texts) > 1 else None,
                mark=command.strip(),
            ),
        )


def accounting_rows(text: str) -> Iterator[Sighting]:
    for line in text.split("\n"):
        fields = line.split("\x1f")
        match = _ID.fullmatch(fields[0])
        if not match or len(fields) < 14:
            continue
        words, submit, start, end, elapsed, tres = fields[1:7]
        queue, qos, hosts, status, user, account, name = fields[7:14]
        # For some seconds, a job that starts at once has only a placeholder, with no queue or QOS. An
        # array's task then looks like a job of its own, or like the whole array.
        if not queue and name == "allocation":
            continue
        word = words.partition(" ")[0].rstrip("+")
        ran = _epoch(start) is not None and not hosts.startswith("None")
        state, cause = STATES.get(word, (State.RUNNING if ran else State.PENDING, None))
        if ran and state.final and _epoch(end) is None:  # the state came first, and Elapsed still grows
            state, cause = State.RUNNING, None
        code, _, signal = status.partition(":")
        yield from _each_part(
            match,
            Sighting(
                id=match[1],
                state=state,
                word=word,
                cause=cause,
                submitted=_epoch(submit),
                start=_epoch(start) if ran else None,
                end=_epoch(end),
                seconds=int(elapsed or 0) if ran else 0,
                cards=cards(tres) if ran else (),
                queue=queue.partition(",")[0],
                qos=qos,
                hosts=hosts if ran else "",
                exit_code=int(code or 0) if state.final and ran else None,
                signal=int(signal or 0) or None,
                user=user,
                account=account,
                project=fields[14] if len(fields) > 14 else None,
                name=name,
            ),
        )


@lru_cache(maxsize=1024)
def cards(tres: str) -> tuple[Cards, ...] | None:
    """The cards in a TRES list, which names each twice where it knows their type."""
    listed = values.gres(",".join(item for item in tres.split(",") if item.startswith("gres")))
    found = [Cards(gpu_type, count) for _, gpu_type, count in listed if gpu_type]
    for kind, gpu_type, count in listed:
        typed = sum(other[2] for other in listed if other[0] == kind and other[1])
        if not gpu_type and count > typed:
            found.append(Cards("" if kind == "gpu" else kind, count - typed))
    return tuple(found) or None


def _each_part(match: re.Match[str], seen: Sighting) -> Iterator[Sighting]:
    if match[4]:
        yield from (replace(seen, part=str(index)) for index in arrays.parse(match[4]).indexes)
    else:
        yield replace(seen, part=match[2] or match[3]) if match[2] or match[3] else seen


def _epoch(text: str) -> int | None:
    return int(text) or None if text.isdecimal() else None


def _minute(text: str) -> int | None:
    return (_epoch(text) or 0) // 60 * 60 or None
