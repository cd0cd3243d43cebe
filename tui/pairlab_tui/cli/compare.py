"""`pairlab compare`: sets two sessions on the same features side by side."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from pairlab.config import Config
from pairlab.diagnosis import comparison
from pairlab.diagnosis.comparison import Comparison, Side
from pairlab.record import events as ev
from pairlab.record.summary import summarise
from pairlab.session.local import LocalConnection, SavedSession
from pairlab.text.clean import clean, squeeze
from pairlab.text.events import INSERTED, lineage, when
from pairlab.text.verdicts import explain, headline_of
from pairlab.text.wording import listed
from pairlab_tui.cli import options
from pairlab_tui.cli.output import has_terminal, say, say_json, wrapped
from pairlab_tui.cli.screen import screen_config, show_screen
from pairlab_tui.cli.session_names import find_moment
from pairlab_tui.cli.signals import run_until_signalled

_WIDTH = 102


def compare(
    first: Annotated[str, typer.Argument(metavar="SESSION", help=options.SESSION_HELP)],
    second: Annotated[str, typer.Argument(metavar="SESSION", help="Another, on the same task and features.")],
    json: options.Json = False,
) -> None:
    """Set two sessions on the same features side by side. For a fork, it shows where they part."""
    folders = find_moment(first)[0], find_moment(second)[0]
    if json:
        say_json(_as_json(comparison.compare(*folders)))
    elif has_terminal():
        show_comparison(*folders, screen_config())
    else:
        say("\n".join(_lines(comparison.compare(*folders))))


def show_comparison(first: Path, second: Path, config: Config) -> None:
    from pairlab_tui.screens.compare.screen import CompareScreen

    compared = comparison.compare(first, second)
    connections = [LocalConnection(SavedSession(folder)) for folder in (first, second)]

    async def show() -> None:
        await show_screen(CompareScreen(compared, connections), config)

    run_until_signalled(show())


def _as_json(compared: Comparison) -> dict[str, Any]:
    shared = compared.last_shared
    return {
        "task": compared.task,
        "features": compared.features,
        "parted": {"event": shared.seq, "seconds": shared.time} if shared else None,
        "sessions": [
            {
                **summarise(side.folder, side.state),
                "id": side.state.origin.id,
                "why": side.diagnosis.why.model_dump() if side.diagnosis.why else None,
                "chat": [
                    {"event": sent.seq, **sent.model_dump(include={"seat", "to", "text", "inserted"})}
                    for sent in side.messages
                ],
                "patches": {name: side.patch(seat) for name, seat in side.state.seats.items()},
            }
            for side in compared.sides
        ],
    }


def _lines(compared: Comparison) -> Iterator[str]:
    named = dict(zip(("First", "Second"), compared.sides, strict=True))
    yield f"{squeeze(compared.task)}, features {listed(compared.features, len(compared.features))}"
    if compared.parting:
        yield f"{compared.parting}."
    for name, side in named.items():
        yield from ("", f"{name}: {side.name}", *_outcome(side))
    shared = compared.last_shared.seq if compared.last_shared else 0
    if shared:
        yield from _chat("Chat of both", (sent for sent in compared.sides[0].messages if sent.seq <= shared))
    for name, side in named.items():
        heading = f"{name}: chat{' after they part' * bool(shared)}"
        yield from _chat(heading, (sent for sent in side.messages if sent.seq > shared))
    for share in compared.shares:
        patches = [
            side.patch(side.state.seats[seat]) for side, seat in zip(compared.sides, share.seats, strict=True)
        ]
        if patches[0] and patches[0] == patches[1]:
            yield from ("", f"{share.title}: the same final diff in both", _indented(patches[0]))
            continue
        for name, seat, patch in zip(named, share.seats, patches, strict=True):
            yield from ("", f"{name}: final diff of {seat}, {share.title.lower()}")
            yield _indented("The record does not hold it." if patch is None else patch or "No changes.")


def _outcome(side: Side) -> Iterator[str]:
    state, why = side.state, side.diagnosis.why
    yield f"  {headline_of(side.history.verdict).banner}"
    yield from wrapped(explain(side.history.verdict), "  ", width=_WIDTH)
    if why:
        yield from wrapped(
            f"Why: {why.title}. {why.text} Events {', '.join(map(str, why.events))}.", "  ", width=_WIDTH
        )
    if state.forked:
        yield f"  A {lineage(state.forked)}"
    for seat in state.seats.values():
        member = seat.displaced or seat.member
        yield f"  Seat {seat.name}: {squeeze(member.label)}{' (scripted)' * member.scripted}"


def _chat(heading: str, messages: Iterable[ev.Sent]) -> list[str]:
    lines = []
    for sent in messages:
        lines.append(f"  {when(sent)}  {sent.seat} to {', '.join(sent.to)}{f' ({INSERTED})' * sent.inserted}")
        lines.append(_indented(sent.text, "    "))
    return ["", heading, *(lines or ["  No messages."])]


def _indented(text: str, indent: str = "  ") -> str:
    """Outside text is always indented, so that it cannot pass for a heading."""
    return textwrap.indent(clean(text).rstrip("\n"), indent)
