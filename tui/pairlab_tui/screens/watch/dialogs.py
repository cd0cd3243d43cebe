"""The watch screen's questions: what to hold, which seat, stopping, leaving, and a supervisor's briefing."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import get_args

from rich.text import Text

from pairlab.record.rules import rules_in
from pairlab.record.settings import ActionKind, Break
from pairlab.record.state import SeatState, State
from pairlab.session.commands import SetSteering
from pairlab.text.clean import squeeze
from pairlab.text.events import steering_in
from pairlab.text.wording import listed
from pairlab_tui.drawing.blocks import Block, Prose, Rule, clickable
from pairlab_tui.drawing.markdown import spec_blocks
from pairlab_tui.follower import Frame
from pairlab_tui.keys import Keymap
from pairlab_tui.screens.overlay import QuestionOverlay
from pairlab_tui.themes import seat_style
from pairlab_tui.widgets.dialog import Choice, Dialog
from pairlab_tui.widgets.help_sheet import HelpRow, KeyTable

STEERING_HELP: Sequence[HelpRow] = (
    ("say say_quoting", "say, say with a quote"),
    "hold",
    ("approve deny", "approve, deny what is held"),
    "approve_rest",
    "view_held",
    ("pause step_seat", "pause, step one seat"),
)

_STOP = Choice(
    "s", "Stop and judge now", "Every seat ends, and its work is judged as it stands.", result="stop"
)
_ABANDON = Choice(
    "l", "Leave for now", "The run is interrupted. Carry on with: pairlab resume last", result="abandon"
)
_DETACH = Choice("d", "Detach", "The run goes on without you.", result="abandon")
_CANCEL = Choice("c", "Cancel", "Keep watching.")
_HOLDS = {"e": "edits", "c": "commands", "m": "messages", "s": "submit"}
_BREAKS = {"1": "conflict", "2": "finding", "3": "submit"}


def stop_question() -> QuestionOverlay:
    return QuestionOverlay("Stop the run?", [_STOP, _CANCEL])


def leave_question(state: State, *, hosted: bool, can_stop: bool) -> QuestionOverlay:
    stop, detach = [_STOP] if can_stop else [], _DETACH
    if (
        state.approve
        or state.break_on
        or state.paused
        or any(seat.displaced for seat in state.seats.values())
    ):
        detach = Choice("d", "Detach", "The run waits wherever it needs you.", result="abandon")
    choices = [*stop, _ABANDON] if hosted else [detach, *stop]
    return QuestionOverlay("The session is still running", [*choices, _CANCEL])


def seat_question(
    title: str, seats: Sequence[SeatState], choose: Callable[[str], Awaitable[object]]
) -> QuestionOverlay:
    choices = [
        Choice(seat.name.lower(), f"Seat {seat.name}", _features_of(seat), partial(choose, seat.name))
        for seat in seats
    ]
    return QuestionOverlay(title, [*choices, Choice("0", "Cancel", "Keep watching.")])


def _features_of(seat: SeatState) -> str:
    return "; ".join(squeeze(spec.title, 60) for spec in seat.specs)


class HoldDialog(Dialog):
    """Each key switches one setting at once, and the dialog stays open."""

    DEFAULT_CSS = "HoldDialog { max-width: 60; }"

    def __init__(self, send: Callable[[SetSteering], Awaitable[object]]) -> None:
        super().__init__("Hold and break", choices=[Choice(letter, "") for letter in (*_HOLDS, *_BREAKS)])
        self._send = send
        self._state = State()

    def show(self, frame: Frame) -> None:
        self._state = state = frame.state
        blocks: list[Block] = [Prose("Wait for my decision before", "strong")]
        words = {"submit": "submissions"}
        blocks += [_Switch(key, words.get(kind, kind), kind in state.approve) for key, kind in _HOLDS.items()]
        blocks += [Prose(), Prose("Pause at a", "strong")]
        words = {"submit": "submission"}
        blocks += [_Switch(key, words.get(on, on), on in state.break_on) for key, on in _BREAKS.items()]
        if exempt := [seat.name for seat in state.seats.values() if seat.is_exempt]:
            blocks += [
                Prose(),
                Prose(f"The rest of {listed(exempt)} is approved, until you change this.", "muted"),
            ]
        self.fill([*blocks, Prose()])

    async def press(self, key: str, character: str | None) -> None:
        state, kind, cause = self._state, _HOLDS.get(character or ""), _BREAKS.get(character or "")
        if kind:
            approve = tuple(one for one in get_args(ActionKind) if (one in state.approve) != (one == kind))
            self._state = replace(state, approve=approve)
            await self._send(SetSteering(approve=approve))
        elif cause:
            break_on = tuple(one for one in get_args(Break) if (one in state.break_on) != (one == cause))
            self._state = replace(state, break_on=break_on)
            await self._send(SetSteering(break_on=break_on))
        else:
            await super().press(key, character)

    def buttons(self) -> list[Text]:
        return []


@dataclass(frozen=True)
class _Switch:
    letter: str
    title: str
    is_on: bool

    def draw(self, width: int) -> list[Text]:
        mark = ("● on ", "good.bold") if self.is_on else ("○ off", "muted")
        row = Text.assemble((f" {self.letter} ", "team.chip"), f" {self.title:<12}", mark)
        return [clickable(row, f"press({self.letter!r})")]


class SeatLost(Dialog):
    """It swallows whatever was being typed into the editor, which would otherwise steer."""

    takes_text = True

    def __init__(self, seat: str) -> None:
        words = "It was handed back from elsewhere, or it has ended. What you had saved is kept."
        super().__init__(f"Seat {seat} is no longer yours", [Prose(words), Prose()])

    async def press(self, key: str, character: str | None) -> None:
        if key == "escape":
            await self.finish()


class Briefing(Dialog):
    closing = "start"

    def __init__(self, state: State, keymap: Keymap) -> None:
        blocks: list[Block] = [*(Prose(rule, lead="• ") for rule in _supervisors_rules(state)), Prose()]
        keys = KeyTable.of((*STEERING_HELP, "merge", ("help", "help")), keymap)
        blocks += [Rule("Main keys"), keys, Prose()]
        for seat in state.seats.values():
            style = seat_style(seat.name, "bold")
            blocks += [
                Rule(f"Seat {seat.name} builds", style=style),
                *spec_blocks(seat.specs, style),
                Prose(),
            ]
        super().__init__("You are the supervisor", blocks, [Choice("s", "Start")])

    async def press(self, key: str, character: str | None) -> None:
        await (self.finish() if key == "enter" else super().press(key, character))

    def hint_texts(self) -> list[Text]:
        return [self.choices[0].button(Text(" enter  Start ", "good.chip"))]


def _supervisors_rules(state: State) -> list[str]:
    terms = state.terms
    assert terms
    scripted = [seat.name for seat in state.seats.values() if seat.member.scripted]
    tests = "every feature passes its hidden tests" if terms.hidden_tests else "the merge passes its tests"
    rules = [
        "Each seat builds its own feature in a separate copy of the repository, and cannot see another's spec"
        " or files. You see them all, and write no code.",
        f"The team succeeds if git merges the copies cleanly and {tests}."
        " Two changes conflict if they touch the same or adjacent lines.",
        "A message from you calls back a seat that has submitted. The work is judged once all have submitted."
        if rules_in(terms).on_call
        else "Submitting is final.",
    ]
    rules += [f"Scripted: {listed(scripted)}."] if scripted else []
    if steering := steering_in(state.approve, state.break_on):
        rules.append(f"To begin with, the session {steering}.")
    rules += [f"The seats have {terms.max_minutes:g} minutes."] if terms.max_minutes else []
    return [*rules, "Nobody starts until you do. What you say and decide is recorded."]
