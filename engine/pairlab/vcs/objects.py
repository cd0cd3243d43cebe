"""Reads and writes the blobs and trees in a folder of git objects."""

from __future__ import annotations

import contextlib
import os
import subprocess
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pairlab.scratch import brief_folder, private_folder
from pairlab.vcs.git import TIME_LIMIT, run_git, split_paths, write_skeleton

NO_OBJECT = "0" * 40
SUBMODULE_MODE = "160000"
CHANGES = ("-r", "-z", "--raw", "--numstat", "--histogram")


@dataclass(frozen=True)
class Entry:
    mode: str
    object: str

    @property
    def is_plain_file(self) -> bool:
        """Not a link or a submodule."""
        return self.mode.startswith("100")


class ObjectStore:
    """A folder of git objects, with no refs, hooks or configuration of its own.

    git is always run against pairlab's own empty git directory, so nothing in the folder is obeyed, and
    nothing collects the objects as garbage. Every call is its own process, so threads may share a store.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self._skeleton = write_skeleton(private_folder() / "git-1")

    def git(
        self,
        *args: str,
        stdin: bytes = b"",
        index: Path | None = None,
        work_tree: Path | None = None,
        git_dir: Path | None = None,
        accept: Collection[int] = (0,),
        seconds: float = TIME_LIMIT,
    ) -> subprocess.CompletedProcess[bytes]:
        variables = self._variables(git_dir)
        if index:
            variables["GIT_INDEX_FILE"] = str(index)
        if work_tree:
            variables["GIT_WORK_TREE"] = str(work_tree)
        return run_git(*args, variables=variables, stdin=stdin, cwd=work_tree, accept=accept, seconds=seconds)

    def _variables(self, git_dir: Path | None = None) -> dict[str, str]:
        return {"GIT_DIR": str(git_dir or self._skeleton), "GIT_OBJECT_DIRECTORY": str(self.folder)}

    def changes(self, old: str, new: str) -> bytes:
        """git's list of the files that differ between two trees, and then its counts of their lines."""
        return self.git("diff-tree", *CHANGES, old, new).stdout

    def compare_blobs(self, old: str, new: str, context: int) -> bytes:
        return self.git("diff", "--histogram", f"-U{context}", old, new).stdout

    def entries(self, tree: str) -> dict[str, Entry]:
        """Every file in a tree, by path."""
        found = {}
        for line in split_paths(self.git("ls-tree", "-r", "-z", tree).stdout):
            details, path = line.split("\t", 1)
            mode, _, name = details.split()
            found[path] = Entry(mode, name)
        return found

    def content(self, entry: Entry | None) -> bytes:
        """Empty if there is no entry, or it is a link or a submodule."""
        return self.blob(entry.object) if entry and entry.is_plain_file else b""

    def blob(self, name: str) -> bytes:
        return self.git("cat-file", "blob", name).stdout

    def blobs(self, names: Collection[str]) -> Iterator[tuple[str, bytes]]:
        """Each name with its content, from one run of git."""
        asked = "".join(f"{name}\n" for name in names).encode()
        output, start = self.git("cat-file", "--batch", stdin=asked).stdout if asked else b"", 0
        for name in names:
            body = output.index(b"\n", start) + 1
            size = output[start:body].split()[-1]
            start = body if size == b"missing" else body + int(size) + 1
            yield name, output[body : start - 1]

    def add_blob(self, content: bytes) -> str:
        return self.git("hash-object", "-w", "--stdin", stdin=content).stdout.decode().strip()

    def read(self, tree: str, path: str) -> bytes | None:
        """A file's bytes, or None if the tree has no such file."""
        if "\0" in path:
            return None
        done = self.git("cat-file", "blob", f"{tree}:{path}", accept=(0, 128))
        return done.stdout if done.returncode == 0 else None

    def read_text(self, tree: str, path: str) -> str:
        """Empty if the tree has no such file. Bytes that are not UTF-8 are replaced."""
        return (self.read(tree, path) or b"").decode(errors="replace")

    def with_entries(self, tree: str, entries: Mapping[str, Entry | None]) -> str:
        """The tree with these paths replaced, or removed where the entry is None."""
        if not entries:
            return tree
        lines = [
            f"{entry.mode} {entry.object}\t{path}\0" if entry else f"0 {NO_OBJECT}\t{path}\0"
            for path, entry in sorted(entries.items(), key=lambda item: item[1] is not None)
        ]
        with self.index_of(tree) as index:
            self.git("update-index", "-z", "--index-info", stdin=os.fsencode("".join(lines)), index=index)
            return self.write_tree(index)

    def write_tree(self, index: Path) -> str:
        return self.git("write-tree", index=index).stdout.decode().strip()

    @contextlib.contextmanager
    def index_of(self, tree: str | None) -> Iterator[Path]:
        with brief_folder() as folder:
            index = folder / "index"
            if tree:
                self.git("read-tree", tree, index=index)
            yield index
