"""Prints `openapi.yaml`."""

from cardhour.settings import parse
from service import openapi
from service.app import create_app

print(openapi.document(create_app(parse(""))), end="")
