"""Files on a cluster."""

from typing import Annotated

from cardhour.views.shapes import Time, View, about


class File(View):
    name: str
    type: str
    size: int
    modified_at: Time
    executable: bool
    version: str
    mode: Annotated[int, about("Its permissions, as a number.")]


class Upload(View):
    path: str
    received: int
    complete: bool
