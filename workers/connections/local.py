"""This machine, for a cluster with no `host`."""

import os
from collections.abc import Collection
from shlex import quote

from workers.connections.prompts import Answers
from workers.connections.shells import LOGIN, KeptShell, open_process
from workers.connections.transport import Transport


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
