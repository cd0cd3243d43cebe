"""What the names of files and folders suggest about their part in the tests."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable

from pairlab.vcs.search import CODE

TEST_FOLDER = re.compile(r"(?i)((unit|integration|functional)[_-]?)?tests?|__tests__")
TEST_DATA_FOLDER = re.compile(r"testdata|__tests__|__snapshots__|__mocks__|__fixtures__")
SUPPORT = r"test[_-]?(utils?|helpers?|support|lib|kit|data|suite)|testing"
TEST_UTILS_FOLDER = re.compile(r"(?i)test[_-]?(utils?|helpers?|support|data|fixtures?|cases)|support|helpers")
TEST_HELPER = re.compile(r"(?i)test[_-]?(utils?|helpers?|support)|testing")
GO_FAKES = re.compile(r"(mock|fake|stub)\w*|\w+(mock|fake|stub|test)s?")
SUPPORT_FOLDER = re.compile(rf"(?i){SUPPORT}|specs?|e2e")
FIXTURE_FOLDER = re.compile(r"(?i)fixtures?|golden|expected|snapshots|test[_-]data")
SNAPSHOT = re.compile(
    r"\.(snap|snapshot|ambr)$|[._-](golden|expected|approved)(\.(?!py|go|rs|[cm]?[jt]s)\w+)?$"
)
DOCTEST_FILE = re.compile(r"(^|/)test[^/]*\.txt$")
"""pytest collects these unasked."""
HELPER_NAME = re.compile(rf"(?i)_?({SUPPORT}|(\w+[_-])?helpers?|support|assert\w*|common|utils?|base)")
TEST_NAME = re.compile(
    r"""test_.* | test-.*\.[cm]?[jt]sx? | tests?\.(py|rs|[cm]?[jt]s) | .*[_.]tests?\.[^.]+
      | .*(-test|[_.]spec)\.([cm]?[jt]sx?|rb) | .*Tests?\.(java|kt|cs|scala)""",
    re.VERBOSE,
)
NOT_SOURCE = re.compile(
    r"(^|/)((docs?|examples?|scripts|bench\w*)/|(conftest|setup|noxfile)\.py$|[^/]*\.config\.\w+$)"
)


def parent_folders(path: str) -> list[str]:
    """The folders around a path, from the top down."""
    return [path[: slash.start()] for slash in re.finditer("/", path) if slash.start()]


def parent_named(path: str, name: re.Pattern[str]) -> str | None:
    return next(
        (folder for folder in parent_folders(path) if name.fullmatch(posixpath.basename(folder))), None
    )


def is_named_like_a_test(path: str) -> bool:
    if path.endswith(".go"):
        return path.endswith("_test.go")
    return bool(CODE.search(path) and TEST_NAME.fullmatch(posixpath.basename(path)))


def folders_with_tests(paths: Iterable[str]) -> set[str]:
    tests = (path for path in paths if is_named_like_a_test(path))
    return {folder for path in tests for folder in parent_folders(path)}


def is_data(target: str, path: str) -> bool:
    """Whether code would use it by naming it, and not by an import."""
    name = posixpath.basename(target)
    is_of_data = FIXTURE_FOLDER.fullmatch(name) or TEST_UTILS_FOLDER.fullmatch(name)
    return not CODE.search(path) and bool(target == path or is_of_data)
