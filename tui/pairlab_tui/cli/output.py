"""Prints results to stdout and progress to stderr. With --json, stdout holds only JSON."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import sys
import textwrap
from typing import TextIO

from pairlab.text.clean import clean, squeeze

INTERRUPTED = 130
"""The exit code after Ctrl+C, and after a batch is stopped from its screen, so that `&&` goes no further."""


def text_width() -> int:
    """For wrapping sentences."""
    return max(40, min(100, shutil.get_terminal_size((100, 0)).columns))


def wrapped(text: str, lead: str = "", later: str | None = None, *, width: int | None = None) -> list[str]:
    """Outside text as lines, the first after `lead` and the rest after `later`, or else under the first."""
    wrapper = textwrap.TextWrapper(
        width or text_width(),
        lead,
        " " * len(lead) if later is None else later,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return wrapper.wrap(squeeze(text, 2000))


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def _print(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    print(clean(text).encode(encoding, errors="replace").decode(encoding), file=stream, flush=True)


def say(text: str = "") -> None:
    _print(text, sys.stdout)


def say_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def progress(text: str, stream: TextIO | None = None) -> None:
    """Write errors are ignored, so that a run goes on after its terminal or pipe has closed."""
    with contextlib.suppress(OSError):
        _print(text, stream or sys.stderr)


def complain(text: str) -> None:
    progress(f"pairlab: {' '.join(text.splitlines())}")
