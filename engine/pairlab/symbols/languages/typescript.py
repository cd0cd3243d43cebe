"""TypeScript's definitions and imports, and JavaScript's."""

from __future__ import annotations

from collections.abc import Iterator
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
    walk,
)
from pairlab.symbols.outline import Definition, Import, Kind, Parameter, Signature

if TYPE_CHECKING:
    from tree_sitter import Node

_FUNCTIONS = ("function_declaration", "generator_function_declaration", "function_signature")
_METHODS = ("method_definition", "method_signature", "abstract_method_signature")
_FUNCTION_VALUES = ("arrow_function", "function_expression", "generator_function")
_VALUES = ("variable_declarator", "public_field_definition", "property_signature", "enum_assignment")
_WRAPPERS = (
    "export_statement",
    "lexical_declaration",
    "variable_declaration",
    "ambient_declaration",
    "expression_statement",
    "ERROR",
)
_CONTAINERS: dict[str, Kind] = {
    "class_declaration": "class",
    "abstract_class_declaration": "class",
    "interface_declaration": "type",
    "enum_declaration": "type",
    "type_alias_declaration": "type",
    "internal_module": "module",
}


class TypeScript(Grammar):
    language = "typescript"
    names = frozenset({"identifier", "type_identifier", "shorthand_property_identifier"})
    functions = frozenset({*_FUNCTIONS, *_METHODS, *_FUNCTION_VALUES, "function_type"})
    members = {"member_expression": ("object", "property"), "nested_type_identifier": ("module", "name")}
    binders = {
        **dict.fromkeys(("required_parameter", "optional_parameter"), "pattern"),
        **dict.fromkeys(("arrow_function", "catch_clause"), "parameter"),
        **dict.fromkeys(("variable_declarator", *_FUNCTIONS, *_CONTAINERS), "name"),
        "for_in_statement": "left",
    }
    calls = {"call_expression": "function", "new_expression": "constructor"}
    spreads = frozenset({"spread_element", "template_substitution", "string_fragment"})
    skipped = frozenset({"import_statement", "export_clause"})

    def definitions(self, body: Node, owner: str = "") -> Iterator[Definition]:
        in_class = body.type not in ("program", "statement_block", *_WRAPPERS)
        for node in parts(body):
            name, value = field(node, "name"), node.child_by_field_name("value")
            callable_kind: Kind = "method" if in_class else "function"
            if node.type in _WRAPPERS:
                yield from self.definitions(node, owner)
            elif node.type in (*_FUNCTIONS, *_METHODS):
                is_accessor = any(child.type in ("get", "set") for child in node.children)
                yield define(node, owner, name, callable_kind, _signature(node), is_wrapped=is_accessor)
            elif node.type in _CONTAINERS:
                yield from self._container(node, owner, name)
            elif node.type in _FUNCTION_VALUES and body.type == "export_statement":
                yield define(node, owner, name or "default", "function", _signature(node))
            elif node.type == "property_identifier":
                yield define(node, owner, text(node), "field")
            elif node.type in _VALUES and value and value.type in _FUNCTION_VALUES:
                yield define(node, owner, name, callable_kind, _signature(value))
            elif node.type in _VALUES:
                for each in _bound_names(node.child_by_field_name("name") or node):
                    yield define(node, owner, each, "field" if in_class else "variable")

    def _container(self, node: Node, owner: str, name: str) -> Iterator[Definition]:
        path, body = qualified(owner, name), node.child_by_field_name("body")
        if (value := node.child_by_field_name("value")) and value.type == "object_type":
            body = value
        members = list(self.definitions(body, path)) if body else []
        clauses = [
            found for child in parts(node) for found in (child, *parts(child)) if "extends" in found.type
        ]
        bases = [type_name(text(base)) for clause in clauses for base in parts(clause)]
        constructors = [found.signature for found in members if found.name == f"{path}.constructor"]
        signature = constructors[0] if len(constructors) == 1 else None
        if signature:
            signature = replace(signature, text=signature.text.removeprefix("constructor"))
        inner = [
            child
            for child in parts(body)
            if child.type == "method_definition" or node.type == "internal_module"
        ]
        yield define(node, owner, name, _CONTAINERS[node.type], signature, members=inner, bases=bases)
        yield from members
        for method in (child for child in inner if field(child, "name") == "constructor"):
            known = {found.short_name for found in members}
            for each, target in _constructed_fields(method):
                if each not in known:
                    known.add(each)
                    yield define(target, path, each, "field")

    def imports(self, node: Node) -> Iterator[Import]:
        statement = node if node.type == "import_statement" else node.parent or node
        module = field(statement, "source").strip("\"'")
        for found in walk(node):
            if found.type in ("import_specifier", "export_specifier"):
                name = field(found, "name")
                yield Import(field(found, "alias") or name, module, name, line(found))
            elif found.type == "namespace_import":
                yield Import(text(found).split()[-1], module, "", line(found))
            elif found.type == "identifier" and found.parent and found.parent.type == "import_clause":
                yield Import(text(found), module, "default", line(found))


def _bound_names(pattern: Node) -> list[str]:
    if not pattern.type.endswith("_pattern"):
        return [text(pattern)]
    kinds = ("identifier", "shorthand_property_identifier_pattern")
    return [text(found) for found in walk(pattern) if found.type in kinds]


def _constructed_fields(constructor: Node) -> Iterator[tuple[str, Node]]:
    for node in walk(constructor):
        left = node.child_by_field_name("left") if node.type == "assignment_expression" else None
        if left and field(left, "object") == "this":
            yield field(left, "property"), node
        elif node.type in ("required_parameter", "optional_parameter") and any(
            child.type in ("accessibility_modifier", "readonly") for child in node.children
        ):
            yield field(node, "pattern"), node


def _signature(function: Node) -> Signature:
    single = function.child_by_field_name("parameter")
    listed = [single] if single else parts(function.child_by_field_name("parameters"))
    listed = [node for node in listed if field(node, "pattern") != "this"]
    parameters = []
    for node in listed:
        name = code(node.child_by_field_name("pattern") or node)
        annotation = code(node.child_by_field_name("type")).lstrip(": ")
        default, is_rest = code(node.child_by_field_name("value")), name.startswith("...")
        is_optional = is_rest or bool(default) or node.type == "optional_parameter"
        parameters.append(
            Parameter(name.lstrip("."), "rest" if is_rest else "position", annotation, is_optional, default)
        )
    returns = code(function.child_by_field_name("return_type")).lstrip(": ")
    shown = f"({', '.join(map(code, listed))})" + (f": {returns}" if returns else "")
    is_async = any(child.type == "async" for child in function.children)
    return Signature(tuple(parameters), returns, is_async, shown)
