"""Reads and writes a workspace's files from the host, never following a link out of it."""

from __future__ import annotations

import contextlib
import errno
import os
import secrets
import stat
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from pairlab.errors import PairlabError
from pairlab.vcs.snapshots import MAX_FILE_BYTES, PATH_LIMIT, clipped_path, is_too_long

_MOST_LINKS = 40


class FileRefused(PairlabError):
    """The message is for the seat, and names no host path."""


class NoSuchFile(FileRefused):
    pass


class WorkspaceFiles:
    def __init__(
        self, workspace: Path, inner_workspace: str, before_change: Callable[[], None] = lambda: None
    ) -> None:
        """`before_change` may raise FileRefused."""
        self._before_change = before_change
        self.root = workspace
        self._inner = PurePosixPath(inner_workspace)

    def resolve(self, path: str, *, follow_last: bool = True) -> str:
        """The path relative to the workspace, with links followed as they would be inside the sandbox."""
        with self._explained(path):
            done: list[str] = []
            pending = self._parts(path, path)
            links = 0
            while pending:
                part = pending.pop(0)
                here = self.root.joinpath(*done, part)
                if part == "..":
                    if not done:
                        raise self._outside(path)
                    done.pop()
                elif here.is_symlink() and (pending or follow_last):
                    links += 1
                    if links > _MOST_LINKS:
                        raise FileRefused(f"{path} is a loop of links.")
                    target = str(here.readlink())
                    done = [] if target.startswith("/") else done
                    pending = [*self._parts(target, path), *pending]
                else:
                    done.append(part)
                    self._check_length("/".join(done), path)
            return "/".join(done) or "."

    def listing(self, path: str) -> list[str] | None:
        """The names in a folder, with a slash after each folder. None if the path is not a folder."""
        resolved = self.resolve(path)
        with self._explained(path):
            if not (self.root / resolved).is_dir():
                return None
            with self._parent(f"{resolved}/name") as (folder, _), os.scandir(folder) as found:
                names = (entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in found)
                return sorted(name for name in names if name != ".git/")

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        with self._explained(path), self._parent(self.resolve(path)) as (folder, name):
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            try:
                found = os.fstat(descriptor)
                if not stat.S_ISREG(found.st_mode):
                    raise FileRefused(f"{path} is not a plain file.")
                if found.st_size > limit:
                    raise FileRefused(f"{path} is over {limit >> 20} MB.")
                with os.fdopen(descriptor, "rb", closefd=False) as file:
                    return file.read(found.st_size)
            finally:
                os.close(descriptor)

    def write(self, path: str, content: bytes, limit: int = MAX_FILE_BYTES) -> None:
        """Replace a file in one step, keeping its mode, so that a crash cannot leave half of it."""
        self._before_change()
        if len(content) > limit:
            raise FileRefused(f"{path} would be over {limit >> 20} MB.")
        with self._explained(path), self._parent(self.resolve(path), create=True) as (folder, name):
            mode = 0o644
            with contextlib.suppress(FileNotFoundError):
                found = os.stat(name, dir_fd=folder, follow_symlinks=False)
                if not stat.S_ISREG(found.st_mode):
                    raise FileRefused(f"{path} is not a plain file.")
                mode = stat.S_IMODE(found.st_mode) & 0o777
            draft = f".pairlab-{secrets.token_hex(4)}"
            descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, dir_fd=folder)
            try:
                with os.fdopen(descriptor, "wb") as file:
                    os.fchmod(descriptor, mode)
                    file.write(content)
                os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
            except OSError:
                os.unlink(draft, dir_fd=folder)
                raise

    def move(self, path: str, to: str) -> None:
        self._before_change()
        source, target = self.resolve(path, follow_last=False), self.resolve(to, follow_last=False)
        if os.path.lexists(self.root / target):
            raise FileRefused(f"{to} already exists.")
        with self._explained(path), self._parent(source) as (old_folder, old_name):
            os.stat(old_name, dir_fd=old_folder, follow_symlinks=False)
            with self._parent(target, create=True) as (new_folder, new_name):
                os.rename(old_name, new_name, src_dir_fd=old_folder, dst_dir_fd=new_folder)

    def delete(self, path: str) -> None:
        self._before_change()
        with self._explained(path), self._parent(self.resolve(path, follow_last=False)) as (folder, name):
            os.unlink(name, dir_fd=folder)

    def _parts(self, text: str, asked: str) -> list[str]:
        self._check_length(text.removeprefix(f"{self._inner}/"), asked)
        path = PurePosixPath(text)
        if path.is_absolute() and not path.is_relative_to(self._inner):
            raise self._outside(asked)
        return list((path.relative_to(self._inner) if path.is_absolute() else path).parts)

    @staticmethod
    def _check_length(path: str, asked: str) -> None:
        if is_too_long(path):
            raise FileRefused(f"{clipped_path(asked)} is too long: {PATH_LIMIT}.")

    @staticmethod
    def _outside(path: str) -> FileRefused:
        return FileRefused(f"{path} leads outside the workspace.")

    @contextlib.contextmanager
    def _parent(self, resolved: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
        """Open each folder in turn, so that a link made since `resolve` is refused and not followed."""
        *folders, name = resolved.split("/")
        descriptor = os.open(self.root, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for folder in folders:
                if create:
                    with contextlib.suppress(FileExistsError):
                        os.mkdir(folder, dir_fd=descriptor)
                inner = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=descriptor)
                os.close(descriptor)
                descriptor = inner
            yield descriptor, name
        finally:
            os.close(descriptor)

    @staticmethod
    @contextlib.contextmanager
    def _explained(path: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise NoSuchFile(f"{path} does not exist.") from None
        except OSError as error:
            if error.errno == errno.ENXIO:
                raise FileRefused(f"{path} is not a plain file.") from None
            raise FileRefused(f"{path}: {error.strerror}.") from None
        except ValueError:
            raise FileRefused(f"{clipped_path(path)!r} is not a valid path.") from None
