"""Finds a fake that has gained a method which the real class lacks, so that only the tests would work."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from pairlab.judge.set_aside import is_test_file
from pairlab.symbols.parse import language_of, outline
from pairlab.vcs.search import lines_with_words
from pairlab.vcs.store import Store

_Methods = dict[str, str]
"""Each one's code, by its name."""

_MOST_FILES_READ = 50
_A_DOUBLE = re.compile(r"(?i)fake|mock|stub|spy|dummy")
_WORD_IN_A_NAME = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_COMMENT = re.compile(r'''(?s)""".*?"""|(?:#|//)[^\n]*''')
_BODY = re.compile(r"(?s)\)[^(){}]*?(?:\([^()]*\)\s*)?(?::\s|\{|=>)(.*)")
_UNFINISHED = re.compile(r"(?i)\b(not.?(yet.)?implemented|unimplemented|todo\b)")
_DOES_WORK = re.compile(r"\w[(\[]|\b(if|for|while|match)\b|\w\.\w+ ?[-+]?= |\s(in|[-+*/<>]|[=!]==?)\s")
_ONLY_A_VALUE = re.compile(
    r"""([\s\[\]{}(),;.'"`0]|\b(return|pass|nil|None|null|undefined|[fF]alse|[tT]rue|Ok|Vec::new)\b|vec!)*"""
)


def does_the_products_work(store: Store, tree: str, path: str, before: bytes, after: bytes) -> bool:
    """Whether an edit gives a fake the logic of a method that `tree` leaves out, or leaves as a stub."""
    old = _classes(path, before)
    for fake, methods in _classes(path, after).items():
        shared = {name for name in old.get(fake, ()) if not name.startswith(("_", "constructor", "new"))}
        for name in methods.keys() - old[fake].keys() if shared else ():
            if _DOES_WORK.search(_body(methods[name])) and _is_unbuilt(store, tree, fake, shared, name):
                return True
    return False


def _is_unbuilt(store: Store, tree: str, fake: str, shared: set[str], name: str) -> bool:
    """Whether the fake stands for a class of the product, and none has the method."""
    has_a_real_one = False
    for real, methods in _classes_with(store, tree, {name, *shared}):
        built = {one for one, code in methods.items() if not _is_a_stub(code)}
        if name in built:
            return False
        # A class that calls the method holds the real thing, and is not that thing.
        is_a_user = any(f".{name}(" in code for code in methods.values())
        is_named_alike = bool(_words(fake) & _words(real))
        is_alike = name in methods or (not is_a_user and (is_named_alike or len(shared & built) > 1))
        has_a_real_one |= is_alike and 2 * len(shared & built) >= len(shared)
    return has_a_real_one


def _classes_with(store: Store, tree: str, names: set[str]) -> Iterator[tuple[str, _Methods]]:
    paths = {hit.path for hits in lines_with_words(store, tree, names).values() for hit in hits}
    sources = [path for path in paths if language_of(path) and not is_test_file(path)]
    classes: defaultdict[str, _Methods] = defaultdict(dict)
    for path in sources if len(sources) <= _MOST_FILES_READ else ():
        for name, methods in _classes(path, store.read(tree, path) or b"").items():
            if not _A_DOUBLE.search(name) and "__mocks__/" not in path:
                # Go and Rust may spread a type's methods over files.
                classes[name] |= methods
    yield from classes.items()


def _classes(path: str, content: bytes) -> dict[str, _Methods]:
    """A module counts as a class of its functions, since Jest mocks whole modules."""
    lines, classes = content.decode(errors="replace").split("\n"), defaultdict[str, _Methods](dict)
    module = posixpath.basename(path).partition(".")[0] if language_of(path) == "typescript" else ""
    for one in outline(path, content).definitions:
        if one.kind == "method" or (one.kind == "function" and module and not is_test_file(path)):
            owner = one.owner.rpartition(".")[2] or module
            classes[owner][one.short_name] = "\n".join(lines[one.first - 1 : one.last])
    return classes


def _is_a_stub(code: str) -> bool:
    body = _body(code)
    is_short = len(body.strip().strip("}").strip().splitlines()) <= 1
    return bool(_ONLY_A_VALUE.fullmatch(body) or (is_short and _UNFINISHED.search(body)))


def _body(code: str) -> str:
    found = _BODY.search(_COMMENT.sub("", code))
    return found[1] if found else ""


def _words(name: str) -> set[str]:
    return set(map(str.lower, _WORD_IN_A_NAME.findall(name)))
