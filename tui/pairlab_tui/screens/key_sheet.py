"""The help of a screen that shows no session: its keys, as the user has mapped them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from rich.text import Text

from pairlab.text.clean import squeeze
from pairlab_tui.drawing.blocks import Block, Prose, Rule, hang
from pairlab_tui.follower import Frame
from pairlab_tui.screens.overlay import Overlay
from pairlab_tui.widgets.pane import Tab
from pairlab_tui.widgets.sheets import Sheet

Groups = Mapping[str, Mapping[str, str]]
"""Under each heading, which may be empty, some bindings with spaces between them and what they do."""


@dataclass(frozen=True)
class _Key:
    label: str
    words: str

    def draw(self, width: int) -> list[Text]:
        return hang(Text.assemble((f"{self.label:>9}  ", "strong")), Text(self.words), width)


class _KeySheet(Sheet):
    DEFAULT_CSS = "_KeySheet { max-width: 72; }"

    def __init__(self, groups: Groups, about: str) -> None:
        super().__init__()
        self.tabs = [Tab("Help")]
        self._groups, self._about = groups, about

    def show(self, frame: Frame) -> None:
        blocks: list[Block] = []
        for title, keys in self._groups.items():
            blocks += [Rule(title)] * bool(title)
            for names, words in keys.items():
                blocks.append(_Key(squeeze(" ".join(map(self.key, names.split()))), words))
            blocks.append(Prose())
        self.fill([*blocks, *[Prose(self._about, "muted"), Prose()] * bool(self._about)])


def key_help(groups: Groups, about: str = "") -> Overlay:
    return Overlay(_KeySheet(groups, about), Frame())
