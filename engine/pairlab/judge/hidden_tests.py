"""One feature's hidden tests: their files, putting them into a seat's work, and knowing their results."""

from __future__ import annotations

import contextlib
import hashlib
import os
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pairlab.errors import InputError
from pairlab.files import read_bytes
from pairlab.judge import runner_settings
from pairlab.judge.file_roles import FileRoles, classifier_for
from pairlab.judge.required import IsHidden
from pairlab.judge.runners import runners_of
from pairlab.judge.runners.report import RunnerReport
from pairlab.judge.rust.build_guards import (
    allowing_unused_code,
    gates_in,
    with_old_assertions,
    without_own_gates,
)
from pairlab.judge.rust.inline_tests import (
    split_between,
    with_hidden_changes,
    with_test_modules,
    without_own_tests,
)
from pairlab.judge.rust.older_tests import moved_to
from pairlab.judge.set_aside import is_test_file, runner_scripts, with_settings_of
from pairlab.tasks.model import Feature, Task
from pairlab.tasks.trees import apply_patch_file
from pairlab.vcs.diffs import Difference, differences
from pairlab.vcs.search import CODE
from pairlab.vcs.store import Entry, Store

_PATCHED_PATH = re.compile(rb'(?m)^\+\+\+ "?(?:b/)?([^\t\r\n"]+)')
_DEFINITION = re.compile(rb"(?m)^[+ ].*?\b(?:def|fn|class) (\w+)")
_ADDED_DEFINITION = re.compile(rb"(?m)^\+.*?\b(?:def|fn|class) (\w+)")

_OLD_DEFINITION = re.compile(rb"(?m)^-.*?\b(?:def|fn|class) (\w+)")
_ADDED_FILE = re.compile(rb"(?m)^--- /dev/null.*\n\+\+\+ (?:.*/)?(\w+)")
_WORD = re.compile(rb"\w+")
_MACRO = re.compile(rb"macro_rules! *(\w+)")
_JS_SETTINGS = re.compile(r"package\.json|(jest|vite|vitest)\.config\.\w+")
_SETUP_FILES = re.compile(rb"""(?:setupFiles\w*|globalSetup)["']?\s*:\s*(\[[^\]]*|.*)""")

Adapted = Mapping[str, Entry] | None
"""Test files of the base, to be used for one run as if the hidden tests had them so."""


@dataclass(frozen=True)
class HiddenTests:
    command: str
    runners: tuple[str, ...]
    base: str
    files: Mapping[str, Entry | None]
    """The files that the tests add, change or remove."""
    roles: FileRoles
    reference_file: Path
    added_names: Mapping[str, frozenset[str]]
    """For each of the files, the functions and classes that the tests add to it."""
    reference_names: frozenset[str]
    """Those that the reference adds or touches."""
    private_names: frozenset[str]
    """The definitions and files that the reference adds, and that the tests never name."""
    feature_names: frozenset[str]
    """The words that both the reference and the tests have."""
    solved_macros: frozenset[str]
    """The Rust macros that a reference may change."""
    task_patches: tuple[Path, ...]
    """Every feature's reference and tests."""
    gates: frozenset[frozenset[bytes]]
    """The conditions under which the references or the tests themselves build Rust code for tests too."""
    digest: str
    """Changes with anything of the task's that could change the reference's results."""

    def guard(self, store: Store, tree: str) -> str:
        """Undoes what a seat's Rust source does to the test build alone."""
        tree = with_test_modules(store, self.base, tree)
        tree = with_old_assertions(store, self.base, tree, self.solved_macros)
        return without_own_gates(store, self.base, tree, self.gates)

    def add_to(self, store: Store, tree: str, adapted: Adapted = None) -> str:
        """The tests' files replace the tree's. In one that is source too, they join what a seat wrote."""
        files = {**self.files, **(adapted or {})}
        shared = [path for path in files if path not in self.roles.protected]
        old = store.entries(self.base) if shared else {}
        places = {path: moved_to(store, self.base, tree, path) for path in shared if path in old}
        places = {path: place for path, place in places.items() if place not in files}
        tree = without_own_tests(store, self.base, tree)
        own = store.entries(tree) if shared else {}
        for path in shared:
            place, hidden = places.get(path, path), files.pop(path)
            if hidden and place != path and path in own:
                texts = (store.blob(entry.object) for entry in (old[path], own[path], hidden, own[place]))
                for name, text in zip((path, place), split_between(store, path, *texts), strict=True):
                    files[name] = Entry(own[name].mode, store.add_blob(text))
            else:
                files[place] = _join(store, place, old.get(path), own.get(place), hidden)
        tree = store.with_entries(tree, files)
        return allowing_unused_code(store, tree) if "cargo" in self.runners else tree

    def tell_hidden(self, store: Store, report: RunnerReport) -> IsHidden:
        """A doctest, or one of Rust's inline tests, is the solution's own unless the hidden tests add it."""
        classifier, files = classifier_for(store, self.base, self.roles), set(report.files.values())
        known = {file for file in files if file in classifier.paths or file in self.files}
        tests = classifier.tests_among(known, self.base)
        # Such as tests that were compiled into dist/, and unittest's own stand-in for a module.
        tests |= {file for file in files - known if is_test_file(file) or file.startswith("../")}
        added = frozenset().union(*self.added_names.values())
        # Of a unit test, cargo names the crate's first file and not the test's own.
        in_crates = frozenset().union(
            *(names for path, names in self.added_names.items() if "/src/" in f"/{path}")
        )

        def is_hidden(name: str, file: str | None) -> bool:
            # An older test may have a case for each of the source's functions or files.
            if not self.private_names.isdisjoint(re.findall(r"\w+", name.partition("[")[2])):
                return False
            function = re.split(r"::|\.", name.partition("[")[0])[-1]
            if file is None:
                return function in added or function not in self.reference_names
            inline = in_crates if file.endswith(".rs") else self.added_names.get(file, ())
            return file in tests or function in inline

        return is_hidden


def load_hidden_tests(
    task: Task, features: Sequence[Feature], store: Store, base: str
) -> tuple[dict[int, HiddenTests], FileRoles]:
    changes = {
        feature.id: differences(store, base, apply_patch_file(store, base, feature.tests_file))
        for feature in features
    }
    hidden = {found.change.path for own in changes.values() for found in own}
    references = {feature.id: _reference_patch(feature) for feature in task.features.values()}
    solved = {os.fsdecode(path) for patch in references.values() for path in _PATCHED_PATH.findall(patch)}
    scripts, called = _follow_command(task.test_command, store, base)
    scripts |= _setup_files(store, base) - solved
    roles = FileRoles(frozenset(scripts.union(task.protect)), frozenset(task.source_paths), frozenset(solved))
    roles = replace(roles, protected=roles.protected | (hidden - _also_source(hidden, roles, store, base)))
    roles = replace(roles, hidden=_code_of(store, changes.values(), roles))
    patches = tuple(path for one in task.features.values() for path in (one.reference_file, one.tests_file))

    def load(feature: Feature) -> HiddenTests:
        command, patch = task.command_for(feature.id), read_bytes(feature.tests_file)
        parts = (base, command, patch, references[feature.id], task.protect, task.source_paths)
        _, *sections = _PATCHED_PATH.split(patch)
        return HiddenTests(
            command=command,
            runners=runners_of(f"{command}\n{called}", task.language),
            base=base,
            files={found.change.path: found.new for found in changes[feature.id]},
            roles=roles,
            reference_file=feature.reference_file,
            added_names={
                os.fsdecode(path): _names(_ADDED_DEFINITION, section)
                for path, section in zip(sections[::2], sections[1::2], strict=True)
            },
            reference_names=_names(_DEFINITION, references[feature.id]),
            private_names=_private_names(references[feature.id], patch),
            feature_names=_names(_WORD, references[feature.id]) & _names(_WORD, patch),
            solved_macros=_names(_MACRO, b"".join(references.values())),
            task_patches=patches,
            gates=gates_in(b"".join([patch, *references.values()])),
            digest=hashlib.sha256(ascii(parts).encode()).hexdigest(),
        )

    return {feature.id: load(feature) for feature in features}, roles


def _code_of(
    store: Store, changes: Iterable[Iterable[Difference]], roles: FileRoles
) -> tuple[tuple[str, bytes], ...]:
    """Where several features have a version of one file, they are put end to end."""
    code: dict[str, bytes] = {}
    for found in (found for own in changes for found in own):
        path = found.change.path
        if found.new and CODE.search(path) and path in roles.protected:
            code[path] = code.get(path, b"") + store.blob(found.new.object) + b"\n"
    return tuple(code.items())


def _join(
    store: Store, path: str, old: Entry | None, own: Entry | None, hidden: Entry | None
) -> Entry | None:
    """A file that both a seat and the hidden tests may have changed."""
    if own is None or hidden is None or own == old or not {own.mode, hidden.mode} <= {"100644", "100755"}:
        return hidden
    texts = [store.blob(entry.object) if entry else b"" for entry in (old, own, hidden)]
    if any(b"\0" in text for text in texts):
        return hidden
    joined = Entry(own.mode, store.add_blob(with_hidden_changes(store, path, *texts)))
    if not runner_settings.is_shared(path):
        return joined
    tries = (with_settings_of(store, path, entry, hidden) for entry in (joined, own))
    return next((tried for tried in tries if tried != hidden), hidden)


def _names(definition: re.Pattern[bytes], patch: bytes) -> frozenset[str]:
    return frozenset(map(os.fsdecode, definition.findall(patch)))


def _private_names(reference: bytes, tests: bytes) -> frozenset[str]:
    added = _names(_ADDED_DEFINITION, reference) | _names(_ADDED_FILE, reference)
    return added - _names(_OLD_DEFINITION, reference) - _names(_WORD, tests)


def _setup_files(store: Store, base: str) -> set[str]:
    """The files that Jest's or Vitest's settings run before the tests."""
    configs = (path for path in store.entries(base) if _JS_SETTINGS.fullmatch(path))
    values = (value for path in configs for value in _SETUP_FILES.findall(store.read(base, path) or b""))
    names = (os.fsdecode(name) for value in values for name in re.findall(rb"[\w./-]+\.[cm]?[jt]sx?", value))
    return {posixpath.normpath(name.lstrip("/")) for name in names}


def _reference_patch(feature: Feature) -> bytes:
    with contextlib.suppress(InputError):
        return read_bytes(feature.reference_file)
    return b""


def _follow_command(command: str, store: Store, base: str) -> tuple[set[str], str]:
    """The scripts that a test command runs, and the text of those and of package.json's."""
    called = ""
    if re.search(r"\b(p?npm|yarn)\b", command):
        called = runner_settings.scripts_in(store.read(base, "package.json") or b"")
    scripts = runner_scripts(command)
    texts = (store.read(base, script) or b"" for script in sorted(scripts))
    return scripts, "\n".join([called, *(text.decode(errors="replace") for text in texts)])


def _also_source(hidden: Collection[str], roles: FileRoles, store: Store, base: str) -> set[str]:
    """The hidden tests' files that a feature may need to change too, as with Rust's inline tests."""
    classifier = classifier_for(store, base, replace(roles, solved=frozenset()))
    needed = {
        path
        for path in hidden
        if path in roles.solved
        or path in roles.source
        or runner_settings.is_shared(path)
        or (path.endswith(".rs") and path in classifier.paths)
    }
    return needed - classifier.tests_among(needed, base)
