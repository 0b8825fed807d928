"""Real parts for tests and benchmarks to start: the Slurm testbed, sshd, Cardhour, a webhook receiver."""

import os
import random
import shutil
import socket
import time
from itertools import cycle

# Each test process goes through a range of its own, so a port that is not yet bound is not given twice.
_LOWEST = 10000 + 2500 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 8)
_SLOTS = cycle(random.SystemRandom().sample(range(_LOWEST, _LOWEST + 2500, 10), 250))


def until(condition, seconds=60, what=None):
    """The condition's first true value."""
    deadline, pause = time.monotonic() + seconds, 0.02
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what() if what else condition}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return value


def delete_at_once(folder):
    """A worker may put its own files back at any moment, which would trip a plain rmtree."""
    shutil.rmtree(folder.rename(folder.with_name("deleted")))


def free_port(count=1):
    """The first of `count` free ports, at most ten, below the range that the kernel hands to clients."""
    while True:
        first = next(_SLOTS)
        try:
            for port in range(first, first + count):
                socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        return first


def listening(place):
    """A port on loopback, or a socket's path. That exists a moment before it takes connections."""
    if isinstance(place, int):
        family, address = socket.AF_INET, ("127.0.0.1", place)
    else:
        family, address = socket.AF_UNIX, str(place)
    with socket.socket(family) as probe:
        return probe.connect_ex(address) == 0
