"""What the API, which holds no SSH key, may ask of a worker, and the form of the answer.

To add a question, declare it with the type of its result, add it to `AnyQuestion`, and answer it in
`workers/questions/answering.py`.
"""

from typing import Generic, NoReturn, TypeVar, get_args

import msgspec
from msgspec import Struct

from cardhour import errors
from cardhour.folders.logs import Log, LogPiece
from cardhour.folders.records import GpuSample
from cardhour.jobs.model import Lane
from cardhour.store.tokens import Token
from cardhour.trees import Entry
from cardhour.views.files import File, Leftover
from cardhour.views.logins import Login

R = TypeVar("R")
_ERRORS = (
    errors.Conflict,
    errors.Forbidden,
    errors.Gone,
    errors.NotFound,
    errors.TooLarge,
    errors.TooMany,
    errors.Unreachable,
)


class Result(Struct, frozen=True, tag=True):
    packed: bytes


class Failure(Struct, frozen=True, tag=True):
    kind: str
    message: str

    @classmethod
    def of(cls, error: errors.CardhourError) -> "Failure":
        kind = next((kind for kind in _ERRORS if isinstance(error, kind)), errors.CardhourError)
        return cls(kind.__name__, str(error))

    def raise_again(self) -> NoReturn:
        kind = next((kind for kind in _ERRORS if kind.__name__ == self.kind), errors.CardhourError)
        raise kind(self.message)


class SendData(Struct, frozen=True, tag=True):
    """No answer yet: the worker is now listening for the bytes that go with the question."""


Answer = Result | Failure


class Question(Struct, Generic[R], frozen=True, tag=True):
    def result(self, value: R) -> Result:
        return Result(msgspec.msgpack.encode(value))

    def read(self, answer: Answer) -> R:
        """The result, or else raises the worker's error."""
        if isinstance(answer, Failure):
            answer.raise_again()
        (declared,) = type(self).__orig_bases__  # type: ignore[attr-defined]
        value: R = msgspec.msgpack.decode(answer.packed, type=get_args(declared)[0])
        return value


class ReadLog(Question[LogPiece], frozen=True):
    """On a slow link, the result is shorter than was asked for."""

    log: Log
    offset: int  # a negative one counts from the end
    most: int
    last_lines: int | None = None  # in place of `offset`


class MeasureLogs(Question[list[int]], frozen=True):
    logs: tuple[Log, ...]


class ReadGpuSamples(Question[list[GpuSample]], frozen=True):
    job: str
    most: int  # of each host


class Target(Struct, frozen=True):
    """A path on a cluster, and who wants it."""

    path: str
    token: Token


class DescribeFile(Question[File], frozen=True):
    target: Target
    upload: str | None = None  # describe what has arrived of it


class ListFolder(Question[list[File]], frozen=True):
    target: Target
    after: str
    most: int


class ReadFile(Question[bytes], frozen=True):
    """On a slow link, the result is shorter than was asked for."""

    target: Target
    offset: int
    most: int
    version: str


class WriteFile(Question[int], frozen=True):
    """Comes with bytes. The result says how many of them were written: on a slow link, not all."""

    target: Target
    upload: str
    offset: int
    last: bool
    executable: bool
    mode: int | None = None
    modified: float | None = None


class TreePage(Struct, frozen=True):
    entries: list[Entry]
    next: int | None


class ListTree(Question[TreePage], frozen=True):
    target: Target
    start: int


class ReadFiles(Question[bytes], frozen=True):
    """The result is a bundle of the first few."""

    target: Target
    paths: tuple[str, ...]


class WriteFiles(Question[int], frozen=True):
    """Comes with a bundle. The result says how many of its entries were written: on a slow link, not all."""

    target: Target


class DeleteFile(Question[None], frozen=True):
    target: Target
    recursive: bool = False
    upload: str | None = None  # delete what has arrived of it


class ListLayers(Question[list[str]], frozen=True):
    """There are none unless the cluster has all of the snapshot."""

    owner: str
    snapshot: str


class ReadLayer(Question[bytes], frozen=True):
    """The result is a piece of it, and empty at its end."""

    owner: str
    layer: str
    offset: int


class ListOutputs(Question[list[Entry]], frozen=True):
    job: str


class ReadOutput(Question[bytes], frozen=True):
    """On a slow link, the result is shorter than was asked for."""

    job: str
    path: str
    offset: int
    most: int


class HasUpload(Question[bool], frozen=True):
    name: str


class NoteUpload(Question[None], frozen=True):
    name: str


class DiscardUpload(Question[None], frozen=True):
    name: str


class Clean(Question[list[Leftover]], frozen=True):
    token: Token
    removing: bool


class OpenTunnel(Question[None], frozen=True):
    """By the answer, the pipe leads to a relay on the job's node."""

    job: str
    purpose: str  # port or terminal
    pipe: str


class BeginLogin(Question[Login], frozen=True):
    pass


class AnswerPrompts(Question[Login], frozen=True):
    """Comes with the answers, as a JSON list."""

    login_id: str


AnyQuestion = (
    ReadLog
    | MeasureLogs
    | ReadGpuSamples
    | DescribeFile
    | ListFolder
    | ReadFile
    | WriteFile
    | ListTree
    | ReadFiles
    | WriteFiles
    | DeleteFile
    | ListLayers
    | ReadLayer
    | ListOutputs
    | ReadOutput
    | HasUpload
    | NoteUpload
    | DiscardUpload
    | Clean
    | OpenTunnel
    | BeginLogin
    | AnswerPrompts
)


class Envelope(Struct, frozen=True):
    lane: Lane
    question: AnyQuestion
    channel: str  # where the answer is awaited
    has_data: bool
