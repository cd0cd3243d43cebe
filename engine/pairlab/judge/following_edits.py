"""Picks out of a seat's edits to a test file those that only follow its changes to the source.

The result is the old file with a few kinds of edit made to it: a name that the source renamed, an import, a
new method or field, an argument that a function now needs, and an older test that had to be rewritten and
checks as much as before. Every other edit is passed over.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING

from pairlab.judge.rewritten_tests import callee_of, checks_as_much, is_a_test, type_built_by
from pairlab.judge.source_changes import SourceChanges, words_in
from pairlab.judge.syntax_edits import ByteEdit, edited, paired, spliced, with_go_imports
from pairlab.symbols.languages.grammar import field, parts, text, type_name, walk
from pairlab.symbols.parse import grammar_of, syntax_tree

if TYPE_CHECKING:
    from tree_sitter import Node

_ARGUMENTS = ("argument_list", "arguments")
_PYTHON_STUBS = ("SimpleNamespace", "Mock", "MagicMock")
_MEMBERS = ("method_declaration", "method_definition", "field_declaration", "method_elem", "match_arm")
_INITIALISERS = (
    "field_initializer",
    "shorthand_field_initializer",
    "keyed_element",
    "pair",
    "shorthand_property_identifier",
)
_DEFINITION = re.compile(
    r"(?!import)\w+_(definition|declaration|item|spec)|export_statement|expression_statement"
)
_NAME_FIELDS = ("name", "definition", "declaration", "left", "key", "field", "pattern")
_OWN_ATTRIBUTE = re.compile(r"((self|this|exports|module\.exports)\.)?[\w$]+")
_HOOK = re.compile(r"init|__(eq|ne|bool)__|load_tests|(?i:test|set_?up|tear_?down|pytest_)\w*")
"""A runner calls these unasked, or decides a check by them."""
_STUBBED = re.compile(r"(?:self|this)\.(\w+)|[\w.]+\.(\w+)\.(?:return_value|side_effect)")
_TEST_CLASS = re.compile(r"class .*Test")
_A_FAKE = re.compile(r"=>|\bfunction\b|\) ?\{|\.fn\(")
"""An object that holds a function is no plain input or expected value."""
_REQUIRE = re.compile(r"(?:const|let|var)\s([^=]+)=\s*require\(([^)]*)\)[\w.;\s]*")
_PATH = re.compile(r"[\w@-]*[./][\w./-]+")
"""What a string must be for a name in it to follow, as in `patch("shop.cart.total")`."""
_GO_ALIAS = re.compile(r"(?:var |const )?([A-Z]\w*) += [a-z]\w*")
"""As in export_test.go, where the tests export a private name."""
_RUST_MACRO = re.compile(rb"\bvec!(?=\[)|(?<=\w)!(?=\()")


def with_following_edits(
    path: str, old: bytes, new: bytes, changes: SourceChanges, feature_names: Collection[str], base: bytes
) -> bytes:
    """`old` is `base` with any changes by the hidden tests, or by another seat.

    No new definition may have one of the `feature_names`, or a helper could stand in for the feature.
    """
    picker = _Picker(path, old, new, changes, feature_names, base)
    try:
        # What is picked may need more of the seat's definitions and imports.
        while True:
            needed = len(picker.needed)
            edits = list(picker.edits(picker.old_root, picker.new_root))
            if len(picker.needed) == needed:
                break
    except RecursionError:
        return old
    content = edited(old, edits)
    if path.endswith(".go") and content != old:
        content = with_go_imports(path, old, new, content, changes.removed)
    # The verdict must not show a syntax error that no seat wrote.
    return old if _parse(path, content).has_error and not picker.old_root.has_error else content


class _Picker:
    def __init__(
        self,
        path: str,
        old: bytes,
        new: bytes,
        changes: SourceChanges,
        feature_names: Collection[str],
        base: bytes,
    ) -> None:
        self._path, self._new, self._changes, self._feature_names = path, new, changes, feature_names
        self._old, self._base = old, base
        self.old_root, self.new_root = _parse(path, old), _parse(path, new)
        self.needed: set[str] = set()
        """The words of the code that has been picked."""
        self._old_words = set(words_in(old))
        self._old_imports = {one for node in walk(self.old_root) for one in self._imports(node)}
        self._is_mock, self._is_compiled = "__mocks__/" in path, path.endswith((".go", ".rs"))

    def edits(self, old: Node, new: Node) -> Iterator[ByteEdit]:
        if old.text == new.text or old.type == "import_declaration":
            return
        olds, news = _children(old), _children(new)
        if self._may_replace_import(old, new):
            yield ByteEdit(old.start_byte, old.end_byte, self._written(new))
        elif self._may_rewrite(old, new):
            yield self._rewriting(old, new)
        elif not olds and not news:
            is_name = "identifier" in old.type or _PATH.fullmatch(text(old)) or _names_a_member(old)
            if is_name and (self._is_renamed(text(old), text(new)) or self._patches_the_same(old, new)):
                yield self._taking(new, old.start_byte, old.end_byte)
        elif not olds:
            if all(self._may_add(child, old) for child in news):
                yield self._taking(new, old.start_byte, old.end_byte)
        elif self._has_new_signature(old, new):
            yield from self._signature_edits(old, new)
        else:
            yield from self._edits_among(old, olds, news)

    def _edits_among(self, parent: Node, olds: Sequence[Node], news: Sequence[Node]) -> Iterator[ByteEdit]:
        # A test that the hidden tests add is no version of one that the seat renamed.
        names = set(map(_name_of, news))
        known = [old for old in olds if not is_a_test(old) or _name_of(old) in names or self._is_old(old)]
        pairs = list(paired(known, news, (text, _kind_and_name, _kind, _is_expression)))
        pairs = [
            (old, new) for old, new in pairs if old.text == new.text or self._may_compare(old, new, parent)
        ]
        positions = {old.id: index for index, old in enumerate(olds)}
        partners = {new.id: positions[old.id] for old, new in pairs}
        lone_olds = [olds[index] for index in sorted(set(range(len(olds))) - set(partners.values()))]
        lone_news = [new for new in news if new.id not in partners]
        # Arguments are added or removed, and never swapped for others.
        is_swap = parent.type in _ARGUMENTS and lone_olds and lone_news
        added = set() if is_swap else {new for new in lone_news if self._may_add(new, parent)}
        dropped = set() if is_swap else {old for old in lone_olds if self._may_drop(old, added)}
        for old, new in pairs:
            yield from self._new_derives(old, new)
            yield from self.edits(old, new)
        # What is added goes after the nearest old child before it, or under -1 before them all.
        additions: dict[int, bytes] = {}
        place, separator = -1, self._separator(news)
        for index, new in enumerate(news):
            place = partners.get(new.id, place)
            if new in added:
                # With the comma or the indent before it, and its comments and attributes.
                lead = self._new[news[index - 1].end_byte : new.start_byte] if index else separator
                additions[place] = additions.get(place, b"") + lead + self._written(new)
                self.needed.update(() if self._imports(new) else words_in(self._written(new)))
        yield from spliced(olds, dropped, additions, separator)

    def _new_derives(self, old: Node, new: Node) -> Iterator[ByteEdit]:
        """A trait that gains a bound, such as `Debug`, asks it of its fakes."""
        if gained := sorted((_derives(new) - _derives(old)) & self._changes.mentioned):
            yield ByteEdit(old.start_byte, old.start_byte, f"#[derive({', '.join(gained)})] ".encode())

    def _written(self, new: Node) -> bytes:
        return self._new[new.start_byte : new.end_byte]

    def _separator(self, news: Sequence[Node]) -> bytes:
        """What stands between the first two, less any comment."""
        gap = self._new[news[0].end_byte : news[1].start_byte] if len(news) > 1 else b""
        return gap[:1] * gap.startswith((b",", b";")) + gap[len(gap.rstrip()) :]

    def _taking(self, new: Node, start: int, stop: int) -> ByteEdit:
        self.needed.update(words_in(self._written(new)))
        return ByteEdit(start, stop, self._written(new))

    def _rewriting(self, old: Node, new: Node) -> ByteEdit:
        """A test keeps its name, by which it is required."""
        edit = self._taking(new, old.start_byte, old.end_byte)
        before, after = (field(node, "name").encode() for node in (old, new))
        is_renamed = before and after and old.type in grammar_of(self._path).functions
        return edit._replace(content=edit.content.replace(after, before, 1)) if is_renamed else edit

    def _may_compare(self, old: Node, new: Node, old_parent: Node) -> bool:
        """Whether `new` is a version of `old`, and not something else of the same kind in its place."""
        if old.type != new.type:
            return self._may_rewrite(old, new)
        before, after = (
            {origin.partition(" ")[0] for _, origin in self._imports(node)} for node in (old, new)
        )
        if not before and not after:
            is_same = old_parent.type in _ARGUMENTS or self._is_renamed(_name_of(old), _name_of(new))
            return is_same or not self._may_add(new, old_parent)
        is_alike = any(self._is_renamed(one, other) for one in before for other in after)
        return is_alike or self._may_replace_import(old, new)

    def _may_rewrite(self, old: Node, new: Node) -> bool:
        """An older test, helper or literal that no longer fits, if the hidden tests leave it alone."""
        changes = self._changes
        if old.type in (*grammar_of(self._path).functions, "var_declaration"):
            # In Go and Rust, a helper that does not build stops every test.
            is_a_helper = self._is_compiled and _name_of(old) == _name_of(new) != "" and not _is_member(old)
            is_unfit = not changes.reshaped.isdisjoint(words_in(old.text or b""))
            is_unfit &= is_a_test(old) or is_a_helper
        elif is_unfit := type_built_by(old) in changes.reshaped:
            is_unfit = not changes.mentioned.isdisjoint(words_in(self._written(new)))
        return is_unfit and self._is_old(old) and checks_as_much(old, new, changes.reshaped | changes.added)

    def _is_old(self, node: Node) -> bool:
        return self._old[node.start_byte : node.end_byte] in self._base

    def _patches_the_same(self, old: Node, new: Node) -> bool:
        """A mock's target depends on how the source imports it."""
        before, after = (text(node).rpartition(".")[2] for node in (old, new))
        return _names_a_member(old) and before == after and after in self._changes.mentioned

    def _may_replace_import(self, old: Node, new: Node) -> bool:
        if not (imports := self._imports(new)):
            return False
        before = {name for name, _ in self._imports(old)}
        lost = before - {name for name, _ in imports}
        return (
            bool(before) and lost <= self._changes.removed and self._may_import(imports, is_needed=bool(lost))
        )

    def _is_renamed(self, old: str, new: str) -> bool:
        olds, news, changes = re.split(r"(\w+)", old), re.split(r"(\w+)", new), self._changes
        return len(olds) == len(news) and all(
            one == other or (one in changes.removed - changes.added and other in changes.added)
            for one, other in zip(olds, news, strict=True)
        )

    def _has_new_signature(self, old: Node, new: Node) -> bool:
        """Whether they mock a function whose signature changed, or that gave way to another."""
        if not (old.child_by_field_name("parameters") and (self._is_mock or _is_member(old))):
            return False
        before, after = _name_of(old), _name_of(new)
        return before in self._changes.signatures if before == after else self._is_renamed(before, after)

    def _signature_edits(self, old: Node, new: Node) -> Iterator[ByteEdit]:
        """The body is the seat's only if it must return something else, or uses a new parameter."""
        before, after = (set(words_in(field(node, "parameters").encode())) for node in (old, new))
        if not (gained := after - before).isdisjoint(self._changes.unbuilt):
            return
        is_forced = self._is_compiled and _result_of(old) != _result_of(new)
        is_used = not gained.difference(self._feature_names, self._changes.ignored).isdisjoint(
            words_in(field(new, "body").encode())
        )
        if is_used or (is_forced and _name_of(new) not in self._feature_names):
            yield self._taking(new, old.start_byte, old.end_byte)
            return
        for part in ("name", "parameters", "body"):
            one, other = old.child_by_field_name(part), new.child_by_field_name(part)
            if one and other and part == "body":
                yield from self.edits(one, other)
            elif one and other:
                yield self._taking(other, one.start_byte, one.end_byte)

    def _may_add(self, node: Node, old_parent: Node) -> bool:
        if imports := self._imports(node):
            return self._may_import(imports)
        if old_parent.type in _ARGUMENTS:
            callee, name = _callee_of(old_parent), _name_of(node)
            is_a_field = callee in _PYTHON_STUBS and name in self._changes.added
            return (is_a_field and self._is_wanted(name)) or callee in self._changes.arities
        if self._is_in_an_import(node):
            return text(node).rpartition(" ")[2] in self.needed - self._old_words
        if old_parent.type == "list" and text(old_parent.prev_named_sibling) in ("spec", "spec_set"):
            return self._is_wanted(text(node).strip("\"'"))
        if node.type == "impl_item":
            return self._may_implement(node)
        name = _name_of(node)
        if not name or (name in map(_name_of, _children(old_parent)) and "." not in _written_name(node)):
            return False
        if node.type in ("field_initializer", "shorthand_field_initializer", "match_arm"):
            # Rust refuses to build without it.
            return name in self._changes.added or name in self.needed
        if node.type.endswith("default_parameter"):
            return (
                _is_member(next(_around(old_parent)))
                and name in self._changes.mentioned - self._changes.unbuilt
            )
        if node.type in _INITIALISERS:
            return self._may_initialise(node, name)
        return self._may_define(node, name)

    def _may_implement(self, node: Node) -> bool:
        """One of the file's own types may gain a trait that the source now asks for."""
        trait, owner = (type_name(field(node, part)) for part in ("trait", "type"))
        is_new = not re.search(rf"\b{trait}\b.* for {owner}\b", text(self.old_root))
        is_its_own = re.search(rf"\b(struct|enum) {owner}\b", text(self.old_root))
        return bool(is_new and is_its_own) and self._is_wanted(trait) and not trait.startswith("Partial")

    def _may_import(self, imports: set[tuple[str, str]], *, is_needed: bool = False) -> bool:
        """A name that the file imports already may come from elsewhere only if the source moved it."""
        fresh = imports - self._old_imports
        names = {name for name, _ in fresh}
        rebound = [
            name in self._changes.removed or self._is_renamed(old_origin, origin)
            for name, origin in fresh
            for old_name, old_origin in self._old_imports
            if name == old_name
        ]
        return "*" not in names and all(rebound) and bool(is_needed or rebound or names & self.needed)

    def _may_initialise(self, node: Node, name: str) -> bool:
        """It may fill in a mock, and never a test's input or what it expects."""
        if node.type == "keyed_element":
            return name in self.needed - self._changes.mentioned - self._old_words
        callees = [_callee_of(outer) for outer in _around(node) if outer.type in _ARGUMENTS]
        is_mock = self._is_mock or "mock" in "".join(callees[:1]).lower() or _A_FAKE.search(text(node.parent))
        holder = node.parent and node.parent.parent
        return bool(is_mock or text(holder).startswith("module.exports")) and self._is_wanted(name)

    def _may_define(self, node: Node, name: str) -> bool:
        if not (node.type in _MEMBERS or _DEFINITION.fullmatch(node.type)) or "autouse" in text(node):
            return False
        written, functions = _written_name(node), grammar_of(self._path).functions
        if stubbed := _STUBBED.fullmatch(written):
            return self._is_wanted(attribute := stubbed[1] or stubbed[2]) and attribute not in self._old_words
        is_local = any(outer.type in functions for outer in _around(node)) and not _is_member(node)
        is_run_at_once = node.type == "expression_statement" and "." not in written
        if (is_local or is_run_at_once) and name not in self.needed:
            return False
        if not (self._is_mock or _OWN_ATTRIBUTE.fullmatch(written)):
            return False
        if _is_member(node) or (self._is_mock and "." in written and written not in text(self.old_root)):
            is_in_a_test = any(_TEST_CLASS.match(text(outer)) for outer in list(_around(node))[:2])
            return self._is_wanted(name) and not (is_in_a_test or (name[0] == "_" and _HOOK.fullmatch(name)))
        if self._path.endswith("_test.go") and name in self._changes.mentioned - self._changes.added:
            # The source would build in the tests alone.
            return False
        return self._is_wanted(name) and not (name in self._old_words or _HOOK.fullmatch(name))

    def _is_wanted(self, name: str) -> bool:
        is_barred = name in self._feature_names or name in self._changes.unbuilt
        return (name in self._changes.mentioned or name in self.needed) and not is_barred

    def _may_drop(self, node: Node, added: Collection[Node]) -> bool:
        gone = self._changes.removed - self._changes.added
        if names := {name for name, _ in self._imports(node)}:
            return names <= gone | {name for new in added for name, _ in self._imports(new)}
        if node.parent and node.parent.type in _ARGUMENTS:
            return _callee_of(node.parent) in self._changes.arities
        if self._is_in_an_import(node):
            return text(node).partition(" ")[0] in self._changes.removed
        if alias := _GO_ALIAS.fullmatch(text(node)) if self._path.endswith("_test.go") else None:
            return alias[1] in self._changes.added
        if self._path.endswith("export_test.go") and _is_member(node):
            return _name_of(node) in self._changes.added
        if self._path.endswith(".rs") and is_a_test(node):
            # Rust's inline tests are not required, and one cannot outlive its private subject.
            return self._is_old(node) and not gone.difference(self._changes.renamed).isdisjoint(
                words_in(node.text or b"")
            )
        is_forced = self._is_compiled and (node.type in _INITIALISERS or _is_member(node))
        return is_forced and _name_of(node) in gone

    def _is_in_an_import(self, node: Node) -> bool:
        return any(map(self._imports, _around(node)))

    def _imports(self, node: Node) -> set[tuple[str, str]]:
        """The names that a statement imports, each with where it comes from. Go's are settled afterwards."""
        grammar = grammar_of(self._path)
        if grammar.language == "go":
            return set()
        if node.type in grammar.skipped:
            return {(one.alias or "*", f"{one.module} {one.name}") for one in grammar.imports(node)}
        if node.type.endswith("_declaration") and (required := _REQUIRE.fullmatch(text(node))):
            names, module = re.findall(r"[\w$]+", required[1]), required[2][1:-1]
            return {(name, f"{module} {name if '{' in required[1] else 'default'}") for name in names}
        return set()


def _names_a_member(node: Node) -> bool:
    """Whether a string is a member's name, as in `patch.object(Store, "_stamp")` or `cache["hits"]`."""
    if any(outer.type == "subscript_expression" for outer in list(_around(node))[:2]):
        return True
    callees = (_callee_of(outer) for outer in _around(node) if outer.type in _ARGUMENTS)
    return next(callees, "") in ("patch", "object", "setattr", "getattr", "spyOn", "method")


def _parse(path: str, content: bytes) -> Node:
    """Rust's macros become calls and arrays of the same length, so that their arguments are parsed."""
    if path.endswith(".rs"):
        content = _RUST_MACRO.sub(lambda found: b" " * len(found[0]), content)
    return syntax_tree(path, content)


def _children(node: Node | None) -> list[Node]:
    """Comments and attributes go with the child that follows them."""
    return [child for child in parts(node) if child.type != "attribute_item"]


def _derives(node: Node) -> set[str]:
    before = node.prev_named_sibling
    if before is None or before.type not in ("attribute_item", "line_comment"):
        return set()
    listed = re.fullmatch(r"(?s)#\[derive\((.*)\)\]", text(before))
    return _derives(before) | set(re.findall(r"\w+", listed[1] if listed else ""))


def _kind(node: Node) -> str:
    return node.type


def _is_expression(node: Node) -> bool:
    return node.type.endswith(("expression", "literal"))


def _kind_and_name(node: Node) -> tuple[str, str]:
    module = node.child_by_field_name("module_name") or node.child_by_field_name("source")
    required = node.type.endswith("_declaration") and _REQUIRE.fullmatch(text(node))
    return node.type, required[2] if required else text(module) or _name_of(node)


def _written_name(node: Node) -> str:
    """What a definition, an assignment or an entry of a literal is for, such as `get` or `exports.get`."""
    if "identifier" in node.type or node.type in ("attribute", "member_expression"):
        return text(node)
    inner = next(filter(None, map(node.child_by_field_name, _NAME_FIELDS)), None)
    if inner is None and len(children := _children(node)) == 1 and node.type != "call":
        inner = children[0]
    return _written_name(inner) if inner else ""


def _name_of(node: Node) -> str:
    return re.split(r"\.|::", _written_name(node))[-1]


def _result_of(function: Node) -> str:
    return text(function.child_by_field_name("result") or function.child_by_field_name("return_type"))


def _callee_of(arguments: Node) -> str:
    return callee_of(arguments.parent)


def _around(node: Node) -> Iterator[Node]:
    while node.parent:
        node = node.parent
        yield node


def _is_member(node: Node) -> bool:
    owner = node.parent and node.parent.parent
    return node.type in _MEMBERS or bool(owner and owner.type.startswith(("class", "impl_item")))
