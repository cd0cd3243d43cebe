"""Turns a file's bytes into its outline, and caches the latest outlines by blob."""

from __future__ import annotations

import functools
import importlib
import posixpath
import re
import sys
import threading
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from pairlab.symbols.languages.go import Go
from pairlab.symbols.languages.grammar import Grammar, declared_type, line, parts, text
from pairlab.symbols.languages.python import Python
from pairlab.symbols.languages.rust import Rust
from pairlab.symbols.languages.typescript import TypeScript
from pairlab.symbols.outline import CallSite, Import, Language, Outline, Use
from pairlab.vcs.store import Entry, Store

if TYPE_CHECKING:
    import tree_sitter
    from tree_sitter import Node


_CHAIN = re.compile(r"[\w$#]+((\.|::)[\w$#]+)*|super\(\)")
_LONGEST_RECEIVER = 120
_DEEPEST = 400
"""Only generated code nests deeper, and reading it takes time that grows with the square of its depth."""
_PATTERNS = re.compile(r".*_pattern|(pattern|expression)_list|tuple")

MAX_BYTES = 512 * 1024
_MOST_NAMES_KEPT = 400_000

_Dialect = tuple[Grammar, str, str]
"""A grammar, with the module and the function that give its parser."""
_TSX: _Dialect = (TypeScript(), "tree_sitter_typescript", "language_tsx")
_DIALECTS: dict[str, _Dialect] = {
    **dict.fromkeys((".py", ".pyi"), (Python(), "tree_sitter_python", "language")),
    ".go": (Go(), "tree_sitter_go", "language"),
    ".rs": (Rust(), "tree_sitter_rust", "language"),
    **dict.fromkeys((".ts", ".mts", ".cts"), (TypeScript(), "tree_sitter_typescript", "language_typescript")),
    **dict.fromkeys((".tsx", ".js", ".jsx", ".mjs", ".cjs"), _TSX),
}


@dataclass
class _Scope:
    """An outermost function. Its inner functions share it, which can only hide a use, never invent one."""

    types: dict[str, str] = field(default_factory=dict)
    """Each variable's type, or "" if that is unknown or varies."""


def read_names(root: Node, grammar: Grammar) -> tuple[tuple[Import, ...], tuple[Use, ...]]:
    imports: list[Import] = []
    found: list[tuple[Use, _Scope | None]] = []
    calls: dict[int, CallSite] = {}
    not_uses: set[int] = set()
    pending: list[tuple[Node, _Scope | None, int]] = [(root, None, 0)]
    while pending:
        node, scope, depth = pending.pop()
        if depth > _DEEPEST:
            raise RecursionError
        kind = node.type
        if kind in grammar.names:
            if node.id not in not_uses:
                found.append((Use(sys.intern(text(node)), line(node), call=calls.get(node.id)), scope))
            continue
        if kind in grammar.skipped:
            imports += grammar.imports(node)
            continue
        children = node.named_children
        if kind in grammar.binders:
            for name in declared_names(node, grammar):
                not_uses.add(name.id)
                if scope:
                    declared = declared_type(node)
                    is_steady = scope.types.get(text(name), declared) == declared
                    scope.types[text(name)] = declared if is_steady else ""
        if kind in grammar.functions and scope is None:
            scope = _Scope()
            if parameter := node.child_by_field_name("parameter"):
                scope.types[text(parameter)] = ""
        if kind in grammar.calls and (called := node.child_by_field_name(grammar.calls[kind])):
            if called.type == "generic_function":
                called = called.child_by_field_name("function") or called
            calls[called.id] = grammar.call(node)
        elif kind in grammar.members:
            left, right = (node.child_by_field_name(side) for side in grammar.members[kind])
            if right:
                found.append((_member(left, right, calls.get(node.id), grammar), scope))
            children = [left] if left else []
        elif kind in ("keyword_argument", "keyed_element"):
            children = children[1:]
        elif kind == "token_tree":
            children = [child for child in children if child.type == kind]
        found += [(use, scope) for use in grammar.hidden_uses(node)]
        pending += [(child, scope, depth + 1) for child in reversed(children)]
    return tuple(imports), tuple(sorted(_without_locals(found), key=lambda use: use.line))


def _member(left: Node | None, right: Node, call: CallSite | None, grammar: Grammar) -> Use:
    written = text(left) if left and left.end_byte - left.start_byte <= _LONGEST_RECEIVER else ""
    if _CHAIN.fullmatch(written):
        return Use(sys.intern(text(right)), line(right), sys.intern(written.replace("::", ".")), "", call)
    built = (
        left.child_by_field_name(grammar.calls[left.type]) if left and left.type in grammar.calls else None
    )
    name = text(built) if built and built.type in grammar.names else ""
    return Use(text(right), line(right), "?", name if name[:1].isupper() else "", call)


def declared_names(node: Node, grammar: Grammar) -> Iterator[Node]:
    holder = grammar.binders[node.type]
    pending = node.children_by_field_name(holder) if holder else parts(node)
    while pending:
        target = pending.pop()
        if target.type in ("identifier", "type_identifier", "shorthand_property_identifier_pattern"):
            # In a Rust pattern, a capital marks a constant or a variant, which is a use.
            if grammar.language != "rust" or holder == "name" or not text(target)[:1].isupper():
                yield target
        elif _PATTERNS.fullmatch(target.type):
            pending += parts(target)


def _without_locals(found: list[tuple[Use, _Scope | None]]) -> Iterator[Use]:
    for use, scope in found:
        types = scope.types if scope else {}
        if use.receiver in types:
            # "?" says that the receiver is a variable, and so not the module or class of that name.
            yield replace(use, receiver_type=types[use.receiver] or "?")
        elif use.receiver or use.name not in types:
            yield use


def language_of(path: str) -> Language | None:
    dialect = _DIALECTS.get(_suffix(path))
    return dialect[0].language if dialect else None


def grammar_of(path: str) -> Grammar:
    """For a path that has a language."""
    return _DIALECTS[_suffix(path)][0]


def outline(path: str, content: bytes) -> Outline:
    """The outline of a file, whose path gives its language. It is empty if the file cannot be read."""
    dialect = _DIALECTS.get(_suffix(path))
    if dialect is None or len(content) > MAX_BYTES:
        return Outline()
    encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    source = content.decode(encoding, errors="replace").replace("\r\n", "\n")
    if "\0" in source:
        return Outline()
    grammar, root = dialect[0], syntax_tree(path, f"{source}\n".encode())
    try:
        imports, uses = read_names(root, grammar)
        definitions = tuple(found for found in grammar.definitions(root) if found.short_name)
    except RecursionError:
        return Outline()
    return Outline(grammar.language, definitions, imports, uses, not root.has_error)


def syntax_tree(path: str, content: bytes) -> Node:
    from tree_sitter import Parser

    _, module, function = _DIALECTS[_suffix(path)]
    # A parser holds state, so threads never share one.
    return Parser(_parser_language(module, function)).parse(content).root_node


def outline_at(store: Store, tree: str, path: str) -> Outline:
    """The outline of a tree's file. It is empty if there is no such file."""
    return outline_of(store, path, files_of(store, tree).get(path)) if language_of(path) else Outline()


def outline_of(store: Store, path: str, entry: Entry | None) -> Outline:
    if entry is None or not entry.is_plain_file or not language_of(path):
        return Outline()
    key = (entry.object, _suffix(path))
    found = _CACHE.get(key)
    if found is None:
        found = outline(path, store.blob(entry.object))
        _CACHE.put(key, found)
    return found


@functools.lru_cache(maxsize=8)
def files_of(store: Store, tree: str) -> dict[str, Entry]:
    """A tree's source files. Callers share the result, and must not change it."""
    return {path: entry for path, entry in store.entries(tree).items() if language_of(path)}


def _suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


@functools.cache
def _parser_language(module: str, function: str) -> tree_sitter.Language:
    from tree_sitter import Language

    return Language(getattr(importlib.import_module(module), function)())


class _OutlineCache:
    """The outlines used last, bounded by how much they hold, since files differ a thousandfold in size."""

    def __init__(self) -> None:
        self._outlines: OrderedDict[tuple[str, str], Outline] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def get(self, key: tuple[str, str]) -> Outline | None:
        with self._lock:
            if key in self._outlines:
                self._outlines.move_to_end(key)
            return self._outlines.get(key)

    def put(self, key: tuple[str, str], found: Outline) -> None:
        with self._lock:
            if key not in self._outlines:
                self._outlines[key] = found
                self._size += _size(found)
            while self._size > _MOST_NAMES_KEPT:
                self._size -= _size(self._outlines.popitem(last=False)[1])


def _size(found: Outline) -> int:
    return 10 + len(found.uses) + len(found.imports) + 5 * len(found.definitions)


_CACHE = _OutlineCache()
