"""One end of a copy: a path on this machine, on a cluster, or in a job's working folder."""

import copy
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Self

from cardhour.errors import CardhourError
from cardhour.trees import Entry, Filled

Advance = Callable[[int], object]  # is told of bytes as they pass


class Side(ABC):
    """Entries' paths start from `path`. One that is empty stands for `path` itself."""

    path: str

    @property
    @abstractmethod
    def name(self) -> str:
        """What a copy of it is called inside a folder."""

    @property
    @abstractmethod
    def address(self) -> str:
        """The same for the same place, whenever it is asked."""

    def at(self, path: str) -> Self:
        other = copy.copy(self)
        other.path = path
        return other

    def inside(self, name: str) -> Self:
        return self.at(self._whole(name))

    @abstractmethod
    def describe(self) -> Entry | None:
        """None if there is nothing. Links are followed."""

    @abstractmethod
    def children(self) -> list[str]: ...

    @abstractmethod
    def entries(self) -> list[Entry]:
        """All that a folder holds, at any depth."""

    @abstractmethod
    def read_small(self, entries: Sequence[Entry]) -> Iterator[Filled]: ...

    @abstractmethod
    def write_small(self, files: Iterable[Filled]) -> None:
        """Folders too."""

    @abstractmethod
    def read_large(self, entry: Entry, offset: int) -> Iterator[bytes]: ...

    @abstractmethod
    def write_large(
        self, entry: Entry, read_from: Callable[[int], Iterator[bytes]], advance: Advance
    ) -> None:
        """It goes on from wherever an earlier try at the same version of the file stopped."""

    def _whole(self, path: str) -> str:
        return posixpath.join(self.path, path) if path else self.path


def changed_meanwhile(path: object) -> CardhourError:
    return CardhourError(f"{path} changed while it was being copied. Copy it again.")
