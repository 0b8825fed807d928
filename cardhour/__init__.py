"""Cardhour: one HTTP API for GPU jobs on clusters that you reach by SSH."""

from cardhour.calls import ApiError
from cardhour.client import Client

__all__ = ["ApiError", "Client"]
