"""Changes a few files of a tree, at a cost that follows their folders and not the size of the tree."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping

from pairlab.vcs.store import Entry, Store, write_object

EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

_FOLDER = b"40000"
_TREE_ENTRY = re.compile(rb"(\d+) ([^\0]+)\0(.{20})", re.DOTALL)
_MOST_TREES_KEPT = 500
_MOST_FOLDERS_EDITED = 30
"""Each may take a process to read, so for more of them one index of the whole tree is quicker."""


ReadTree = Callable[[str], bytes]
"""Gives the body of the tree object with this name."""
WriteTree = Callable[[bytes], str]


def edit_tree(tree: str, entries: Mapping[str, Entry | None], read: ReadTree, write: WriteTree) -> str:
    """As a store's `with_entries`, for paths that git is known to allow."""
    by_name = {os.fsencode(path): entry for path, entry in entries.items()}
    return _edit(tree, by_name, read, write) if entries else tree


def _edit(tree: str, entries: Mapping[bytes, Entry | None], read: ReadTree, write: WriteTree) -> str:
    children = {name: (mode, child) for mode, name, child in _TREE_ENTRY.findall(read(tree))}
    folders = {name: child.hex() for name, (mode, child) in children.items() if mode == _FOLDER}
    below: dict[bytes, dict[bytes, Entry | None]] = {}
    for path, entry in entries.items():
        name, _, rest = path.partition(b"/")
        if rest:
            below.setdefault(name, {})[rest] = entry
        elif entry:
            children[name] = (entry.mode.encode(), bytes.fromhex(entry.object))
        elif name not in folders:
            children.pop(name, None)
    for name, inner in below.items():
        edited = _edit(folders.get(name, EMPTY_TREE), inner, read, write)
        if edited != EMPTY_TREE and not entries.get(name):
            children[name] = (_FOLDER, bytes.fromhex(edited))
        elif name in folders and not entries.get(name):
            del children[name]
    in_order = sorted(children.items(), key=lambda item: item[0] + b"/" * (item[1][0] == _FOLDER))
    return write(b"".join(b"%s %s\0%s" % (mode, name, child) for name, (mode, child) in in_order))


class TreeEditor:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._bodies: dict[str, bytes] = {}

    def with_entries(self, tree: str, entries: Mapping[str, Entry | None]) -> str:
        """As the store's own method."""
        if len({os.path.dirname(path) for path in entries}) > _MOST_FOLDERS_EDITED:  # noqa: PTH120
            return self._store.with_entries(tree, entries)
        if len(self._bodies) > _MOST_TREES_KEPT:
            self._bodies.clear()
        return edit_tree(tree, entries, self._body, self._write)

    def _write(self, body: bytes) -> str:
        written = write_object(self._store.folder, "tree", body)
        self._bodies[written] = body
        return written

    def _body(self, tree: str) -> bytes:
        if tree not in self._bodies:
            self._bodies[tree] = self._store.git("cat-file", "tree", tree).stdout
        return self._bodies[tree]
