"""Turns a workspace into a tree, whatever a seat has done to it."""

from __future__ import annotations

import contextlib
import filecmp
import functools
import os
import posixpath
import re
import shutil
import stat
import subprocess
import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pairlab.scratch import make_writable
from pairlab.vcs.git import TIME_LIMIT, GitError, GitTimeout, join_paths, split_paths
from pairlab.vcs.pipes import remove_blocking_pipes
from pairlab.vcs.quota import Quota
from pairlab.vcs.store import Entry, Store
from pairlab.vcs.unlisted_files import UnlistedFiles, is_cache, read_start

MAX_FILE_BYTES = 10 * 1024 * 1024
MAX_PATH_BYTES = 1000
MAX_PATH_DEPTH = 100
PATH_LIMIT = f"a path can be at most {MAX_PATH_BYTES:,} bytes long and {MAX_PATH_DEPTH} names deep"
SEARCH_SECONDS = 60.0
IGNORED = "git ignores it"
PRODUCT = "the task's setup made it"

_DELETED_PRODUCT = "the task's setup made it, so the tests get it back"
_UNREADABLE = "no permission to read"
_LARGEST_INDEX = 256 * 1024 * 1024
_EVERY_NEW_FILE = "every new file"
_LONGEST_NAME = 100
_UNOPENED = re.compile(rb"warning: could not open directory '([^\n]*?)(': Permission denied)?$", re.MULTILINE)
_OTHERS = ("ls-files", "-z", "-t", "--others", "--exclude-standard")


def is_too_long(path: str) -> bool:
    return len(os.fsencode(path)) > MAX_PATH_BYTES or path.count("/") >= MAX_PATH_DEPTH


def clipped_path(path: str) -> str:
    """A path for a message."""
    return path if len(path) <= _LONGEST_NAME else f"{path[:_LONGEST_NAME]}…"


@dataclass(frozen=True)
class Capture:
    tree: str
    left_out: Mapping[str, str] = field(default_factory=dict)
    """Why the tree lacks each change that it does. A file that an earlier tree held stays as it was there."""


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
        self._meant: set[str] = set()
        self._named: set[str] = set()
        self._staged: set[str] = set()
        self._keys: list[bytes] = []
        self._staged_at: tuple[int, ...] = ()

    def restore(self, tree: str) -> None:
        with self._lock, remove_blocking_pipes(self._workspace):
            products = self._products_to_put_back(tree)
            whole = self._store.with_entries(tree, products)
            try:
                self._store.checkout(whole, self._workspace, self._index)
            except GitError:
                make_writable(self._workspace)
                self._store.checkout(whole, self._workspace, self._index)
            if products:
                self._git("update-index", "--force-remove", "-z", "--stdin", stdin=join_paths(products))
            self._meant.difference_update(products)
            self._tree, self._quota = tree, None

    def _products_to_put_back(self, tree: str) -> dict[str, Entry]:
        """The setup's version of each product that the work holds and `tree` lacks, which git deletes."""
        held = set(filter(self._is_product, self._quota.added if self._quota else ()))
        entries = {}
        for path in held.difference(self._store.entries(tree) if held else ()):
            if (original := Path(f"{self._products}/{path}")).is_file() and original.resolve() == original:
                mode = "100755" if os.access(original, os.X_OK) else "100644"
                entries[path] = Entry(mode, self._store.add_blob(original.read_bytes()))
        return entries

    def forget(self) -> None:
        for leftover in (self._index, self._index.with_suffix(".lock")):
            leftover.unlink(missing_ok=True)

    def carry_on(self, tree: str) -> None:
        """Take over a workspace whose last snapshot was `tree`, touching none of its files."""
        with self._lock, remove_blocking_pipes(self._workspace):
            self.forget()
            self._git("read-tree", tree)
            self._git("update-index", "-q", "--refresh", accept=(0, 1))
            self._tree, self._quota = tree, None

    def exclude_products(self, folder: Path) -> None:
        """Keep out the files that the task's setup, which ran in `folder`, added to the base."""
        self._products = folder.resolve()

    def keep(self, paths: Collection[str]) -> None:
        """The seat clearly means these, so they count even if git ignores them or the setup made them."""
        with self._lock:
            self._meant.update(paths)

    def watch(self, paths: Collection[str]) -> None:
        """The seat may mean these, so they are named if left out, even from a folder that tools fill."""
        with self._lock:
            self._named.update(paths)

    def withhold(self, keys: Collection[str]) -> None:
        """Leave out any change that holds one of these, since snapshots reach partners, tests and readers."""
        self._keys = list(map(os.fsencode, keys))

    def take(self) -> Capture:
        with self._lock:
            with remove_blocking_pipes(self._workspace) as pipes:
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
            return Capture(self._tree, reasons)

    def _take(self) -> dict[str, str]:
        """Returns the reason for each path that was left out."""
        self._workspace.mkdir(exist_ok=True)
        if ~self._workspace.stat().st_mode & stat.S_IRWXU:
            self._workspace.chmod(0o755)
        reasons: dict[str, str] = {}
        is_direct = functools.cache(lambda folder: os.path.realpath(folder) == folder)
        quota = self._quota = self._quota or self._quota_used(is_direct)
        # Before git looks, so that a file that appears in between is not taken for one that git ignores.
        present_before = self._search.files()
        submodules = [
            folder
            for folder in self._submodules
            if _holds(folder, present_before) and not _holds(folder, quota.added)
        ]
        tracked, untracked = self._list(reasons, submodules)
        meant = (self._meant | self._read_staged()) - quota.added
        new = {path for path in untracked if not self._is_product(path)}
        new.update(path for path in meant if path not in self._base_sizes and not self._is_untouched(path))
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
        reasons |= refused
        if _EVERY_NEW_FILE in reasons:
            return reasons
        return self._overlooked((present_before | self._named) - new, quota.added, is_direct) | reasons

    def _overlooked(
        self, paths: set[str], added: set[str], is_direct: Callable[[str], bool]
    ) -> dict[str, str]:
        """The reason for each of the seat's changes that git did not list, or listed as the setup's."""
        deleted = {path for path in self._made - paths if not os.path.lexists(f"{self._workspace}/{path}")}
        changed = [
            path for path in paths - added if path not in self._base_sizes and not self._is_untouched(path)
        ]
        own = set(self._search.work_among([*changed, *deleted], self._named, added))
        # What could not be kept in any case has a reason of its own.
        reasons = dict.fromkeys(own & deleted, _DELETED_PRODUCT)
        for path in self._measure(own - deleted, is_direct, reasons):
            reasons[path] = PRODUCT if self._is_product(path) else IGNORED
        return reasons

    def _read_staged(self) -> set[str]:
        """The paths that the seat has added to its own git index. git reads a copy, for its names alone."""
        location = f"{self._workspace}/.git/index"
        with contextlib.suppress(OSError, GitError, GitTimeout):
            found = os.lstat(location)
            if (stamp := (found.st_ino, found.st_size, found.st_ctime_ns)) != self._staged_at:
                self._staged_at, self._staged = stamp, set()
                if os.path.realpath(location) == location:
                    copy = self._index.with_name("staged-index")
                    copy.write_bytes(read_start(location, min(found.st_size, _LARGEST_INDEX)))
                    listing = self._store.git("ls-files", "-z", index=copy, seconds=SEARCH_SECONDS)
                    new = set(split_paths(listing.stdout)).difference(self._base_sizes)
                    self._staged = {path for path in new if not is_cache(path)}
        return self._staged

    def _list(self, reasons: dict[str, str], submodules: Collection[str]) -> tuple[list[str], list[str]]:
        """The tracked paths that may have changed, and the untracked ones that are not ignored."""
        try:
            done = self._git(*_OTHERS, "--modified", seconds=SEARCH_SECONDS)
            lines = split_paths(done.stdout)
            tracked = [line[2:] for line in lines if not line.startswith("?")]
            untracked = [line[2:] for line in lines if line.startswith("?")]
            if submodules or any(path.endswith("/") for path in untracked):
                untracked = self._with_nested_files([*untracked, *submodules], reasons)
        except GitTimeout:
            reasons[_EVERY_NEW_FILE] = (
                f"looking for them took over {SEARCH_SECONDS:g} seconds; shorten .gitignore, or delete some"
            )
            return split_paths(self._git("ls-files", "-z", "--modified").stdout), []
        for name, is_denied in _UNOPENED.findall(done.stderr):
            folder = os.fsdecode(name)
            if is_denied or is_too_long(folder):
                reasons[folder] = _UNREADABLE if is_denied else PATH_LIMIT
        return tracked, untracked

    def _with_nested_files(self, untracked: list[str], reasons: dict[str, str]) -> list[str]:
        """git does not look into a nested repository or a submodule, unless the index has a file in it."""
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
            if ".git" in path.split("/"):
                reasons[path] = "it is inside .git"
            elif self._is_too_large(path, found.st_size):
                reasons[path] = f"a file can be at most {MAX_FILE_BYTES >> 20} MB"
            elif is_file and not os.access(location, os.R_OK):
                reasons[path] = _UNREADABLE
            elif self._keys and self._holds_a_key(location, found.st_size):
                reasons[path] = "it holds an API key"
            else:
                sizes[path] = found.st_size
        return sizes

    def _holds_a_key(self, location: str, size: int) -> bool:
        content = read_start(location, size)
        return any(key in content for key in self._keys)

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
    def _base_listing(self) -> dict[str, str]:
        """Each path's size as git gives it, which for a submodule is a dash."""
        lines = split_paths(self._store.git("ls-tree", "-r", "-z", "--long", self._base).stdout)
        return {path: details.split()[3] for details, path in (line.split("\t", 1) for line in lines)}

    @functools.cached_property
    def _base_sizes(self) -> dict[str, int]:
        return {path: int(size) if size.isdigit() else 0 for path, size in self._base_listing.items()}

    @functools.cached_property
    def _submodules(self) -> tuple[str, ...]:
        return tuple(f"{path}/" for path, size in self._base_listing.items() if not size.isdigit())

    @functools.cached_property
    def _search(self) -> UnlistedFiles:
        return UnlistedFiles(self._workspace, self._base_sizes)

    @functools.cached_property
    def _made(self) -> set[str]:
        """The setup's products, as far as a search finds them."""
        found = UnlistedFiles(self._products, self._base_sizes).files() if self._products else ()
        return set(filter(self._is_product, found))

    def _is_product(self, path: str) -> bool:
        return (
            self._products is not None
            and path not in self._base_sizes
            and not path.startswith((".git/", *self._submodules))
            and os.path.lexists(f"{self._products}/{path}")
        )

    def _is_untouched(self, path: str) -> bool:
        """Whether it is a product that is as the setup left it."""
        if not self._is_product(path):
            return False
        original, own = Path(f"{self._products}/{path}"), Path(f"{self._workspace}/{path}")
        try:
            if original.is_symlink() or own.is_symlink():
                return original.readlink() == own.readlink()
            return filecmp.cmp(original, own)
        except OSError:
            return False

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


def _holds(folder: str, paths: Collection[str]) -> bool:
    return any(path.startswith(folder) for path in paths)
