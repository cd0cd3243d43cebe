"""Reads Claude Code's steps: from its own session file, or as CooperBench flattened them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from pairlab.importers.cooperbench.json_fields import Fields, mapping, objects, parse_json, text, whole
from pairlab.importers.cooperbench.turns import (
    LoggedCall,
    LoggedEdit,
    LoggedPrompt,
    LoggedReply,
    Stamp,
    Turn,
    files_written,
    is_only,
    stamp,
    workspace_path,
)
from pairlab.record.events import Place, Usage
from pairlab.record.settings import Call

_SENDERS = ("coop-send", "coop-broadcast")
_CALL = re.compile(r"^\[tool_use ([^\]\s]+)\] (\{.*\})$", re.MULTILINE)
_RESULT = re.compile(r"^\[tool_result\] ?", re.MULTILINE)
_FAILURE = re.compile(r"Exit code (\d{1,9})\b|<tool_use_error>|File does not exist")
_FILE_CHANGED = re.compile(r"(?:The file|File created successfully at:) (/\S+)")
_FIRST_LINE = re.compile(r" *(\d{1,9})[\t→]")


def read_session(lines: list[Fields]) -> list[Turn]:
    """The session file has times, token counts, and ids that tie each result to its call."""
    reader = _Reader()
    for line in lines:
        message = mapping(line.get("message"))
        content = message.get("content")
        blocks = objects(content) or [{"type": "text", "text": content}]
        if message:
            reader.add(message, blocks, stamp(line.get("timestamp")))
    return reader.turns


def read_flattened(messages: list[Fields]) -> list[Turn]:
    reader = _Reader()
    for message in messages:
        content = text(message.get("content"))
        if content.startswith("[tool_result]"):
            # A result's own text may hold the marker, so it is split only as far as calls are waiting.
            most = max(1, len(reader.waiting))
            blocks = [{"type": "tool_result", "content": part} for part in _RESULT.split(content, most)[1:]]
        elif message.get("role") in ("user", "system"):
            blocks = [{"type": "text", "text": content}]
        else:
            blocks = list(_reply_blocks(content))
        reader.add(message, blocks, None)
    return reader.turns


def _reply_blocks(content: str) -> Iterator[Fields]:
    def prose(part: str) -> Fields:
        if part.startswith("[thinking] "):
            return {"type": "thinking", "thinking": part.removeprefix("[thinking] ")}
        return {"type": "text", "text": part.strip("\n")}

    position = 0
    for found in _CALL.finditer(content):
        try:
            arguments = parse_json(found[2])
        except ValueError:
            continue
        yield prose(content[position : found.start()])
        yield {"type": "tool_use", "name": found[1], "input": arguments}
        position = found.end()
    yield prose(content[position:])


class _Reader:
    """Claude Code logs each block of a reply as a message of its own."""

    def __init__(self) -> None:
        self.turns: list[Turn] = []
        self.waiting: list[LoggedCall] = []
        self._reply: LoggedReply | None = None
        self._reply_id: object = None

    def add(self, message: Fields, blocks: list[Fields], at: Stamp | None) -> None:
        role = message.get("role")
        for block in blocks:
            if block.get("type") == "tool_result":
                self._add_result(block, at)
            elif role not in ("user", "system"):
                self._add_to_reply(message, block, at)
            elif said := text(block.get("text")):
                self.turns.append(LoggedPrompt(role, said, at))
                self._reply = None

    def _add_to_reply(self, message: Fields, block: Fields, at: Stamp | None) -> None:
        if self._reply is None or message.get("id") != self._reply_id:
            self._reply, self._reply_id = LoggedReply(at=at), message.get("id")
            self.turns.append(self._reply)
        reply = self._reply
        reply.usage = _usage(mapping(message.get("usage"))) or reply.usage
        if block.get("type") == "tool_use":
            reply.uses.append(_use(block))
            self.waiting.append(reply.uses[-1])
        elif block.get("type") == "thinking":
            reply.reasoning = "\n".join(filter(None, (reply.reasoning, text(block.get("thinking")))))
        else:
            reply.text = "\n".join(filter(None, (reply.text, text(block.get("text")))))

    def _add_result(self, block: Fields, at: Stamp | None) -> None:
        output = text(block.get("content"))
        if self._reply_id is None:
            self._reply = None
        if call_id := block.get("tool_use_id"):
            use = next((use for use in self.waiting if use.call.id == call_id), None)
        else:
            use = max(self.waiting, key=lambda use: _fit(use, output), default=None)
        if use is None:
            # CooperBench 0.0.17 and 0.0.18 kept the results and lost the calls.
            self.turns.append(LoggedPrompt("user", output, at))
            return
        self.waiting.remove(use)
        failure = _FAILURE.match(output)
        use.output, use.at, use.ok = output, at, not (block.get("is_error") or failure)
        use.exit_code = int(failure[1]) if failure and failure[1] else None


def _fit(use: LoggedCall, output: str) -> int:
    """Calls made together may finish in any order, and the flattened form has no ids."""
    if changed := _FILE_CHANGED.match(output):
        return any(edit.path == workspace_path(changed[1]) for edit in use.edits)
    if first := _FIRST_LINE.match(output):
        return 2 * (use.place.line == int(first[1])) if use.place else use.call.tool == "bash"
    return output.startswith(("<", "File ")) or not (use.place or use.call.tool in ("edit", "write"))


def _use(block: Fields) -> LoggedCall:
    name, given = text(block.get("name")), mapping(block.get("input"))

    def call(tool: str, **args: str | int) -> Call:
        raw = json.dumps(given, ensure_ascii=False)
        return Call(id=text(block.get("id")), tool=tool, args=dict(args) or given, raw=raw)

    path = workspace_path(text(given.get("file_path")))
    match name, given:
        case "Bash", {"command": str(command)}:
            return LoggedCall(
                call("bash", command=command),
                edits=files_written(command),
                sends=any(sender in command for sender in _SENDERS),
                only_sends=is_only(command, *_SENDERS),
            )
        case "Read", {"file_path": str()}:
            line = whole(given.get("offset"))
            viewing = call("view", path=path, line=line) if line else call("view", path=path)
            return LoggedCall(viewing, place=Place(path=path, line=max(1, line or 1)))
        case "Write", {"file_path": str(), "content": str(content)}:
            return LoggedCall(call("write", path=path, content=content), edits=(LoggedEdit(path, content),))
        case "Edit", {"file_path": str(), "old_string": str(old), "new_string": str(new)}:
            edit = _edit(path, given)
            return LoggedCall(
                call(name) if edit.everywhere else call("edit", path=path, old=old, new=new), (edit,)
            )
        case "MultiEdit", {"file_path": str(), "edits": list(edits)}:
            return LoggedCall(call(name), tuple(_edit(path, edit) for edit in objects(edits)))
    return LoggedCall(call(name))


def _edit(path: str, given: Fields) -> LoggedEdit:
    old = text(given.get("old_string")) or None
    return LoggedEdit(path, text(given.get("new_string")), old, everywhere=given.get("replace_all") is True)


def _usage(counts: Fields) -> Usage | None:
    if not counts:
        return None
    parts = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    return Usage(
        input_tokens=sum(whole(counts.get(part)) or 0 for part in parts),
        output_tokens=whole(counts.get("output_tokens")),
        cached_tokens=whole(counts.get("cache_read_input_tokens")),
    )
