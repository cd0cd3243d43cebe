"""Turns a workspace into a tree, whatever a seat has done to it."""

from __future__ import annotations

import functools
import os
import posixpath
import re
import shutil
import stat
import subprocess
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from pairlab.scratch import make_writable
from pairlab.vcs.git import TIME_LIMIT, GitError, GitTimeout, join_paths, split_paths
from pairlab.vcs.pipes import clearing_pipes
from pairlab.vcs.quota import Quota
from pairlab.vcs.store import Store

MAX_FILE_BYTES = 10 * 1024 * 1024
MAX_PATH_BYTES = 1000
MAX_PATH_DEPTH = 100
PATH_LIMIT = f"a path can be at most {MAX_PATH_BYTES:,} bytes long and {MAX_PATH_DEPTH} names deep"
SEARCH_SECONDS = 60.0

_UNREADABLE = "no permission to read"
_MOST_NAMED = 3
_LONGEST_NAME = 100
_UNOPENED = re.compile(rb"warning: could not open directory '([^\n]*?)(': Permission denied)?$", re.MULTILINE)
_OTHERS = ("ls-files", "-z", "-t", "--others", "--exclude-standard")


def is_too_long(path: str) -> bool:
    return len(os.fsencode(path)) > MAX_PATH_BYTES or path.count("/") >= MAX_PATH_DEPTH


def clipped(path: str) -> str:
    """A path for a message."""
    return path if len(path) <= _LONGEST_NAME else f"{path[:_LONGEST_NAME]}…"


@dataclass(frozen=True)
class Capture:
    tree: str
    left_out: tuple[str, ...] = ()
    """What the tree lacks, by reason. A file that an earlier tree held stays as it was there."""


class Snapshotter:
    """Checks a tree out and takes snapshots of it. Its index lies outside the workspace."""

    def __init__(self, store: Store, workspace: Path, index: Path, base: str) -> None:
        self._store = store
        self._workspace = workspace.parent.resolve() / workspace.name
        self._index = index
        self._base = base
        self._lock = threading.Lock()
        self._tree = ""
        self._quota: Quota | None = None
        self._products: Path | None = None

    def restore(self, tree: str) -> None:
        with self._lock, clearing_pipes(self._workspace):
            try:
                self._store.checkout(tree, self._workspace, self._index)
            except GitError:
                make_writable(self._workspace)
                self._store.checkout(tree, self._workspace, self._index)
            self._tree, self._quota = tree, None

    def forget(self) -> None:
        for leftover in (self._index, self._index.with_suffix(".lock")):
            leftover.unlink(missing_ok=True)

    def carry_on(self, tree: str) -> None:
        """Take over a workspace whose last snapshot was `tree`, touching none of its files."""
        with self._lock, clearing_pipes(self._workspace):
            self.forget()
            self._git("read-tree", tree)
            self._git("update-index", "-q", "--refresh", accept=(0, 1))
            self._tree, self._quota = tree, None

    def exclude_products(self, folder: Path) -> None:
        """Keep out the files that the task's setup, which ran in `folder`, added to the base."""
        self._products = folder

    def is_ignored(self, path: str) -> bool:
        if ".git" in path.split("/"):
            return True
        with self._lock, clearing_pipes(self._workspace):
            try:
                return bool(self._git(*_OTHERS, "--ignored", "--", path, seconds=SEARCH_SECONDS).stdout)
            except GitTimeout:
                return False

    def take(self) -> Capture:
        with self._lock:
            with clearing_pipes(self._workspace) as pipes:
                try:
                    reasons = self._take()
                except GitError:
                    # A file that vanishes between being listed and being read fails the whole update.
                    # The deletions before it are in the index already, and will not be listed again.
                    self._tree, self._quota = self._store.write_tree(self._index), None
                    reasons = self._take()
            reasons |= dict.fromkeys(
                pipes, "git would wait for ever on a pipe of this name, so it was removed"
            )
            return Capture(self._tree, _describe(reasons))

    def _take(self) -> dict[str, str]:
        """Returns the reason for each path that was left out."""
        self._workspace.mkdir(exist_ok=True)
        if ~self._workspace.stat().st_mode & stat.S_IRWXU:
            self._workspace.chmod(0o755)
        reasons: dict[str, str] = {}
        tracked, untracked = self._list(reasons)
        is_direct = functools.cache(lambda folder: os.path.realpath(folder) == folder)
        quota = self._quota = self._quota or self._quota_used(is_direct)
        new = (path for path in untracked if not self._is_product(path))
        # git would not list a file of the base that is put back, if a rule happens to ignore it.
        sizes = self._measure({*tracked, *new, *quota.missing}, is_direct, reasons)
        gone = [path for path in tracked if path not in sizes and path not in reasons]
        quota.release(gone)
        present, refused = quota.admit(sizes)
        if gone:
            self._git("update-index", "--force-remove", "-z", "--stdin", stdin=join_paths(gone))
        if present:
            done = self._git("update-index", "--add", "--replace", "-z", "--stdin", stdin=join_paths(present))
            if done.stderr:
                skipped = set(present).difference(split_paths(self._git("ls-files", "-z").stdout))
                reasons |= dict.fromkeys(skipped, "git does not allow the name")
                quota.release(skipped)
        if gone or present:
            self._tree = self._store.write_tree(self._index)
        return reasons | refused

    def _list(self, reasons: dict[str, str]) -> tuple[list[str], list[str]]:
        """The tracked paths that may have changed, and the untracked ones that are not ignored."""
        try:
            done = self._git(*_OTHERS, "--modified", seconds=SEARCH_SECONDS)
            lines = split_paths(done.stdout)
            tracked = [line[2:] for line in lines if not line.startswith("?")]
            untracked = [line[2:] for line in lines if line.startswith("?")]
            if any(path.endswith("/") for path in untracked):
                untracked = self._with_nested_files(untracked, reasons)
        except GitTimeout:
            reasons["every new file"] = (
                f"looking for them took over {SEARCH_SECONDS:g} seconds; shorten .gitignore, or delete some"
            )
            return split_paths(self._git("ls-files", "-z", "--modified").stdout), []
        for name, is_denied in _UNOPENED.findall(done.stderr):
            folder = os.fsdecode(name)
            if is_denied or is_too_long(folder):
                reasons[folder] = _UNREADABLE if is_denied else PATH_LIMIT
        return tracked, untracked

    def _with_nested_files(self, untracked: list[str], reasons: dict[str, str]) -> list[str]:
        """git lists a nested repository as one folder, unless the index has a file in it."""
        index = self._index.with_name("nested-index")
        shutil.copy2(self._index, index)
        blob = self._store.add_blob(b"")
        opened: set[str] = set()
        while (
            folders := {path for path in untracked if path.endswith("/") and not is_too_long(path)} - opened
        ):
            opened |= folders
            marks = join_paths([f"100644 {blob}\t{folder}.pairlab-mark" for folder in folders])
            self._git("update-index", "-z", "--index-info", stdin=marks, index=index)
            listing = self._git(*_OTHERS, index=index, seconds=SEARCH_SECONDS)
            untracked = [line[2:] for line in split_paths(listing.stdout)]
        reasons |= dict.fromkeys(opened.intersection(untracked), "git does not allow the name")
        return untracked

    def _measure(
        self, paths: Collection[str], is_direct: Callable[[str], bool], reasons: dict[str, str]
    ) -> dict[str, int]:
        """The size of each file or link that can be recorded, and that is not reached through a link."""
        sizes = {}
        for path in paths:
            if is_too_long(path):
                reasons[path] = PATH_LIMIT
                continue
            location = f"{self._workspace}/{path}"
            try:
                found = os.lstat(location)
            except PermissionError:
                reasons[path] = _UNREADABLE
                continue
            except OSError:
                continue
            is_file = stat.S_ISREG(found.st_mode)
            if not (is_file or stat.S_ISLNK(found.st_mode)) or not is_direct(posixpath.dirname(location)):
                continue
            if self._is_too_large(path, found.st_size):
                reasons[path] = f"a file can be at most {MAX_FILE_BYTES >> 20} MB"
            elif is_file and not os.access(location, os.R_OK):
                reasons[path] = _UNREADABLE
            else:
                sizes[path] = found.st_size
        return sizes

    def _is_too_large(self, path: str, size: int) -> bool:
        """A file just as large as one of the base's is taken to be that one, moved."""
        limit = max(MAX_FILE_BYTES, self._base_sizes.get(path, 0))
        return size > limit and size not in self._base_sizes.values()

    def _quota_used(self, is_direct: Callable[[str], bool]) -> Quota:
        listing = self._store.git("diff-tree", "-r", "-z", "--name-status", self._base, self._tree)
        fields = split_paths(listing.stdout)
        statuses = dict(zip(fields[1::2], fields[::2], strict=True))
        missing = {path for path, status in statuses.items() if status == "D"}
        changed = dict.fromkeys(statuses.keys() - missing, 0)
        return Quota(self._base_sizes, changed | self._measure(changed, is_direct, {}), missing)

    @functools.cached_property
    def _base_sizes(self) -> dict[str, int]:
        lines = split_paths(self._store.git("ls-tree", "-r", "-z", "--long", self._base).stdout)
        sizes = {path: details.split()[3] for details, path in (line.split("\t", 1) for line in lines)}
        # A submodule has no size.
        return {path: int(size) if size.isdigit() else 0 for path, size in sizes.items()}

    def _is_product(self, path: str) -> bool:
        return (
            self._products is not None
            and path not in self._base_sizes
            and os.path.lexists(f"{self._products}/{path}")
        )

    def _git(
        self,
        *args: str,
        stdin: bytes = b"",
        index: Path | None = None,
        accept: Collection[int] = (0,),
        seconds: float = TIME_LIMIT,
    ) -> subprocess.CompletedProcess[bytes]:
        index = index or self._index
        return self._store.git(
            *args, stdin=stdin, index=index, work_tree=self._workspace, accept=accept, seconds=seconds
        )


def _describe(reasons: Mapping[str, str]) -> tuple[str, ...]:
    by_reason = defaultdict(list)
    for path, reason in sorted(reasons.items()):
        by_reason[reason].append(path)
    lines = []
    for reason, paths in by_reason.items():
        more = f" and {len(paths) - _MOST_NAMED:,} more" if len(paths) > _MOST_NAMED else ""
        lines.append(f"{', '.join(map(clipped, paths[:_MOST_NAMED]))}{more} ({reason})")
    return tuple(lines)
