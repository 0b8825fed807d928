"""Jobs whose command is Cardhour's own: interactive sessions and environment checks."""

from importlib.resources import files
from typing import Any

from flask import Response

from cardhour.errors import Invalid
from cardhour.jobs.kinds import TRAITS, Kind
from cardhour.jobs.schema import DECLARATIONS, build, schema_of
from cardhour.views import jobs as views
from service import queries
from service.bodies import body
from service.context import service
from service.routes.jobs import accepted
from service.routing import Blueprint

routes = Blueprint("sessions", __name__, url_prefix="/v1")
_CHECK = (files("cardhour.insight") / "check.sh").read_text()
EnvironmentRequestSchema = schema_of(
    "EnvironmentRequestSchema", [declared for declared in DECLARATIONS if not declared.field.own_work]
)


@routes.route("/sessions", methods=["POST"])
@routes.arguments(queries.Once, location="headers", as_kwargs=True)
@routes.arguments(EnvironmentRequestSchema)
@routes.response(202, views.Job)
def start_session(asked: dict[str, Any], key: str | None = None) -> Response:
    """Start an interactive session

    By default: one GPU, for two hours, ended after 30 idle minutes.
    Once it runs, `attach` says how to enter it.
    """
    if "container" in asked:
        raise Invalid({"container": ["A session starts on the node itself. Enter the container from there."]})
    own = {"command": '"$CARDHOUR_RUNTIME/session.sh"'}
    return _accept(Kind.SESSION, key, body(), asked | own)


@routes.route("/clusters/<name>/checks", methods=["POST"])
@routes.arguments(queries.Once, location="headers", as_kwargs=True)
@routes.arguments(EnvironmentRequestSchema, required=False)
@routes.response(202, views.Job)
def check(asked: dict[str, Any], name: str, key: str | None = None) -> Response:
    """Check an environment with a short one-GPU job

    When the job has ended, its `report` says what it saw.
    """
    service().cluster(name)
    own = {
        "cluster": name,
        "command": 'bash "$CARDHOUR_JOB_DIR/check.sh"',
        "files": asked.get("files", {}) | {"check.sh": _CHECK},
    }
    return _accept(Kind.CHECK, key, [name, body()], asked | own)


def _accept(kind: Kind, key: str | None, sent: Any, fields: dict[str, Any]) -> Response:
    return accepted(key, sent, lambda: build(TRAITS[kind].defaults | fields), kind)
