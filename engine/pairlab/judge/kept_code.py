"""Finds the new files among the tests that kept code reads, or needs in order to build.

Keeping them weakens no test.
"""

from __future__ import annotations

import fnmatch
import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from pairlab.judge.file_names import TEST_FOLDER, parent_folders, parent_named
from pairlab.judge.import_search import is_go_source, readers_of, users_of
from pairlab.judge.runner_settings import with_settings_of
from pairlab.vcs.search import CODE
from pairlab.vcs.store import Store

_BUILT_EXAMPLE = re.compile(r"(^|/)(examples?|benches)/.*(?<!_test)\.(go|rs)$")
_MANIFEST = re.compile(r"(^|/)(Cargo\.toml|go\.mod|go\.work)$")
_CARGO_TARGET_FOLDERS = ("benches", "examples", "src/bin")


@dataclass(frozen=True)
class KeptCode:
    """The part of a seat's tree that is judged."""

    store: Store
    tree: str
    base_paths: Collection[str]
    base_folders: set[str]
    tests: Collection[str]
    is_source: Callable[[str], bool]

    def needs_among(self, new: Collection[str]) -> list[str]:
        uses = list(self._uses_of(new)) if new else []
        kept: list[str] = []
        # What is kept may need more.
        while True:
            needed = {
                # A Rust module comes with the modules that it declares.
                path.removesuffix("/mod.rs")
                for user, path in uses
                if user in kept or self._is_built(user) or (CODE.search(user) and self.is_source(user))
            }
            before, kept = kept, [path for path in new if needed.intersection([path, *parent_folders(path)])]
            if kept == before:
                return kept

    def _is_built(self, path: str) -> bool:
        """`go test ./...` builds every package, a seat's scripts too."""
        if _MANIFEST.search(path):
            return path not in self.tests and not parent_named(path, TEST_FOLDER)
        is_go = is_go_source(path) and path not in self.base_paths and path not in self.tests
        return bool(is_go or _BUILT_EXAMPLE.search(path))

    def _uses_of(self, new: Collection[str]) -> Iterator[tuple[str, str]]:
        """Each file of the tree, with each new file that it uses."""
        store, tree = self.store, self.tree
        # A name with no suffix, such as `output`, is a word that any source might have.
        named = (path for path in new if posixpath.splitext(path)[1])
        targets = {path: path for path in named if path.endswith(".rs") or not CODE.search(path)}
        packages = {path: posixpath.dirname(path) for path in new if is_go_source(path)}
        users = users_of(store, tree, {*targets, *packages.values()}, targets, in_doctests=True)
        yield from ((user, path) for path, target in (targets | packages).items() for user in users[target])
        modules = {path: path.removesuffix("/mod.rs") for path in new if path.endswith(".rs")}
        declarers = users_of(store, tree, set(modules.values()), ())
        yield from ((user, path) for path, module in modules.items() for user in declarers[module])
        yield from readers_of(store, tree, [path for path in new if not CODE.search(path)], self.base_folders)
        yield from self._manifests_that_need(new)

    def _manifests_that_need(self, new: Collection[str]) -> Iterator[tuple[str, str]]:
        """Each manifest, with each new file of a Rust target, a new crate or a new module that it names."""
        manifests = list(filter(_MANIFEST.search, self.store.entries(self.tree)))
        projects = set(map(posixpath.dirname, manifests)) - self.base_folders - {""}
        for manifest in manifests:
            for pattern in _paths_in(manifest, self.store.read(self.tree, manifest) or b""):
                if pattern.endswith(".rs") and pattern in new:
                    yield manifest, pattern
                for project in fnmatch.filter(projects, pattern):
                    for path in new:
                        is_own_test = path.endswith("_test.go") or path.startswith(f"{project}/tests/")
                        if path.startswith(f"{project}/") and not is_own_test:
                            yield manifest, path


def _paths_in(manifest: str, content: bytes) -> set[str]:
    """What a manifest may name, from the top of the tree. Cargo infers a target's path from its name."""
    if manifest.endswith(".toml"):
        # What a [[test]] table names is set aside with that table.
        text = (with_settings_of(manifest, content, b"") or b"").decode(errors="replace")
        words = re.findall(r"""(?<=["'])[\w./*-]+(?=["'])""", text)
        places = [f"{folder}/{word}" for folder in _CARGO_TARGET_FOLDERS for word in words]
        words += [place + ending for place in places for ending in (".rs", "/main.rs")]
    else:
        words = re.findall(r"[\w./-]+", content.decode(errors="replace"))
    return {posixpath.normpath(posixpath.join(posixpath.dirname(manifest), word)) for word in words}
