"""Enough of Markdown to read well in a narrow pane. A link or a tag stays the text that it is."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from rich.text import Text

from pairlab.record.settings import Spec
from pairlab.text.clean import clean, squeeze
from pairlab_tui.drawing.blocks import Block, Prose, first_rows, hang, wrap
from pairlab_tui.drawing.source import Source

_FENCE = re.compile(r"( *)(`{3,}(?=[^`]*$)|~{3,}) *([\w+#-]*)")
_HEADING = re.compile(r"#{1,6} +(.*)")
_ITEM = re.compile(r"( *)([-*+]|\d{1,9}\.) +(.*)")
_LABEL = re.compile(r"\*\*([^*]+?):?\*\*:?")
# Stars that code uses, as in f(*args, **kwargs) or a*b*c, are left alone.
_INLINE = re.compile(
    r"`(?P<code>[^`]+)`"
    r"|(?<![\w(*])\*\*(?P<bold>[\w`][^*]*)(?<! )\*\*(?!\w)"
    r"|(?<![\w(*])\*(?P<italic>\w[^*`]*)(?<=\w)\*(?![\w*])"
)


@dataclass(frozen=True)
class _Words:
    text: str
    style: str = ""
    lead: str = ""

    def draw(self, width: int) -> list[Text]:
        return hang(Text.assemble((self.lead, "muted")), inline(self.text, self.style), width)


@dataclass(frozen=True)
class _Code:
    line: str
    source: Source | None = None
    number: int = 0

    def draw(self, width: int) -> list[Text]:
        code = self.source.line(self.number) if self.source else Text.assemble((self.line, "code.name"))
        if code.cell_len <= width:
            return [code]
        indent = min(len(code.plain) - len(code.plain.lstrip()), width // 2)
        first, *rest = wrap(code[indent:], width - indent - 2)
        return [
            Text.assemble(" " * indent, first),
            *(Text.assemble(" " * indent, ("↪ ", "muted"), row) for row in rest),
        ]


def markdown_blocks(text: str, style: str = "", *, is_document: bool = False) -> Iterator[Block]:
    """A document's paragraphs are filled. Its code has one colour, or the first frame would load lexers."""
    lines = iter(clean(text).strip("\n").split("\n"))
    paragraph: _Words | None = None
    for line in lines:
        fence = _FENCE.match(line)
        heading = _HEADING.match(line) or (_LABEL.fullmatch(line.strip()) if is_document else None)
        item, is_row = _ITEM.match(line), line.startswith("|")
        is_words = line.strip() and not (fence or heading or item or is_row or line.startswith("> "))
        if paragraph and is_words and (is_document or (paragraph.lead and line.startswith(" "))):
            paragraph = replace(paragraph, text=f"{paragraph.text} {line.strip()}")
            continue
        if paragraph:
            yield paragraph
            paragraph = None
        if fence:
            yield from _fenced(lines, fence[2], len(fence[1]), "" if is_document else fence[3])
        elif heading:
            yield _Words(heading[1], "strong")
        elif item:
            paragraph = _Words(item[3], style, f"{item[1][:8]}{item[2] if item[2].endswith('.') else '•'} ")
        elif line.startswith("> "):
            yield _Words(line[2:], "thought", "│ ")
        elif is_words and line.startswith("    " if is_document else "  "):
            yield _Code(line)
        elif is_words:
            paragraph = _Words(line.strip(), style)
        else:
            yield Prose(line.rstrip(), style)
    if paragraph:
        yield paragraph


def markdown_rows(
    text: str, width: int, limit: int, style: str = "", *, is_dense: bool = False
) -> list[Text]:
    """The first rows of a message or a thought. If it `is_dense`, only code keeps its blank lines."""
    blocks = markdown_blocks(text[: limit * max(width, 40) * 2], style)
    rows = _rows(blocks, width, is_dense)
    return first_rows(list(itertools.islice(rows, limit + 1)), limit, width) or [Text()]


def last_markdown_rows(text: str, width: int, limit: int, style: str = "") -> list[Text]:
    """The end of text that is still arriving."""
    # The start moves in large steps, so that the rows are not wrapped again with every word.
    start = 0 if has_fence(text) else max(0, len(text) // 1000 - 1) * 1000
    blocks = [block for block in markdown_blocks(text[start:], style) if block != Prose("", style)]
    return list(_rows(blocks[-limit:], width, is_dense=True))[-limit:] or [Text()]


def has_fence(text: str) -> bool:
    return "```" in text or "~~~" in text


def _rows(blocks: Iterable[Block], width: int, is_dense: bool) -> Iterator[Text]:
    for block in blocks:
        if not (is_dense and isinstance(block, Prose) and not block.text):
            yield from block.draw(max(4, width))


def _fenced(lines: Iterator[str], fence: str, indent: int, language: str) -> Iterator[Block]:
    """Takes the lines up to the closing fence, or all of them if it never comes."""
    inside = itertools.takewhile(lambda line: not re.fullmatch(f"{fence}+", line.strip()), lines)
    code = [line[min(indent, len(line) - len(line.lstrip())) :] for line in inside]
    yield from code_blocks(code, language)


def code_blocks(code: Sequence[str], language: str = "", path: str = "") -> Iterator[Block]:
    """Clean lines, in the colours of a language or of a file's name."""
    content = "".join(f"{line}\n" for line in code).encode()
    source = Source(path, content, language.lower()) if language or path else None
    for number, line in enumerate(code, start=1):
        yield _Code(line, source if source and source.has_colours else None, number)


def inline(text: str, style: str = "") -> Text:
    """One clean line, with its code and emphasis picked out."""
    drawn, end = Text(), 0
    for found in _INLINE.finditer(text):
        drawn.append(text[end : found.start()], style)
        if found["code"]:
            drawn.append(found["code"], "code.name")
        else:
            inner = inline(found["bold"] or found["italic"], style)
            inner.stylize("bold" if found["bold"] else "italic")
            drawn.append_text(inner)
        end = found.end()
    return drawn.append(text[end:], style)


def spec_blocks(specs: Sequence[Spec], style: str) -> list[Block]:
    """Each feature's spec, beneath its title."""
    blocks: list[Block] = []
    for spec in specs:
        text, title = clean(spec.text).strip("\n"), squeeze(spec.title)
        first, _, rest = text.partition("\n")
        if first.replace("**", "").lstrip("# ").removeprefix("Title: ").strip() == title:
            text = rest
        blocks += [Prose(f"Feature {spec.feature}: {title}", style, has_code=True), Prose()]
        blocks += [*markdown_blocks(text, is_document=True), Prose()]
    return blocks[:-1]
