"""Tells a repository's tests from its source, by what the repository does with each file.

A name only raises the question. It is answered by what the file holds, what lies beside it and what imports
it. For a file that the base has, only the base is asked, so that no seat's work can turn a test into source.
"""

from __future__ import annotations

import functools
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from pairlab.vcs.search import Hit, lines_with_words
from pairlab.vcs.store import Store

_CODE = re.compile(r"\.(pyi?|go|rs|[cm]?[jt]sx?|java|kt|scala|cs|rb|php|c|cc|cpp|h|hpp|swift|sh)$")
_PROJECT_FILES = ("pyproject.toml", "setup.py", "package.json", "Cargo.toml", "pom.xml")

_TEST_FOLDER = re.compile(r"(?i)((unit|integration|functional)[_-]?)?tests?|__tests__")
_ALWAYS_FOR_TESTS = re.compile(r"testdata|__tests__|__snapshots__|__mocks__|__fixtures__")
_SUPPORT = r"test[_-]?(utils?|helpers?|support|lib|kit|data|suite)|testing"
_SUPPORT_FOLDER = re.compile(rf"(?i){_SUPPORT}|specs?|e2e")
_FIXTURE_FOLDER = re.compile(r"(?i)fixtures?|golden|snapshots|test[_-]data")
_HELPER_NAME = re.compile(rf"(?i)_?({_SUPPORT}|(\w+[_-])?helpers?|support|assert\w*|common|utils?|base)")
_TEST_NAME = re.compile(
    r"""test_.* | test-.*\.[cm]?[jt]sx? | tests?\.(py|rs|[cm]?[jt]s) | .*[_.](tests?|spec)\.[^.]+
      | .*-test\.[cm]?[jt]sx? | .*Tests?\.(java|kt|cs|scala)""",
    re.VERBOSE,
)
_NOT_THE_PRODUCT = re.compile(r"(^|/)(docs?|examples?|bench\w*)/|(^|/)conftest\.py$")

_USES_A_FRAMEWORK = re.compile(
    r"""^\s*(import|from)\s+(pytest|unittest|django\.test|org\.junit)\b | ^\s*(import\s+)?"testing"$
      | ['"](node:test|vitest|@jest/globals|mocha|chai)['"] | ^\s*(describe|it|test)(\.\w+)?\(\s*['"`]
      | ^\s*\#\[(\w+::)?test\]""",
    re.VERBOSE | re.MULTILINE,
)
_DEFINES_TESTS = re.compile(
    r"(?m)^\s*((async )?def test|class Test|@Test\b|#\[(\w+::)?test\]|(it|test)\b.*\()"
)
_DEFINES_ASSERTIONS = re.compile(r"(?i)\b(def|func|function|fn|const) _?(assert|expect)")
_ASSERTS = re.compile(r"\b(assert|AssertionError|expect\()|\.assert[A-Z]")


@dataclass(frozen=True)
class FileRoles:
    """What a task says about its files. A path in `protected` or `source` may be a folder."""

    protected: frozenset[str] = frozenset()
    """No seat's work may change these: the hidden tests, and the runner's scripts."""
    source: frozenset[str] = frozenset()
    """These are source, whatever they look like."""
    solved: frozenset[str] = frozenset()
    """The references change these, which settles a doubt."""

    def declares(self, path: str) -> Literal["source", "protected"] | None:
        """What is said of the path itself, or else of the nearest folder around it."""
        for place in reversed([*_above(path), path]):
            if place in self.source or place in self.protected:
                return "source" if place in self.source else "protected"
        return None


@functools.lru_cache(maxsize=32)
def repository_of(store: Store, base: str, roles: FileRoles) -> Repository:
    return Repository(store, base, roles)


class Repository:
    def __init__(self, store: Store, base: str, roles: FileRoles) -> None:
        self._store, self._base, self._roles = store, base, roles
        self.paths = frozenset(store.entries(base))
        self._folders: defaultdict[str, list[str]] = defaultdict(list)
        for path in self.paths | roles.protected:
            self._folders[posixpath.dirname(path)].append(path)
        self._all_folders = {above for folder in self._folders for above in _above(f"{folder}/name")}
        self._hold_tests = _folders_with_tests(self.paths | roles.protected)
        self._known: dict[str, bool] = {}

    def tests_among(self, paths: Collection[str], tree: str) -> set[str]:
        """Those of a tree's paths that are tests, or serve only the tests."""
        unknown = [path for path in paths if path in self.paths and path not in self._known]
        self._known |= self._sort(unknown, self._base)
        new = self._sort([path for path in paths if path not in self.paths], tree)
        return {path for path in paths if new.get(path) or self._known.get(path)}

    def _sort(self, paths: Collection[str], tree: str) -> dict[str, bool]:
        hold_tests = self._hold_tests | (_folders_with_tests(paths) - self._all_folders)
        answers: dict[str, bool] = {}
        doubts: dict[str, str] = {}
        for path in paths:
            if declared := self._roles.declares(path):
                answers[path] = declared == "protected"
            elif self._is_plainly_a_test(path):
                answers[path] = True
            elif unit := self._unit_in_doubt(path, tree, hold_tests):
                doubts[path] = unit
            else:
                answers[path] = False
        mentions = lines_with_words(self._store, tree, {_word_for(unit) for unit in doubts.values()})
        for path, unit in doubts.items():
            hits = [hit for hit in mentions[_word_for(unit)] if _uses(hit, unit)]
            users = {hit.path for hit in hits if not self._is_for_tests_alone(hit, tree)}
            answers[path] = self._settle(
                path, tree, {user for user in users if unit not in (user, *_above(user))}
            )
        return answers

    def _is_plainly_a_test(self, path: str) -> bool:
        """Go's tests are known by name, and so is a folder of tests at the top of a project."""
        return path.endswith("_test.go") or any(
            _TEST_FOLDER.fullmatch(name)
            and (not parent or any(f"{parent}/{file}" in self.paths for file in _PROJECT_FILES))
            for parent, name in map(posixpath.split, _above(path))
        )

    def _unit_in_doubt(self, path: str, tree: str, hold_tests: Collection[str]) -> str | None:
        """If this looks like part of the tests: the file or folder that source would import, were it not."""
        if _is_named_like_a_test(path):
            return path
        if path in self._roles.solved:
            return None
        for folder in _above(path):
            name = posixpath.basename(folder)
            if _ALWAYS_FOR_TESTS.fullmatch(name) or (_TEST_FOLDER.fullmatch(name) and folder in hold_tests):
                return folder
        return self._unit_of_support(path, tree) if path in self.paths else None

    def _unit_of_support(self, path: str, tree: str) -> str | None:
        """For helpers and fixtures that lie outside any folder called tests."""
        own_folder, stem = posixpath.dirname(path), PurePosixPath(path).stem
        support = _folder_called(path, _SUPPORT_FOLDER) or _folder_called(path, _TEST_FOLDER)
        if not _CODE.search(path):
            if any(map(self._holds_only_tests, _above(path))):
                return path
            is_beside_tests = support in self._hold_tests and "/" not in (support or "")
            return support if is_beside_tests else _folder_called(path, _FIXTURE_FOLDER)
        if not (support or _HELPER_NAME.fullmatch(stem)):
            return None
        text, beside = self._text(tree, path), self._folders[own_folder]
        tests = [PurePosixPath(other).stem for other in beside if self._is_test_by_name(other)]
        if stem == "__init__" or any(
            re.fullmatch(rf"test_{re.escape(stem)}|{re.escape(stem)}[_.]\w+", test) for test in tests
        ):
            return None
        is_beside_tests = bool(tests) or support in self._hold_tests
        is_helper = _USES_A_FRAMEWORK.search(text) or _DEFINES_ASSERTIONS.search(text)
        return (support or path) if is_helper or (is_beside_tests and _ASSERTS.search(text)) else None

    def _holds_only_tests(self, folder: str) -> bool:
        code = [path for path in self._folders.get(folder, ()) if _CODE.search(path)]
        others = {PurePosixPath(path).stem for path in code if not self._is_test_by_name(path)}
        return len(others) < len(code) and all(re.fullmatch(r"conftest|\w*helpers?", stem) for stem in others)

    def _is_test_by_name(self, path: str) -> bool:
        return path in self._roles.protected or _is_named_like_a_test(path)

    def _settle(self, path: str, tree: str, users: set[str]) -> bool:
        """Whether a file in doubt belongs to the tests, given the files that import or name it."""
        is_used_by_source = any(map(self._is_product, users))
        if path.endswith(".rs"):
            # Without a new module that the seat's source declares, nothing would build.
            return path in self.paths and path not in self._roles.solved and not is_used_by_source
        if not _is_named_like_a_test(path):
            is_stray = _folder_called(path, _FIXTURE_FOLDER) and not _folder_called(path, _TEST_FOLDER)
            return not is_used_by_source and bool(users or not is_stray)
        is_module = f"{posixpath.dirname(path)}/__init__.py" in self.paths and PurePosixPath(path).stem in (
            "test",
            "tests",
        )
        if not (users or is_module or path in self._roles.solved or _is_compiled_with_its_folder(path)):
            return True
        text = self._text(tree, path)
        has_framework, has_tests = _USES_A_FRAMEWORK.search(text), _DEFINES_TESTS.search(text)
        if is_used_by_source:
            return bool(has_framework and has_tests)
        # No runner looks into a tests.py for plain functions, and Jinja's is full of them.
        if has_tests and (has_framework or not is_module):
            return True
        is_helper = has_framework or _DEFINES_ASSERTIONS.search(text) or _ASSERTS.search(text)
        return bool(is_helper) and path not in self._roles.solved and not (is_module and not has_framework)

    def _is_for_tests_alone(self, hit: Hit, tree: str) -> bool:
        """Rust declares the modules of its tests in the source."""
        lines = self._text(tree, hit.path).split("\n") if hit.path.endswith(".rs") else []
        return any("cfg(test)" in line for line in lines[max(0, hit.line - 2) : hit.line])

    def _is_product(self, path: str) -> bool:
        if declared := self._roles.declares(path):
            return declared == "source"
        is_test = _is_named_like_a_test(path) or _folder_called(path, _TEST_FOLDER)
        return bool(_CODE.search(path)) and not (is_test or _NOT_THE_PRODUCT.search(path))

    def _text(self, tree: str, path: str) -> str:
        return (self._store.read(tree, path) or b"").decode(errors="replace")


def _above(path: str) -> list[str]:
    """The folders around a path, from the top down."""
    return [path[: slash.start()] for slash in re.finditer("/", path) if slash.start()]


def _folder_called(path: str, name: re.Pattern[str]) -> str | None:
    return next((folder for folder in _above(path) if name.fullmatch(posixpath.basename(folder))), None)


def _is_named_like_a_test(path: str) -> bool:
    return _TEST_NAME.fullmatch(posixpath.basename(path)) is not None


def _is_compiled_with_its_folder(path: str) -> bool:
    return path.endswith((".go", ".java", ".kt", ".cs", ".scala"))


def _folders_with_tests(paths: Iterable[str]) -> set[str]:
    tests = (path for path in paths if _CODE.search(path) and _is_named_like_a_test(path))
    return {folder for path in tests for folder in _above(path)}


def _word_for(unit: str) -> str:
    """What code that uses a file or a folder calls it."""
    return _CODE.sub("", posixpath.basename(unit))


def _uses(hit: Hit, unit: str) -> bool:
    """Whether a line that holds the word for a file or a folder imports or opens that one."""
    parent, word, line = posixpath.dirname(unit), re.escape(_word_for(unit)), hit.text.strip()
    here = posixpath.dirname(hit.path)
    if not _CODE.search(hit.path) or line.startswith(("//", "# ", "* ")):
        return False
    if unit.endswith(".rs") or (
        hit.path.endswith(".rs") and not re.search(r"\.\w+$", unit) and '"' not in line
    ):
        is_declared = re.search(rf"\bmod {word};", line) and parent in (here, hit.path.removesuffix(".rs"))
        return bool(is_declared)
    if _is_compiled_with_its_folder(unit) or (not _CODE.search(unit) and "." in posixpath.basename(unit)):
        return True
    if re.fullmatch(rf"{word}( as \w+)?,?", line):
        return here == parent
    if imported := re.match(rf"from\s+([\w.]+)\s+import\b.*\b{word}\b", line):
        line = f"import {imported[1]} {imported[1].removesuffix('.')}.{_word_for(unit)}"
    start = r"""[\s,]""" if re.match(r"(from|import)\s+[\w.]", line) else r"""["'`]"""
    for found in re.finditer(rf"""{start}((?:[\w@~./-]*[./])?){word}(?![\w-])""", line):
        if _leads_to(
            found[1], here, parent, is_bare_allowed=start.startswith("[\\s") or not _CODE.search(unit)
        ):
            return True
    return False


def _leads_to(route: str, here: str, parent: str, *, is_bare_allowed: bool) -> bool:
    """`route` is what stands before a module's own name, as in `pkg.`, `..` or `../lib/`."""
    if not route:
        return is_bare_allowed and parent in (here, "", "src", "lib")
    if "/" not in route:
        dots = len(route) - len(route.lstrip("."))
        route = ("./" + "../" * (dots - 1) if dots else "") + route[dots:].replace(".", "/")
    if route.startswith("."):
        return posixpath.normpath(posixpath.join(here, route)) == (parent or ".")
    last = posixpath.basename(route.rstrip("/"))
    # A Go module's path, or an alias such as @/, stands for the top of the project.
    return last == posixpath.basename(parent) or last in ("@", "~") or (not parent and "." in route)
