"""A protocol's tool as a form. It stays open, with what was typed, until the call goes through."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

from pydantic import JsonValue
from rich.text import Text
from textual import events
from textual.geometry import Size
from textual.strip import Strip

from pairlab.errors import InputError
from pairlab.text.clean import squeeze
from pairlab_tui.drawing.blocks import (
    Block,
    Prose,
    clickable,
    first_rows,
    flow,
    key_notes,
    spread,
    with_code,
    wrap,
)
from pairlab_tui.screens.play.fields import Field, TeamTool
from pairlab_tui.screens.play.panes import button, key_of
from pairlab_tui.widgets.dialog import Callback, Dialog
from pairlab_tui.widgets.pane import MARGIN, edge_row
from pairlab_tui.widgets.text_draft import TextDraft

Send = Callable[[dict[str, JsonValue]], Awaitable[Callback]]
"""Makes the call and says what to do once the form has closed, or raises an InputError."""

REFUSAL_ROWS = 4
_LEAD = 2


@dataclass(frozen=True)
class _FieldBlock:
    field: Field
    index: int
    text: str
    cursor: int | None
    """None in a field that is not being typed in."""
    most_rows: int

    def draw(self, width: int) -> list[Text]:
        field, is_current = self.field, self.cursor is not None
        name = Text(squeeze(field.name.replace("_", " "), 40), "warn.bold" if is_current else "strong")
        about = with_code(squeeze(field.description, 600), "muted")
        label = wrap(
            Text.assemble(name, (f" ({field.manner})" if field.manner else "", "muted"), "  ", about), width
        )
        lead = Text.assemble(("› ", "strong") if is_current else "  ")
        rows = [
            Text.assemble("  " if y else lead, row, style="" if field.is_choice else "raised")
            for y, row in enumerate(self._options(width - _LEAD) if field.is_choice else self._typed(width))
        ]
        return [*label, *rows, Text()]

    def _typed(self, width: int) -> list[Text]:
        draft = TextDraft(self.text)
        draft.cursor = self.cursor or 0
        rows = draft.draw(max(2, width - _LEAD), self.most_rows, "" if self.cursor is None else "team.chip")
        lines = self.text.count("\n") + 1
        return [*rows, Text(f"… of {lines} lines", "thought")] if lines > len(rows) else rows

    def _options(self, width: int) -> list[Text]:
        chips = []
        for number, words in enumerate(_choices(self.field)):
            mark, style = ("●", "strong") if words == self.text else ("○", "muted")
            chip = Text(f"{mark} {squeeze(words, 60) or 'leave out'}", style)
            chips.append(clickable(chip, f"focused.choose({self.index}, {number})"))
        return flow(chips, width)


def _choices(field: Field) -> list[str]:
    return [*field.options] if field.is_required else ["", *field.options]


class Form(Dialog):
    """`drafts` holds what is typed in each field that it asks for, and outlives it."""

    closing = "later"
    takes_text = True

    def __init__(
        self, tool: TeamTool, about: Sequence[Block], drafts: Mapping[str, TextDraft], indent: str, send: Send
    ) -> None:
        super().__init__(tool.title.capitalize())
        self._tool, self._drafts, self._indent, self._send = tool, drafts, indent, send
        self._fields = [field for field in tool.fields if field.name in drafts]
        self._above = [Prose(squeeze(tool.description, 1000), has_code=True), *about, Prose()]
        self._refusal = ""
        # What the editor has filled in is usually right, but for the new text.
        to_do = (field.name == "new" or not drafts[field.name].text for field in self._fields)
        self._at = next((index for index, is_to_do in enumerate(to_do) if is_to_do), 0)

    def on_mount(self) -> None:
        self._show()

    def on_resize(self) -> None:
        self._show()

    async def takes(self, action: str) -> bool:
        if action == "save":
            await self._submit()
        return action == "save"

    async def press(self, key: str, character: str | None) -> None:
        if key == "enter" and (not self._fields or (self._is_last and not self._is_tall)):
            await self._submit()
        elif key in ("pageup", "pagedown") or not self._fields:
            await super().press(key, None)
        else:
            self._type(key, character)
            self._show()

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        if self._fields and not self._field.is_choice:
            self._draft.insert(event.text)
            self._show()

    def on_click(self, event: events.Click) -> None:
        if (index := self.block_under(event)) is not None and index >= self._first:
            self._at = index - self._first
            self._show()

    def action_choose(self, index: int, option: int) -> None:
        self._at = index
        self._draft.replace(_choices(self._field)[option])
        self._show()

    def note(self, room: int) -> Text:
        return Text(squeeze(self._tool.protocol, 40), "muted")

    def buttons(self) -> list[Text]:
        send = button(Text(f" {key_of('save', self)}  Send ", "good.chip"), "save")
        if not self._fields:
            return [send]
        enter = "new line" if self._is_tall else "send" if self._is_last else "next"
        moving = ("← →", "choose") if self._field.is_choice else ("tab", "next field")
        return [key_notes(moving, ("enter", enter)), send]

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return super().get_content_height(container, viewport, width) + len(self._refusal_rows(width))

    def paint(self, width: int, height: int) -> list[Strip]:
        refusal = [self.strip(row, width) for row in self._refusal_rows(width)]
        *rows, bottom = super().paint(width, height - len(refusal))
        return [*rows, *refusal, bottom]

    @property
    def _field(self) -> Field:
        return self._fields[self._at]

    @property
    def _draft(self) -> TextDraft:
        return self._drafts[self._field.name]

    @property
    def _first(self) -> int:
        return len(self._above) + 1

    @property
    def _is_last(self) -> bool:
        return self._at == len(self._fields) - 1

    @property
    def _is_tall(self) -> bool:
        return self._field.is_code or self._field.is_list

    def _type(self, key: str, character: str | None) -> None:
        draft, field = self._draft, self._field
        line = draft.text[: draft.cursor].rpartition("\n")[2]
        if key == "tab" and field.is_code and draft.text and not line.strip():
            draft.insert(self._indent)
        elif key in ("tab", "shift+tab") or (key == "enter" and not self._is_tall):
            self._at = (self._at + (-1 if key == "shift+tab" else 1)) % len(self._fields)
        elif key in ("up", "down"):
            way = -1 if key == "up" else 1
            if field.is_choice or not draft.move_by_rows(way, max(2, self.size.width - MARGIN - _LEAD)):
                self._at = max(0, min(len(self._fields) - 1, self._at + way))
        elif field.is_choice:
            self._choose(key, character)
        elif key in ("enter", "ctrl+j", "shift+enter"):
            draft.insert("\n" + re.sub(r"\S.*", "", line) * field.is_code)
        elif key == "ctrl+v":
            draft.insert(self.app.clipboard)
        else:
            draft.press(key, character)

    def _choose(self, key: str, character: str | None) -> None:
        """Arrows and Space go round the options, and a letter goes to the next that starts with it."""
        choices, text = _choices(self._field), self._draft.text
        at = choices.index(text) if text in choices else -1
        following = [*choices[at + 1 :], *choices[: at + 1]]
        if key == "left":
            self._draft.replace(choices[max(0, at) - 1])
        elif key in ("right", "space") or character == " ":
            self._draft.replace(following[0])
        elif character:
            fitting = (words for words in following if words.lower().startswith(character.lower()))
            self._draft.replace(next(fitting, text))

    async def _submit(self) -> None:
        try:
            afterwards = await self._send(self._arguments())
        except InputError as refusal:
            self._refusal = squeeze(str(refusal), 1000)
            self._show()
        else:
            await self.finish(afterwards)

    def _arguments(self) -> dict[str, JsonValue]:
        arguments = {}
        for index, field in enumerate(self._fields):
            typed = self._drafts[field.name].text
            try:
                if not field.is_left_out(typed):
                    arguments[field.name] = field.value(typed)
            except InputError:
                self._at = index
                raise
        return arguments

    def _show(self) -> None:
        most_rows = max(3, self.app.size.height // 4)
        drafts = [self._drafts[field.name] for field in self._fields]
        blocks = [
            _FieldBlock(field, index, draft.text, draft.cursor if index == self._at else None, most_rows)
            for index, (field, draft) in enumerate(zip(self._fields, drafts, strict=True))
        ]
        self.fill([*self._above, *blocks])
        if self._fields and self.viewport.height:
            self.viewport.reveal(self._first + self._at)
            self.redraw()

    def _refusal_rows(self, width: int) -> list[Text]:
        if not self._refusal:
            return []
        room = width - MARGIN
        rows = first_rows(wrap(Text.assemble((f"✗ {self._refusal}", "bad")), room), REFUSAL_ROWS, room)
        framed = (Text.assemble(("│ ", "team"), spread(row, Text(), room), (" │", "team")) for row in rows)
        return [edge_row("├┤", Text(), Text(), width, "team"), *framed]
