"""Ways to get to a place in the code: by a file's name, by its text, by a number, or from a quotation."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial

from rich.text import Text

from pairlab.record import events as ev
from pairlab.session.connection import FindSymbols, SearchFiles
from pairlab.text.clean import squeeze
from pairlab.vcs.search import MOST_HITS
from pairlab_tui.drawing.blocks import key_notes
from pairlab_tui.screens.play.code_pane import CodePane
from pairlab_tui.screens.play.documents import Documents
from pairlab_tui.screens.play.file_actions import FileActions
from pairlab_tui.screens.play.places import PlacePicker, Places, remark
from pairlab_tui.screens.play.seat_client import FAILURES, SeatClient
from pairlab_tui.widgets.dialog import Callback
from pairlab_tui.widgets.picker import (
    MOST_SHOWN,
    LinePicker,
    Picker,
    PickerItem,
    among,
    name_and_line,
    path_label,
    ranked,
)

_PLACE = re.compile(r"""(?<![\w./-])([\w./-]+\.\w+)(?:", line |: lines? |: after line |:|\()(\d{1,9})""")

INDEX_SECONDS = 0.5
_FEWEST_LETTERS = 3
"""Fewer would match most symbols."""


class _SearchPicker(PlacePicker):
    is_regex = False

    async def press(self, key: str, character: str | None) -> None:
        if key == "tab":
            self.is_regex = not self.is_regex
            self.list_again()
        else:
            await super().press(key, character)

    def note(self, room: int) -> Text:
        mode = Text(" regex ", "warn.chip") if self.is_regex else Text("exact text", "muted")
        return Text("  ").join(filter(None, [super().note(room), mode]))

    def buttons(self) -> list[Text]:
        return [key_notes(("tab", "exact text" if self.is_regex else "regex")), *super().buttons()]


class GoTo:
    def __init__(
        self, client: SeatClient, documents: Documents, file_actions: FileActions, code_pane: CodePane
    ) -> None:
        self._client, self._file_actions, self._code_pane = client, file_actions, code_pane
        self._documents, self._places = documents, Places(client, documents, file_actions)
        self._last_search, self._was_regex = "", False

    def by_name(self, changed: Sequence[str], *, is_for_a_split: bool = False) -> Picker:
        """With nothing typed, the file that was in view before this one comes first."""
        recent = [document.path for document in (*self._code_pane.recent[1:], *self._code_pane.recent[:1])]

        has_symbols = self._client.status.has_aid("navigation")

        async def source(query: str) -> list[PickerItem]:
            if has_symbols and query.lstrip().startswith("@"):
                return await self._symbols(query.lstrip()[1:], waits=True)
            name, line = name_and_line(query)
            known = await self._client.paths()
            paths = list(dict.fromkeys([*recent, *(path for path in changed if path in known), *known]))
            # The file in view cannot go beside itself.
            paths = [path for path in paths if not (is_for_a_split and path in recent)]
            items = [
                PickerItem(
                    path_label(path),
                    partial(self._file_actions.open, path, line),
                    "open" if path in recent else "",
                )
                for path in (paths[index] for index in ranked(name, paths))
            ]
            may_be_a_symbol = has_symbols and len(name) >= _FEWEST_LETTERS and not line
            symbols = await self._symbols(name, waits=False) if may_be_a_symbol else []

            def is_loose(item: PickerItem) -> bool:
                return not all(word in item.label.plain.lower() for word in name.lower().split())

            items = sorted([*items, *(item for item in symbols if not is_loose(item))], key=is_loose)
            if name and name not in (*paths, *recent) and ("/" in name or "." in name):
                # A file that git ignores is in no snapshot.
                items.append(
                    PickerItem(
                        path_label(name), partial(self._file_actions.open, name, line), "exactly as typed"
                    )
                )
            return [*items, *filter(is_loose, symbols)]

        title = "Open a file, or a symbol with @" if has_symbols else "Open a file"
        if is_for_a_split:
            return Picker("Open a second file", source, empty="There is no other file")
        return Picker(title, source, empty="There are no files")

    def by_text(self) -> Picker:
        async def source(query: str) -> list[PickerItem]:
            if not query.strip():
                return []
            request = SearchFiles(tree=self._client.status.me.tree, text=query, is_regex=picker.is_regex)
            try:
                hits = (await self._client.connection.send(request)).hits
            except FAILURES as error:
                return [remark(str(error))]
            items = [self._places.of_hit(hit, partial(remember, query)) for hit in hits]
            return (
                [*items, remark("There are more. Type a longer text.")] if len(hits) >= MOST_HITS else items
            )

        def remember(query: str) -> None:
            self._last_search, self._was_regex = query, picker.is_regex

        selected = self._code_pane.current.editor.selected_text if self._code_pane.current else ""
        query = selected if selected and "\n" not in selected else ""
        advice = "Case matters only if you type a capital."
        picker = _SearchPicker("Search the project", source, self._places.read, empty=advice)
        picker.is_regex = self._was_regex and not query
        picker.offer(query or self._last_search)
        return picker

    def by_number(self, path: str, lines: int) -> LinePicker:
        def read(text: str) -> tuple[str, Callback | None]:
            if not re.fullmatch(r"[0-9]{1,9}", text):
                return f"Type a number from 1 to {lines}.", None
            line = max(1, min(lines, int(text)))
            return f"Go to line {line}", partial(self._file_actions.open, path, line)

        return LinePicker("Go to line", read)

    async def by_quotation(self, output: str) -> Picker:
        """The places that the latest command's output and the chat name, latest first."""
        paths, state = set(await self._client.paths()), self._client.status.state
        events = (state.story[position].event for position in state.chat)
        texts = [*(event.text for event in events if isinstance(event, ev.Sent | ev.ProtocolEvent)), output]
        places = dict(reversed([place for text in texts for place in _places(text, paths)]))
        items = [
            PickerItem(
                path_label(f"{path}:{line}"),
                partial(self._file_actions.open, path, line),
                squeeze(context, 100),
            )
            for (path, line), context in places.items()
        ]
        return Picker("Go to a quoted line", among(items), empty="The shell and the chat name no lines yet")

    async def _symbols(self, query: str, *, waits: bool) -> list[PickerItem]:
        request = FindSymbols(
            tree=self._client.status.me.tree,
            typed=self._documents.texts(),
            query=query,
            seconds=INDEX_SECONDS if waits else 0,
        )
        answer = await self._client.request(request, "Could not list the symbols")
        items = [self._places.of_symbol(symbol) for symbol in answer.symbols[:MOST_SHOWN]] if answer else []
        return (
            [*items, remark("Some files are not indexed yet.")]
            if waits and answer and answer.stale
            else items
        )


def _places(text: str, paths: set[str]) -> Iterator[tuple[tuple[str, int], str]]:
    for line in text.split("\n"):
        for match in _PLACE.finditer(line[:1000]):
            # A traceback names the whole path, as the sandbox sees it.
            parts = match[1].split("/")
            endings = ("/".join(parts[start:]) for start in range(len(parts)))
            if path := next((ending for ending in endings if ending in paths), None):
                yield (path, int(match[2])), line[match.end() :].strip(" ,:)")
