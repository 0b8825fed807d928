"""flask-smorest, set to read requests as Cardhour does."""

from typing import Any, NoReturn

import flask_smorest
import msgspec
from flask import Request, g, request
from marshmallow import Schema, ValidationError
from webargs.flaskparser import FlaskParser
from werkzeug.exceptions import BadRequest

from cardhour.errors import Invalid
from cardhour.jobs.fields import TypedNumber
from cardhour.jobs.request import Table, declarations
from service.describing import schema_of

MOST_NESTING = 16
_CONTAINERS = frozenset({dict, list})
HUGE_TABLE_QUOTES = 100_000
_MOST_ENTRIES = {declared.name: declared.field.most for declared in declarations() if declared.type == Table}
_decode = msgspec.json.Decoder(float_hook=TypedNumber).decode
_split_unparsed = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def body() -> Any:
    """The request's JSON, whatever its Content-Type says. No body is an empty object."""
    if "body" not in g:
        data = request.get_data(cache=False)
        if len(data) < (request.content_length or 0):
            raise BadRequest("The body ended early, or stalled. Send it again.")
        data = data.removeprefix(b"\xef\xbb\xbf")
        too_deep = Invalid({"_schema": [f"The JSON is nested more than {MOST_NESTING} deep. Flatten it."]})
        try:
            _refuse_huge_tables(data)
            g.body = _decode(data) if data.strip() else {}
        except RecursionError:
            raise too_deep from None
        except UnicodeDecodeError as error:
            raise BadRequest("The body is not UTF-8. Send it in that encoding.") from error
        except msgspec.DecodeError as error:
            raise BadRequest(f"The body is not valid JSON: {error}. Send one JSON object.") from error
        if _depth_exceeds(g.body, MOST_NESTING):
            raise too_deep
    return g.body


def _refuse_huge_tables(data: bytes) -> None:
    """By their quotes, since merely parsing a million labels takes a second and 100 MB."""
    members = _huge_members(data)
    if errors := _too_many_entries(members):
        raise Invalid(errors)
    if errors := _too_many_entries(_huge_members(members.get("template", b""))):
        raise Invalid({"template": errors})


def _huge_members(data: bytes) -> dict[str, bytes]:
    if _quotes_in(data) <= HUGE_TABLE_QUOTES or not data.lstrip().startswith(b"{"):
        return {}
    members = {name: bytes(value) for name, value in _split_unparsed(data).items()}
    return {name: value for name, value in members.items() if _quotes_in(value) > HUGE_TABLE_QUOTES}


def _too_many_entries(members: dict[str, bytes]) -> dict[str, list[str]]:
    return {
        name: [f"Too many entries: the most is {most}."]
        for name, most in _MOST_ENTRIES.items()
        if name in members
    }


def _quotes_in(data: bytes) -> int:
    """Leaves out those inside texts."""
    return data.count(b'"') - data.count(b'\\"')


def _depth_exceeds(value: Any, most: int) -> bool:
    level = [value] if type(value) in _CONTAINERS else []
    for _ in range(most + 1):
        below = []
        for node in level:
            children = node.values() if isinstance(node, dict) else node
            below += [child for child in children if type(child) in _CONTAINERS]
        level = below
    return bool(level)


def by_field(messages: Any) -> Any:
    """marshmallow's messages with text for keys, as JSON needs."""
    if not isinstance(messages, dict):
        return messages
    return {str(key): by_field(value) for key, value in messages.items()}


class _Parser(FlaskParser):
    DEFAULT_UNKNOWN_BY_LOCATION = {"json": None, "query": None, "headers": "exclude"}

    _defaults: dict[Schema, dict[str, Any]] = {}

    def parse(self, argmap: Any, req: Request | None = None, **options: Any) -> Any:
        """What an empty query means is worked out once, since that is how clients poll."""
        if options["location"] != "query" or request.query_string:
            return super().parse(argmap, req, **options)
        if argmap not in self._defaults:
            self._defaults[argmap] = super().parse(argmap, req, **options)
        return dict(self._defaults[argmap])

    def load_json(self, req: Request, schema: Any) -> Any:
        return body()

    def handle_error(self, error: ValidationError, *_: Any, **__: Any) -> NoReturn:
        assert isinstance(error.messages, dict)
        (messages,) = error.messages.values()  # keyed by location
        raise Invalid(by_field(messages))


class Blueprint(flask_smorest.Blueprint):
    ARGUMENTS_PARSER = _Parser()

    def arguments(self, schema: type[Schema], **options: Any) -> Any:
        """Given a class, webargs would build the schema anew for each request."""
        return super().arguments(schema(), **options)

    def response(self, status: int, schema: Any = None, **options: Any) -> Any:
        """Takes the type of a view. That only describes the response: routes encode their own."""
        is_view = schema is not None and not isinstance(schema, dict)
        return super().response(status, schema_of(schema) if is_view else schema, **options)
