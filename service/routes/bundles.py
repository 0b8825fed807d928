"""Whole folders, and many small files in one request."""

from collections.abc import Iterator

from flask import Response, request

from cardhour import trees
from cardhour.errors import Invalid
from cardhour.jobs.declaring import PATH_LENGTH
from cardhour.jobs.fields import Count, Several, Strict, Text
from cardhour.questions import ListTree, ReadFiles, WriteFiles
from cardhour.trees import DIRECTORY, FILE, Entry
from cardhour.views.shapes import Page
from service.context import respond, service
from service.places import Located, locate, on_both
from service.routing import Blueprint

routes = Blueprint("bundles", __name__, url_prefix="/v1")
BUNDLE = {trees.BUNDLE_TYPE: {"schema": {"type": "string", "format": "binary"}}}
SENT_BUNDLE = BUNDLE | {"application/octet-stream": BUNDLE[trees.BUNDLE_TYPE]}
MOST_BUNDLE_BYTES = 4 * trees.BUNDLE_BYTES


class TreeQuery(Located):
    cursor = Count(0, 10**9, "The `next` of the page before.", load_default=0)


class PathsSchema(Strict):
    paths = Several(Text(PATH_LENGTH), 10_000, "Of small files inside the folder.", required=True)


@on_both(routes, "/tree")
@routes.arguments(TreeQuery, location="query", as_kwargs=True)
@routes.response(200, Page[Entry])
def tree(path: str, cursor: int, **whose: str) -> Response:
    """List all that a folder holds, at any depth"""
    lane, target = locate(path, **whose)
    page = service().messages.ask(lane, ListTree(target, cursor))
    return respond(Page(page.entries, str(page.next) if page.next else None))


@on_both(routes, "/bundle", "POST")
@routes.arguments(Located, location="query", as_kwargs=True)
@routes.arguments(PathsSchema, as_kwargs=True)
@routes.doc(responses={200: {"description": "A bundle.", "content": BUNDLE}})
def read_bundle(path: str, paths: tuple[str, ...], **whose: str) -> Response:
    """Download small files together

    The bundle holds the first few. Ask again for the rest.
    """
    lane, target = locate(path, **whose)
    for inside in paths:
        trees.check_path(inside)
    return Response(service().messages.ask(lane, ReadFiles(target, paths)), content_type=trees.BUNDLE_TYPE)


@on_both(routes, "/bundle", "PUT")
@routes.arguments(Located, location="query", as_kwargs=True)
@routes.doc(requestBody={"content": SENT_BUNDLE})
@routes.response(204)
def write_bundle(path: str, **whose: str) -> Response:
    """Upload small files and folders together

    A bundle is compressed with Zstandard. For each entry it holds a line of JSON, and then `size` bytes.
    """
    lane, target = locate(path, **whose)
    files = list(_small_files())
    while files:
        written = service().messages.ask(lane, WriteFiles(target), b"".join(trees.write_bundle(files)))
        del files[:written]
    return Response(status=204)


def _small_files() -> Iterator[tuple[Entry, list[bytes]]]:
    size = 0
    for entry, chunks in trees.read_bundle(request.stream):
        size += entry.size + 512
        is_small = entry.size <= (trees.SMALL_BYTES if entry.type == FILE else 0)
        if entry.type not in (FILE, DIRECTORY) or not is_small or size > MOST_BUNDLE_BYTES:
            limits = f"files of up to {trees.SMALL_BYTES >> 10} KiB, {MOST_BUNDLE_BYTES >> 20} MiB in all"
            raise Invalid({"_schema": [f"A bundle takes folders, and {limits}. Send '{entry.path}' apart."]})
        yield entry, list(chunks)
