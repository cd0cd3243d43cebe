"""Where actions are looked up: the overlay of letters, the palette and the help."""

from __future__ import annotations

import itertools
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from rich.text import Text

from pairlab.record import events as ev
from pairlab.text.clean import squeeze
from pairlab.text.events import when
from pairlab_tui.drawing.blocks import Block, Prose, clickable, spread
from pairlab_tui.keys import PALETTE_ACTIONS, PLAY_ACTIONS, PLAY_GROUPS, Action, keymap_of
from pairlab_tui.screens.play.briefing import rule_blocks
from pairlab_tui.screens.play.panes import key_of
from pairlab_tui.screens.play.seat_client import SeatClient, SeatStatus
from pairlab_tui.widgets.canvas import copy_text
from pairlab_tui.widgets.dialog import Choice, Dialog
from pairlab_tui.widgets.help_sheet import HelpSheet, KeyTable
from pairlab_tui.widgets.picker import Picker, PickerItem, among

Perform = Callable[[str], Awaitable[None]]

_TYPING = (
    ("enter", "send, or run"),
    ("^J", "new line"),
    ("^C", "cancel the command"),
    ("↑ ↓", "shell history"),
    ("pgup pgdn", "scroll"),
    ("esc", "back to the editor"),
)
_TEAM = (
    ("↑ ↓", "pick a row or a field"),
    ("1–9", "answer the row"),
    ("enter", "open the row or tool"),
    ("tab", "next field, or indent"),
)
_MARKS = (
    "In the editor's margin, + is an added line, ~ a changed one, ! one that clashes in the merge,"
    " ✗ a syntax error, and ▌ a line that a teammate has announced."
)


@dataclass(frozen=True)
class _Columns:
    groups: tuple[tuple[str, tuple[Action, ...]], ...]

    def draw(self, width: int) -> list[Text]:
        columns = [[Text(title, "muted"), *map(_entry, actions)] for title, actions in self.groups]
        rows = itertools.zip_longest(*columns, fillvalue=Text())
        return [Text().join(spread(cell, Text(), width // len(row)) for cell in row) for row in rows]


def _entry(action: Action) -> Text:
    text = Text.assemble((f"{action.letter}  ", "warn.bold"), action.title)
    return clickable(text, f"press({action.letter!r})")


class _Letters(Dialog):
    DEFAULT_CSS = "_Letters { max-width: 84; }"

    def buttons(self) -> list[Text]:
        return []


def _among(actions: Iterable[Action], test: Callable[[str], bool], status: SeatStatus) -> tuple[Action, ...]:
    kept = (action for action in actions if test(action.name))
    return tuple(action._replace(title=status.title_of(action.name, action.title)) for action in kept)


def letters(client: SeatClient, perform: Perform) -> Dialog:
    groups = tuple(
        (title, offered)
        for title, group in PLAY_GROUPS.items()
        if (offered := _among(group, client.status.offers, client.status))
    )
    actions = [action for _, group in groups for action in group]
    choices = [Choice(action.letter, action.title, run=partial(perform, action.name)) for action in actions]
    return _Letters(f"{key_of('go', client.screen)}, then", [_Columns(groups), Prose()], choices)


def palette(client: SeatClient, perform: Perform, tools: Sequence[PickerItem]) -> Picker:
    status = client.status
    entries = [(action.name, status.title_of(action.name, action.title)) for action in PLAY_ACTIONS.values()]
    entries += [(action.name, f"edit: {action.title}") for action in PALETTE_ACTIONS]
    items = [
        PickerItem(Text(title), partial(perform, name), key_of(name, client.screen))
        for name, title in entries
        if name != "palette" and status.offers(name)
    ]
    return Picker("Commands", among([*tools, *items]))


def help_sheet(client: SeatClient) -> HelpSheet:
    screen, status, keymap = client.screen, client.status, keymap_of(client.screen)
    go = key_of("go", screen)
    advice = f"^ is Ctrl. If your terminal keeps a key to itself, {go} offers a letter for everything."
    sections: dict[str, Sequence[Block]] = {"": [Prose(advice, "muted")]}
    for title, group in PLAY_GROUPS.items():
        rows = [(action.id, action.title) for action in _among(group, status.has, status)]
        sections[title] = [KeyTable.of(rows, keymap)]
    sections["Editor"] = [
        KeyTable.of((action.id for action in PALETTE_ACTIONS if status.has(action.id)), keymap),
        Prose(_MARKS, "muted"),
    ]
    sections["Chat and shell" if status.has_chat else "Shell"] = [KeyTable(_TYPING)]
    if status.has("tools"):
        sections["Team pane and forms"] = [KeyTable((*_TEAM, (key_of("save", screen), "send the form")))]
    sections["The rules"] = rule_blocks(status, screen)
    return HelpSheet(sections)


def clippings(client: SeatClient, output: str) -> Picker:
    """Text that cannot be selected in its pane, for the clipboard."""
    state = client.status.state
    events = (state.story[position].event for position in reversed(state.chat))
    texts = [
        (f"{event.seat if isinstance(event, ev.Sent) else squeeze(event.protocol)} {when(event)}", event.text)
        for event in events
        if isinstance(event, ev.Sent | ev.ProtocolEvent)
    ]
    texts += [("shell output", output)] if output else []
    texts += [("your spec", spec.text) for spec in client.status.me.specs]

    async def copy(text: str) -> None:
        copy_text(client.screen, text)
        client.notify(f"Copied. {key_of('editor_paste', client.screen)} pastes it.")

    async def source(query: str) -> list[PickerItem]:
        return [
            PickerItem(Text(squeeze(text)), partial(copy, text), origin)
            for origin, text in texts
            if query.lower() in f"{origin} {text}".lower()
        ]

    return Picker("Copy", source)
