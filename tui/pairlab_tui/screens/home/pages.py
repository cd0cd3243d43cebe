"""What the pane beside the form shows: the choices for each field, a spec, or a question."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from pairlab.errors import InputError
from pairlab.launch.choices import FormChoice
from pairlab.launch.options import seat_name
from pairlab.llm.providers import PROVIDERS, found_providers
from pairlab.protocols.registry import DEFAULT, find_protocol, protocol_names
from pairlab.seat_kinds import kind_of
from pairlab.text.clean import squeeze
from pairlab_tui.drawing.blocks import Block, Prose, Rule
from pairlab_tui.screens.home.draft import RunDraft
from pairlab_tui.screens.home.form import LIMITS, limit_words, occupant_words, seat_words, share_words
from pairlab_tui.themes import seat_style
from pairlab_tui.widgets.menu import MenuRow, Pieces
from pairlab_tui.widgets.prompt import PromptRequest

Effect = Callable[[], RunDraft | None] | PromptRequest
"""What choosing does: it gives the new draft, if there is one, or first asks for some text."""
Answer = tuple[str, str, Effect]
"""An option's title, description and effect."""
_COMMANDS = {
    "setup": ("The setup", "Installs what the tests need. It runs once, in a sandbox with the network."),
    "test": ("The test command", "Runs on the base, on each seat's work and on the merge."),
}


@dataclass
class SidePage:
    title: str
    blocks: list[Block] = field(default_factory=lambda: [Prose()])
    effects: dict[int, Effect] = field(default_factory=dict)
    """By block."""
    current: int = 0
    """Where the cursor starts, counting effects."""

    def add(
        self, body: Pieces, effect: Effect, *, is_current: bool = False, note: str = "", detail: str = ""
    ) -> None:
        self.current = len(self.effects) if is_current else self.current
        mark = (
            ("● ", "good") if is_current else ("… " if isinstance(effect, PromptRequest) else "○ ", "muted")
        )
        self.add_row(MenuRow([mark], body, [(squeeze(note), "muted")], squeeze(detail)), effect)

    def add_row(self, row: MenuRow, effect: Effect) -> None:
        self.effects[len(self.blocks)] = effect
        self.blocks.append(row)

    def heading(self, title: str) -> None:
        self.blocks += [*[Prose()] * (self.blocks[-1] != Prose()), Rule(title, style="muted")]

    def explain(self, text: str, style: str = "muted") -> None:
        self.blocks += [Prose(text, style), Prose()]


def task_page(
    draft: RunDraft, offers: Sequence[FormChoice], here: Path | None, pair: Callable[[str], RunDraft]
) -> SidePage:
    page = SidePage("Task")
    if folder := draft.repository.folder if draft.repository else here:
        page.heading("Your repository")
        detail = "Goals in your own words. Its tests judge the work."
        is_current = bool(draft.repository)
        page.add(
            [(squeeze(folder.name), "strong")],
            partial(pair, str(folder)),
            is_current=is_current,
            detail=detail,
        )
    for group, members in itertools.groupby(offers, lambda offer: offer.group):
        page.heading(group)
        for offer in members:
            page.add(
                [(squeeze(offer.value), "strong")],
                partial(draft.with_task, offer.value),
                is_current=offer.value == draft.task.source,
                note=offer.note,
                detail=offer.description,
            )
    is_listed = draft.repository or any(offer.value == draft.task.source for offer in offers)
    typed = "" if is_listed else draft.task.source
    advice = "A folder with a task.toml, or one of CooperBench's. Tab completes a name."
    page.heading("Your own")
    ask = PromptRequest("The task's folder", advice, draft.with_task, typed, is_folder=True)
    page.add([("Type a folder", "strong")], ask, is_current=bool(typed), detail=typed)
    return page


def goals_page(draft: RunDraft) -> SidePage:
    page, goals = SidePage("Goals"), draft.goals
    page.explain("Each seat is told its own goal alone. Seat A gets the first.")
    advice = "What to build, in words, or @FILE. With nothing, the goal is taken away."
    for position, goal in enumerate([*goals, ""]):
        ask = PromptRequest(f"Goal {position + 1}", advice, partial(draft.with_goal, position), goal)
        words = "Add a goal" if position == len(goals) else f"Type goal {position + 1}"
        page.add([(squeeze(goal) or words, "strong")], ask)
    page.blocks.append(Prose())
    page.add_row(MenuRow([], [("Done", "strong")]), lambda: None)
    page.current = goals.index("") if "" in goals else len(goals) + 1
    return page


def command_page(draft: RunDraft, name: str) -> SidePage:
    """`name` is setup or test."""

    def command_in(one: RunDraft) -> str:
        assert one.repository
        return (one.repository.setup if name == "setup" else one.repository.test_command) or ""

    title, meaning = _COMMANDS[name]
    page, guessed = SidePage(title), draft.with_command(name, None)
    page.explain(meaning)
    is_guessed = guessed == draft
    page.add(
        [("The guess", "strong")],
        lambda: guessed,
        is_current=is_guessed,
        detail=command_in(guessed) or "none",
    )
    ask = PromptRequest(
        title, "A shell command, or nothing for none.", partial(draft.with_command, name), command_in(draft)
    )
    page.add([("Type a command", "strong")], ask, is_current=not is_guessed)
    return page


def features_page(draft: RunDraft) -> SidePage:
    page = SidePage("Features")
    page.explain("Seats take the features in the order that you tick them.")
    for spec in draft.pool:
        owner = draft.owner(spec.feature)
        seat = "" if owner is None else seat_name(owner)
        tick = (f" {seat} ", seat_style(seat, "chip")) if seat else ("[ ]", "muted")
        lead = [tick, (f" {spec.feature:>2}  ", "muted")]
        row = MenuRow(lead, [(squeeze(spec.title), "strong" if seat else "")], most_rows=2)
        page.add_row(row, partial(draft.toggle, spec.feature))
    page.blocks.append(Prose())
    page.add_row(MenuRow([], [("Done", "strong")]), lambda: None)
    return page


def team_page(draft: RunDraft) -> SidePage:
    page = SidePage("Team")
    for is_solo, title, detail in (
        (
            False,
            f"A seat for each {draft.unit}",
            "Each works apart and knows only its own spec. They share a chat.",
        ),
        (True, "One seat for them all", "Solo: no chat and no merge. The baseline to compare a team with."),
    ):
        effect = partial(replace, draft, is_solo=is_solo)
        page.add([(title, "strong")], effect, is_current=draft.is_solo == is_solo, detail=detail)
    return page


def repair_page(draft: RunDraft) -> SidePage:
    page = SidePage("If the merge conflicts")
    for repairs, title, detail in (
        (False, "No repair", "Each seat's work becomes a branch, for you to merge."),
        (True, "auto", "Finishes the merge by syntax where it can, with no model. The tests run on that."),
    ):
        effect = partial(replace, draft, repairs=repairs)
        page.add([(title, "strong")], effect, is_current=draft.repairs == repairs, detail=detail)
    return page


def protocols_page(draft: RunDraft) -> SidePage:
    page = SidePage("Protocols")
    solo = "" if len(draft.seats) > 1 else " None applies to one seat alone."
    page.explain(f"Ways to coordinate, which combine. The free chat stays unless you tick no-chat.{solo}")
    for name, summary in _protocol_summaries().items():
        is_on = name in draft.protocols
        lead = [("[✓] ", "good") if is_on else ("[ ] ", "muted")]
        row = MenuRow(lead, [(squeeze(name), "strong" if is_on else "")], detail=squeeze(summary))
        page.add_row(row, partial(draft.toggle_protocol, name))
    page.blocks.append(Prose())
    page.add_row(MenuRow([], [("Done", "strong")]), lambda: None)
    return page


@functools.cache
def _protocol_summaries() -> dict[str, str]:
    """One that cannot be loaded is listed with the reason."""
    summaries = {}
    for name in protocol_names():
        try:
            summaries[name] = find_protocol(name).summary
        except InputError as error:
            summaries[name] = str(error)
    return {name: summary for name, summary in summaries.items() if name != DEFAULT}


def seat_page(draft: RunDraft, position: int, offers: Sequence[FormChoice]) -> SidePage:
    page, current = SidePage(f"Seat {seat_name(position)}"), draft.seats[position]
    take = partial(draft.with_seat, position)
    offers = [offer for offer in offers if not (draft.repository and kind_of(offer.value) == "bot")]
    for group, members in itertools.groupby(offers, lambda offer: offer.group):
        page.heading(group)
        for offer in members:
            effect, is_current = partial(take, offer.value), offer.value == current
            page.add(seat_words(offer.value), effect, is_current=is_current, detail=offer.description)
    if not found_providers():
        page.heading("Models")
        variables = ", ".join(provider.variable for provider in PROVIDERS)
        page.blocks.append(
            Prose(f"No key was found. Set one of these and start pairlab again: {variables}", "warn")
        )
    is_offered = any(offer.value == current for offer in offers)
    typed = "" if is_offered or draft.is_vacant(position) else current
    advice = "Any litellm model, such as ollama_chat/qwen3-coder, agent:codex, acp:COMMAND or pool:NAME."
    page.heading("Anything else")
    ask = PromptRequest("The seat's SPEC", advice, take, typed)
    page.add([("Type a SPEC", "strong")], ask, is_current=bool(typed), detail=typed or advice)
    return page


def limit_page(draft: RunDraft, name: str) -> SidePage:
    limit, current = LIMITS[name], getattr(draft, name)

    def with_limit(value: float | None) -> RunDraft:
        change: dict[str, Any] = {name: value}
        return replace(draft, **change)

    def with_typed(text: str) -> RunDraft:
        return with_limit(_number(text, is_whole=name == "max_steps") if text else None)

    page = SidePage(limit.question)
    page.explain(limit.meaning)
    for value in (None, *limit.presets):
        body = [(limit_words(name, value), "strong"), ("  default" * (value is None), "muted")]
        page.add(body, partial(with_limit, value), is_current=value == current)
    ask = PromptRequest(limit.question, "A number above 0, or nothing for the default.", with_typed)
    page.add([("Type a number", "strong")], ask, is_current=current not in (None, *limit.presets))
    return page


def _number(text: str, *, is_whole: bool) -> float:
    try:
        number = int(text) if is_whole else float(text.removeprefix("$"))
    except ValueError:
        number = math.nan
    if not 0 < number < 1e9:
        raise InputError(f"{text!r} is not a {'whole ' * is_whole}number between 0 and a billion")
    return number


def guide_page(draft: RunDraft) -> SidePage:
    page = SidePage("What will happen")
    for position in range(len(draft.seats)):
        name = seat_name(position)
        lead = [(f" {name} ", seat_style(name, "chip")), (" ", "")]
        page.blocks += [
            MenuRow(lead, occupant_words(draft, position), detail=share_words(draft, position)),
            Prose(),
        ]
    if len(draft.seats) == 1:
        steps = [("Work", "The seat gets a copy of the repository, and every spec.")]
    else:
        conflict = "fails the team" + ", unless auto repairs it" * (draft.repairs and draft.may_repair)
        steps = [
            ("Work", "Each seat gets its own copy of the repository, and only its own spec."),
            ("Talk", f"The seats cannot see each other's files. {_talk(draft)}"),
            ("Merge", f"When all have submitted, their changes are merged. A conflict {conflict}."),
        ]
    if draft.has_person:
        steps.insert(0, ("Read", "You read your spec first. The clock starts when you are ready."))
    if draft.repository:
        steps.append(
            ("Judge", "The repository's tests and the seats' must pass, but for any that fail already.")
        )
        steps.append(("Apply", "Your repository is not changed. Afterwards, pairlab apply makes a branch."))
    else:
        steps.append(("Judge", "Hidden tests check every feature. All of them must pass."))
    steps.append(("Replay", "The whole session is saved, and listed under Sessions."))
    page.blocks += [Rule(""), Prose()]
    for title, words in steps:
        page.blocks += [MenuRow([(f"{title:<8}", "strong")], [(words, "")], most_rows=4), Prose()]
    return page


def _talk(draft: RunDraft) -> str:
    others = ", ".join(name for name in draft.protocols_in_force if name != "no-chat")
    chat = "They have no chat" if "no-chat" in draft.protocols else "They share a chat"
    return f"{chat}, and use {squeeze(others)}." if others else f"{chat}, and nothing else."


def question_page(title: str, warnings: Sequence[str], answers: Sequence[Answer]) -> SidePage:
    """The cursor starts on the last answer, which changes nothing, so a stray Enter is harmless."""
    page = SidePage(title, current=len(answers) - 1)
    for warning in warnings:
        page.explain(squeeze(warning, 600), "warn")
    for answer, consequence, effect in answers:
        page.add([(answer, "strong")], effect, detail=consequence)
    return page
