"""Merges any number of trees in order, and finds the lines at which they clash."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pairlab.scratch import private_folder, scratch_folder
from pairlab.vcs.diffs import Hunk, differences, hunks
from pairlab.vcs.git import GitError, git_version, split_paths, write_skeleton
from pairlab.vcs.store import Entry, Store

Span = tuple[int, int]
"""The first and last of some lines, counting from 1."""

Pair = tuple[str, str]
"""Two trees, in the order in which they are merged."""

Style = Literal["plain", "union", "long_markers"]
"""A union keeps both sides of a conflict. Long markers can be told from a file's own lines of `=`."""
LONG_MARKER = 137
LONG_CONFLICT = re.compile(
    rf"^<{{{LONG_MARKER},}} [^\n]*\n(.*?)^={{{LONG_MARKER},}}(\r?\n)(.*?)^>{{{LONG_MARKER},}} [^\n]*\n",
    re.MULTILINE | re.DOTALL,
)
"""Our side, the end of a line, and their side."""

_ATTRIBUTES: dict[Style, str] = {
    "plain": "",
    "union": "* merge=union\n",
    "long_markers": f"* conflict-marker-size={LONG_MARKER}\n",
}


@dataclass(frozen=True)
class Merged:
    tree: str
    """Where the merge conflicts, the files hold git's markers."""
    conflicts: tuple[str, ...]


def merge_trees(store: Store, base: str, trees: Sequence[str], style: Style = "plain") -> Merged:
    tree = base
    conflicts: set[str] = set()
    for theirs in trees:
        if tree == base:
            tree = theirs
        elif theirs not in (base, tree):
            merged = _merge_two(store, base, tree, theirs, style)
            tree = merged.tree
            conflicts.update(merged.conflicts)
    return Merged(tree, _own_names(conflicts))


@functools.lru_cache(maxsize=256)
def _merge_two(store: Store, base: str, ours: str, theirs: str, style: Style) -> Merged:
    """Cached, since the forecast, `auto`, the radar and the judge each ask for the same merge."""
    merge = _in_the_store if git_version() >= (2, 38) else _in_a_work_tree
    root = store.commit(base)
    return merge(store, store.commit(ours, root), store.commit(theirs, root), style)


def settle(store: Store, merged: Merged, fallback: str, replacement: str) -> str:
    """A merge with long markers, with each conflict replaced by a template over LONG_CONFLICT's groups.

    A file that conflicts as a whole is as in the tree `fallback`.
    """
    known, entries = store.entries(fallback), dict[str, Entry | None]()
    for path in merged.conflicts:
        marked = (store.read(merged.tree, path) or b"").decode(errors="surrogateescape")
        text, settled = LONG_CONFLICT.subn(replacement, marked)
        entry = entries[path] = known.get(path)
        if entry and settled:
            entries[path] = Entry(entry.mode, store.add_blob(text.encode(errors="surrogateescape")))
    return store.with_entries(merged.tree, entries)


def merge_with_markers(store: Store, base: str, yours: str, theirs: str) -> Merged:
    """For a person to finish. Where a file conflicts as a whole, theirs is not taken."""
    merged = merge_trees(store, base, [yours, theirs], "long_markers")
    marked = r"<<<<<<< yours\2\1=======\2\3>>>>>>> theirs\2"
    return Merged(settle(store, merged, yours, marked), merged.conflicts)


def merge_pairs(store: Store, base: str, pairs: Sequence[Pair]) -> list[Merged]:
    """What `merge_trees` makes of each pair, from one process where git can do that."""
    in_doubt = [pair for pair in dict.fromkeys(pairs) if len({base, *pair}) == 3]
    merged = _in_one_batch(store, base, in_doubt) if in_doubt and git_version() >= (2, 39) else {}
    return [merged.get(pair) or merge_trees(store, base, pair) for pair in pairs]


def keep_both_sides(store: Store, base: bytes, ours: bytes, theirs: bytes) -> bytes:
    """One file's union merge, in which lines that both sides of a conflict share are kept in each.

    A plain union would give two new functions one closing brace.
    """
    with scratch_folder() as scratch:
        files = {scratch / "ours": ours, scratch / "base": base, scratch / "theirs": theirs}
        for file, content in files.items():
            file.write_bytes(content)
        return store.git("merge-file", "--stdout", "--union", "--diff3", *map(str, files)).stdout


def _own_names(paths: Iterable[str]) -> tuple[str, ...]:
    """Where a file meets a folder, git names the file after the commit that it came from."""
    return tuple(sorted({re.sub(r"~(HEAD|[0-9a-f]{40})$", "", path) for path in paths}))


def _in_one_batch(store: Store, base: str, pairs: Sequence[Pair]) -> dict[Pair, Merged]:
    """Without the pairs whose clash belongs to no one file, since only git's messages can name that."""
    root = store.commit(base)
    commits = {tree: store.commit(tree, root) for tree in set(itertools.chain(*pairs))}
    lines = "".join(f"{commits[ours]} {commits[theirs]}\n" for ours, theirs in pairs)
    done = store.git("merge-tree", "--stdin", "--name-only", "--no-messages", "-z", stdin=lines.encode())
    merged = {}
    for pair, answer in zip(pairs, done.stdout.split(b"\0\0")[:-1], strict=True):
        is_clean, tree, *conflicts = split_paths(answer)
        if conflicts or is_clean == "1":
            merged[pair] = Merged(tree, _own_names(conflicts))
    return merged


def _in_the_store(store: Store, ours: str, theirs: str, style: Style) -> Merged:
    git_dir = (
        None if style == "plain" else write_skeleton(private_folder() / f"git-1-{style}", _ATTRIBUTES[style])
    )
    merge = ("merge-tree", "--write-tree", "--name-only", "-z", ours, theirs)
    done = store.git(*merge, git_dir=git_dir, accept=(0, 1))
    if not done.stdout:
        # git exits 1 for a bad argument just as for a conflict.
        raise GitError("merge-tree", done.stderr)
    files, _, messages = done.stdout.partition(b"\0\0")
    tree, *conflicts = split_paths(files)
    if done.returncode and not conflicts:
        # Some clashes, such as a folder renamed two ways, belong to no one file.
        conflicts = split_paths(messages)[1:2] or ["."]
    return Merged(tree, tuple(conflicts))


def _in_a_work_tree(store: Store, ours: str, theirs: str, style: Style) -> Merged:
    with scratch_folder() as scratch:
        git_dir, work_tree = write_skeleton(scratch / "git", _ATTRIBUTES[style]), scratch / "tree"
        work_tree.mkdir()
        (git_dir / "HEAD").write_text(f"{ours}\n")

        def git(*args: str) -> bytes:
            return store.git(*args, git_dir=git_dir, work_tree=work_tree).stdout

        git("read-tree", "--reset", "-u", ours)
        merge = ("merge", "--no-commit", "--no-ff", theirs)
        done = store.git(*merge, git_dir=git_dir, work_tree=work_tree, accept=(0, 1))
        conflicts = {line.split("\t", 1)[1] for line in split_paths(git("ls-files", "--unmerged", "-z"))}
        if done.returncode and not conflicts:
            if b"CONFLICT" not in done.stdout:
                raise GitError("merge", done.stderr)
            conflicts = {"."}
        git("add", "-A", "--force")
        return Merged(git("write-tree").decode().strip(), tuple(conflicts))


def clashing_lines(
    store: Store, base: str, trees: Mapping[str, str], path: str
) -> dict[str, tuple[Span, ...]]:
    """For each tree that changed a conflicting file, the lines of its own copy that clash."""
    edits = {
        name: hunks(store, difference, 0)
        for name, tree in trees.items()
        for difference in differences(store, base, tree)
        if difference.change.path == path
    }
    clashes: dict[str, set[Span]] = {name: set() for name in edits}
    for (name, own), (_, others) in itertools.permutations(edits.items(), 2):
        clashes[name].update(_span(hunk) for hunk in own if any(_clash(hunk, other) for other in others))
    if not any(clashes.values()):
        clashes = {name: {_span(hunk) for hunk in own} for name, own in edits.items()}
    return {name: tuple(sorted(spans)) for name, spans in clashes.items()}


def _clash(one: Hunk, other: Hunk) -> bool:
    """git cannot merge two different changes that overlap or touch."""
    (start, end), (other_start, other_end) = _base_range(one), _base_range(other)
    if start > other_end or other_start > end:
        return False
    is_same_text = [line.text for line in one.lines] == [line.text for line in other.lines]
    return not (is_same_text and (start, end) == (other_start, other_end))


def _base_range(hunk: Hunk) -> tuple[int, int]:
    start = hunk.old_start if hunk.old_count else hunk.old_start + 1
    return start, start + hunk.old_count


def _span(hunk: Hunk) -> Span:
    first = max(1, hunk.new_start)
    return first, first + max(0, hunk.new_count - 1)
