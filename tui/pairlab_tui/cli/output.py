"""Prints results to stdout and progress to stderr. With --json, stdout holds only JSON."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import sys
from typing import TextIO

from pairlab.text.clean import clean

INTERRUPTED = 130
"""The exit code after Ctrl+C, and after a batch is stopped from its screen, so that `&&` goes no further."""


def text_width() -> int:
    """For wrapping sentences."""
    return max(40, min(100, shutil.get_terminal_size((100, 0)).columns))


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
