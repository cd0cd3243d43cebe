"""What the reader must be told about a language, and the steps that all languages share."""

from __future__ import annotations

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from pairlab.symbols.outline import CallSite, Definition, Import, Kind, Language, Signature, Use, tidy

if TYPE_CHECKING:
    from tree_sitter import Node

_CONSTRUCTION = re.compile(
    r"(?:new |&)?(?:[a-z_]\w*(?:\.|::))*(?:New)?([A-Z][A-Z\d_]*[a-z]\w*)(?:::new)? ?[({]"
)


class Grammar(ABC):
    language: Language
    names: frozenset[str]
    """The kinds of node that are a bare name."""
    functions: frozenset[str]
    members: Mapping[str, tuple[str, str]]
    """For a node such as `a.b`, the fields that hold its two sides."""
    binders: Mapping[str, str]
    """For a node that declares names, the field that holds them, or "" if all its children do."""
    calls: Mapping[str, str]
    """For a call, the field that holds what is called."""
    spreads: frozenset[str] = frozenset()
    skipped: frozenset[str] = frozenset()

    @abstractmethod
    def definitions(self, body: Node, owner: str = "") -> Iterator[Definition]: ...

    @abstractmethod
    def imports(self, node: Node) -> Iterator[Import]:
        """What a node of one of the `skipped` kinds imports."""

    def call(self, node: Node) -> CallSite:
        arguments = parts(node.child_by_field_name("arguments"))
        plain = [argument for argument in arguments if argument.type not in self.spreads]
        return CallSite(len(plain), (), len(plain) < len(arguments), uses_result(node))

    def hidden_uses(self, node: Node) -> Iterable[Use]:
        """Uses that are not spelled as a name or a member, such as the fields of a struct literal."""
        return ()


def text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def field(node: Node, name: str) -> str:
    return text(node.child_by_field_name(name))


def parts(node: Node | None) -> list[Node]:
    return [child for child in node.named_children if "comment" not in child.type] if node else []


def line(node: Node) -> int:
    return node.start_point[0] + 1


def walk(root: Node) -> Iterator[Node]:
    """Every named node in order."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(node.named_children)


def code(node: Node | None, without: Iterable[Node] = ()) -> str:
    """A node's text on one line, without its comments."""
    if node is None:
        return ""
    source, kept, position = node.text or b"", [], 0
    gaps = list(without)
    if re.search(rb"#|/[/*]", source):
        gaps += [found for found in walk(node) if found.type.endswith("comment")]
    for gap in sorted(gaps, key=lambda found: found.start_byte):
        kept.append(source[position : max(position, gap.start_byte - node.start_byte)])
        position = max(position, gap.end_byte - node.start_byte)
    return tidy(b" ".join([*kept, source[position:]]).decode(errors="replace"))


def type_name(annotation: str) -> str:
    """`Store`, from `*pkg.Store[K]`, `&mut Store<T>`, `Optional[Store]` or `new Store(path)`."""
    wrappers = r"""&'\w+|[\s:*&"']|(?:mut|dyn|impl|new)\b|(?:\w+\.)?Optional\[|(?:Box|Rc|Arc)<"""
    found = re.match(rf"(?:{wrappers})*([\w.:]*)", annotation[:200])
    words = re.findall(r"\w+", found[1]) if found else []
    return next((word for word in reversed(words) if word[0].isupper()), words[-1] if words else "")


def declared_type(node: Node) -> str:
    """The name of the type that a declaration states or constructs, if any."""
    if annotation := node.child_by_field_name("type"):
        return type_name(text(annotation))
    value = text(node.child_by_field_name("value") or node.child_by_field_name("right"))
    built = None if node.type.startswith(("for", "range")) else _CONSTRUCTION.match(value)
    is_chained = re.search(r"[)}]\s*\??[.\[]", value)
    return built[1] if built and not is_chained else ""


def uses_result(call: Node) -> bool:
    statements = ("expression_statement", "defer_statement", "go_statement")
    return call.parent is None or call.parent.type not in statements


def qualified(owner: str, name: str) -> str:
    return f"{owner}.{name}" if owner else name


def define(
    node: Node,
    owner: str,
    name: str,
    kind: Kind,
    signature: Signature | None = None,
    *,
    members: Iterable[Node] = (),
    bases: Iterable[str] = (),
    is_wrapped: bool = False,
) -> Definition:
    digest = hashlib.blake2b(code(node, members).replace(" ", "").encode(), digest_size=8).hexdigest()
    row, column = node.end_point
    last = max(line(node), row + bool(column))
    holds = declared_type(node) if kind == "field" else ""
    if signature:
        signature = replace(signature, text=name + signature.text)
    return Definition(
        qualified(owner, name), kind, line(node), last, signature, digest, tuple(bases), is_wrapped, holds
    )
