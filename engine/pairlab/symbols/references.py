"""Decides whether a use of a name means a given definition. In doubt, it does not."""

from __future__ import annotations

import collections
import functools
import io
import pathlib
import posixpath
import re
from dataclasses import dataclass
from typing import Protocol

from pairlab.symbols.outline import Definition, Import, Outline, Use
from pairlab.symbols.parse import language_of, outline_at
from pairlab.vcs.git import split_paths
from pairlab.vcs.store import Store

_RUST_PREFIXES = ("crate", "self", "super")

_SELF = ("self", "cls", "this", "Self")
_MOST_FILES_SEARCHED = 60
_LIBRARY_TYPES = (
    str,
    bytes,
    list,
    dict,
    set,
    collections.deque,
    io.StringIO,
    pathlib.Path,
    re.Pattern,
    re.Match,
)
_EVERYDAY_MEMBERS = frozenset(
    {name.lower() for kind in _LIBRARY_TYPES for name in dir(kind)}
    | {
        "push",
        "shift",
        "slice",
        "splice",
        "map",
        "filter",
        "reduce",
        "foreach",
        "has",
        "delete",
        "set",
        "put",
    }
    | {"length", "size", "len", "iter", "next", "get", "new", "from", "into", "clone", "unwrap", "contains"}
    | {"error", "string", "tostring", "to_string", "is_empty", "lock", "unlock", "value", "type", "id", "run"}
)


def scope_of(path: str) -> str:
    """Where a top-level name must be unique: a Go package, or else the file."""
    return f"{posixpath.dirname(path)}/" if language_of(path) == "go" else path


def reaches(source: str, module: str, path: str, *, directly: bool = False) -> bool:
    """Whether a module that `source` imports is the file at `path`, or a package that holds it."""
    folder = posixpath.dirname(source)
    own = re.sub(r"/(__init__|index|mod|lib|main)$", "", "/" + posixpath.splitext(path)[0])
    match language_of(source):
        case "go":
            package = posixpath.dirname(path)
            return f"/{module}".endswith(f"/{package}") if package else "." in module.split("/")[0]
        case "python":
            return _in_python(folder, module, own, directly)
        case "rust":
            return _in_rust(module, own, directly, is_beside=posixpath.dirname(path) == folder)
    written = re.sub(r"(/index)?(\.[cm]?[jt]sx?)?$|^[@~]/", "", module)
    if module.startswith("."):
        return _from_folder(folder, written, own, directly)
    return "/" in module and _from_anywhere(written, own, directly)


def _in_python(folder: str, module: str, own: str, directly: bool) -> bool:
    dots = len(module) - len(module.lstrip("."))
    written = module[dots:].replace(".", "/")
    if dots:
        return _from_folder(folder, "../" * (dots - 1) + written, own, directly)
    if re.fullmatch(r"(/(src|lib|python))?", own.partition(f"/{written}")[0]):
        return _from_anywhere(written, own, directly)
    # `import json` does not mean pkg/json.py, unless a script beside that file says it.
    return ("/" in written and own.endswith(f"/{written}")) or own == f"/{folder}/{written}"


def _in_rust(module: str, own: str, directly: bool, *, is_beside: bool) -> bool:
    words = module.replace("::", ".").split(".")
    if words[0] in ("std", "core", "alloc"):
        return False
    if words[0] not in _RUST_PREFIXES and f"/{words[0]}/" not in f"{own}/":
        # It starts with a crate's name, and may lead here only if that crate has a folder here.
        if f"/{words[0].replace('_', '-')}/" not in f"{own}/":
            return False
        words = words[1:]
    elif f"/{words[0]}/src/" in f"{own}/":
        words = words[1:]
    if written := "/".join(word for word in words if word not in _RUST_PREFIXES):
        return _from_anywhere(written, own, directly)
    return not directly or own.endswith("/src") or is_beside


def _from_folder(folder: str, written: str, own: str, directly: bool) -> bool:
    wanted = posixpath.normpath(posixpath.join("/", folder, written)).rstrip("/")
    return own == wanted or (not directly and own.startswith(f"{wanted}/"))


def _from_anywhere(written: str, own: str, directly: bool) -> bool:
    return own.endswith(f"/{written}") or (not directly and f"/{written}/" in own)


@dataclass(frozen=True)
class Target:
    path: str
    definition: Definition


class Project(Protocol):
    """The files among which a name is looked up."""

    def targets(self, name: str, *, members: bool) -> list[Target]:
        """Each member, or each top-level definition, with this short name."""

    def go_mod(self) -> str: ...


@dataclass(frozen=True)
class StoredProject:
    store: Store
    tree: str

    def targets(self, name: str, *, members: bool) -> list[Target]:
        return [
            Target(path, definition)
            for path, found in sorted(definers(self.store, self.tree, name, members=members))
            for definition in outline_at(self.store, self.tree, path).named(found)
        ]

    def go_mod(self) -> str:
        return self.store.read_text(self.tree, "go.mod")


@dataclass(frozen=True)
class UsingFile:
    """A file of the project in which uses are read."""

    project: Project
    path: str
    outline: Outline

    def definers(self, name: str, *, members: bool) -> set[tuple[str, str]]:
        return {(found.path, found.definition.name) for found in self.project.targets(name, members=members)}


def means(site: UsingFile, use: Use, target: Target) -> bool:
    if language_of(target.path) != site.outline.language:
        return False
    if target.definition.owner:
        return (
            bool(use.receiver)
            and use.name == target.definition.short_name
            and _means_member(site, use, target)
        )
    name, imports = target.definition.name, site.outline.imports
    if use.receiver:
        return use.name == name and not use.receiver_type and _names_module(site, use.receiver, target.path)
    if _shares_scope(site.path, target.path):
        return use.name == name
    if any(found.name == use.name for found in site.outline.definitions):
        return False
    if named := [found for found in imports if found.alias == use.name]:
        return any(imports_target(site, found, target) for found in named)
    return use.name == name and any(
        found.name == "*" and reaches(site.path, found.module, target.path) for found in imports
    )


def imports_target(site: UsingFile, found: Import, target: Target) -> bool:
    name = target.definition.name
    is_default = found.name == "default" and name in (found.alias, "default")
    if (found.name != name and not is_default) or not reaches(site.path, found.module, target.path):
        return False
    if reaches(site.path, found.module, target.path, directly=True):
        return True
    # It comes through a package that hands the name on, which could be from any of its files.
    return not is_default and site.definers(name, members=False) == {(target.path, name)}


def _shares_scope(path: str, other: str) -> bool:
    return scope_of(path) == scope_of(other)


def _names_module(site: UsingFile, receiver: str, path: str) -> bool:
    first, _, rest = receiver.partition(".")
    modules = [receiver] if site.outline.language == "rust" and first.islower() and first != "self" else []
    for found in site.outline.imports:
        if found.alias == receiver and not found.name:
            modules.append(found.module)
        elif found.alias == first and site.outline.language in ("python", "rust"):
            modules.append(f"{found.as_module}.{rest}" if rest else found.as_module)
    if site.outline.language == "go":
        # Another module's package may have the same folder, and every module has a root.
        declared = re.search(r'^module\s+"?([^\s"]+)', site.project.go_mod(), re.MULTILINE)
        own = declared[1] if declared else ""
        modules = [
            module
            for module in modules
            if not own or module == f"{own}/{posixpath.dirname(path)}".rstrip("/")
        ]
    return any(reaches(site.path, module, path) for module in modules)


def _means_member(site: UsingFile, use: Use, target: Target) -> bool:
    owner = target.definition.owner.rpartition(".")[2]
    last = use.receiver.rpartition(".")[2]
    if use.receiver in (*_SELF, "super", "super()"):
        around = site.outline.enclosing(use.line)
        inside = (around.owner if around.kind == "method" else around.name) if around else ""
        return _inherits(site, inside, use.name, target, skips_own=use.receiver.startswith("super"))
    if use.receiver_type not in ("", "?"):
        return _inherits(site, use.receiver_type, use.name, target)
    if last == owner and not use.receiver_type:
        # Called through its class, a method may be handed its receiver as an argument.
        return _inherits(site, owner, use.name, target)
    if not use.receiver_type and any(found.alias == use.receiver for found in site.outline.imports):
        return False
    if "." in use.receiver and (held := _held_by_fields(site, last)):
        return all(_inherits(site, kind, use.name, target) for kind in held)
    rivals = site.definers(use.name, members=True) - {(target.path, target.definition.name)}
    if last.replace("_", "").lower() == owner.lower():
        return all(name != target.definition.name for _, name in rivals)
    return not rivals and use.name.lower() not in _EVERYDAY_MEMBERS


def _held_by_fields(site: UsingFile, name: str) -> set[str]:
    """The types that fields of this name are known to hold, on any class."""
    return {found.definition.holds for found in site.project.targets(name, members=True)} - {""}


def _inherits(site: UsingFile, kind: str, member: str, target: Target, *, skips_own: bool = False) -> bool:
    """Whether looking a member up on this class, and then on its bases, finds the target."""
    holders = site.definers(member, members=True)
    pending, seen = [kind], set()
    while pending:
        name = pending.pop(0)
        if not name or name in seen:
            continue
        seen.add(name)
        own = {(path, found) for path, found in holders if f".{found}".endswith(f".{name}.{member}")}
        nearest = {found for found in own if _shares_scope(found[0], site.path)} or own
        if nearest and not (skips_own and name == kind):
            return nearest == {(target.path, target.definition.name)}
        for found in site.project.targets(name, members=False):
            pending += found.definition.bases
    return False


@functools.lru_cache(maxsize=512)
def definers(store: Store, tree: str, name: str, *, members: bool) -> frozenset[tuple[str, str]]:
    """The path and qualified name of each member, or each top-level definition, with this short name."""
    listed = store.git("grep", "-zlIwF", "-e", name, tree, accept=(0, 1)).stdout if name else b""
    paths = [path for found in split_paths(listed) if language_of(path := found[len(tree) + 1 :])]
    if len(paths) > _MOST_FILES_SEARCHED:
        # So common a word is searched for only where it follows a keyword or starts a statement.
        pattern = rf"(^\s*|(def|fn|func|class|struct|type|\))\s+|self\.){re.escape(name)}\b"
        listed = store.git("grep", "-zlIE", "-e", pattern, tree, accept=(0, 1, 128)).stdout
        paths = [path for found in split_paths(listed) if language_of(path := found[len(tree) + 1 :])]
    return frozenset(
        (path, found.name)
        for path in paths[: 5 * _MOST_FILES_SEARCHED]
        for found in outline_at(store, tree, path).definitions
        if found.short_name == name and bool(found.owner) == members
    )
