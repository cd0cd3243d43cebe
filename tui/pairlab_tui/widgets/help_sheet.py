"""The help sheet of every screen, and its tables of keys as the user has mapped them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.text import Text

from pairlab_tui.drawing.blocks import Block, Prose, Rule, hang, spread
from pairlab_tui.keys import ACTIONS, Keymap, key_label
from pairlab_tui.widgets.dialog import Dialog

KEY_WIDTH = 9
"""The least, so that the tables of one sheet line up."""

HelpRow = str | tuple[str, str]
"""A binding id, or some ids with spaces between them and what they do."""


@dataclass(frozen=True)
class KeyTable:
    """Keys and what they do, in two columns if they fit."""

    pairs: Sequence[tuple[str, str]]

    @classmethod
    def of(cls, rows: Iterable[HelpRow], keymap: Keymap) -> KeyTable:
        pairs = []
        for row in rows:
            ids, words = (row, ACTIONS[row].title) if isinstance(row, str) else row
            pairs.append((" ".join(key_label(binding, keymap) for binding in ids.split()), words))
        return cls(pairs)

    def draw(self, width: int) -> list[Text]:
        key_width = max([KEY_WIDTH, *(cell_len(key) for key, _ in self.pairs)])
        cells = [
            (Text.assemble((f"{key:>{key_width}}  ", "strong")), Text(words)) for key, words in self.pairs
        ]
        if any(key.cell_len + words.cell_len > width // 2 for key, words in cells):
            return [row for key, words in cells for row in hang(key, words, width)]
        entries, half = [Text.assemble(*cell) for cell in cells], (len(cells) + 1) // 2
        rows = itertools.zip_longest(entries[:half], entries[half:], fillvalue=Text())
        return [Text.assemble(spread(left, Text(), width // 2), right) for left, right in rows]


class HelpSheet(Dialog):
    DEFAULT_CSS = "HelpSheet { max-width: 92; }"

    def __init__(self, sections: Mapping[str, Sequence[Block]]) -> None:
        """Each section's blocks go under its heading, which may be empty."""
        blocks: list[Block] = []
        for heading, section in sections.items():
            blocks += [Rule(heading)] if heading else []
            blocks += [*section, Prose()]
        super().__init__("Help", blocks)
