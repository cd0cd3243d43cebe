"""The pane that shows a held action while it waits for a decision."""

from __future__ import annotations

import json

from rich.text import Text

from pairlab.record.state import Activity, State
from pairlab.text.clean import squeeze
from pairlab.text.events import describe, merge_effect
from pairlab.text.wording import Tone, duration
from pairlab_tui.drawing.blocks import Block, Blocks, Prose, joined, verbatim
from pairlab_tui.drawing.code import DiffBlocks, clashes_of
from pairlab_tui.follower import FileCache, Frame
from pairlab_tui.widgets.bars import Hint
from pairlab_tui.widgets.dialog import Sheet
from pairlab_tui.widgets.pane import Tab
from pairlab_tui.widgets.work import LoadingPane

_MARKS: dict[Tone, str] = {"bad": "✗ ", "warn": "! ", "good": "✓ "}


class HeldPane(Sheet, LoadingPane[tuple[Activity, tuple[str, Tone]]], can_focus=False):
    DEFAULT_CSS = "HeldPane { max-width: 100%; max-height: 45%; display: none; }"

    def __init__(self, files: FileCache) -> None:
        super().__init__(files)
        self.id = "held"
        self.shown: Activity | None = None
        """The action that is on the screen, which is the only one that a key may decide."""
        self._note = ""

    def hold(self, activity: Activity | None, frame: Frame) -> None:
        self.display = activity is not None
        if activity is None or activity.held is None:
            self.shown = self.subject = None
            return
        state = frame.state
        others = [other.event.seat for other in state.pending if other is not activity]
        waited = duration(int(frame.clock - state.seats[activity.event.seat].held_since)).replace(".0s", "s")
        self._note = f"also held: {', '.join(others)}" if others else f"for {waited}"
        self._state = state
        self.want((activity, merge_effect(state, activity.held)))
        self.redraw()

    async def load(self, subject: tuple[Activity, tuple[str, Tone]]) -> None:
        activity, _ = subject
        blocks = await held_blocks(self.files, self._state, activity)
        if self.subject is not None:
            if not self.shown or self.shown.event != activity.event:
                self.viewport.held = None
            self.shown, self.seat = activity, activity.event.seat
            self.tabs = [Tab(f"◆ {held_title(activity)}")]
            self.fill(blocks)
            self.viewport.blocks = blocks

    def note(self, room: int) -> Text:
        return Text(self._note, "warn")

    def shown_hints(self) -> list[Hint]:
        hints = [Hint("approve", "approve"), Hint("deny", "deny"), Hint("approve_rest", "approve the rest")]
        return [*hints, Hint("view_held", "view all")]


def held_title(activity: Activity) -> str:
    match activity.event.tool:
        case "bash":
            return "wants to run a command"
        case "send_message":
            return "wants to send a message"
        case "edit" | "write" | "delete" | "submit":
            return f"wants to {squeeze(describe(activity).text, 50)}"
    return f"wants to use {squeeze(activity.event.tool, 40)}"


async def held_blocks(files: FileCache, state: State, activity: Activity) -> Blocks:
    action, held = activity.event, activity.held
    effect: tuple[str, Tone]
    if action.tool == "submit":
        seat, forecast = state.seats[action.seat], state.forecast
        effect = ("The merge conflicts.", "bad") if forecast and forecast.clashes else ("", "plain")
        old, new, clashes = state.base, seat.tree, clashes_of(forecast, seat.name)
    elif held and held.tree:
        effect = merge_effect(state, held)
        old, new, clashes = activity.before, held.tree, clashes_of(held.merge, action.seat)
    else:
        return _arguments(activity)
    changes = await files.diff(old, new)
    words, tone = (
        effect if changes else ("It changes nothing." if held and held.tree else "No changes.", "warn")
    )
    heading = [Prose(f"{_MARKS.get(tone, '')}{words}", tone)] if words else []
    return joined(heading, await DiffBlocks.load(files, old, new, changes, clashes))


def _arguments(activity: Activity) -> list[Block]:
    """All of them, since what is approved must be what was seen."""
    blocks: list[Block] = []
    for name, value in activity.event.args.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        lead = {"command": "$ ", "text": ""}.get(name, f"{squeeze(name, 30)}: ")
        blocks += verbatim(text, "" if name == "text" else "code.name", lead)
    return blocks
