"""One worktree's files as the tree that `git add -A` would make, kept up to date path by path."""

from __future__ import annotations

import contextlib
import hashlib
import os
import posixpath
import re
import stat
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from pairlab.vcs.git import join_paths, split_paths
from pairlab.vcs.objects import NO_OBJECT, SUBMODULE_MODE
from pairlab.vcs.snapshots import MAX_FILE_BYTES, PATH_LIMIT, is_too_long
from pairlab.vcs.store import Entry, write_object
from pairlab.vcs.tree_editor import EMPTY_TREE, TreeEditor
from pairlab.worktrees.repository import CommitGraph, ListedWorktree, read_git

MOST_NEW_FILES = 10_000

_MOST_READ_SINGLY = 500
_LINK = "120000"
_RULES = (".git", ".gitignore", ".gitattributes")
_CONVERSIONS = ("filter", "ident", "working-tree-encoding")
_MARKERS = re.compile(rb"^<{7} .*?^>{7} [^\n]*", re.MULTILINE | re.DOTALL)
_SETTLED_NS = 2 * 10**9
"""A file that is younger could change again, and keep its times."""


class _LeftOut(Exception):
    pass


class WorkReader:
    def __init__(self, checkout: ListedWorktree, history: CommitGraph) -> None:
        self._root, self._git_dir = checkout.path, checkout.git_dir
        self._history, self._store = history, history.store
        self._editor = TreeEditor(self._store)
        self.tree = EMPTY_TREE
        self.folders: set[str] = set()
        """Those in which a change can matter. The top one is the empty string."""
        self.left_out: dict[str, str] = {}
        self.unresolved: dict[str, tuple[tuple[int, int], ...]] = {}
        """The lines between the markers that git's own merge or rebase has left, by path."""
        self._scanned: tuple[str, bytes] | None = None
        self._listing, self._listed_at = b"", tuple[int, ...]()
        self._index: dict[str, str] = {}
        """By path, git's line about it: a tag, the mode, the object and the stage."""
        self._tracked_folders: set[str] = set()
        self._committed: dict[str, Entry | None] = {}
        """HEAD's entries, where they may not be the index's."""
        self._changes: dict[str, Entry | None] = {}
        self._ever_ignored: set[str] = set()
        self._settings: dict[str, str] = {}
        self._has_modes = True
        self._read_before: dict[str, tuple[tuple[int, ...], Entry]] = {}

    def read(self, head: str | None, paths: Collection[str] | None) -> None:
        """Read the paths that have changed. With None, or once git has moved, look at every one."""
        tree = self._history.tree_of(head)
        # `git status` often writes the index again, with the same files in it.
        if (stamp := _stamp(self._git_dir / "index")) != self._listed_at:
            self._listing, self._listed_at = self._git("ls-files", "-z", "-v", "--stage"), stamp
        now, before, self._scanned = (tree, self._listing), self._scanned, None
        named = {path for path in paths or () if posixpath.dirname(path) in self.folders}
        is_wide = any(path in self._tracked_folders or posixpath.basename(path) in _RULES for path in named)
        if paths is None or now != before or is_wide or len(named) > _MOST_READ_SINGLY:
            self._scan(tree)
        elif named:
            self._update(named)
        # After a failure, the next reading is a whole one.
        self._scanned = now

    def _scan(self, tree: str) -> None:
        self._read_settings()
        lines = (line.partition("\t") for line in split_paths(self._listing))
        self._index = {path: details for details, _, path in lines}
        self._tracked_folders = {""}
        for folder in {path.rpartition("/")[0] for path in self._index}:
            while folder not in self._tracked_folders:
                self._tracked_folders.add(folder)
                folder = posixpath.dirname(folder)
        fields = split_paths(self._git("diff-index", "-z", "--raw", "--ignore-submodules=all", tree))
        self._committed = {}
        for details, path in zip(fields[::2], fields[1::2], strict=True):
            mode, _, name, *_ = details[1:].split()
            self._committed[path] = None if name == NO_OBJECT else Entry(mode, name)
        self._changes, self.left_out, self.unresolved, self.folders = {}, {}, {}, set()
        new = self._walk([""])
        self._take({*self._committed, *new}, new)
        self.tree = self._editor.with_entries(tree, self._changes)

    def _update(self, paths: set[str]) -> None:
        replaced = tuple(f"{path}/" for path in paths if path in self.folders)
        if replaced:
            self.folders = {folder for folder in self.folders if not f"{folder}/".startswith(replaced)}
            paths |= {path for path in (*self._changes, *self.left_out) if path.startswith(replaced)}
        for path in paths:
            self.left_out.pop(path, None)
            self.unresolved.pop(path, None)
        present = [path for path in paths if self._is_present(path)]
        folders = {path for path in present if _is_folder(self._root / path) and not self._is_submodule(path)}
        wanted = self._not_ignored(path for path in present if path not in self._index or path in folders)
        new = (wanted - folders) | self._walk(wanted & folders)
        self.tree = self._editor.with_entries(self.tree, self._take(paths | new, new))

    def _walk(self, folders: Collection[str]) -> set[str]:
        """The untracked files that are not ignored. It enters no ignored folder, and no other repository."""
        new: set[str] = set()
        while folders:
            files, inner = list[str](), set[str]()
            for folder in folders:
                entries = _entries(self._root / folder)
                if folder not in self._tracked_folders and any(entry.name == ".git" for entry in entries):
                    continue
                self.folders.add(folder)
                for entry in entries:
                    path = f"{folder}/{entry.name}" if folder else entry.name
                    if entry.is_dir(follow_symlinks=False):
                        inner.update([path] if entry.name != ".git" and not self._is_submodule(path) else [])
                    elif path not in self._index and entry.name != ".git":
                        files.append(path)
            wanted = self._not_ignored([*files, *(inner - self._tracked_folders)])
            new |= wanted - inner
            folders = inner & (wanted | self._tracked_folders)
        return new

    def _not_ignored(self, paths: Iterable[str]) -> set[str]:
        if not (asked := set(paths)):
            return asked
        # With ./ before it, no name is taken for a pathspec's magic.
        question = join_paths([f"./{path}" for path in asked])
        answer = self._git("check-ignore", "--no-index", "-z", "--stdin", stdin=question, accept=(0, 1))
        ignored = {path.removeprefix("./") for path in split_paths(answer)}
        # A checkout, a stash or a removal can take .gitignore away for a while, and lay a secret bare.
        for path in (asked & self._ever_ignored) - ignored:
            self.left_out[path] = "git ignored it earlier; it counts once it is added"
        self._ever_ignored |= ignored
        for path in (too_long := set(filter(is_too_long, asked - ignored))):
            self.left_out[path] = PATH_LIMIT
        return asked - self._ever_ignored - too_long

    def _take(self, paths: set[str], new: set[str]) -> dict[str, Entry | None]:
        """The entries of these paths, as they are now. `new` are the untracked files among them."""
        added = sum(path not in self._index and path not in paths for path in self._changes)
        room = max(0, MOST_NEW_FILES - added)
        for path in (flood := set(sorted(new, key=lambda path: (path.count("/"), path))[room:])):
            self.left_out[path] = f"at most {MOST_NEW_FILES:,} untracked files are read"
        wanted = {path for path in paths - flood if path in new or path in self._index}
        conversions = self._conversions(wanted)
        entries: dict[str, Entry | None] = {}
        for path in paths:
            committed = self._committed.get(path, self._staged(path))
            try:
                entry = self._entry(path, committed, conversions.get(path, {})) if path in wanted else None
            except _LeftOut as why:
                self.left_out[path], entry = str(why), committed
            if entry != self._changes.pop(path, committed):
                entries[path] = entry
            if entry != committed:
                self._changes[path] = entry
        return entries

    def _entry(self, path: str, committed: Entry | None, conversions: dict[str, str]) -> Entry | None:
        staged, tag = self._staged(path), self._index.get(path, "H")[0]
        # git is told not to look at these, as in a sparse checkout.
        if staged and (staged.mode == SUBMODULE_MODE or tag == "S" or tag.islower()):
            if staged != committed and staged.mode != SUBMODULE_MODE:
                self._history.copy(staged.object)
            return staged
        if posixpath.dirname(path) not in self.folders:
            return None
        try:
            return self._from_disk(path, committed, conversions)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise _LeftOut(f"it cannot be read: {error.strerror}") from None

    def _from_disk(self, path: str, committed: Entry | None, conversions: dict[str, str]) -> Entry | None:
        location = self._root / path
        found, staged = location.lstat(), self._staged(path)
        if stat.S_ISLNK(found.st_mode):
            target = os.readlink(bytes(location))  # noqa: PTH115 (a Path would tidy the target)
            return Entry(_LINK, write_object(self._store.folder, "blob", target))
        if not stat.S_ISREG(found.st_mode):
            return None
        if found.st_size > MAX_FILE_BYTES:
            raise _LeftOut(f"a file can be at most {MAX_FILE_BYTES >> 20} MB")
        if f"filter.{conversions.get('filter')}.clean" in self._settings:
            raise _LeftOut(f"it needs the filter {conversions['filter']}, which pairlab does not run")
        stamp = (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
        is_unmerged = self._index.get(path, "0")[-1] != "0"
        if (before := self._read_before.get(path)) and before[0] == stamp and not is_unmerged:
            return before[1]
        is_settled = time.time_ns() - found.st_ctime_ns > _SETTLED_NS
        with os.fdopen(os.open(location, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            content = file.read(MAX_FILE_BYTES)
        if is_unmerged and (spans := _marked_lines(content)):
            self.unresolved[path] = spans
        mode = "100755" if self._has_modes and found.st_mode & stat.S_IXUSR else "100644"
        entry = Entry(
            staged.mode if staged and not self._has_modes else mode,
            self._blob(path, content, committed, is_converted=bool(conversions)),
        )
        if is_settled:
            self._read_before[path] = (stamp, entry)
        return entry

    def _blob(self, path: str, content: bytes, committed: Entry | None, *, is_converted: bool) -> str:
        name = hashlib.sha1(b"blob %d\0%s" % (len(content), content), usedforsecurity=False).hexdigest()
        if committed and name == committed.object:
            return name
        if b"\r\n" in content and not is_converted:
            # git leaves the line ends of a file alone once they have been committed so.
            is_file = committed and committed.mode != SUBMODULE_MODE
            is_converted = not (committed and is_file and b"\r\n" in self._store.blob(committed.object))
        if not is_converted:
            return write_object(self._store.folder, "blob", content)
        hashing = ("hash-object", "-w", "--stdin", f"--path={path}")
        return (
            self._git(*hashing, stdin=content, GIT_OBJECT_DIRECTORY=str(self._store.folder)).decode().strip()
        )

    def _conversions(self, paths: Collection[str]) -> dict[str, dict[str, str]]:
        """By path, the attributes that make git store other bytes than the file's, line ends aside."""
        found: dict[str, dict[str, str]] = {}
        if paths:
            asking = ("check-attr", "-z", "--stdin", *_CONVERSIONS)
            # Reading the index would take longer the larger the repository is.
            answer = self._git(*asking, stdin=join_paths(paths), GIT_INDEX_FILE=f"{self._store.folder}/none")
            fields = os.fsdecode(answer).split("\0")[:-1]
            for path, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
                if value not in ("unspecified", "unset"):
                    found.setdefault(path, {})[name] = value
        return found

    def _read_settings(self) -> None:
        """A filter is a program, and that of Git LFS writes to the repository, so each is switched off."""
        keys = self._git("config", "-z", "--name-only", "--get-regexp", r"^filter\.", accept=(0, 1))
        filters = {key.rpartition(".")[0] for key in split_paths(keys)}
        off = {"clean": "", "process": "", "required": "false"}
        self._settings = {f"{name}.{key}": value for name in filters for key, value in off.items()}
        self._has_modes = self._git("config", "--type=bool", "core.filemode", accept=(0, 1)) != b"false\n"

    def _staged(self, path: str) -> Entry | None:
        return Entry(*self._index[path].split()[1:3]) if path in self._index else None

    def _is_submodule(self, path: str) -> bool:
        return self._index.get(path, "")[2:8] == SUBMODULE_MODE

    def _is_present(self, path: str) -> bool:
        return posixpath.dirname(path) in self.folders and os.path.lexists(self._root / path)

    def _git(self, *args: str, stdin: bytes = b"", accept: Collection[int] = (0,), **variables: str) -> bytes:
        variables |= {"GIT_DIR": str(self._git_dir), "GIT_WORK_TREE": str(self._root)}
        return read_git(
            *args, cwd=self._root, stdin=stdin, settings=self._settings, variables=variables, accept=accept
        )


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return list(entries)
    return []


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _stamp(path: Path) -> tuple[int, ...]:
    with contextlib.suppress(OSError):
        found = path.stat()
        return found.st_ino, found.st_size, found.st_mtime_ns
    return ()


def _marked_lines(content: bytes) -> tuple[tuple[int, int], ...]:
    return tuple(
        (content.count(b"\n", 0, match.start()) + 1, content.count(b"\n", 0, match.end()) + 1)
        for match in _MARKERS.finditer(content)
    )
