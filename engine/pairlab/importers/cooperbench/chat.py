"""Reads the chat, and finds where in the trajectories each message was sent and read."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rapidfuzz import fuzz

from pairlab.errors import InputError
from pairlab.importers.cooperbench.json_fields import Fields, objects, read_json, read_json_lines, text, whole
from pairlab.importers.cooperbench.pair import PairLog
from pairlab.importers.cooperbench.turns import (
    LoggedCall,
    LoggedPrompt,
    LoggedReply,
    Stamp,
    Turn,
    stamp,
    uses_in,
)

_COMPARED = 400
_LEAST_LIKENESS = 80


@dataclass(eq=False)
class LoggedMessage:
    seat: str
    to: tuple[str, ...]
    """Empty if it was addressed to no one in the team."""
    sender: str
    """The agent's name in the log."""
    text: str
    at: Stamp | None
    sent_in: LoggedCall | LoggedReply | None = None
    read_in: dict[str, LoggedCall | LoggedPrompt] = field(default_factory=dict)
    """By recipient, what shows that it reached that seat's model."""


def read_chat(pair: PairLog, turns: Mapping[str, list[Turn]]) -> list[LoggedMessage]:
    logged = read_json(pair.folder / "conversation.json", list)
    if logged is None:
        logged = [
            {"from": agent.name, **line}
            for agent in pair.agents
            for line in read_json_lines(pair.folder / f"{agent.name}_sent.jsonl")
        ]
    messages = [_message(pair, entry) for entry in objects(logged) if not entry.get("received")]
    for seat, own in turns.items():
        _find_sends([message for message in messages if message.seat == seat], own)
        _find_reads([message for message in messages if seat in message.to], own, seat)
    return messages


def _message(pair: PairLog, entry: Fields) -> LoggedMessage:
    by_name = {agent.name: agent for agent in pair.agents}
    by_feature = {agent.features[0]: agent for agent in pair.agents}
    feature = whole(entry.get("feature_id"))
    sender = by_name.get(text(entry.get("from"))) or (None if feature is None else by_feature.get(feature))
    if sender is None:
        raise InputError(
            f"the chat has a message from {text(entry.get('from'))!r}, who is not in result.json"
        )
    named = text(entry.get("to"))
    others = [agent for agent in pair.agents if agent is not sender]
    return LoggedMessage(
        seat=sender.seat,
        to=tuple(agent.seat for agent in others if named in (agent.name, "", "broadcast")),
        sender=sender.name,
        text=text(entry.get("message", entry.get("content"))),
        at=stamp(entry.get("timestamp")) or stamp(entry.get("timestamp_iso")),
    )


def _find_sends(messages: list[LoggedMessage], turns: list[Turn]) -> None:
    """Match one seat's messages, in order, to the calls that hold their words."""
    sites: list[tuple[LoggedCall | LoggedReply, str]] = [
        (use, _letters(" ".join(map(text, use.call.args.values())))) for use in uses_in(turns) if use.sends
    ]
    if not uses_in(turns):
        replies = (turn for turn in turns if isinstance(turn, LoggedReply))
        sites = [(turn, _letters(turn.text)) for turn in replies if re.search("(?i)send_?message", turn.text)]
    start = 0
    for position, message in enumerate(messages):
        words = _letters(message.text)[:_COMPARED]
        twins = [
            old.sent_in for old in messages[:position] if (old.text, old.to) == (message.text, message.to)
        ]
        scores = {
            at: (likeness, not isinstance(site, LoggedCall) or site.ok)
            for at, (site, held) in enumerate(sites[start:], start)
            if twins.count(site) < max(1, held.count(words) if words else 1)
            and (likeness := 100 if words in held else fuzz.partial_ratio(words, held)) >= _LEAST_LIKENESS
        }
        if scores:
            start = max(scores, key=scores.__getitem__)
            message.sent_in = sites[start][0]


def _letters(said: str) -> str:
    """What is left the same by a shell's quoting."""
    return re.sub(r"\\n|[\W_]", "", said)


def _find_reads(messages: list[LoggedMessage], turns: list[Turn], seat: str) -> None:
    unread = list(messages)
    for turn in turns:
        sites: Sequence[LoggedCall | LoggedPrompt] = (
            [turn] if isinstance(turn, LoggedPrompt) else uses_in([turn])
        )
        for site in sites:
            shown = site.text if isinstance(site, LoggedPrompt) else site.output or ""
            for message in list(unread):
                if quoted := _quotation(message, shown):
                    message.read_in[seat] = site
                    unread.remove(message)
                    shown = shown.replace(quoted, "", 1)


def _quotation(message: LoggedMessage, shown: str) -> str | None:
    """The part of what a model was shown that is this message, as one of the harness's inboxes gives it."""
    if f'"content": {json.dumps(message.text)}' in shown and f'"from": "{message.sender}"' in shown:
        return f'"content": {json.dumps(message.text)}'
    opening = rf"\[(?:Message|Reply) from {re.escape(message.sender)}\b[^\]\n]{{0,200}}\]:\s*"
    if f"from {message.sender}" not in shown:
        return None
    found = re.search(rf"{opening}{re.escape(message.text.strip())}[^\S\n]*$", shown, re.MULTILINE)
    return found[0] if found else None
