"""Runs git with the user's own settings, as cloning and fetching need for proxies and credentials."""

from __future__ import annotations

import re
from pathlib import Path

from pairlab.errors import PairlabError
from pairlab.vcs.git import git_version

_VARIABLES = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file"}


class RemoteError(PairlabError):
    """git failed. The message is its own reason, and may hold the URL."""


def run_users_git(command: str, *args: str, seconds: float, cwd: Path | None = None) -> str:
    """What git printed. It never asks for a password."""
    git_version()  # Without git, importing GitPython fails with a page of its own advice.
    import git

    argv = ["git", *(("-C", str(cwd)) if cwd else ()), command, *args]
    try:
        return str(git.Git().execute(argv, env=_VARIABLES, kill_after_timeout=seconds))
    except git.GitCommandError as error:
        reason = re.search(r"fatal: (.*)", str(error.stderr))
        # GitPython puts git's output in quotes.
        raise RemoteError(reason[1].rstrip("'") if reason else f"git {command} failed") from None
