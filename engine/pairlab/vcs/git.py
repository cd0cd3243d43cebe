"""Runs git sealed off from the user's configuration, hooks, filters and environment."""

from __future__ import annotations

import functools
import os
import re
import subprocess
from collections.abc import Collection, Mapping
from pathlib import Path

from pairlab import clock
from pairlab.errors import HarnessError, InputError
from pairlab.files import write_atomic

TIME_LIMIT = 300
AUTHOR = "pairlab <pairlab@localhost> 946684800 +0000"

_SKELETON = {
    "config": "[core]\nrepositoryformatversion = 0\nbare = true\nfilemode = true\nquotepath = false\n"
    "[gc]\nauto = 0\n[maintenance]\nauto = false\n",
    # A tree's own .gitattributes must neither rewrite bytes nor choose a merge driver.
    "info/attributes": "* -text -filter -ident !eol !working-tree-encoding !diff !merge"
    " !conflict-marker-size\n",
    "info/exclude": "\n".join(
        [
            *("__pycache__/", "*.py[co]", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/"),
            *(".*.sw[a-p]", ".sw[a-p]", "*~", ".#*", r"\#*#", "*.bak", ".DS_Store", "._*", ".pairlab-*"),
            *(".idea/", ".vscode/", ""),
        ]
    ),
    "refs/.keep": "",
    "HEAD": "ref: refs/heads/main\n",
}
CLUTTER = _SKELETON["info/exclude"]
"""What editors and test runners leave behind, in gitignore's syntax. Snapshots ignore it, as git does."""


class GitError(HarnessError):
    """git failed; `detail` is the last line that it printed."""

    def __init__(self, command: str, stderr: bytes) -> None:
        lines = [line for line in stderr.decode(errors="replace").split("\n") if line.strip()]
        self.detail = re.sub(r"^(error|fatal): ", "", lines[-1]) if lines else "it gave no reason"
        super().__init__(f"git {command} failed: {self.detail}")


class GitTimeout(HarnessError):
    pass


def _environment(variables: Mapping[str, str] | None) -> dict[str, str]:
    return {
        "PATH": os.environ.get("PATH", os.defpath),
        "LC_ALL": "C",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_ATTR_NOSYSTEM": "1",
        "GIT_LITERAL_PATHSPECS": "1",
        # git 3 changes both defaults, and a workspace's first commit and ref are written as plain files.
        "GIT_DEFAULT_HASH": "sha1",
        "GIT_DEFAULT_REF_FORMAT": "files",
        "GIT_AUTHOR_NAME": "pairlab",
        "GIT_AUTHOR_EMAIL": "pairlab@localhost",
        "GIT_COMMITTER_NAME": "pairlab",
        "GIT_COMMITTER_EMAIL": "pairlab@localhost",
        **(variables or {}),
    }


def run_git(
    *args: str,
    variables: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    cwd: Path | None = None,
    accept: Collection[int] = (0,),
    seconds: float = TIME_LIMIT,
) -> subprocess.CompletedProcess[bytes]:
    try:
        done = clock.run_program(
            ["git", *args], seconds=seconds, cwd=cwd or "/", stdin=stdin, variables=_environment(variables)
        )
    except FileNotFoundError as error:
        if error.filename == "git":
            raise InputError("git is not installed; install git 2.34 or later") from None
        raise HarnessError(f"{cwd} is gone") from None
    except subprocess.TimeoutExpired:
        raise GitTimeout(f"git {args[0]} did not finish in {seconds:g} seconds") from None
    if done.returncode not in accept:
        raise GitError(args[0], done.stderr)
    return done


def start_git(*args: str, variables: Mapping[str, str]) -> subprocess.Popen[bytes]:
    """A git that answers on its output until its input is closed."""
    return subprocess.Popen(
        ["git", *args],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=_environment(variables),
        cwd="/",
        start_new_session=True,
    )


@functools.cache
def git_version() -> tuple[int, int]:
    major, minor = re.findall(rb"\d+", run_git("version").stdout)[:2]
    return int(major), int(minor)


def git_dir_of(repository: Path) -> Path:
    """Of the top of a work tree, or of a bare repository."""
    return repository / ".git" if (repository / ".git").exists() else repository


def config_variables(settings: Mapping[str, str]) -> dict[str, str]:
    """The environment variables that give git these settings, over those of any file."""
    variables = {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings.items()):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def write_skeleton(folder: Path, attributes: str = "") -> Path:
    """Make `folder` a git directory that holds pairlab's settings and nothing else."""
    for name, content in _SKELETON.items():
        path = folder / name
        content += attributes if name == "info/attributes" else ""
        if not path.is_file() or path.read_text() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomic(path, content)
    return folder


def split_paths(output: bytes) -> list[str]:
    """The fields of git's -z output."""
    return [os.fsdecode(field) for field in output.split(b"\0") if field]


def join_paths(paths: Collection[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)
