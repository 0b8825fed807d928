"""Finding each job's rows in what a scheduler listed."""

from collections.abc import Iterable

from msgspec.structs import replace

from cardhour.jobs.model import Job
from cardhour.jobs.sighting import Sighting

CLOCK_SLACK_SECONDS = 86400


class Listing:
    def __init__(self, rows: Iterable[Sighting], user: str) -> None:
        self._user = user
        self._rows: dict[str, dict[str, list[Sighting]]] = {}  # by the scheduler's id, then by part
        for seen in rows:
            self._rows.setdefault(seen.id, {}).setdefault(seen.part, []).append(seen)

    def of(self, job: Job) -> list[Sighting]:
        if job.handle is None or job.handle.id not in self._rows:
            return []
        parts = self._rows[job.handle.id]
        if job.handle.index is None:
            rows = [seen for listed in parts.values() for seen in listed]
        else:
            whole_pack = parts.get("", [])  # an array that was cancelled whole is one bare row
            rows = [replace(seen, part="") for seen in parts.get(str(job.handle.index), whole_pack)]
        return [seen for seen in rows if self._same_job(job, seen)]

    def _same_job(self, job: Job, seen: Sighting) -> bool:
        """Ids are used again after a wrap or a reset."""
        if seen.submitted and seen.submitted < job.created_at - CLOCK_SLACK_SECONDS:
            return False
        if job.external:
            return True
        if seen.mark and not seen.part.startswith("+"):
            return f"-{job.batch if job.pack_size else job.id}" in seen.mark
        return seen.user in ("", self._user)
