"""Files on this machine."""

import hashlib
import os
import stat
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from io import BufferedWriter
from pathlib import Path

from cardhour.errors import CardhourError
from cardhour.transfer.sides import Advance, Side, changed_meanwhile
from cardhour.trees import DIRECTORY, FILE, LINK, PARTIAL, Entry, Filled

READ_BYTES = 2**20


class Local(Side):
    def __init__(self, path: str | os.PathLike[str], skipped: Collection[str] = ()) -> None:
        self.path, self._skipped = os.fspath(path), skipped

    @property
    def name(self) -> str:
        return Path(self.path).resolve().name

    @property
    def address(self) -> str:
        return os.path.abspath(self.path)

    def describe(self) -> Entry | None:
        try:
            return _entry("", os.stat(self.path))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def children(self) -> list[str]:
        return sorted(os.listdir(self.path))

    def entries(self) -> list[Entry]:
        """A link to a file stands for that file."""
        found, folders = [], [""]
        while folders:
            folder = folders.pop()
            with os.scandir(self._whole(folder)) as items:
                for item in items:
                    if item.name in self._skipped or item.name.startswith(PARTIAL):
                        continue
                    found.append(_entry(folder + item.name, item.stat(follow_symlinks=item.is_file())))
                    if found[-1].type == DIRECTORY:
                        folders.append(f"{found[-1].path}/")
        return found

    def read_small(self, entries: Sequence[Entry]) -> Iterator[Filled]:
        for entry in entries:
            yield entry, self.read_large(entry, 0) if entry.type == FILE else ()

    def write_small(self, files: Iterable[Filled]) -> None:
        for entry, chunks in files:
            path = self._whole(entry.path)
            if entry.type == DIRECTORY:
                os.makedirs(path, exist_ok=True)
                os.chmod(path, entry.mode | 0o700)
            elif entry.type == LINK:
                os.symlink(entry.target, path)
            else:
                with self._opened(entry, os.O_TRUNC) as file:
                    file.writelines(chunks)
                self._finish(entry)

    def read_large(self, entry: Entry, offset: int) -> Iterator[bytes]:
        with open(self._whole(entry.path), "rb", buffering=0) as file:
            file.seek(offset)
            while offset < entry.size and (chunk := file.read(min(READ_BYTES, entry.size - offset))):
                offset += len(chunk)
                yield chunk
        if offset < entry.size:
            raise changed_meanwhile(self._whole(entry.path))

    def write_large(
        self, entry: Entry, read_from: Callable[[int], Iterator[bytes]], advance: Advance
    ) -> None:
        with self._opened(entry, os.O_APPEND) as file:
            offset = file.seek(0, os.SEEK_END)
            advance(offset)
            for chunk in read_from(offset):
                advance(file.write(chunk))
        self._finish(entry)

    def _partial(self, entry: Entry) -> str:
        folder, name = os.path.split(self._whole(entry.path))
        return os.path.join(folder, PARTIAL + version_name(name, entry))

    def _opened(self, entry: Entry, flag: int) -> BufferedWriter:
        partial = self._partial(entry)
        os.makedirs(os.path.dirname(partial) or ".", exist_ok=True)
        return open(os.open(partial, os.O_WRONLY | os.O_CREAT | flag, 0o600), "wb")

    def _finish(self, entry: Entry) -> None:
        partial = self._partial(entry)
        os.chmod(partial, entry.mode)
        if entry.modified:
            os.utime(partial, (entry.modified, entry.modified))
        os.replace(partial, self._whole(entry.path))


def version_name(path: str, entry: Entry) -> str:
    """The same for the same version of a file, so that only its own remains are resumed."""
    return hashlib.sha256(repr((path, entry.size, entry.modified)).encode()).hexdigest()[:20]


def check_name(path: str) -> None:
    try:
        path.encode()
    except UnicodeEncodeError as error:
        shown = os.fsencode(path).decode(errors="replace")
        raise CardhourError(
            f"The name {shown} is not UTF-8. Rename it, as with convmv, or leave it out."
        ) from error


def _entry(path: str, status: os.stat_result) -> Entry:
    check_name(path)
    mode = status.st_mode & 0o777
    if stat.S_ISREG(status.st_mode):
        return Entry(path, FILE, status.st_size, mode, modified=status.st_mtime)
    return Entry(path, DIRECTORY if stat.S_ISDIR(status.st_mode) else LINK, mode=mode)
