"""The sheet of the protocols' boards: the observer's, or in a seat's perspective that seat's."""

from __future__ import annotations

from collections.abc import Iterator

from rich.text import Text

from pairlab.record.state import State
from pairlab.record.view import Viewer
from pairlab.text.clean import squeeze
from pairlab.text.events import clock
from pairlab_tui.drawing.blocks import Block, Prose, Rule
from pairlab_tui.drawing.boards import RowBlock, boards_for, guide_blocks, guides_in, lock_words
from pairlab_tui.follower import Frame
from pairlab_tui.keys import bindings
from pairlab_tui.widgets.sheets import TabbedSheet


class BoardSheet(TabbedSheet):
    DEFAULT_CSS = "BoardSheet { max-width: 110; }"
    BINDINGS = bindings("boards")

    part = "protocol"

    def __init__(self) -> None:
        super().__init__()
        self.name_tabs(["Boards", "What seats are told"])
        self._blocks: list[Block] | None = None

    def show(self, frame: Frame) -> None:
        self.frame, state = frame, frame.state
        blocks = guide_blocks(guides_in(state))[1:] if self.view else list(_boards(state, frame.perspective))
        if blocks != self._blocks:
            self._blocks = blocks
            self.fill([*blocks, Prose()] if self.view else blocks)
        self.redraw()

    async def action_boards(self) -> None:
        await self.run_action("screen.back")

    def note(self, room: int) -> Text:
        frame = self.frame
        whose = f"{frame.perspective}'s" if frame.perspective else "the observer's"
        return Text("" if self.view else f"{whose}, at {clock(frame.clock)}", "muted")


def _boards(state: State, viewer: Viewer) -> Iterator[Block]:
    for name, board in boards_for(state, viewer).items():
        yield Rule(squeeze(name, 40))
        # A lock is on a seat's own board alone, and the observer has those too.
        for seat in state.seats:
            if (own := state.boards.get((name, seat))) and own.lock:
                yield Prose(f"{seat}: {lock_words(own.lock)}", "warn", "! ")
        yield from map(RowBlock, board.rows)
        if not board.rows:
            yield Prose("Nothing to show", "muted")
        yield Prose()
