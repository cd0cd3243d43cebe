"""Writes a copy of a session that says nothing of who, where or when, and still opens."""

from __future__ import annotations

import datetime
import functools
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import BaseModel

from pairlab.exchange.exporting.privacy import Mask, map_text
from pairlab.launch.listing import read_state
from pairlab.record import events as ev
from pairlab.record.consent import write_consent
from pairlab.record.fold import fold_all
from pairlab.record.later_verdicts import LaterVerdict, read_later_verdicts, save_later_verdict, work_digest
from pairlab.record.log import STORE_NAME, open_store, write_log
from pairlab.session.masking import free_fields
from pairlab.study.export.objects import Objects, Rewriter, read_objects, trees_among, write_store
from pairlab.study.export.scrubbing import Scrubber

Value = TypeVar("Value")

_OBJECT_NAME = re.compile("[0-9a-f]{40}")
# pairlab's own words, which must read the same even if a participant or a host is called one of them.
_OWN_WORDS = {
    "id",
    "rules",
    "protocol",
    "protocols",
    "withholds",
    "persona",
    "version",
    "participants",
    "task_hash",
}


def copy_session(
    source: Path,
    log: Sequence[ev.Event],
    out: Path,
    publish: Mapping[str, bool],
    scrubber: Scrubber,
    rewriter: Rewriter,
) -> tuple[list[ev.Event], Objects]:
    """What was written. Of the files beside the log, only the consent and later verdicts come along."""
    assert isinstance(log[0], ev.Started)
    events = [_without_origins(event, log[0].at) for event in log]
    later = read_later_verdicts(source, read_state(source, log))
    named: dict[str, str] = {}
    for data in (*events, *later):
        map_text(data.model_dump(), lambda text: named.setdefault(text, text) if len(text) == 40 else text)
    store = open_store(source)
    trees = trees_among(store, list(filter(_OBJECT_NAME.fullmatch, named)))
    new_names, objects = rewriter.rewrite(read_objects(store, [log[0].settings.terms.base, *trees]), trees)

    @functools.cache
    def clean(text: str) -> str:
        return new_names.get(text) or scrubber.text(text)

    mask = Mask(source, log)
    events = [mask.event(_changed(event, clean)) for event in events]
    write_store(out / STORE_NAME, objects)
    write_log(out, events)
    write_consent(out, publish)
    for verdict in later:
        save_later_verdict(out, _later(_changed(verdict, clean), mask, work_digest(fold_all(events))))
    return events, objects


def seconds_between(start: str, end: str | None) -> float | None:
    if not start or not end:
        return None
    return (datetime.datetime.fromisoformat(end) - datetime.datetime.fromisoformat(start)).total_seconds()


def _without_origins(event: ev.Event, start: str) -> ev.Event:
    match event:
        case ev.Started() | ev.Forked():
            # A bot's solution is the task's reference, of which the session may have shown only part.
            seats = tuple(seat.model_copy(update={"solution": None}) for seat in event.settings.seats)
            image = event.settings.image and event.settings.image.rpartition("/")[2]
            settings = event.settings.model_copy(update={"seats": seats, "image": image, "resolver": None})
            return event.model_copy(update={"at": "", "settings": settings})
        case ev.Paused() | ev.Unpaused() | ev.Reopened():
            return event.model_copy(update={"at": f"PT{seconds_between(start, event.at) or 0:.3f}S"})
        case ev.ProtocolEvent(protocol="git"):
            # A push holds whole commits, with their authors and dates. The snapshots have the files.
            return event.model_copy(update={"data": {k: v for k, v in event.data.items() if k != "pack"}})
        case ev.Stepped():
            # What a provider wants sent back is opaque, and may hold anything that the model read.
            calls = tuple(call.model_copy(update={"extra": {}}) for call in event.calls)
            return event.model_copy(update={"extra": {}, "calls": calls})
    return event


def _later(later: LaterVerdict, mask: Mask, work: str) -> LaterVerdict:
    verdict = later.verdict.model_copy(update={"reason": mask.harness_text(later.verdict.reason)})
    resolver = later.resolver and mask.harness_text(later.resolver)
    changes = {"work": work, "at": "", "resolver": resolver, "resolver_model": None, "verdict": verdict}
    return later.model_copy(update=changes)


def _changed(value: Value, change: Callable[[str], str]) -> Value:
    """With every string changed that is not one of a fixed few."""
    found: Any = value
    if isinstance(value, BaseModel):
        free = (name for name in free_fields(type(value)) if name not in _OWN_WORDS)
        found = value.model_copy(update={name: _changed(getattr(value, name), change) for name in free})
    elif isinstance(value, list | tuple):
        found = type(value)(_changed(item, change) for item in value)
    else:
        found = map_text(value, change)
    return cast(Value, found)
