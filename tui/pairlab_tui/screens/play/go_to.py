"""Ways to get to a place in the code: by a file's name, by its text, by a number, or from a quotation."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial

from rich.text import Text

from pairlab.record import events as ev
from pairlab.session.connection import Search
from pairlab.text.clean import clean_line, squeeze
from pairlab.vcs.search import MOST_HITS, Hit
from pairlab_tui.drawing.blocks import keep_end
from pairlab_tui.screens.play.code_pane import CodePane
from pairlab_tui.screens.play.file_actions import FileActions
from pairlab_tui.screens.play.picker import LinePicker, Picker, PickerItem, among, ranked
from pairlab_tui.screens.play.seat_client import SeatClient
from pairlab_tui.widgets.dialog import Callback

_NAME_AND_LINE = re.compile(r"(.*?)(?::(\d{0,9}))?")
_PLACE = re.compile(r"""(?<![\w./-])([\w./-]+\.\w+)(?:", line |: lines? |: after line |:|\()(\d{1,9})""")


class GoTo:
    def __init__(self, client: SeatClient, file_actions: FileActions, code_pane: CodePane) -> None:
        self._client, self._file_actions, self._code_pane = client, file_actions, code_pane
        self._last_search = ""

    def by_name(self, changed: Sequence[str]) -> Picker:
        """With nothing typed, the file that was in view before this one comes first."""
        recent = [document.path for document in (*self._code_pane.recent[1:], *self._code_pane.recent[:1])]

        async def source(query: str) -> list[PickerItem]:
            parts = _NAME_AND_LINE.fullmatch(query.strip())
            name, line = (parts[1], int(parts[2] or 0) or None) if parts else (query, None)
            known = await self._client.paths()
            paths = list(dict.fromkeys([*recent, *(path for path in changed if path in known), *known]))
            items = [
                PickerItem(
                    _path(path),
                    partial(self._file_actions.open, path, line),
                    "open" if path in recent else "",
                )
                for path in (paths[index] for index in ranked(name, paths))
            ]
            if name and name not in paths and ("/" in name or "." in name):
                # A file that git ignores is in no snapshot.
                items.append(
                    PickerItem(_path(name), partial(self._file_actions.open, name, line), "exactly as typed")
                )
            return items

        return Picker("Open a file", source, empty="There are no files")

    def by_text(self) -> Picker:
        async def source(query: str) -> list[PickerItem]:
            if not query.strip():
                return []
            answer = await self._client.request(
                Search(tree=self._client.status.me.tree, text=query), "No search"
            )
            hits = answer.hits if answer else ()
            more = [PickerItem(Text("There are more. Type a longer text.", "warn"), None)]
            return [*(self._hit(hit, query) for hit in hits), *(more if len(hits) >= MOST_HITS else ())]

        selected = self._code_pane.current.editor.selected_text if self._code_pane.current else ""
        query = selected if selected and "\n" not in selected else ""
        advice = "Exact text. Case matters only if you type a capital."
        picker = Picker("Search the project", source, empty=advice)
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
                _path(f"{path}:{line}"), partial(self._file_actions.open, path, line), squeeze(context, 100)
            )
            for (path, line), context in places.items()
        ]
        return Picker("Go to a quoted line", among(items), empty="The shell and the chat name no lines yet")

    def _hit(self, hit: Hit, query: str) -> PickerItem:
        async def go() -> None:
            self._last_search = query
            await self._file_actions.open(hit.path, hit.line, max(0, hit.text.lower().find(query.lower())))

        code = Text(clean_line(hit.text.strip()))
        code.highlight_words([query], "warn.bold", case_sensitive=query != query.lower())
        place = f"{keep_end(clean_line(hit.path), 30)}:{hit.line}"
        return PickerItem(Text.assemble((f"{place:<24}  ", "muted"), code), go)


def _path(path: str) -> Text:
    folder, slash, name = keep_end(clean_line(path), 200).rpartition("/")
    return Text.assemble((folder + slash, "muted"), name)


def _places(text: str, paths: set[str]) -> Iterator[tuple[tuple[str, int], str]]:
    for line in text.split("\n"):
        for match in _PLACE.finditer(line[:1000]):
            # A traceback names the whole path, as the sandbox sees it.
            parts = match[1].split("/")
            endings = ("/".join(parts[start:]) for start in range(len(parts)))
            if path := next((ending for ending in endings if ending in paths), None):
                yield (path, int(match[2])), line[match.end() :].strip(" ,:)")
