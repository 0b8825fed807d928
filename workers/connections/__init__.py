"""Reaching a login: SSH, host keys, and the shells that are kept open on it."""
