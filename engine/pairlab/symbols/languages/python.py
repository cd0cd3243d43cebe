"""Python's definitions and imports."""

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
    uses_result,
    walk,
)
from pairlab.symbols.outline import CallSite, Definition, Import, Kind, Parameter, Passing, Signature

if TYPE_CHECKING:
    from tree_sitter import Node

_BRANCHES = re.compile(r"(if|try|with)_statement|(elif|else|except|finally)_clause|block|ERROR")
_PLAIN_DECORATORS = re.compile(
    r"@(\w+\.)*(staticmethod|classmethod|abstractmethod|override|final|cache|lru_cache|dataclass|total_ordering)\b"
)
_DEFINITIONS = ("function_definition", "class_definition", "decorated_definition")


class Python(Grammar):
    language = "python"
    names = frozenset({"identifier"})
    functions = frozenset({"function_definition", "lambda"})
    members = {"attribute": ("object", "attribute")}
    binders = {
        **dict.fromkeys(("assignment", "for_statement", "for_in_clause"), "left"),
        **dict.fromkeys(("default_parameter", "typed_default_parameter", "named_expression"), "name"),
        **dict.fromkeys(("function_definition", "class_definition"), "name"),
        **dict.fromkeys(("parameters", "lambda_parameters", "typed_parameter", "as_pattern_target"), ""),
    }
    calls = {"call": "function"}
    spreads = frozenset({"list_splat", "dictionary_splat"})
    skipped = frozenset({"import_statement", "import_from_statement", "future_import_statement"})

    def definitions(self, body: Node, owner: str = "") -> Iterator[Definition]:
        for outer in parts(body):
            node = outer.child_by_field_name("definition") or outer
            decorators = [text(child) for child in parts(outer) if child.type == "decorator"]
            is_wrapped = not all(_PLAIN_DECORATORS.match(decorator) for decorator in decorators)
            if node.type == "function_definition":
                signature = _signature(node, has_receiver=bool(owner) and "@staticmethod" not in decorators)
                name = field(node, "name")
                kind: Kind = "method" if owner else "function"
                yield define(outer, owner, name, kind, signature, is_wrapped=is_wrapped)
            elif node.type == "class_definition":
                yield from self._class(outer, node, owner, is_wrapped)
            elif node.type == "type_alias_statement":
                yield define(node, owner, type_name(field(node, "left")), "type")
            elif _BRANCHES.fullmatch(node.type):
                yield from (replace(found, is_wrapped=True) for found in self.definitions(node, owner))
            elif node.type == "expression_statement":
                yield from _variables(node, owner)

    def _class(self, outer: Node, node: Node, owner: str, is_wrapped: bool) -> Iterator[Definition]:
        name, body = field(node, "name"), node.child_by_field_name("body") or node
        path = qualified(owner, name)
        members = list(self.definitions(body, path)) if body != node else []
        listed = parts(node.child_by_field_name("superclasses"))
        bases = [type_name(text(base)) for base in listed if base.type != "keyword_argument"]
        constructor = next((found for found in members if found.name == f"{path}.__init__"), None)
        signature = None
        if constructor and constructor.signature:
            shown = constructor.signature.text.removeprefix("__init__").removesuffix(" -> None")
            signature = Signature(constructor.signature.parameters, text=shown)
        elif bases == ["NamedTuple"] or (not bases and "dataclass" in code(outer, [node])):
            signature = _fields_as_signature(body, "kw_only=True" in code(outer, [node]))
        methods = [child for child in parts(body) if child.type in _DEFINITIONS]
        yield define(
            outer, owner, name, "class", signature, members=methods, bases=bases, is_wrapped=is_wrapped
        )
        yield from members
        known = {found.name for found in members}
        for method in methods:
            if (method.child_by_field_name("definition") or method).type == "function_definition":
                for target in _targets(found for found in walk(method) if found.type == "assignment"):
                    attribute = field(target, "attribute")
                    if field(target, "object") == "self" and f"{path}.{attribute}" not in known:
                        known.add(f"{path}.{attribute}")
                        yield define(target.parent or target, path, attribute, "field")

    def imports(self, node: Node) -> Iterator[Import]:
        module = field(node, "module_name")
        if any(child.type == "wildcard_import" for child in node.children):
            yield Import("*", module, "*", line(node))
        for item in node.children_by_field_name("name"):
            name, alias = field(item, "name") or text(item), field(item, "alias")
            if node.type == "import_from_statement":
                yield Import(alias or name, module, name, line(item))
            elif node.type == "import_statement":
                yield Import(alias or name, name, "", line(item))

    def call(self, node: Node) -> CallSite:
        listed = node.child_by_field_name("arguments")
        if listed and listed.type == "generator_expression":
            return CallSite(1, uses_result=uses_result(node))
        keywords = tuple(field(found, "name") for found in parts(listed) if found.type == "keyword_argument")
        call = super().call(node)
        return replace(call, positional=call.positional - len(keywords), keywords=keywords)


def _variables(statement: Node, owner: str) -> Iterator[Definition]:
    if names := [text(found) for found in _targets(parts(statement)) if found.type == "identifier"]:
        assigned = define(parts(statement)[0], owner, "", "field" if owner else "variable")
        yield from (replace(assigned, name=qualified(owner, name)) for name in names)


def _targets(nodes: Iterable[Node]) -> Iterator[Node]:
    for start in nodes:
        node: Node | None = start
        while node and node.type == "assignment" and (left := node.child_by_field_name("left")):
            yield from parts(left) if "pattern" in left.type else [left]
            node = node.child_by_field_name("right")


def _signature(function: Node, *, has_receiver: bool) -> Signature:
    parameters: list[Parameter] = []
    passing: Passing = "either"
    listed = parts(function.child_by_field_name("parameters"))
    if has_receiver and listed and not text(listed[0]).startswith("*"):
        listed = listed[1:]
    for node in listed:
        written = text(node)
        name = re.split(r"[:=\s]", written.lstrip("* "))[0]
        annotation, default = code(node.child_by_field_name("type")), code(node.child_by_field_name("value"))
        if written == "/":
            parameters = [replace(found, passing="position") for found in parameters]
        elif written.startswith("**"):
            parameters.append(Parameter(name, "keywords", annotation, True))
        elif written.startswith("*"):
            passing = "keyword"
            parameters += [Parameter(name, "rest", annotation, True)] if name else []
        else:
            parameters.append(Parameter(name, passing, annotation, bool(default), default))
    returns = code(function.child_by_field_name("return_type"))
    shown = f"({', '.join(map(code, listed))})" + (f" -> {returns}" if returns else "")
    return Signature(tuple(parameters), returns, text(function).startswith("async"), shown)


def _fields_as_signature(body: Node, by_keyword: bool) -> Signature:
    parameters, shown = [], []
    for node in (child for statement in parts(body) for child in parts(statement)):
        annotation, default = code(node.child_by_field_name("type")), code(node.child_by_field_name("right"))
        if node.type != "assignment" or not annotation or "ClassVar" in annotation or "init=False" in default:
            continue
        if annotation.endswith("KW_ONLY"):
            by_keyword = True
            continue
        is_optional = bool(default) and ("field(" not in default or "default" in default)
        passing: Passing = "keyword" if by_keyword or "kw_only=True" in default else "either"
        parameters.append(Parameter(field(node, "left"), passing, annotation, is_optional, default))
        shown.append(code(node))
    return Signature(tuple(parameters), text=f"({', '.join(shown)})")
