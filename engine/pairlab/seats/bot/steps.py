"""Turns a solution into the calls that build it, one small edit at a time."""

from __future__ import annotations

import base64
import shlex
from collections.abc import Iterator

from pairlab.record.settings import Call, ScriptLine
from pairlab.session.tools.shown_text import EditRefused, replace_once
from pairlab.vcs.diffs import Difference, differences, hunks
from pairlab.vcs.store import Store

_BYTES_A_COMMAND = 45_000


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
