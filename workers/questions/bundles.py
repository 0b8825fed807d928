"""Many small files at once: listing a tree, and moving them as archives, a piece at a time."""

import io
import posixpath
import tarfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from shlex import quote

from msgspec.structs import replace

from cardhour import trees
from cardhour.errors import Conflict
from cardhour.questions import ListTree, ReadFiles, TreePage
from cardhour.schedulers.commands import compressed
from cardhour.trees import DIRECTORY, FILE, PARTIAL, Entry, Filled
from workers.connections.logins import Connection
from workers.connections.pieces import ANSWER_SECONDS, Gzipper
from workers.connections.sharing import Traffic
from workers.questions.files import KINDS
from workers.questions.paths import Paths, run

LISTED_AT_ONCE = 20_000


class Bundles:
    def __init__(self, connection: Connection, paths: Paths) -> None:
        self._connection, self._paths = connection, paths
        self._bulk = connection.shell_for(Traffic.PIECE)

    def listing(self, question: ListTree) -> TreePage:
        real, first = self._paths.real(), question.start + 1
        text = (
            f"set -o pipefail; cd {quote(real)} || exit\n"
            f"find . -mindepth 1 \\( -name .ssh -o -name .cardhour -o -name '{PARTIAL}*' \\) -prune -o "
            r"-printf '%P/%y %s %T@ %m\0' | sort -z | "
            f"sed -z '{first},{question.start + LISTED_AT_ONCE}!d'"
        )
        lines = run(partial(compressed, self._bulk), text, self._paths.shown).split(b"\0")[:-1]
        entries = [entry for entry in map(_entry, lines) if self._paths.allows(f"{real}/{entry.path}")]
        return TreePage(entries, question.start + len(lines) if len(lines) == LISTED_AT_ONCE else None)

    def read(self, question: ReadFiles) -> bytes:
        """A bundle of the first few. On a slow link, that is not all."""
        wanted = dict(zip(self._real_paths(question.paths, changing=False), question.paths, strict=True))
        return b"".join(trees.write_bundle(self._read(wanted)))

    def write(self, bundle: bytes) -> int:
        """Returns how many of its first entries were written. Each file appears whole, or not at all."""
        files = [(entry, b"".join(chunks)) for entry, chunks in trees.read_bundle(io.BytesIO(bundle))]
        reals = self._real_paths([entry.path for entry, _ in files], changing=True)
        done, deadline = 0, time.monotonic() + ANSWER_SECONDS
        gzipper = Gzipper(self._connection)
        while done < len(files) and time.monotonic() < deadline:
            folders: dict[str, int] = {}  # in the archive, each has only a number
            modes = []
            while done < len(files) and not gzipper.is_full:
                (entry, data), (folder, name) = files[done], posixpath.split(reals[done])
                if entry.type == DIRECTORY:
                    modes.append((reals[done], entry.mode | 0o700))
                else:
                    flat = replace(entry, path=f"{folders.setdefault(folder, len(folders))}/{name}")
                    gzipper.add(trees.tar_heading(flat) + data + trees.tar_padding(entry))
                done += 1
            gzipper.add(bytes(2 * tarfile.BLOCKSIZE))
            text = _unpacking(self._paths.real(), list(folders), modes)
            run(self._bulk, text, self._paths.shown, gzipper.take())
        return done

    def _real_paths(self, paths: Sequence[str], changing: bool) -> list[str]:
        splits = [posixpath.split(path) for path in paths]
        folders = list({folder for folder, _ in splits})
        real_folders = dict(zip(folders, self._paths.real_folders(folders), strict=True))
        reals = [posixpath.join(real_folders[folder], name).rstrip("/") for folder, name in splits]
        for real in reals:
            self._paths.judge(real, changing)
        return reals

    def _read(self, wanted: dict[str, str]) -> Iterator[Filled]:
        """`wanted` has, for each real path, the one that was asked for."""
        left, size, deadline = list(wanted), 0, time.monotonic() + ANSWER_SECONDS
        while left and size < trees.BUNDLE_BYTES and time.monotonic() < deadline:
            listed = "".join(f"{real}\0" for real in left).encode()
            text = _packing(self._connection.piece_bytes)
            archive = run(partial(compressed, self._bulk), text, self._paths.shown, listed)
            size += len(archive)
            with tarfile.open(fileobj=io.BytesIO(archive), encoding="utf-8") as tar:
                members = tar.getmembers()
            for real, member in zip(left, members, strict=False):
                if not member.isreg():
                    raise Conflict(f"{wanted[real]} is no small file. Download it by itself.")
                data = archive[member.offset_data : member.offset_data + member.size]
                yield Entry(wanted[real], FILE, member.size, member.mode & 0o777), [data]
            if not members:
                raise Conflict(f"{wanted[left[0]]} is no small file. Download it by itself.")
            left = left[len(members) :]


def _packing(most_bytes: int) -> str:
    """Of the files named on the standard input, as many as make a piece."""
    return f"""set -o pipefail; xargs -0 stat --printf '%s %n\\0' -- | {{
        total=0
        while IFS= read -r -d '' line && ((total < {most_bytes} && ${{line%% *}} <= {trees.SMALL_BYTES})); do
            total=$((total + ${{line%% *}} + 512)); printf '%s\\0' "${{line#* }}"
        done; cat >/dev/null
    }} | tar -cP --null --no-recursion --hard-dereference -T -"""


def _unpacking(top: str, folders: Sequence[str], modes: Sequence[tuple[str, int]]) -> str:
    """Files gather in a hidden folder, and are then renamed into theirs."""
    made = " ".join(map(quote, [top, *folders, *(path for path, _ in modes)]))
    lines = [f"set -e; shopt -s dotglob; mkdir -p -- {made}"]
    for mode in {mode for _, mode in modes}:
        lines.append(f"chmod {mode:o} -- {' '.join(quote(path) for path, own in modes if own == mode)}")
    lines += [
        f"""held=$(mktemp -d {quote(f"{top}/{PARTIAL}")}XXXXXX); trap 'rm -rf "$held"' EXIT; cd "$held\"""",
        "tar -xzpf - --no-same-owner --warning=no-timestamp",
        *(f"mv -f -t {quote(folder)} -- {number}/*" for number, folder in enumerate(folders)),
    ]
    return "\n".join(lines)


def _entry(line: bytes) -> Entry:
    path, _, facts = line.decode(errors="replace").rpartition("/")
    kind, size, modified, mode = facts.split()
    entry = Entry(path, KINDS.get(kind, "other"), mode=int(mode, 8) & 0o777)
    if entry.type != FILE:
        return entry
    return replace(entry, size=int(size), modified=float(modified), version=f"{size}-{modified}")
