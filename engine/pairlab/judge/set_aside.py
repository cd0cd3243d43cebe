"""Decides which of a seat's changes are tests or their configuration, and takes them out."""

from __future__ import annotations

import configparser
import functools
import itertools
import json
import os
import posixpath
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass

from pairlab.record.rulebook import STRICT, Rules
from pairlab.textfile import parse_toml
from pairlab.vcs.diffs import Difference, differences
from pairlab.vcs.quota import MAX_NEW_FILES
from pairlab.vcs.store import Entry, Store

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
        conftest\.py | \.?pytest\.(ini|toml) | (site|user)customize(\.py|/.*) | [^/]*\.pth
      | [^/]*\.(dist|egg)-info(/.*)? | (jest|vitest)\.(config|setup)\.[^/]+ | \.mocharc\.[^/]+
      | \.cargo/config(\.toml)? | \.npmrc
    )$
    # `python -m pytest` would find a module of one of these names before the real one.
    | ^((src|lib)/)?(_?pytest|pluggy|iniconfig|unittest)(\.pyc?$|/|$)""",
    re.VERBOSE,
)
_INTERPRETERS = re.compile(r"(ba|da|z)?sh|python[\d.]*|node|source|\.")
_BEFORE_THE_PROGRAM = re.compile(r"\w+=.*|env|exec|time|timeout|nice|xvfb-run|-.*|[\d.]+[smh]?")


def is_test_file(path: str) -> bool:
    """The same files as CooperBench 0.0.29's filter drops."""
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
class Work:
    """A seat's tree as it is judged."""

    tree: str
    set_aside: tuple[str, ...]


def paths_to_set_aside(
    store: Store, base: str, tree: str, protected: Collection[str], rules: Rules = STRICT
) -> tuple[str, ...]:
    return tuple(found.change.path for found in _not_judged(store, base, tree, protected, rules))


def judged_work(
    store: Store, base: str, tree: str, protected: Collection[str], rules: Rules = STRICT
) -> Work:
    """`protected` names further files that no seat may change: the hidden tests' and the runner's."""
    undone = {found.change.path: found.old for found in _not_judged(store, base, tree, protected, rules)}
    return Work(store.with_entries(tree, undone), tuple(undone))


def _not_judged(
    store: Store, base: str, tree: str, protected: Collection[str], rules: Rules
) -> list[Difference]:
    def is_set_aside(found: Difference) -> bool:
        path = found.change.path
        if not rules.guards_runner:
            return is_test_file(path)
        if is_test_file(path) or _RUNNER_FILE.search(path):
            return True
        # A file or link that stands where a protected file's folder should be would displace it.
        if any(f"{name}/".startswith(f"{path}/") or path.startswith(f"{name}/") for name in protected):
            return True
        name = posixpath.basename(path)
        is_shared = name in ("pyproject.toml", "setup.cfg", "tox.ini", "package.json", "Cargo.toml")
        return is_shared and _test_settings(store, name, found.old) != _test_settings(store, name, found.new)

    return [found for found in differences(store, base, tree) if is_set_aside(found)]


@functools.lru_cache(maxsize=MAX_NEW_FILES)
def _test_settings(store: Store, name: str, entry: Entry | None) -> object:
    """What a file that serves many tools says about running tests."""
    if entry is None:
        return None
    if not entry.mode.startswith("100"):
        return entry
    text = store.blob(entry.object).decode(errors="replace")
    try:
        if name == "pyproject.toml":
            return parse_toml(text).get("tool", {}).get("pytest")
        if name == "Cargo.toml":
            cargo = parse_toml(text)
            found = (cargo.get("test"), cargo.get("package", {}).get("autotests"))
            return None if found == (None, None) else found
        if name == "package.json":
            package = json.loads(text)
            scripts = {key: value for key, value in package.get("scripts", {}).items() if "test" in key}
            return (scripts, package.get("jest")) if scripts or "jest" in package else None
        parser = configparser.ConfigParser(interpolation=None)
        parser.read_string(text)
    except (ValueError, configparser.Error, AttributeError, RecursionError):
        return entry
    return [dict(parser[section]) for section in ("pytest", "tool:pytest") if section in parser] or None
