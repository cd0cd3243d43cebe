"""Where two changes to one base undo each other though their lines may merge.

A clash is a name that was removed and cannot be reached another way, a call that no longer fits its
signature, a new required field, variant or method that a use lacks, or one name added twice. There is no type
checking, so doubt means no clash: a type that may be wider, an overload, or a decorated Python function.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from pairlab.symbols.changes import ChangedFile, SymbolChange, changed_definitions, changed_files, new_lines
from pairlab.symbols.outline import CallSite, Definition, Language, Parameter, Signature, Use, alternatives
from pairlab.symbols.parse import language_of, outline_at
from pairlab.symbols.references import (
    StoredProject,
    Target,
    UsingFile,
    definers,
    imports_target,
    means,
    reaches,
    scope_of,
)
from pairlab.vcs.store import Store

_OPEN_TYPES = re.compile(
    r"""Any | any | object | unknown | interface\{\} | _?[A-Z]\d? | Self | &?(impl|dyn).*
      | (Mutable|Abstract|Readonly)?(Iterable|Iterator|Collection|Sequence|Mapping|Set|Array|Callable)
      | \w+Like | Supports\w+""",
    re.VERBOSE,
)
_GO_BASIC_TYPES = re.compile(r"string|bool|byte|rune|(u?int|float|complex)\d*")
_BUILT_IN_TYPES = re.compile(
    r"(str|bytes|bool|float|int|list|dict|set|tuple|None|string|number|boolean|null|undefined|void)"
)

_JAVASCRIPT = (".js", ".jsx", ".mjs", ".cjs")
_MAY_REPEAT = ("_", "init", "__all__")


def breaks(
    call: CallSite | None, old: Signature, new: Signature, language: Language, *, typed: bool = True
) -> bool:
    """Whether the call worked before and does not now. A mention that is no call is never broken.

    JavaScript is not `typed`: it takes any number of arguments, so only their order and `async` can break.
    """
    if call is None:
        return False
    if old.is_async != new.is_async:
        return new.is_async if language == "python" else call.uses_result and new.is_async
    if not typed:
        old, new = _lenient(old, old), _lenient(new, old)
    before, after = old.bind(call), new.bind(call)
    if before is None:
        return False
    if after is None:
        return True
    for was, now in zip(before, after, strict=True):
        if was and now and (_is_displaced(was, now, old, new) or _is_narrowed(was.type, now.type, language)):
            return True
    if language in ("go", "rust") and not old.returns:
        return False
    return call.uses_result and _is_narrowed(new.returns, old.returns, language)


def _lenient(signature: Signature, old: Signature) -> Signature:
    """A parameter that was there may be left out as before, and extra arguments are dropped."""
    known = {found.name for found in old.parameters}
    parameters = [
        replace(found, is_optional=found.is_optional or found.name in known) for found in signature.parameters
    ]
    return replace(signature, parameters=(*parameters, Parameter("", "rest", is_optional=True)))


def _is_displaced(was: Parameter, now: Parameter, old: Signature, new: Signature) -> bool:
    """The argument now reaches another parameter, and not the same one under a new name."""
    if was.name == now.name:
        return False
    has_moved = any(found.name == was.name for found in new.parameters)
    return has_moved or any(found.name == now.name for found in old.parameters)


def _is_narrowed(given: str, taken: str, language: Language) -> bool:
    """Whether a value of the `given` type is surely not of the `taken` one."""
    offered, accepted = alternatives(given), alternatives(taken)
    if offered <= accepted:
        return False
    if language in ("go", "rust"):
        is_open = any(_OPEN_TYPES.fullmatch(name) for name in offered | accepted)
        return not is_open and not _may_convert(given, taken, language)
    heads, accepted_heads = ({_head(name) for name in names} for names in (offered, accepted))
    if not accepted or any(_OPEN_TYPES.fullmatch(name) for name in heads | accepted_heads):
        return False
    strangers = heads - accepted_heads - ({"int"} if "float" in accepted_heads else set())
    # Two classes may be parent and child, or two names for one type, so one side must be built in.
    is_plain = all(_BUILT_IN_TYPES.fullmatch(name) for name in accepted_heads)
    return any(is_plain or _BUILT_IN_TYPES.fullmatch(name) for name in strangers)


def _may_convert(given: str, taken: str, language: Language) -> bool:
    if language == "rust":
        # One reference may coerce to another, as &String does to &str, but it never gains `mut`.
        return given[:1] == taken[:1] == "&" and ("mut " in given or "mut " not in taken)
    # A bare name may be an interface that the given type satisfies.
    is_named = re.fullmatch(r"(\w+\.)?\w+", taken) and not _GO_BASIC_TYPES.fullmatch(taken)
    return bool(is_named and given and "," not in given)


def _head(name: str) -> str:
    return "list" if name.endswith("[]") else re.split(r"[\[<]", name)[0]


@dataclass(frozen=True)
class Location:
    path: str
    line: int
    within: str = ""
    """The qualified name of the definition that holds the line."""


@dataclass(frozen=True)
class BrokenUse:
    change: SymbolChange
    """What was removed or re-signed. A dropped import counts as a removed variable."""
    uses: tuple[Location, ...]
    """In the lines of the tree that relies on it."""


@dataclass(frozen=True)
class DuplicateDefinition:
    name: str
    one: SymbolChange
    other: SymbolChange
    likeness: Literal["identical", "same_signature", "different"]
    collides: bool
    """They share a file, or a Go package, so that one hides the other or the merge does not compile."""


@functools.lru_cache(maxsize=64)
def broken_uses(store: Store, base: str, changer: str, user: str) -> tuple[BrokenUse, ...]:
    """What `changer` removed or incompatibly re-signed, and the lines written in `user` that rely on it."""
    theirs = changed_definitions(store, base, changer)
    own = {(change.path, change.name): change for change in changed_definitions(store, base, user)}
    files = [file for file in changed_files(store, base, user) if file.new.is_whole]
    found = []
    for change in theirs:
        mine = own.get((change.path, change.name))
        is_agreed = mine is not None and (
            not mine.new or bool(change.new and change.new.signature == mine.new.signature)
        )
        if change.status in ("removed", "re-signed") and not is_agreed:
            uses = [place for file in files for place in _relying(store, base, changer, user, change, file)]
            found += [BrokenUse(change, tuple(dict.fromkeys(uses)))] if uses else []
    gone = {(item.change.path, item.change.name) for item in found if item.change.status == "removed"}
    found = [item for item in found if (item.change.path, item.change.name.rpartition(".")[0]) not in gone]
    named = {item.change.name for item in found}
    dropped = _dropped_imports(store, base, changer, files)
    return (*found, *(item for item in dropped if item.change.name not in named))


def _relying(
    store: Store, base: str, changer: str, user: str, change: SymbolChange, file: ChangedFile
) -> Iterator[Location]:
    if change.old is None:
        return
    name, site, target = (
        change.old.short_name,
        UsingFile(StoredProject(store, user), file.path, file.new),
        Target(change.path, change.old),
    )
    imports = [found for found in file.new.imports if name in (found.name, found.alias)]
    spellings = {name, *(found.alias for found in imports)}
    uses = [use for use in file.new.uses if use.name in spellings]
    if not uses and not imports:
        return
    written = new_lines(store, file)
    if file.path == change.path and change.old.kind == "field":
        # The assignment that makes an attribute does not rely on it.
        written -= {found.first for found in file.new.named(change.name)}
    uses = [use for use in uses if use.line in written]
    if change.status == "re-signed":
        uses = [use for use in uses if _no_longer_fits(store, base, changer, change, use)]
        imports = []
    else:
        known = {(found.module, found.name) for found in file.old.imports}
        imports = [found for found in imports if (found.module, found.name) not in known]
        if (not uses and not imports) or _is_still_there(store, base, changer, change, file):
            return
    lines = [found.line for found in imports if imports_target(site, found, target)]
    for line in sorted(lines + [use.line for use in uses if means(site, use, target)]):
        yield _locate(file, line)


def _no_longer_fits(store: Store, base: str, changer: str, change: SymbolChange, use: Use) -> bool:
    old, new, language = change.old, change.new, language_of(change.path)
    if not (old and new and old.signature and new.signature and language and use.call):
        return False
    if old.is_wrapped or new.is_wrapped:
        return False
    if any(len(outline_at(store, tree, change.path).named(change.name)) > 1 for tree in (base, changer)):
        return False
    call = use.call
    if not old.signature.takes("keywords"):
        # Any other keyword is a parameter that the user added, and the merge keeps it.
        known = {found.name for found in old.signature.parameters + new.signature.parameters}
        call = replace(call, keywords=tuple(name for name in call.keywords if name in known))
    through_class = use.receiver.rpartition(".")[2] in (old.owner, "Self") and old.kind == "method"
    if through_class and call.positional and old.signature.bind(call) is None:
        call = replace(call, positional=call.positional - 1)
    return breaks(call, old.signature, new.signature, language, typed=not change.path.endswith(_JAVASCRIPT))


def _is_still_there(store: Store, base: str, changer: str, change: SymbolChange, user: ChangedFile) -> bool:
    """Whether a definition that left its file can still be reached as it was."""
    if change.old is None:
        return False
    after, name, owner = outline_at(store, changer, change.path), change.old.short_name, change.old.owner
    holders = definers(store, changer, name, members=bool(owner))
    if owner:
        classes = [found for found in after.definitions if found.name == owner]
        is_dynamic = bool(after.named(f"{owner}.__getattr__"))
        may_inherit = any(found.bases for found in classes) or bool(change.old.bases)
        has_moved = any(found == change.name for path, found in holders if not _had(store, base, path, found))
        return is_dynamic or has_moved or (may_inherit and (bool(holders) or name.startswith("__")))
    if any(found.alias == name or (found.name == "*" and holders) for found in after.imports):
        return True
    if any(found.name == "__getattr__" for found in after.definitions):
        return True
    if any(scope_of(path) == scope_of(change.path) for path, _ in holders):
        return True
    moved_to = [path for path, found in holders if not _had(store, base, path, found)]
    if not moved_to or language_of(change.path) == "go":
        return False
    # An import that was already there is the mover's to fix, as is a file that git follows to its new name.
    if user.path == change.path:
        return after.language is None
    known = {(found.module, found.name) for found in user.old.imports}
    return not any(
        reaches(user.path, found.module, change.path, directly=True)
        for found in user.new.imports
        if found.name in (name, "") and ((found.module, found.name) not in known or not found.name)
    )


def _had(store: Store, base: str, path: str, name: str) -> bool:
    return any(found.name == name for found in outline_at(store, base, path).definitions)


def _dropped_imports(store: Store, base: str, changer: str, files: list[ChangedFile]) -> Iterator[BrokenUse]:
    """Imports that one side tidied away from a file in which the other has started to use them."""
    theirs = {file.path: file for file in changed_files(store, base, changer) if file.new.is_whole}
    for file in files:
        other = theirs.get(file.path)
        if other is None or not other.old.is_whole or any(found.name == "*" for found in other.new.imports):
            continue
        kept = {found.alias.split(".")[0] for found in other.new.imports}
        kept |= {found.name for found in other.new.definitions}
        for found in other.old.imports:
            alias = found.alias.split(".")[0]
            counts = [
                sum(each.alias == found.alias for each in side.imports) for side in (file.old, file.new)
            ]
            if alias in kept or counts[0] != counts[1]:
                continue
            kept.add(alias)
            uses = file.new.uses_on(new_lines(store, file))
            lines = [
                use.line for use in uses if (use.receiver or use.name) == alias and not use.receiver_type
            ]
            if lines:
                was = Definition(alias, "variable", found.line, found.line)
                places = tuple(_locate(file, line) for line in dict.fromkeys(lines))
                yield BrokenUse(SymbolChange(file.path, alias, "removed", was, None), places)


def _locate(file: ChangedFile, line: int) -> Location:
    around = file.new.enclosing(line)
    return Location(file.path, line, around.name if around else "")


@functools.lru_cache(maxsize=64)
def built_twice(store: Store, base: str, one: str, other: str) -> tuple[DuplicateDefinition, ...]:
    """What both trees added under one name: anything in one scope, or a function or class in two files."""
    theirs: dict[str, list[SymbolChange]] = {}
    for change in _built(store, base, other):
        theirs.setdefault(change.name, []).append(change)
    found = [
        twins
        for first in _built(store, base, one)
        for second in theirs.get(first.name, [])
        if (twins := _as_twins(store, base, (one, other), first, second))
    ]
    owners = {(twins.one.path, twins.name) for twins in found}
    return tuple(twins for twins in found if (twins.one.path, twins.name.rpartition(".")[0]) not in owners)


def _built(store: Store, base: str, tree: str) -> list[SymbolChange]:
    changes = changed_definitions(store, base, tree)
    moved = {change.name for change in changes if change.status == "removed"}
    return [
        change
        for change in changes
        if change.status == "added" and change.name not in moved and change.name not in _MAY_REPEAT
    ]


def _as_twins(
    store: Store, base: str, trees: tuple[str, str], one: SymbolChange, other: SymbolChange
) -> DuplicateDefinition | None:
    first, second = one.new, other.new
    if first is None or second is None or language_of(one.path) != language_of(other.path):
        return None
    if first.kind == "method" and first.bases != second.bases:
        return None
    collides = scope_of(one.path) == scope_of(other.path)
    if not collides:
        is_public = not first.name.startswith("_") and first.name not in ("main", "default")
        is_whole_thing = (
            not first.owner and first.kind == second.kind and first.kind in ("function", "class", "type")
        )
        # A name that the base already has in several files is a convention, such as each command's `run`.
        if not (is_public and is_whole_thing) or definers(store, base, first.name, members=False):
            return None
    if _digests(store, trees[0], one) == _digests(store, trees[1], other):
        return DuplicateDefinition(first.name, one, other, "identical", collides)
    is_alike = first.signature is not None and first.signature == second.signature
    return DuplicateDefinition(
        first.name, one, other, "same_signature" if is_alike else "different", collides
    )


def _digests(store: Store, tree: str, change: SymbolChange) -> list[str]:
    """Of a definition and its members."""
    definitions = outline_at(store, tree, change.path).definitions
    return [found.digest for found in definitions if f"{found.name}.".startswith(f"{change.name}.")]
