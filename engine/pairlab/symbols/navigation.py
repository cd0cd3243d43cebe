"""From a place in a file to the definitions that its name may mean, and to the references to that name."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pairlab.symbols.index import SourceFile, Sources, whole_word
from pairlab.symbols.languages.grammar import line, text
from pairlab.symbols.outline import Definition, Import, Kind, Outline, Use
from pairlab.symbols.parse import declared_names, grammar_of, language_of, read_names
from pairlab.symbols.references import Target, UsingFile, means, reaches

if TYPE_CHECKING:
    from tree_sitter import Node

_RECEIVER = re.compile(r"([\w$#]*)[?!]?(?:(?<!\.)\.|::)\s*$")
_BLOCKS = re.compile(r"(statement_)?block|(for|for_in|if)_(statement|expression)|match_arm|catch_clause")
_TESTS = re.compile(r"(^|/)(tests?|__tests__|examples?|docs?)/|(^|/)test_|[._](test|spec)\.\w+$")
_LONGEST_RECEIVER = 120


@dataclass(frozen=True)
class Spot:
    """Where a name is written. Lines count from 1, and columns count characters from 0."""

    path: str
    line: int
    column: int
    name: str


@dataclass(frozen=True)
class Meaning:
    spot: Spot
    definition: Definition
    is_sure: bool = False


def is_aside(path: str) -> bool:
    """Whether it is a test or an example, which is seldom what one looks for."""
    return bool(_TESTS.search(path))


def spot_at(sources: Sources, path: str, number: int, column: int) -> Spot | None:
    """The word that the cursor is in, or just after."""
    file = sources.files.get(path)
    if file is None or not 0 < number <= len(file.lines):
        return None
    pattern = r"#?[\w$]+" if language_of(path) == "typescript" else r"\w+"
    for word in re.finditer(pattern, file.lines[number - 1]):
        if word.start() <= column <= word.end():
            return Spot(path, number, word.start(), word[0])
    return None


def definitions_of(sources: Sources, spot: Spot) -> list[Meaning]:
    """What a name may mean, likeliest first."""
    file = sources.files[spot.path]
    if module := _module(sources, spot.path, _modules_written(file, spot)):
        return [_unlisted(Spot(module, 1, 0, spot.name), is_sure=True, kind="module")]
    for own in file.named(spot.name):
        if file.place_of(own) == (spot.line, spot.column):
            return [Meaning(spot, own, is_sure=True)]
    if binding := _binding(file, spot):
        return [_unlisted(_spot_of(file, binding[0]), is_sure=True)]
    use, imports = _use_at(file, spot)
    site = UsingFile(sources, spot.path, Outline(language_of(spot.path), file.definitions(), imports))
    imported = [found for found in imports if found.alias == spot.name and not use.receiver]
    targets = [
        target
        for name in dict.fromkeys([spot.name, *(found.name for found in imported if found.name)])
        for members in (False, True)
        for target in sources.targets(name, members=members)
        if language_of(target.path) == site.outline.language and not _is_overload(sources, target)
    ]
    sure = [target for target in targets if means(site, use, target)]
    if not sure and (module := _module(sources, spot.path, [one.as_module for one in imported])):
        return [_unlisted(Spot(module, 1, 0, spot.name), is_sure=True, kind="module")]
    if not use.receiver_type and any(found.alias == use.receiver and not found.name for found in imports):
        targets = [target for target in targets if not target.definition.owner]
    elif use.call and not use.receiver:
        targets = [target for target in targets if target.definition.kind not in ("method", "field")]
    meanings = [
        Meaning(
            Spot(target.path, *sources.files[target.path].place_of(target.definition), spot.name),
            target.definition,
            is_sure=len(sure) == 1,
        )
        for target in sure or sorted(targets, key=lambda target: _unlikeliness(site, use, target))
    ]
    if imported and not sure:
        # It comes from outside the workspace, or by a way that cannot be followed.
        word = whole_word(spot.name).search(file.lines[imported[0].line - 1])
        place = Spot(spot.path, imported[0].line, word.start() if word else 0, spot.name)
        meanings.append(_unlisted(place, is_sure=not meanings, kind="module"))
    return meanings


def references_to(sources: Sources, spot: Spot) -> Iterator[Spot]:
    """Where the name is written as code: a variable in its function, and anything else in any file."""
    here = sources.files[spot.path]
    if binding := _binding(here, spot):
        lines = range(line(binding[1]), binding[1].end_point[0] + 2)
        yield from (
            found for found in _mentions(here, spot.name) if found.line in lines and _binding(here, found)
        )
        return
    files = [file for path, file in sources.files.items() if language_of(path) == language_of(spot.path)]
    for file in sorted(files, key=lambda file: (file is not here, is_aside(file.path), file.path)):
        yield from (found for found in _mentions(file, spot.name) if not _binding(file, found))


def _mentions(file: SourceFile, name: str) -> Iterator[Spot]:
    pattern = whole_word(name)
    for number, written in enumerate(file.lines if pattern.search(file.text) else (), start=1):
        for word in pattern.finditer(written):
            spot = Spot(file.path, number, word.start(), name)
            if _node_at(file, spot).type.endswith(("identifier", "identifier_pattern")):
                yield spot


def _unlisted(spot: Spot, *, is_sure: bool, kind: Kind = "variable") -> Meaning:
    """Something that no outline lists."""
    return Meaning(spot, Definition(spot.name, kind, spot.line, spot.line), is_sure)


def _node_at(file: SourceFile, spot: Spot) -> Node:
    row, start = spot.line - 1, len(file.lines[spot.line - 1][: spot.column].encode(errors="replace"))
    return file.root.descendant_for_point_range((row, start), (row, start + 1)) or file.root


def _spot_of(file: SourceFile, node: Node) -> Spot:
    row, start = node.start_point
    before = file.lines[row].encode(errors="replace")[:start]
    return Spot(file.path, row + 1, len(before.decode(errors="replace")), text(node))


def _around(node: Node) -> Iterator[Node]:
    while node.parent:
        node = node.parent
        yield node


def _receiver(file: SourceFile, spot: Spot) -> str | None:
    """The word before the dot, or None if there is no dot."""
    found = _RECEIVER.search(file.lines[spot.line - 1][: spot.column][-_LONGEST_RECEIVER:])
    return found[1] if found else None


def _is_keyword(node: Node) -> bool:
    """Whether it is the `name` of `call(name=…)`."""
    return node.parent is not None and node.parent.type == "keyword_argument" and not node.prev_sibling


def _binding(file: SourceFile, spot: Spot) -> tuple[Node, Node] | None:
    """For a parameter or a local variable: where it is declared, and the function that holds it."""
    grammar, node = grammar_of(file.path), _node_at(file, spot)
    if _is_keyword(node) or _receiver(file, spot) is not None or node.type.startswith(("field", "property")):
        return None
    for function in (outer for outer in _around(node) if outer.type in grammar.functions):
        declared = list(_declarations(file, function, spot.name))
        if grammar.language != "python":
            # Elsewhere a name is declared afresh, and lasts from there to the end of its block.
            declared = [name for name in reversed(declared) if _is_in_force(name, node)]
        if declared:
            return declared[0], function
    return None


def _declarations(file: SourceFile, function: Node, name: str) -> Iterator[Node]:
    grammar, pending, written = grammar_of(file.path), [function], name.encode()
    while pending:
        node = pending.pop()
        is_function = node.type in grammar.functions
        # A function's name belongs to what is around it, and its parameters to itself.
        is_ours = not is_function or (grammar.binders.get(node.type) == "name") != (node == function)
        if node.type in grammar.binders and is_ours:
            yield from (found for found in declared_names(node, grammar) if found.text == written)
        if node == function or not is_function:
            pending += [child for child in reversed(node.named_children) if written in (child.text or b"")]


def _is_in_force(declared: Node, use: Node) -> bool:
    if declared == use:
        return True
    block = next((outer for outer in _around(declared) if _BLOCKS.fullmatch(outer.type)), None)
    # In `let x = x + 1`, the second x is an earlier one.
    value = declared.parent.child_by_field_name("value") if declared.parent else None
    is_in_value = value is not None and value.start_byte <= use.start_byte < value.end_byte
    is_in_block = block is None or use.start_byte < block.end_byte
    return declared.start_byte < use.start_byte and is_in_block and not is_in_value


def _use_at(file: SourceFile, spot: Spot) -> tuple[Use, tuple[Import, ...]]:
    """The use, and the imports in force there. Only the function around it is read."""
    grammar, node, receiver = grammar_of(file.path), _node_at(file, spot), _receiver(file, spot)
    outers = list(_around(node))[:-1]
    functions = [outer for outer in outers if outer.type in grammar.functions]
    try:
        imports, uses = read_names((functions or outers or [node])[-1], grammar)
    except RecursionError:
        imports, uses = (), ()
    here = [use for use in uses if (use.name, use.line) == (spot.name, spot.line)]
    if _is_keyword(node):
        return Use(spot.name, spot.line, "?", "?"), ()
    fitting = [use for use in here if bool(use.receiver) == (receiver is not None)]
    fitting.sort(key=lambda use: use.receiver.rpartition(".")[2] != receiver)
    use = fitting[0] if fitting else Use(spot.name, spot.line, "" if receiver is None else receiver or "?")
    return use, tuple(dict.fromkeys((*imports, *file.imports)))


def _is_overload(sources: Sources, target: Target) -> bool:
    first = sources.files[target.path].lines[target.definition.first - 1].strip()
    return first.startswith("@") and first.endswith("overload")


def _modules_written(file: SourceFile, spot: Spot) -> Iterator[str]:
    """The module whose name is at this spot of an import, or of Rust's `mod name;`."""
    grammar, node = grammar_of(file.path), _node_at(file, spot)
    if node.parent and node.parent.type == "mod_item" and not node.parent.child_by_field_name("body"):
        yield f"self.{spot.name}"
    for statement in (outer for outer in _around(node) if outer.type in grammar.skipped):
        for found in grammar.imports(statement):
            if found.name != spot.name and (word := whole_word(spot.name).search(found.module)):
                yield found.module if "/" in found.module else found.module[: word.end()]


def _module(sources: Sources, source: str, modules: Iterable[str]) -> str | None:
    """The file of the first of these modules that is in the workspace."""
    language = language_of(source)
    for module in modules:
        for path in sources.files:
            stem = re.sub(r"/(__init__|index|mod)$", "", posixpath.splitext(path)[0])
            name = posixpath.basename(posixpath.dirname(path) if language == "go" else stem)
            if (
                name
                and name in module
                and language_of(path) == language
                and reaches(source, module, path, directly=True)
            ):
                return path
    return None


def _unlikeliness(site: UsingFile, use: Use, target: Target) -> tuple[bool, ...]:
    owner = target.definition.owner.rpartition(".")[2].lower()
    receiver = re.split(r"[._#]", use.receiver.lower())[-1]
    letters = iter(owner)
    return (
        bool(owner) != bool(use.receiver),
        is_aside(target.path) and target.path != site.path,
        not (receiver and receiver in owner),
        # As `ctx` stands for a Context.
        not (receiver and receiver[0] == owner[:1] and all(letter in letters for letter in receiver)),
        target.path != site.path,
        not any(reaches(site.path, found.module, target.path) for found in site.outline.imports),
    )
