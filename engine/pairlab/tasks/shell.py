"""Splits a shell script into its outermost statements. Nothing here runs it."""

from __future__ import annotations

import re

MAX_BYTES = 64 * 1024
"""Of a script or a Dockerfile. CooperBench's longest has under 4 KB."""

_QUOTED_OR_COMMENT = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?P<comment>(?:^|(?<!\s)\s+)\#.*)""")
_COMMAND_START = r"(?:^|[;&|]|\b(?:then|do|else)\b)\s*"
_OPENS = re.compile(_COMMAND_START + r"(?:if|for|while|until|case)\b|(?:^|[\s)])\{(?=\s|$)")
_CLOSES = re.compile(r"(?:^|;)\s*(?:(?:fi|done|esac)\b|\})")
_KEYWORDS = re.compile(r"^(?:(?:if|then|elif|else|do|!)\s+)+")


def plain_lines(script: str) -> list[str]:
    """The lines without comments and blanks, each continued line joined to its start."""
    kept = "\n".join(line for line in script.split("\n") if not re.fullmatch(r"\s*(#.*)?", line))
    joined = re.sub(r"(?:(?<![ \t])[ \t]+)?\\[ \t]*\n\s*|(?<=&&|\|\|)[ \t]*\n\s*", " ", kept)
    lines = (
        _QUOTED_OR_COMMENT.sub(lambda found: "" if found["comment"] else found[0], line).rstrip()
        for line in joined.split("\n")
    )
    return [line for line in lines if line]


def unquoted(text: str) -> str:
    """The text with all that is quoted blanked out, so that no message is taken for a command."""
    return "\n".join(
        _QUOTED_OR_COMMENT.sub(lambda found: "_" * len(found[0]), line) for line in text.split("\n")
    )


def statements(script: str) -> list[str]:
    """An `if`, a loop or a function is one statement, with all of its lines."""
    found: list[str] = []
    depth = 0
    for line in plain_lines(script):
        if depth:
            found[-1] += f"\n{line}"
        else:
            found.append(line.strip())
        code = unquoted(line)
        depth = max(0, depth + len(_OPENS.findall(code)) - len(_CLOSES.findall(code)))
    return found


def chained(line: str) -> list[str]:
    """The commands of `a && b || c && d`: a, then `b || c`, then d."""
    cuts = [found.start() for found in re.finditer("&&", unquoted(line))]
    starts, ends = [0, *(cut + 2 for cut in cuts)], [*cuts, len(line)]
    return [line[start:end].strip() for start, end in zip(starts, ends, strict=True)]


def simple_commands(statement: str) -> list[str]:
    """The commands in it, however deep, without the words and brackets that join them. `a || b` is one."""
    pieces = re.finditer(r"(?:[<>]&|&>|\$\{\w+\}|[^;&(){}\n])+", unquoted(statement))
    return [_KEYWORDS.sub("", statement[piece.start() : piece.end()].strip()) for piece in pieces]
