"""Bounds what one seat's work may add to the base, since every forecast and test run has to carry it."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping

MAX_NEW_FILES = 5000
MAX_GROWTH_BYTES = 50 * 1024 * 1024
_SMALL_SHARE = 0.05
"""A share of the quota. Beside a flood of files, this little is taken to be the seat's own work."""

Share = Callable[[list[str]], float]


class Quota:
    def __init__(self, base: Mapping[str, int], changed: Mapping[str, int], missing: Collection[str]) -> None:
        """Given the sizes of the base's files, and of those that the work has changed or added so far."""
        self._base = base
        self._growth = {path: self._growth_of(path, size) for path, size in changed.items()}
        self._refused: set[tuple[str, int]] = set()
        self.missing = set(missing)
        """The base's files that the work has deleted. They make room, so that a folder can be moved."""

    @property
    def added(self) -> set[str]:
        """The work's files that the base lacks."""
        return {path for path in self._growth if path not in self._base}

    def release(self, paths: Collection[str]) -> None:
        for path in paths:
            self._growth.pop(path, None)
            if path in self._base:
                self.missing.add(path)

    def admit(self, sizes: Mapping[str, int]) -> tuple[list[str], dict[str, str]]:
        """The changed or new files that fit, and the reason for each that does not.

        New files go in by the folder, smallest first, so that a flood leaves room for the work beside it.
        """
        growth = {path: self._growth_of(path, size) for path, size in sizes.items()}
        new = {path for path in sizes if path not in self._base and path not in self._growth}
        deleted = self.missing.difference(sizes)
        files_left = MAX_NEW_FILES + len(deleted) - sum(path not in self._base for path in self._growth)
        bytes_left = MAX_GROWTH_BYTES + sum(self._base[path] for path in deleted) - sum(self._growth.values())
        admitted: list[str] = []
        refused: dict[str, str] = {}

        def share(paths: list[str]) -> float:
            return len(paths) / MAX_NEW_FILES + sum(growth[path] for path in paths) / MAX_GROWTH_BYTES

        def offer(paths: list[str]) -> bool:
            nonlocal files_left, bytes_left
            more_files = len(new.intersection(paths))
            more_bytes = sum(growth[path] - self._growth.get(path, 0) for path in paths)
            if more_files > max(0, files_left):
                refused.update(dict.fromkeys(paths, f"your work can add at most {MAX_NEW_FILES:,} files"))
            elif more_bytes > max(0, bytes_left):
                refused.update(dict.fromkeys(paths, f"your work can add at most {MAX_GROWTH_BYTES >> 20} MB"))
            else:
                files_left -= more_files
                bytes_left -= more_bytes
                admitted.extend(paths)
                return True
            return False

        for paths in sorted(([path] for path in sizes if path not in new), key=share):
            offer(paths)
        folders = sorted(self._by_folder({path: sizes[path] for path in sorted(new)}), key=share)
        floods = [paths for paths in folders if not offer(paths)]
        for paths in sorted((part for flood in floods for part in _beside(flood, share)), key=share):
            offer(paths)
        for path in admitted:
            self._growth[path] = growth[path]
            self.missing.discard(path)
            refused.pop(path, None)
        self._refused = {(path, sizes[path]) for path in refused}
        return admitted, refused

    def _growth_of(self, path: str, size: int) -> int:
        return max(0, size - self._base.get(path, 0))

    def _by_folder(self, new: Mapping[str, int]) -> list[list[str]]:
        """A top folder's files stay together, but for those at its own level and those refused before."""
        batches = defaultdict(list)
        for path, size in new.items():
            top, _, rest = path.partition("/")
            folder = top if "/" in rest else f"{posixpath.dirname(path)}/"
            batches[folder, (path, size) in self._refused].append(path)
        return list(batches.values())


def _beside(flood: list[str], share: Share, depth: int = 0) -> Iterator[list[str]]:
    """The few small folders, and kinds of file, that lie on the way down to where the flood really is."""
    parts = defaultdict(list)
    for path in flood:
        name, *below = path.split("/")[depth:]
        parts[bool(below), name if below else posixpath.splitext(name)[1]].append(path)
    small = {key: part for key, part in parts.items() if share(part) <= _SMALL_SHARE}
    if sum(map(share, small.values())) > _SMALL_SHARE:
        return
    yield from small.values()
    for (is_folder, name), part in parts.items():
        if is_folder and (is_folder, name) not in small:
            yield from _beside(part, share, depth + 1)
