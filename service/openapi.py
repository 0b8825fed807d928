"""The API's description, made from the schemas that the routes use. Run it to print `openapi.yaml`."""

from importlib.metadata import version
from typing import Any

import yaml
from flask import Flask
from flask_smorest import Api

from cardhour.jobs import fields as own_fields
from service import answers
from service.problems import CONTENT_TYPE
from service.routes.health import OPEN

_PROBLEMS = {
    400: "The body is not JSON.",
    401: "No valid token.",
    403: "The token may not do this.",
    404: "There is no such thing, or it is another user's.",
    409: "Its present state, or a budget, does not allow this.",
    410: "The cursor is older than the events that are kept.",
    413: "Too large.",
    422: "A field is wrong; `errors` says which, and how to mend it.",
    429: "Too many requests or waiting jobs.",
    503: "Redis, a worker or the cluster cannot be reached. Try again after `Retry-After`.",
}


def attach(app: Flask) -> Any:
    app.config.update(API_TITLE="Cardhour", API_VERSION=version("cardhour"), OPENAPI_VERSION="3.0.3")
    api = app.extensions["api"] = Api(app, spec_kwargs={"security": [{"token": []}]})
    api.spec.components.security_scheme("token", {"type": "http", "scheme": "bearer"})
    api.spec.components.schema("Problem", schema=answers.Problem)
    api.ma_plugin.converter.add_attribute_function(_lengths)
    return api


def _lengths(self: Any, field: Any, **_: Any) -> dict[str, Any]:
    return (
        {"maxLength": field.longest} if isinstance(field, own_fields.Text) and field.longest < 2**30 else {}
    )


def document(app: Flask) -> str:
    spec = yaml.safe_load(app.extensions["api"].spec.to_yaml())
    content = {CONTENT_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    spec["components"]["responses"] = {
        str(n): {"description": d, "content": dict(content)} for n, d in _PROBLEMS.items()
    }
    spec["components"]["responses"]["414"] = {  # the HTTP server's own answer
        "description": "The address is over 8,190 bytes.",
        "content": {"text/html": {"schema": {"type": "string"}}},
    }
    for name in ("Error", "PaginationMetadata"):  # flask-smorest's own
        spec["components"]["schemas"].pop(name, None)
    for path, item in spec["paths"].items():
        for method, operation in item.items():
            if method == "parameters":
                continue
            statuses = [401, 403, 414, 422, 429, 503] + [404] * ("{" in path) + [410] * (path == "/v1/events")
            statuses += [400, 409, 413] if method != "get" else [409] * ("{" in path)
            if path in OPEN:
                statuses, operation["security"] = [503], []
            operation["responses"].pop("default", None)
            operation["responses"] |= {
                str(n): {"$ref": f"#/components/responses/{n}"} for n in sorted(statuses)
            }
    dumper = type("Plain", (yaml.SafeDumper,), {"ignore_aliases": lambda *_: True})
    return yaml.dump(spec, Dumper=dumper, allow_unicode=True, sort_keys=True, width=110)


if __name__ == "__main__":
    from cardhour.settings import parse
    from service.app import create_app

    print(document(create_app(parse(""))), end="")
