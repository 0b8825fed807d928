"""Answering the API, which holds no SSH key, about logs, samples and files."""
