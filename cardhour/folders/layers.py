"""The commands that keep snapshots on a cluster. `runtime/code.sh` has their layout."""

from shlex import quote

from cardhour.schedulers.commands import reading_piece
from cardhour.schedulers.interface import Scheduler

BASE_GONE_STATUS = 3


def of_snapshot(scheduler: Scheduler, owner: str, snapshot_id: str) -> list[str]:
    """The oldest first. There are none unless the cluster has them all."""
    place = scheduler.place
    text = (
        f"cd {quote(place.code_folder(owner))} || exit 0; source {quote(place.runtime)}/code.sh || exit\n"
        f"if has_code {snapshot_id}; then cat {snapshot_id}.layers; fi"
    )
    return scheduler.shell(text).checked("Looking for code").split()


def read(scheduler: Scheduler, owner: str, layer: str, offset: int, most: int) -> bytes:
    file = quote(f"{scheduler.place.code_folder(owner)}/{layer}.tar.gz")
    output = scheduler.shell(reading_piece(file, offset, most))
    output.checked("Reading code")
    return output.data


def appending(scheduler: Scheduler, owner: str, file: str, offset: int, size: int, base: str | None) -> str:
    """Takes a piece of the file on its standard input."""
    return "\n".join(
        [
            _entering(scheduler, owner),
            f"has_code {base} || exit {BASE_GONE_STATUS}" if base else "",
            f"truncate -c -s {offset} {file}; cat >>{file} || exit",
            f"[[ $(stat -c %s {file}) == {offset + size} ]] || exit",
        ]
    )


def stacking(snapshot_id: str, layer: str, base: str | None) -> str:
    """After the last piece."""
    return f"\nstack_layer {snapshot_id} {layer} {base or ''}"


def discard(scheduler: Scheduler, owner: str, layer: str) -> None:
    scheduler.shell(f"{_entering(scheduler, owner)}; rm -f {layer}.part {layer}.removed {layer}.list")


def _entering(scheduler: Scheduler, owner: str) -> str:
    place = scheduler.place
    folder = quote(place.code_folder(owner))
    return (
        f"{place.check}; export LC_ALL=C; source {quote(place.runtime)}/code.sh\n"
        f"[[ -d {folder} ]] || mkdir -p -m 700 {folder} || exit; cd {folder} || exit"
    )
