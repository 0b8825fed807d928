"""The shapes of answers, for the API's description. A test holds real answers against them."""

from typing import Any

from marshmallow import Schema, fields, validate

from cardhour.jobs.model import State

_KINDS: dict[object, Any] = {
    str: fields.String,
    int: fields.Integer,
    float: fields.Float,
    bool: fields.Boolean,
    dict: fields.Dict,
}


class Maybe:
    """May be null."""

    def __init__(self, kind: Any) -> None:
        self.kind = kind


def _field(kind: Any, **options: Any) -> fields.Field[Any]:
    if isinstance(kind, Maybe):
        return _field(kind.kind, allow_none=True, **options)
    if isinstance(kind, tuple):
        return _field(kind[0], metadata={"description": kind[1]}, **options)
    if isinstance(kind, list):
        return fields.List(_field(kind[0]), **options)
    if kind is State:
        return fields.String(validate=validate.OneOf([state.value for state in State]), **options)
    if kind == "time":
        return fields.DateTime(**options)
    return _KINDS[kind](**options) if kind in _KINDS else fields.Nested(kind, **options)


def shape(title: str, /, optional: Any = (), **kinds: Any) -> type[Schema]:
    """A kind is a type, "time", a shape, `[kind]`, `Maybe(kind)` or `(kind, description)`."""
    return type(
        title, (Schema,), {name: _field(kind, required=name not in optional) for name, kind in kinds.items()}
    )


def page(item: type[Schema], **more: Any) -> type[Schema]:
    return shape(
        f"{item.__name__}Page", items=[item], next=(Maybe(str), "The `cursor` of the next page."), **more
    )


Text, Number, Amount, Time = Maybe(str), Maybe(int), Maybe(float), Maybe("time")
Finding = shape(
    "Finding", code=str, severity=(str, "error, repair, warning or info"), line=Number, message=str
)
Problem = shape(
    "Problem",
    optional=("errors", "findings"),
    type=str,
    title=str,
    status=int,
    detail=str,
    errors=(dict, "On a 422: messages by field."),
    findings=[Finding],
)
Run = shape(
    "Run",
    attempt=int,
    task=Text,
    state=State,
    started_at="time",
    seconds=int,
    gpus=int,
    hosts=[str],
    exit_code=Number,
)
Attach = shape(
    "Attach", command=(str, "To run on the login node."), ssh=([str], "Arguments that run it from elsewhere.")
)
Job = shape(
    "Job",
    optional=("attach",),
    id=str,
    state=State,
    reason=str,
    reason_code=(str, "A fixed word for `reason`. Later releases may add words."),
    kind=(str, "job, check, session or external"),
    external=(bool, "Submitted by hand, and read-only."),
    cluster=str,
    owner=str,
    name=Text,
    project=Text,
    labels=dict,
    batch=Text,
    queue=Text,
    scheduler_id=Text,
    scheduler_state=Text,
    gpus=int,
    gpu_type=Text,
    hosts=[str],
    exit_code=Number,
    signal=Number,
    created_at="time",
    submitted_at=Time,
    started_at=Time,
    ended_at=Time,
    observed_at=Time,
    gpu_seconds=int,
    card_hours=float,
    attempts=(int, "Submissions and requeues so far."),
    runs=([Run], "Its first 100 allocations."),
    tasks=(Maybe(dict), "For an array or a heterogeneous job: counts by state."),
    held=bool,
    findings=[Finding],
    diagnosis=Maybe(shape("Diagnosis", code=str, message=str, evidence=str, advice=str)),
    report=(Maybe(dict), "Of an environment check."),
    request=(Maybe(dict), "With secrets hidden. Null for a viewer."),
    attach=(Maybe(Attach), "Of a session, once it runs."),
)
Preview = shape(
    "Preview",
    verdict=(str, "ok, repaired or refused"),
    scheduler=str,
    cluster=Text,
    script=str,
    setup=(Text, "What runs before a script of your own."),
    gpus=int,
    nodes=int,
    time_limit_seconds=Number,
    array_tasks=Number,
    max_card_hours=(Amount, "Null where no time limit is known."),
    findings=[Finding],
)
Batch = shape(
    "Batch",
    optional=("job_ids",),
    id=str,
    name=Text,
    owner=str,
    size=int,
    pack=bool,
    max_running=Number,
    retry_of=Text,
    counts=(dict, "Jobs by state."),
    done=bool,
    gpu_seconds=int,
    card_hours=float,
    created_at="time",
    ended_at=Time,
    job_ids=([str], "In order. Not in lists or events."),
)
BatchPreview = shape("BatchPreview", size=int, max_card_hours=Amount, findings=[Finding])
Event = shape("Event", id=str, type=str, timestamp="time", data=(dict, "The job, batch, project or cluster."))
Webhook = shape(
    "Webhook",
    optional=("secret",),
    id=str,
    owner=str,
    url=Text,
    events=[str],
    project=Text,
    cluster=Text,
    labels=dict,
    paused=bool,
    gone=(bool, "Its receiver answered 410. Set `paused` to false to start again."),
    created_at="time",
    secret=str,
)
Delivery = shape(
    "Delivery",
    id=(str, "Its `webhook-id`."),
    event=str,
    type=str,
    subject=str,
    url=Text,
    state=(str, "pending, delivered or failed"),
    next_attempt_at=Time,
    attempts=[shape("Attempt", at="time", milliseconds=int, status=Number, error=Text)],
)
_AGE = {"surveyed_at": Time, "age_seconds": Amount}
_GPUS = (dict, "By type: `free`, `allocated` and `unavailable`.")
Cluster = shape(
    "Cluster",
    name=str,
    scheduler=str,
    version=Text,
    up=Maybe(bool),
    reason=Text,
    polled_at=Time,
    default_queue=Text,
    gpus=_GPUS,
    queue_depth=(Number, "Everybody's pending jobs."),
    site_balance=(Text, "What the site's own balance command printed."),
    **_AGE,
)
Queues = page(
    shape(
        "Queue",
        name=str,
        default=bool,
        open=bool,
        max_time_seconds=Number,
        default_time_seconds=Number,
        max_nodes=Number,
        nodes=int,
        accelerator=Text,
        gpus_per_node=int,
        gpus=_GPUS,
        queue_depth=int,
    ),
    **_AGE,
)
Nodes = page(
    shape(
        "Node",
        name=str,
        state=str,
        usable=bool,
        queues=[str],
        cpus=int,
        cpus_allocated=int,
        load=Amount,
        memory_megabytes=Number,
        gpus=_GPUS,
    ),
    **_AGE,
)
Environments = shape("Environments", modules=[str], conda=[shape("Conda", name=str, path=str)], **_AGE)
_FIGURES = {"gpu_seconds": int, "gpu_hours": float, "card_hours": float}
_GROUPS = ("owner", "project", "cluster", "queue", "gpu_type", "day", "month")
Usage = shape(
    "Usage",
    items=[shape("UsageRow", optional=_GROUPS, **dict.fromkeys(_GROUPS, Text), **_FIGURES)],
    next=Text,
    total=shape("UsageTotal", **_FIGURES),
    timezone=str,
)
Project = shape(
    "Project",
    name=str,
    period=(str, "total or month"),
    budget_card_hours=Amount,
    used_card_hours=float,
    reserved_card_hours=float,
    balance_card_hours=Amount,
)
Token = shape(
    "Token",
    optional=("token",),
    id=str,
    user=str,
    role=str,
    name=Text,
    projects=Maybe([str]),
    created_at="time",
    token=(str, "Shown once."),
)
_POINT = {"epoch": Number, "step": Number, "loss": Amount}
Progress = shape(
    "Progress",
    epochs=Number,
    steps=Number,
    fraction=Amount,
    points=[shape("Point", **_POINT)],
    **_POINT,
)
GpuUse = shape(
    "GpuUse",
    percent=(Number, "The latest mean. Null means unknown."),
    idle=Maybe(bool),
    items=[shape("Sample", host=str, at="time", gpu=int, percent=int, memory_megabytes=Number)],
)
File = shape("File", name=str, type=str, size=int, modified_at="time", executable=bool, version=str)
Upload = shape("Upload", path=str, received=int, complete=bool)
Health = shape("Health", status=str)
