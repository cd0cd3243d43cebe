"""Calls a protocol's tool for a person: at once if an offer has every argument, or else through a form."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from pydantic import JsonValue
from rich.text import Text

from pairlab.errors import InputError
from pairlab.record import events as ev
from pairlab.record.boards import Offer, Row
from pairlab.record.state import Activity
from pairlab.session.commands import UseTool
from pairlab.text.clean import clean_line, squeeze
from pairlab_tui.drawing.blocks import Block, Prose
from pairlab_tui.drawing.boards import Passage, RowBlock
from pairlab_tui.screens.play.code_pane import CodePane
from pairlab_tui.screens.play.documents import Documents
from pairlab_tui.screens.play.fields import TeamTool
from pairlab_tui.screens.play.file_actions import Show
from pairlab_tui.screens.play.form import Form
from pairlab_tui.screens.play.seat_client import FAILURES, SeatClient
from pairlab_tui.widgets.dialog import Callback, Choice, Dialog
from pairlab_tui.widgets.editor.encoding import Line, without_stray_bytes
from pairlab_tui.widgets.picker import PickerItem
from pairlab_tui.widgets.text_draft import TextDraft

LONGEST_TOAST = 200
MOST_OFFERS = 9


@dataclass(eq=False)
class _Unsent:
    """What has been typed in a form, kept until its call succeeds."""

    call: str
    start: Mapping[str, str]
    drafts: Mapping[str, TextDraft]

    @property
    def is_touched(self) -> bool:
        return any(draft.text != self.start[name] for name, draft in self.drafts.items())


class ToolCalls:
    def __init__(
        self,
        client: SeatClient,
        documents: Documents,
        code_pane: CodePane,
        *,
        show: Show,
        is_chat_shown: Callable[[], bool],
    ) -> None:
        self._client, self._documents, self._code_pane = client, documents, code_pane
        self._show, self._is_chat_shown = show, is_chat_shown
        self._unsent: list[_Unsent] = []

    def menu(self) -> list[PickerItem]:
        status = self._client.status
        tools = sorted(status.tools, key=lambda tool: tool.is_an_answer) if status.offers("tools") else []
        return [
            PickerItem(Text(tool.title), partial(self.ask, tool), squeeze(tool.protocol, 40))
            for tool in tools
        ]

    async def open(self, protocol: str, row: Row) -> None:
        """A row in full, where there is room to read it."""
        offers = row.offers[:MOST_OFFERS] if self._client.status.offers("tools") else ()
        choices = [
            Choice(str(number), squeeze(offer.label, 30), run=partial(self.take_up, offer, row))
            for number, offer in enumerate(offers, 1)
        ]
        await self._show(Dialog(squeeze(protocol, 40), [RowBlock(row), Prose()], choices))

    async def take_up(self, offer: Offer, row: Row) -> None:
        client = self._client
        tool = next((tool for tool in client.status.tools if tool.name == offer.tool), None)
        if tool and any(field.name not in offer.args for field in tool.fields):
            await self.ask(tool, offer.args, [Prose(), RowBlock(row)])
            return
        try:
            afterwards = await self._call(offer.tool, offer.args)
        except InputError as refusal:
            client.notify(str(refusal), "error", title="Not done")
        else:
            await afterwards()

    async def ask(
        self, tool: TeamTool, given: Mapping[str, JsonValue] | None = None, about: Sequence[Block] = ()
    ) -> None:
        known = dict(given or {})
        unsent = self._unsent_for(tool, known)

        async def send(arguments: dict[str, JsonValue]) -> Callback:
            afterwards = await self._call(tool.name, known | arguments)
            self._unsent = [other for other in self._unsent if other is not unsent]
            return afterwards

        indent = self._code_pane.current.editor.buffer.indent if self._code_pane.current else "\t"
        await self._show(Form(tool, about, unsent.drafts, indent, send))

    def _unsent_for(self, tool: TeamTool, given: Mapping[str, JsonValue]) -> _Unsent:
        """What was typed for this call before, unless other lines have been selected since."""
        # An answer is about its row, and not about whatever the editor has open.
        known = {} if given else self._from_the_editor()
        asked = [field for field in tool.fields if field.name not in given]
        start = {field.name: "" if field.options else known.get(field.name, "") for field in asked}
        call = json.dumps([tool.name, given], sort_keys=True)
        self._unsent = [unsent for unsent in self._unsent if unsent.is_touched]
        for unsent in reversed(self._unsent):
            if unsent.call == call and (unsent.start == start or not (start.get("old") or start.get("new"))):
                return unsent
        self._unsent.append(_Unsent(call, start, {name: TextDraft(text) for name, text in start.items()}))
        return self._unsent[-1]

    def _from_the_editor(self) -> dict[str, str]:
        """Selected lines that the person has changed give `old` from the base, which everyone shares."""
        if (document := self._code_pane.current) is None:
            return {}
        buffer = document.editor.buffer
        sides = buffer.marks.beside_base(buffer.selected_rows) if buffer.has_selection else ([], [])
        # Tools take LF for a file's own line ends, which works unless those are mixed.
        is_mixed = len({line.ending for side in sides for line in side} - {""}) > 1
        old, new = (_text_of(side, keeps_endings=is_mixed) for side in sides)
        return {"path": document.path, "old": old, "new": new if old or not new else f"{new}\n"}

    async def _call(self, tool: str, arguments: Mapping[str, JsonValue]) -> Callback:
        client = self._client
        # Under a lock nothing can be saved, and a call may be the only way to lift it.
        if not (await self._documents.save() or client.status.lock):
            paths = clean_line(", ".join(document.path for document in self._documents.unsaved))
            raise InputError(f"Nothing was sent, since {paths} is not saved. Fix that in the editor first.")
        since = len(client.status.state.story)
        try:
            await client.connection.send(UseTool(tool=tool, args=dict(arguments)))
        except FAILURES as error:
            raise InputError(str(error) or type(error).__name__) from None
        await client.sync()
        return partial(self._tell_answer, tool, since)

    async def _tell_answer(self, tool: str, since: int) -> None:
        """What a model would be told, unless the chat is already saying it."""
        story = self._client.status.state.story
        entries = [story[position] for position in range(since, len(story))]
        results = [
            entry.result for entry in entries if isinstance(entry, Activity) and entry.event.tool == tool
        ]
        answer = results[-1].output.strip() if results and results[-1] else ""
        news = [entry.event.text for entry in entries if isinstance(entry.event, ev.ProtocolEvent)]
        if not answer or (self._is_chat_shown() and any(answer in text for text in news)):
            return
        if len(answer) > LONGEST_TOAST or (not news and "\n" in answer):
            await self._show(Dialog(squeeze(tool.replace("_", " ").capitalize()), [Passage(answer), Prose()]))
        else:
            # Answers must not pile up over the board that they are about.
            self._client.screen.app.clear_notifications()
            self._client.notify(answer)


def _text_of(lines: Sequence[Line], *, keeps_endings: bool) -> str:
    ended = [line.text + (line.ending if keeps_endings else "\n") for line in lines[:-1]]
    return without_stray_bytes("".join([*ended, *(line.text for line in lines[-1:])]))
