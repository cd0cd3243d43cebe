"""Progress lines for work on many sessions, which a quick run never prints."""

from __future__ import annotations

import time
from collections.abc import Callable

PROGRESS_SECONDS = 2.0


def occasionally(tell: Callable[[str], None]) -> Callable[[str], None]:
    """A `tell` that drops lines, to pass on at most one in each `PROGRESS_SECONDS`."""
    last = time.monotonic()

    def throttled(text: str) -> None:
        nonlocal last
        if time.monotonic() - last > PROGRESS_SECONDS:
            tell(text)
            last = time.monotonic()

    return throttled
