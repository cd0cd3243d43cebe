"""Reads the changes that commits and branches make in a git repository, which it never writes to."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pairlab.errors import InputError
from pairlab.files import typed_path
from pairlab.vcs.git import git_dir_of, run_git
from pairlab.vcs.remote import RemoteError, run_users_git

_CLONE_TIME_LIMIT = 1800
_MOST_MESSAGES = 30
_URL = re.compile(r"[a-z][a-z0-9+]*://.+|[\w.-]+@[\w.-]+:.+")
_TRUNKS = ("refs/heads/main", "refs/heads/master", "refs/remotes/origin/HEAD", "HEAD")


@dataclass(frozen=True)
class CommitChange:
    """The difference between two commits."""

    name: str
    start: str
    end: str


@dataclass(frozen=True)
class GitHistory:
    git_dir: Path
    location: str
    """The URL, or the folder's full path."""
    is_remote: bool = False

    @classmethod
    def open(cls, source: str, scratch: Path, tell: Callable[[str], None]) -> GitHistory:
        if _URL.fullmatch(source):
            location = re.sub(r"^(https?://)[^/]*@", r"\1", source)
            tell(f"Cloning {location}.")
            return cls(_clone(source, location, scratch / "clone"), location, is_remote=True)
        folder = typed_path(source).resolve()
        history = cls(git_dir_of(folder), str(folder))
        if not history._git_lines("rev-parse", "--git-dir"):
            raise InputError(f"{folder} is not a git repository; give a repository's top folder, or its URL")
        return history

    @property
    def name(self) -> str:
        return re.split(r"[/:]", self.location.removesuffix(".git").rstrip("/"))[-1]

    def commit(self, name: str) -> str:
        if found := self._find(name) or self._find(f"origin/{name}"):
            return found
        raise InputError(
            f"{self.location} has no commit or branch named {name!r}; check the name, or fetch it"
        )

    def changes(self, names: Sequence[str], base: str | None) -> list[CommitChange]:
        tips = {name: self.commit(name) for name in names if self._is_branch(name)}
        changes = [self._change(name, tips, base) for name in names]
        seen: dict[str, str] = {}
        for change in changes:
            if change.end in seen:
                raise InputError(
                    f"{seen[change.end]} and {change.name} end at one commit; name each change once"
                )
            seen[change.end] = change.name
        return changes

    def common_base(self, changes: Sequence[CommitChange]) -> str:
        """The latest commit that comes before every change."""
        found = self._git_lines("merge-base", "--octopus", *(change.start for change in changes))
        if not found:
            raise InputError("these changes have no commit in common; name one to start from with --base")
        return found[0]

    def first_with_all(self, changes: Sequence[CommitChange]) -> str | None:
        """The earliest commit, on any branch, that comes after every change."""
        ends = self._git_lines("merge-base", "--independent", *(change.end for change in changes))
        if len(ends) == 1:
            return ends[0]
        later = [
            self._git_lines("rev-list", "--topo-order", "--ancestry-path", "--all", f"^{end}") for end in ends
        ]
        shared = set(later[0]).intersection(*later)
        return next((commit for commit in reversed(later[0]) if commit in shared), None)

    def messages(self, change: CommitChange) -> list[str]:
        """Oldest first. A merge's own message only says what was merged, so merges are left out."""
        listed = self._git_lines("rev-list", "--no-merges", "--reverse", change.end, f"^{change.start}")
        show = ("rev-list", "-1", "--no-commit-header", "--encoding=UTF-8", "--format=%B")
        return [
            "\n".join(self._git_lines(*show, commit)) for commit in listed[:_MOST_MESSAGES] or [change.end]
        ]

    def people(self, change: CommitChange) -> set[str]:
        show = ("rev-list", "--no-commit-header", "--encoding=UTF-8", "--format=%an%n%cn")
        return set(self._git_lines(*show, change.end, f"^{change.start}"))

    def _change(self, name: str, tips: dict[str, str], base: str | None) -> CommitChange:
        start: str | None
        if span := re.fullmatch(r"(.+?)\.{2,3}(.+)", name):
            end = self.commit(span[2])
            start = self._fork(self.commit(span[1]), end)
        else:
            end = self.commit(name)
            start = self._branch_start(end, [*tips.values(), *filter(None, [base])]) if name in tips else None
            start = start or self._find(f"{end}^")
        if not start:
            raise InputError(
                f"{name} has no earlier commit to be compared with; leave it out, or deepen a shallow clone"
            )
        return CommitChange(name, start, end)

    def _branch_start(self, tip: str, others: Sequence[str]) -> str | None:
        """Where a branch last parts from the trunk, the base or another feature's branch."""
        trunk = next(filter(None, map(self._find, _TRUNKS)), tip)
        if self._fork(trunk, tip) == tip:
            # It has been merged, so it is compared with the trunk as that was just before.
            after = set(self._git_lines("rev-list", "--ancestry-path", trunk, f"^{tip}"))
            merges = [
                commit
                for commit in self._git_lines("rev-list", "--first-parent", trunk, f"^{tip}")
                if commit in after
            ]
            trunk = self.commit(f"{merges[-1]}^") if merges else tip
        forks = {fork for other in (trunk, *others) if (fork := self._fork(other, tip)) and fork != tip}
        return self._git_lines("merge-base", "--independent", *sorted(forks))[0] if forks else None

    def _is_branch(self, name: str) -> bool:
        if re.search(r"[~^:]|\.\.|@\{", name):
            return False
        return any(
            self._find(f"refs/{place}/{name}") for place in ("heads", "remotes", "remotes/origin")
        ) or (name.startswith(("refs/heads/", "refs/remotes/", "refs/pull/")))

    def _fork(self, one: str, other: str) -> str | None:
        return next(iter(self._git_lines("merge-base", one, other)), None)

    def _find(self, name: str) -> str | None:
        found = self._git_lines("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        return found[0] if found and re.fullmatch(r"[0-9a-f]+", found[0]) else None

    def _git_lines(self, *args: str) -> list[str]:
        """The lines of git's answer, and none if it has no answer."""
        variables = {"GIT_DIR": str(self.git_dir), "GIT_NO_REPLACE_OBJECTS": "1", "GIT_NO_LAZY_FETCH": "1"}
        done = run_git(*args, variables=variables, accept=(0, 1, 128))
        return [] if done.returncode else done.stdout.decode(errors="replace").splitlines()


def _clone(url: str, shown: str, folder: Path) -> Path:
    try:
        run_users_git("clone", "--bare", "--quiet", "--", url, str(folder), seconds=_CLONE_TIME_LIMIT)
    except RemoteError as error:
        cause = str(error).replace(url, shown)
        raise InputError(
            f"{shown} could not be cloned ({cause}); check the URL, or give a local clone"
        ) from None
    return folder
