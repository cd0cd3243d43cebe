"""What a seat's work does to the names and shapes in the source, which older tests may have to follow."""

from __future__ import annotations

import functools
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from pairlab.judge.rust.items import with_modules
from pairlab.judge.rust.older_tests import most_like
from pairlab.symbols.outline import Definition, Signature
from pairlab.symbols.parse import MAX_BYTES, files_of, language_of, outline
from pairlab.vcs.diffs import differences
from pairlab.vcs.store import Entry, Store

_INTERNAL = re.compile(r"(^|/)(internal/|_(?!_))")
_INDEX = re.compile(r"(src/|lib/)?index\.[cm]?[jt]sx?")
_REQUIRED = re.compile(rb"(?m)^(?:const|let|var) ([^=;]+)= *require\(")
_EXPORT = re.compile(rb"\bexports\.(\w+)\s*=(?!=)")


@dataclass(frozen=True)
class SourceChanges:
    mentioned: set[str] = field(default_factory=set)
    """The words of the lines that it adds."""
    removed: set[str] = field(default_factory=set)
    added: set[str] = field(default_factory=set)
    """The definitions and modules that left or joined a place. One that moved is in both."""
    homes: dict[str, str] = field(default_factory=dict)
    """The file that each outermost one of the `added` is in."""
    renamed: dict[str, str] = field(default_factory=dict)
    """For a removed function, a new one in its file with the same parameters and much the same code."""
    withdrawn: set[str] = field(default_factory=set)
    """The public names that are gone. They are not among the `removed`, since no test may follow that."""
    signatures: set[str] = field(default_factory=set)
    """The functions whose parameters or result changed."""
    arities: set[str] = field(default_factory=set)
    """The private ones among them that now require more or fewer arguments."""
    reshaped: set[str] = field(default_factory=set)
    """The private functions, and the types, that older code can no longer use as it did."""
    unbuilt: frozenset[str] = frozenset()
    """The members and parameters that it uses, and that only a fake would have."""
    ignored: frozenset[str] = frozenset()
    """The new parameters that a fake would use, and that the real method does not."""


@functools.lru_cache(maxsize=16)
def source_changes(store: Store, base: str, tree: str) -> SourceChanges:
    """For a tree as it is judged. Callers share the result, and must not change it."""
    changes, public = SourceChanges(), set[str]()
    for found in differences(store, base, tree):
        path = found.change.path
        if not language_of(path):
            continue
        codes = [with_modules(path, code_of(store, entry), b"") for entry in (found.old, found.new)]
        lines = [set(map(bytes.strip, code.splitlines())) for code in codes]
        changes.mentioned.update(words_in(b"\n".join(lines[1] - lines[0])))
        old, new = (definitions_in(path, code) for code in codes)
        before, after = _defined(old, codes[0]), _defined(new, codes[1])
        is_public = functools.partial(_is_public, store, base, path, codes[0])
        changes.removed.update(name for _, name in before - after)
        for owner, name in before - after:
            (public if is_public(owner, name) else changes.reshaped).add(name)
        changes.added.update(name for _, name in after - before)
        changes.homes.update((name, path) for owner, name in after - before if not owner)
        changes.renamed.update(_renames(old, new, codes))
        _note_new_shapes(changes, old, new, is_public, is_compiled=path.endswith((".go", ".rs")))
        if not (found.old and found.new):
            (changes.added if found.new else changes.removed).update(re.findall(r"\w+", path))
    changes.withdrawn.update(public - changes.added)
    changes.removed.difference_update(changes.withdrawn)
    return changes


def code_of(store: Store, entry: Entry | None) -> bytes:
    """Empty for what is no file, or is too long to parse."""
    content = store.content(entry)
    return content if len(content) <= MAX_BYTES else b""


@functools.lru_cache(maxsize=256)
def definitions_in(path: str, code: bytes) -> tuple[Definition, ...]:
    return outline(path, code).definitions


def words_in(content: bytes) -> list[str]:
    return re.findall(r"\w+", content.decode(errors="replace"))


def _is_public(store: Store, base: str, path: str, code: bytes, owner: str, name: str) -> bool:
    """Whether the product's users can reach it, so that changing it breaks them."""
    names, source = [*filter(None, owner.split(".")), name], code.decode(errors="replace")
    if _INTERNAL.search(path) or any(re.match(r"#|_(?!_\w+__)", one) for one in names):
        return False
    if path.endswith(".go"):
        return all(one[0].isupper() for one in names) and not re.search(r"(?m)^package main\b", source)
    if path.endswith(".rs"):
        exposed = rf"\bpub (\w+ )*{re.escape(name)}\b|\bpub (enum|trait) {re.escape(owner or name)}\b"
        crate, _, inside = f"/{path}".rpartition("/src/")
        top, outermost = re.escape(inside.partition("/")[0].removesuffix(".rs")), re.escape(names[0])
        offered = rf"\bpub (mod {top}\b|use [^;]*\b({top}::\*|{outermost}\b))"
        root = store.read_text(base, f"{crate}/src/lib.rs".lstrip("/"))
        return bool(re.search(exposed, source) and (inside == "lib.rs" or re.search(offered, root)))
    if path.endswith((".py", ".pyi")):
        return True
    if re.search(rf"\b(private|protected) (\w+ )*{re.escape(name)}\b", source):
        return False
    indexes = {one: store.read_text(base, one) for one in files_of(store, base) if _INDEX.fullmatch(one)}
    module = re.escape(posixpath.basename(path).partition(".")[0])
    exported = rf"\b{re.escape(names[0])}\b|(\* from |require\().*/{module}\b"
    return not indexes or any(re.search(exported, text) for text in indexes.values())


def _renames(
    old: Sequence[Definition], new: Sequence[Definition], codes: list[bytes]
) -> Iterator[tuple[str, str]]:
    def written(one: Definition, code: bytes) -> bytes:
        return b"\n".join(code.split(b"\n")[one.first - 1 : one.last])

    before, after = ({one.name for one in each} for each in (old, new))
    fresh = [one for one in new if one.name not in before]
    for gone in (one for one in old if one.name not in after):
        alike = {
            one.short_name: written(one, codes[1])
            for one in fresh
            if one.signature and gone.signature and one.signature.parameters == gone.signature.parameters
        }
        if alike and (name := most_like(written(gone, codes[0]), alike)):
            yield gone.short_name, name


def _note_new_shapes(
    changes: SourceChanges,
    old: Sequence[Definition],
    new: Sequence[Definition],
    is_public: Callable[[str, str], bool],
    *,
    is_compiled: bool,
) -> None:
    earlier = {one.name: one for one in old}
    for one in new:
        before, after = one.name in earlier and earlier[one.name].signature, one.signature
        is_same = one.name in earlier and earlier[one.name].digest == one.digest
        if is_compiled and one.kind == "field" and one.owner in earlier and not is_same:
            changes.reshaped.add(one.owner)
            if one.name in earlier and not is_public(one.owner, one.short_name):
                changes.reshaped.add(one.short_name)
        if not (before and after) or before == after:
            continue
        changes.signatures.add(one.short_name)
        if is_public(one.owner, one.short_name):
            continue
        if _required(before) != _required(after):
            changes.arities.add(one.short_name)
        is_called_otherwise = one.short_name in changes.arities or not _keeps_parameters(before, after)
        if is_compiled or is_called_otherwise or before.is_async != after.is_async:
            changes.reshaped.add(one.short_name)


def _defined(definitions: Sequence[Definition], code: bytes) -> set[tuple[str, str]]:
    """Each name after its owner's."""
    exports = {("", name.decode()) for name in _EXPORT.findall(code)}
    required = {("", name) for names in _REQUIRED.findall(code) for name in words_in(names)}
    return exports | ({(one.owner, one.short_name) for one in definitions} - required)


def _required(signature: Signature) -> int:
    """A new optional parameter asks nothing of the older tests."""
    return sum(not one.is_optional for one in signature.parameters)


def _keeps_parameters(before: Signature, after: Signature) -> bool:
    """False if one is renamed, moved, or put into an object of options."""
    old, new = (
        [
            re.sub(r"^\{.*", "{", one.name)
            for one in each.parameters
            if one.passing not in ("rest", "keywords")
        ]
        for each in (before, after)
    )
    return new[: len(old)] == old
