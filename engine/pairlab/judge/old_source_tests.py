"""Brings back the doctests and Rust inline tests that a seat changed or deleted.

They live in source files, so they cannot be set aside. Work that passes is run once more with the base's.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from pairlab.errors import InputError
from pairlab.files import read_bytes
from pairlab.judge import inline_tests
from pairlab.judge.adapted_tests import with_following_modules
from pairlab.judge.hidden_tests import HiddenTests
from pairlab.judge.source_changes import code_of, source_changes, words_in
from pairlab.record.verdict import SuiteRun
from pairlab.scratch import scratch_folder
from pairlab.symbols.languages.grammar import walk
from pairlab.symbols.parse import syntax_tree
from pairlab.tasks.trees import apply_patch_file
from pairlab.vcs.diffs import differences
from pairlab.vcs.store import Entry, Store

_MAY_HOLD_TESTS = (".py", ".rs", ".md", ".rst", ".txt")
_PYTHON_EXAMPLE = re.compile(rb"""(?m)^[ \t]*>>>.*(?:\n(?![ \t]*(?:>>>|```|\"\"\"|'''|\r?$)).*)*""")
_DOC_LINE = re.compile(rb"(?m)^[ \t]*//[/!](.*)")
_FENCED = re.compile(rb"(?ms)^[ \t]*```.*?^[ \t]*```")
_NAME = b"doctest_of_the_base"
_NO_LONGER_FITS = re.compile(r"Couldn't compile the test|\b(NameError|ImportError|ModuleNotFoundError)\b")


class OldSourceTests(NamedTuple):
    tree: str
    """The seat's, with the base's doctests added."""
    files: dict[str, Entry]
    """Rust files whose test modules are to replace the seat's, as those of the hidden tests do."""


class _Doctest(NamedTuple):
    examples: frozenset[bytes]
    copy: bytes
    """Runs them, if it is put at the end of their file."""


def old_source_tests(store: Store, tree: str, tests: HiddenTests) -> OldSourceTests:
    """A test that one of the task's own patches changes is left as the seat has it."""
    changed = [
        one for one in differences(store, tests.base, tree) if one.change.path.endswith(_MAY_HOLD_TESTS)
    ]
    own = {found.change.path: code_of(store, found.new) for found in changed}
    kept = _examples_in(own.items())
    entries, files = {}, {}
    for found in changed:
        path, base = found.change.path, code_of(store, found.old)
        place = inline_tests.moved_to(store, tests.base, tree, path) if found.old else None
        if not (found.old and place and own.get(place)):
            continue
        lost = [one for one in _doctests(path, base) if not one.examples <= kept]
        is_bent = path not in tests.files and inline_tests.loses_tests(path, base, own[place])
        if not (lost or is_bent):
            continue
        patched, changes = _as_patched(store, tests, path), source_changes(store, tests.base, tree)
        if copies := list(_copies(path, lost, patched, changes.reshaped)):
            entries[place] = Entry(found.old.mode, store.add_blob(b"\n\n".join([own[place], *copies, b""])))
        if is_bent:
            current = inline_tests.as_kept_by(path, base, patched)
            content = with_following_modules(path, current, own[place], changes, tests.feature_names, base)
            files[path] = Entry(found.old.mode, store.add_blob(content))
    return OldSourceTests(store.with_entries(tree, entries), files)


def shows_a_fault(run: SuiteRun) -> bool:
    """A test that no longer builds shows none, since the source's shape is the seat's to change."""
    said = (case.detail or run.output for case in run.cases if case.status == "failed")
    return not all(map(_NO_LONGER_FITS.search, said))


def _copies(
    path: str, lost: Sequence[_Doctest], patched: Sequence[bytes], reshaped: set[str]
) -> Iterator[bytes]:
    for number, doctest in enumerate(lost, start=1):
        is_current = all(doctest.examples <= _examples_in([(path, version)]) for version in patched)
        if is_current and reshaped.isdisjoint(words_in(b" ".join(doctest.examples))):
            yield doctest.copy.replace(_NAME, b"%s_%d" % (_NAME, number))


def _as_patched(store: Store, tests: HiddenTests, path: str) -> list[bytes]:
    """The file after each of the task's patches that names it. No reference may get into the store."""
    versions = []
    with scratch_folder() as scratch:
        apart = store.borrowed_by(scratch / "objects")
        for patch in tests.task_patches:
            with contextlib.suppress(InputError):
                if os.fsencode(path) in read_bytes(patch):
                    versions.append(apart.read(apply_patch_file(apart, tests.base, patch), path) or b"")
    return versions


def _examples_in(files: Collection[tuple[str, bytes]]) -> frozenset[bytes]:
    return frozenset().union(*(one.examples for file in files for one in _doctests(*file)))


def _doctests(path: str, content: bytes) -> Iterator[_Doctest]:
    if path.endswith(".rs"):
        for block in _FENCED.findall(b"\n".join(_DOC_LINE.findall(content))):
            comment = re.sub(rb"(?m)^", b"///", block)
            yield _doctest([block], b"%s\n#[cfg(doctest)]\nmod %s {}" % (comment, _NAME))
    elif path.endswith(".py"):
        for node in walk(syntax_tree(path, content)) if b">>>" in content else ():
            text = node.text or b""
            if node.type == "string" and (examples := _PYTHON_EXAMPLE.findall(text.strip(b"rRuU\"'"))):
                yield _doctest(examples, b'globals().setdefault("__test__", {})["%s"] = %s' % (_NAME, text))
    elif examples := _PYTHON_EXAMPLE.findall(content):
        yield _doctest(examples, b"\n\n".join(examples))
    else:
        yield from (_doctest([block], block) for block in _FENCED.findall(content) if b"assert" in block)


def _doctest(examples: Sequence[bytes], copy: bytes) -> _Doctest:
    return _Doctest(frozenset(b" ".join(example.split()) for example in examples), copy)
