"""Draws the form of a new run: one field for each thing that can be changed, and the button."""

from __future__ import annotations

from dataclasses import dataclass

from pairlab.launch.options import seat_name
from pairlab.seat_kinds import DEFAULT_MAX_COST, DEFAULT_MAX_STEPS
from pairlab.text.clean import squeeze
from pairlab.text.events import money
from pairlab_tui.drawing.blocks import Block, Prose, Rule
from pairlab_tui.screens.home.draft import PERSON, RunDraft, is_scripted
from pairlab_tui.themes import seat_style
from pairlab_tui.widgets.menu import Pieces, Row

LABEL_WIDTH = 11


@dataclass(frozen=True)
class Limit:
    label: str
    question: str
    meaning: str
    presets: tuple[float, ...]
    default: float | None = None


LIMITS = {
    "max_steps": Limit(
        "Steps",
        "Most steps for each seat",
        "A step is one model reply, or one move of a bot or script. A person has only the clock.",
        (25, 50, 200),
        DEFAULT_MAX_STEPS,
    ),
    "max_cost": Limit(
        "Budget",
        "Dollars for each model seat",
        "A seat stops after the reply that reaches its budget, and is judged on what it has.",
        (0.5, 1, 10),
        DEFAULT_MAX_COST,
    ),
    "max_minutes": Limit(
        "Time",
        "Minutes for the whole team",
        "When the time is up, every seat is judged on what it has.",
        (10, 20, 40),
    ),
}


def limit_words(name: str, value: float | None) -> str:
    if value is None:
        default = LIMITS[name].default
        return "no limit" if default is None else f"{limit_words(name, default)} for each model"
    if name == "max_cost":
        return money(value)
    return f"{value:g} {'step' if name == 'max_steps' else 'minute'}{'s' * (value != 1)}"


def seat_words(spec: str, style: str = "strong") -> Pieces:
    return [("You" if spec == PERSON else squeeze(spec), style), ("  scripted" * is_scripted(spec), "muted")]


def share_words(draft: RunDraft, position: int) -> str:
    return "; ".join(squeeze(draft.title(feature)) for feature in draft.share(position))


def form_blocks(draft: RunDraft, *, is_roomy: bool) -> tuple[list[Block], dict[str, int]]:
    """The blocks, and where among them each field is."""
    blocks: list[Block] = []
    places: dict[str, int] = {}

    def heading(title: str) -> None:
        blocks.extend([Prose(), Rule(title, style="muted")] if is_roomy else [])

    def field(name: str, label: str, body: Pieces, detail: str = "", note: str = "", style: str = "") -> None:
        places[name] = len(blocks)
        lead = [(label.ljust(LABEL_WIDTH), style or "plain")]
        blocks.append(Row(lead, body, [(note, "muted")] if note else (), detail if is_roomy else ""))

    task = draft.task
    heading("What")
    field("task", "Task", [(squeeze(task.name), "strong")], squeeze(task.description), squeeze(task.language))
    numbers = (" + ".join(map(str, draft.features)), "strong") if draft.features else ("none ticked", "bad")
    field("features", "Features", [numbers, (f"  of {len(draft.pool)}", "muted")])
    heading("Who")
    field(
        "team", "Team", [("one seat for them all" if draft.is_solo else "a seat for each feature", "strong")]
    )
    for position, spec in enumerate(draft.seats):
        name, share = seat_name(position), share_words(draft, position)
        body = seat_words(spec, seat_style(name, "bold"))
        field(f"seat{position}", f"Seat {name}", body, share, "" if is_roomy else share, seat_style(name))
    names = squeeze(", ".join(draft.protocols_in_force))
    usual = "a free chat" if len(draft.seats) > 1 else "none in solo"
    field("protocols", "Protocols", [(names, "strong") if names else (usual, "muted")])
    heading("Limits")
    for name, limit in LIMITS.items():
        value = getattr(draft, name)
        field(name, limit.label, [(limit_words(name, value), "muted" if value is None else "strong")])
    blocks.extend([Prose()] * is_roomy)
    button = "  ▶ Play  " if draft.has_person else "  ▶ Watch  "
    field("start", "", [(button, "good.chip")])
    return blocks, places
