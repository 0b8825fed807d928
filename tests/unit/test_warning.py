"""Which processes hear a job's warning."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import cardhour

WARN = Path(cardhour.__file__).parent / "folders/runtime/warn.sh"
# Each process says when it is ready, and lives until its input ends.
START = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
def listen():
    signal.signal(signal.SIGUSR1, lambda *_: os.write(1, b"warned\\n"))
def linger(read=os.read, write=os.write):
    write(1, b"ready\\n")
    read(0, 1)
"""
EXITING_WITH_A_LOADER = """
listen()
if not os.fork():
    linger()
    sys.exit()
class SlowToFree:
    def __del__(self, linger=linger):
        linger()
model = SlowToFree()
"""
FORKING_A_TRAINER = """
signal.signal(signal.SIGINT, {on_interrupt})
if not os.fork():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    listen()
linger()
"""


def heard_by(program, mark):
    command, environment = [sys.executable, "-c", START + program], os.environ | {"CARDHOUR_RUN": str(mark)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as job:
        assert [job.stdout.readline(), job.stdout.readline()] == [b"ready\n"] * 2
        subprocess.run(["bash", WARN, "USR1", f"CARDHOUR_RUN={mark}"], check=True)
        job.stdin.close()
        return job.stdout.read().count(b"warned"), job.wait()


def test_the_loader_of_a_program_that_is_exiting_is_not_warned(tmp_path):
    assert heard_by(EXITING_WITH_A_LOADER, tmp_path) == (0, 0)


@pytest.mark.parametrize("on_interrupt", ["signal.default_int_handler", "signal.SIG_IGN"])
def test_a_forked_trainer_with_a_handler_of_its_own_is_warned(tmp_path, on_interrupt):
    assert heard_by(FORKING_A_TRAINER.format(on_interrupt=on_interrupt), tmp_path) == (1, 0)
