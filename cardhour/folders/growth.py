"""What jobs have newly written that may hold metrics. `runtime/collect.sh` reads it."""

import base64
import gzip
from collections.abc import Mapping, Sequence
from shlex import quote
from typing import NamedTuple

from cardhour.schedulers.interface import Scheduler

METRICS = "metrics"
SOURCES = (METRICS, "stdout", "stderr")


class Wanted(NamedTuple):
    job: str
    task: str
    has_ended: bool  # then a last line with no line break counts too
    offsets: Mapping[str, int]  # by source


class Growth(NamedTuple):
    source: str
    lines: list[bytes]
    offset: int  # to go on from


def read(scheduler: Scheduler, wanted: Sequence[Wanted], most_bytes: int) -> dict[str, list[Growth]]:
    """By job, for the first few: until so much has been sent."""
    if not wanted:
        return {}
    place = scheduler.place
    text = (
        f"SECONDS=0; cd {quote(place.root)}/jobs && source {quote(place.runtime)}/collect.sh && "
        f"collect {most_bytes}"
    )
    printed = scheduler.shell(text, "".join(map(_line, wanted)).encode()).checked("Reading metrics")
    found: dict[str, list[Growth]] = {}
    for job_id, source, *packed in map(str.split, printed.splitlines()):
        own = found.setdefault(job_id, [])
        numbered = gzip.decompress(base64.b64decode(packed[0])).splitlines() if packed else []
        if lines := [line.partition(b" ")[2] for line in numbered]:
            own.append(Growth(source, lines[:-1], int(lines[-1])))
    return found


def _line(wanted: Wanted) -> str:
    offsets = " ".join(str(wanted.offsets.get(source, 0)) for source in SOURCES)
    return f"{wanted.job} {int(wanted.has_ended)} {offsets} {'.' if wanted.task else ''}{wanted.task}\n"
