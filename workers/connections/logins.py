"""One kept connection for each login, with a few shells on it."""

import threading
import time
from collections.abc import Callable

from cardhour.errors import Unreachable
from cardhour.folders import runtime
from cardhour.jobs.model import Lane
from cardhour.schedulers import SCHEDULERS
from cardhour.schedulers.interface import Output, Scheduler
from cardhour.settings import Settings
from workers.connections.shells import Closed, KeptShell, open_local
from workers.connections.ssh import LoginRefused, Ssh

SHELL_SECONDS = 3600  # then it is replaced, so that a changed profile takes effect
MOST_QUESTIONS = 4  # with the lane's and the survey's shells, well under sshd's ten channels
REFUSED_SECONDS = 600

Observer = Callable[[Lane, str, Output | None, float], None]  # the command, its output if any, its time


class Connection:
    """Runs shell text as one login. Every command that Cardhour sends is safe to repeat."""

    def __init__(self, settings: Settings, lane: Lane, observer: Observer) -> None:
        self._lane, self._observer = lane, observer
        self._cluster = cluster = settings.clusters[lane.cluster]
        self._ssh = Ssh(cluster, cluster.login(lane.login)) if cluster.host else None
        logins = [c.login(name) for c in settings.clusters.values() for name in ("", *c.logins)]
        self._hidden = {
            name for login in logins for name in (login.passphrase_env, login.password_env) if name
        }
        self._idle: list[KeptShell] = []
        self._opening, self._preparing = threading.Lock(), threading.Lock()
        self._fault: tuple[float, Unreachable] | None = None
        self._refusals = 0
        self._scheduler: Scheduler | None = None
        self.questions = threading.BoundedSemaphore(MOST_QUESTIONS)

    def __call__(self, text: str, stdin: bytes = b"") -> Output:
        began, output = time.monotonic(), None
        try:
            try:
                output = self._run(text, stdin)
            except Closed:
                self._drop_idle()
                output = self._run(text, stdin)
        except Unreachable:
            self.close()  # a frozen connection does not end by itself
            raise
        finally:
            self._observer(self._lane, text, output, time.monotonic() - began)
        return output

    def scheduler(self, installation: str) -> Scheduler:
        with self._preparing:
            if (scheduler := self._scheduler) is None:
                cluster = self._cluster
                place = runtime.locate(
                    self, self._lane.cluster, installation, cluster.root, cluster.scheduler
                )
                runtime.install(self, place, cluster.scheduler)
                scheduler = SCHEDULERS[cluster.scheduler](self, place, cluster)
                scheduler.prepare()
                self._scheduler = scheduler
            return scheduler

    def check_again(self) -> None:
        """After a fault, make sure that the runtime is still there."""
        self._scheduler = None

    def close(self) -> None:
        self._drop_idle()
        if self._ssh:
            self._ssh.close()

    def _drop_idle(self) -> None:
        shells, self._idle = self._idle, []
        for shell in shells:
            shell.close()

    def _run(self, text: str, stdin: bytes) -> Output:
        try:
            shell = self._idle.pop()
        except IndexError:
            shell = self._open()
        output = shell.run(text, stdin)
        if time.monotonic() - shell.started < SHELL_SECONDS:
            self._idle.append(shell)
        else:
            shell.close()
        return output

    def _open(self) -> KeptShell:
        with self._opening:
            if self._fault and time.monotonic() < self._fault[0]:
                raise Unreachable(str(self._fault[1]))
            try:
                opened = self._ssh.open_shell() if self._ssh else open_local(self._hidden)
            except Closed:
                raise
            except Unreachable as error:
                refused = isinstance(error, LoginRefused)
                self._refusals += refused
                pause = REFUSED_SECONDS * min(self._refusals, 6) if refused else 1
                self._fault = (time.monotonic() + pause, error)
                raise
            self._refusals = 0
        return KeptShell(opened, self._cluster.command_seconds)
