"""Go's definitions and imports."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from pairlab.symbols.languages.grammar import Grammar, code, define, field, line, parts, text, type_name, walk
from pairlab.symbols.outline import CallSite, Definition, Import, Parameter, Signature, Use

if TYPE_CHECKING:
    from tree_sitter import Node

_GROUPS = ("type_declaration", "const_declaration", "var_declaration", "var_spec_list", "ERROR")


class Go(Grammar):
    language = "go"
    names = frozenset({"identifier", "type_identifier"})
    functions = frozenset({"function_declaration", "method_declaration", "func_literal"})
    members = {"selector_expression": ("operand", "field"), "qualified_type": ("package", "name")}
    binders = {
        **dict.fromkeys(("short_var_declaration", "range_clause"), "left"),
        **dict.fromkeys(("parameter_declaration", "variadic_parameter_declaration"), "name"),
        **dict.fromkeys(("var_spec", "const_spec", "type_spec", "function_declaration"), "name"),
    }
    calls = {"call_expression": "function"}
    spreads = frozenset({"variadic_argument"})
    skipped = frozenset({"import_declaration"})

    def definitions(self, body: Node, owner: str = "") -> Iterator[Definition]:
        for node in parts(body):
            name = field(node, "name")
            if node.type in _GROUPS:
                yield from self.definitions(node)
            elif node.type == "function_declaration":
                yield define(node, "", name, "function", _signature(node))
            elif node.type == "method_declaration":
                receivers = parts(node.child_by_field_name("receiver"))
                receiver = type_name(field(receivers[0], "type")) if receivers else ""
                yield define(node, receiver, name, "method", _signature(node))
            elif node.type in ("type_spec", "type_alias"):
                yield from _type(node, name)
            elif node.type in ("const_spec", "var_spec"):
                yield from (define(node, "", each, "variable") for each in _names(node))

    def imports(self, node: Node) -> Iterator[Import]:
        for spec in (found for found in walk(node) if found.type == "import_spec"):
            module = field(spec, "path").strip('"`')
            words = [word for word in module.split("/") if not (word[:1] == "v" and word[1:].isdigit())]
            alias = field(spec, "name") or (words or [module])[-1]
            yield Import(alias, module, "*" if alias == "." else "", line(spec))

    def call(self, node: Node) -> CallSite:
        arguments = parts(node.child_by_field_name("arguments"))
        # In f(g()), g may return several values.
        may_spread = [found.type for found in arguments] == ["call_expression"]
        return replace(super().call(node), is_open=True) if may_spread else super().call(node)

    def hidden_uses(self, node: Node) -> Iterator[Use]:
        written = node.child_by_field_name("type") if node.type == "composite_literal" else None
        if written and written.type in ("type_identifier", "qualified_type", "generic_type"):
            for element in parts(node.child_by_field_name("body")):
                if key := field(element, "key"):
                    yield Use(key, line(element), "?", type_name(text(written)))


def _names(node: Node) -> list[str]:
    return [text(name) for name in node.children_by_field_name("name") if name.is_named]


def _type(node: Node, name: str) -> Iterator[Definition]:
    shape = node.child_by_field_name("type") or node
    if shape.type == "struct_type":
        fields = [found for group in parts(shape) for found in parts(group)]
        embedded = [type_name(field(found, "type")) for found in fields if not _names(found)]
        yield define(node, "", name, "class", bases=embedded)
        yield from (define(found, name, each, "field") for found in fields for each in _names(found))
    elif shape.type == "interface_type":
        embedded = [type_name(text(found)) for found in parts(shape) if found.type != "method_elem"]
        yield define(node, "", name, "type", bases=embedded)
        for found in parts(shape):
            if found.type == "method_elem":
                yield define(found, name, field(found, "name"), "method", _signature(found))
    else:
        yield define(node, "", name, "type")


def _parameters(listed: Node | None) -> Iterator[Parameter]:
    for node in parts(listed):
        is_rest = node.type == "variadic_parameter_declaration"
        for name in _names(node) or [""]:
            yield Parameter(
                name, "rest" if is_rest else "position", code(node.child_by_field_name("type")), is_rest
            )


def _signature(function: Node) -> Signature:
    listed, result = function.child_by_field_name("parameters"), function.child_by_field_name("result")
    is_list = result is not None and result.type == "parameter_list"
    returns = ", ".join(found.type for found in _parameters(result)) if is_list else code(result)
    return Signature(tuple(_parameters(listed)), returns, text=f"{code(listed)} {code(result)}".strip())
