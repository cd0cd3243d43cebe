"""Bounds what one seat's work may add to the base, since every forecast and test run has to carry it."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Collection, Mapping

MAX_NEW_FILES = 5000
MAX_GROWTH_BYTES = 50 * 1024 * 1024


class Quota:
    def __init__(self, base: Mapping[str, int], changed: Mapping[str, int], missing: Collection[str]) -> None:
        """Given the sizes of the base's files, and of those that the work has changed or added so far."""
        self._base = base
        self._growth = {path: self._growth_of(path, size) for path, size in changed.items()}
        self._refused: set[str] = set()
        self.missing = set(missing)
        """The base's files that the work has deleted."""

    def release(self, paths: Collection[str]) -> None:
        for path in paths:
            self._growth.pop(path, None)
            if path in self._base:
                self.missing.add(path)

    def admit(self, sizes: Mapping[str, int]) -> tuple[list[str], dict[str, str]]:
        """Of files that have changed or appeared: those that fit, and the reason for each that does not.

        New files go in by the folder, smallest first, so that a flood leaves room for the work beside it.
        """
        growth = {path: self._growth_of(path, size) for path, size in sizes.items()}
        new = {path for path in sizes if path not in self._base and path not in self._growth}

        def share(paths: list[str]) -> float:
            return len(paths) / MAX_NEW_FILES + sum(growth[path] for path in paths) / MAX_GROWTH_BYTES

        batches = sorted(([path] for path in sizes if path not in new), key=share)
        batches += sorted(self._by_folder(sorted(new)), key=share)
        files_left = MAX_NEW_FILES - sum(path not in self._base for path in self._growth)
        bytes_left = MAX_GROWTH_BYTES - sum(self._growth.values())
        admitted: list[str] = []
        refused: dict[str, str] = {}
        for paths in batches:
            more_files = len(new.intersection(paths))
            more_bytes = sum(growth[path] - self._growth.get(path, 0) for path in paths)
            if more_files > max(0, files_left):
                refused |= dict.fromkeys(paths, f"your work can add at most {MAX_NEW_FILES:,} files")
            elif more_bytes > max(0, bytes_left):
                refused |= dict.fromkeys(paths, f"your work can add at most {MAX_GROWTH_BYTES >> 20} MB")
            else:
                files_left -= more_files
                bytes_left -= more_bytes
                admitted += paths
        self._growth.update((path, growth[path]) for path in admitted)
        self.missing.difference_update(admitted)
        self._refused = set(refused)
        return admitted, refused

    def _growth_of(self, path: str, size: int) -> int:
        return max(0, size - self._base.get(path, 0))

    def _by_folder(self, new: Collection[str]) -> list[list[str]]:
        """A top folder's files stay together, but for those at its own level and those refused before."""
        batches = defaultdict(list)
        for path in new:
            top, _, rest = path.partition("/")
            folder = top if "/" in rest else f"{posixpath.dirname(path)}/"
            batches[folder, path in self._refused].append(path)
        return list(batches.values())
