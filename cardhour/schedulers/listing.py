"""Finding each job's rows in what a scheduler listed. An id alone proves nothing: ids restart."""

from collections.abc import Iterable

from msgspec.structs import replace

from cardhour.jobs.model import Job
from cardhour.jobs.sighting import Sighting
from cardhour.schedulers.marks import Mark

CLOCK_SLACK_SECONDS = 86400


class Listing:
    def __init__(self, rows: Iterable[Sighting], user: str) -> None:
        self._user = user
        self._rows: dict[str, dict[str, list[Sighting]]] = {}  # by the scheduler's id, then by part
        for sighting in rows:
            self._rows.setdefault(sighting.id, {}).setdefault(sighting.part, []).append(sighting)

    def of(self, job: Job) -> list[Sighting]:
        if job.handle is None or job.handle.id not in self._rows:
            return []
        parts = self._rows[job.handle.id]
        if job.handle.index is None:
            return [sighting for listed in parts.values() for sighting in self._own(job, listed)]
        for part in (str(job.handle.index), ""):  # an array that was cancelled whole is one bare row
            if rows := self._own(job, parts.get(part, ())):
                return [replace(sighting, part="") for sighting in rows]
        return []

    def _own(self, job: Job, listed: Iterable[Sighting]) -> list[Sighting]:
        """Of one part's rows. With no mark, a later row is a requeue only if it has kept the name."""
        rows = [sighting for sighting in listed if self._is_about(job, sighting)]
        if job.queued_at is None:  # the first may then be an earlier job's
            return rows
        return [sighting for sighting in rows if sighting.mark or sighting.name == rows[0].name]

    def _is_about(self, job: Job, sighting: Sighting) -> bool:
        if job.external:
            return is_same_by_hand(sighting, job.created_at, job.name or "")
        mark = Mark.find(sighting.mark or "")
        if mark:
            return mark.is_on(job)
        if sighting.mark and not sighting.part.startswith("+"):  # further parts may not show their script
            return False
        # Nothing shows a mark, as in accounting before Slurm 21.08.
        earliest = job.queued_at or job.created_at - CLOCK_SLACK_SECONDS
        return sighting.user in ("", self._user) and (sighting.submitted or earliest) >= earliest


def is_same_by_hand(sighting: Sighting, submitted: float, name: str) -> bool:
    """A job with no mark is known by when it was submitted. A requeue moves that on, and keeps the name."""
    if not sighting.submitted or sighting.submitted == submitted:
        return True
    return sighting.submitted > submitted and may_be_named(sighting, name)


def may_be_named(sighting: Sighting, name: str) -> bool:
    """Slurm's database may keep a question mark in place of each character that is not Latin."""
    return not sighting.name or sighting.name.encode("latin-1", "replace") == name.encode(
        "latin-1", "replace"
    )
