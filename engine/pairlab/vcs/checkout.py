"""A user's own repository. Nothing that its configuration names is run: no hook, filter or monitor."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from pairlab.errors import InputError
from pairlab.vcs.git import GitError, config_variables, git_dir_of, run_git
from pairlab.vcs.objects import ObjectStore

_INERT = {"core.hooksPath": os.devnull, "core.fsmonitor": "false"}


@dataclass(frozen=True)
class Checkout:
    folder: Path
    """The top of a work tree, or a bare repository."""

    @classmethod
    def around(cls, place: Path) -> Checkout | None:
        """The nearest one that holds a folder. This runs no git."""
        for folder in (place, *place.parents):
            is_bare = folder.name != ".git" and all(
                os.access(folder / part, os.F_OK) for part in ("HEAD", "objects", "refs")
            )
            if is_bare or os.access(folder / ".git", os.F_OK):
                return cls(folder)
        return None

    def git(
        self,
        *args: str,
        stdin: bytes = b"",
        accept: Collection[int] = (0,),
        identity: Mapping[str, str] | None = None,
    ) -> str:
        git_dir = git_dir_of(self.folder)
        variables = {**(identity or {}), **config_variables(_INERT)}
        variables |= {"GIT_DIR": str(git_dir), "GIT_NO_REPLACE_OBJECTS": "1", "GIT_NO_LAZY_FETCH": "1"}
        return os.fsdecode(run_git(*args, stdin=stdin, accept=accept, variables=variables).stdout).strip("\n")

    def find(self, name: str) -> str | None:
        """The object that a name stands for."""
        return self.git("rev-parse", "--verify", "--quiet", name, accept=(0, 1, 128)) or None

    def head(self) -> tuple[str, str | None]:
        """HEAD's commit, and its branch unless it is detached."""
        try:
            object_format = self.git("rev-parse", "--show-object-format")
        except GitError as error:
            raise InputError(f"git cannot read {self.folder}: {error.detail}") from None
        if object_format != "sha1":
            raise InputError(f"{self.folder} names its objects by {object_format}; pairlab reads only sha1")
        if (commit := self.find("HEAD^{commit}")) is None:
            raise InputError(f"{self.folder} has no commit yet, and the seats start from HEAD; commit first")
        return commit, self.git("symbolic-ref", "--quiet", "--short", "HEAD", accept=(0, 1)) or None

    def objects(self) -> ObjectStore:
        """For reading alone."""
        return ObjectStore(Path(self.git("rev-parse", "--path-format=absolute", "--git-path", "objects")))
