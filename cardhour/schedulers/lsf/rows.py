"""The commands that list LSF's jobs, and the parsers of what they print."""

import json
import re
from collections.abc import Iterator

from cardhour.errors import Unreachable
from cardhour.jobs.model import Cards, Cause, State
from cardhour.jobs.sighting import Sighting
from cardhour.schedulers.interface import last_words
from cardhour.schedulers.lsf.clock import Clock
from cardhour.units import rfc3339

FIELDS = (
    "jobid jobindex stat exit_code exit_reason pend_reason queue exec_host submit_time start_time "
    "finish_time estimated_start_time run_time job_description user proj_name job_name"
)
GPU_FIELDS = "gpu_num gpu_alloc"  # an older release refuses these
STATES = {
    **dict.fromkeys(("PEND", "PSUSP", "WAIT", "PROV"), State.PENDING),
    **dict.fromkeys(("RUN", "UNKWN", "ZOMBI"), State.RUNNING),  # the last two: its host is out of touch
    **dict.fromkeys(("USUSP", "SSUSP"), State.SUSPENDED),
    "DONE": State.SUCCEEDED,
    "EXIT": State.FAILED,
}
_ENDINGS = (  # releases give the code, the sentence, or both
    ("TERM_RUNLIMIT|TERM_DEADLINE|run time limit", State.TIMED_OUT, Cause.TIMED_OUT),
    ("TERM_MEMLIMIT|TERM_SWAP|memory usage limit", State.FAILED, Cause.OUT_OF_MEMORY),
    ("TERM_PREEMPT|after preemption", State.FAILED, Cause.PREEMPTED),
    ("TERM_ZOMBIE|TERM_REMOVE_HUNG_JOB|TERM_HOST|LSF is not available", State.FAILED, Cause.NODE_FAILURE),
    ("TERM_(FORCE_)?(OWNER|ADMIN)|TERM_BUCKET_KILL|killed by (owner|root|an admin)", State.CANCELLED, None),
)


def records(text: str, command: str) -> list[dict[str, str]]:
    """The records of a `-json` answer, whatever was printed before it."""
    for opening in re.finditer(r"^\s*\{", text, re.MULTILINE):
        try:
            answer = json.JSONDecoder(strict=False).raw_decode(text, opening.end() - 1)[0]
        except ValueError:
            break
        if "RECORDS" in answer:
            return [record for record in answer["RECORDS"] if "ERROR" not in record]
    if re.search(r"^No (\w+ )?job found", text, re.MULTILINE):
        return []
    raise Unreachable(f"{command} failed: {last_words(text) or 'it printed nothing'}")


def queue_rows(text: str, clock: Clock) -> Iterator[Sighting]:
    for record in records(text, "bjobs"):
        word, start = record.get("STAT", ""), clock.epoch(record.get("START_TIME", ""))
        state, cause = STATES.get(word, State.RUNNING if start else State.PENDING), None
        if word == "EXIT":
            state, cause = _ending(record.get("EXIT_REASON", ""), bool(start))
        start = None if state is State.PENDING else start
        hosts = _hosts(record.get("EXEC_HOST", "").split(":"))
        code = record.get("EXIT_CODE", "")
        yield Sighting(
            id=record["JOBID"],
            part=record.get("JOBINDEX", "").lstrip("0"),
            state=state,
            word=word,
            reason=_reason(record, word, clock),
            cause=cause,
            submitted=clock.epoch(record.get("SUBMIT_TIME", "")),
            start=start,
            end=clock.epoch(record.get("FINISH_TIME", "")) if state.final else None,  # else an estimate
            seconds=run_seconds(record.get("RUN_TIME", "")) if start else 0,
            cards=_cards(record, len(hosts)) if start else (),
            queue=record.get("QUEUE", ""),
            hosts=",".join(hosts) if start else "",
            exit_code=0 if word == "DONE" else int(code) if state.final and code.isdecimal() else None,
            held=word in ("PSUSP", "USUSP"),
            mark=record.get("JOB_DESCRIPTION"),
            user=record.get("USER", ""),
            account=record.get("PROJ_NAME", ""),
            name=record.get("JOB_NAME", "").partition("[")[0],
        )


def history_rows(text: str, clock: Clock) -> Iterator[Sighting]:
    """From `bhist -l`, which wraps its lines with an indent of 21 spaces."""
    for block in re.split(r"^(?=Job <\d)", text.replace("\n" + " " * 21, ""), flags=re.MULTILINE)[1:]:
        job = re.match(r"Job <(\d+)(?:\[(\d+)\])?>", block)
        ended = re.search(r"^(.*): (?:Done successfully|Exited|Completed <exit>)", block, re.MULTILINE)
        started = re.search(r"^(.*): (?:\[\d+\] )?[Dd]ispatched (.*)", block, re.MULTILINE)
        times = re.search(r"PEND +PSUSP +RUN .*\n +\d+ +\d+ +(\d+)", block)
        if not (job and ended):
            continue
        done = "Done successfully" in ended[0]
        state, cause = (State.SUCCEEDED, None) if done else _ending(block[ended.start() :], bool(started))
        code, queue = (
            re.search(r"Exited with exit code (\d+)", block),
            re.search(r"to Queue <([^>]*)>", block),
        )
        placement = re.split(", Allocated|, Effective", started[2])[0] if started else ""
        yield Sighting(
            id=job[1],
            part=job[2] or "",
            state=state,
            word="DONE" if done else "EXIT",
            cause=cause,
            start=clock.epoch(started[1]) if started else None,
            end=clock.epoch(ended[1]),
            seconds=int(times[1]) if times else 0,
            queue=queue[1] if queue else "",
            hosts=",".join(_hosts(re.findall("<([^>]*)>", placement))),
            exit_code=0 if done else int(code[1]) if code else None,
        )


def run_seconds(text: str) -> int:
    """`3600 second(s)` or `01:00:00`, by site."""
    numbers = [int(number) for number in re.findall(r"\d+", text.partition(".")[0])]
    return sum(number * 60**place for place, number in enumerate(reversed(numbers)))


def _ending(reason: str, started: bool) -> tuple[State, Cause | None]:
    known = ((state, cause) for sign, state, cause in _ENDINGS if re.search(sign, reason))
    return next(
        known, (State.FAILED, Cause.FAILED) if started or "TERM_" in reason else (State.CANCELLED, None)
    )


def _hosts(slots: list[str]) -> list[str]:
    return list(dict.fromkeys(slot.rpartition("*")[2] for slot in slots if slot not in ("", "-")))


def _reason(record: dict[str, str], word: str, clock: Clock) -> str:
    if word in ("UNKWN", "ZOMBI"):
        return "LSF has lost touch with the job's host."
    if word not in ("PEND", "PSUSP"):
        return ""
    reason = " ".join(record.get("PEND_REASON", "").split()).rstrip(";.")
    start = clock.epoch(record.get("ESTIMATED_START_TIME", ""), future=True)
    estimate = f" LSF expects it to start at {rfc3339(start)[:16]}Z." if start else ""
    return (f"{reason}." if reason else "Waiting in the queue.") + estimate


def _cards(record: dict[str, str], hosts: int) -> tuple[Cards, ...] | None:
    """Only a list of cards by host is certain. A bare count may be per host or per task."""
    allocation, number = record.get("GPU_ALLOC", ""), record.get("GPU_NUM", "")
    if re.fullmatch(r"(?:[\w.-]+:\d+(?:,\d+)*(?:;|$))+", allocation):
        return (Cards("", len(re.findall(r"[:,]\d+", allocation))),)
    ours = record.get("JOB_DESCRIPTION", "").startswith("cardhour-")
    return (Cards("", int(number) * hosts),) if number.isdecimal() and int(number) and not ours else None
