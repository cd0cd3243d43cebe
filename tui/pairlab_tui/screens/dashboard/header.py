"""The bar above the dashboard: how far the experiment is, the time, and the money."""

from __future__ import annotations

from collections.abc import Sequence

from rich.text import Text

from pairlab.experiments.progress import Progress
from pairlab.text.clean import squeeze
from pairlab.text.wording import Tone, count, duration, money, rough_duration
from pairlab_tui.drawing.blocks import spread
from pairlab_tui.widgets.bars import Banner
from pairlab_tui.widgets.canvas import FittedBar

_ROOMY = 110
_BANNER_ROWS = 3
_BADGES: dict[str, tuple[str, Tone]] = {
    "checking": ("CHECKING", "muted"),
    "running": ("● RUNNING", "good"),
    "stopping": ("STOPPING", "warn"),
    "complete": ("✓ COMPLETE", "good"),
    "budget": ("! OUT OF BUDGET", "warn"),
    "stopped": ("STOPPED", "warn"),
    "errors": ("! ERRORS", "warn"),
}


class DashboardHeader(FittedBar):
    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._progress, self._banner = progress, Banner()

    def show(self, progress: Progress, banner: Banner) -> None:
        self._progress, self._banner = progress, banner
        self.refit()

    def rows(self, width: int) -> list[Text]:
        rows = [Text.assemble(" ", row) for row in (self._title(width - 2), self._gauges(width - 2))]
        return [*rows, *self._banner.rows(width, _BANNER_ROWS)]

    def _title(self, width: int) -> Text:
        progress = self._progress
        badge, tone = _BADGES[progress.ending or progress.phase]
        errors = sum(condition.errors for condition in progress.conditions)
        features = count(len(progress.left_out), "feature") if width >= _ROOMY else len(progress.left_out)
        facts = (
            (f"{progress.running:,} running" if progress.running else "", "plain"),
            (count(errors, "error") if errors else "", "warn"),
            (f"{features} left out" if progress.left_out else "", "warn"),
        )
        counts = Text.assemble(*(Text.assemble("  ", fact) for fact in facts if fact[0]))
        time = _time(progress, is_roomy=width >= _ROOMY)
        name = Text.assemble((f" {badge} ", f"{tone}.chip"), " ", (squeeze(progress.name, 80), "strong"))
        name.truncate(max(len(badge) + 8, width - counts.cell_len - time.cell_len), overflow="ellipsis")
        return spread(Text.assemble(name, counts), time, width)

    def _gauges(self, width: int) -> Text:
        progress = self._progress
        if progress.phase == "checking":
            done, total = progress.checked
            words = f" of {count(total, 'task')} checked"
            parts = [(done, "━", "seat0")]
            work = Text.assemble((str(done), "strong"), (words, "muted"))
            work = work if total else Text.assemble(("checking the seats", "muted"))
        else:
            total = len(progress.trials)
            parts = [(progress.done, "━", "seat0"), (progress.running, "╍", "seat0.edge")]
            work = Text.assemble((f"{progress.done:,}", "strong"), (f" of {total:,} done", "muted"))
        spend = _spend(progress)
        room = width - work.cell_len - spend.cell_len - 5
        if progress.budget:
            tone = "warn" if progress.spent >= 0.9 * progress.budget else "seat1"
            purse = _gauge([(progress.spent, "━", tone)], progress.budget, room // 3)
            spend, room = Text.assemble(spend, " ", purse), room - purse.cell_len - 1
        return spread(Text.assemble(work, " ", _gauge(parts, total, room)), spend, width)


def _gauge(parts: Sequence[tuple[float, str, str]], whole: float, width: int) -> Text:
    """Each part is an amount, a character and a style. It is full only when the whole is reached."""
    bar, reached = Text(), 0.0
    for amount, character, style in parts if whole else ():
        reached += amount
        bar.append(character * (min(width, int(width * reached / whole)) - bar.cell_len), style)
    return bar.append("─" * (width - bar.cell_len), "edge")


def _spend(progress: Progress) -> Text:
    if progress.unpriced and not progress.spent:
        return Text.assemble(("cost unknown", "muted"))
    budget = " spent" if progress.budget is None else f" of {money(progress.budget)}"
    return Text.assemble(
        ("at least " * progress.unpriced, "muted"), (money(progress.spent), "strong"), (budget, "muted")
    )


def _time(progress: Progress, *, is_roomy: bool) -> Text:
    if progress.phase == "ended":
        return Text.assemble((" took ", "muted"), (duration(progress.seconds), "strong"))
    so_far = f" {duration(progress.seconds)} so far"
    if progress.seconds_left is None:
        return Text.assemble((so_far, "muted"))
    left = rough_duration(progress.seconds_left)
    return Text.assemble(
        (f"{so_far} ·" * is_roomy + " about ", "muted"), (left, "strong"), (" left", "muted")
    )
