"""Tells whether a seat's rewrite of an older test, or of a value that it builds, checks as much as before."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from typing import TYPE_CHECKING

from pairlab.symbols.languages.grammar import code, field, text, walk

if TYPE_CHECKING:
    from tree_sitter import Node

_LITERAL = re.compile(r"(?!composite|func)\w+_literal|string|number|integer|float|true|false|none|null|nil")
_CHECK = re.compile(
    r"[=!]==?|[<>]=?|\b(?:not|is|in|(?i:assert|expect)\w*|to[A-Z]\w+|\w*[eE]qual\w*|Error\w*|Fa[it]\w+)\b"
)
_WAY_OUT = re.compile(
    r"&&|\|\||\b(?:if|and|or|for|while|match|return|try|catch|recover|defer|(?i:skip)\w*)\b"
)
_ERROR_CHECK = re.compile(r"if \w+ != nil \{ t\.(Fatal|Error)f?\([^{}]*\) \}")
_HARMLESS = re.compile(
    r"unwrap|expect|Ok|Some|make|new|New\w*|(No)?Error\w*|Fatal\w*|assert\w*|\w*Equal"
    r"|into|from|to_string|to_owned|clone|collect|[lL]oad|borrow|as_(str|ref|deref)"
)
_CONSTRUCTION = re.compile(r"&?[\[\]*\w.:]*?(\w+) ?\{")


def is_a_test(function: Node) -> bool:
    call = function.parent and function.parent.parent
    if call and re.fullmatch(r"(it|test)(\.\w+)?", field(call, "function")):
        return True
    is_marked = text(function.prev_named_sibling).endswith("test]")
    return is_marked or field(function, "name").lower().startswith("test")


def checks_as_much(old: Node, new: Node, source_names: Collection[str]) -> bool:
    """It has lost no value, comparison or assertion, and has gained no way around one."""
    if _reworks_a_value(old, new, source_names):
        return False
    # A variable that held a function may have become a wrapper for it.
    before, after = code(old), code(new).replace("return ", "", old.type == "var_declaration")
    ways_out = [Counter(_WAY_OUT.findall(_ERROR_CHECK.sub("", one))) for one in (before, after)]
    checks = [Counter(_CHECK.findall(_ERROR_CHECK.sub("", one))) for one in (before, after)]
    keeps_values = _values(old, source_names) <= _values(new, ()) and _sums(new) <= _sums(old)
    return keeps_values and checks[0] <= checks[1] and ways_out[1] <= ways_out[0]


def type_built_by(node: Node) -> str:
    """The type of a Go or Rust literal, or of its elements."""
    is_literal = node.type in ("composite_literal", "struct_expression", "unary_expression")
    found = _CONSTRUCTION.match(text(node)) if is_literal else None
    return found[1] if found else ""


def callee_of(call: Node | None) -> str:
    """The last name of what is called."""
    called = call and (call.child_by_field_name("function") or call.child_by_field_name("constructor"))
    return re.split(r"\.|::", text(called))[-1]


def _reworks_a_value(old: Node, new: Node, source_names: Collection[str]) -> bool:
    """Whether a new call, such as `.strip()`, is given something that the old code had."""
    before, after = ([inner for inner in walk(node) if callee_of(inner)] for node in (old, new))
    gained = Counter(map(callee_of, after)) - Counter(map(callee_of, before))
    words = set(re.findall(r"\w+", text(old))) - {"t", "new"}
    return any(
        old.type == "var_declaration" or words.intersection(re.findall(r"\w+", text(call)))
        for call in after
        if (name := callee_of(call)) in gained and name not in source_names and not _HARMLESS.fullmatch(name)
    )


def _values(node: Node, changed_fields: Collection[str]) -> Counter[str]:
    """A flag that is given to a changed field is none, since it may have become an enum."""
    literals = (inner for inner in walk(node) if _LITERAL.fullmatch(inner.type))
    return Counter(
        text(literal).replace("'", '"')
        for literal in literals
        if not (text(literal) in ("true", "false") and _field_given(literal) in changed_fields)
    )


def _field_given(value: Node) -> str:
    entry = value.parent.parent if value.parent and value.parent.type == "literal_element" else value.parent
    return (field(entry, "field") or field(entry, "key")) if entry else ""


def _sums(node: Node) -> int:
    return sum(field(inner, "operator") in tuple("+-*/%") for inner in walk(node) if "binary" in inner.type)
