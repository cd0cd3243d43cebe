"""Reads the README and the manual: their blocks, commands, code spans, links and headings."""

import re
import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
SHELLS = ("sh", "bash", "shell", "console")


@dataclass(frozen=True)
class Block:
    language: str
    text: str

    @property
    def file_name(self):
        """A block that starts with a comment such as `# my.toml` is that file."""
        found = re.match(r"# ([\w./-]+\.(?:toml|py))\n", self.text)
        return found[1] if found else None

    @property
    def commands(self):
        if self.language not in SHELLS:
            return []
        lines = self.text.replace("\\\n", " ").splitlines()
        if self.language == "console":
            lines = [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
        bare = (re.sub(r"(^|\s)#.*", "", line) for line in lines)
        return [part.strip() for line in bare for part in line.split(" && ") if part.strip()]


@dataclass(frozen=True)
class Page:
    path: Path

    def __str__(self):
        return self.path.relative_to(ROOT).as_posix()

    @cached_property
    def text(self):
        return self.path.read_text()

    @cached_property
    def _tokens(self):
        return MarkdownIt("commonmark").enable("table").parse(self.text)

    @property
    def _inline(self):
        return [child for token in self._tokens for child in token.children or ()]

    @property
    def blocks(self):
        return [Block(token.info.strip(), token.content) for token in self._tokens if token.type == "fence"]

    @property
    def commands(self):
        return [command for block in self.blocks for command in block.commands]

    @property
    def spans(self):
        return [token.content for token in self._inline if token.type == "code_inline"]

    @property
    def links(self):
        targets = (token.attrs.get("href") or token.attrs.get("src") for token in self._inline)
        return [target for target in targets if target and "://" not in target]

    @property
    def anchors(self):
        """As GitHub makes them from the headings."""
        pairs = zip(self._tokens, self._tokens[1:], strict=False)
        titles = [inline.content for token, inline in pairs if token.type == "heading_open"]
        return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


PAGES = [Page(path) for path in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))]


def arguments_of(command):
    """What follows `pairlab`, or None for another program."""
    found = re.fullmatch(r"(?:exec |\w+=\S+ )*(?:\S*/)?pairlab( .*)?", command)
    return shlex.split(found[1] or "") if found else None
