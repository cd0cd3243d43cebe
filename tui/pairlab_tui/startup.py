"""Makes start-up faster: delays garbage collection, and imports screens in the background."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
from collections.abc import Iterator

OBJECTS_AT_START = 400_000
"""More objects than any screen allocates to open. Past this many, collection goes back to normal."""

_USUAL_THRESHOLDS = gc.get_threshold()


def hurry() -> None:
    # Looking for pydantic's plugins reads the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # Nearly every object made at start-up lives until exit, so collecting would free nothing.
    gc.set_threshold(OBJECTS_AT_START)
    gc.callbacks.append(_resume_collection)


def has_started() -> None:
    """Turn collection back on. Objects that exist now are frozen, which keeps later pauses short."""
    if _resume_collection in gc.callbacks:
        gc.freeze()
        _resume_collection()


@contextlib.contextmanager
def importing(*modules: str) -> Iterator[None]:
    """Import modules in a thread while the block waits on subprocesses. The block must not import them."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        for module in modules:
            # An error is dropped here. It is raised again where the module is next imported.
            pool.submit(importlib.import_module, module)
        yield


def _resume_collection(*_: object) -> None:
    gc.set_threshold(*_USUAL_THRESHOLDS)
    gc.callbacks.remove(_resume_collection)
