"""Finds the base's files that only the tests use, whatever they are called.

Right work need not be where a reference puts it. So any tie to the product makes a file source: the
product uses it, ships it or lies beside it, or the file itself looks like a way into the product.
"""

from __future__ import annotations

import functools
import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import PurePosixPath

from pairlab.judge import runner_settings
from pairlab.judge.import_search import naming, users_of
from pairlab.vcs.search import CODE, lines_with_words
from pairlab.vcs.store import Entry, Store
from pairlab.vcs.unlisted_files import PROJECT_FILES

_MANIFESTS = (*PROJECT_FILES, "setup.cfg", "MANIFEST.in", "go.mod")
# Rust says itself which of its modules are for tests. Prose and settings follow the product's changes.
_NEVER_SUPPORT = re.compile(
    r"\.(rs|md|rst|lock)$|(^|/)(\.|tsconfig|requirements|go\.(sum|work)|package-lock)"
)
_SHOWS_THE_PRODUCT = re.compile(r"(docs?|examples?|bench\w*)/")
_MOCKS = re.compile(r"(^|/)(mock|fake|stub)s?/")
_FAKES = re.compile(
    r"(^|[/._-])((mock|fake|stub)s?|test[_-]?(utils?|helpers?|support))(/|\.\w+$)"
    r"|(^|/)(testing/|(mock|fake|stub)[A-Z_-][^/]*$)|\.(cases|fixtures?)\.\w+$"
)
_A_CHECKER = re.compile(
    r"(^|/)(qa/|(scripts|tools|ci)/(\w+[_-])?(check|verif|validat|compar|assert|smoke)[^/]*$)"
)
_OTHER_TOOLS = re.compile(r"(?m)^\[tool\.(?!setuptools|poetry|hatch|flit|pdm|maturin).*\n(?:(?!\[).*\n?)*")
_FINDS_PACKAGES = re.compile(r"find_packages|packages\.find|\bfind:")
_PROGRAM = re.compile(r"\A#!|\b__main__\b|\b(sys|process)\.argv\b|^package main\b", re.MULTILINE)


class SupportFiles:
    def __init__(
        self,
        store: Store,
        base: str,
        hidden: Mapping[str, bytes],
        solved: Collection[str],
        is_test: Callable[[str], bool],
    ) -> None:
        self._store, self._base, self._hidden = store, base, hidden
        self._solved, self._is_test = solved, is_test
        self._paths = frozenset(store.entries(base))
        self._known: dict[str, bool] = {}

    def holds(self, path: str, tree: str) -> bool:
        """Whether a file of the base serves only the tests, and the tree's source has not taken it up."""
        if path not in self._known:
            self._known[path] = self._is_support(path, frozenset())
        is_for_good = tree == self._base or _MOCKS.search(path)
        return self._known[path] and bool(is_for_good or not self._is_taken_up(path, tree, {path}))

    def _is_taken_up(self, path: str, tree: str, seen: set[str]) -> bool:
        """Whether the tree's product reaches the file. A seat's own script for trying things out does not."""
        users = set(filter(self._may_be_product, self._users(path, tree))) - seen
        seen |= users
        for user in users:
            if user in self._paths:
                is_product = not self.holds(user, self._base)
            else:
                is_in_a_package = "/" in user or user.endswith(".go")
                is_product = user in self._solved or (is_in_a_package and self._lies_in_the_product(user))
            if is_product or self._is_taken_up(user, tree, seen):
                return True
        return False

    def _is_support(self, path: str, waiting: frozenset[str]) -> bool:
        """`waiting` are the files whose answers depend on this one, and so say nothing about it."""
        if not self._solved or path in self._solved or self._lies_in_the_product(path):
            return False
        users = self._users(path, self._with_tests) - waiting
        others = set(filter(self._may_be_product, users))
        if CODE.search(path) and self._is_a_subject(path, users - others):
            return False
        is_used = bool(others) or any(map(self._is_test, users))
        return is_used and all(self._is_support(user, waiting | {path}) for user in others)

    def _lies_in_the_product(self, path: str) -> bool:
        """Whether it shares a package with a reference's change, or is shipped."""
        folder, name = posixpath.split(path)
        if _NEVER_SUPPORT.search(path) or name in _MANIFESTS or runner_settings.is_shared(path):
            return True
        solved_in = {posixpath.dirname(solved) for solved in self._solved if CODE.search(solved)}
        if path.endswith(".go"):
            # A module ships every package but its internal ones.
            is_for_tests = _FAKES.search(f"{folder}/") or self._is_named_as_httptest_is(folder)
            return folder in solved_in or not (is_for_tests or "internal" in folder.split("/"))
        if (_FAKES.search(path) and CODE.search(path)) or self._is_go_data(path):
            return False
        project = self._project_of(path)
        if not any(solved.startswith(project) for solved in self._solved):
            return True
        top, is_nested, _ = path.removeprefix(project).partition("/")
        if not is_nested:
            return bool(CODE.search(path) and folder in solved_in) or self._is_shipped(project, top)
        is_shared = any(f"{place}/".startswith(f"{project}{top}/") for place in solved_in)
        return is_shared or top in ("src", "lib") or self._is_shipped(project, top)

    def _is_named_as_httptest_is(self, folder: str) -> bool:
        subject = posixpath.basename(folder).removesuffix("test") if folder.endswith("test") else ""
        hits = lines_with_words(self._store, self._base, {subject})[subject]
        return any(hit.text == f"package {subject}" for hit in hits)

    def _is_go_data(self, path: str) -> bool:
        """A Go package has no data but what its code names."""
        beside = (one for one in self._paths if posixpath.dirname(one) == posixpath.dirname(path))
        return not CODE.search(path) and "/" in path and any(one.endswith("_test.go") for one in beside)

    def _project_of(self, path: str) -> str:
        """The nearest folder with a manifest, as a prefix of the path."""
        prefixes = (f"{folder}/" for folder in PurePosixPath(path).parents)
        return next((one for one in prefixes if any(one + name in self._paths for name in _MANIFESTS)), "")

    def _is_shipped(self, project: str, top: str) -> bool:
        text = _OTHER_TOOLS.sub("", "\n".join(self._manifests(project)))
        if _FINDS_PACKAGES.search(text) and f"{project}{top}/__init__.py" in self._paths:
            return not any(path.startswith(f"{project}src/") for path in self._paths)
        name = re.escape(CODE.sub("", top))
        return bool(re.search(rf"""(?m)(^|["'=\s])(\./)?{name}(["'/.:,]|$)""", text))

    def _manifests(self, project: str) -> Iterator[str]:
        for path in (project + name for name in _MANIFESTS if project + name in self._paths):
            content = self._store.read(self._base, path) or b""
            if runner_settings.is_shared(path):
                empty = b"{}" if path.endswith(".json") else b""
                content = runner_settings.with_settings_of(path, content, empty) or content
            yield content.decode(errors="replace")

    def _is_a_subject(self, path: str, tests: Collection[str]) -> bool:
        """Whether this code is itself under test: it has tests of its own, or leads into the product."""
        folder = posixpath.dirname(path)
        if path.endswith(".go"):
            files = (*self._paths, *self._hidden)
            return any(one.endswith("_test.go") and posixpath.dirname(one) == folder for one in files)
        parts = path.split("/")
        telling = [part for part in parts if _FAKES.search(part) or _FAKES.search(f"{part}/")]
        names = "|".join(re.escape(CODE.sub("", part)) for part in telling or parts)
        own_test = re.compile(rf"(^|/)(test_({names})\.|({names})(/|[._](test|spec)\.))")
        text = self._store.read_text(self._base, path)
        is_named = _A_CHECKER.search(path) or _FAKES.search(path)
        leads_in = not is_named and (_PROGRAM.search(text) or path in self._product_users)
        return any(map(own_test.search, tests)) or bool(leads_in)

    @functools.cached_property
    def _product_users(self) -> set[str]:
        """The files that import a module which a reference changes, or a package around one."""
        code = filter(CODE.search, self._solved)
        modules = {PurePosixPath(path) for path in code if not path.endswith(".go")}
        targets = {str(place) for module in modules for place in (module, *module.parents[:-1])}
        return set().union(*users_of(self._store, self._base, targets, ()).values())

    def _users(self, path: str, tree: str) -> set[str]:
        folder = posixpath.dirname(path)
        if path.endswith(".go"):
            return users_of(self._store, tree, {folder}, ())[folder]
        named = naming(self._store, tree, path)
        if self._is_go_data(path):
            embedders = {hit.path for hit in lines_with_words(self._store, tree, {"go:embed"})["go:embed"]}
            return named | {one for one in embedders if path.startswith(posixpath.dirname(one))}
        # The product may load a plugin by its name, or all that a package holds.
        packages = users_of(self._store, tree, set(map(str, PurePosixPath(path).parents[:-1])), ())
        loaders = set(filter(self._may_be_product, named.union(*packages.values())))
        if not CODE.search(path):
            return named | loaders or self._users_of_its_twin(path, tree)
        is_index = folder and PurePosixPath(path).stem in ("__init__", "index")
        target = folder if is_index else path
        return users_of(self._store, tree, {target}, ())[target] | (set() if _FAKES.search(path) else loaders)

    def _users_of_its_twin(self, path: str, tree: str) -> set[str]:
        """A test may find `a.in` by a pattern, and work out the name of `a.out` from it."""
        folder, name = posixpath.split(path)
        stem = posixpath.join(folder, f"{name.partition('.')[0]}.")
        twins = (one for one in self._paths if one.startswith(stem) and one != path and not CODE.search(one))
        return set().union(*(naming(self._store, tree, twin) for twin in twins))

    def _may_be_product(self, path: str) -> bool:
        return not (self._is_test(path) or _SHOWS_THE_PRODUCT.match(path))

    @functools.cached_property
    def _with_tests(self) -> str:
        entries = {path: Entry("100644", self._store.add_blob(text)) for path, text in self._hidden.items()}
        return self._store.with_entries(self._base, entries)
