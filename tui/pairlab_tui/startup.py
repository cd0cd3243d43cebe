"""Spares a command's start the work that it can do without."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
from collections.abc import Iterator

OBJECTS_AT_START = 400_000
"""More than any screen takes to open. A command that makes more goes on as usual from there."""

_USUAL = gc.get_threshold()


def hurry() -> None:
    # Looking for pydantic's plugins reads the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # Nearly all that is made now is there to stay, so collecting finds nothing.
    gc.set_threshold(OBJECTS_AT_START)
    gc.callbacks.append(_resume)


def has_started() -> None:
    """What exists now is left out of every later collection, which keeps their pauses short."""
    if _resume in gc.callbacks:
        gc.freeze()
        _resume()


@contextlib.contextmanager
def importing(*modules: str) -> Iterator[None]:
    """Import screens while the block waits on other programs. It must itself import none of them."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        for module in modules:
            # Whatever goes wrong here goes wrong again, and is told, where the module is used.
            pool.submit(importlib.import_module, module)
        yield


def _resume(*_: object) -> None:
    gc.set_threshold(*_USUAL)
    gc.callbacks.remove(_resume)
