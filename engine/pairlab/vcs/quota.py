"""Bounds what one seat's work may add to the base, since every forecast and test run has to carry it."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Collection, Mapping

MAX_NEW_FILES = 5000
MAX_CHANGED_BYTES = 50 * 1024 * 1024


class Quota:
    def __init__(self, sizes: Mapping[str, int], added: Collection[str]) -> None:
        """`sizes` has each file that differs from the base, and `added` those of them that the base lacks."""
        self._sizes = dict(sizes)
        self._added = set(added)
        self._refused: set[str] = set()

    def release(self, paths: Collection[str]) -> None:
        for path in paths:
            self._sizes.pop(path, None)
            self._added.discard(path)

    def admit(self, changed: Mapping[str, int], new: Mapping[str, int]) -> tuple[list[str], dict[str, str]]:
        """Given files' sizes: those that fit, and the reason for each that does not.

        New files go in by the folder, smallest first, so that a flood leaves room for the work beside it.
        """
        sizes = {**changed, **new}
        batches = [[path] for path in sorted(changed, key=sizes.__getitem__)]
        folders = self._by_folder(new)
        batches += sorted(folders, key=lambda paths: sum(map(_share, map(sizes.__getitem__, paths))))
        admitted: list[str] = []
        refused: dict[str, str] = {}
        room = MAX_CHANGED_BYTES - sum(self._sizes.values())
        for paths in batches:
            growth = sum(sizes[path] - self._sizes.get(path, 0) for path in paths)
            added = paths if paths[0] in new else []
            if added and len(self._added) + len(added) > MAX_NEW_FILES:
                refused |= dict.fromkeys(paths, f"work can hold at most {MAX_NEW_FILES:,} new files")
            elif growth > max(0, room):
                reason = f"new and changed files can come to at most {MAX_CHANGED_BYTES >> 20} MB"
                refused |= dict.fromkeys(paths, reason)
            else:
                room -= growth
                admitted += paths
                self._added.update(added)
                self._sizes.update((path, sizes[path]) for path in paths)
        self._refused = set(refused)
        return admitted, refused

    def _by_folder(self, new: Collection[str]) -> list[list[str]]:
        """A top folder's files stay together, but for those at its own level and those refused before."""
        batches = defaultdict(list)
        for path in new:
            top, _, rest = path.partition("/")
            folder = top if "/" in rest else f"{posixpath.dirname(path)}/"
            batches[folder, path in self._refused].append(path)
        return list(batches.values())


def _share(size: int) -> float:
    """How much of the quota one new file takes."""
    return 1 / MAX_NEW_FILES + size / MAX_CHANGED_BYTES
