"""Listings kept in the cache folder, so that a log is read again only when it has changed."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import tempfile
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from pairlab.collector import collector_paused
from pairlab.config import cache_folder
from pairlab.launch.listing import Listing

Kept = TypeVar("Kept")
Stamp = tuple[int, int, int, int]
Index = dict[str, tuple[Stamp, Listing]]
"""By the path of each session's folder."""


def stamp_of(log: os.stat_result) -> Stamp:
    return (log.st_dev, log.st_ino, log.st_size, log.st_mtime_ns)


def index_file(root: Path) -> Path:
    return cache_folder() / "library" / f"{hashlib.sha256(os.fsencode(root)).hexdigest()[:16]}.index"


def load_index(root: Path) -> Index:
    """One that is missing, damaged or from another version is empty."""
    return load_sealed(index_file(root), Index, str(list(Listing.model_fields))) or {}


def save_index(root: Path, index: Mapping[str, tuple[Stamp, Listing]]) -> None:
    fields = {folder: (stamp, listing.model_dump()) for folder, (stamp, listing) in index.items()}
    save_sealed(index_file(root), fields, str(list(Listing.model_fields)))


def load_sealed(path: Path, shape: type[Kept], maker: str) -> Kept | None:
    """None unless this version saved it whole, with the same `maker`."""
    try:
        seal, _, body = path.read_bytes().partition(b"\n")
        if seal != _seal(body, maker):
            return None
        with collector_paused():
            return TypeAdapter(shape).validate_python(json.loads(body))
    except (OSError, ValueError):
        return None


def save_sealed(path: Path, fields: object, maker: str) -> None:
    """A cache that cannot be written only makes the next reading slower."""
    body = json.dumps(fields, separators=(",", ":"), default=str).encode()
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_bytes(_seal(body, maker) + b"\n" + body)
            draft.replace(path)


def _seal(body: bytes, maker: str) -> bytes:
    return hashlib.sha256(f"{version('pairlab')} {maker}".encode() + body).hexdigest().encode()
