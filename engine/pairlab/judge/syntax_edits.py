"""Lines up the children of two syntax trees, and edits a file's text by its nodes."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from pairlab.symbols.languages.grammar import text, walk
from pairlab.symbols.parse import grammar_of, syntax_tree

if TYPE_CHECKING:
    from tree_sitter import Node


class ByteEdit(NamedTuple):
    start: int
    stop: int
    content: bytes = b""


def paired(
    olds: Sequence[Node], news: Sequence[Node], keys: Sequence[Callable[[Node], Hashable]]
) -> Iterator[tuple[Node, Node]]:
    """In order, by the first key, and what lies between those by the next."""
    if not keys:
        return
    matcher = difflib.SequenceMatcher(None, [*map(keys[0], olds)], [*map(keys[0], news)], autojunk=False)
    for change, old_start, old_stop, new_start, new_stop in matcher.get_opcodes():
        old, new = olds[old_start:old_stop], news[new_start:new_stop]
        yield from zip(old, new, strict=True) if change == "equal" else paired(old, new, keys[1:])


def spliced(
    olds: Sequence[Node], dropped: Collection[Node], additions: Mapping[int, bytes], separator: bytes
) -> Iterator[ByteEdit]:
    """A child is dropped with the separator before it, unless it is the first."""
    first = next((index for index, old in enumerate(olds) if old not in dropped), len(olds))
    opening = b"".join(additions.get(place, b"") for place in range(-1, first)).lstrip(b",; \t\r\n")
    if first == len(olds):
        yield ByteEdit(olds[0].start_byte, olds[-1].end_byte, opening)
        return
    yield ByteEdit(olds[0].start_byte, olds[first].start_byte, opening and opening + separator)
    for index in range(first, len(olds)):
        start = olds[index - 1].end_byte if olds[index] in dropped else olds[index].end_byte
        yield ByteEdit(start, olds[index].end_byte, additions.get(index, b""))


def edited(content: bytes, edits: Sequence[ByteEdit]) -> bytes:
    pieces, position = [], 0
    for start, stop, new in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [content[position:start], new]
        position = stop
    return b"".join([*pieces, content[position:]])


def with_go_imports(path: str, old: bytes, new: bytes, content: bytes, moved: Collection[str]) -> bytes:
    """Go must import just what a file uses. What is no longer wanted becomes an import that does nothing."""
    root, own = syntax_tree(path, content), _go_imports(path, syntax_tree(path, new))
    present, before, now = (
        _go_imports(path, root),
        _go_qualifiers(syntax_tree(path, old)),
        _go_qualifiers(root),
    )
    stale = (before - now | (own.keys() & moved)) & present.keys()
    edits = [ByteEdit(present[name].start_byte, present[name].end_byte, b'_ "fmt"') for name in stale]
    fresh = now - before - present.keys()
    wanted = (spec for name, spec in own.items() if name in fresh | (stale & now))
    clause = next((node for node in root.children if node.type == "package_clause"), root)
    lines = "".join(f"\nimport {text(spec)}" for spec in wanted)
    return edited(content, [*edits, ByteEdit(clause.end_byte, clause.end_byte, lines.encode())])


def with_go_names_changed(path: str, content: bytes, names: Collection[str], suffix: bytes) -> bytes:
    """Renames some of a package's functions, types and variables, and no field or method."""
    found = (
        node
        for node in walk(syntax_tree(path, content))
        if node.type in ("identifier", "type_identifier") and text(node) in names
        if not content.endswith(b".", 0, node.start_byte) or content.endswith(b"...", 0, node.start_byte)
        if not (content.startswith(b":", node.end_byte) and node.parent and "element" in node.parent.type)
    )
    return edited(content, [ByteEdit(node.end_byte, node.end_byte, suffix) for node in found])


def _go_imports(path: str, root: Node) -> dict[str, Node]:
    """By package name, which is `yaml` for `gopkg.in/yaml.v3` and `isatty` for `go-isatty`."""
    specs = [node for node in walk(root) if node.type == "import_spec"]
    aliases = (one.alias for spec in specs for one in grammar_of(path).imports(spec))
    return {re.sub(r"^go-|[.-].*", "", alias): spec for alias, spec in zip(aliases, specs, strict=True)}


def _go_qualifiers(root: Node) -> set[str]:
    qualified = (node for node in walk(root) if node.type in ("selector_expression", "qualified_type"))
    return {text(node.named_children[0]) for node in qualified}
