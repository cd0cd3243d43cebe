"""Makes outside text safe to show, and cuts it to length. Nothing is ever parsed as markup.

| For        | Many lines | One line                                        |
|------------|------------|-------------------------------------------------|
| a document | `visible`  | `one_line`                                      |
| a terminal | `clean`    | `squeeze`, or `clean_line` to keep its spacing  |
"""

from __future__ import annotations

import re

LONGEST_LINE = 1000

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;:]{0,64}m")
# Controls, the marks that reorder text, and what no encoding or XML file can hold.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# Terminals disagree about the width of these, and of emoji that are joined, tinted or restyled.
_ZERO_WIDTH = re.compile("[\xad\u061c\u200b-\u200f\u2060-\u206f\ufeff\ufff9-\ufffb\U000e0000-\U000e01ef]")
_EMOJI_MODIFIER = re.compile("[\u200d\ufe00-\ufe0f\U0001f3fb-\U0001f3ff]")


def visible(text: str) -> str:
    """The text without colour codes, and with a stand-in for every control but tabs and line breaks."""
    return _CONTROL.sub(_stand_in, _COLOUR_CODE.sub("", text).replace("\r\n", "\n"))


def clean(text: str) -> str:
    """`visible` for a terminal, where each character must have a known width. Tabs become spaces."""
    text = visible(text)
    if not text.isascii():
        text = _ZERO_WIDTH.sub("\ufffd", _EMOJI_MODIFIER.sub("", text))
    return text.expandtabs(4)


def clip(text: str, limit: int) -> str:
    """At most `limit` characters, the last being `…` if any were cut. This alone makes nothing safe."""
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def clip_middle(text: str, limit: int) -> str:
    """`clip` for text whose end says as much as its start, such as an error or a path."""
    if len(text) <= limit:
        return text
    end = (limit - 1) // 2
    return f"{text[: limit - 1 - end]}…{text[len(text) - end :]}"


def one_line(text: str, limit: int = 200) -> str:
    """The start of any text as one visible line, with each run of white space as one space."""
    return clip(" ".join(visible(text[: limit * 8]).split()), limit)


def squeeze(text: str, limit: int = 300) -> str:
    """`one_line` for a terminal."""
    return clean_line(" ".join(text[: limit * 8].split()), limit)


def clean_line(text: str, limit: int = LONGEST_LINE) -> str:
    """One line of at most `limit` characters for a terminal, with its indentation."""
    line = clean(text[: limit * 4].removesuffix("\r")).replace("\n", "↵")
    return clip(line, limit) if len(text) <= limit * 4 else f"{line[: limit - 1]}…"


def last_lines(text: str, count: int) -> list[str]:
    """The last lines of a command's output that are not blank, as a terminal would have left them."""
    lines = (line.rstrip().rpartition("\r")[2] for line in text[-4 * LONGEST_LINE :].split("\n"))
    return [clean_line(line) for line in [line for line in lines if line][-count:]]


def _stand_in(control: re.Match[str]) -> str:
    return chr(0x2400 + ord(control[0])) if control[0] < " " else "\ufffd"
