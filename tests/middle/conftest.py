"""Tests on a real Redis, with no other process of Cardhour's and a clock that they set."""

import subprocess
import tempfile
import time
from pathlib import Path

import pytest
import redis
import time_machine

from cardhour.store import duties
from tests.rig import listening, until
from tests.rig.lab import Lab


@pytest.fixture(scope="session")
def redis_url():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # a socket's path must be short
        socket = Path(folder) / "redis.sock"
        command = ["redis-server", "--port", "0", "--unixsocket", socket, "--save", ""]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server:
            until(lambda: listening(socket))
            yield f"unix://{socket}"
            server.terminate()


@pytest.fixture
def make_lab(redis_url, tmp_path, monkeypatch):
    monkeypatch.setattr(duties, "LEASE_SECONDS", 600)  # no heartbeat renews a lease here
    redis.Redis.from_url(redis_url).flushall()
    made = []

    def make(**options):
        made.append(Lab(tmp_path, redis_url, **options))
        return made[-1]

    yield make
    for lab in made:
        lab.close()


@pytest.fixture
def lab(make_lab):
    return make_lab()


@pytest.fixture
def clock():
    """Cardhour's clock, which goes on ticking after `clock.shift(seconds)`. Redis keeps its own."""
    with time_machine.travel(time.time()) as traveller:
        yield traveller
