"""Which paths on a cluster a token may reach."""

import posixpath
import re
from collections.abc import Collection
from pathlib import PurePosixPath

from cardhour.errors import Conflict, Forbidden, NotFound
from cardhour.jobs.model import Lane
from cardhour.schedulers.commands import Shell, last_words
from cardhour.schedulers.interface import Scheduler
from cardhour.scripts.body import shell_path
from cardhour.store import Store
from cardhour.store.tokens import Role, Token


class Paths:
    def __init__(self, store: Store, scheduler: Scheduler, lane: Lane, token: Token) -> None:
        self._store, self._shell, self._lane, self._token = store, scheduler.shell, lane, token
        self._roots, self._own = scheduler.cluster.file_roots, scheduler.place.root
        self.jobs_folder = ""  # known once a path has been resolved

    def resolve(self, path: str, changing: bool = False, follow: bool = True) -> str:
        """Follow `..` and links first, then judge where that led. A relative path starts at home."""
        whole = path if path.startswith(("/", "~")) else f"~/{path}"
        folder, name = posixpath.split(whole.rstrip("/"))
        follow = follow or not folder or name in (".", "..")
        words = " ".join(map(shell_path, (whole if follow else folder, "~/.ssh", self._own, *self._roots)))
        resolved = run(self._shell, f"realpath -mz -- {words}", path).decode(errors="replace")
        found, keys, own, *roots = map(PurePosixPath, resolved.split("\0")[:-1])
        real, self.jobs_folder = found if follow else found / name, str(own / "jobs")
        if not any(real.is_relative_to(root) for root in (*roots, own / "jobs")):
            allowed = ", ".join(self._roots) or "none"
            raise Forbidden(f"{path} is outside the cluster's `file_roots` ({allowed}).")
        if real.is_relative_to(keys) or ".ssh" in real.parts:
            raise Forbidden("SSH keys are out of reach of this API.")
        if changing and any(kept.is_relative_to(real) for kept in (keys, own / "jobs", *roots)):
            raise Forbidden(f"{path} is, or holds, a folder that must stay. Name something inside it.")
        if real.is_relative_to(own) and real != own:
            area, *inside = real.relative_to(own).parts
            if inside and area == "jobs" and not self.visible_jobs(inside[:1]):
                raise NotFound(f"{path} does not exist.")
            if area != "jobs" or inside[1:2] == [".cardhour"]:
                raise Forbidden(f"{path} is Cardhour's own, and may hold secrets.")
        return str(real)

    def visible_jobs(self, job_ids: Collection[str]) -> set[str]:
        """Nobody knows whose an expired job was, so its folder is only for those who may see any there."""
        token = self._token
        if token.projects is None and token.role is Role.ADMIN:
            return set(job_ids)
        jobs = self._store.jobs.many(list(job_ids))
        visible = {job.id for job in jobs if token.sees(job.owner, job.project)}
        if token.projects is None and self._lane.login:  # a person's own login
            visible |= set(job_ids) - {job.id for job in jobs}
        return visible


def run(shell: Shell, text: str, path: str, stdin: bytes = b"") -> bytes:
    """A command about a path, whose complaint becomes the error that fits it."""
    output = shell(f"export LC_ALL=C\n{text}", stdin)
    if output.status == 0:
        return output.data
    words = last_words(output.err).rpartition("': ")[2]
    if "No such file" in words:
        raise NotFound(f"{path} does not exist.")
    if re.search("denied|not permitted", words):
        raise Forbidden(f"{path}: {words}.")
    if "not empty" in words:
        raise Conflict(f"{path}: {words}. Delete it with recursive=true.")
    raise Conflict(f"{path}: {words}.")
