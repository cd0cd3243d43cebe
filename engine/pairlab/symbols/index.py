"""A tree's source files in memory, with unsaved text laid over them, each parsed when it is first needed."""

from __future__ import annotations

import functools
import re
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pairlab import clock
from pairlab.symbols.outline import Definition, Import
from pairlab.symbols.parse import MAX_BYTES, grammar_of, language_of, syntax_tree
from pairlab.symbols.references import Target
from pairlab.vcs.store import Store

if TYPE_CHECKING:
    from tree_sitter import Node

_TREES_KEPT = 8


def whole_word(name: str) -> re.Pattern[str]:
    # With the name first, `re` skips ahead to it, which is many times faster.
    written = re.escape(name)
    return re.compile(rf"{written}(?![\w$])(?<![\w$]{written})")


@dataclass(eq=False)
class SourceFile:
    path: str
    text: str

    def __post_init__(self) -> None:
        self._definitions: tuple[Definition, ...] | None = None
        self._by_name: dict[str, list[Definition]] = {}

    @property
    def is_indexed(self) -> bool:
        return self._definitions is not None

    @property
    def root(self) -> Node:
        return _syntax(self)

    @functools.cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def definitions(self) -> tuple[Definition, ...]:
        if self._definitions is None:
            try:
                found = [each for each in grammar_of(self.path).definitions(self.root) if each.short_name]
            except RecursionError:
                found = []
            names: dict[str, list[Definition]] = {}
            for definition in found:
                names.setdefault(definition.short_name, []).append(definition)
            self._by_name, self._definitions = names, tuple(found)
        return self._definitions

    @functools.cached_property
    def imports(self) -> tuple[Import, ...]:
        """Those outside any function."""
        grammar, pending = grammar_of(self.path), [self.root]
        found: list[Import] = []
        while pending:
            node = pending.pop()
            if node.type in grammar.skipped:
                found += grammar.imports(node)
            elif node.type not in grammar.functions:
                pending += reversed(node.named_children)
        return tuple(found)

    def named(self, name: str) -> list[Definition]:
        """The definitions with this short name."""
        if not self.is_indexed and whole_word(name).search(self.text):
            self.definitions()
        return self._by_name.get(name, [])

    def place_of(self, definition: Definition) -> tuple[int, int]:
        """The line and column of a definition's name, which may come after its decorators."""
        for line in range(definition.first, min(definition.last, len(self.lines)) + 1):
            text = self.lines[line - 1]
            if definition.short_name in text and not text.lstrip().startswith("@"):
                words = (word for word in re.finditer(r"#?[\w$]+", text) if word[0] == definition.short_name)
                if word := next(words, None):
                    return line, word.start()
        return definition.first, 0


@functools.lru_cache(maxsize=_TREES_KEPT)
def _syntax(file: SourceFile) -> Node:
    """A syntax tree is many times the size of its text, so few are kept."""
    return syntax_tree(file.path, f"{file.text}\n".encode(errors="replace"))


@dataclass(frozen=True)
class Sources:
    files: Mapping[str, SourceFile]
    module: str
    """The text of go.mod."""

    def targets(self, name: str, *, members: bool) -> list[Target]:
        return [
            Target(path, definition)
            for path, file in self.files.items()
            for definition in file.named(name)
            if bool(definition.owner) == members
        ]

    def go_mod(self) -> str:
        return self.module

    def index_for(self, seconds: float) -> bool:
        """Parse more files, and say whether all are now parsed."""
        deadline = clock.now() + seconds
        for file in self.files.values():
            if not file.is_indexed and clock.now() < deadline:
                file.definitions()
        return all(file.is_indexed for file in self.files.values())

    def indexed(self) -> Iterator[Target]:
        for path, file in self.files.items():
            yield from (Target(path, found) for found in (file.definitions() if file.is_indexed else ()))


class Index:
    """Follows one workspace from tree to tree, and reads again only the files that changed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._tree = ""
        self._blobs: dict[str, str] = {}
        self._saved = Sources({}, "")
        self._typed: dict[str, SourceFile] = {}

    def sources(self, tree: str, typed: Mapping[str, str]) -> Sources:
        with self._lock:
            if tree != self._tree:
                self._load(tree)
            self._typed = {path: self._file(path, text) for path, text in typed.items() if language_of(path)}
            return Sources({**self._saved.files, **self._typed}, self._saved.module)

    def _load(self, tree: str) -> None:
        blobs = {
            path: entry.object
            for path, entry in self._store.entries(tree).items()
            if entry.is_plain_file and (language_of(path) or path == "go.mod")
        }
        changed = {path: blob for path, blob in blobs.items() if self._blobs.get(path) != blob}
        contents = dict(self._store.blobs(set(changed.values())))
        texts = {
            path: contents[blob].decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
            for path, blob in changed.items()
        }
        module = texts.pop("go.mod", self._saved.module)
        files = {path: file for path, file in self._saved.files.items() if path in blobs}
        files |= {path: self._file(path, text) for path, text in texts.items()}
        self._tree, self._blobs, self._saved = tree, blobs, Sources(files, module)

    def _file(self, path: str, text: str) -> SourceFile:
        """A file that is binary or too large counts as empty."""
        for known in (self._typed.get(path), self._saved.files.get(path)):
            if known and known.text == text:
                return known
        return SourceFile(path, "" if len(text) > MAX_BYTES or "\0" in text else text)
