"""Rust's definitions and imports."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from pairlab.symbols.languages.grammar import (
    Grammar,
    code,
    define,
    field,
    line,
    parts,
    qualified,
    text,
    type_name,
)
from pairlab.symbols.outline import CallSite, Definition, Import, Kind, Parameter, Signature, Use

if TYPE_CHECKING:
    from tree_sitter import Node

_KINDS: dict[str, Kind] = {
    "struct_item": "class",
    "union_item": "class",
    "enum_item": "type",
    "trait_item": "type",
    "type_item": "type",
    "mod_item": "module",
    "const_item": "variable",
    "static_item": "variable",
    "field_declaration": "field",
    "enum_variant": "field",
    "macro_definition": "function",
}


class Rust(Grammar):
    language = "rust"
    names = frozenset({"identifier", "type_identifier"})
    functions = frozenset({"function_item", "function_signature_item", "closure_expression"})
    members = {
        "field_expression": ("value", "field"),
        "scoped_identifier": ("path", "name"),
        "scoped_type_identifier": ("path", "name"),
    }
    binders = {
        **dict.fromkeys(("let_declaration", "let_condition", "parameter", "for_expression"), "pattern"),
        **dict.fromkeys(("function_item", "function_signature_item", *_KINDS), "name"),
        **dict.fromkeys(("closure_parameters", "match_pattern"), ""),
    }
    calls = {"call_expression": "function", "struct_expression": "name"}
    skipped = frozenset({"use_declaration", "attribute_item", "inner_attribute_item", "macro_rule"})

    def definitions(self, body: Node, owner: str = "") -> Iterator[Definition]:
        is_conditional = False
        for node in parts(body):
            if node.type == "attribute_item":
                is_conditional |= text(node).startswith("#[cfg(")
                continue
            for found in self._item(node, owner, is_member=_holds_methods(body)):
                yield replace(found, is_wrapped=True) if is_conditional else found
            is_conditional = False

    def _item(self, node: Node, owner: str, *, is_member: bool) -> Iterator[Definition]:
        name, body = field(node, "name"), node.child_by_field_name("body")
        if node.type in ("function_item", "function_signature_item"):
            yield define(node, owner, name, "method" if is_member else "function", _signature(node))
        elif node.type == "impl_item" and body:
            trait = code(node.child_by_field_name("trait"))
            for found in self.definitions(body, qualified(owner, type_name(field(node, "type")))):
                yield replace(found, bases=(trait,)) if trait else found
        elif node.type == "ERROR":
            yield from self.definitions(node, owner)
        elif node.type in _KINDS:
            members = parts(body) if node.type in ("mod_item", "trait_item") else []
            yield define(node, owner, name, _KINDS[node.type], _demands(node, body), members=members)
            if body:
                yield from self.definitions(body, qualified(owner, name))

    def imports(self, node: Node) -> Iterator[Import]:
        argument = node.child_by_field_name("argument") if node.type == "use_declaration" else None
        if argument:
            yield from _imported(argument, [])

    def call(self, node: Node) -> CallSite:
        if node.type != "struct_expression":
            return super().call(node)
        given = parts(node.child_by_field_name("body"))
        named = [found for found in given if found.type != "base_field_initializer"]
        return CallSite(0, tuple(field(found, "field") or text(found) for found in named), named != given)

    def hidden_uses(self, node: Node) -> Iterable[Use]:
        reader = {"token_tree": _in_macro, "match_expression": _matched, "impl_item": _implemented}.get(
            node.type
        )
        return reader(node) if reader else ()


def _matched(match: Node) -> Iterator[Use]:
    """The enum whose variants a match lists, if it has no other arm."""
    patterns = [
        pattern
        for arm in parts(match.child_by_field_name("body"))
        for pattern in parts(arm.child_by_field_name("pattern"))[:1]
    ]
    enums, variants = set(), set()
    while patterns:
        pattern = patterns.pop()
        if pattern.type in ("or_pattern", "reference_pattern"):
            patterns += parts(pattern)
        elif found := re.match(r"(?:\w+::)*(\w+)::(\w+)", text(pattern)):
            enums.add(found[1])
            variants.add(found[2])
        else:
            return
    arms = parts(match.child_by_field_name("body"))
    if len(enums) == 1 and not any(re.search(r"(^|\|)\s*_\s*($|\|)", field(arm, "pattern")) for arm in arms):
        yield Use(enums.pop(), line(match), call=CallSite(0, tuple(sorted(variants))))


def _implemented(impl: Node) -> Iterator[Use]:
    if trait := field(impl, "trait"):
        methods = [
            found for found in parts(impl.child_by_field_name("body")) if found.type == "function_item"
        ]
        yield Use(
            type_name(trait), line(impl), call=CallSite(0, tuple(field(found, "name") for found in methods))
        )


def _in_macro(node: Node) -> Iterator[Use]:
    """A macro's arguments are bare tokens, among which `name(…)` is taken for a call."""
    tokens = node.children
    for position, token in enumerate(tokens[1:-1], start=1):
        if token.type != "identifier" or text(tokens[position + 1]) in (":", "="):
            continue
        following = tokens[position + 1]
        call = _call_in_macro(following) if text(following).startswith("(") else None
        receiver = ""
        if text(tokens[position - 1]) in (".", "::"):
            before = tokens[position - 2]
            receiver = text(before) if before.type in ("identifier", "self") else "?"
        yield Use(text(token), line(token), receiver, call=call)


def _call_in_macro(group: Node) -> CallSite | None:
    words = [text(token) for token in group.children[1:-1]]
    if {"|", "<"} & set(words):
        return None
    return CallSite(words[:-1].count(",") + 1 if words else 0)


def _holds_methods(body: Node) -> bool:
    return body.parent is not None and body.parent.type in ("impl_item", "trait_item")


def _imported(node: Node, path: list[str]) -> Iterator[Import]:
    if node.type in ("use_list", "scoped_use_list"):
        prefix = [word for word in field(node, "path").split("::") if word]
        for item in parts(node.child_by_field_name("list") or node):
            yield from _imported(item, path + prefix)
        return
    written = field(node, "path") if node.type == "use_as_clause" else text(node)
    *module, name = path if written == "self" and path else [*path, *written.split("::")]
    yield Import(field(node, "alias") or name, "::".join(module), name, line(node))


def _signature(function: Node) -> Signature:
    listed = [
        found for found in parts(function.child_by_field_name("parameters")) if found.type == "parameter"
    ]
    listed = [found for found in listed if field(found, "pattern") != "self"]
    parameters = tuple(
        Parameter(field(found, "pattern"), "position", code(found.child_by_field_name("type")))
        for found in listed
    )
    returns = code(function.child_by_field_name("return_type"))
    is_async = any(found.type == "function_modifiers" and "async" in text(found) for found in parts(function))
    shown = f"({', '.join(map(code, listed))})" + (f" -> {returns}" if returns else "")
    return Signature(parameters, returns, is_async, shown)


def _demands(node: Node, body: Node | None) -> Signature | None:
    """A match must name each variant of an enum and an impl each bare method of a trait, as a call would."""
    if node.type not in ("enum_item", "trait_item"):
        return _fields_as_signature(body)
    parameters = tuple(
        Parameter(field(found, "name"), "keyword", is_optional=found.type == "function_item")
        for found in parts(body)
        if found.type in ("enum_variant", "function_item", "function_signature_item")
    )
    return Signature(parameters, text=f" {{ {', '.join(found.name for found in parameters)} }}")


def _fields_as_signature(body: Node | None) -> Signature | None:
    """What a literal of this struct or variant must give."""
    if body and body.type == "ordered_field_declaration_list":
        types = [code(found) for found in body.children_by_field_name("type")]
        return Signature(
            tuple(Parameter("", "position", each) for each in types), text=f"({', '.join(types)})"
        )
    if not body or body.type != "field_declaration_list":
        return None
    parameters = tuple(
        Parameter(field(found, "name"), "keyword", code(found.child_by_field_name("type")))
        for found in parts(body)
        if found.type == "field_declaration"
    )
    shown = ", ".join(f"{found.name}: {found.type}" for found in parameters)
    return Signature(parameters, text=f" {{ {shown} }}")
