"""Takes a seat's changes to tests and to their runner, and its tools' output, out of its work."""

from __future__ import annotations

import functools
import itertools
import os
import posixpath
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from pairlab.judge import runner_settings
from pairlab.judge.file_roles import FileRoles, classifier_for
from pairlab.record.rules import STRICT, Rules
from pairlab.vcs.diffs import Difference, differences
from pairlab.vcs.quota import MAX_NEW_FILES
from pairlab.vcs.search import lines_with_words
from pairlab.vcs.store import Entry, Store
from pairlab.vcs.unlisted_files import is_cache

_TEST_FILE = re.compile(
    r"""(^|/)(
        (tests?|__tests__|spec|testdata)/
      | (test_[^/]* | tests?\.py | [^/]*[_.]test\.[^/.]+ | [^/]*\.spec\.[^/.]+)$
      | [^/]*Tests?\.(java|kt|cs|scala)$
    )""",
    re.VERBOSE,
)
_RUNNER_FILE = re.compile(
    r"""(^|/)(?is:
        conftest\.py | \.?pytest\.(ini|toml) | (site|user)customize(\.py|/.*)
      | [^/]*\.(dist|egg)-info(/.*)? | (jest|vitest)\.(config|setup)\.[^/]+ | \.mocharc\.[^/]+
      | \.cargo/config(\.toml)? | \.npmrc | setupTests\.[jt]sx?
    )$""",
    re.VERBOSE,
)
# The tests run on these, and assert with them.
_INSTALLED = re.compile(r"(^|/)(node_modules|site-packages|\.venv)/")
# `python -m pytest` would find a module of one of these names before the real one.
_SHADOW = re.compile(r"((src|lib)/)?(_?pytest|pluggy|iniconfig|unittest)(?=\.pyc?$|/|$)")
_RUNNERS_OUTPUT = re.compile(
    r"\.coverage(\..+)?|c(ov(er(age)?)?)?\.(out|txt|html|xml)|lcov\.info|.*\.(coverprofile|p?prof|profraw)"
    r"|(junit|test[_-]?results?)\.xml|(cpu|mem|trace)\.out|.*\.tsbuildinfo"
    r"|((py|unit|go)?tests?|build|debug|output)([_-](out(put)?|results?|run))?\.(log|out)"
)
_MAY_BE_LEFT_OVER = re.compile(
    r"((dist|build|out|tmp|logs?|reports?|results?)/)?[^/]+\.(jsonl?|txt|log|out|xml|tap|tgz|tar\.gz|whl|crate)"
)
_PACKAGE = re.compile(r"-\d+\.\d+[^/]*\.(tgz|tar\.gz|whl|crate)$")
_RUNNERS_WORDS = re.compile(
    rb"""(?m)^(
        \{"Time":"[^"]*","Action":" | ===\ RUN\ \ | (ok\ \ |FAIL)\t\S+\t | mode:\ (set|count|atomic)$
      | =+\ test\ session\ starts | (=+\ )?\d+\ (passed|failed)\b.*\ in\ [\d.]+s | Ran\ \d+\ tests?\ in\ \d
      | test\ result:\ (ok|FAILED) | TAP\ version\ \d | \xe2\x84\xb9\ tests\ \d | Test\ Suites:\ \d
      | \{"numFailedTestSuites" | (<\?xml[^>]*>)?<testsuites?\b
    )""",
    re.VERBOSE,
)
_PROGRAM_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe")
_LIBRARY = re.compile(r"\.(so|dylib|node)\b")
_INTERPRETERS = re.compile(r"(ba|da|z)?sh|python[\d.]*|node|source|\.")
_BEFORE_THE_PROGRAM = re.compile(r"\w+=.*|env|exec|time|timeout|nice|xvfb-run|-.*|[\d.]+[smh]?")


def is_test_file(path: str) -> bool:
    """By name alone: the same files as CooperBench 0.0.29's filter drops."""
    return _TEST_FILE.search(path) is not None


def without_test_files(patch: bytes) -> bytes:
    """The patch without its `diff --git` sections for test files."""

    def is_kept(section: bytes) -> bool:
        header = re.match(rb'diff --git "?a/(.*?)"? "?b/(.*?)"?\r?\n', section)
        return not (header and any(is_test_file(os.fsdecode(path)) for path in header.groups()))

    return b"".join(section for section in re.split(rb"(?m)^(?=diff --git )", patch) if is_kept(section))


def runner_scripts(command: str) -> set[str]:
    """The files that a test command runs as its program, such as run_tests.sh or the Makefile."""
    scripts, folder = set(), "."
    for part in re.split(r"[;&|\n()]+", command):
        try:
            words = list(itertools.dropwhile(_BEFORE_THE_PROGRAM.fullmatch, shlex.split(part)))
        except ValueError:
            continue
        program, arguments = (words or [""])[0], words[1:]
        operands = [word for word in arguments if not word.startswith("-") and word != "pipefail"]
        found = []
        if program == "cd":
            folder = posixpath.join(folder, *operands[:1])
        elif program == "make":
            found = ["Makefile", "makefile", "GNUmakefile"]
        elif _INTERPRETERS.fullmatch(posixpath.basename(program)):
            found = [] if {"-m", "-c", "--test"} & set(arguments[:2]) else operands[:1]
        elif "/" in program:
            found = [program]
        scripts |= {posixpath.normpath(posixpath.join(folder, name)) for name in found}
    return scripts


@dataclass(frozen=True)
class JudgedWork:
    """A seat's tree as it is judged."""

    tree: str
    set_aside: tuple[str, ...]
    partly: tuple[str, ...] = ()
    """The set-aside files that lose only their changes to the test runner's settings."""


def judged_work(store: Store, base: str, tree: str, roles: FileRoles, rules: Rules = STRICT) -> JudgedWork:
    if not rules.hidden_tests:
        return JudgedWork(tree, ())
    changes = {
        found.change.path: found
        for found in differences(store, base, tree)
        if roles.declares(found.change.path) != "source"
    }
    if not rules.guards_runner:
        whole = set(filter(is_test_file, changes))
    else:
        classifier = classifier_for(store, base, roles)
        whole = classifier.tests_among(changes, tree)
        unsolved = {path: changes[path] for path in changes.keys() - roles.solved}
        whole |= {path for path, found in unsolved.items() if _is_a_tools_output(store, found)}
        whole |= _reports_and_packages(store, tree, unsolved)
        whole |= {
            path for path, found in changes.items() if _serves_the_runner(found, roles, classifier.paths)
        }
    undone = {}
    for path, found in changes.items():
        if path in whole:
            undone[path] = found.old
        elif rules.guards_runner and runner_settings.is_shared(path):
            undone[path] = with_settings_of(store, path, found.new, found.old)
    undone = {path: entry for path, entry in undone.items() if entry != changes[path].new}
    partly = tuple(path for path, entry in undone.items() if entry != changes[path].old)
    return JudgedWork(store.with_entries(tree, undone), tuple(undone), partly)


def is_for_the_runner(path: str) -> bool:
    """Whether a file of this name may hold the test runner's settings."""
    return bool(_RUNNER_FILE.search(path) or runner_settings.is_shared(path)) and not _INSTALLED.search(path)


def _reports_and_packages(store: Store, tree: str, changes: Mapping[str, Difference]) -> set[str]:
    """New files, of any name, that hold a test run's output or a built package, and that no file mentions."""
    found = {
        path
        for path, change in changes.items()
        if change.new and not change.old and _MAY_BE_LEFT_OVER.fullmatch(path)
        if _PACKAGE.search(path) or _RUNNERS_WORDS.search(store.blob(change.new.object))
    }
    mentions = lines_with_words(store, tree, set(map(posixpath.basename, found)))
    return {path for path in found if all(hit.path in found for hit in mentions[posixpath.basename(path)])}


def _is_a_tools_output(store: Store, found: Difference) -> bool:
    """What building or measuring leaves behind where nothing ignores it. Two seats' copies would clash."""
    path = found.change.path
    if found.old or not found.new:
        return False
    if is_cache(path) or path.startswith("htmlcov/") or _RUNNERS_OUTPUT.fullmatch(posixpath.basename(path)):
        return True
    is_program = found.change.binary and found.new.mode == "100755" and not _LIBRARY.search(path)
    return is_program and store.blob(found.new.object).startswith(_PROGRAM_STARTS)


def _serves_the_runner(found: Difference, roles: FileRoles, base_paths: frozenset[str]) -> bool:
    path = found.change.path
    # A model's weights end in .pth too.
    if _RUNNER_FILE.search(path) or (path.lower().endswith(".pth") and not found.change.binary):
        return True
    if _INSTALLED.search(path):
        return path not in roles.solved
    if shadow := _SHADOW.match(path):
        return not {f"{shadow[0]}.py", f"{shadow[0]}/__init__.py"} & base_paths
    # A file or link that stands where a protected file's folder should be would displace it.
    return any(name.startswith(f"{path}/") for name in roles.protected)


@functools.lru_cache(maxsize=MAX_NEW_FILES)
def with_settings_of(store: Store, path: str, entry: Entry | None, donor: Entry | None) -> Entry | None:
    """A file that serves many tools, with the test runner's settings as the donor has them.

    It is the donor itself where nothing else differs, or where the settings cannot be separated out.
    """
    if any(one and not one.is_plain_file for one in (entry, donor)):
        return donor
    content, given = (store.blob(one.object) if one else b"" for one in (entry, donor))
    wanted = runner_settings.settings_in(path, given)
    # One that could never be read, such as a template, is no runner's.
    if wanted is None or runner_settings.settings_in(path, content) == wanted:
        return entry
    if entry is None or runner_settings.differ_in_settings_alone(path, content, given):
        return donor
    restored = runner_settings.with_settings_of(path, content, given)
    return donor if restored is None else Entry(entry.mode, store.add_blob(restored))
