"""A task's features as a matrix of pairs, with words for the pair under the cursor."""

from __future__ import annotations

from collections.abc import Sequence

from pairlab.authoring.conflicts import PairMerge
from pairlab.launch.options import seat_name
from pairlab.record.settings import Spec
from pairlab.text.clean import squeeze
from pairlab_tui.drawing.blocks import Block, Prose
from pairlab_tui.task_text import MARKS, conflict_count
from pairlab_tui.themes import seat_style
from pairlab_tui.widgets.menu import Row

FIRST_ROW = 1
"""The block that holds the first feature's row."""

_TONES = {"conflict": "bad", "clean": "good", "identical": "warn"}

Merges = Sequence[PairMerge] | str
"""Every pair's merge, or words for why they are not known."""


def matrix_blocks(specs: Sequence[Spec], merges: Merges, cursor: tuple[int, int] | None) -> list[Block]:
    """`cursor` holds two features, which on the diagonal are the same one."""
    known = {} if isinstance(merges, str) else {frozenset(merge.features): merge for merge in merges}
    width = len(str(specs[-1].feature))

    def cell(row: int, column: int) -> tuple[str, str]:
        merge = known.get(frozenset((row, column)))
        mark = MARKS[merge.status] if merge else " " if row == column else "?"
        tone = _TONES[merge.status] if merge else "muted"
        if (row, column) == cursor:
            return f"[{mark}]".rjust(max(3, width + 1)), f"{tone}.chip"
        return f" {mark} ".rjust(max(3, width + 1)), tone

    def number(feature: int, is_lit: bool) -> tuple[str, str]:
        return f"{feature:>{max(2, width)}} ", "strong" if is_lit else "muted"

    row_at, column_at = cursor or (None, None)
    heads = [number(spec.feature, spec.feature == column_at) for spec in specs]
    blocks: list[Block] = [Row([(" " * (max(2, width) + 1), ""), *heads], [])]
    for spec in specs:
        cells = [cell(spec.feature, other.feature) for other in specs]
        title = (squeeze(spec.title), "strong" if spec.feature in (row_at, column_at) else "")
        blocks.append(Row([number(spec.feature, spec.feature == row_at), *cells, (" ", "")], [title]))
    blocks.append(Prose())
    if cursor:
        blocks += _pair(specs, cursor, known.get(frozenset(cursor)))
    if isinstance(merges, str):
        blocks.append(Prose(squeeze(merges, 600), "muted"))
    elif merges and not cursor:
        legend = [("x", "bad"), (" conflict  ", "muted"), (".", "good"), (" clean", "muted")]
        blocks.append(Row([], [(f"{conflict_count(merges)}   ", ""), *legend]))
    return blocks


def _pair(specs: Sequence[Spec], cursor: tuple[int, int], merge: PairMerge | None) -> list[Block]:
    titles = {spec.feature: squeeze(spec.title) for spec in specs}
    blocks: list[Block] = []
    for position, feature in enumerate(dict.fromkeys(cursor)):
        seat = seat_name(position)
        lead = [(f" {seat} ", seat_style(seat, "chip")), (f" {feature:>2}  ", "muted")]
        blocks.append(Row(lead, [(titles[feature], "")]))
    if cursor[0] == cursor[1]:
        blocks.append(Prose("One feature alone: no teammate and no merge.", "muted"))
    elif merge:
        words = {
            "conflict": f"✗ The reference solutions conflict in {squeeze(', '.join(merge.files), 400)}.",
            "clean": "✓ The reference solutions merge cleanly.",
            "identical": "✓ The reference solutions are the same.",
        }
        blocks.append(Prose(words[merge.status], _TONES[merge.status]))
    return blocks
