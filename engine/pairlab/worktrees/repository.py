"""Reads a user's repository: its trunk, its worktrees and their history. Nothing here writes to it.

With `core.splitIndex`, git still touches the time of the shared index, as it does on any read.
"""

from __future__ import annotations

import contextlib
import functools
import os
import subprocess
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from pairlab import clock
from pairlab.errors import HarnessError, InputError, suggest
from pairlab.vcs.git import TIME_LIMIT, GitError, GitTimeout, config_variables, git_version
from pairlab.vcs.objects import ObjectStore
from pairlab.vcs.store import Store
from pairlab.vcs.tree_editor import EMPTY_TREE

_HARMLESS = {
    "core.fsmonitor": "",
    "core.hooksPath": os.devnull,
    "core.safecrlf": "false",
    # A partial clone would fetch what it lacks.
    "protocol.allow": "never",
}
_CONFIG_FILES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
_DOING = {
    "rebase-merge": "rebasing",
    "rebase-apply": "rebasing",
    "MERGE_HEAD": "merging",
    "CHERRY_PICK_HEAD": "cherry-picking",
    "REVERT_HEAD": "reverting",
    "BISECT_LOG": "bisecting",
}
_LOCAL, _REMOTE = "refs/heads/", "refs/remotes/"
_FEWEST_PACKED = 100


def read_git(
    *args: str,
    cwd: Path,
    stdin: bytes = b"",
    settings: Mapping[str, str] | None = None,
    variables: Mapping[str, str] | None = None,
    accept: Collection[int] = (0,),
) -> bytes:
    """git with the user's config, which may be all that ignores a secret, and without its programs."""
    environment = {
        name: value for name, value in os.environ.items() if name in _CONFIG_FILES or name[:4] != "GIT_"
    }
    environment |= {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", **(variables or {})}
    environment |= config_variables({**_HARMLESS, **(settings or {})})
    try:
        done = clock.run_program(
            ["git", *args], seconds=TIME_LIMIT, cwd=cwd, stdin=stdin, variables=environment
        )
    except subprocess.TimeoutExpired:
        raise GitTimeout(f"git {args[0]} did not finish in {TIME_LIMIT} seconds") from None
    except OSError as error:
        raise HarnessError(f"{cwd} cannot be read: {error.strerror}") from None
    if done.returncode not in accept:
        # git follows the cause with advice.
        raise GitError(
            args[0], b"".join(done.stderr.partition(b"fatal: ")[2:]).split(b"\n")[0] or done.stderr
        )
    return done.stdout


def _line(output: bytes) -> str:
    return os.fsdecode(output).removesuffix("\n")


def _text_of(path: Path) -> str:
    try:
        return _line(path.read_bytes())
    except OSError:
        return ""


@dataclass(frozen=True)
class ListedWorktree:
    """A worktree, as git lists it."""

    path: Path
    git_dir: Path
    branch: str | None
    head: str | None
    merging: tuple[str, ...]
    """The other parents of the commit that it is about to make."""
    doing: str
    locked: bool

    @property
    def parents(self) -> tuple[str, ...]:
        return (self.head, *self.merging) if self.head else ()


@dataclass(frozen=True)
class Survey:
    trunk_branch: str | None
    trunk: str | None
    checkouts: tuple[ListedWorktree, ...]


class WatchedRepository:
    def __init__(self, place: Path, trunk: str | None = None) -> None:
        """`place` is any folder of any worktree, or a bare repository."""
        git_version()
        if not place.is_dir():
            raise InputError(f"{place} is not a folder; name a git repository, or one of its worktrees")

        def ask(option: str) -> str:
            return _line(read_git("rev-parse", "--path-format=absolute", option, cwd=place))

        try:
            self.git_dir = Path(ask("--git-common-dir")).resolve()
        except GitError as error:
            raise InputError(f"{place} cannot be read: {error.detail}; name a git repository") from None
        if (hash_name := ask("--show-object-format")) != "sha1":
            raise InputError(f"{place} names its objects by {hash_name}; pairlab reads only SHA-1")
        # git lists a git directory that lies apart, such as a submodule's, in place of its work tree.
        self._main: Path | None = None
        with contextlib.suppress(GitError):
            is_main = Path(ask("--git-dir")).resolve() == self.git_dir
            top = read_git("rev-parse", "--show-toplevel", cwd=place if is_main else self.git_dir)
            self._main = Path(_line(top))
        self.path = self._main or (self.git_dir.parent if self.git_dir.name == ".git" else self.git_dir)
        self._asked = trunk
        if trunk is not None and not self._find(trunk, branches := self._branches()):
            names = [ref.removeprefix(_LOCAL).removeprefix(_REMOTE) for ref in branches]
            fix = suggest(trunk, names) if names else "commit something first"
            raise InputError(f"{self.path} has no branch {trunk!r}; {fix}")

    def git(self, *args: str, accept: Collection[int] = (0,)) -> bytes:
        return read_git(*args, cwd=self.git_dir, variables={"GIT_DIR": str(self.git_dir)}, accept=accept)

    def survey(self) -> Survey:
        end = "\0" if git_version() >= (2, 36) else "\n"
        listing = os.fsdecode(self.git("worktree", "list", "--porcelain", *["-z"] * (end == "\0")))
        records = [
            dict(line.partition(" ")[::2] for line in record.split(end))
            for record in listing.split(end * 2)
            if record
        ]
        checkouts = (self._checkout(record, is_main=record is records[0]) for record in records)
        return Survey(*self._trunk(), tuple(filter(None, checkouts)))

    def state_folders(self) -> set[str]:
        """Where git writes when a branch, a HEAD, an index or the list of worktrees changes."""
        linked = self.git_dir / "worktrees"
        own = [self.git_dir, *linked.glob("*")]
        folders = [*own, linked, self.git_dir / "info", *(folder / "reftable" for folder in own)]
        refs = (parent for parent, _, _ in os.walk(self.git_dir / "refs"))
        return {*refs, *(str(folder) for folder in folders if folder.is_dir())}

    def _checkout(self, record: Mapping[str, str], *, is_main: bool) -> ListedWorktree | None:
        """None for one that is bare, that has gone, or whose files git has yet to check out."""
        if "bare" in record or record.get("locked") == "initializing":
            return None
        path = ((self._main if is_main else None) or Path(record["worktree"])).resolve()
        git_dir = self.git_dir
        if not is_main:
            git_dir = (path / _text_of(path / ".git").removeprefix("gitdir: ")).resolve()
        head = record.get("HEAD", "") if record.get("HEAD", "").strip("0") else None
        is_ours = (path / ".git").exists() and git_dir.is_relative_to(self.git_dir)
        if not is_ours or not ((git_dir / "index").exists() or (head is None and "branch" in record)):
            return None
        rebased = (_text_of(git_dir / name / "head-name") for name in ("rebase-merge", "rebase-apply"))
        ref = next((ref for ref in (record.get("branch", ""), *rebased) if ref.startswith(_LOCAL)), "")
        return ListedWorktree(
            path=path,
            git_dir=git_dir,
            branch=ref.removeprefix(_LOCAL) or None,
            head=head,
            merging=tuple(_text_of(git_dir / "MERGE_HEAD").split()),
            doing=next((doing for name, doing in _DOING.items() if (git_dir / name).exists()), ""),
            locked="locked" in record,
        )

    def _branches(self) -> dict[str, str]:
        """The commit of each ref."""
        listing = self.git("for-each-ref", "--format=%(refname) %(objectname)", _LOCAL, _REMOTE)
        return dict(line.split(" ") for line in _line(listing).split("\n") if line)

    def _find(self, name: str, branches: Mapping[str, str]) -> str | None:
        return branches.get(_LOCAL + name) or branches.get(_REMOTE + name)

    def _trunk(self) -> tuple[str | None, str | None]:
        """It is chosen again each time, since a branch can be renamed or deleted."""
        branches = self._branches()
        upstream, own = (
            _line(self.git("symbolic-ref", "-q", ref, accept=(0, 1, 128)))
            for ref in (f"{_REMOTE}origin/HEAD", "HEAD")
        )
        upstream, own = upstream.removeprefix(_REMOTE), own.removeprefix(_LOCAL)
        for name in (self._asked, upstream.removeprefix("origin/"), upstream, "main", "master", "trunk", own):
            if name and (commit := self._find(name, branches)):
                return name, commit
        return own or None, _line(self.git("rev-parse", "-q", "--verify", "HEAD", accept=(0, 1))) or None


class CommitGraph:
    """Answers about commits, whose trees it copies into the session's store."""

    def __init__(self, repository: WatchedRepository, store: Store) -> None:
        self.store = store
        self._repository = repository
        # Borrowing these objects would not do: git touches one that it is asked to write again.
        self._objects = ObjectStore(repository.git_dir / "objects")
        self._trees: dict[str | None, str] = {None: EMPTY_TREE}
        self.bases = functools.lru_cache(maxsize=1024)(self._bases)

    def tree_of(self, commit: str | None) -> str:
        if commit not in self._trees:
            tree = _line(self._repository.git("rev-parse", "--verify", f"{commit}^{{tree}}"))
            self.copy(tree)
            self._trees[commit] = tree
        return self._trees[commit]

    def copy(self, name: str) -> None:
        """An object and all that it holds, less what came with the trees that were copied first and last."""
        copied = list(self._trees.values())[1:]
        known = (f"^{tree}" for tree in {*copied[:1], *copied[-4:]})
        listing = ("rev-list", "--objects", "--no-object-names", "--missing=allow-any", name, *known)
        if names := self._objects.git(*listing).stdout:
            pack = self._objects.git("pack-objects", "--stdout", "-q", "--window=0", stdin=names).stdout
            is_small = names.count(b"\n") < _FEWEST_PACKED
            self.store.git(*("unpack-objects", "-q") if is_small else ("index-pack", "--stdin"), stdin=pack)

    def _bases(self, ours: tuple[str, ...], theirs: tuple[str, ...]) -> tuple[str, ...]:
        """The merge bases of two commits that would have these parents."""
        git, found = self._repository.git, list[str]()
        for commit in theirs if ours else ():
            found += git("merge-base", "--all", commit, *ours, accept=(0, 1)).decode().split()
        if len(theirs) > 1 and len(set(found)) > 1:
            found = git("merge-base", "--independent", *found).decode().split()
        return tuple(dict.fromkeys(found))
