"""Moving a file or a log piece by piece."""

import time
from collections.abc import Callable

from workers.connections.logins import Connection

ANSWER_SECONDS = 3  # then the caller gets what there is, and asks for the rest


def in_pieces(connection: Connection, total: int, move: Callable[[int, int], int]) -> int:
    """`move(done, size)` moves a piece, and says how large it was. Returns how much was moved."""
    done, deadline = 0, time.monotonic() + ANSWER_SECONDS
    while True:
        size = min(total - done, connection.piece_bytes)
        moved = move(done, size)
        done += moved
        if done == total or moved < size or time.monotonic() > deadline:
            return done
