"""Sending a snapshot to a cluster, as a layer on the nearest one that is there."""

import secrets
import tarfile
import time
from collections.abc import Generator, Iterable, Iterator
from itertools import islice

from cardhour import trees
from cardhour.code_sources import GONE, CodeSources
from cardhour.errors import Conflict, Gone, Unreachable
from cardhour.folders import disk, layers
from cardhour.jobs import lifecycle
from cardhour.jobs.needs import name_of
from cardhour.jobs.reasons import Reason
from cardhour.snapshots import Difference, Snapshot
from workers.connections.pieces import Gzipper
from workers.connections.sharing import Traffic
from workers.supplies.context import Supply

SLICE_BYTES = 32 * 1024  # a piece is no more than about this much too large
RESTOCKED_AT_ONCE = 200


class _BaseGone(Exception):
    pass


class _Unwritable(Exception):
    pass


def send(supply: Supply) -> Iterator[None]:
    try:
        snapshot = supply.store.snapshots.get(name_of(supply.need))
        if snapshot is None:
            raise Gone(GONE)
        yield from _place(supply, snapshot)
    except (Gone, Conflict) as error:
        words, now = str(error), time.time()
        supply.change(lambda job: lifecycle.reject(job, job.attempt, Reason.CODE_MISSING, words, now))
    except _Unwritable as error:
        supply.delay(Reason.CLUSTER_UNWRITABLE, f"{error} Free some space there; the job waits.")
    else:
        supply.store.snapshots.note_placed(supply.lane, snapshot)
        supply.change(lifecycle.need_met)


def _place(supply: Supply, snapshot: Snapshot) -> Iterator[None]:
    while True:
        base, change = supply.store.snapshots.nearest(supply.lane, snapshot)
        if base is snapshot:
            if layers.of_snapshot(supply.scheduler(Traffic.LIGHT), snapshot.owner, snapshot.id):
                return
        elif (yield from _send_layer(supply, snapshot, base.id if base else None, change)):
            return
        supply.store.snapshots.note_gone(supply.lane, snapshot.owner, [base.id] if base else [])


def _send_layer(
    supply: Supply, snapshot: Snapshot, base: str | None, change: Difference
) -> Generator[None, None, bool]:
    """False if the cluster no longer has the base."""
    yield from _restock(supply, snapshot, change)
    layer = _Layer(supply, snapshot, base)
    try:
        if change.removed:
            layer.append("removed", "".join(f"{path}\0" for path in change.removed).encode())
        gzipper = Gzipper(supply.worker.connections[supply.lane])
        for data in _archive(supply.store.blobs.read(snapshot.owner, change.changed)):
            gzipper.add(data)
            if gzipper.is_full:
                layer.append("part", gzipper.take())
                yield
        layer.append("part", gzipper.take(), then=layers.stacking(snapshot.id, layer.name, base))
    except _BaseGone:
        return False
    except _Unwritable:
        layers.discard(supply.scheduler(Traffic.LIGHT), snapshot.owner, layer.name)
        raise
    return True


def _restock(supply: Supply, snapshot: Snapshot, change: Difference) -> Iterator[None]:
    """Files that the store has let go are fetched from a cluster that has them."""
    worker, blobs = supply.worker, supply.store.blobs
    lacking = blobs.lacking(snapshot.owner, change.changed)
    files = CodeSources(worker.settings, worker.store, worker.messages).from_clusters(snapshot, lacking)
    try:
        for _ in range(0, len(lacking), RESTOCKED_AT_ONCE):
            blobs.put(snapshot.owner, islice(files, RESTOCKED_AT_ONCE))
            yield
    except Unreachable as error:
        supply.delay(Reason.SENDING_CODE, f"Its code must come from another cluster: {error}")
        raise


class _Layer:
    def __init__(self, supply: Supply, snapshot: Snapshot, base: str | None) -> None:
        self.name = f"{snapshot.id}-{secrets.token_hex(3)}"  # a worker that was paused writes to its own
        self._scheduler, self._owner, self._base = supply.scheduler(Traffic.PIECE), snapshot.owner, base
        self._sent: dict[str, int] = {}

    def append(self, ending: str, piece: bytes, then: str = "") -> None:
        offset = self._sent.get(ending, 0)
        text = layers.appending(
            self._scheduler, self._owner, f"{self.name}.{ending}", offset, len(piece), self._base
        )
        output = self._scheduler.shell(text + then, piece)
        if output.status == layers.BASE_GONE_STATUS:
            raise _BaseGone
        if output.status and output.err.strip():
            raise _Unwritable(f"{disk.unwritable(output.err).rstrip('.')}.")
        output.checked("Sending code")
        self._sent[ending] = offset + len(piece)


def _archive(files: Iterable[trees.Filled]) -> Iterator[bytes]:
    for entry, chunks in files:
        yield trees.tar_heading(entry)
        for chunk in chunks:
            yield from (chunk[start : start + SLICE_BYTES] for start in range(0, len(chunk), SLICE_BYTES))
        yield trees.tar_padding(entry)
    yield bytes(2 * tarfile.BLOCKSIZE)
