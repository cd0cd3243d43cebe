"""Streams a seat's reply, its command's output and the call that it is still writing, to those who watch."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING

from pydantic import JsonValue
from pydantic_core import from_json

from pairlab.record.updates import Channel, Delta, Draft
from pairlab.text.redaction import Mask

if TYPE_CHECKING:
    from pairlab.session.journal import Journal

MOST_CHARACTERS = 8000
_INTERVAL = 0.05
_MOST_AT_ONCE = 16_000
_WRITTEN = ("content", "new", "new_string", "command", "text")
"""The arguments that are worth showing in part."""


def arguments_so_far(text: str) -> dict[str, JsonValue] | None:
    """Those that are whole, and what there is of the code or words. None if the text cannot be JSON."""
    data = text.encode(errors="replace").lstrip() or b"{"
    try:
        whole, begun = from_json(data, allow_partial=True), from_json(data, allow_partial="trailing-strings")
    except ValueError:
        return None
    if not isinstance(whole, dict):
        return None
    return whole | {name: begun[name] for name in _WRITTEN if name in begun}


def draft_of(seat: str, tool: str, arguments: Mapping[str, JsonValue], mask: Mask | None = None) -> Draft:
    mask = mask or Mask(())
    strings = {name: value for name, value in arguments.items() if isinstance(value, str)}
    # What may be the start of a secret waits, and nothing is cut before it is masked.
    text, _ = mask.split(next((strings[name] for name in _WRITTEN if name in strings), ""))
    start = max(0, len(text) - MOST_CHARACTERS)
    start = start and (text.find("\n", start, -1) + 1 or start)
    return Draft(
        seat=seat,
        audience=(seat,),
        tool=mask.hide(tool)[:100],
        path=mask.hide(strings.get("path", ""))[:MOST_CHARACTERS],
        old=mask.hide(strings.get("old", ""))[:MOST_CHARACTERS],
        text=text[start:],
        skipped=text.count("\n", 0, start),
    )


class TextStream:
    def __init__(self, journal: Journal, seat: str) -> None:
        self._journal = journal
        self._seat = seat
        self._pending: dict[Channel, str] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._held: dict[Channel, str] = {}
        self._call: tuple[str, Mapping[str, JsonValue]] | None = None

    def add(self, channel: Channel, text: str) -> None:
        # A secret can come in pieces, so what may be its start waits for the next one.
        text, self._held[channel] = self._journal.mask.split(self._held.get(channel, "") + text)
        if not text:
            return
        self._pending[channel] = (self._pending.get(channel, "") + text)[-_MOST_AT_ONCE:]
        self._flush_soon()

    def draft(self, tool: str, arguments: Mapping[str, JsonValue]) -> None:
        """The call that is being written, with all that there is of its arguments."""
        self._call = (tool, arguments)
        self._flush_soon()

    def _flush_soon(self) -> None:
        self._timer = self._timer or asyncio.get_running_loop().call_later(_INTERVAL, self.flush)

    def end(self) -> None:
        """Forget what was held back, now that the whole text is about to be logged."""
        self._held = {}

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        pending, self._pending, self._timer = self._pending, {}, None
        for channel, text in pending.items():
            self._journal.signal(Delta(seat=self._seat, channel=channel, text=text, audience=(self._seat,)))
        if call := self._call:
            self._call = None
            self._journal.signal(draft_of(self._seat, *call, self._journal.mask))
