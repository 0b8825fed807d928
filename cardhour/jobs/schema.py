"""Validation of a job request."""

from typing import Any

from marshmallow import ValidationError, fields, post_load, pre_load

from cardhour.jobs import arrays
from cardhour.jobs.fields import (
    Command,
    Count,
    Flag,
    Line,
    Measure,
    Scalar,
    Several,
    Strict,
    Text,
    check_base64,
    check_file_name,
    check_script_size,
    check_url,
    choice,
    matching,
    table,
)
from cardhour.jobs.model import Retry
from cardhour.jobs.request import JobRequest
from cardhour.units import parse_duration, parse_megabytes

_VARIABLE = matching(
    r"(?!CARDHOUR_JOB_|CARDHOUR_RUNTIME)[A-Za-z_][A-Za-z0-9_]*",
    "A variable's name is letters, digits and _, starts with no digit, and is not one that Cardhour sets.",
)
_NAME = matching(r"\w[\w.,@+-]*", "Use the scheduler's own name for it: letters, digits and . , @ + - _.")
_HOST = matching(r"\w[\w.,\[\]-]*", "Give host names, such as gpu1 or gpu[1-4].")
_LABEL = matching(r"[^=]+", "A label's name must not hold '='.")
_BODIES = ("command", "script", "script_base64")
PATH_LENGTH = 4000


class RetrySchema(Strict):
    times = Count(0, 100, "Further attempts, at most.", required=True)
    on = Several(
        choice("node_failure", "preempted", "timed_out", "failed"), 4, "Default: node_failure and preempted."
    )

    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> Retry:
        return Retry(**data)


class RequestFieldsSchema(Strict):
    """Each field alone. `build` checks them against each other."""

    command = Command(
        metadata={
            "description": "Shell text, or a list of arguments that no shell splits.",
            "oneOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}],
        }
    )
    script = Text(2**30, "A job script. Other fields override its directives.", validate=check_script_size)
    script_base64 = Text(2**30, "The same, for a file in any encoding.", validate=check_base64)
    cluster = Line(64, "May be left out when there is only one. `auto` picks one.")
    name = Line(200)
    project = Line(100, "What usage and budgets are kept by.")
    labels = table(Line(63, validate=_LABEL), Scalar(256), 32, "Your own tags; lists can filter by them.")
    gpus = Count(0, 65536, "The job's total.")
    nodes = Count(1, 16384, "Default: the fewest that hold the GPUs.")
    gpu_type = Line(64, validate=matching(r"\w[\w.+-]*", "Give the type as the cluster names it, like a100."))
    accelerator = choice("gpu", "dcu", "npu", about="Default: what the queue has.")
    tasks_per_node = Count(1, 4096)
    cpus_per_task = Count(1, 4096)
    memory = Measure(parse_megabytes, "Per node, with a unit: 64G.")
    time_limit = Measure(parse_duration, "90s, 45m, 2h30m, 3d, HH:MM:SS or D-HH:MM:SS.")
    queue = Line(100, validate=_NAME)
    partition = Line(100, "Another name for `queue`.", validate=_NAME)
    qos = Line(100, validate=_NAME)
    account = Line(100)
    hosts = Several(Line(1000, validate=_HOST), 1000, "Run on these hosts.")
    exclusive = Flag(metadata={"description": "Take whole nodes, and pay for all their GPUs."})
    gpu_mode = choice("shared", "exclusive_process", about="LSF only.")
    array = Measure(arrays.parse, "Task indexes, such as 1-10, 0-15:4,20 or 1-100%5.")
    hold = Flag(metadata={"description": "Stay held until released."})
    workdir = Line(PATH_LENGTH, "Default: the job's folder. A relative path starts at home.")
    stdin = Line(PATH_LENGTH)
    stdout = Line(PATH_LENGTH, "Taken literally. An array's tasks add their index.")
    stderr = Line(PATH_LENGTH)
    files = table(
        Line(1000, validate=check_file_name), Text(4 * 2**20), 200, "Written into the job's folder first."
    )
    modules = Several(Line(200, validate=matching(r"[^\s-]\S*", "Give one module per item.")), 100)
    source = Several(Line(PATH_LENGTH), 100, "Shell files to read.")
    conda = Line(PATH_LENGTH, "An environment's name or path.")
    venv = Line(PATH_LENGTH)
    container = Line(PATH_LENGTH, "An Apptainer or Singularity image.")
    env = table(Line(200, validate=_VARIABLE), Scalar(100_000), 500, "Variables, taken literally.")
    secrets = table(Line(200, validate=_VARIABLE), Scalar(100_000), 100, "Variables never shown again.")
    launcher = choice("torchrun", "mpi")
    profile = choice("nsys")
    after = Several(Line(200), 1000, "Jobs that must succeed first.")
    retry = fields.Nested(RetrySchema)
    webhook = Line(2000, "Told when the job ends.", validate=check_url)
    idle_timeout = Measure(parse_duration, "Cancel the job once its GPUs have been idle this long.")
    scheduler_options = Several(Line(2000), 100, "Read like a script's directives.")

    @pre_load
    def _null_is_absent(self, data: Any, **_: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None}


class JobRequestSchema(RequestFieldsSchema):
    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> JobRequest:
        return build(data)


def build(data: dict[str, Any]) -> JobRequest:
    """A request from fields that are each sound."""
    if "partition" in data:
        data = dict(data)
        partition = data.pop("partition")
        if data.setdefault("queue", partition) != partition:
            raise ValidationError({"partition": ["This is another name for `queue`. Give only one."]})
    given = [name for name in _BODIES if name in data]
    if len(given) != 1:
        field = given[-1] if given else "command"
        raise ValidationError({field: ["Give exactly one of command, script and script_base64."]})
    request = JobRequest(**data)
    if request.command is None:
        for field in ("launcher", "profile", "container"):
            if field in data:
                raise ValidationError(
                    {field: ["A script starts its own processes. Use this with `command`."]}
                )
    if request.gpus and request.nodes and request.nodes > request.gpus:
        raise ValidationError({"gpus": [f"This is the job's total: too few for {request.nodes} nodes."]})
    for name in request.files:
        if any(other.startswith(name + "/") for other in request.files):
            raise ValidationError({"files": [f"'{name}' is given as both a file and a folder. Rename one."]})
    return request
