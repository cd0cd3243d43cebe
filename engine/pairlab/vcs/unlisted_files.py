"""Finds the files that git does not list, and tells a seat's own among them from what its tools made."""

from __future__ import annotations

import fnmatch
import os
import posixpath
import re
import stat
import time
from collections import Counter, deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from pairlab.vcs.search import CODE

PROJECT_FILES = ("pyproject.toml", "setup.py", "package.json", "Cargo.toml", "pom.xml")
MOST_FOLDERS = 300
"""How many new folders one search looks in."""
MOST_FILES = 500
"""After so many files, the search goes no deeper into a folder that the base lacks."""
_LARGEST_BUILD_READ = 50
_COARSEST_CLOCK_NS = 2_000_000_000


def _any_name(patterns: str) -> re.Pattern[str]:
    """Matches a file's or a folder's name."""
    return re.compile("|".join(map(fnmatch.translate, patterns.split())))


_CACHE = _any_name(
    "__pycache__ *.py[co] .*_cache .hypothesis *.egg-info .cache .DS_Store ._* .pairlab-* .*.sw[a-p] .sw[a-p]"
    " *~ .#* #*#"
)
_TOOLS_FOLDER = _any_name(
    "node_modules .venv venv site-packages .tox .nox .eggs *.dist-info htmlcov .nyc_output"
    " .benchmarks _build CMakeFiles .gradle .next .nuxt .turbo .parcel-cache .svelte-kit .yarn .idea .vscode"
)
_TOOLS_FOLDER_OF_A_PROJECT = ("target", "coverage")
"""Deeper in a project, these are ordinary names."""
_BUILD_FOLDER = re.compile(r"(?<![^/])(build|dist|out|bin|obj|site)/")
_OUTPUT_FILE = _any_name(
    ".coverage .coverage.* coverage.* cover.* lcov.info *.lcov *.cover *.coverprofile *.prof *.profraw *.out"
    " junit*.xml *.log *.pid *.tmp *.lock *-lock.* *.tsbuildinfo *.map .eslintcache .dmypy.json *.orig *.rej"
    " *.[oad] *.so *.so.* *.dylib *.class *.jar *.wasm *.whl *.egg *.tgz *.tar.gz"
)
_DATA = (".json", ".yaml", ".yml", ".toml", ".csv", ".sql")
_COMPILED = re.compile(r"\.([cm]?js|d\.[cm]?ts|c|cpp)$")
_COMPILABLE = re.compile(r"\.([cm]?ts|[jt]sx|pyx)$")


def is_cache(path: str) -> bool:
    """A cache is never a seat's work, even when `git add -f` adds it with its folder."""
    return any(map(_CACHE.match, path.split("/")))


def is_code(path: str) -> bool:
    return bool(CODE.search(path))


def read_start(location: str, size: int) -> bytes:
    """A plain file's first bytes. Empty for a link, a pipe or whatever else a sandbox has put there."""
    try:
        with os.fdopen(os.open(location, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            return file.read(size) if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else b""
    except OSError:
        return b""


@dataclass(frozen=True)
class _Listing:
    stamp: tuple[int, int] | None
    """None if the folder changed so recently that another change might leave the same mtime."""
    files: list[str]
    folders: list[str]


class UnlistedFiles:
    """It runs at every step, so it starts no process, and reads only the folders that have changed."""

    def __init__(self, root: Path, base: Collection[str]) -> None:
        self._root = root
        self._base = base
        self._base_folders = {path[: slash.end()] for path in base for slash in re.finditer("/", path)}
        self._stems = set(map(_stem, base))
        self._compilable = set(map(_stem, filter(_COMPILABLE.search, base)))
        self._listings: dict[str, _Listing] = {}

    def files(self) -> set[str]:
        """The files that the base lacks, outside the folders that tools fill."""
        before, self._listings = self._listings, {}
        found: set[str] = set()
        counts: Counter[str] = Counter()
        known, new = [""], deque[tuple[str, str]]()
        while known:
            listing = self._list(known.pop(), before)
            found.update(listing.files)
            known += (folder for folder in listing.folders if folder in self._base_folders)
            new += ((folder, folder) for folder in listing.folders if folder not in self._base_folders)
        for _ in range(MOST_FOLDERS):
            while new and counts[new[0][0]] >= MOST_FILES:
                new.popleft()
            if not new:
                break
            top, folder = new.popleft()
            listing = self._list(folder, before)
            found.update(listing.files)
            counts[top] += len(listing.files)
            new += ((top, inner) for inner in listing.folders)
        return found

    def _list(self, folder: str, before: dict[str, _Listing]) -> _Listing:
        location = f"{self._root}/{folder}"
        try:
            found = os.lstat(location.removesuffix("/"))
            stamp, listing = (found.st_ino, found.st_ctime_ns), before.get(folder)
            if listing is None or listing.stamp != stamp:
                is_settled = time.time_ns() - found.st_ctime_ns > _COARSEST_CLOCK_NS
                listing = _Listing(stamp if is_settled else None, *self._read(folder))
        except OSError:
            return _Listing(None, [], [])
        self._listings[folder] = listing
        return listing

    def _read(self, folder: str) -> tuple[list[str], list[str]]:
        files, folders = [], []
        with os.scandir(f"{self._root}/{folder}") as entries:
            for entry in entries:
                if entry.name == ".git" or _CACHE.match(entry.name):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    inner = f"{folder}{entry.name}/"
                    if inner in self._base_folders or not self._is_a_tools(folder, entry.name):
                        folders.append(inner)
                elif entry.name == "pyvenv.cfg" and folder:
                    return [], []
                elif folder + entry.name not in self._base:
                    files.append(folder + entry.name)
        return sorted(files)[:MOST_FILES], sorted(folders)

    def _is_a_tools(self, parent: str, name: str) -> bool:
        if name in _TOOLS_FOLDER_OF_A_PROJECT:
            return not parent or any(parent + file in self._base for file in PROJECT_FILES)
        return bool(_TOOLS_FOLDER.match(name))

    def work_among(
        self, paths: Collection[str], named: Collection[str], added: Collection[str]
    ) -> Iterator[str]:
        """The files that are no tool's ordinary output.

        `named` were changed by a command that named them, and `added` are the work's own new files.
        """
        paths = [path for path in paths if not (is_cache(path) or self._is_output(path))]
        built = Counter(map(self._build_folder, paths))
        stems = self._stems.union(map(_stem, added))
        compilable = self._compilable.union(map(_stem, filter(_COMPILABLE.search, added)))
        for path in paths:
            if folder := self._build_folder(path):
                is_written = is_code(path) or path.endswith(_DATA)
                is_own = is_written and _stem(path) not in stems and built[folder] <= _LARGEST_BUILD_READ
            else:
                is_compiled = _COMPILED.search(path) and _stem(path) in compilable
                original = path.removesuffix(".bak")
                is_own = not (is_compiled or original in self._base or original in added)
            if is_own or path in named:
                yield path

    def _is_output(self, path: str) -> bool:
        if _OUTPUT_FILE.match(posixpath.basename(path)) and not is_code(path):
            return True
        location = f"{self._root}/{path}"
        return os.access(location, os.X_OK) and b"\0" in read_start(location, 100)

    def _build_folder(self, path: str) -> str | None:
        """A folder of the base holds source, whatever it is called."""
        folders = (path[: found.end()] for found in _BUILD_FOLDER.finditer(path))
        return next((folder for folder in folders if folder not in self._base_folders), None)


def _stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]
