"""Moving a file or a log piece by piece."""

import time
import zlib
from collections.abc import Callable

from workers.connections.logins import Connection

ANSWER_SECONDS = 3  # then the caller gets what there is, and asks for the rest
FAST_PIECE_BYTES = 2**20
MOST_UNPACKED_BYTES = 32 * 2**20
_GZIP = 31


def in_pieces(connection: Connection, total: int, move: Callable[[int, int], int]) -> int:
    """`move(done, size)` moves a piece, and says how large it was. Returns how much was moved."""
    done, deadline = 0, time.monotonic() + ANSWER_SECONDS
    while True:
        size = min(total - done, connection.piece_bytes)
        moved = move(done, size)
        done += moved
        if done == total or moved < size or time.monotonic() > deadline:
            return done


class Gzipper:
    """Gathers bytes until they make a piece once they are compressed."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._begin(level=1)

    @property
    def is_full(self) -> bool:
        return len(self._packed) >= self._connection.piece_bytes or self._size >= MOST_UNPACKED_BYTES

    def add(self, data: bytes) -> None:
        self._packed += self._compressor.compress(data)
        self._size += len(data)

    def take(self) -> bytes:
        piece = bytes(self._packed + self._compressor.flush())
        # On a fast link, trying to compress what does not shrink takes longer than sending it.
        is_in_vain = len(piece) > 0.7 * self._size and self._connection.piece_bytes >= FAST_PIECE_BYTES
        self._begin(level=0 if is_in_vain else 1)
        return piece

    def _begin(self, level: int) -> None:
        self._compressor, self._packed, self._size = zlib.compressobj(level, wbits=_GZIP), bytearray(), 0
