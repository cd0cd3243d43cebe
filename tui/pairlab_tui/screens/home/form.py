"""Draws the New run tab: the welcome, the form's fields, and the preview of its sandbox and cost."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rich.text import Text
from textual.strip import Strip

from pairlab.errors import InputError, PairlabError
from pairlab.launch.choices import are_trusted, foresee_seats
from pairlab.launch.options import SessionPlan, seat_name
from pairlab.launch.sandbox_choice import NoSandbox, choose_sandbox
from pairlab.seat_kinds import DEFAULT_MAX_COST, DEFAULT_MAX_STEPS
from pairlab.tasks.model import Task
from pairlab.text.clean import clean_line, squeeze
from pairlab.text.wording import count, money, plural
from pairlab.threads import in_thread
from pairlab_tui.drawing.blocks import Block, Prose, Rule, clickable, cut
from pairlab_tui.screens.home.draft import PERSON, RunDraft, command_line, is_scripted
from pairlab_tui.themes import seat_style
from pairlab_tui.widgets.canvas import Canvas
from pairlab_tui.widgets.menu import MenuRow, Panel, Pieces

_WORDMARK = (
    ("        ·    ", "╷     ╷  "),
    ("╭─╮ ╭─╮ ╷ ╭─ ", "│ ╭─╮ ├─╮"),
    ("├─╯ ╰─┴ ╵ ╵  ", "╰ ╰─┴ ╰─╯"),
    ("╵            ", "         "),
)
_UNDER_THE_WORDMARK = tuple(" " * len(part) for part in _WORDMARK[0])
_TAGLINE = "Two seats, two features, one repository and only a chat. Does the merge work?"
_WAYS_IN = (
    ("demo", "Watch the demo", "two scripted seats collide, talk and recover"),
    ("practice", "Practise", "take a seat beside a scripted bot; needs no key"),
)

LABEL_WIDTH = 11

CHECKING: Pieces = [("checking…", "muted")]


class Welcome(Canvas):
    def __init__(self, repository: Path | None) -> None:
        super().__init__()
        self.set_class(bool(repository), "-in-repository")
        self._ways = list(_WAYS_IN)
        if repository:
            self._ways.append(
                ("pair", "Pair here", f"give seats your own goals in {squeeze(repository.name)}")
            )

    def paint(self, width: int, height: int) -> list[Strip]:
        rows = [
            clickable(
                Text.assemble(
                    (f"{self.key(f'home_{name}')} ", "good.bold"),
                    (f" {title:<16}", "strong"),
                    (words, "muted"),
                ),
                f"screen.on_tab('{name}')",
            )
            for name, title, words in self._ways
        ]
        if height > len(rows):
            rows = [Text(_TAGLINE), Text(), *rows]
            if width >= 110:
                rows = [
                    Text.assemble((pair, "seat0.bold"), (lab, "seat1.bold"), "     ", row)
                    for (pair, lab), row in zip((*_WORDMARK, _UNDER_THE_WORDMARK), rows, strict=False)
                ]
            rows.insert(0, Text())
        return [self.strip(cut(Text.assemble("  ", row), width), width) for row in rows]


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
    return f"{value:g} {plural(value, 'step' if name == 'max_steps' else 'minute')}"


def seat_words(spec: str, style: str = "strong") -> Pieces:
    return [("You" if spec == PERSON else squeeze(spec), style), ("  scripted" * is_scripted(spec), "muted")]


def occupant_words(draft: RunDraft, position: int, style: str = "strong") -> Pieces:
    return [("not chosen", "warn")] if draft.is_vacant(position) else seat_words(draft.seats[position], style)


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
        blocks.append(MenuRow(lead, body, [(note, "muted")] if note else (), detail if is_roomy else ""))

    task = draft.task
    heading("What")
    title: Pieces = [(squeeze(task.name), "strong")]
    if repository := draft.repository:
        field("task", "Repository", title, squeeze(f"From {repository.start}"), squeeze(task.language))
        typed = sum(map(bool, draft.goals))
        field(
            "goals",
            "Goals",
            [(f"{typed} of {len(draft.goals)} typed", "strong" if all(draft.goals) else "warn")],
        )
        for key, label, command, given in (
            ("setup", "Setup", repository.setup, repository.given_setup),
            ("test", "Tests", repository.test_command, repository.given_test),
        ):
            field(key, label, [(squeeze(command or "none"), "strong")], note="guessed" * (given is None))
    else:
        field("task", "Task", title, squeeze(task.description), squeeze(task.language))
        numbers = (
            (" + ".join(map(str, draft.features)), "strong") if draft.features else ("none ticked", "bad")
        )
        field("features", "Features", [numbers, (f"  of {len(draft.pool)}", "muted")])
    heading("Who")
    team = "one seat for them all" if draft.is_solo else f"a seat for each {draft.unit}"
    field("team", "Team", [(team, "strong")])
    for position in range(len(draft.seats)):
        name, share = seat_name(position), share_words(draft, position)
        body = occupant_words(draft, position, seat_style(name, "bold"))
        field(f"seat{position}", f"Seat {name}", body, share, "" if is_roomy else share, seat_style(name))
    names = squeeze(", ".join(draft.protocols_in_force))
    usual = "a free chat" if len(draft.seats) > 1 else "none in solo"
    field("protocols", "Protocols", [(names, "strong") if names else (usual, "muted")])
    if draft.may_repair:
        field("repair", "Repair", [("auto", "strong") if draft.repairs else ("none", "muted")])
    heading("Limits")
    for name, limit in LIMITS.items():
        value = getattr(draft, name)
        field(name, limit.label, [(limit_words(name, value), "muted" if value is None else "strong")])
    blocks.extend([Prose()] * is_roomy)
    button = "  ▶ Play  " if draft.has_person else "  ▶ Watch  "
    field("start", "", [(button, "good.chip")])
    return blocks, places


class RunPreview(Panel, can_focus=False):
    """The sandbox and the price are slow to look up, so each is cached and fetched in the background."""

    def __init__(self) -> None:
        super().__init__(id="run-preview")
        self._draft: RunDraft | None = None
        self._found: dict[Hashable, Pieces] = {}

    def consider(self, draft: RunDraft) -> None:
        if draft is not self._draft:
            self._draft = draft
            self._show()

    def forget(self) -> None:
        self._draft = None
        self._found.clear()

    def _show(self) -> None:
        if (draft := self._draft) is None:
            return
        task, trusted = draft.task, are_trusted(draft.seats)
        facts = {
            "Sandbox": self._fact((task.source, trusted), partial(foresee_sandbox, task, trusted=trusted))
        }
        if draft.repository:
            facts["Files"] = [(squeeze(" ".join(draft.repository.left_out)), "muted")]
        try:
            plan = draft.plan()
        except InputError as error:
            facts |= {"To do": [(squeeze(str(error)), "warn")]} if draft.repository else {}
        else:
            facts["Cost"] = self._fact((plan.seats, plan.max_cost), partial(foresee_cost, plan))
            facts["Command"] = [(clean_line(command_line(plan)), "code.name")]
        rows = [
            MenuRow([(label.ljust(LABEL_WIDTH), "muted")], body, most_rows=4) for label, body in facts.items()
        ]
        self.fill("Before you start", rows)

    def _fact(self, key: Hashable, find: Callable[[], Awaitable[Pieces]]) -> Pieces:
        async def keep() -> None:
            self._found[key] = await find()
            self._show()

        if key not in self._found:
            self._found[key] = CHECKING
            self.run_worker(keep())
        return self._found[key]


async def foresee_sandbox(task: Task, *, trusted: bool) -> Pieces:
    try:
        kind = await choose_sandbox(None, task, None, trusted=trusted)
    except NoSandbox:
        return [("! none works here. ", "warn.bold"), ("You will be asked before anything runs.", "warn")]
    except (PairlabError, OSError) as error:
        return [(f"✗ {squeeze(str(error))}", "bad")]
    if kind == "none":
        return [("! none: not isolated. ", "warn.bold"), ("Commands can reach all of your files.", "warn")]
    network = "with the network" if task.network else "with no network"
    return [(f"✓ {kind}", "good"), (f"  isolated, {network}", "muted")]


async def foresee_cost(plan: SessionPlan) -> Pieces:
    try:
        seats = await in_thread(foresee_seats, plan)
    except (PairlabError, OSError) as error:
        return [(f"✗ {squeeze(str(error))}", "bad")]
    paid = [seat for seat in seats if not seat.scripted and seat.kind != "human"]
    if not paid:
        return [("free", "good"), ("  no seat is a model", "muted")]
    doubts = {
        "no known price: only the step limit holds": [
            seat for seat in paid if seat.allowance.max_cost is None
        ],
        "the budget holds only if the agent reports its cost": [
            seat for seat in paid if not seat.traits.steps_are_replies
        ],
    }
    doubtful = [seat for group in doubts.values() for seat in group]
    budgets = [seat.allowance.max_cost or 0 for seat in paid if seat not in doubtful]
    if doubtful:
        warnings = (
            f"{plural(len(group), 'seat')} {', '.join(seat.name for seat in group)}: {doubt}"
            for doubt, group in doubts.items()
            if group
        )
        rest = f". Up to {money(sum(budgets))} for the rest." if budgets else ""
        return [(f"! {'; '.join(warnings)}", "warn"), (rest, "muted")]
    each = f"  {money(budgets[0])} × {count(len(paid), 'model seat')}, plus each one's last reply"
    return [(f"up to {money(sum(budgets))}", "strong"), (each, "muted")]
