"""Copying between any two sides. Run again, a copy skips what is there, and goes on where it stopped."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from cardhour import trees
from cardhour.calls import ApiError
from cardhour.errors import CardhourError
from cardhour.transfer import remembering
from cardhour.transfer.sides import Side
from cardhour.trees import DIRECTORY, FILE, Entry, Filled

SAME_MOMENT_SECONDS = 0.001


@dataclass
class Copied:
    files: int = 0
    bytes: int = 0
    unchanged: int = 0
    left_out: list[str] = field(default_factory=list)  # links, devices and the like


class Progress:
    """Hears how a transfer goes."""

    def expect(self, size: int) -> None:
        pass

    def advance(self, size: int) -> None:
        pass


def copy(sources: Sequence[Side], target: Side, progress: Progress) -> Copied:
    """As cp does: into `target` if that is a folder or ends in a slash, and else to it."""
    copied, found = Copied(), target.describe()
    is_folder = target.path.endswith("/") or bool(found and found.type == DIRECTORY)
    if len(sources) > 1 and found and found.type != DIRECTORY:
        raise CardhourError(f"{target.path} is no folder, so it cannot take several things.")
    if len(sources) == 1 and _is_own_copy(sources[0], target, exists=found is not None):
        is_folder = False
    destinations = [target.inside(one.name) if is_folder or sources[1:] else target for one in sources]
    _refuse_clash(sources, destinations)
    for source, destination in zip(sources, destinations, strict=True):
        mirror(source, destination, progress, copied)
    return copied


def mirror(source: Side, destination: Side, progress: Progress, copied: Copied) -> None:
    """Make `destination` hold all that `source` does. Nothing there is deleted."""
    top, there = source.describe(), destination.describe()
    if top is None:
        raise CardhourError(f"{source.path} does not exist.")
    wanted, present = [top], {"": there} if there else {}
    if top.type == DIRECTORY:
        wanted += source.entries()
        present |= {entry.path: entry for entry in (destination.entries() if there else ())}
    copied.left_out += [source.inside(e.path).path for e in wanted if e.type not in (FILE, DIRECTORY)]
    files = [entry for entry in wanted if entry.type == FILE]
    changed = [entry for entry in files if not _is_same(entry, present.get(entry.path))]
    folders = [entry for entry in wanted if entry.type == DIRECTORY and entry.path not in present]

    progress.expect(sum(entry.size for entry in changed))
    small = [entry for entry in changed if entry.path and entry.size <= trees.SMALL_BYTES]
    send_small(source, destination.write_small, [*folders, *small], progress)
    for entry in changed:
        if not entry.path or entry.size > trees.SMALL_BYTES:
            _send_large(source, destination, entry, progress)
    copied.files += len(changed)
    copied.bytes += sum(entry.size for entry in changed)
    copied.unchanged += len(files) - len(changed)


def send_small(
    source: Side, write: Callable[[Iterable[Filled]], None], entries: Sequence[Entry], progress: Progress
) -> None:
    for bundle in trees.in_bundles(entries):
        write(source.read_small(bundle))
        progress.advance(sum(entry.size for entry in bundle))


def _send_large(source: Side, destination: Side, entry: Entry, progress: Progress) -> None:
    """An earlier try, unanswered or interrupted, may give the file its name while this one is at it."""
    write = partial(destination.write_large, entry, partial(source.read_large, entry), progress.advance)
    try:
        write()
    except ApiError as error:
        if error.status not in (404, 409):
            raise
        if not _is_same(entry, destination.inside(entry.path).describe()):
            write()


def _is_own_copy(source: Side, target: Side, exists: bool) -> bool:
    """Whether this same command made `target`. Run again, it must not copy into what it made."""
    about = ("copy", source.address, target.address)
    if target.path.endswith("/"):
        return False
    if exists:
        return bool(remembering.recall(bool, *about))
    remembering.remember(True, *about)
    return True


def _refuse_clash(sources: Sequence[Side], destinations: Sequence[Side]) -> None:
    first_for: dict[str, Side] = {}
    for source, destination in zip(sources, destinations, strict=True):
        first = first_for.setdefault(destination.path, source)
        if first.address != source.address:
            raise CardhourError(f"{first.path} and {source.path} would both become {destination.path}.")


def _is_same(entry: Entry, there: Entry | None) -> bool:
    """By size, mode and time. Some file systems keep only whole seconds."""
    if there is None or (there.type, there.size, there.mode) != (entry.type, entry.size, entry.mode):
        return False
    if there.modified == int(there.modified):
        return there.modified == int(entry.modified)
    return abs(there.modified - entry.modified) < SAME_MOMENT_SECONDS
