"""What protocols share: checks of a seat's words, paths and edits to a partner's files, and metrics."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Sequence

from pydantic import JsonValue

from pairlab.record import events as ev
from pairlab.record.state import State
from pairlab.sandbox.workspace_files import FileRefused
from pairlab.session.connection import Refused
from pairlab.session.protocol import Protocol
from pairlab.session.seat_context import SeatContext
from pairlab.symbols.parse import outline_at
from pairlab.text.wording import listed
from pairlab.vcs.diffs import differences
from pairlab.vcs.store import Store

LONGEST_PATH = 200


def printable_line(text: str) -> str:
    """A seat's words must not start a line of their own, where they could pass for the engine's."""
    return "".join(character if character.isprintable() else "?" for character in " ".join(text.split()))


def file_named(context: SeatContext, typed: str) -> str:
    """The path of a file as snapshots spell it. The file need not exist yet."""
    typed = typed.strip()
    if not typed or len(typed) > LONGEST_PATH or not typed.isprintable() or "*" in typed:
        raise Refused(f"Name each file by its path, on one line of at most {LONGEST_PATH} characters.")
    try:
        path = context.files.resolve(typed)
        is_folder = typed.endswith("/") or context.files.listing(path) is not None
    except FileRefused as error:
        raise Refused(str(error)) from None
    if is_folder:
        raise Refused(f"{typed} is a folder. Name the files in it.")
    return printable_line(path)[:LONGEST_PATH] if path != typed else path


def files_named(context: SeatContext, typed: Iterable[str]) -> list[str]:
    return sorted({file_named(context, path) for path in typed if path.strip()})


def together(names: Iterable[str]) -> str:
    return listed(sorted(names), None)


def changes_to_place(
    store: Store, state: State, events: Sequence[ev.Event], seat: str, owner: str, path: str, symbol: str = ""
) -> bool:
    """Whether the seat changed a place: its version is neither the base's nor one that the owner has had.

    So neither a move of the base nor a merge of the owner's work is a trespass.
    """
    version = _version(store, state.base, state.seats[seat].tree, path, symbol)
    if version == _version(store, state.base, state.base, path, symbol):
        return False
    owners = (
        event.tree for event in reversed(events) if isinstance(event, ev.Snapshot) and event.seat == owner
    )
    return all(version != _version(store, state.base, tree, path, symbol) for tree in owners)


@functools.lru_cache(maxsize=4096)
def _version(store: Store, base: str, tree: str, path: str, symbol: str) -> Hashable:
    if not symbol:
        return tuple(found.new for found in differences(store, base, tree) if found.change.path == path)
    outline = outline_at(store, tree, path)
    # What the name means in the base holds, so that a namesake added elsewhere in the file is no change.
    meant = outline_at(store, base, path).named(symbol) or outline.named(symbol)
    names = tuple(f"{found.name}." for found in meant)
    parts = (found for found in outline.definitions if f"{found.name}.".startswith(names))
    return tuple(sorted((found.name, found.label, found.digest) for found in parts))


def record_metrics(protocol: Protocol, seat: str | None, **metrics: JsonValue) -> None:
    """For the observer alone, and only if they have changed."""
    recorded = {event.seat: event.data["metrics"] for event in protocol.records("metrics")}
    if metrics != recorded.get(seat):
        protocol.record("metrics", seat=seat, to=(), metrics=metrics)
