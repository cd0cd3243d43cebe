"""Brings the base's tests, mocks and helpers into step with a seat's source, as the seat itself did.

Right work may add a method to an interface or rename a private function, and then the base's tests no longer
build. So a feature that fails is run once more, with those of the seat's edits that only follow its source.
"""

from __future__ import annotations

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from pairlab.judge.fakes import only_in_fakes
from pairlab.judge.file_roles import classifier_for
from pairlab.judge.following_edits import with_following_edits
from pairlab.judge.hidden_tests import HiddenTests
from pairlab.judge.import_search import is_go_source
from pairlab.judge.rust.items import importing_all_of, modules_of, with_modules
from pairlab.judge.rust.older_tests import most_like, moved_to
from pairlab.judge.set_aside import JudgedWork
from pairlab.judge.source_changes import SourceChanges, code_of, definitions_in, source_changes, words_in
from pairlab.judge.syntax_edits import with_go_names_changed
from pairlab.symbols.parse import language_of
from pairlab.vcs.diffs import differences
from pairlab.vcs.store import Entry, Store

_SETTINGS = re.compile(r"\.config\.\w+$|\.mocharc|(site|user)customize|(^|/)(node_modules|site-packages)/")
_APART_FROM_THE_SOURCE = re.compile(rb"(?m)^package \w+_test\b")
_RELATIVE = re.compile(rb"""(?<=["'])\.\.?/[^"'\n]*""")


def adapted_files(
    store: Store, works: Sequence[tuple[str, JudgedWork]], tests: HiddenTests
) -> dict[str, Entry]:
    """The test files that the seats adapted. Each of `works` is a seat's whole tree, and as judged.

    A file of the hidden tests is adapted as they have it.
    """
    old, adapted = store.entries(tests.base), dict[str, Entry]()
    for tree, work in works:
        for path, written in _versions(store, tests, tree, work):
            follow = with_following_edits if _holds_only_tests(tests, work, path) else with_following_modules
            changes, base = source_changes(store, tests.base, work.tree), code_of(store, old[path])
            before = code_of(store, adapted.get(path) or tests.files.get(path, old[path]))
            after = follow(path, before, written, changes, tests.feature_names, base)
            if after != before and any(lacks := only_in_fakes(store, work.tree, path, before, after)):
                changes = replace(changes, unbuilt=lacks[0], ignored=lacks[1])
                after = follow(path, before, written, changes, tests.feature_names, base)
            if before and after != before:
                adapted[path] = Entry(old[path].mode, store.add_blob(after))
    files = {**old, **tests.files, **adapted}
    files = {path: files[path] for path in files if path.endswith("_test.go") and _may_change(tests, path)}
    return adapted | _without_name_clashes(store, tests.base, [work.tree for _, work in works], files)


def _without_name_clashes(
    store: Store, base: str, trees: Sequence[str], files: Mapping[str, Entry | None]
) -> dict[str, Entry]:
    """Go's tests share their package's names, so a helper gives way to new source of the same name."""
    taken: defaultdict[str, set[str]] = defaultdict(set)
    for found in (found for tree in trees for found in differences(store, base, tree)):
        if is_go_source(path := found.change.path):
            old, new = (_outermost(path, code_of(store, entry)) for entry in (found.old, found.new))
            taken[posixpath.dirname(path)].update(new - old)
    renamed = {}
    for folder, names in taken.items():
        codes = {path: code_of(store, files[path]) for path in files if posixpath.dirname(path) == folder}
        codes = {
            path: code
            for path, code in codes.items()
            if not _APART_FROM_THE_SOURCE.search(code) and not names.isdisjoint(words_in(code))
        }
        clashes = (names - {"init", "_"}) & {one for file in codes.items() for one in _outermost(*file)}
        for path, code in codes.items() if clashes else ():
            if (content := with_go_names_changed(path, code, clashes, b"InTests")) != code:
                renamed[path] = Entry("100644", store.add_blob(content))
    return renamed


def _outermost(path: str, code: bytes) -> set[str]:
    return {one.name for one in definitions_in(path, code) if not one.owner}


def with_following_modules(
    path: str, old: bytes, new: bytes, changes: SourceChanges, feature_names: Collection[str], base: bytes
) -> bytes:
    """`with_following_edits`, for the test modules of a Rust source file."""
    before, written = (modules_of(path, content) for content in (old, new))
    after = with_following_edits(path, before, written, changes, feature_names, base)
    for name in (changes.removed - changes.added) & changes.renamed.keys():
        # The seat may have deleted a test, and not renamed what it calls.
        after = re.sub(rf"(?<!fn )\b{re.escape(name)}(?=\()".encode(), changes.renamed[name].encode(), after)
    moved = changes.removed.intersection(words_in(before), changes.homes)
    imports = b"".join(
        importing_all_of(home) + b"\n" for home in sorted({changes.homes[name] for name in moved} - {path})
    )
    return old if after == before and not imports else with_modules(path, old, imports + after)


def _may_change(tests: HiddenTests, path: str) -> bool:
    """The hidden tests' files are protected too, but only from the seats."""
    return tests.roles.declares(path) != "protected" or any(path == one for one, _ in tests.roles.hidden)


def _holds_only_tests(tests: HiddenTests, work: JudgedWork, path: str) -> bool:
    return path in work.set_aside or not path.endswith(".rs")


def _versions(store: Store, tests: HiddenTests, tree: str, work: JudgedWork) -> Iterator[tuple[str, bytes]]:
    """Each test file of the base, with each text in which the seat has a version of its code."""
    old, own = store.entries(tests.base), store.entries(tree)
    aside = [path for path in work.set_aside if language_of(path) and not _SETTINGS.search(path)]
    written = {path: code_of(store, own[path]) for path in aside if path in own}
    # In Go, a type's methods may be in any file of its package.
    packages = {posixpath.dirname(path) for path in written if path.endswith(".go")}
    in_them = [path for path in old if path.endswith(".go") and posixpath.dirname(path) in packages]
    beside = sorted(classifier_for(store, tests.base, tests.roles).tests_among(in_them, tests.base))
    for path in dict.fromkeys([*aside, *beside]):
        if path not in old or not _may_change(tests, path):
            continue
        base = code_of(store, old[path])
        others = {
            name: code
            for name, code in written.items()
            if name != path and language_of(name) == language_of(path)
        }
        if path in written:
            yield path, written[path]
        elif path not in own:
            new = {name: code for name, code in others.items() if name not in old}
            if place := most_like(base, new):
                yield path, _as_seen_from(path, place, new[place])
        yield from ((path, code) for code in _strays(path, base, code_of(store, own.get(path)), others))
    for path in tests.files:
        if path.endswith(".rs") and path in old and path not in tests.roles.protected and path not in aside:
            place = moved_to(store, tests.base, work.tree, path)
            if own.get(place) != old[path]:
                yield path, code_of(store, own.get(place))


def _strays(path: str, base: bytes, own: bytes, others: Mapping[str, bytes]) -> Iterator[bytes]:
    """The other files' imports, with their part of what this file defined, as when a fake has been moved."""
    words = set(words_in(base))

    def owners(name: str, code: bytes) -> set[str]:
        return {one.name.partition(".")[0] for one in definitions_in(name, code)}

    for name, code in others.items():
        if words.isdisjoint(owners(name, code)):
            continue
        is_same_package = name.endswith(".go") and posixpath.dirname(name) == posixpath.dirname(path)
        wanted = owners(path, base) - (set() if is_same_package else owners(path, own))
        if wanted & owners(name, code):
            unwanted = {
                line
                for one in definitions_in(name, code)
                if one.name.partition(".")[0] not in wanted
                and (one.owner or one.name.lower().startswith("test"))
                for line in range(one.first, one.last + 1)
            }
            lines = (line for number, line in enumerate(code.split(b"\n"), 1) if number not in unwanted)
            yield _as_seen_from(path, name, b"\n".join(lines))


def _as_seen_from(path: str, place: str, code: bytes) -> bytes:
    """The code of the file at `place`, with the relative imports that it would have at `path`."""

    def from_there(found: re.Match[bytes]) -> bytes:
        target = posixpath.join("/", posixpath.dirname(place), os.fsdecode(found[0]))
        way = posixpath.relpath(target, f"/{posixpath.dirname(path)}")
        return os.fsencode(way if way.startswith(".") else f"./{way}")

    return _RELATIVE.sub(from_there, code)
