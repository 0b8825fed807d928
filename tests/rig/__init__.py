"""Real parts for tests and benchmarks to start: the Slurm testbed, sshd, Cardhour, a webhook receiver."""

import socket
import time


def until(condition, seconds=60, what=None):
    """The condition's first true value."""
    deadline, pause = time.monotonic() + seconds, 0.02
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what() if what else condition}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return value


def free_port(count=1):
    """The first of `count` free ports, below the range that the kernel hands to clients."""
    import random

    while True:
        first = random.SystemRandom().randrange(10000, 20000 - count)
        try:
            for port in range(first, first + count):
                socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        return first


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
