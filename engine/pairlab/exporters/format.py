"""The interface of an export format, and writing an export's files, all of them or none."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from pairlab.errors import InputError
from pairlab.exporters.session import ExportSession
from pairlab.record.log import LOG_NAME, STORE_NAME, is_session


@dataclass(frozen=True)
class Rendered:
    path: Path
    """The file or folder that holds this session."""
    files: Mapping[Path, bytes | None]
    """None for a file that must not be there, such as the verdict of a session that has none."""
    notes: Sequence[str] = ()
    """What the format could not express of this session."""


class Format(ABC):
    """One is made for each export, and is given its sessions one at a time."""

    suffix: ClassVar[str] = ""
    """The ending of a format that is one file for each session. The others are folders."""

    def __init__(self, out: Path, *, several: bool, as_folder: bool) -> None:
        self.out = out
        self._is_shared = several or bool(self.suffix and (as_folder or out.is_dir()))
        self._taken: set[str] = set()

    @abstractmethod
    def render(self, session: ExportSession) -> Rendered: ...

    def place(self, session: ExportSession) -> Path:
        """`out` itself, or a path in it that no other session of this export has."""
        if not self._is_shared:
            return self.out
        name, copy = session.slug, 1
        while name in self._taken:
            copy += 1
            name = f"{session.slug}-{copy}"
        self._taken.add(name)
        return self.out / f"{name}{self.suffix}"


def json_file(value: object) -> bytes:
    """ASCII, in which control codes are inert."""
    return f"{json.dumps(value, indent=2)}\n".encode()


class PendingFiles:
    """Files wait in a hidden folder on the same disk, so that putting one in place is a rename."""

    def __init__(self, folder: Path, *, force: bool) -> None:
        self._folder = folder
        self._force = force
        self._waiting: dict[Path, Path | None] = {}

    def add(self, path: Path, content: bytes | None) -> None:
        """With no content, the path is to be left empty."""
        self._check(path)
        self._waiting[path] = None
        if content is not None:
            self._waiting[path] = waiting = self._folder / f"new-{len(self._waiting)}"
            waiting.write_bytes(content)

    def publish(self) -> None:
        with contextlib.ExitStack() as undo:
            for number, (path, waiting) in enumerate(self._waiting.items()):
                self._check(path)
                if path.exists():
                    replaced = path.rename(self._folder / f"old-{number}")
                    undo.callback(replaced.replace, path)
                if waiting:
                    for parent in reversed([parent for parent in path.parents if not parent.exists()]):
                        parent.mkdir()
                        undo.callback(parent.rmdir)
                    waiting.rename(path)
                    undo.callback(path.unlink)
            undo.pop_all()

    def _check(self, path: Path) -> None:
        nearest = next(parent for parent in path.parents if os.path.lexists(parent))
        if not nearest.is_dir():
            raise InputError(f"{nearest} is not a folder, and this export needs one; give --out another path")
        real = path.resolve()
        for part in (real, *real.parents):
            if part.name in (LOG_NAME, STORE_NAME) and is_session(part.parent):
                raise InputError(f"{path} is part of a session's record; give --out another path")
        if path.is_symlink() or (path.exists() and not path.is_file()):
            raise InputError(f"{path} is there already and is not a plain file; give --out another path")
        if path.exists() and not self._force:
            raise InputError(f"{path} is there already; give --out another path, or replace it with --force")


@contextlib.contextmanager
def all_or_nothing(out: Path, *, force: bool) -> Iterator[PendingFiles]:
    """Collects files at or under `out`, and puts them in place unless the block raises."""
    try:
        nearest = next(folder for folder in (out, *out.parents) if folder.is_dir())
        folder = Path(tempfile.mkdtemp(dir=nearest, prefix=".pairlab-export-"))
    except OSError as error:
        raise InputError(f"{out} cannot be written ({error.strerror}); give --out another path") from None
    try:
        draft = PendingFiles(folder, force=force)
        yield draft
        draft.publish()
    except OSError as error:
        raise InputError(f"nothing was written to {out}: {error}") from None
    finally:
        shutil.rmtree(folder, ignore_errors=True)
