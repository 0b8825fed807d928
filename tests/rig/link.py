"""A slow line to an SSH port: a relay on loopback that delays and rations what passes."""

import queue
import socket
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.rig import free_port, until
from tests.rig.service import ADMIN


class Wire:
    """One direction, which all connections share. Its buffer has no end, as is worst for latency."""

    def __init__(self):
        self.free_at, self.carried, self.lock = 0, 0, threading.Lock()

    def arrival(self, size, round_trip, rate):
        with self.lock:
            self.carried += size
            self.free_at = max(self.free_at, time.monotonic()) + size / rate
            return self.free_at + round_trip / 2


class SlowLink:
    def __init__(self, bed, round_trip=0.15, bytes_per_second=250_000, most_connections=None, port=None):
        self.bed, self.target, self.port = bed, port or bed.port, free_port()
        self.round_trip, self.bytes_per_second = round_trip, bytes_per_second
        self.most_connections, self.connections, self.open = most_connections, 0, set()
        self.up, self.down = Wire(), Wire()
        self._listener = socket.create_server(("127.0.0.1", self.port))
        threading.Thread(target=self._accept, daemon=True).start()

    def cluster(self, **more):
        known = Path(self.bed.dir / f"ssh/known_hosts-{self.port}")
        known.write_text(f"[127.0.0.1]:{self.port} {(self.bed.dir / 'ssh/host_key.pub').read_text()}")
        return self.bed.cluster(port=self.port, known_hosts=str(known), **more)

    def cut(self):
        for end in list(self.open):
            _hang_up(end)

    def close(self):
        _hang_up(self._listener)
        self.cut()
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                self.connections += 1
                try:
                    if len(self.open) == self.most_connections:
                        raise ConnectionRefusedError
                    far = socket.create_connection(("127.0.0.1", self.target))
                except OSError:
                    near.close()
                    continue
                self.open.add(near)
                for source, sink, wire in ((near, far, self.up), (far, near, self.down)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    under_way = queue.SimpleQueue()
                    threading.Thread(target=self._take, args=[source, wire, under_way], daemon=True).start()
                    threading.Thread(target=self._give, args=[sink, under_way], daemon=True).start()

    def _take(self, source, wire, under_way):
        with suppress(OSError):
            while data := source.recv(16384):
                under_way.put((wire.arrival(len(data), self.round_trip, self.bytes_per_second), data))
        self.open.discard(source)
        under_way.put(None)

    def _give(self, sink, under_way):
        with suppress(OSError):
            while packet := under_way.get():
                arrival, data = packet
                time.sleep(max(0, arrival - time.monotonic()))
                sink.sendall(data)
        _hang_up(sink)


@contextmanager
def transfers(service, *requests):
    """Keeps these going, and gives how many bytes each has received."""
    received, stop = [0] * len(requests), threading.Event()

    def fetch(number, route, params):
        with (
            service.as_token(ADMIN).stream("GET", route, params=params) as response,
            suppress(httpx.HTTPError),
        ):
            for piece in response.iter_raw():
                received[number] += len(piece) if response.is_success else 0
                if stop.is_set():
                    return

    for number, request in enumerate(requests):
        threading.Thread(target=fetch, args=[number, *request], daemon=True).start()
    try:
        until(lambda: all(received), what=lambda: received)
        yield received
    finally:
        stop.set()


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
