"""Reads the website's rows: OpenHands' own events, its actions alone, or other agents' steps made alike.

OpenHands' events have prompts, results, times and cost. The `causes` files have only calls and times. The
forms for mini-swe-agent and the SDK lack prompts and cost, and follow the website's scripts that write
them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from pairlab.importers.cooperbench.chat import LoggedMessage, letters
from pairlab.importers.cooperbench.convert import Transcript
from pairlab.importers.cooperbench.json_fields import Fields, mapping, number, text, whole
from pairlab.importers.cooperbench.turns import (
    LoggedCall,
    LoggedPrompt,
    LoggedReply,
    Stamp,
    Turn,
    stamp,
    uses_in,
    workspace_path,
)
from pairlab.record.events import Place
from pairlab.record.settings import Call
from pairlab.text.wording import count

SEATS = {"agent_1": "A", "agent_2": "B"}

_SEND = "openhands_comm_send"
_RECEIVE = "openhands_comm_get"
_ARRIVAL = "[Inter-agent message]"
_SPEC = re.compile(
    r"\*\*FEATURE DESCRIPTION\*\*:\n(.*?)\n\*\*(?:IMPLEMENTATION PLAN|YOUR TASK)\*\*:", re.DOTALL
)
_EXIT_CODE = re.compile(r"\[exit code: (\d{1,9})\]")
_COMPARED = 200
_LAST_SECOND = 2**35


def form_of(rows: list[Fields]) -> str:
    """The framework, by CooperBench's name for it."""
    if not any("action" in row and "observation" in row for row in rows):
        return "openhands"
    is_sdk = any(re.fullmatch(r"[A-Z]\w+Action", text(row.get("action"))) for row in rows)
    return "openhands_sdk" if is_sdk else "mini_swe_agent"


def times_in(rows: list[Fields]) -> list[Stamp]:
    """The website made up the times of the SDK's steps, by spacing them evenly."""
    return [] if form_of(rows) == "openhands_sdk" else list(filter(None, map(_time, rows)))


def report_of(rows: list[Fields], name: str) -> Fields:
    """What a result.json would say of this agent."""
    own = [row for row in rows if row.get("agentId") == name]
    totals = next((mapping(row["llm_metrics"]) for row in reversed(own) if row.get("llm_metrics")), {})
    tokens = mapping(totals.get("accumulated_token_usage"))
    return {
        "status": "Submitted" if any(_tool(row) == "finish" for row in own) else None,
        "cost": totals.get("accumulated_cost"),
        "input_tokens": tokens.get("prompt_tokens"),
        "output_tokens": tokens.get("completion_tokens"),
    }


def spec_in(rows: list[Fields], name: str) -> str:
    prompts = (row for row in rows if row.get("agentId") == name and row.get("source") == "user")
    return next((found[1].strip() for row in prompts if (found := _SPEC.search(_words(row)))), "")


def read_transcript(rows: list[Fields], conversation: list[Fields]) -> Transcript:
    is_timed, has_only_actions = bool(times_in(rows)), any("toolType" in row for row in rows)
    turns = {
        seat: list(_turns([row for row in rows if row.get("agentId") == name], is_timed=is_timed))
        for name, seat in SEATS.items()
    }
    chat = [message for name, seat in SEATS.items() for message in _sent_by(name, turns[seat])]
    gaps = [f"Seat {seat}'s steps are not known." for seat, own in turns.items() if not own]
    for seat, own in turns.items():
        incoming = [message for message in chat if seat in message.to]
        if has_only_actions:
            _read_receipts(incoming, conversation, own, seat)
        else:
            _find_arrivals(incoming, own, seat, is_whole=bool(own) and form_of(rows) == "openhands")
    if has_only_actions:
        gaps.append(
            "It has actions alone: no prompts or results, and no sign of just when a message arrived."
        )
    if odd := sum(text(row.get("agentId")) not in SEATS for row in rows):
        gaps.append(f"Left out: {count(odd, 'row')} from no seat.")
    return Transcript(turns, chat, gaps)


def _time(row: Fields) -> Stamp | None:
    milliseconds = number(row.get("timestampMs"))
    at = stamp(milliseconds / 1000 if milliseconds else row.get("timestamp"))
    return at if at and 0 < at.seconds < _LAST_SECOND else None


def _tool(row: Fields) -> str:
    """Empty for a row that is no use of a tool."""
    if "action" not in row and "toolName" not in row:
        return ""
    if row.get("action") == "call_tool_mcp":
        return text(mapping(row.get("args")).get("name"))
    named = row.get("toolName") or mapping(row.get("tool_call_metadata")).get("function_name")
    return text(named) or ("finish" if row.get("action") == "finish" else "")


def _words(row: Fields) -> str:
    args = mapping(row.get("args"))
    return text(
        mapping(args.get("arguments")).get("content")
        or args.get("content")
        or row.get("details")
        or row.get("message")
    )


def _turns(rows: list[Fields], *, is_timed: bool) -> Iterator[Turn]:
    waiting: dict[int | None, LoggedCall] = {}
    for row in rows:
        at, tool, action = _time(row) if is_timed else None, _tool(row), row.get("action")
        if tool == _RECEIVE and "observation" in row:
            yield LoggedPrompt("user", f"{_ARRIVAL} {_words(row)}", at)
        elif tool and tool != "condensation":
            use = waiting[whole(row.get("id"))] = _use(tool, row)
            thought = text(row.get("thought") or mapping(row.get("args")).get("thought"))
            yield LoggedReply(text=thought, uses=[use], at=at)
        elif action == "system" or (action == "message" and row.get("source") == "user"):
            yield LoggedPrompt("system" if action == "system" else "user", _words(row), at)
        elif action == "message":
            yield LoggedReply(text=_words(row), at=at)
        elif "cause" in row and (answered := waiting.pop(whole(row["cause"]), None)):
            answered.output, answered.at = text(row.get("content")), at
            answered.exit_code = whole(mapping(mapping(row.get("extras")).get("metadata")).get("exit_code"))
            is_error = row.get("observation") == "error" or answered.output.startswith("ERROR:")
            answered.ok = not (is_error or answered.exit_code)


def _use(tool: str, row: Fields) -> LoggedCall:
    args = {key: value for key, value in mapping(row.get("args")).items() if key != "thought"}
    # OpenHands worked in /workspace, and the later agents in /workspace/repo.
    path = workspace_path(text(args.get("path"))).removeprefix("/workspace/")
    use = LoggedCall(Call(tool=tool, args=args))
    match tool, args:
        case "execute_bash", {"command": str(command)}:
            use.call = Call(tool="bash", args={"command": command})
        case "str_replace_editor", {"command": "create", "path": str(), "file_text": str(content)}:
            use.call = Call(tool="write", args={"path": path, "content": content})
        case "str_replace_editor", {"command": "str_replace", "path": str(), "old_str": str(old)}:
            use.call = Call(tool="edit", args={"path": path, "old": old, "new": text(args.get("new_str"))})
        case "str_replace_editor", {"path": str()} if args.get("command", "view") == "view":
            use.call, use.place = Call(tool="view", args={"path": path}), Place(path=path)
        case "finish", _:
            use.call, use.output = Call(tool="submit"), text(args.get("final_thought"))
        case _ if tool == _SEND:
            use.call, use.sends = Call(tool="send_message", args={"text": _words(row)}), True
    if "toolType" in row:
        # No action in this form has a result, which is no sign that it failed.
        use.output = use.output or "[the website has no result]"
    elif "observation" in row:
        use.output = text(row["observation"])
        failure = _EXIT_CODE.match(use.output)
        use.ok, use.exit_code = not failure, int(failure[1]) if failure else None
    return use


def _sent_by(name: str, turns: list[Turn]) -> Iterator[LoggedMessage]:
    others = tuple(seat for other, seat in SEATS.items() if other != name)
    for reply in (turn for turn in turns if isinstance(turn, LoggedReply)):
        for use in reply.uses:
            if use.sends and use.ok and (words := text(use.call.args["text"])):
                yield LoggedMessage(SEATS[name], others, name, words, reply.at, sent_in=use)


def _find_arrivals(messages: list[LoggedMessage], turns: list[Turn], seat: str, *, is_whole: bool) -> None:
    """Only first paragraphs are compared, because the website cuts what mini-swe-agent received there."""
    prompts = [turn for turn in turns if isinstance(turn, LoggedPrompt) and turn.text.startswith(_ARRIVAL)]
    unclaimed = {prompt: letters(prompt.text) for prompt in prompts}
    for message in messages:
        opening = letters(message.text.strip().partition("\n\n")[0])[:_COMPARED]
        if prompt := next((prompt for prompt, shown in unclaimed.items() if opening in shown), None):
            message.read_in[seat] = prompt
            unclaimed[prompt] = unclaimed[prompt].replace(opening, "", 1)
        elif is_whole:
            message.missed_by.add(seat)


def _read_receipts(
    messages: list[LoggedMessage], conversation: list[Fields], turns: list[Turn], seat: str
) -> None:
    """The conversation's names and clock differ from the trajectory's, so its rows are matched by text."""
    rows = list(conversation)
    for message in messages:
        row = next((row for row in rows if row.get("content") == message.text), None)
        if row is None:
            continue
        rows.remove(row)
        if row.get("is_read") == 0:
            message.missed_by.add(seat)
        elif row.get("is_read") and message.at:
            # OpenHands puts a message into the next prompt.
            later = [turn for turn in turns if turn.at and turn.at.seconds >= message.at.seconds]
            if uses := uses_in(later):
                message.read_in[seat] = uses[0]
