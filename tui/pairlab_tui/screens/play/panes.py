"""What the play screen's panes share: clickable key hints, focus handling, and a line to type in."""

from __future__ import annotations

from rich.text import Text
from textual import events
from textual.strip import Strip
from textual.widget import Widget

from pairlab_tui.drawing.blocks import clickable, key_notes
from pairlab_tui.keys import PLAY_ACTIONS, key_label, keymap_of
from pairlab_tui.screens.play.seat_client import SeatClient
from pairlab_tui.themes import seat_style
from pairlab_tui.widgets.pane import MARGIN, Pane, Tab, edge_row
from pairlab_tui.widgets.text_draft import TextDraft

LEAD = 2
ROOMY = (120, 30)


def fits_many_panes(widget: Widget) -> bool:
    """In a smaller terminal one pane shows at a time, and there is nothing to zoom."""
    width, height = widget.app.size
    return width >= ROOMY[0] and height >= ROOMY[1]


def key_of(name: str, widget: Widget) -> str:
    """The first key of an action, the screen's or the editor's, once the user's keymap is applied."""
    return key_label(PLAY_ACTIONS[name].id if name in PLAY_ACTIONS else name, keymap_of(widget))


def button(text: Text, name: str) -> Text:
    return clickable(text, f"screen.click({name!r})")


def hint(name: str, words: str, widget: Widget) -> Text:
    """A key and what it does, which a click does too."""
    return button(key_notes((key_of(name, widget), words)), name)


class PlayPane(Pane):
    def __init__(self, client: SeatClient, title: str) -> None:
        super().__init__()
        self.client = client
        self.tabs = [Tab(title)]

    def on_hide(self, event: events.Hide) -> None:
        """The layout sets the focus. Textual would take it from a pane that was hidden and shown again."""
        event.prevent_default()

    def paint(self, width: int, height: int) -> list[Strip]:
        # The pane that has the focus takes the person's colour.
        self.seat = self.client.seat if self.has_focus else None
        return super().paint(width, height)

    def footnote(self) -> Text:
        return self.more_below()

    def zoom_hint(self) -> Text:
        return hint("zoom", "zoom", self) if fits_many_panes(self) else Text()

    def _title(self) -> Text:
        return Text(f" {self.tabs[0].title} ", seat_style(self.seat, "chip") if self.seat else "strong")


class PromptPane(PlayPane):
    """A log that follows its end, above a draft."""

    lead = "› "

    def __init__(self, client: SeatClient, title: str) -> None:
        super().__init__(client, title)
        self.draft = TextDraft()
        self.viewport.home = None

    async def press(self, key: str) -> bool:
        """Act on a key that is the pane's own, or return False."""
        raise NotImplementedError

    def invitation(self) -> str:
        """The placeholder of an empty draft."""
        raise NotImplementedError

    def advice(self) -> Text:
        raise NotImplementedError

    @property
    def has_draft(self) -> bool:
        return True

    @property
    def draft_width(self) -> int:
        return max(2, self.size.width - MARGIN - LEAD)

    async def on_key(self, event: events.Key) -> None:
        event.stop().prevent_default()
        if event.key in ("pageup", "pagedown"):
            self.action_page(-1 if event.key == "pageup" else 1)
        elif self.client.status.mode == "over" or not self.has_draft:
            self.scroll_rows({"up": -1, "down": 1}.get(event.key, 0))
        elif event.key in ("ctrl+j", "shift+enter"):
            self.draft.insert("\n")
        elif event.key == "ctrl+v":
            self.draft.insert(self.app.clipboard)
        elif not await self.press(event.key):
            self.draft.press(event.key, event.character)
        self.redraw()

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        if self.has_draft:
            self.draft.insert(event.text)
            self.redraw()

    def paint(self, width: int, height: int) -> list[Strip]:
        if not self.has_draft:
            return super().paint(width, height)
        edge = seat_style(self.client.seat) if self.has_focus else seat_style(None, "edge")
        rows = self.draft.draw(self.draft_width, max(1, height // 3), "team.chip" if self.has_focus else "")
        if not self.draft.text:
            rows = [Text.assemble(rows[0], (self.invitation(), "muted"))]
        *log, _ = super().paint(width, height - len(rows) - 1)
        divider = self.strip(edge_row("├┤", Text(), self.footnote(), width, edge), width)
        right = self.strip(Text.assemble((" │", edge)), 2)
        lead = (self.lead, "strong" if self.has_focus else "muted")
        typed = [
            Strip.join([self.strip(Text.assemble(("│ ", edge), "  " if y else lead, row), width - 2), right])
            for y, row in enumerate(rows)
        ]
        return [*log, divider, *typed, self.strip(edge_row("╰╯", Text(), self.advice(), width, edge), width)]
