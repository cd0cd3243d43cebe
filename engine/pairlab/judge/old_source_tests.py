"""Brings back the doctests and Rust inline tests that a seat changed or deleted.

They live in source files, so they cannot be set aside. Work that passes is run once more with the base's.
"""

from __future__ import annotations

import contextlib
import functools
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from pairlab.errors import InputError
from pairlab.files import read_bytes
from pairlab.judge.adapted_tests import with_following_modules
from pairlab.judge.hidden_tests import HiddenTests
from pairlab.judge.rust.items import modules_of
from pairlab.judge.rust.older_tests import as_kept_by, bends_a_test, loses_tests, moved_to, with_old_helpers
from pairlab.judge.source_changes import SourceChanges, code_of, definitions_in, source_changes, words_in
from pairlab.record.verdict import SuiteRun
from pairlab.scratch import scratch_folder
from pairlab.symbols.languages.grammar import field, parts, walk
from pairlab.symbols.parse import syntax_tree
from pairlab.tasks.trees import apply_patch_file
from pairlab.vcs.diffs import differences
from pairlab.vcs.search import lines_with_words
from pairlab.vcs.store import Entry, Store

if TYPE_CHECKING:
    from tree_sitter import Node

_CODE, _PROSE = (".py", ".rs"), (".md", ".rst", ".txt")
_RUNS_PROSE = {"doctest", "DocFileSuite", "testfile", "include_str"}
_PYTHON_EXAMPLE = re.compile(rb"""(?m)^[ \t]*>>>.*(?:\n(?![ \t]*(?:>>>|```|\"\"\"|'''|\r?$)).*)*""")
_DOC_LINE = re.compile(rb"(?m)^[ \t]*//[/!](.*)")
_INCLUDED_DOCS = re.compile(rb"""(?m)^#!?\[(doc *= *include_str!\("[^"]*"\))\]""")
_FENCED = re.compile(rb"(?ms)^[ \t]*```.*?^[ \t]*```")
_NAME = b"doctest_of_the_base"
_NO_LONGER_FITS = re.compile(r"Couldn't compile the test|\b(NameError|ImportError|ModuleNotFoundError)\b")


@dataclass(frozen=True)
class OldSourceTests:
    tree: str
    """The seat's, with the base's doctests and helpers."""
    files: dict[str, Entry]
    """Rust files whose test modules are to replace the seat's, as those of the hidden tests do."""
    paths: tuple[str, ...]
    """The seat's files in which anything is put back."""
    must_build: bool
    """Otherwise a test that no longer builds shows nothing, since private code is the seat's to reshape."""

    def find_a_fault(self, run: SuiteRun) -> bool:
        said = (case.detail or run.output for case in run.cases if case.status == "failed")
        return not run.passed if self.must_build else not all(map(_NO_LONGER_FITS.search, said))


class _Doctest(NamedTuple):
    examples: frozenset[bytes]
    copy: bytes
    """Runs them, if it is put at the end of their file."""
    subject: bytes
    """The name of the Python function or class that it is of, if any."""


def old_source_tests(store: Store, tree: str, tests: HiddenTests) -> OldSourceTests:
    """A test that one of the task's own patches changes is left as the seat has it."""
    changed = [
        one for one in differences(store, tests.base, tree) if one.change.path.endswith(_CODE + _PROSE)
    ]
    old = {found.change.path: code_of(store, found.old) for found in changed if found.old}
    own = {found.change.path: code_of(store, found.new) for found in changed if found.new}
    changes = functools.partial(source_changes, store, tests.base, tree)
    patched = functools.cache(functools.partial(_as_patched, store, tests))
    contents, files, paths, must_build = dict(own), {}, [], False
    modules = b"\n".join(modules_of(*file) for file in own.items())

    def is_current(path: str, helper: bytes) -> bool:
        return all(helper in one for one in patched(path)) and changes().reshaped.isdisjoint(words_in(helper))

    for path, base in old.items():
        if (place := moved_to(store, tests.base, tree, path)) not in own:
            continue
        may_return = functools.partial(is_current, path)
        contents[place] = with_old_helpers(path, base, contents[place], may_return)
        if path not in tests.files and loses_tests(path, base, modules):
            current = as_kept_by(path, base, patched(path))
            content = with_following_modules(path, current, own[place], changes(), tests.feature_names, base)
            files[path] = Entry("100644", store.add_blob(content))
            must_build |= bends_a_test(path, current, own[place], changes().withdrawn)
            paths.append(place)
    for number, (path, doctest) in enumerate(_lost_doctests(old, own), start=1):
        if path.endswith(_PROSE) and not _is_run_as_doctests(store, tests, path):
            continue
        if all(doctest.examples <= _examples_in({path: version}) for version in patched(path)):
            place, copy = _following(path, doctest, old, own, changes())
            place = place or _home_of(store, tests.base, tree, path, own)
            if own.get(place) and copy:
                name = b"%s_%d%s" % (_NAME, number, doctest.subject and b"_" + doctest.subject)
                contents[place] += b"\n\n%s\n" % copy.replace(_NAME, name)
                must_build |= not changes().withdrawn.isdisjoint(words_in(b" ".join(doctest.examples)))
    modes = {found.change.path: found.new.mode for found in changed if found.new}
    entries = {
        path: Entry(modes[path], store.add_blob(text)) for path, text in contents.items() if text != own[path]
    }
    tree = store.with_entries(tree, entries)
    return OldSourceTests(tree, files, tuple(dict.fromkeys([*paths, *entries])), must_build)


def _is_run_as_doctests(store: Store, tests: HiddenTests, path: str) -> bool:
    hits = lines_with_words(store, tests.base, _RUNS_PROSE).values()
    name, suffix = re.escape(posixpath.basename(path)), re.escape(posixpath.splitext(path)[1])
    naming = re.compile(rf"(?i)doctest-glob\W+[\w*]*{suffix}|\b(doc|testfile).*\b{name}")
    return any(map(naming.search, [tests.command, *(hit.text for found in hits for hit in found)]))


def _lost_doctests(old: Mapping[str, bytes], own: Mapping[str, bytes]) -> Iterator[tuple[str, _Doctest]]:
    doctests = [(path, doctest) for path, content in old.items() for doctest in _doctests(path, content)]
    kept = _examples_in(own) if doctests else frozenset()
    return ((path, doctest) for path, doctest in doctests if not doctest.examples <= kept)


def _following(
    path: str, doctest: _Doctest, old: Mapping[str, bytes], own: Mapping[str, bytes], changes: SourceChanges
) -> tuple[str, bytes]:
    """The file that a doctest has moved to, if any, and its copy. That is empty if it no longer fits."""
    known, words = _examples_in(old), set(words_in(b" ".join(doctest.examples)))
    new = [
        (name, set(words_in(b" ".join(one.examples))))
        for name in sorted(own, key=lambda name: name != path)
        if posixpath.splitext(name)[1] == posixpath.splitext(path)[1]
        for one in _doctests(name, own[name])
        if not one.examples <= known
    ]
    left = words & (changes.removed | changes.withdrawn)
    if not left:
        return "", doctest.copy if changes.reshaped.isdisjoint(words) else b""
    place, written = max(new, key=lambda one: len(one[1] & words), default=("", set()))
    if path.endswith(".py"):
        subject = doctest.subject.decode(errors="replace")
        homes = (name for name in own if any(one.name == subject for one in definitions_in(name, own[name])))
        place = next(homes, place)
    gone, fresh = left - changes.added, (written & changes.added) - words
    if len(gone) == len(fresh) == 1 and gone.isdisjoint(changes.withdrawn):
        return place, re.sub(rf"\b{min(gone)}\b".encode(), min(fresh).encode(), doctest.copy)
    return place, b"" if gone - changes.withdrawn else doctest.copy


def _home_of(store: Store, base: str, tree: str, path: str, own: Collection[str]) -> str:
    """The file itself or what it became. If it is gone, any other can show whether its subject is too."""
    known = (path, f"{path.removesuffix('.py')}/__init__.py", moved_to(store, base, tree, path))
    others = (name for name in own if name.endswith(".py") and path.endswith(".py"))
    return next((name for name in (*known, *others) if name in own), "")


def _as_patched(store: Store, tests: HiddenTests, path: str) -> list[bytes]:
    """The file after each of the task's patches that names it. No reference may get into the store."""
    versions = []
    with scratch_folder() as scratch:
        apart = store.borrowed_by(scratch / "objects")
        for patch in tests.task_patches:
            with contextlib.suppress(InputError):
                # git quotes a name that is not in ASCII.
                if not path.isascii() or path.encode() in read_bytes(patch):
                    versions.append(apart.read(apply_patch_file(apart, tests.base, patch), path) or b"")
    return versions


def _examples_in(files: Mapping[str, bytes]) -> frozenset[bytes]:
    return frozenset().union(*(one.examples for file in files.items() for one in _doctests(*file)))


@functools.lru_cache(maxsize=64)
def _doctests(path: str, content: bytes) -> tuple[_Doctest, ...]:
    return tuple(_find_doctests(path, content))


def _find_doctests(path: str, content: bytes) -> Iterator[_Doctest]:
    if path.endswith(".rs"):
        for block in _FENCED.findall(b"\n".join(_DOC_LINE.findall(content))):
            comment = re.sub(rb"(?m)^", b"///", block)
            yield _doctest([block], b"%s\n#[cfg(doctest)]\nmod %s {}" % (comment, _NAME))
        for included in _INCLUDED_DOCS.findall(content):
            yield _doctest([included], b"#[%s]\n#[cfg(doctest)]\nmod %s {}" % (included, _NAME))
    elif path.endswith(".py"):
        for node in walk(syntax_tree(path, content)) if b">>>" in content else ():
            text = node.text or b""
            if _is_a_docstring(node) and (examples := _PYTHON_EXAMPLE.findall(text.strip(b"rRuU\"'"))):
                copy = b'globals().setdefault("__test__", {})["%s"] = %s' % (_NAME, text)
                owner = node.parent and node.parent.parent and node.parent.parent.parent
                yield _doctest(examples, copy, field(owner, "name").encode() if owner else b"")
    elif examples := _PYTHON_EXAMPLE.findall(content):
        yield _doctest(examples, b"\n\n".join(examples))
    else:
        yield from (_doctest([block], block) for block in _FENCED.findall(content) if b"assert" in block)


def _is_a_docstring(node: Node) -> bool:
    """One that doctest finds, which it does not inside a function."""
    statement = node.parent
    body = statement and statement.parent
    if not (node.type == "string" and statement and body and statement.type == "expression_statement"):
        return False
    owner = body.parent
    outer = owner and owner.parent
    while outer and outer.type != "function_definition":
        outer = outer.parent
    return (
        parts(body)[0] == statement
        and outer is None
        and (owner is None or owner.type.endswith("_definition"))
    )


def _doctest(examples: Sequence[bytes], copy: bytes, subject: bytes = b"") -> _Doctest:
    return _Doctest(frozenset(b" ".join(example.split()) for example in examples), copy, subject)
