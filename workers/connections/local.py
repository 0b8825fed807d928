"""This machine, for a cluster with no `host`."""

import os
import signal
from collections.abc import Collection
from shlex import quote

from workers.connections.prompts import Answers
from workers.connections.shells import LOGIN, KeptShell, open_process
from workers.connections.transport import Transport

_JOB_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)


def hand_on_no_ignored_signals() -> None:
    """A shell cannot trap a signal that it inherits as ignored, so its job could not be warned or cancelled.

    A handler that does nothing is not inherited. Only the main thread may set one.
    """
    for number in _JOB_SIGNALS:
        if signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


class Local(Transport):
    """Its shells inherit none of the service's own secrets."""

    def __init__(self, hidden: Collection[str]) -> None:
        self._hidden = hidden

    @property
    def is_open(self) -> bool:
        return True

    def log_in(self, answers: Answers) -> None:
        """There is nothing to do."""

    def open_shell(self, seconds: float) -> KeptShell:
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("CARDHOUR_", "CELERY_")) and name not in self._hidden
        }
        # A profile may reset PATH; the tools that the service was started with stay in reach.
        preamble = f"PATH={quote(os.environ.get('PATH', ''))}:$PATH"
        return KeptShell(open_process(["bash", "-c", LOGIN], environment), seconds, preamble)

    def close(self) -> None:
        """Each shell is closed by itself."""
