"""The one place where outside text is made safe for a terminal. Nothing is ever parsed as markup."""

from __future__ import annotations

import re

LONGEST_LINE = 1000

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;:]{0,64}m")
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u200b-\u200f\u2028-\u202e\u2060-\u206f\ud800-\udfff"
    "\ufe00-\ufe0f\ufeff\ufff9-\ufffb\U0001f3fb-\U0001f3ff\U000e0000-\U000e01ef]"
)
# Terminals disagree about the width of emoji that are joined, tinted or restyled.
_EMOJI_MODIFIER = re.compile("[\u200d\ufe00-\ufe0f\U0001f3fb-\U0001f3ff]")


def clean(text: str) -> str:
    """The text without colour codes or tabs, and with a visible stand-in for every other control."""
    text = _COLOUR_CODE.sub("", text).replace("\r\n", "\n")
    return _UNSAFE.sub(_stand_in, text).expandtabs(4)


def clean_line(text: str, limit: int = LONGEST_LINE) -> str:
    """One line of at most `limit` characters, with its indentation."""
    line = clean(text[: limit * 4].removesuffix("\r")).replace("\n", "↵")
    return line if len(line) <= limit and len(text) <= limit * 4 else line[: limit - 1] + "…"


def squeeze(text: str, limit: int = 300) -> str:
    """The start of any text as one line, with each run of white space as one space."""
    return clean_line(" ".join(text[: limit * 8].split()), limit)


def last_lines(text: str, count: int) -> list[str]:
    """The last lines of a command's output that are not blank, as a terminal would have left them."""
    lines = (line.rstrip().rpartition("\r")[2] for line in text[-4 * LONGEST_LINE :].split("\n"))
    return [clean_line(line) for line in [line for line in lines if line][-count:]]


def _stand_in(match: re.Match[str]) -> str:
    character = match[0]
    if character < " ":
        return chr(0x2400 + ord(character))
    return "" if _EMOJI_MODIFIER.match(character) else "\ufffd"
