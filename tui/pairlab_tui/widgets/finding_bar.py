"""The rows beneath the panes that tell one finding."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rich.text import Text
from textual.geometry import Size
from textual.strip import Strip

from pairlab_tui.drawing.blocks import clickable, first_rows, spread, wrap
from pairlab_tui.drawing.findings import headline, mark_of, sentence
from pairlab_tui.widgets.canvas import Canvas

if TYPE_CHECKING:
    from pairlab.diagnosis import Finding

ROWS_OF_TEXT = 2


class FindingBar(Canvas):
    DEFAULT_CSS = "FindingBar { height: auto; display: none; }"

    _told: tuple[Finding, str, int | None, str] | None = None

    def tell(
        self, finding: Finding | None, label: str = "", event: int | None = None, aside: str = ""
    ) -> None:
        """`event` is the one of its events that the user is on, if they have gone there."""
        told = (finding, label, event, aside) if finding else None
        if told != self._told:
            self._told, self.display = told, told is not None
            self.clear_cached_dimensions()
            self.refresh(layout=True)
            self.redraw()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._rows(width - 2))

    def paint(self, width: int, height: int) -> list[Strip]:
        return [self.strip(Text.assemble(" ", row), width, "raised") for row in self._rows(width - 2)]

    def _rows(self, width: int) -> list[Text]:
        if self._told is None:
            return []
        finding, label, event, aside = self._told
        mark, tone = mark_of(finding)
        chip = clickable(Text(f" {mark} {label} ", f"{tone}.chip"), "screen.findings")
        left = Text.assemble(chip, " ", headline(finding))
        if event is None:
            hint = self.hint("next_finding", "go there", "finding(1)")
        else:
            place = f"evidence {finding.events.index(event) + 1}/{len(finding.events)}"
            hint = self.hint("previous_evidence next_evidence", place, "evidence(1)")
        # The way there matters more than the aside.
        if left.cell_len + len(aside) + hint.cell_len < width:
            left.append(aside, "muted")
        top = spread(left, hint if left.cell_len + hint.cell_len < width else Text(), width)
        return [top, *first_rows(wrap(sentence(finding), width), ROWS_OF_TEXT, width)]
