"""Reads the steps of mini-swe-agent v2, whose one tool is bash."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

from pairlab.importers.cooperbench.json_fields import Fields, cost, mapping, objects, parse_json, text, whole
from pairlab.importers.cooperbench.turns import (
    LoggedCall,
    LoggedPrompt,
    LoggedReply,
    LoggedSummary,
    Turn,
    files_written,
    is_only,
    stamp,
)
from pairlab.record.events import Usage
from pairlab.record.settings import Call

_SUBMIT = re.compile(r"""\s*echo ['"]?COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT['"]?\s*""")
_OPENING = 2


def read_full(full: Fields) -> list[Turn]:
    """A trajectory that was compacted. Each segment repeats the task and the latest turns before it."""
    segments = [part for part in objects(full.get("segments")) if part.get("kind") == "solver"]
    histories = [objects(part.get("messages")) for part in (*segments, full)]
    return _read(_without_repeats(histories))


def read_messages(messages: list[Fields]) -> list[Turn]:
    return _read((message, 0) for message in messages)


def _without_repeats(histories: list[list[Fields]]) -> Iterator[tuple[Fields, int]]:
    """Each message once, with the number of earlier replies that stayed in the context after it."""
    previous: list[Fields] = []
    for history in histories:
        if history[: len(previous)] == previous:
            yield from ((message, 0) for message in history[len(previous) :])
        elif len(history) > _OPENING:
            summary, *rest = history[_OPENING:]
            # A segment stops at its last reply, so the next one also brings that reply's results.
            sizes = range(min(len(rest), len(previous)), 0, -1)
            repeated = next((size for size in sizes if previous[-size:] == rest[:size]), 0)
            resumed = next(
                (at for at in range(repeated, len(rest)) if rest[at].get("role") == "assistant"), len(rest)
            )
            yield from ((message, 0) for message in rest[repeated:resumed])
            yield summary, sum(message.get("role") == "assistant" for message in rest[:repeated])
            yield from ((message, 0) for message in rest[resumed:])
        previous = history


def _read(messages: Iterator[tuple[Fields, int]]) -> list[Turn]:
    turns: list[Turn] = []
    waiting: list[LoggedCall] = []
    for message, kept in messages:
        extra, role = mapping(message.get("extra")), message.get("role")
        content, at = text(message.get("content")), stamp(extra.get("timestamp"))
        if extra.get("summary"):
            turns.append(LoggedSummary(content, kept, at))
        elif role == "exit":
            # The command that submits gets no result of its own.
            if waiting and extra.get("exit_status") == "Submitted":
                waiting.pop(0).output = content
        elif (role == "tool" or "returncode" in extra) and waiting:
            use = next((use for use in waiting if use.call.id == message.get("tool_call_id")), waiting[0])
            waiting.remove(use)
            use.output, use.at = _output(content, extra), at
            use.exit_code = whole(extra.get("returncode"))
            use.ok = not use.exit_code
        elif extra.get("interrupt_type") == "FormatError":
            turns += [
                LoggedReply(malformed="it made no valid call, and the log omits it"),
                LoggedPrompt("user", content),
            ]
        elif role == "assistant" or message.get("tool_calls"):
            reply = _reply(message, extra)
            turns.append(reply)
            waiting = list(reply.uses)
        elif content:
            turns.append(LoggedPrompt("system" if role == "system" else "user", content, at))
    return turns


def _output(content: str, extra: Fields) -> str:
    """What the model was shown, out of its JSON wrapping. Long output was cut, and stays cut."""
    shown: Fields = {}
    with contextlib.suppress(ValueError):
        shown = mapping(parse_json(content))
    if "output" in shown:
        return "\n".join(filter(None, (text(shown["output"]), text(shown.get("exception_info")))))
    if "output_head" in shown:
        gap = f"[{text(shown.get('elided_chars'))} characters left out]"
        return "\n".join((text(shown["output_head"]), gap, text(shown.get("output_tail"))))
    return content or text(extra.get("raw_output"))


def _reply(message: Fields, extra: Fields) -> LoggedReply:
    counts = mapping(mapping(extra.get("response")).get("usage"))
    usage = Usage(
        input_tokens=whole(counts.get("prompt_tokens")),
        output_tokens=whole(counts.get("completion_tokens")),
        cached_tokens=whole(mapping(counts.get("prompt_tokens_details")).get("cached_tokens")),
    )
    calls = [_call(call) for call in objects(message.get("tool_calls"))] or [
        Call(id=text(action.get("tool_call_id")), tool=text(action.get("tool_name")) or "bash", args=action)
        for action in objects(extra.get("actions"))
    ]
    return LoggedReply(
        text=text(message.get("content")),
        reasoning=text(message.get("reasoning_content")),
        uses=[_use(call) for call in calls],
        cost=cost(extra.get("cost")),
        usage=usage if counts else None,
        at=stamp(extra.get("timestamp")),
    )


def _call(logged: Fields) -> Call:
    function = mapping(logged.get("function"))
    raw = text(function.get("arguments"))
    args: Fields = {}
    with contextlib.suppress(ValueError):
        args = mapping(parse_json(raw))
    return Call(id=text(logged.get("id")), tool=text(function.get("name")), args=args, raw=raw)


def _use(call: Call) -> LoggedCall:
    match call.tool, call.args:
        case "bash", {"command": str(command)} if _SUBMIT.fullmatch(command):
            return LoggedCall(call.model_copy(update={"tool": "submit", "args": {}}))
        case "bash", {"command": str(command)}:
            return LoggedCall(
                call.model_copy(update={"args": {"command": command}}),
                edits=files_written(command),
                sends="send_message" in command,
                only_sends=is_only(command, "send_message") and "--wait" not in command.split()[:3],
            )
    is_message = call.tool == "send_message"
    return LoggedCall(call, sends=is_message, only_sends=is_message)
