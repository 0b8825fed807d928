"""The web page and the API's own documentation. They hold no data, so they need no token."""

from pathlib import Path

from flask import Blueprint, Response, current_app, send_from_directory
from swagger_ui_bundle import swagger_ui_path

from service import openapi
from service.context import service

routes = Blueprint("pages", __name__)
_STATIC = Path(__file__).parent.parent / "static"
_POLICY = (
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


@routes.after_request
def _restrict(response: Response) -> Response:
    response.headers["Content-Security-Policy"] = _POLICY
    response.headers["Referrer-Policy"] = "no-referrer"
    return response


@routes.get("/")
def home() -> Response:
    return static("index.html")


@routes.get("/docs")
def docs() -> Response:
    return static("docs.html")


@routes.get("/static/<name>")
def static(name: str) -> Response:
    return send_from_directory(swagger_ui_path if name.startswith("swagger-ui") else _STATIC, name, max_age=0)


@routes.get("/openapi.yaml")
def description() -> Response:
    return Response(
        service().shared.get("openapi", 1e9, lambda: openapi.document(current_app)),
        content_type="application/yaml",
    )
