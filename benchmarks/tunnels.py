"""`cardhour forward`, beside `ssh -L` to the same server."""

import statistics
import subprocess

from benchmarks import median, report, timed
from tests.rig import free_port, listening, until
from tests.rig.service import ADMIN
from tests.rig.tunnels import SERVING, connected, laptop, running

MEGABYTES = 200


def round_trip(port):
    with connected(port) as connection:
        return median(lambda: (connection.sendall(b"x"), connection.recv(1)), 201) * 1000


def throughput(port):
    def read():
        with connected(port) as connection:
            connection.sendall(b"flood")
            left = MEGABYTES * 10**6
            while left > 0:
                left -= len(connection.recv(2**20))

    return MEGABYTES / timed(read)


def tunnel(service, bed):
    job_id, port = service.submit(**SERVING), free_port()
    with running(laptop(service, ADMIN), "forward", job_id) as near:
        *ssh, user = bed.ssh_command()
        forwarding = f"127.0.0.1:{port}:127.0.0.1:{int(service.client.logs(job_id))}"
        with subprocess.Popen([*ssh, "-N", "-L", forwarding, user]) as process:
            until(lambda: listening(port))
            ours, theirs = round_trip(near.port), round_trip(port)
            report(
                "A tunnel's round trip", f"{ours:.1f} ms; `ssh -L` {theirs:.1f} ms", "at most 10 ms longer"
            )
            rounds = [(throughput(near.port), throughput(port)) for _ in range(3)]
            ours, theirs = map(statistics.median, zip(*rounds, strict=True))
            measured = f"{ours:.0f} MB/s; `ssh -L` {theirs:.0f} MB/s; {ours / theirs:.2f} ×"
            report("… and its throughput", measured, "at least 0.25 ×")
            process.terminate()


MEASURES = (tunnel,)
