"""The two ways pairlab fails: bad input, and a fault of the harness."""

from __future__ import annotations

import difflib
import sys
from collections.abc import Iterable
from pathlib import Path


class PairlabError(Exception):
    """An error whose message is fit to show as it is."""


class InputError(PairlabError):
    """What was asked for cannot be done. The message names the cause and the fix."""


class HarnessError(PairlabError):
    """pairlab, or something it relies on, failed. This is never the team's fault."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The fix for an unknown name: the nearest known one, or else all of them."""
    known = list(choices)
    nearest = difflib.get_close_matches(word.lower(), known, n=1)
    return f"did you mean {nearest[0]}?" if nearest else f"use one of: {', '.join(known)}"


def reason_of(error: BaseException) -> str:
    """For a fault that must not end other work. One that is not pairlab's own is named by its type."""
    return str(error) if isinstance(error, PairlabError) else f"{type(error).__name__}: {error}"


def install_command(extra: str) -> str:
    """For the fix in an error. pipx keeps pairlab where the shell's own pip does not reach."""
    is_in_pipx = Path(sys.prefix, "pipx_metadata.json").exists()
    return f"{'pipx runpip pairlab' if is_in_pipx else 'pip'} install 'pairlab[{extra}]'"
