"""Files on a cluster, under the roots that its settings name."""

import posixpath
import re
from collections.abc import Callable
from pathlib import PurePosixPath
from shlex import quote

from cardhour.errors import Conflict, Forbidden, NotFound
from cardhour.questions import DeleteFile, DescribeFile, ListFolder, ReadFile, WriteFile
from cardhour.schedulers.interface import Scheduler, last_words
from cardhour.scripts.body import shell_path
from cardhour.units import rfc3339
from cardhour.views.files import File

_ENTRY = r"-printf '%y %s %T@ %m %f\0'"
_KINDS = {"f": "file", "d": "directory", "l": "link"}
_PARTIAL = ".cardhour-partial-"


class Files:
    def __init__(self, scheduler: Scheduler, may_see_job: Callable[[str], bool]) -> None:
        self._shell, self._may_see_job = scheduler.shell, may_see_job
        self._roots, self._own = scheduler.cluster.file_roots, scheduler.place.root

    def describe(self, question: DescribeFile) -> File:
        path = question.target.path
        real = self._resolve(path)
        if question.upload:
            real = _partial(real, question.upload)
        return _entry(self._run(f"find {quote(real)} -maxdepth 0 {_ENTRY}", path).rstrip(b"\0"))

    def list(self, question: ListFolder) -> list[File]:
        path = question.target.path
        found = self._run(f"find {quote(self._resolve(path))} -mindepth 1 -maxdepth 1 {_ENTRY}", path)
        entries = [_entry(line) for line in found.split(b"\0") if line]
        shown = [entry for entry in entries if entry.name > question.after and not _is_hidden(entry.name)]
        return sorted(shown, key=lambda entry: entry.name)[: question.most]

    def read(self, question: ReadFile) -> bytes:
        file = quote(self._resolve(question.target.path))
        return self._run(
            f"dd if={file} iflag=skip_bytes,count_bytes skip={question.offset} "
            f"count={question.most} bs=1M status=none || exit\n"
            f"[[ $(find {file} -printf %s-%T@) == {quote(question.version)} ]] || "
            f"{{ echo 'It changed meanwhile' >&2; exit 1; }}",
            question.target.path,
        )

    def write(self, question: WriteFile, data: bytes) -> None:
        """Pieces gather in a hidden file, which takes the name only when the last has come."""
        real, offset = self._resolve(question.target.path, changing=True), question.offset
        target, partial = quote(real), quote(_partial(real, question.upload))
        steps = [
            f"truncate -s {offset} {partial}",
            f"cat >>{partial}",
            f"[[ $(stat -c %s {partial}) == {offset + len(data)} ]]",
        ]
        if question.last and question.executable:
            steps.append(f"chmod +x {partial}")
        if question.last:
            steps.append(f"mv -fT {partial} {target}")
        self._run(
            f"[[ ! -d {target} ]] || {{ echo 'It is a folder: name the file itself' >&2; exit 1; }}\n"
            f"mkdir -p {quote(posixpath.dirname(real))} || exit; size=$(stat -c %s {partial} 2>/dev/null)\n"
            f"(({offset} <= size)) || "
            f'{{ echo "Only ${{size:-0}} bytes have arrived: go on from there" >&2; exit 1; }}\n'
            + " && ".join(steps),
            question.target.path,
            data,
        )

    def delete(self, question: DeleteFile) -> None:
        """A link is removed itself, not what it points to."""
        path = question.target.path
        real = self._resolve(path, changing=True, follow=bool(question.upload))
        if question.upload:
            real = _partial(real, question.upload)
        command = "rm -r" if question.recursive else "rm -d"
        self._run(f"{command} -- {quote(real)}", path)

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
        if re.search("denied|not permitted", words):
            raise Forbidden(f"{path}: {words}.")
        if "not empty" in words:
            raise Conflict(f"{path}: {words}. Delete it with recursive=true.")
        raise Conflict(f"{path}: {words}.")


def _is_hidden(name: str) -> bool:
    return name in (".ssh", ".cardhour") or name.startswith(_PARTIAL)


def _partial(real: str, upload: str) -> str:
    return posixpath.join(posixpath.dirname(real), f"{_PARTIAL}{upload}")


def _entry(line: bytes) -> File:
    kind, size, modified, mode, name = line.decode(errors="replace").split(" ", 4)
    return File(
        name=name,
        type=_KINDS.get(kind, "other"),
        size=int(size),
        modified_at=rfc3339(float(modified)),
        executable=kind == "f" and bool(int(mode, 8) & 0o100),
        version=f"{size}-{modified}",
    )
