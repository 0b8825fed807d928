"""`cardhour cp`: files and folders to and from a cluster. Run again, a broken copy goes on where it was."""

import hashlib
import os
import posixpath
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import click
import httpx
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn

from cardhour.calls import ApiError, Json
from cardhour.cli.output import print_result, say, with_client
from cardhour.client import Client
from cardhour.errors import CardhourError

PART_BYTES = 15 * 2**20
NOT_CODE = frozenset({".git", ".venv", "__pycache__", ".ipynb_checkpoints", ".DS_Store"})


@click.command()
@click.argument("source")
@click.argument("target")
@click.option("--recursive", "-r", is_flag=True, expose_value=False, hidden=True)  # a habit from scp
@with_client
def cp(client: Client, source: str, target: str, as_json: bool) -> None:
    """Copy a file or a folder. One side is CLUSTER:PATH, where a relative path starts at home."""
    there, back = (re.fullmatch(r"([\w.-]*):(.*)", word, re.DOTALL) for word in (target, source))
    remote = there or back
    if not remote or (there and back):
        raise click.UsageError(
            "Write exactly one side as CLUSTER:PATH. For a local name with a colon, begin with ./"
        )
    cluster, path = only_cluster(client, remote[1]), remote[2] or "~"
    if there:
        local = Path(source)
        if path.endswith("/") or _is_folder(client, cluster, path):
            path = posixpath.join(path, local.resolve().name)
        sizes = upload(client, local, cluster, path)
    else:
        entry = client.get(_route(cluster), path=path, stat=True)
        local = (
            Path(target) / entry["name"] if os.path.isdir(target) or target.endswith("/") else Path(target)
        )
        sizes = _download(client, cluster, list(_remote_files(client, cluster, path, entry, local)))
    words = f"Copied {len(sizes):,} file(s), {sum(sizes):,} bytes."
    print_result({"files": len(sizes), "bytes": sum(sizes)}, words, as_json)


def only_cluster(client: Client, name: str | None) -> str:
    names = (
        [cluster["name"] for cluster in client.items("/v1/clusters")]
        if name in (None, "", "auto")
        else [name]
    )
    if len(names) > 1:
        raise CardhourError(f"Name one cluster: {', '.join(map(str, names))}.")
    return str(names[0])


def _route(cluster: str) -> str:
    return f"/v1/clusters/{quote(cluster, '')}/files"


def _is_folder(client: Client, cluster: str, path: str) -> bool:
    try:
        return bool(client.get(_route(cluster), path=path, stat=True)["type"] == "directory")
    except ApiError as error:
        if error.status != 404:
            raise
        return False


@contextmanager
def _bar(total: int) -> Iterator[Progress]:
    console = Console(stderr=True)
    columns = (BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console, disable=not console.is_terminal) as progress:
        progress.add_task("", total=total)
        yield progress


def _name(*facts: object) -> str:
    """The same for the same version of a file, so that only its own remains are resumed."""
    return hashlib.sha256(repr(facts).encode(errors="replace")).hexdigest()[:20]


def upload(client: Client, source: Path, cluster: str, target: str, skip: Collection[str] = ()) -> list[int]:
    files = [] if source.is_dir() else [(source, target)]
    for folder, folders, names in os.walk(source):
        folders[:] = [name for name in folders if name not in skip]
        for path in (Path(folder, name) for name in (*names, *folders) if name not in skip):
            if path.is_file():
                files.append((path, posixpath.join(target, path.relative_to(source).as_posix())))
            elif path.is_symlink() or not path.is_dir():
                say(f"Left out {path}: it is a link to a folder, or no file.", err=True)
    sizes = [path.stat().st_size for path, _ in files]
    with _bar(sum(sizes)) as progress:
        for (path, remote), size in zip(files, sizes, strict=True):
            asked = {"path": remote, "upload": _name(remote, size, path.stat().st_mtime_ns)}
            offset = client.get(_route(cluster), **asked)["received"] if size > PART_BYTES else 0
            progress.advance(progress.task_ids[0], offset)
            with path.open("rb") as file:
                file.seek(offset)
                while True:
                    data = file.read(PART_BYTES)
                    if offset + len(data) < size and len(data) < PART_BYTES:
                        raise CardhourError(f"{path} changed while it was being copied. Copy it again.")
                    params = asked | {"offset": offset, "size": size, "executable": os.access(path, os.X_OK)}
                    done = client.call("PUT", _route(cluster), params=params, content=data)["complete"]
                    offset += len(data)
                    progress.advance(progress.task_ids[0], len(data))
                    if done:
                        break
    return sizes


def _remote_files(
    client: Client, cluster: str, path: str, entry: Json, local: Path
) -> Iterator[tuple[str, Json, Path]]:
    if entry["type"] == "file":
        yield path, entry, local
    elif entry["type"] != "directory":
        say(f"Left out {path}: it is a link, or no file.", err=True)
    else:
        local.mkdir(parents=True, exist_ok=True)
        for child in client.items(_route(cluster), path=path, limit=1000):
            if "/" not in child["name"] and child["name"] not in (".", ".."):
                yield from _remote_files(
                    client, cluster, posixpath.join(path, child["name"]), child, local / child["name"]
                )


def _download(client: Client, cluster: str, files: list[tuple[str, Json, Path]]) -> list[int]:
    sizes = [entry["size"] for _, entry, _ in files]
    with _bar(sum(sizes)) as progress:
        for path, entry, local in files:
            local.parent.mkdir(parents=True, exist_ok=True)
            partial = local.with_name(f".cardhour-partial-{_name(local.name, entry['version'])}")
            with partial.open("ab") as file:
                progress.advance(progress.task_ids[0], file.tell())
                while file.tell() < entry["size"]:
                    headers = {
                        "Range": f"bytes={file.tell()}-{entry['size'] - 1}",
                        "If-Range": f'"{entry["version"]}"',
                    }
                    with client.streaming(
                        "GET", _route(cluster), params={"path": path}, headers=headers
                    ) as response:
                        if response.status_code != 206:
                            partial.unlink()
                            raise CardhourError(f"{path} changed while it was being copied. Copy it again.")
                        try:
                            for piece in response.iter_bytes():
                                progress.advance(progress.task_ids[0], file.write(piece))
                        except httpx.TransportError:
                            continue
            if entry["executable"]:
                partial.chmod(partial.stat().st_mode | 0o100)
            partial.replace(local)
    return sizes


COMMANDS = (cp,)
