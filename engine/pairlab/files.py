"""Reads the files that people type, writes files atomically, and locks them."""

from __future__ import annotations

import codecs
import contextlib
import os
import re
import tomllib
from pathlib import Path
from typing import Any

from pairlab.errors import InputError

MAX_BYTES = 32 * 1024 * 1024
MAX_TOML_BYTES = 1024 * 1024
DEEPEST = 100
_LONGEST_NAME = 255
_LONGEST_PATH = 4000
# tomllib takes time and memory by the square of a dotted key's length: gigabytes for a line of 100 KB.
_DEEP_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{DEEPEST}}}""")
_TOML_FIXES = {
    "\u201c\u201d\u2018\u2019": "use straight quotes",
    "\u00a0": "retype the no-break space on that line",
    "\\": "write a path with /, or in 'single quotes'",
    "`": "remove the Markdown fence",
}


def typed_path(text: str | Path) -> Path:
    """A path as a person typed it, with a leading ~ or ~user expanded."""
    names = str(text).encode(errors="replace").split(os.sep.encode())
    if "\0" in str(text) or max(map(len, names)) > _LONGEST_NAME or sum(map(len, names)) > _LONGEST_PATH:
        raise InputError(f"{str(text)[:60]!r} is too long for a path, or holds a NUL; check it")
    try:
        return Path(text).expanduser()
    except RuntimeError:
        start = Path(text).parts[0]
        raise InputError(
            f"{text} starts with {start}, which is no one's home folder; check the path"
        ) from None


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    """A file's bytes, or an InputError that says why it cannot be read."""
    try:
        with path.open("rb") as file:
            # Asking for the limit at once would set aside that much memory for a file of any size.
            content = file.read(min(limit, os.fstat(file.fileno()).st_size) + 1)
            if len(content) <= limit and file.peek(1):
                content += file.read(limit + 1 - len(content))
    except FileNotFoundError:
        is_example = path.parent.parent.name == "examples" and not path.parent.parent.exists()
        fix = "examples/ is in a clone of pairlab, so run this there" if is_example else "check the path"
        raise InputError(f"{path} does not exist; {fix}") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder; name a file") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    if len(content) > limit:
        size = f"{limit >> 20} MB" if limit >> 20 else f"{limit >> 10} KB"
        raise InputError(f"{path} is larger than {size}, the most that pairlab reads")
    return content


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """A file's text with LF line ends, from UTF-8, UTF-16 or Windows-1252, with or without a BOM."""
    content = read_bytes(path, limit)
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-16",) if is_wide else ("utf-8-sig", "cp1252"):
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.replace("\r\n", "\n").replace("\r", "\n")
    raise InputError(f"{path} is not text; save it as UTF-8")


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_TOML_BYTES)
    try:
        fields = parse_toml(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}{_toml_fix(text, str(error))}") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to read") from None
    except ValueError:
        raise InputError(f"{path} holds a number of thousands of digits; correct it") from None
    _check_values(path, "", fields, 0)
    return fields


def check_format(path: Path, fields: dict[str, Any], known: int) -> None:
    """Call this first, or a later format's new keys are reported as slips. It takes any spelling."""
    for value in (value for key, value in fields.items() if key.strip().lower() == "format"):
        with contextlib.suppress(TypeError, ValueError):
            if (number := float(value)) > known:
                raise InputError(f"{path} is in format {number:g}; upgrade pairlab to read it")


def parse_toml(text: str) -> dict[str, Any]:
    """As `tomllib.loads`, in time and memory that grow only as the text does."""
    if _DEEP_KEY.search(text):
        raise RecursionError("a key has too many parts")
    return tomllib.loads(text)


def _check_values(path: Path, key: str, value: object, depth: int) -> None:
    """tomllib lets through what no path, command or count can hold."""
    if depth > DEEPEST:
        raise InputError(f"{path} is nested too deeply to read")
    match value:
        case dict():
            for name, inner in value.items():
                _check_values(path, name, inner, depth + 1)
        case list():
            for inner in value:
                _check_values(path, key, inner, depth + 1)
        case int() if value.bit_length() > 63:
            raise InputError(f"{path}: {key} is too large a number; correct it")
        case str() if "\0" in value:
            raise InputError(f"{path}: {key} holds a NUL character; remove it")


def _toml_fix(text: str, error: str) -> str:
    """For the slips that are hard to see."""
    place = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(place[1]) - 1] if place else ""
    return next((f"; {fix}" for signs, fix in _TOML_FIXES.items() if set(signs) & set(line)), "")
