"""Files on a cluster, under the roots that its settings name."""

import posixpath
import re
from collections.abc import Callable
from pathlib import PurePosixPath
from shlex import quote
from typing import Any

from cardhour.errors import Conflict, Forbidden, NotFound
from cardhour.schedulers.interface import Scheduler, last_words
from cardhour.scripts.body import shell_path
from cardhour.units import rfc3339

_ENTRY = r"-printf '%y %s %T@ %m %f\0'"
_KINDS = {"f": "file", "d": "directory", "l": "link"}
_PARTIAL = ".cardhour-partial-"


class Files:
    def __init__(self, scheduler: Scheduler, may_see_job: Callable[[str], bool]) -> None:
        self._shell, self._may_see_job = scheduler.shell, may_see_job
        self._roots, self._own = scheduler.cluster.file_roots, scheduler.place.root

    def stat(self, path: str, upload: str | None = None) -> dict[str, Any]:
        """With `upload`, of what has arrived so far."""
        real = self._resolve(path)
        found = self._run(
            f"find {quote(_partial(real, upload) if upload else real)} -maxdepth 0 {_ENTRY}", path
        )
        return _entry(found.rstrip(b"\0"))

    def list(self, path: str, after: str, limit: int) -> list[dict[str, Any]]:
        found = self._run(f"find {quote(self._resolve(path))} -mindepth 1 -maxdepth 1 {_ENTRY}", path)
        entries = (_entry(line) for line in found.split(b"\0") if line)
        shown = (
            e
            for e in entries
            if e["name"] > after
            and e["name"] not in (".ssh", ".cardhour")
            and not e["name"].startswith(_PARTIAL)
        )
        return sorted(shown, key=lambda entry: entry["name"])[:limit]

    def read(self, path: str, offset: int, most: int, version: str) -> bytes:
        file = quote(self._resolve(path))
        return self._run(
            f"dd if={file} iflag=skip_bytes,count_bytes skip={offset} "
            f"count={most} bs=1M status=none || exit\n"
            f"[[ $(find {file} -printf %s-%T@) == {quote(version)} ]] || "
            f"{{ echo 'It changed meanwhile' >&2; exit 1; }}",
            path,
        )

    def write(
        self, path: str, upload: str, offset: int, last: bool, executable: bool, data: bytes = b""
    ) -> None:
        """Pieces gather in a hidden file, which takes the name only when the last has come."""
        real = self._resolve(path, changing=True)
        target, partial = quote(real), quote(_partial(real, upload))
        finish = f"{f'chmod +x {partial} && ' * executable}mv -fT {partial} {target}" if last else ":"
        self._run(
            f"[[ ! -d {target} ]] || {{ echo 'It is a folder: name the file itself' >&2; exit 1; }}\n"
            f"mkdir -p {quote(posixpath.dirname(real))} || exit; size=$(stat -c %s {partial} 2>/dev/null)\n"
            f"(({offset} <= size)) || "
            f'{{ echo "Only ${{size:-0}} bytes have arrived: go on from there" >&2; exit 1; }}\n'
            f"truncate -s {offset} {partial} && cat >>{partial} && "
            f"[[ $(stat -c %s {partial}) == {offset + len(data)} ]]"
            f" && {finish}",
            path,
            data,
        )

    def delete(self, path: str, recursive: bool, upload: str | None = None) -> None:
        """A link is removed itself, not what it points to."""
        real = self._resolve(path, changing=True, follow=bool(upload))
        self._run(
            f"rm {'-r' if recursive else '-d'} -- {quote(_partial(real, upload) if upload else real)}", path
        )

    def _resolve(self, path: str, changing: bool = False, follow: bool = True) -> str:
        """Follow `..` and links first, then judge where that led. A relative path starts at home."""
        whole = path if path.startswith(("/", "~")) else f"~/{path}"
        folder, name = posixpath.split(whole.rstrip("/"))
        follow = follow or not folder or name in (".", "..")
        words = " ".join(map(shell_path, (whole if follow else folder, "~/.ssh", self._own, *self._roots)))
        found, keys, own, *roots = map(
            PurePosixPath,
            self._run(f"realpath -mz -- {words}", path).decode(errors="replace").split("\0")[:-1],
        )
        real = found if follow else found / name
        if not any(real.is_relative_to(root) for root in (*roots, own / "jobs")):
            raise Forbidden(
                f"{path} is outside the cluster's `file_roots` ({', '.join(self._roots) or 'none'})."
            )
        if real.is_relative_to(keys) or ".ssh" in real.parts:
            raise Forbidden("SSH keys are out of reach of this API.")
        if changing and any(kept.is_relative_to(real) for kept in (keys, own / "jobs", *roots)):
            raise Forbidden(f"{path} is, or holds, a folder that must stay. Name something inside it.")
        if real.is_relative_to(own) and real != own:
            area, *inside = real.relative_to(own).parts
            if area != "jobs" or inside[1:2] == [".cardhour"]:
                raise Forbidden(f"{path} is Cardhour's own, and may hold secrets.")
            if inside and not self._may_see_job(inside[0]):
                raise NotFound(f"{path} does not exist.")
        return str(real)

    def _run(self, text: str, path: str, stdin: bytes = b"") -> bytes:
        output = self._shell(f"export LC_ALL=C\n{text}", stdin)
        if output.status == 0:
            return output.data
        words = last_words(output.err).rpartition("': ")[2]
        if "No such file" in words:
            raise NotFound(f"{path} does not exist.")
        advice = " Delete it with recursive=true." if "not empty" in words else ""
        raise (Forbidden if re.search("denied|not permitted", words) else Conflict)(
            f"{path}: {words}.{advice}"
        )


def _partial(real: str, upload: str) -> str:
    return posixpath.join(posixpath.dirname(real), f"{_PARTIAL}{upload}")


def _entry(line: bytes) -> dict[str, Any]:
    kind, size, modified, mode, name = line.decode(errors="replace").split(" ", 4)
    return {
        "name": name,
        "type": _KINDS.get(kind, "other"),
        "size": int(size),
        "modified_at": rfc3339(float(modified)),
        "executable": kind == "f" and bool(int(mode, 8) & 0o100),
        "version": f"{size}-{modified}",
    }
