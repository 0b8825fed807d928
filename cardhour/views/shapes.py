"""A view is a struct. The API encodes it as JSON, and describes it in `openapi.yaml` from its annotations."""

from typing import Annotated

from msgspec import Meta, Struct

Time = Annotated[str, Meta(extra_json_schema={"format": "date-time"})]


class View(Struct, kw_only=True):
    """A field that may be `UNSET` is left out when it is."""


def about(description: str) -> Meta:
    return Meta(description=description)
