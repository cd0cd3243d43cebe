"""A JSON file beside a session's log: replaced whole under a lock, and never reached through a link."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pairlab.errors import InputError
from pairlab.files import try_locked, write_atomic

LOCK_SECONDS = 5.0


@dataclass(frozen=True)
class SideFile:
    path: Path
    format: int
    max_bytes: int

    def read(self) -> dict[str, Any]:
        """A file that is not there holds its format alone."""
        content = self._bytes()
        if content is None:
            return {"format": self.format}
        try:
            fields: dict[str, Any] = json.loads(content)
            is_later = fields["format"] > self.format
        except (ValueError, TypeError, KeyError, RecursionError):
            raise self.damaged() from None
        if is_later:
            raise InputError(f"{self.path} is in format {fields['format']}; upgrade pairlab to use it")
        return fields

    @contextlib.contextmanager
    def changing(self) -> Iterator[dict[str, Any]]:
        """The fields as they are now, which are written back when the block ends."""
        try:
            # On the folder, since the file is replaced and the log's lock is the runner's.
            with try_locked(self.path.parent, timeout=LOCK_SECONDS) as is_held:
                if not is_held:
                    raise InputError(f"another program is writing {self.path}; try again")
                fields = self.read()
                yield fields
                content = f"{json.dumps(fields, indent=2)}\n".encode()
                self._check_size(len(content))
                write_atomic(self.path, content, sync=True)
        except OSError as error:
            fix = "; copy the session to a folder of your own" if error.errno != errno.ENOSPC else ""
            raise InputError(f"{self.path} cannot be written: {error.strerror}{fix}") from None

    def damaged(self) -> InputError:
        return InputError(f"{self.path} is damaged, and is left as it is; fix it or move it")

    def _bytes(self) -> bytes | None:
        not_a_file = InputError(f"{self.path} is a link or not a plain file; move it")
        try:
            # Without O_NONBLOCK, a named pipe would wait for a writer.
            descriptor = os.open(self.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except FileNotFoundError:
            return None
        except OSError as error:
            if error.errno == errno.ELOOP:
                raise not_a_file from None
            raise InputError(f"{self.path} cannot be read: {error.strerror}") from None
        found = os.fstat(descriptor)
        if not stat.S_ISREG(found.st_mode):
            os.close(descriptor)
            raise not_a_file
        with os.fdopen(descriptor, "rb") as file:
            self._check_size(found.st_size)
            return file.read()

    def _check_size(self, size: int) -> None:
        if size > self.max_bytes:
            raise InputError(f"{self.path} may hold at most {self.max_bytes >> 20} MB; move it")
