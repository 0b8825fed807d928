"""Why a job failed, from how it ended and the end of its logs."""

import re

from cardhour.insight.signs import SIGNS, Sign
from cardhour.jobs.model import Cause, Diagnosis

UNKNOWN = "unknown"


_BY_CODE = {sign.code: sign for sign in SIGNS}
_COMPILED = [(re.compile(sign.pattern), sign) for sign in SIGNS]
_BY_CAUSE = {
    Cause.TIMED_OUT: "time-limit",
    Cause.NODE_FAILURE: "node-failure",
    Cause.OUT_OF_MEMORY: "host-out-of-memory",
}
_SET_UP = ("missing-module", "missing-conda-env")
_SURVIVED = re.compile(
    r"[Ww]arn|WARN|\bINFO\b|^W\d{4} |\[W[ \d]|: W |[Rr]etrying|[Ss]kipping|[Ff]alling back|ignored"
)
_EXCEPTION = re.compile(r"^(?:\[\w+\]: ?)?(?:\w+\.)*\w*(?:Error|Exception)\b(?::|$)")
_ECHO = re.compile("ChildFailedError|SignalException|CalledProcessError")  # a launcher passing a failure on
_WORK = re.compile(r"(?i)\b(epoch|step|iter\w*)\b\W{0,3}\d|\bloss\b\W{0,3}\d|\d+%\|")


def diagnose(cause: Cause | None, stdout: str, stderr: str, accelerator: str = "gpu") -> Diagnosis:
    streams = [
        [line[:2000].strip() for line in re.split(r"[\r\n]+", text) if line.strip()]
        for text in (stderr, stdout)
    ]
    if cause in _BY_CAUSE:  # the scheduler knows better than any log
        sign = _BY_CODE[_BY_CAUSE[cause]]
        shown = (line for lines in streams for line in lines if re.search(sign.pattern, line))
        return Diagnosis(
            sign.code, sign.message, next(shown, f"The scheduler reports: {cause}."), sign.advice
        )
    for lines in streams:
        line, found = _first_cause(lines)
        if found:
            if accelerator == "dcu" and re.search(r"NVIDIA driver|No CUDA GPUs|libcuda|libcublas", line):
                found = _BY_CODE["wrong-torch-build"]
            return Diagnosis(found.code, found.message, line, found.advice)
        if line:
            break
    last = streams[0] or streams[1]
    end = last.index(line) + 1 if line in last else len(last)
    evidence = "\n".join(last[max(0, end - 8) : end])[-2000:]
    return Diagnosis(
        UNKNOWN, "The log shows no known cause.", evidence, "Read these lines, then the whole log."
    )


def _first_cause(lines: list[str]) -> tuple[str, Sign | None]:
    """The earliest sign that the job did not get past; or else the exception that ended it."""
    worked = max(
        (index for index, line in enumerate(lines) if _WORK.search(line) and not _sign(line)), default=-1
    )
    ended_by = [
        index for index, line in enumerate(lines) if _EXCEPTION.match(line) and not _ECHO.search(line)
    ]
    # Ranks that outlive a crash, and buffered output, can print work after the exception that ended it all.
    start = ended_by[-1] if ended_by and len(lines) - 40 <= ended_by[-1] < worked else worked + 1
    fatal = [index for index in ended_by if index >= start]
    signs = [
        (index, sign)
        for index in range(start, len(lines))
        if (sign := _sign(lines[index])) and (index in fatal or not _SURVIVED.search(lines[index]))
    ]
    # Other ranks report the loss of the one that failed, so NCCL is the cause only if nothing else is.
    raised = [index for index in fatal if _sign(lines[index]) is not _BY_CODE["nccl"]]
    if raised:  # a program went on to raise its own error, so only its set-up can be an earlier cause
        known = any(index in raised for index, _ in signs)
        signs = [(i, s) for i, s in signs if i >= raised[0] or (known and s.code in _SET_UP)]
    own = [(index, sign) for index, sign in signs if sign.code != "nccl"]
    if raised and not own:
        return lines[raised[0]], None
    return next(((lines[index], sign) for index, sign in own or signs), ("", None))


def _sign(line: str) -> Sign | None:
    return next((sign for pattern, sign in _COMPILED if pattern.search(line)), None)
