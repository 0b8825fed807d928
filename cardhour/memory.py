"""Garbage collection, for processes that handle jobs by the thousand."""

import gc

YOUNG_OBJECTS = 100_000  # Python's own threshold is 700


def collect_rarely() -> None:
    """Call it once all is loaded. Jobs form no cycles, so a search for them in a batch is wasted."""
    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)
