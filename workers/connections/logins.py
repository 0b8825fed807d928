"""One kept connection for each login, with a few shells on it."""

import threading
import time
from collections.abc import Callable
from functools import partial

from cardhour.errors import Unreachable
from cardhour.folders import runtime
from cardhour.jobs.model import Lane
from cardhour.schedulers import SCHEDULERS
from cardhour.schedulers.commands import Output, Shell
from cardhour.schedulers.interface import Scheduler
from cardhour.settings import Settings
from workers.connections.sharing import MOST_CHANNELS, Rota, Traffic
from workers.connections.shells import Closed, KeptShell, Opened, open_local
from workers.connections.ssh import LoginRefused, NoChannel, Ssh

SHELL_SECONDS = 3600  # then it is replaced, so that a changed profile takes effect
REFUSED_SECONDS = 600
CHANNEL_WAIT_SECONDS = 10  # a server frees a closed shell's channel only once its processes have gone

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
        self._rota = Rota()
        self._shells: set[KeptShell] = set()
        self._idle: list[KeptShell] = []
        self._opening, self._preparing = threading.Lock(), threading.Lock()
        self._fault: Unreachable | None = None
        self._fault_until = 0.0
        self._refusals = 0
        self._scheduler: Scheduler | None = None

    def __call__(self, text: str, stdin: bytes = b"", traffic: Traffic = Traffic.CONTROL) -> Output:
        began, output = time.monotonic(), None
        try:
            try:
                output = self._run(text, stdin, traffic)
            except Closed:
                self._drop_idle()
                output = self._run(text, stdin, traffic)
        except Unreachable:
            if traffic is Traffic.CONTROL:  # one file that hangs is no reason to cut everybody off
                self.close()  # a frozen connection does not end by itself
            raise
        finally:
            self._observer(self._lane, text, output, time.monotonic() - began)
        return output

    def shell_for(self, traffic: Traffic) -> Shell:
        return partial(self, traffic=traffic)

    @property
    def piece_bytes(self) -> int:
        """How much of a file or a log one command should move."""
        return self._rota.piece_bytes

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

    def mend(self, installation: str) -> bool:
        """Put back whatever is missing of Cardhour's own files and folders. False if nothing was."""
        scheduler = self.scheduler(installation)
        if not runtime.install(self, scheduler.place, self._cluster.scheduler):
            return False
        scheduler.prepare()
        return True

    def check_again(self) -> None:
        """After a fault, make sure that the runtime is still there."""
        self._scheduler = None

    def close(self) -> None:
        self._drop_idle()
        self._rota.channels = MOST_CHANNELS
        if self._ssh:
            self._ssh.close()

    def _drop_idle(self) -> None:
        shells, self._idle = self._idle, []
        for shell in shells:
            self._discard(shell)

    def _discard(self, shell: KeptShell) -> None:
        self._shells.discard(shell)
        shell.close()

    def _run(self, text: str, stdin: bytes, traffic: Traffic) -> Output:
        while True:
            with self._rota.turn(traffic):
                if shell := self._take_shell():
                    return self._run_in(shell, text, stdin)

    def _run_in(self, shell: KeptShell, text: str, stdin: bytes) -> Output:
        began = time.monotonic()
        try:
            output = shell.run(text, stdin)
        except BaseException:
            self._discard(shell)
            raise
        self._rota.learn(len(stdin) + len(output.data), time.monotonic() - began)
        if time.monotonic() - shell.started < SHELL_SECONDS:
            self._idle.append(shell)
        else:
            self._discard(shell)
            self._rota.channels = MOST_CHANNELS  # the server may allow more by now
        return output

    def _take_shell(self) -> KeptShell | None:
        """None if the server allows no further channel. The rota then keeps to those that there are."""
        if shell := self._idle_shell():
            return shell
        with self._opening:
            deadline = time.monotonic() + CHANNEL_WAIT_SECONDS
            while not (shell := self._idle_shell()):
                try:
                    shell = KeptShell(self._open(), self._cluster.command_seconds)
                except NoChannel:
                    if self._shells:
                        self._rota.channels = len(self._shells)
                        return None
                    if time.monotonic() > deadline:
                        raise
                    time.sleep(0.2)
                else:
                    self._shells.add(shell)
                    break
        return shell

    def _idle_shell(self) -> KeptShell | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def _open(self) -> Opened:
        if time.monotonic() < self._fault_until:
            raise Unreachable(str(self._fault))
        try:
            opened = self._ssh.open_shell() if self._ssh else open_local(self._hidden)
        except (Closed, NoChannel):
            raise
        except LoginRefused as error:
            self._refusals += 1
            self._fault, self._fault_until = (
                error,
                time.monotonic() + REFUSED_SECONDS * min(self._refusals, 6),
            )
            raise
        except Unreachable as error:
            self._fault, self._fault_until = error, time.monotonic() + 1
            raise
        self._refusals = 0
        return opened
