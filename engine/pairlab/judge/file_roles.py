"""Tells a repository's tests from its source, by what the repository does with each file.

Each path goes through up to five steps:

1. The task may declare it to be source or protected, which decides.
2. Some files are certainly tests, such as those under a project's tests/.
3. Others only look like tests, helpers or fixtures. Their content and the files that use them decide.
4. Whatever it looks like, a file that only the tests use is one of them.
5. A new file that the source needs is source after all.

Steps 2 and 3 judge a file of the base by the base alone, so that no seat's work can turn a test into source.
"""

from __future__ import annotations

import functools
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal

from pairlab.judge import file_names as names
from pairlab.judge.file_names import (
    folders_with_tests,
    is_data,
    is_named_like_a_test,
    parent_folders,
    parent_named,
)
from pairlab.judge.import_search import NEEDS_NO_IMPORT, go_users, is_go_source, users_of
from pairlab.judge.kept_code import KeptCode
from pairlab.judge.rust.items import is_module_for_tests
from pairlab.judge.support_files import SupportFiles
from pairlab.vcs.search import CODE
from pairlab.vcs.store import Store
from pairlab.vcs.unlisted_files import PROJECT_FILES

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
_OUTERMOST_DEFINITION = re.compile(r"(?m)^(?:func|def|class) .*")
_TAKES_A_TEST_OBJECT = re.compile(r"\btesting\.(TB?|B)\b|^class .*\(.*TestCase\b")
_CAN_FAIL_A_TEST = re.compile(
    r"""^class\ .*\(.*TestCase\b | \b(t|tb|T)\.(Helper|Errorf?|Fatalf?|Fail|FailNow)\( | \btesting\.TB?\b
      | \b(def|func|function|fn|macro_rules!)\ _?[aA]ssert""",
    re.VERBOSE | re.MULTILINE,
)
_DEFINES_A_FAKE = re.compile(r"\bstruct (Fake|Mock|Stub)")
_DEPENDENCIES = re.compile(r"(?m)^\[.*?(dev-|workspace\.|)dependencies.*\n(?:(?!\[).*\n?)*")
_FUNCTION = re.compile(r"\b(def|func|function|fn)\b|=>")
_HAS_A_RESULT = re.compile(r"\b(return|yield) +[^\s;}]|\bself\.\w+ = ")
_ASSERTS = re.compile(r"\b(assert|AssertionError|expect\()|\.assert[A-Z]")


@dataclass(frozen=True)
class FileRoles:
    """What a task says about its files. A path in `protected` or `source` may be a folder."""

    protected: frozenset[str] = frozenset()
    """No seat's work may change these: the hidden tests, and the runner's scripts."""
    source: frozenset[str] = frozenset()
    """These are source, whatever they look like."""
    solved: frozenset[str] = frozenset()
    """The references change these, so a doubtful one is taken for source."""
    hidden: tuple[tuple[str, bytes], ...] = field(default=(), repr=False)
    """The hidden tests' code, by path, which shows what else they use."""

    def declares(self, path: str) -> Literal["source", "protected"] | None:
        """What is said of the path itself, or else of the nearest folder around it."""
        for place in reversed([*parent_folders(path), path]):
            if place in self.source or place in self.protected:
                return "source" if place in self.source else "protected"
        return None


@functools.lru_cache(maxsize=32)
def classifier_for(store: Store, base: str, roles: FileRoles) -> FileClassifier:
    return FileClassifier(store, base, roles)


class FileClassifier:
    """Tells tests from source in the trees that start from one base."""

    def __init__(self, store: Store, base: str, roles: FileRoles) -> None:
        self._store, self._base, self._roles = store, base, roles
        self.paths = frozenset(store.entries(base))
        self._code_in: defaultdict[str, list[str]] = defaultdict(list)
        for path in filter(CODE.search, self.paths | roles.protected):
            self._code_in[posixpath.dirname(path)].append(path)
        self._folders = {folder for path in self.paths | roles.protected for folder in parent_folders(path)}
        self._test_folders = folders_with_tests(self.paths | roles.protected)
        self._known: dict[str, bool] = {}
        self._scratch: dict[str, set[str]] = {}
        self._support = SupportFiles(store, base, dict(roles.hidden), roles.solved, self._is_in_the_tests)

    def tests_among(self, paths: Collection[str], tree: str) -> set[str]:
        """Those of a tree's paths that are tests, or serve only the tests."""
        unknown = [path for path in paths if path in self.paths and path not in self._known]
        self._known |= self._classify(unknown, self._base)
        new = self._classify([path for path in paths if path not in self.paths], tree)
        return {
            path
            for path in paths
            if new.get(path) or self._known.get(path) or self._is_used_by_tests_alone(path, tree)
        }

    def _is_used_by_tests_alone(self, path: str, tree: str) -> bool:
        if self._roles.declares(path) or path in self._roles.solved:
            return False
        if path.endswith(".rs"):
            is_for_tests = is_module_for_tests(self._store, tree, path)
            if path not in self.paths:
                return bool(is_for_tests)
            # A seat may make source of such a module, but not by deleting its declaration.
            return is_for_tests is not False and bool(is_module_for_tests(self._store, self._base, path))
        return path in self.paths and self._support.holds(path, tree)

    def _is_in_the_tests(self, path: str) -> bool:
        if declared := self._roles.declares(path):
            return declared == "protected"
        is_named = is_named_like_a_test(path) or posixpath.basename(path) == "conftest.py"
        return path not in self._roles.solved and bool(is_named or parent_named(path, names.TEST_FOLDER))

    def _classify(self, paths: Collection[str], tree: str) -> dict[str, bool]:
        """Whether each is a test. One search of the tree serves all that are in doubt."""
        test_folders = self._test_folders | (folders_with_tests(paths) - self._folders)
        is_test: dict[str, bool] = {}
        doubts: dict[str, str] = {}
        for path in paths:
            if declared := self._roles.declares(path):
                is_test[path] = declared == "protected"
            else:
                is_test[path] = self._is_certainly_a_test(path) or self._is_certainly_a_helper(path)
                if not is_test[path] and (target := self._doubtful_target(path, tree, test_folders)):
                    doubts[path] = target
        data = {target for path, target in doubts.items() if is_data(target, path)}
        users = users_of(self._store, tree, set(doubts.values()), data)
        for path, target in doubts.items():
            is_test[path] = self._serves_tests(path, tree, users[target])
        tests = [path for path in paths if is_test[path]]
        new = [path for path in tests if path not in self.paths and not self._roles.declares(path)]
        kept = KeptCode(
            self._store, tree, self.paths, self._folders, tests, lambda path: self._is_source(path, tree)
        )
        return is_test | dict.fromkeys(kept.needs_among(new), False)

    def _is_certainly_a_test(self, path: str) -> bool:
        """Go's tests are known by name, and so is a folder of tests at the top of a project."""
        return path.endswith("_test.go") or any(
            names.TEST_FOLDER.fullmatch(name)
            and (not parent or any(f"{parent}/{file}" in self.paths for file in PROJECT_FILES))
            for parent, name in map(posixpath.split, parent_folders(path))
        )

    def _is_certainly_a_helper(self, path: str) -> bool:
        """It is of no use outside a test run, and no reference needs it changed."""
        if path.endswith("/mod.rs") and path not in self.paths:
            # It could not build beside the module that it replaces, which comes back.
            replaced = f"{posixpath.dirname(path)}.rs"
            return replaced in self.paths and self._classify([replaced], self._base)[replaced]
        solved = self._roles.solved
        if not (solved and CODE.search(path)) or path in solved or path not in self.paths:
            return False
        text = self._store.read_text(self._base, path)
        if path.endswith(".rs"):
            is_named = names.SUPPORT_FOLDER.fullmatch(PurePosixPath(path).stem)
            return bool(is_named and _ASSERTS.search(text)) or self._is_in_a_crate_for_tests(path, text)
        definitions = _OUTERMOST_DEFINITION.findall(text)
        return "expect.extend(" in text or (
            bool(definitions) and all(map(_TAKES_A_TEST_OBJECT.search, definitions))
        )

    def _is_in_a_crate_for_tests(self, path: str, text: str) -> bool:
        """Whether other crates depend on its crate for their tests alone, and no reference changes it."""
        manifests = [name for name in self.paths if posixpath.basename(name) == "Cargo.toml"]
        crates = [folder for folder in parent_folders(path) if f"{folder}/Cargo.toml" in manifests]
        if not crates or any(solved.startswith(f"{crates[-1]}/") for solved in self._roles.solved):
            return False
        name = posixpath.basename(crates[-1])
        tables = (
            table
            for manifest in manifests
            for table in _DEPENDENCIES.finditer(self._store.read_text(self._base, manifest))
            if re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", table[0])
        )
        is_for_tests = {table[1] for table in tables} - {"workspace."} == {"dev-"}
        return is_for_tests and bool(
            "test" in name or _CAN_FAIL_A_TEST.search(text) or _DEFINES_A_FAKE.search(text)
        )

    def _doubtful_target(self, path: str, tree: str, test_folders: Collection[str]) -> str | None:
        """If the path looks like a test: the file or folder that source code would import if it is not."""
        if is_named_like_a_test(path):
            return path
        if path in self._roles.solved:
            return None
        if names.SNAPSHOT.search(path) or (path not in self.paths and names.DOCTEST_FILE.search(path)):
            return path
        for folder in parent_folders(path):
            name = posixpath.basename(folder)
            if names.TEST_DATA_FOLDER.fullmatch(name) or (
                names.TEST_FOLDER.fullmatch(name) and folder in test_folders
            ):
                # Source may import such a folder to offer its tests, which does not make its helpers source.
                is_module = path in self.paths and path.endswith(".py") and not path.endswith("__init__.py")
                return (
                    path if is_module and _ASSERTS.search(self._store.read_text(self._base, path)) else folder
                )
        if target := self._target_if_it_checks(path, tree):
            return target
        if path not in self.paths:
            return self._new_helper_target(path, tree)
        if support := self._support_folder(path):
            return support
        return self._helper_target(path) if CODE.search(path) else self._fixture_target(path)

    def _target_if_it_checks(self, path: str, tree: str) -> str | None:
        """Code that can fail a test is in doubt whatever its name, if references show where the work is."""
        solved, folder = self._roles.solved, posixpath.dirname(path)
        if not (solved and CODE.search(path)) or path.endswith((".rs", "__init__.py")):
            return None
        package = [path]
        if path.endswith(".go") and folder and folder not in self._folders:
            # Half of a new package might not build.
            beside = (name for name in self._store.entries(tree) if posixpath.dirname(name) == folder)
            package = [name for name in beside if is_go_source(name)]
        if not any(_CAN_FAIL_A_TEST.search(self._store.read_text(tree, name)) for name in package):
            return None
        if path.endswith(".go"):
            return folder if folder and folder not in map(posixpath.dirname, solved) else None
        return path if path in self.paths else None

    def _new_helper_target(self, path: str, tree: str) -> str | None:
        """It cannot weaken a test. But it can clash with a partner's, or be half of a Go package."""
        folder, solved = posixpath.dirname(path), self._roles.solved
        if path.endswith(".go") and self._is_package_of_helpers(folder):
            return folder
        if not solved:
            return None
        named = parent_named(path, names.TEST_HELPER if CODE.search(path) else names.FIXTURE_FOLDER)
        if named and not any(one.startswith(f"{named}/") for one in solved):
            return named
        is_named = CODE.search(path) and names.TEST_HELPER.fullmatch(PurePosixPath(path).stem)
        if not is_named or (path.endswith(".go") and go_users(self._store, tree, path)):
            return None
        return path

    def _is_package_of_helpers(self, folder: str) -> bool:
        if names.GO_FAKES.fullmatch(posixpath.basename(folder)):
            return bool(self._roles.solved) and folder not in map(posixpath.dirname, self._roles.solved)
        package = [path for path in self._code_in.get(folder, ()) if not path.endswith("_test.go")]
        return bool(package) and len(self.tests_among(package, self._base)) == len(package)

    def _support_folder(self, path: str) -> str | None:
        """A folder such as test_utils/ around the path, in which no reference changes anything."""
        folder = parent_named(path, names.TEST_UTILS_FOLDER) or self._go_test_package(path)
        if not folder or any(solved.startswith(f"{folder}/") for solved in self._roles.solved):
            return None
        is_named_for_tests = posixpath.basename(folder).lower().startswith("test") or folder.endswith("test")
        return folder if is_named_for_tests or ("/" not in folder and self._roles.solved) else None

    def _go_test_package(self, path: str) -> str | None:
        """A package that is named as `httptest` is, for another of the repository's."""
        folder = posixpath.dirname(path)
        subject = posixpath.basename(folder).removesuffix("test")
        is_named = self._roles.solved and path.endswith(".go") and folder.endswith("test")
        return folder if is_named and subject in map(posixpath.basename, self._folders) else None

    def _helper_target(self, path: str) -> str | None:
        folder, stem = posixpath.dirname(path), PurePosixPath(path).stem
        support = parent_named(path, names.SUPPORT_FOLDER) or parent_named(path, names.TEST_FOLDER)
        tests_beside = [PurePosixPath(other).stem for other in self._tests_in(folder)]
        own_test = re.compile(rf"test_{re.escape(stem)}|{re.escape(stem)}[_.]\w+")
        if stem == "__init__" or any(map(own_test.fullmatch, tests_beside)):
            return None
        solved_in = {posixpath.dirname(solved) for solved in self._roles.solved}
        is_apart_from_source = tests_beside and solved_in and folder not in solved_in
        text = self._store.read_text(self._base, path)
        if support or names.HELPER_NAME.fullmatch(stem) or is_apart_from_source:
            is_beside_tests = tests_beside or support in self._test_folders
            is_private = solved_in and re.fullmatch(f"_({names.SUPPORT})", stem)
            # Click's testing.py is part of the product, and has tests of its own.
            is_tested = any(
                own_test.fullmatch(PurePosixPath(one).stem)
                for one in filter(is_named_like_a_test, self.paths)
            )
            is_named = solved_in and names.TEST_HELPER.fullmatch(stem) and not is_tested
            is_beside_tests = is_beside_tests or bool(is_named)
            if is_private or _is_for_testing(text) or (is_beside_tests and _ASSERTS.search(text)):
                return support or path
        # With no telling name and no test beside it, only the references can show that it is not source.
        if not solved_in or path.endswith((".rs", ".go")):
            return None
        is_in_package = f"{folder}/__init__.py" in self.paths
        if is_in_package and folder in solved_in:
            return None
        is_named = re.fullmatch(r"(?i)_?helpers?", stem) and not is_in_package
        return path if _only_asserts(text) or (is_named and _ASSERTS.search(text)) else None

    def _fixture_target(self, path: str) -> str | None:
        if any(map(self._holds_only_tests, parent_folders(path))):
            return path
        top = path.partition("/")[0]
        if names.SUPPORT_FOLDER.fullmatch(top) and top in self._test_folders:
            return top
        return (
            path
            if names.TEST_NAME.fullmatch(posixpath.basename(path))
            else parent_named(path, names.FIXTURE_FOLDER)
        )

    def _serves_tests(self, path: str, tree: str, users: Collection[str]) -> bool:
        """Decides a doubtful file, given the files that import or name this one."""
        is_used_by_source = any(self._is_source(user, tree) for user in users)
        if path.endswith(".rs"):
            return path not in self._roles.solved and not is_used_by_source
        if not is_named_like_a_test(path):
            return not is_used_by_source and bool(users or not self._may_be_source(path))
        return self._is_true_to_its_name(path, tree, users)

    def _is_true_to_its_name(self, path: str, tree: str, users: Collection[str]) -> bool:
        """Whether a file that is named like a test is one. It is, unless something suggests otherwise."""
        is_used_by_source = any(self._is_source(user, tree) for user in users)
        if is_used_by_source and path not in self.paths and not path.endswith(NEEDS_NO_IMPORT):
            # Without it the source would not load, whatever else it holds.
            return False
        is_solved, folder = path in self._roles.solved, posixpath.dirname(path)
        # No runner looks into a package's tests.py for plain functions, and Jinja's is full of them.
        is_module = path.endswith(("/tests.py", "/test.py")) and f"{folder}/__init__.py" in self.paths
        is_needed = users if path in self.paths else is_used_by_source
        text = self._store.read_text(tree, path)
        # An alias in package.json or tsconfig.json can hide who imports it.
        is_new_module = path not in self.paths and not names.TEST_HELPER.fullmatch(PurePosixPath(path).stem)
        is_exported = is_new_module and re.search(r"(?m)^export ", text)
        if not (is_needed or is_solved or is_module or is_exported or path.endswith(NEEDS_NO_IMPORT)):
            return True
        has_framework, has_tests = bool(_USES_A_FRAMEWORK.search(text)), bool(_DEFINES_TESTS.search(text))
        if is_used_by_source or is_module:
            return has_framework and has_tests
        return has_tests or (not is_solved and (_is_for_testing(text) or bool(_ASSERTS.search(text))))

    def _may_be_source(self, path: str) -> bool:
        """For a file that nothing uses. An application has fixtures too, and scripts that assert."""
        if parent_named(path, names.TEST_FOLDER) or parent_named(path, names.TEST_DATA_FOLDER):
            return False
        folder, name = posixpath.split(path)
        if path not in self.paths or self._support_folder(path) or names.SNAPSHOT.search(name):
            return False
        if not CODE.search(path):
            is_named = parent_named(path, names.FIXTURE_FOLDER) or names.TEST_NAME.fullmatch(name)
            return bool(is_named) and not any(map(self._holds_only_tests, parent_folders(path)))
        is_named = parent_named(path, names.SUPPORT_FOLDER) or names.HELPER_NAME.fullmatch(
            PurePosixPath(name).stem
        )
        return not (is_named or self._tests_in(folder))

    def _holds_only_tests(self, folder: str) -> bool:
        tests = self._tests_in(folder)
        others = (other for other in self._code_in.get(folder, ()) if other not in tests)
        return bool(tests) and all(re.search(r"(conftest|helpers?)\.\w+$", other) for other in others)

    def _tests_in(self, folder: str) -> list[str]:
        code = self._code_in.get(folder, ())
        return [path for path in code if path in self._roles.protected or is_named_like_a_test(path)]

    def _is_source(self, path: str, tree: str) -> bool:
        return self._is_placed_as_source(path) and not (
            self._may_be_scratch(path) and path in self._scratch_in(tree)
        )

    def _is_placed_as_source(self, path: str) -> bool:
        if declared := self._roles.declares(path):
            return declared == "source"
        return not (
            is_named_like_a_test(path)
            or parent_named(path, names.TEST_FOLDER)
            or names.NOT_SOURCE.search(path)
        )

    def _may_be_scratch(self, path: str) -> bool:
        is_new = path not in self.paths and path not in self._roles.solved and not self._roles.declares(path)
        return is_new and "/" not in path and not path.endswith(NEEDS_NO_IMPORT)

    def _scratch_in(self, tree: str) -> set[str]:
        """A seat's scripts for trying things out: the new files at the top that no source imports."""
        if tree not in self._scratch:
            scratch = set(filter(self._may_be_scratch, self._store.entries(tree)))
            users = users_of(self._store, tree, scratch, ())
            while imported := {
                path for path in scratch if any(map(self._is_placed_as_source, users[path] - scratch))
            }:
                scratch -= imported
            self._scratch[tree] = scratch
        return self._scratch[tree]


def _is_for_testing(text: str) -> bool:
    return bool(_USES_A_FRAMEWORK.search(text) or _DEFINES_ASSERTIONS.search(text))


def _only_asserts(text: str) -> bool:
    """Whether its functions do nothing but check what they are given."""
    functions = len(_FUNCTION.findall(text))
    return 0 < functions <= len(_ASSERTS.findall(text)) and not _HAS_A_RESULT.search(text)
