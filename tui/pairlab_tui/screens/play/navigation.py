"""Follows names through the code: definitions, references and outlines, from an index that is kept warm."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import Literal

from pairlab.session.connection import Answer, FindSymbols, LocateSubject, LookUp, OutlineFile
from pairlab.text.clean import clean_line
from pairlab.vcs.search import MOST_HITS
from pairlab_tui.screens.play import aids
from pairlab_tui.screens.play.code_pane import CodePane
from pairlab_tui.screens.play.documents import Document, Documents
from pairlab_tui.screens.play.file_actions import FileActions, Show
from pairlab_tui.screens.play.places import PlacePicker, Places, remark
from pairlab_tui.screens.play.seat_client import FAILURES, SeatClient
from pairlab_tui.widgets.picker import PickerItem, ranked

PATIENCE_SECONDS = 0.25
"""How long keys that were typed ahead wait for an answer."""
PAUSE_SECONDS = 0.5
SLICE_SECONDS = 0.02


class Navigation:
    def __init__(
        self,
        client: SeatClient,
        documents: Documents,
        file_actions: FileActions,
        code_pane: CodePane,
        *,
        show: Show,
    ) -> None:
        self._client, self._documents, self._file_actions = client, documents, file_actions
        self._code_pane, self._show = code_pane, show
        self._places = Places(client, documents, file_actions)
        self.is_indexed = False

    def begin(self) -> None:
        """Once work begins: open on the last place, or else on what the spec is about, and then index."""
        screen = self._client.screen
        if place := self._client.status.me.place:
            screen.app.call_later(self._file_actions.open_unasked, place.path, place.line)
        else:
            screen.run_worker(self._open_subject())
        screen.run_worker(self._keep_up())

    async def definition(self, document: Document) -> None:
        await self._ask(document, self._look_up(document, "definitions"), self._show_definitions)

    async def references(self, document: Document) -> None:
        await self._ask(document, self._look_up(document, "references"), self._show_references)

    async def outline(self, document: Document) -> None:
        await self._ask(document, self._outline_of(document), self._show_outline)

    def _look_up(self, document: Document, wanted: Literal["definitions", "references"]) -> LookUp:
        row, column = document.editor.buffer.cursor
        tree, typed = self._client.status.me.tree, self._documents.texts(document)
        return LookUp(tree=tree, typed=typed, wanted=wanted, path=document.path, line=row + 1, column=column)

    def _outline_of(self, document: Document) -> OutlineFile:
        tree, typed = self._client.status.me.tree, self._documents.texts(document)
        return OutlineFile(tree=tree, typed=typed, path=document.path)

    async def _ask(
        self,
        document: Document,
        request: LookUp | OutlineFile,
        use: Callable[[Document, Answer], Awaitable[None]],
    ) -> None:
        """A slow answer holds up no key, and is dropped if the person has moved on when it comes."""
        screen, moment = self._client.screen, self._moment()
        asking = asyncio.create_task(self._client.connection.exchange(request))

        async def finish() -> None:
            answer = asking.result()
            if self._moment() != moment or self._client.status.mode != "working":
                return
            if answer.error is None:
                await use(document, answer)
            else:
                self._client.notify(f"{answer.error[:1].upper()}{answer.error[1:]}.")

        async def finish_later() -> None:
            await asking
            screen.app.call_later(lambda: finish() if screen.is_active else None)

        await asyncio.wait([asking], timeout=PATIENCE_SECONDS)
        if asking.done():
            await finish()
        else:
            screen.run_worker(finish_later(), group="look-up", exclusive=True)

    def _moment(self) -> tuple[object, ...]:
        document = self._code_pane.current
        buffer = document and document.editor.buffer
        return document, buffer and (buffer.version, buffer.cursor), self._client.screen.focused

    async def _show_definitions(self, document: Document, answer: Answer) -> None:
        name, (row, column) = clean_line(answer.name, 40), document.editor.buffer.cursor
        if not answer.symbols:
            self._client.notify(f"No definition of {name} was found in your workspace.")
        elif not answer.is_sure:
            await self._pick(f"What {name} may be", [self._places.of_symbol(each) for each in answer.symbols])
        else:
            found = answer.symbols[0]
            is_on_its_line = (found.path, found.line) == (document.path, row + 1)
            if is_on_its_line and 0 <= column - found.column <= len(answer.name):
                await self.references(document)
            else:
                await self._file_actions.open(found.path, found.line, found.column)

    async def _show_references(self, document: Document, answer: Answer) -> None:
        name, items = clean_line(answer.name, 40), [self._places.of_hit(hit) for hit in answer.hits]
        if not items:
            self._client.notify(f"No code in your workspace names {name}.")
            return
        more = [remark(f"These are the first {MOST_HITS}.")] if len(items) >= MOST_HITS else []
        here = (document.path, document.editor.cursor_line)
        start = next((index for index, item in enumerate(items) if item.place == here), 0)
        await self._pick(f"References to {name}", [*items, *more], start)

    async def _show_outline(self, document: Document, answer: Answer) -> None:
        symbols = [symbol for symbol in answer.symbols if symbol.kind != "field"]
        if not symbols:
            self._client.notify("This file has no outline.")
            return
        items = [self._places.of_symbol(symbol, shows_path=False) for symbol in symbols]
        above = sum(symbol.first <= document.editor.cursor_line for symbol in symbols)
        await self._pick("Outline", items, max(0, above - 1))

    async def _pick(self, title: str, items: list[PickerItem], start: int = 0) -> None:
        # To `ranked`, what follows the last slash matters most.
        names = [item.label.plain.replace(".", "/") for item in items]

        async def source(query: str) -> list[PickerItem]:
            return (
                [items[index] for index in ranked(query.replace(".", "/"), names)] if query.strip() else items
            )

        picker = PlacePicker(title, source, self._places.read)
        picker.start = start
        await self._show(picker)

    async def _open_subject(self) -> None:
        client, me = self._client, self._client.status.me
        about = LocateSubject(tree=me.tree, text="\n".join(spec.text for spec in me.specs))
        with contextlib.suppress(*FAILURES):
            for path in (await client.connection.send(about)).paths:
                client.screen.app.call_later(self._file_actions.open_unasked, path)

    async def _keep_up(self) -> None:
        """Parsing competes with drawing, so it is done in slices, and only in pauses in the typing."""
        known: tuple[str, Document | None, int] = ("", None, 0)
        while self._client.status.mode != "over":
            self._code_pane.stirred.clear()
            now = self._state()
            if now == known and self.is_indexed:
                await self._code_pane.stirred.wait()
                continue
            is_typing = now[1] is known[1] and now[2] != known[2]
            await asyncio.sleep(PAUSE_SECONDS if is_typing else SLICE_SECONDS)
            if self._state() != now:
                continue
            try:
                await self._catch_up(now[1] if now != known else None)
            except FAILURES:
                await self._code_pane.stirred.wait()
            else:
                known = now

    def _state(self) -> tuple[str, Document | None, int]:
        document = self._code_pane.current
        return self._client.status.me.tree, document, document.editor.buffer.version if document else 0

    async def _catch_up(self, changed: Document | None) -> None:
        send = self._client.connection.send
        if changed:
            version, answer = changed.editor.buffer.version, await send(self._outline_of(changed))
            if changed.editor.buffer.version == version:
                changed.editor.symbols = answer.symbols
                aids.mark_announcements(self._client, changed)
        tree, typed, was_indexed = self._client.status.me.tree, self._documents.texts(), self.is_indexed
        self.is_indexed = not (await send(FindSymbols(tree=tree, typed=typed, seconds=SLICE_SECONDS))).stale
        has_more_names = self.is_indexed and not was_indexed
        if document := changed or (self._code_pane.current if has_more_names else None):
            await aids.read_again(self._client, self._documents, document)
            if self._code_pane.is_attached:
                self._code_pane.redraw_frame()
