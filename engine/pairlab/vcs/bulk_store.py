"""A store that gives the same answers as any other, without a new git process for each small question."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import re
import shutil
import subprocess
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path

from pairlab.vcs.git import start_git
from pairlab.vcs.objects import CHANGES, Entry
from pairlab.vcs.store import Store, write_object
from pairlab.vcs.tree_editor import edit_tree

_FILES = ("100644", "100755")
# git has its own rules for other names, and refuses some.
_PLAIN_NAME = re.compile(r"\w[\w.+-]*", re.ASCII)
_UNIQUE = uuid.uuid4().hex.encode()
_END = b"end of answer %s\n" % _UNIQUE
_ENTRIES: dict[str, dict[str, Entry]] = {}
"""Of the trees that came from repositories, since many stores start from each."""


class BulkStore(Store):
    """For one thread, which must close it. Anything unusual is left to `Store`, and so are errors."""

    def __init__(self, folder: Path, commits: Path) -> None:
        """`commits` is a folder in which stores share what they have copied out of repositories."""
        (folder / "pack").mkdir(parents=True)
        super().__init__(folder)
        self._commits = commits
        self._bases: dict[str, Path] = {}
        self._wrappers: dict[str, str] = {}
        self._running: dict[tuple[str, ...], subprocess.Popen[bytes]] = {}
        self._objects: dict[tuple[str, str], bytes] = {}

    def close(self) -> None:
        while self._running:
            with contextlib.suppress(BrokenPipeError), self._running.popitem()[1] as git:
                git.kill()
        self._objects.clear()
        while self._wrappers:
            name = self._wrappers.popitem()[1]
            (self.folder / name[:2] / name[2:]).unlink()

    def add_commit(self, git_dir: Path, commit: str) -> str:
        shared = self._commits / hashlib.sha256(ascii((git_dir, commit)).encode()).hexdigest()
        if not shared.exists():
            own = Store.create(self._commits / uuid.uuid4().hex)
            (own.folder / "tree").write_text(tree := own.add_commit(git_dir, commit))
            own.git("read-tree", tree, index=own.folder / "index")
            # Another process may have got there first.
            with contextlib.suppress(OSError):
                own.folder.rename(shared)
        shutil.copytree(shared / "pack", self.folder / "pack", dirs_exist_ok=True)
        self._bases[tree := (shared / "tree").read_text()] = shared
        return tree

    def entries(self, tree: str) -> dict[str, Entry]:
        if tree not in self._bases:
            return super().entries(tree)
        if tree not in _ENTRIES:
            _ENTRIES[tree] = super().entries(tree)
        return dict(_ENTRIES[tree])

    @contextlib.contextmanager
    def index_of(self, tree: str | None) -> Iterator[Path]:
        kept = self._bases.get(tree or "")
        with super().index_of(None if kept else tree) as index:
            if kept:
                shutil.copyfile(kept / "index", index)
            yield index

    def blob(self, name: str) -> bytes:
        content = self._read("blob", name)
        return super().blob(name) if content is None else content

    def add_blob(self, content: bytes) -> str:
        return self._write("blob", content)

    def with_entries(self, tree: str, entries: Mapping[str, Entry | None]) -> str:
        is_plain = all(
            entry and entry.mode in _FILES and all(map(_PLAIN_NAME.fullmatch, path.split("/")))
            for path, entry in entries.items()
        )
        if not is_plain:
            return super().with_entries(tree, entries)
        return edit_tree(tree, entries, self._tree_body, functools.partial(self._write, "tree"))

    def changes(self, old: str, new: str) -> bytes:
        output = self._compare(old, new, *CHANGES)
        return super().changes(old, new) if output is None else output

    def compare_blobs(self, old: str, new: str, context: int) -> bytes:
        output = self._compare(self._wrap(old), self._wrap(new), "--histogram", f"-U{context}")
        return super().compare_blobs(old, new, context) if output is None else output

    def _wrap(self, blob: str) -> str:
        """A git that stays compares only trees, so a blob is put in one until the store is closed."""
        if blob not in self._wrappers:
            body = b"100644 %s\0%s" % (_UNIQUE, bytes.fromhex(blob))
            self._wrappers[blob] = write_object(self.folder, "tree", body)
        return self._wrappers[blob]

    def _tree_body(self, tree: str) -> bytes:
        body = self._read("tree", tree)
        return self.git("cat-file", "tree", tree).stdout if body is None else body

    def _write(self, kind: str, body: bytes) -> str:
        name = write_object(self.folder, kind, body)
        self._objects[kind, name] = body
        return name

    def _read(self, kind: str, name: str) -> bytes | None:
        if (kind, name) not in self._objects:
            answer = self._ask(("cat-file", "--batch"), f"{name}\n".encode(), _END[:-1] + b" missing\n")
            header, _, body = answer.partition(b"\n")
            if not header.startswith(f"{name} {kind} ".encode()):
                return None
            self._objects[kind, name] = body[:-1]
        return self._objects[kind, name]

    def _compare(self, old: str, new: str, *flags: str) -> bytes | None:
        question = f"{old} {new}\n".encode()
        answer = self._ask(("diff-tree", "--stdin", *flags), question, _END)
        return answer.removeprefix(question) if answer.startswith(question) else None

    def _ask(self, command: tuple[str, ...], question: bytes, echo: bytes) -> bytes:
        """Nothing if git has died. It repeats a line that names no object, which marks the answer's end."""
        if command not in self._running:
            self._running[command] = start_git(*command, variables=self._variables())
        git, answer = self._running[command], bytearray()
        assert git.stdin and git.stdout
        with contextlib.suppress(BrokenPipeError):
            os.write(git.stdin.fileno(), question + _END)
            while piece := os.read(git.stdout.fileno(), 1 << 16):
                answer += piece
                if answer.endswith(echo):
                    return bytes(answer[: -len(echo)])
        return b""
