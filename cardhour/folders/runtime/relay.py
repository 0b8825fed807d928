"""The far end of a tunnel, on a job's first node: `relay.py JOB port|terminal`. It needs only Python 3.6.

Whatever the near end asks, it reaches only that job's own port, or a shell in that job's environment.
"""

import contextlib
import fcntl
import glob
import os
import pty
import signal
import socket
import struct
import sys
import termios
import time
import tty
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cardhour.folders.runtime import line as lines
else:
    import line as lines

PATIENCE_SECONDS = 20  # a job is running a moment before its program is
USE_SECONDS = 1
# These describe one task or one terminal, and the last would have a shell warned like the program.
_NOT_INHERITED = ("SLURM_", "SSH_", "PMI", "OMPI_", "SHLVL", "CARDHOUR_RUN")


class Job:
    """As its program sees things: that is the oldest of its processes that is not its script."""

    def __init__(self, job_id: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self._find(job_id):
            if time.monotonic() > deadline:
                sys.exit(f"Job {job_id} has no process on {socket.gethostname()}.")
            time.sleep(0.2)

    def _find(self, job_id: str) -> bool:
        found = []
        for process in glob.glob("/proc/[0-9]*"):
            with contextlib.suppress(OSError):
                pairs = (os.fsdecode(pair).partition("=") for pair in _read(process, "environ").split(b"\0"))
                variables = {name: value for name, _, value in pairs if name}
                if variables.get("CARDHOUR_JOB_ID") == job_id:
                    is_script = any(name in _read(process, "cmdline") for name in (b"/job.sh", b"/setup.sh"))
                    started = int(_read(process, "stat").rpartition(b")")[2].split()[19])
                    rank = ("CARDHOUR_RUN" not in variables, is_script, started, process)
                    found.append((rank, variables, os.readlink(f"{process}/cwd")))
        if found:
            _, self.variables, self.folder = min(found, key=lambda process: process[0])
        return bool(found)


def _read(process: str, name: str) -> bytes:
    with open(f"{process}/{name}", "rb") as file:
        return file.read()


class Terminal(lines.End):
    def __init__(self, job: Job, size: int, line: lines.Line, stream_id: int) -> None:
        self._line, self._stream_id = line, stream_id
        self._child, self._file = pty.fork()
        if not self._child:
            _become_shell(job, size)
        self._used = f"{job.variables['CARDHOUR_JOB_DIR']}/.cardhour/used"
        lines.in_background(self._note_use)

    def resize(self, size: int) -> None:
        _resize(self._file, size)

    def read(self, most: int) -> bytes:
        try:
            return os.read(self._file, most)
        except OSError:  # the shell has ended
            status = os.waitpid(self._child, 0)[1]
            code = os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)
            self._line.tell(lines.STATUS, self._stream_id, code)
            return b""

    def write(self, data: bytes) -> None:
        _write_all(self._file, data)

    def finish(self) -> None:
        """As when a terminal's window is closed."""
        os.killpg(self._child, signal.SIGHUP)

    def close(self) -> None:
        os.close(self._file)

    def _note_use(self) -> None:
        """For `sample.sh`."""
        while True:
            with contextlib.suppress(OSError), open(self._used, "w") as file:
                print(int(time.time()), file=file)
            time.sleep(USE_SECONDS)


def _become_shell(job: Job, size: int) -> None:
    _resize(0, size)
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGPIPE, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    own = {name: value for name, value in job.variables.items() if not _is_left_out(name)}
    variables = {**os.environ, **own, "TERM": "xterm-256color"}
    shell = variables.get("SHELL", "/bin/bash")
    with contextlib.suppress(OSError):
        os.chdir(job.folder)
    os.execve(shell, [shell, "-i"], variables)


def _is_left_out(name: str) -> bool:
    return name.startswith(_NOT_INHERITED) and name != "CARDHOUR_RUNTIME"


def _resize(file: int, size: int) -> None:
    fcntl.ioctl(file, termios.TIOCSWINSZ, struct.pack("HHHH", size >> 16, size & 0xFFFF, 0, 0))


def _write_all(file: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(file, rest) :]


def _connect(port: int) -> socket.socket:
    """Most servers listen on loopback or on every address; a few only on the node's own."""
    for host in ("127.0.0.1", "::1", socket.gethostname()):
        with contextlib.suppress(OSError):
            connection = socket.create_connection((host, port), timeout=2)
            connection.settimeout(None)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return connection
    raise ConnectionRefusedError


def main(job_id: str, purpose: str) -> None:
    job, terminals = Job(job_id), {}
    if os.isatty(1):  # as under `srun --unbuffered`
        tty.setraw(1)
    _write_all(1, lines.GREETING)
    line = lines.Line(lambda data: _write_all(1, data))

    def hear(kind: int, stream_id: int, number: int) -> None:
        try:
            if kind == lines.OPEN and purpose == "port":
                line.join(stream_id, lines.End(_connect(int(job.variables["CARDHOUR_PORT"]))))
            elif kind == lines.OPEN:
                terminals[stream_id] = Terminal(job, number, line, stream_id)
                line.join(stream_id, terminals[stream_id])
            elif stream_id in terminals:
                terminals[stream_id].resize(number)
        except OSError:
            line.tell(lines.RESET, stream_id)

    line.run(lambda: os.read(0, 2**20), hear)


if __name__ == "__main__":
    main(*sys.argv[1:])
