"""Files on a cluster, through the API."""

import io
import posixpath
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

import httpx
import msgspec

from cardhour import trees
from cardhour.calls import ApiError, Calls, Json
from cardhour.transfer.local import version_name
from cardhour.transfer.sides import Advance, Side, changed_meanwhile
from cardhour.trees import DIRECTORY, FILE, Entry, Filled

PART_BYTES = 16 * 2**20  # of a large file, in one request


class Remote(Side):
    def __init__(self, calls: Calls, route: str, path: str) -> None:
        """`route` is the files route of a cluster or of a job."""
        self._calls, self.route, self.path = calls, route, path

    @property
    def name(self) -> str:
        name = posixpath.basename(self.path.rstrip("/"))
        if name in ("", "~", ".", ".."):
            name = self.described()["name"]
        return name

    @property
    def address(self) -> str:
        return f"{self._calls.url}{self.route}:{posixpath.normpath(self.path)}"

    def describe(self) -> Entry | None:
        try:
            found = self.described()
        except ApiError as error:
            if error.status == 404 and "does not exist" in str(error):
                return None
            raise
        size = found["size"] if found["type"] == FILE else 0
        modified = float(found["version"].partition("-")[2])
        return Entry("", found["type"], size, found["mode"], modified=modified, version=found["version"])

    def children(self) -> list[str]:
        return [item["name"] for item in self.listed()]

    def entries(self) -> list[Entry]:
        found = msgspec.convert(list(self._calls.items(f"{self.route}/tree", path=self.path)), list[Entry])
        for entry in found:
            trees.check_path(entry.path)
        return found

    def listed(self) -> list[Json]:
        """As the API describes what it holds, or else itself."""
        if (own := self.described())["type"] != DIRECTORY:
            return [own]
        return list(self._calls.items(self.route, path=self.path, limit=1000))

    def described(self) -> Json:
        return self._calls.get(self.route, path=self.path, stat=True)

    def delete(self, recursive: bool) -> None:
        self._calls.call("DELETE", self.route, params={"path": self.path, "recursive": recursive})

    def read_small(self, entries: Sequence[Entry]) -> Iterator[Filled]:
        yield from ((entry, ()) for entry in entries if entry.type != FILE)
        left = {entry.path: entry for entry in entries if entry.type == FILE}
        while left:
            asked: Json = {"params": {"path": self.path}, "json": {"paths": list(left)}}
            with self._calls.streaming("POST", f"{self.route}/bundle", whole=True, **asked) as response:
                for sent, chunks in trees.read_bundle(io.BytesIO(response.content)):
                    entry = left.pop(sent.path)
                    if sent.size != entry.size:
                        raise changed_meanwhile(self._whole(entry.path))
                    yield entry, chunks

    def write_small(self, files: Iterable[Filled]) -> None:
        send_bundle(self._calls, f"{self.route}/bundle", files, path=self.path)

    def read_large(self, entry: Entry, offset: int) -> Iterator[bytes]:
        path = self._whole(entry.path)
        while offset < entry.size:
            headers = {"Range": f"bytes={offset}-{entry.size - 1}", "If-Range": f'"{entry.version}"'}
            with self._calls.streaming("GET", self.route, params={"path": path}, headers=headers) as response:
                if response.status_code != 206:
                    raise changed_meanwhile(path)
                try:
                    for piece in response.iter_raw():
                        offset += len(piece)
                        yield piece
                except httpx.TransportError:
                    time.sleep(0.2)

    def write_large(
        self, entry: Entry, read_from: Callable[[int], Iterator[bytes]], advance: Advance
    ) -> None:
        path = self._whole(entry.path)
        asked: dict[str, object] = {"path": path, "upload": version_name(path, entry)}
        offset = self._calls.get(self.route, **asked)["received"] if entry.size > trees.SMALL_BYTES else 0
        advance(offset)
        asked |= {"size": entry.size, "mode": entry.mode, "modified": entry.modified}
        source, is_complete = trees.as_file(read_from(offset)), False
        while not is_complete:
            part = source.read(PART_BYTES)
            is_complete = self._calls.call(
                "PUT", self.route, params=asked | {"offset": offset}, content=part
            )["complete"]
            offset += len(part)
            advance(len(part))


def send_bundle(calls: Calls, route: str, files: Iterable[Filled], **params: str) -> None:
    """Whole in memory, so that it can be sent again."""
    bundle = b"".join(trees.write_bundle(files))
    calls.call("PUT", route, params=params, content=bundle, headers={"Content-Type": trees.BUNDLE_TYPE})
