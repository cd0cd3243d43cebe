"""A file's text as `view` shows it, and changes to that text which keep what it does not show.

A seat cannot see carriage returns, a byte order mark, the last line's ending, the far end of a long line or
bytes that are not UTF-8. If its changes lost them, untouched lines would conflict with a partner's work.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from pairlab.errors import PairlabError
from pairlab.vcs.git import GitError
from pairlab.vcs.store import Entry, Store

_LONGEST_LINE = 500
_BOM = "\ufeff"
_UNREADABLE = "\ufffd"
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_WORD = re.compile("[\\w\ufffd\udc80-\udcff]+")


class EditRefused(PairlabError):
    pass


class _Line(NamedTuple):
    text: str
    ending: str


def is_binary(content: bytes) -> bool:
    return b"\0" in content[:8000]


def shown_lines(content: bytes) -> list[str]:
    return _shown(_decode(content)).replace("\r\n", "\n").removesuffix("\n").split("\n")


def clipped_line(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]} [line cut]"


def replace_once(content: bytes, old: bytes, new: bytes) -> tuple[bytes, int]:
    """The content with its one `old` replaced, and the line on which that began."""
    if not old:
        raise EditRefused("`old` is empty. To make a new file, use write.")
    if b"\r" in old and (start := content.find(old)) >= 0 and start == content.rfind(old):
        # A seat that sends carriage returns has seen them.
        return content[:start] + new + content[start + len(old) :], content.count(b"\n", 0, start) + 1
    lines = _split(_decode(content))
    text, wanted = "\n".join(line.text for line in lines), _decode(old).replace("\r\n", "\n")
    shown = _shown(text)
    start = shown.find(wanted)
    if start < 0:
        raise EditRefused("`old` does not occur in the file. View it and copy the text exactly.")
    if start != shown.rfind(wanted):
        raise EditRefused("`old` occurs more than once in the file. Give more of the lines around it.")
    end = start + len(wanted)
    first, last = text.count("\n", 0, start), text.count("\n", 0, end)
    head, tail = text[:start].rpartition("\n")[2], text[end:].partition("\n")[0]
    replacement = _with_stray_bytes(_decode(new), text[start:end], text)
    changed = _split(head + replacement + tail)
    if b"\r\n" not in new:
        before = lines[first - 1].ending if first else "\n"
        changed = _with_endings(changed, lines[first : last + 1], before)
    changed[-1] = _Line(changed[-1].text, lines[last].ending)
    return _join([*lines[:first], *changed, *lines[last + 1 :]]), first + 1


def rewritten(content: bytes, sent: bytes) -> bytes:
    """What a file that held `content` becomes when a seat sends the whole of its text."""
    if not content or not sent or is_binary(content):
        return sent
    old_text, new_text = _decode(content), _decode(sent)
    bom = _BOM if old_text.startswith(_BOM) or new_text.startswith(_BOM) else ""
    old, new = (_without_empty_end(_split(text.removeprefix(_BOM))) for text in (old_text, new_text))
    if not old or not new:
        return sent
    partners = _partners(new, old)
    for number, line in enumerate(new):
        if number in partners:
            new[number] = _Line(old[partners[number]].text, line.ending)
        else:
            new[number] = _Line(_with_stray_bytes(_uncut(line.text, old), old_text), line.ending)
    is_ended = bool((old if partners.get(len(new) - 1) == len(old) - 1 else new)[-1].ending)
    if b"\r\n" not in sent:
        new = _with_endings(new, old, "\n")
        new[-1] = _Line(new[-1].text, new[-1].ending if is_ended else "")
    return bom.encode() + _join(new)


def content_after(content: bytes, args: Mapping[str, object]) -> bytes:
    """What an `edit` or a `write` with these arguments makes of a file. Only agents have `replace_all`."""
    match args:
        case {"old": str(old), "new": str(new), "replace_all": True}:
            wanted = old.encode(errors="replace")
            if wanted not in content or (content and not wanted):
                raise EditRefused("`old` does not occur in the file.")
            return content.replace(wanted, new.encode(errors="replace"))
        case {"old": str(old), "new": str(new)}:
            return replace_once(content, old.encode(errors="replace"), new.encode(errors="replace"))[0]
        case {"content": str(whole)}:
            return rewritten(content, whole.encode(errors="replace"))
    raise EditRefused("The call gives no text.")


def tree_with_edit(store: Store, tree: str, path: str, old: bytes, new: bytes) -> str:
    """The tree with the one `old` of a file replaced. With no `old`, the file is added."""
    entry = store.entries(tree).get(path)
    if entry is None and not old:
        return tree_with_file(store, tree, path, new)
    if entry is None or not entry.is_plain_file:
        raise EditRefused(f"there is no plain file {path}. Leave `old` empty to add one.")
    if not old:
        raise EditRefused(f"{path} exists. Give the `old` text to replace.")
    content, _ = replace_once(store.blob(entry.object), old, new)
    return tree_with_file(store, tree, path, content)


def tree_with_file(store: Store, tree: str, path: str, content: bytes) -> str:
    """As writing it in a workspace would leave the tree: a file keeps its mode, and displaces nothing."""
    entries = store.entries(tree)
    if any(path.startswith(f"{other}/") or other.startswith(f"{path}/") for other in entries):
        raise EditRefused(f"another file or folder is in the way of {path}.")
    mode = entries[path].mode if path in entries else "100644"
    try:
        return store.with_entries(tree, {path: Entry(mode, store.add_blob(content))})
    except GitError:
        raise EditRefused(f"git cannot hold a file named {path}.") from None


def _decode(content: bytes) -> str:
    return content.decode(errors="surrogateescape")


def _shown(text: str) -> str:
    return _STRAY_BYTE.sub(_UNREADABLE, text)


def _split(text: str) -> list[_Line]:
    """The last line has no ending, and may be empty."""
    *ended, last = text.split("\n")
    lines = [_Line(line[:-1], "\r\n") if line.endswith("\r") else _Line(line, "\n") for line in ended]
    return [*lines, _Line(last, "")]


def _without_empty_end(lines: list[_Line]) -> list[_Line]:
    return lines if lines[-1].text else lines[:-1]


def _join(lines: list[_Line]) -> bytes:
    return "".join(line.text + line.ending for line in lines).encode(errors="surrogateescape")


def _partners(new: list[_Line], old: list[_Line]) -> dict[int, int]:
    """For each new line that is unchanged, the old line that it is."""
    from rapidfuzz.distance import Indel

    numbers: dict[str, int] = {}
    new_keys, old_keys = (
        [numbers.setdefault(_shown(line.text), len(numbers)) for line in lines] for lines in (new, old)
    )
    return {
        block.src_start + step: block.dest_start + step
        for block in Indel.opcodes(new_keys, old_keys)
        if block.tag == "equal"
        for step in range(block.src_end - block.src_start)
    }


def _with_endings(new: list[_Line], old: list[_Line], ending: str) -> list[_Line]:
    """An unchanged line keeps its ending. Another takes that of the line it replaces, or the one before."""
    partners = _partners(new, old)
    unchanged = set(partners.values())
    ending = old[0].ending or ending
    lines, following = [], 0
    for number, line in enumerate(new):
        if number in partners or (following < len(old) and following not in unchanged):
            source = partners.get(number, following)
            ending, following = old[source].ending or ending, source + 1
        lines.append(_Line(line.text, ending))
    return lines


def _uncut(text: str, old: list[_Line]) -> str:
    """The whole of a long line that was copied as `view` cut it."""
    if len(text) <= _LONGEST_LINE or clipped_line(text) != text:
        return text
    whole = {line.text for line in old if clipped_line(_shown(line.text)) == text}
    if len(whole) != 1:
        raise EditRefused("A line ends in [line cut], so the rest of it would be lost. Use edit.")
    return whole.pop()


def _with_stray_bytes(text: str, *sources: str) -> str:
    """Put back the bytes that U+FFFD stands for, from the same word in the first source that has it."""
    if _UNREADABLE not in text or not any(_STRAY_BYTE.search(source) for source in sources):
        return text

    def restored(word: re.Match[str]) -> str:
        if _UNREADABLE not in word[0]:
            return word[0]
        for source in sources:
            if len(same := {found for found in _WORD.findall(source) if _shown(found) == word[0]}) == 1:
                return str(same.pop())
        raise EditRefused(
            f"The file is not all UTF-8, and it is not clear which bytes {word[0]} stands for."
            " Edit around that word, or use bash."
        )

    return _WORD.sub(restored, text)
