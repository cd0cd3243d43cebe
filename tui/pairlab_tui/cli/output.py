"""Where a command's words go. With --json, stdout holds JSON alone."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from typing import TextIO

from pairlab.text.clean import clean

INTERRUPTED = 130
"""The exit code after Ctrl+C, and after a batch is stopped from its screen, so that `&&` goes no further."""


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
    """A run must outlive whoever was reading its progress."""
    with contextlib.suppress(OSError):
        _print(text, stream or sys.stderr)


def complain(text: str) -> None:
    progress(f"pairlab: {' '.join(text.splitlines())}")
