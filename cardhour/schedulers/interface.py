"""What Cardhour needs of a scheduler, over an injected function that runs shell text.

A scheduler's subpackage also holds `hooks.sh`, which the runtime reads: how to submit one
script on hold, and what a job can learn about itself.
"""

import copy
import gzip
import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Enum
from functools import lru_cache
from shlex import quote
from typing import ClassVar, NamedTuple, Protocol, Self

from cardhour.directives.dialect import Dialect, Option
from cardhour.errors import Unreachable
from cardhour.jobs.lifecycle import Instruction
from cardhour.jobs.model import Handle, Job
from cardhour.jobs.sighting import Sighting
from cardhour.settings import Cluster
from cardhour.survey import Survey

_TIMEOUT_STATUS = 124
_SIGNAL_STATUSES = range(129, 160)


class CommandFailed(Unreachable):
    """The login works, and a command that Cardhour needs did not."""


class Output(NamedTuple):
    status: int
    data: bytes
    err: str

    @property
    def out(self) -> str:
        return self.data.decode(errors="replace")

    def checked(self, doing: str) -> str:
        if self.status:
            raise CommandFailed(
                f"{doing} failed: {last_words(self.err or self.out) or f'status {self.status}'}"
            )
        return self.out


class Shell(Protocol):
    def __call__(self, text: str, stdin: bytes = b"") -> Output:
        """Run bash text in the login's environment. Raises Unreachable if it gets no whole output."""


class Place(NamedTuple):
    """Where things are, for one login on one cluster. Paths are absolute."""

    cluster: str
    installation: str
    user: str
    root: str
    runtime: str

    def folder(self, job_id: str) -> str:
        return f"{self.root}/jobs/{job_id}"

    @property
    def check(self) -> str:
        """Shell text that exits, with no words, if any of Cardhour's own files and folders is missing."""
        folders = " && ".join(f"-d {quote(self.root)}/{name}" for name in ("jobs", "news", "released"))
        return f"[[ -e {quote(self.runtime)}/run.sh && {folders} ]] || exit"

    @property
    def activity_file(self) -> str:
        """Every job overwrites it as it starts and ends. Running jobs know it by this path."""
        return f"{self.root}/news/{self.installation}-{self.cluster}"


class Mark(NamedTuple):
    """Tells our submissions from all others. For a pack, `job` is its first job."""

    installation: str
    job: str
    attempt: int
    nonce: str

    @classmethod
    def new(cls, installation: str, job: str, attempt: int, packed: bool) -> "Mark":
        nonce = secrets.token_hex(3)
        return cls(installation, job, attempt, f"p{nonce}" if packed else nonce)

    @staticmethod
    @lru_cache(maxsize=4096)  # the tasks of a pack share one
    def find(text: str) -> "Mark | None":
        match = re.search(r"cardhour-(\w+)-(\w+)-(\d+)-(\w+)(?:\.sh)?(?!\S)", text)
        return Mark(match[1], match[2], int(match[3]), match[4]) if match else None

    def is_on(self, job: Job) -> bool:
        """Whether this marks the job's present attempt."""
        if job.nonce not in (None, self.nonce):
            return False
        if job.pack_size:
            return self.packed and self.job.startswith(job.batch or job.id)
        return (self.job, self.attempt) == (job.id, job.attempt)

    @property
    def packed(self) -> bool:
        return self.nonce.startswith("p")

    def __str__(self) -> str:
        return "-".join(map(str, ("cardhour", *self)))


class Result(Enum):
    SUBMITTED = "submitted"
    REFUSED = "refused"  # for good
    FULL = "full"  # a limit that passes as the queue drains
    QUEUE_CLOSED = "queue closed"  # for now
    UNSURE = "unsure"  # a passing fault; a held job may exist
    UNEXPLAINED = "unexplained"  # words that are not known, as from a site's wrapper; a held job may exist
    UNWRITABLE = "unwritable"  # the cluster's disk took no files


class Outcome(NamedTuple):
    result: Result
    text: str  # the scheduler's id, or else the reason
    in_doubt: bool = False  # only the queue can say whether it made a job, and with what id

    def settled_by(self, mark: Mark, queue: Sequence[Sighting]) -> "Outcome":
        if not self.in_doubt:
            return self
        for seen in queue:
            if Mark.find(seen.mark or "") == mark:
                return Outcome(Result.SUBMITTED, seen.id)
        if self.result is Result.SUBMITTED:
            return Outcome(Result.UNEXPLAINED, f"It was given the id {self.text}, and is not in the queue.")
        return self


class Refusal(NamedTuple):
    sign: str
    result: Result
    advice: str = ""


class Scheduler(ABC):
    dialect: ClassVar[Dialect]
    probe: ClassVar[str]  # a command that only a machine with this scheduler has
    submitted: ClassVar[re.Pattern[str]]  # finds the id in the answer to a submission
    refusals: ClassVar[Sequence[Refusal]] = ()  # the first that matches counts
    exact_times: ClassVar[bool] = True  # else jobs' own records supply the seconds

    def __init__(self, shell: Shell, place: Place, cluster: Cluster) -> None:
        self.shell, self.place, self.cluster = shell, place, cluster

    @property
    def parallel_submits(self) -> int:
        return self.cluster.parallel_submits

    @property
    def bills_apart(self) -> bool:
        """Whether the site bills from records that may come to differ from what its queue showed."""
        return False

    @property
    def environment(self) -> str:
        """Shell text that must run before this scheduler's hooks submit anything."""
        return ""

    def over(self, shell: Shell) -> Self:
        """The same scheduler, with its commands run through another shell."""
        other = copy.copy(self)
        other.shell = shell
        return other

    def prepare(self) -> None:  # noqa: B027
        """Called once the runtime is in place, before anything else."""

    @abstractmethod
    def header(self, options: Sequence[Option], log: str | None) -> list[Option]:
        """The directives to submit with. With `log`, the scheduler's own messages go to that pattern."""

    def outcome(self, status: int, text: str) -> Outcome:
        found = self.submitted.findall(text)
        if found and status == 0:  # a wrapper may print numbers of its own
            return Outcome(Result.SUBMITTED, found[-1], in_doubt="\n" in text.strip())
        words = f"{self.dialect.title} said: {last_words(text) or 'nothing'}"
        if refusal := self._refusal(text):
            advised = f"{words.rstrip('.')}. {refusal.advice}".strip()
            return Outcome(refusal.result, advised, in_doubt=refusal.result is Result.UNSURE)
        was_cut_short = status == _TIMEOUT_STATUS or status in _SIGNAL_STATUSES
        return Outcome(Result.UNSURE if was_cut_short else Result.UNEXPLAINED, words, in_doubt=True)

    @abstractmethod
    def tell(self, instruction: Instruction, handles: Sequence[Handle]) -> dict[str, str]:
        """Release, hold or cancel. Returns the scheduler's words for each id that it refused.

        A job that is already past that is no fault. Raises Unreachable if the scheduler did not hear.
        """

    def _refusal(self, text: str) -> Refusal | None:
        return next(
            (refusal for refusal in self.refusals if re.search(refusal.sign, text, re.IGNORECASE)), None
        )

    def _refused_ids(
        self, command: str, complaints: Sequence[str], handles: Sequence[Handle]
    ) -> dict[str, str]:
        """Each complaint belongs to the ids that it names. If none names any, they belong to all."""
        words = last_words("\n".join(complaints))
        refusal = self._refusal("\n".join(complaints))
        if not words or (refusal and refusal.result is Result.UNSURE):
            raise CommandFailed(f"{command} failed: {words or 'it printed nothing'}")
        ids, refused = {handle.id for handle in handles}, {}
        for complaint in complaints:
            for named in ids.intersection(re.findall(r"(?<![\w.,\[-])[^\W_]+", complaint)):
                refused[named] = last_words(complaint)
        return refused or dict.fromkeys(ids, words)

    @abstractmethod
    def queue(self, watched: bool) -> list[Sighting]:
        """Every job of this login that the scheduler still lists, and with `watched` the watched ones."""

    @abstractmethod
    def history(self, ids: Sequence[str]) -> list[Sighting] | None:
        """Every run of these jobs, oldest first. None if accounting cannot be read."""

    def watched_since(self, since: int) -> list[Sighting] | None:
        """The runs of watched users and accounts from then on, where accounting can list them."""
        return []

    @abstractmethod
    def survey(self) -> Survey: ...

    @staticmethod
    def shown_id(handle: Handle) -> str:
        return handle.id if handle.index is None else f"{handle.id}_{handle.index}"

    @staticmethod
    @abstractmethod
    def attach(scheduler_id: str, entry: str) -> str:
        """The command that opens a terminal in a running job. `entry` is a script that enters its set-up."""


def compressed(shell: Shell, text: str, stdin: bytes = b"") -> Output:
    """Run a command whose output may be long. Listings shrink twentyfold, which a slow link needs."""
    output = shell(f'({text}\n) | gzip -1; exit "${{PIPESTATUS[0]}}"', stdin)
    if not output.data:
        raise CommandFailed(f"gzip failed: {last_words(output.err)}")
    return output._replace(data=gzip.decompress(output.data))


def last_words(text: str) -> str:
    """The end of a command's complaint, on one line. Banners come first and causes last."""
    return " ".join(" ".join(text.strip().splitlines()[-4:]).split())[-600:]


def sections(text: str) -> dict[str, str]:
    """Split output at lines of the form `@@ name`."""
    pieces = re.split(r"^@@ (\w+)\n", text, flags=re.MULTILINE)
    return dict(zip(pieces[1::2], pieces[2::2], strict=True))
