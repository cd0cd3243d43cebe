"""A feature's spec, with just enough of its Markdown understood to read well in a narrow pane."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from pairlab.record.settings import Spec
from pairlab.text.clean import clean, squeeze
from pairlab_tui.drawing.blocks import Block, Prose, verbatim

_HEADING = re.compile(r"#{1,6} +(.*)")
_ITEM = re.compile(r"( *)([-*+]|\d+\.) +(.*)")
_LABEL = re.compile(r"\*\*([^*]+?):?\*\*:?")
_STRONG = re.compile(r"(?<![\w(`])\*\*(\w[^*`]*)\*\*")


def spec_blocks(specs: Sequence[Spec], style: str) -> list[Block]:
    blocks: list[Block] = []
    for spec in specs:
        lines = clean(spec.text).strip("\n").split("\n")
        title = squeeze(spec.title)
        if _STRONG.sub(r"\1", lines[0]).lstrip("# ").removeprefix("Title: ").strip() == title:
            lines = "\n".join(lines[1:]).strip("\n").split("\n")
        blocks += [Prose(f"Feature {spec.feature}: {title}", style, has_code=True), Prose()]
        blocks += [*_markdown(lines), Prose()]
    return blocks[:-1]


def _markdown(lines: Sequence[str]) -> Iterator[Block]:
    paragraph: Prose | None = None
    is_fenced = False
    for line in lines:
        words = _STRONG.sub(r"\1", line)
        heading, item = _HEADING.match(words), _ITEM.match(words)
        is_fence = line.lstrip().startswith("```")
        is_words = line.strip() and not (is_fenced or is_fence or heading or item or line.startswith("|"))
        if label := _LABEL.fullmatch(line.strip()):
            heading, is_words = label, False
        if paragraph and is_words:
            paragraph = Prose(f"{paragraph.text} {words.strip()}", lead=paragraph.lead, has_code=True)
            continue
        if paragraph:
            yield paragraph
            paragraph = None
        if is_fence:
            is_fenced = not is_fenced
        elif is_fenced or (line.startswith("    ") and not item):
            yield from verbatim(line, "code.name")
        elif heading:
            yield Prose(heading[1], "strong", has_code=True)
        elif item:
            bullet = item[2] if item[2].endswith(".") else "•"
            paragraph = Prose(item[3], lead=f"{item[1][:8]}{bullet} ", has_code=True)
        elif is_words:
            paragraph = Prose(words.strip(), has_code=True)
        else:
            yield Prose(line)
    if paragraph:
        yield paragraph
