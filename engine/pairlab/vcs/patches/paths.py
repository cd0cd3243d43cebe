"""Works out which of a tree's files the names in a patch stand for, whatever prefixes they have."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection

from pairlab.vcs.patches.reading import Section
from pairlab.vcs.store import PatchRejected

_WORKSPACE = re.compile(r"^(/|[ab]/+)workspace/repo/")


def usual_path(section: Section) -> str | None:
    """The path, if the names are that path after git's own a/ and b/."""
    old, new = section.old_name, section.new_name
    is_usual = old.startswith("a/") and new == f"b/{old[2:]}" and _plain(old) == old
    return old[2:] if is_usual else None


def existing_paths(section: Section, files: Collection[str]) -> list[str]:
    """The files that a section may be changing. Only its hunks can choose among several."""
    if (usual := usual_path(section)) and (usual in files or section.is_git):
        return [usual] if usual in files else []
    old, new = _names(section)
    shared = _shared_end(old, new)
    names = [name for name in (new, old) if name]
    if not (old and new) and names[0].startswith(("a/", "b/")):
        shared = names[0][2:]
    likely = [*names, shared]
    without_prefix = [name.partition("/")[2] for name in names]
    if old.startswith("a/") and new.startswith("b/") and not shared and new[2:] not in files:
        raise PatchRejected(
            f"line {section.line} names both {old[2:]} and {new[2:]}; for a rename, add git's"
            " `rename from` and `rename to` lines"
        )
    from_elsewhere = [end for name in names if name.startswith(("/", "../")) for end in _ends(name)]
    if section.is_git and not section.hunks and old == new:
        without_prefix = []
    for paths in (likely, without_prefix, from_elsewhere + (_ends(shared)[:1] if old != new else [])):
        if found := [path for path in dict.fromkeys(paths) if path in files]:
            return found
    return []


def shown_prefixes(sections: Collection[Section], files: Collection[str]) -> set[str]:
    """What comes before a path in the patch's names, as far as the files that exist show it."""
    prefixes = set()
    for section in sections:
        if section.is_new or section.move or len(paths := existing_paths(section, files)) != 1:
            continue
        name = _names(section)[1]
        if f"/{name}".endswith(f"/{paths[0]}"):
            prefixes.add(name.removesuffix(paths[0]))
    return prefixes


def new_path(section: Section, files: Collection[str], prefixes: set[str], *, like_git: bool) -> str:
    """Where a new file goes. `prefixes` are the `shown_prefixes`."""
    if usual := usual_path(section):
        return posixpath.normpath(usual)
    old, new = _names(section)
    if _WORKSPACE.match(section.new_name):
        return new
    if shown := [prefix for prefix in prefixes if prefix and new.startswith(prefix)]:
        return new.removeprefix(max(shown, key=len))
    if old and old != new:
        path = _shared_end(old, new) or new
    else:
        path = new[2:] if new.startswith(("a/", "b/")) and not (section.is_git and old) else new
    prefix = new.removesuffix(path)
    if not prefix or (section.is_git and old) or (like_git and prefix == "b/"):
        return path
    is_folder = any(name.startswith(prefix) for name in files)
    if is_folder and prefixes == {""}:
        return new
    if is_folder or prefixes == {""}:
        raise PatchRejected(
            f"the new file at line {section.line} may be {new} or {path}; make the patch with git diff"
        )
    return path


def _names(section: Section) -> tuple[str, str]:
    return _plain(section.old_name), _plain(section.new_name)


def _plain(name: str) -> str:
    return posixpath.normpath(_WORKSPACE.sub("", name)) if name else ""


def _ends(name: str) -> list[str]:
    """The name without its first folder, then without its first two, and so on."""
    return [name[slash.end() :] for slash in re.finditer("/", name)]


def _shared_end(old: str, new: str) -> str:
    return next((end for end in (new, *_ends(new)) if f"/{old}".endswith(f"/{end}")), "")
