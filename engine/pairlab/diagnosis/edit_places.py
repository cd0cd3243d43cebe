"""Whether an edit falls in a place that a message named. A name that could mean two places means neither."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from pairlab.diagnosis.chat.mentions import NamedPlace, is_file, is_symbol, mentions_in
from pairlab.diagnosis.history import Edit, History
from pairlab.diagnosis.work import ChangedLines, changes_between, own_changes, paths_of
from pairlab.judge.set_aside import is_test_file
from pairlab.symbols.outline import Outline
from pairlab.symbols.parse import outline_at
from pairlab.vcs.store import Store


def can_check(history: History, place: NamedPlace) -> bool:
    return history.files == "steps" or (history.has_actions and not (place.symbol or place.lines))


def path_entered(history: History, edit: Edit, place: NamedPlace) -> str | None:
    """The file in which the edit changed the place, if it did."""
    for path in paths_of(history, edit):
        is_meant = means_file(history, place.file, path) if place.file else not is_test_file(path)
        if is_meant and _is_inside(history, edit, place, path):
            return path
    return None


def means_file(history: History, named: str, path: str) -> bool:
    if not is_file(named, path):
        return False
    if len(named) >= len(path):
        return True
    in_chat = {file for sent in history.messages for file in mentions_in(sent.text).files}
    fuller = [file for file in in_chat if file != named and is_file(named, file)]
    if fuller:
        return all(is_file(file, path) for file in fuller)
    known = _paths(history.store, history.first_base) if history.store else ()
    return not any(is_file(named, other) and other != path for other in known)


def definitions_changed(history: History, edit: Edit, path: str) -> tuple[str, ...]:
    if not (history.store and edit.trees):
        return ()
    return definitions_of(history.store, edit.trees, path, own_changes(history, edit, path))


def definitions_of(
    store: Store, trees: tuple[str, str], path: str, changes: tuple[ChangedLines, ...]
) -> tuple[str, ...]:
    """Blank lines belong to no definition."""
    before, after = trees
    names: list[str] = []
    for change in changes:
        sides = ((before, change.start, change.removed), (after, change.new_start, change.added))
        for tree, start, lines in sides:
            written = [number for number, line in enumerate(lines, start) if line.strip()]
            names += definitions_at(store, tree, path, written)
    return tuple(dict.fromkeys(names))


def definitions_at(store: Store, tree: str, path: str, lines: Sequence[int]) -> tuple[str, ...]:
    outline = outline_at(store, tree, path) if lines else Outline()
    return tuple(dict.fromkeys(found.name for found in map(outline.enclosing, lines) if found))


@functools.lru_cache(maxsize=16)
def _paths(store: Store, tree: str) -> tuple[str, ...]:
    return tuple(store.entries(tree))


def _is_inside(history: History, edit: Edit, place: NamedPlace, path: str) -> bool:
    if not (place.symbol or place.lines):
        return True
    if not (history.store and edit.trees):
        return False
    if place.lines:
        first, last = place.lines
        # People give the line numbers of the file that they share, so both trees are compared with that.
        before, after = (
            {
                (change.start, change.end, change.added)
                for change in changes_between(history.store, edit.base, tree, path)
                if change.start <= last and change.end > first
            }
            for tree in edit.trees
        )
        return bool(after - before)
    symbol = place.symbol or ""
    defined = {
        found.name for tree in edit.trees for found in outline_at(history.store, tree, path).definitions
    }
    namesakes = [name for name in defined if f".{name}".endswith(f".{symbol}")]
    is_clear = (len(namesakes) == 1 or symbol in namesakes) and (place.file or not symbol.startswith("__"))
    meant = symbol if symbol in namesakes else "".join(namesakes)
    if not is_clear:
        return False
    # An edit that puts a definition back as it was leaves the place, and does not enter it.
    trees = (edit.base, edit.trees[1])
    still_changed = definitions_of(history.store, trees, path, changes_between(history.store, *trees, path))
    changed = set(definitions_changed(history, edit, path)).intersection(still_changed)
    return any(name.startswith(meant) and is_symbol(meant, name) for name in changed)
