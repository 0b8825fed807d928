"""Files on a cluster. They pass through a worker in pieces, so their size costs no memory."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from flask import Response, g, request
from werkzeug.exceptions import BadRequest, ClientDisconnected

from cardhour.errors import CardhourError, Conflict, Invalid, NotFound
from cardhour.jobs.fields import Count, Flag, Line, Strict, matching
from cardhour.jobs.schema import PATH_LENGTH
from cardhour.store.tokens import Role
from service import answers, queries
from service.access import actor
from service.context import page, respond, service
from service.problems import problem
from service.routing import Blueprint

routes = Blueprint("files", __name__, url_prefix="/v1/clusters/<name>/files")
PIECE_BYTES = 2 * 2**20
_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_UPLOAD = matching("[A-Za-z0-9]{1,64}", "Use up to 64 letters and digits.")


class Located(Strict):
    path = Line(PATH_LENGTH, "A relative path starts at home.", required=True)


class ReadQuery(queries.Paging):
    path = Line(PATH_LENGTH, "A relative path starts at home.", load_default="~")
    stat = Flag(load_default=False, metadata={"description": "Describe it, and do not read it."})
    upload = Line(64, "Say how much of this upload has arrived.", validate=_UPLOAD)


class WriteQuery(Located):
    upload = Line(64, "Names an upload that may be resumed.", validate=_UPLOAD)
    offset = Count(0, 2**60, "Where in the file the body belongs.", load_default=0)
    size = Count(0, 2**60, "Of the whole file. Default: it ends with this body.")
    executable = Flag(load_default=False)


class DeleteQuery(Located):
    recursive = Flag(load_default=False)


def _asker(name: str, path: str) -> Callable[..., tuple[Any, bytes]]:
    token, app = actor(), service()
    lane, user = app.lane(name, token.user), None if token.role is Role.ADMIN else token.user
    g.noted = {"file": path}
    return lambda action, **more: app.messages.ask(lane, "files", user=user, action=action, path=path, **more)


@routes.route("")
@routes.arguments(ReadQuery, location="query", as_kwargs=True)
@routes.doc(
    responses={
        200: {"content": _BYTES},
        206: {"description": "A range.", "content": _BYTES},
        416: {"description": "No such range."},
    }
)
@routes.response(200, {"oneOf": [answers.page(answers.File), answers.File, answers.Upload]})
def read(
    name: str, path: str, stat: bool, limit: int, cursor: str = "", upload: str | None = None
) -> Response:
    """List a folder, or download a file

    A download takes `Range` and `If-Range`.
    """
    ask = _asker(name, path)
    if upload:
        with suppress(NotFound):
            return respond(
                {"path": path, "received": ask("stat", upload=upload)[0]["size"], "complete": False}
            )
        return respond({"path": path, "received": 0, "complete": False})
    entry = ask("stat")[0]
    if stat:
        return respond(entry)
    if entry["type"] == "directory":
        items = ask("list", after=cursor, limit=limit + 1)[0]
        return page(items[:limit], items[limit - 1]["name"] if len(items) > limit else None)
    if entry["type"] != "file":
        raise Conflict(f"{path} is neither a file nor a folder.")
    size, tag = entry["size"], f'"{entry["version"]}"'
    headers = {
        "ETag": tag,
        "Accept-Ranges": "bytes",
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(entry['name'], '')}",
    }
    ranged = request.range if request.headers.get("If-Range", tag) == tag else None
    if ranged and not ranged.range_for_length(size):
        return problem(416, f"The file has {size} bytes. Ask for one range within them.")
    start, end = (ranged and ranged.range_for_length(size)) or (0, size)
    if ranged:
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"

    def piece(offset: int) -> bytes:
        return ask("read", offset=offset, most=min(PIECE_BYTES, end - offset), version=entry["version"])[1]

    def pieces(first: bytes) -> Iterator[bytes]:
        yield first
        yield from map(piece, range(start + PIECE_BYTES, end, PIECE_BYTES))

    headers["Content-Length"] = str(end - start)
    return Response(
        pieces(piece(start)), 206 if ranged else 200, headers, content_type="application/octet-stream"
    )


@routes.route("", methods=["PUT"])
@routes.arguments(WriteQuery, location="query", as_kwargs=True)
@routes.doc(requestBody={"content": _BYTES})
@routes.response(200, answers.Upload)
def write(
    name: str, path: str, offset: int, executable: bool, size: int | None = None, upload: str | None = None
) -> Response:
    """Upload a file, or a part of one

    The file appears only when all of it has come. Missing folders are made.
    """
    ask, request.max_content_length = _asker(name, path), 2**60
    if not upload and (offset or size not in (None, request.content_length)):
        raise Invalid({"upload": ["Name the upload, so that its parts can find each other."]})
    partial = upload or secrets.token_hex(8)
    expected = request.content_length and offset + request.content_length
    try:
        while True:
            data = _read_piece()
            ended = len(data) < PIECE_BYTES
            if size is not None and offset + len(data) > size:
                raise Invalid({"size": ["The body goes beyond it. Give the size of the whole file."]})
            if ended and expected and offset + len(data) < expected:
                raise BadRequest("The body ended early.")
            complete = ended and size in (None, offset + len(data))
            ask("write", data=data, upload=partial, offset=offset, last=complete, executable=executable)
            offset += len(data)
            if ended:
                return respond({"path": path, "received": offset, "complete": complete})
    except (CardhourError, BadRequest):
        if not upload and offset:
            with suppress(CardhourError):
                ask("delete", recursive=False, upload=partial)
        raise


def _read_piece() -> bytes:
    data = bytearray()
    try:
        while len(data) < PIECE_BYTES and (more := request.stream.read(min(2**16, PIECE_BYTES - len(data)))):
            data += more
    except OSError as error:
        raise ClientDisconnected from error
    return bytes(data)


@routes.route("", methods=["DELETE"])
@routes.arguments(DeleteQuery, location="query", as_kwargs=True)
@routes.response(204)
def delete(name: str, path: str, recursive: bool) -> Response:
    """Delete a file, a link or a folder"""
    _asker(name, path)("delete", recursive=recursive)
    return Response(status=204)
