"""Pauses Python's garbage collector while many objects are loaded."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Nothing that is loaded is garbage, and searching it again and again as it grows is slow."""
    # Only a thread that found it on may turn it off, or two could leave it off for good.
    if was_on := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
