"""A stream of bytes between an API process and a worker, over Pub/Sub.

Each side sends only so much more than the other has passed on, so Redis never holds more than that.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from redis import RedisError

from cardhour.store.channels import Channels, Receive

WINDOW_BYTES = 4 * 2**20
QUIET_SECONDS = 2  # then it checks that the other side still listens
_DATA, _PASSED_ON, _END = b"d", b"p", b"e"


class Pipe:
    def __init__(self, channels: Channels, other: str, receive: Receive) -> None:
        self._channels, self._other, self._receive = channels, other, receive
        self._room, self._changed = WINDOW_BYTES, threading.Condition()
        self.is_open = True

    def send(self, data: bytes) -> None:
        """Raises BrokenPipeError."""
        with self._changed:
            self._changed.wait_for(lambda: self._room > 0 or not self.is_open)
            self._room -= len(data)
        self._publish(_DATA + data)

    def pieces(self) -> Iterator[bytes]:
        """Until either side has closed it. Somebody must be taking these, for `send` to get room back."""
        passed_on = 0
        with suppress(BrokenPipeError, RedisError):
            while self.is_open and (message := self._receive(QUIET_SECONDS)) != _END:
                if message is None or passed_on >= WINDOW_BYTES // 4:
                    self._publish(_PASSED_ON + str(passed_on).encode())
                    passed_on = 0
                if message and message.startswith(_DATA):
                    yield message[1:]
                    passed_on += len(message) - 1
                elif message:
                    with self._changed:
                        self._room += int(message[1:])
                        self._changed.notify_all()

    def close(self) -> None:
        with suppress(BrokenPipeError):
            self._publish(_END)
        with self._changed:
            self.is_open = False
            self._changed.notify_all()

    def _publish(self, message: bytes) -> None:
        try:
            if not (self.is_open and self._channels.send(self._other, message)):
                raise BrokenPipeError
        except RedisError as error:
            raise BrokenPipeError from error


@contextmanager
def opened(channels: Channels, name: str, in_worker: bool) -> Iterator[Pipe]:
    own, other = f"{name}:api", f"{name}:worker"
    if in_worker:
        own, other = other, own
    with channels.listening(own) as receive:
        pipe = Pipe(channels, other, receive)
        try:
            yield pipe
        finally:
            pipe.close()
