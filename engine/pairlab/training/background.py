"""An environment's event loop, which is closed at exit if the program forgets to."""

from __future__ import annotations

import atexit
import threading
from collections.abc import Awaitable, Callable

from pairlab.threads import LoopThread

_OPEN: set[Background] = set()


class Background(LoopThread):
    def __init__(self, clean_up: Callable[[], Awaitable[None]]) -> None:
        super().__init__("pairlab-training", clean_up)
        _OPEN.add(self)

    def close(self, timeout: float | None = None) -> None:
        _OPEN.discard(self)
        super().close(timeout)


def _close_all() -> None:
    for background in list(_OPEN):
        background.close()


# By the time of atexit, thread pools refuse work, and closing a sandbox needs them.
getattr(threading, "_register_atexit", atexit.register)(_close_all)
