"""Cardhour: one HTTP API for GPU jobs on clusters that you reach by SSH."""

from cardhour.client import ApiError, Client

__all__ = ["ApiError", "Client"]
