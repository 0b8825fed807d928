"""Files on a cluster."""

import posixpath
from functools import partial
from shlex import quote

from cardhour.questions import DeleteFile, DescribeFile, ListFolder, ReadFile, WriteFile
from cardhour.schedulers.commands import appending_piece, compressed, reading_piece
from cardhour.trees import PARTIAL, partial_beside
from cardhour.units import rfc3339
from cardhour.views.files import File
from workers.connections.logins import Connection
from workers.connections.pieces import in_pieces
from workers.connections.sharing import Traffic
from workers.questions.paths import Paths, run

LISTED_AT_ONCE = 2000
_ENTRY = r"-printf '%f/%y %s %T@ %m\0'"
KINDS = {"f": "file", "d": "directory", "l": "link"}


class Files:
    def __init__(self, connection: Connection, paths: Paths) -> None:
        self._connection, self._paths = connection, paths
        self._light, self._bulk = connection.shell_for(Traffic.LIGHT), connection.shell_for(Traffic.PIECE)

    def describe(self, question: DescribeFile) -> File:
        path, real = question.target.path, self._paths.real()
        if question.upload:
            real = partial_beside(real, question.upload)
        return _entry(run(self._light, f"find {quote(real)} -maxdepth 0 {_ENTRY}", path).rstrip(b"\0"))

    def listing(self, question: ListFolder) -> list[File]:
        path, after = question.target.path, question.after.encode()
        real = self._paths.real()
        shown: list[File] = []
        while len(shown) < question.most:
            lines = self._entries_after(real, after, path)
            entries = [entry for entry in map(_entry, lines) if not _is_hidden(entry.name)]
            if real == self._paths.jobs_folder:
                visible = self._paths.visible_jobs([entry.name for entry in entries])
                entries = [entry for entry in entries if entry.name in visible]
            elif real == self._paths.uploads_folder:
                entries = [entry for entry in entries if self._paths.allows(f"{real}/{entry.name}")]
            shown += entries
            if len(lines) < LISTED_AT_ONCE:
                break
            after = lines[-1].partition(b"/")[0]
        return shown[: question.most]

    def read(self, question: ReadFile) -> bytes:
        """On a slow link, less than was asked for."""
        file, pieces = quote(self._paths.real()), []

        def read_piece(done: int, size: int) -> int:
            text = (
                f"{reading_piece(file, question.offset + done, size)} || exit\n"
                f"[[ $(find {file} -printf %s-%T@) == {quote(question.version)} ]] || "
                f"{{ echo 'It changed meanwhile' >&2; exit 1; }}"
            )
            pieces.append(run(self._bulk, text, question.target.path))
            return len(pieces[-1])

        in_pieces(self._connection, question.most, read_piece)
        return b"".join(pieces)

    def write(self, question: WriteFile, data: bytes) -> int:
        """Pieces gather in a hidden file, which takes the name only when the last has come."""
        real = self._paths.real(changing=True)

        def write_piece(done: int, size: int) -> int:
            text = _appending(real, question, question.offset + done, size, last=done + size == len(data))
            run(self._bulk, text, question.target.path, data[done : done + size])
            return size

        return in_pieces(self._connection, len(data), write_piece)

    def delete(self, question: DeleteFile) -> None:
        path = question.target.path
        real = self._paths.real(changing=True)
        if question.upload:
            real = partial_beside(real, question.upload)
        command = "rm -r" if question.recursive else "rm -d"
        run(self._light, f"{command} -- {quote(real)}", path)

    def _entries_after(self, folder: str, after: bytes, path: str) -> list[bytes]:
        """The input is a made-up entry, which sorts just after that name, and marks where to begin."""
        text = (
            f"[[ -r {quote(folder)} ]] || {{ echo 'Permission denied' >&2; exit 1; }}\n"
            f"{{ cat; find {quote(folder)} -mindepth 1 -maxdepth 1 {_ENTRY}; }} | sort -z -t/ -k1,1 -k2 |\n"
            f"sed -z '0,/\\/~$/d' | sed -z {LISTED_AT_ONCE}q"
        )
        listed = run(partial(compressed, self._bulk), text, path, after.partition(b"/")[0] + b"/~\0")
        return listed.split(b"\0")[:-1]


def _appending(real: str, question: WriteFile, offset: int, size: int, last: bool) -> str:
    target, hidden = quote(real), quote(partial_beside(real, question.upload))
    steps = [
        ":" if question.mode is None else "umask 077",  # until it has that mode
        appending_piece(hidden, offset, size),
    ]
    if last and question.last:
        # With -c, neither this nor touch makes the file again after another try has renamed it.
        steps.append(f"truncate -c -s '<{offset + size}' {hidden}")
        if question.mode is not None:
            steps.append(f"chmod {question.mode:o} {hidden}")
        elif question.executable:
            steps.append(f"chmod +x {hidden}")
        if question.modified is not None:
            steps.append(f"touch -c -m -d @{question.modified:.7f} {hidden}")
        steps.append(f"mv -fT {hidden} {target}")
    return (
        f"[[ ! -d {target} ]] || {{ echo 'It is a folder: name the file itself' >&2; exit 1; }}\n"
        f"mkdir -p {quote(posixpath.dirname(real))} || exit; size=$(stat -c %s {hidden} 2>/dev/null)\n"
        f"(({offset} <= size)) || "
        f'{{ echo "Only ${{size:-0}} bytes have arrived: go on from there" >&2; exit 1; }}\n'
        + " && ".join(steps)
    )


def _is_hidden(name: str) -> bool:
    return name in (".ssh", ".cardhour") or name.startswith(PARTIAL)


def _entry(line: bytes) -> File:
    name, _, facts = line.decode(errors="replace").rpartition("/")
    kind, size, modified, mode = facts.split()
    return File(
        name=name,
        type=KINDS.get(kind, "other"),
        size=int(size),
        modified_at=rfc3339(float(modified)),
        executable=kind == "f" and bool(int(mode, 8) & 0o100),
        version=f"{size}-{modified}",
        mode=int(mode, 8) & 0o777,
    )
