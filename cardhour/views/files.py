"""Files on a cluster."""

from cardhour.views.shapes import Time, View


class File(View):
    name: str
    type: str
    size: int
    modified_at: Time
    executable: bool
    version: str


class Upload(View):
    path: str
    received: int
    complete: bool
