"""Applies a patch to a tree: by git where git cannot misread it, and else file by file."""

from __future__ import annotations

import contextlib
import posixpath
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from pairlab.vcs.git import GitError
from pairlab.vcs.objects import SUBMODULE_MODE, Entry, ObjectStore
from pairlab.vcs.patches import PatchRejected
from pairlab.vcs.patches.parse import FilePatch, read_patch
from pairlab.vcs.patches.place_hunks import apply_hunks, has_consistent_numbers

_WORKSPACE = re.compile(r"^(/|[ab]/+)workspace/repo/")


def usual_path(section: FilePatch) -> str | None:
    """The path, if the names are that path after git's own a/ and b/."""
    old, new = section.old_name, section.new_name
    is_usual = old.startswith("a/") and new == f"b/{old[2:]}" and _plain(old) == old
    return old[2:] if is_usual else None


def existing_paths(section: FilePatch, files: Collection[str]) -> list[str]:
    """The files that a section may be changing. Only its hunks can choose among several."""
    if (usual := usual_path(section)) and (usual in files or section.is_git):
        return [usual] if usual in files else []
    old, new = _names(section)
    shared = _shared_end(old, new)
    names = [name for name in (new, old) if name]
    if not (old and new) and names[0].startswith(("a/", "b/")):
        shared = names[0][2:]
    likely = [*names, shared]
    without_prefix = [name.partition("/")[2] for name in names]
    if old.startswith("a/") and new.startswith("b/") and not shared and new[2:] not in files:
        raise PatchRejected(
            f"line {section.line} names both {old[2:]} and {new[2:]}; for a rename, add git's"
            " `rename from` and `rename to` lines"
        )
    from_elsewhere = [end for name in names if name.startswith(("/", "../")) for end in _ends(name)]
    if section.is_git and not section.hunks and old == new:
        without_prefix = []
    for paths in (likely, without_prefix, from_elsewhere + (_ends(shared)[:1] if old != new else [])):
        if found := [path for path in dict.fromkeys(paths) if path in files]:
            return found
    return []


def shown_prefixes(sections: Collection[FilePatch], files: Collection[str]) -> set[str]:
    """What comes before a path in the patch's names, as far as the files that exist show it."""
    prefixes = set()
    for section in sections:
        if section.is_new or section.move or len(paths := existing_paths(section, files)) != 1:
            continue
        name = _names(section)[1]
        if f"/{name}".endswith(f"/{paths[0]}"):
            prefixes.add(name.removesuffix(paths[0]))
    return prefixes


def new_path(section: FilePatch, files: Collection[str], prefixes: set[str], *, like_git: bool) -> str:
    """Where a new file goes. `prefixes` are the `shown_prefixes`."""
    if usual := usual_path(section):
        return posixpath.normpath(usual)
    old, new = _names(section)
    if _WORKSPACE.match(section.new_name):
        return new
    if shown := [prefix for prefix in prefixes if prefix and new.startswith(prefix)]:
        return new.removeprefix(max(shown, key=len))
    if old and old != new:
        path = _shared_end(old, new) or new
    else:
        path = new[2:] if new.startswith(("a/", "b/")) and not (section.is_git and old) else new
    prefix = new.removesuffix(path)
    if not prefix or (section.is_git and old) or (like_git and prefix == "b/"):
        return path
    is_folder = any(name.startswith(prefix) for name in files)
    if is_folder and prefixes == {""}:
        return new
    if is_folder or prefixes == {""}:
        raise PatchRejected(
            f"the new file at line {section.line} may be {new} or {path}; make the patch with git diff"
        )
    return path


def _names(section: FilePatch) -> tuple[str, str]:
    return _plain(section.old_name), _plain(section.new_name)


def _plain(name: str) -> str:
    return posixpath.normpath(_WORKSPACE.sub("", name)) if name else ""


def _ends(name: str) -> list[str]:
    """The name without its first folder, then without its first two, and so on."""
    return [name[slash.end() :] for slash in re.finditer("/", name)]


def _shared_end(old: str, new: str) -> str:
    return next((end for end in (new, *_ends(new)) if f"/{old}".endswith(f"/{end}")), "")


def apply_patch(store: ObjectStore, tree: str, index: Path, patch: bytes, *, like_git: bool) -> str:
    """`index` holds the tree, and is used up."""
    sections = read_patch(patch)
    if _is_safe_for_git(sections, like_git=like_git):
        with contextlib.suppress(GitError):
            said = _git_apply(store, index, b"".join(section.text for section in sections))
            # git takes the nearest of several places, and says only that it moved the hunk.
            if like_git or b"\nHunk #" not in said:
                return store.write_tree(index)
    return _Files(store, tree, sections, like_git=like_git).patched_tree()


def _git_apply(store: ObjectStore, index: Path, patch: bytes) -> bytes:
    return store.git("apply", "--cached", "--verbose", "--whitespace=nowarn", stdin=patch, index=index).stderr


def _is_safe_for_git(sections: list[FilePatch], *, like_git: bool) -> bool:
    paths = [section.move or (usual_path(section),) for section in sections]
    uses = Counter(path for named in paths for path in named)
    # Published tasks were checked with the files that git leaves, even one that a later commit deletes.
    made = {usual_path(section) for section in sections if section.is_new and like_git}
    for section, named in zip(sections, paths, strict=True):
        headers, hunks = section.headers, section.hunks
        is_whole_file = section.is_new or section.is_deleted
        if None in named or is_whole_file != bool(headers.keys() & {"new file mode", "deleted file mode"}):
            return False
        # git does not take the sections in turn when one makes, moves or deletes a file of another's.
        is_shared = any(uses[path] > 1 and (section.move or path not in made) for path in named)
        if is_shared and headers.keys() - {"index"}:
            return False
        if not all(hunk.is_counted and not hunk.bullets for hunk in hunks):
            return False
        # git puts a hunk with no context at the file's end.
        if not is_whole_file and not all(
            hunk.has_context or (hunk.old and hunk.old_start == 1) for hunk in hunks
        ):
            return False
        if not (like_git or has_consistent_numbers(hunks)):
            return False
    return True


class _Files:
    """A tree's files as each section of a patch leaves them."""

    def __init__(self, store: ObjectStore, tree: str, sections: list[FilePatch], *, like_git: bool) -> None:
        self._store, self._tree, self._sections, self._like_git = store, tree, sections, like_git
        self._base = store.entries(tree)
        self._now = dict(self._base)
        self._before_commit = self._base
        self._prefixes = shown_prefixes(sections, self._base)

    def patched_tree(self) -> str:
        commit = 0
        for section in self._sections:
            if section.commit != commit:
                commit, self._before_commit = section.commit, dict(self._now)
            self._apply(section)
        paths = self._base.keys() | self._now.keys()
        changed = {path: self._now.get(path) for path in paths if self._now.get(path) != self._base.get(path)}
        try:
            tree = self._store.with_entries(self._tree, changed)
        except GitError as error:
            raise PatchRejected(error.detail) from None
        # git passes over a path that it cannot hold, and lets a file displace a folder.
        if lost := sorted(self._now.keys() - self._store.entries(tree).keys()):
            raise PatchRejected(f"{lost[0]} is outside the repository, or a file and a folder share a name")
        return tree

    def _apply(self, section: FilePatch) -> None:
        if section.move:
            source, path = section.move
            is_copy = "copy from" in section.headers
            if (old := (self._before_commit if is_copy else self._now).get(source)) is None:
                raise PatchRejected(f"{source} does not exist")
            if not is_copy:
                del self._now[source]
            self._add(path, self._patched(section, source, old))
        elif not section.is_new and (paths := existing_paths(section, self._now)):
            self._change(section, paths)
        elif section.is_new or (section.hunks and all(hunk.old_start == 0 for hunk in section.hunks)):
            path = new_path(section, self._now, self._prefixes, like_git=self._like_git)
            if self._like_git and path not in self._before_commit:
                self._now.pop(path, None)
            self._add(path, self._patched(section, path, None))
        else:
            raise PatchRejected(
                f"{usual_path(section) or section.old_name or section.new_name} does not exist"
            )

    def _add(self, path: str, entry: Entry | None) -> None:
        if path in self._now:
            raise PatchRejected(f"{path} already exists")
        if "\0" in path:
            raise PatchRejected(f"{path!r} is not a valid path")
        if entry:
            self._now[path] = entry

    def _change(self, section: FilePatch, paths: list[str]) -> None:
        fitting, causes = {}, []
        for path in paths:
            try:
                fitting[path] = self._patched(section, path, self._now[path])
            except PatchRejected as cause:
                causes.append(cause)
        if not fitting:
            raise causes[0]
        if len(fitting) > 1:
            raise PatchRejected(
                f"line {section.line} may name {' or '.join(fitting)}; make the patch with git diff"
            )
        path, entry = fitting.popitem()
        del self._now[path]
        self._add(path, entry)

    def _patched(self, section: FilePatch, path: str, old: Entry | None) -> Entry | None:
        headers = section.headers
        mode = headers.get("new mode") or headers.get("new file mode") or (old.mode if old else "100644")
        if section.is_deleted and not section.hunks:
            return None
        if old and not (section.hunks or section.binary):
            return Entry(mode, old.object)
        if SUBMODULE_MODE in (mode, old and old.mode):
            raise PatchRejected(f"{path} is a submodule; make the patch with git diff, and leave it as it is")
        content = self._store.blob(old.object) if old else b""
        if old and section.blobs[0]:
            is_stale = not old.object.startswith(section.blobs[0])
        else:
            is_stale = old != self._before_commit.get(path)
        try:
            if section.binary:
                return Entry(mode, self._binary(section, old))
            content = apply_hunks(content, section.hunks, like_git=self._like_git, is_stale=is_stale)
        except PatchRejected as cause:
            raise PatchRejected(f"{path}: {cause}") from None
        if section.is_deleted and content:
            raise PatchRejected(f"{path} is deleted, but it has lines that the patch does not remove")
        return None if section.is_deleted else Entry(mode, self._store.add_blob(content))

    def _binary(self, section: FilePatch, old: Entry | None) -> str:
        """The new blob. git applies the data to a file of a fixed name, whatever the patch calls it."""
        store = self._store
        header = "diff --git a/data b/data\n" + ("" if old else "new file mode 100644\n")
        header += f"index {'..'.join(section.blobs)}\n"
        with store.index_of(None) as index:
            if old:
                store.git("update-index", "--add", "--cacheinfo", f"100644,{old.object},data", index=index)
            try:
                _git_apply(store, index, header.encode(errors="replace") + section.binary)
            except GitError:
                raise PatchRejected("its binary data is damaged, or is for another version of it") from None
            return store.entries(store.write_tree(index))["data"].object
