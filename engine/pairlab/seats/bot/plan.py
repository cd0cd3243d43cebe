"""The calls that turn one tree into another, and the half-built tree of a bot that misses."""

from __future__ import annotations

import base64
import math
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence

from pairlab.judge.set_aside import is_test_file
from pairlab.record.settings import Call, ScriptLine
from pairlab.session.tools.text_edits import EditRefused, replace_once
from pairlab.vcs.diffs import Difference, Hunk, differences, hunks
from pairlab.vcs.store import Entry, Store

_BYTES_A_COMMAND = 45_000

PROSE = re.compile(r"(?i)(^|/)(docs?|examples?)/|\.(md|rst|txt)$")
_COMMENTS = {
    **dict.fromkeys((".py", ".rb", ".sh"), b"#"),
    **dict.fromkeys((".go", ".rs", ".js", ".jsx", ".ts", ".tsx", ".java", ".c", ".cpp", ".h"), b"//"),
}


def steps_to_build(store: Store, base: str, solution: str) -> Iterator[ScriptLine]:
    # Removals go first, since a new folder may take a removed file's name.
    for difference in sorted(differences(store, base, solution), key=lambda found: found.new is not None):
        for call in _calls_for(store, difference):
            yield ScriptLine(call=call)


def _calls_for(store: Store, difference: Difference) -> Iterator[Call]:
    path, old, new = difference.change.path, difference.old, difference.new
    quoted = shlex.quote(f"./{path}")
    if new is None:
        yield _bash(f"rm -r {quoted}")
        return
    content = store.blob(new.object)
    if new.mode == "120000":
        yield _bash(f'mkdir -p "$(dirname {quoted})" && ln -sfn -- {shlex.quote(content.decode())} {quoted}')
        return
    if old and old.mode == "120000":
        yield _bash(f"rm {quoted}")
        old = None
    edits = _edits(store, difference, store.blob(old.object), content) if old else None
    if old and edits is None:
        # `write` would keep the old file's line endings.
        yield Call(tool="write", args={"path": path, "content": ""})
    yield from edits if edits is not None else _whole_file(path, quoted, content)
    if new.mode != (old.mode if old else "100644"):
        yield _bash(f"chmod {new.mode[-3:]} {quoted}")


def _edits(store: Store, difference: Difference, content: bytes, goal: bytes) -> list[Call] | None:
    """A view and then an edit for each hunk, or None if edits cannot give exactly these bytes."""
    path, goal_lines = difference.change.path, goal.splitlines(keepends=True)
    calls: list[Call] = []
    for hunk in hunks(store, difference, 1):
        lines = content.splitlines(keepends=True)
        # The hunks before this one are in place, so it starts at its line in the finished file.
        start = max(0, hunk.new_start - 1)
        for context in range(len(lines) + 1):
            first = max(0, start - context)
            after = lines[start + hunk.old_count : start + hunk.old_count + context]
            old = b"".join([*lines[first : start + hunk.old_count], *after])
            new = b"".join([*goal_lines[first : start + hunk.new_count], *after])
            try:
                call = Call(tool="edit", args={"path": path, "old": old.decode(), "new": new.decode()})
                content, _ = replace_once(content, old, new)
            except UnicodeDecodeError:
                return None
            except EditRefused:
                continue
            calls += [call] if calls else [Call(tool="view", args={"path": path, "line": start + 1}), call]
            break
    return calls if content == goal else None


def _whole_file(path: str, quoted: str, content: bytes) -> Iterator[Call]:
    try:
        yield Call(tool="write", args={"path": path, "content": content.decode()})
    except UnicodeDecodeError:
        yield Call(tool="write", args={"path": path, "content": ""})
        for start in range(0, len(content), _BYTES_A_COMMAND):
            encoded = base64.b64encode(content[start : start + _BYTES_A_COMMAND]).decode()
            yield _bash(f"echo {encoded} | base64 -d >> {quoted}")


def _bash(command: str) -> Call:
    return Call(tool="bash", args={"command": command})


def unfinished(store: Store, base: str, solution: str) -> str:
    """Prose and tests are kept, since no hidden test would notice that they were missing."""
    code = [
        (found, hunks(store, found, 0))
        for found in differences(store, base, solution)
        if found.new and not PROSE.search(found.change.path) and not is_test_file(found.change.path)
    ]
    sizes = [(-len(hunk.lines), found.change.path, hunk.new_start) for found, own in code for hunk in own]
    if not sizes:
        return base
    left_out = {(path, start) for _, path, start in sorted(sizes)[: math.ceil(len(sizes) / 2)]}
    entries = {
        found.change.path: _without(store, found, skipped)
        for found, own in code
        if (skipped := [hunk for hunk in own if (found.change.path, hunk.new_start) in left_out])
    }
    return store.with_entries(solution, entries)


def _without(store: Store, found: Difference, skipped: Sequence[Hunk]) -> Entry | None:
    assert found.new
    if not all(entry.is_plain_file for entry in (found.old, found.new) if entry):
        return found.old
    old = _lines(store.blob(found.old.object)) if found.old else []
    new = _lines(store.blob(found.new.object))
    mark = _COMMENTS.get(posixpath.splitext(found.change.path)[1])
    note = [mark + b" TODO: finish this\n"] if mark else []
    for hunk in reversed(skipped):
        # A side with no lines starts at the line before it.
        old_start, new_start = hunk.old_start - bool(hunk.old_count), hunk.new_start - bool(hunk.new_count)
        new[new_start : new_start + hunk.new_count] = [*note, *old[old_start : old_start + hunk.old_count]]
    return Entry(mode=found.new.mode, object=store.add_blob(b"".join(new)))


def _lines(content: bytes) -> list[bytes]:
    """As git counts them, which a lone carriage return does not end."""
    return re.findall(rb"[^\n]*\n|[^\n]+", content)
