"""Asks what a fork should change: who holds each seat, and a message to put in."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widgets import Input, Static

from pairlab.errors import InputError
from pairlab.record.state import SeatState, State
from pairlab.text.clean import squeeze
from pairlab.text.wording import clock, listed
from pairlab_tui.drawing.blocks import clickable
from pairlab_tui.keys import bindings
from pairlab_tui.screens.overlay import QuestionOverlay
from pairlab_tui.screens.results import ForkHere
from pairlab_tui.themes import seat_style, stylesheet
from pairlab_tui.widgets.canvas import Canvas
from pairlab_tui.widgets.dialog import Choice
from pairlab_tui.widgets.prompt import LineInput

SAME, HUMAN = "same", "human"
KEEP, OTHER, MYSELF = range(3)


def has_a_person(seat: SeatState) -> bool:
    return seat.is_a_persons and seat.end in (None, "failed", "stopped")


def takeover_question(state: State) -> QuestionOverlay:
    """For a run that may not be steered. One terminal seats one person, so theirs is the only choice."""
    fate = "This run goes on without you."
    free = [name for name, seat in state.seats.items() if has_a_person(seat)] or list(state.seats)
    choices = [
        Choice(
            name.lower(),
            f"Take over seat {name}",
            f"A fork starts from the latest event, with you in it. {fate}",
            result=ForkHere(state.seq, tuple(HUMAN if other == name else SAME for other in state.seats)),
        )
        for name in free
    ]
    return QuestionOverlay("Take over a seat?", [*choices, Choice("0", "Cancel", "Keep watching.")])


class _Options(Canvas, can_focus=True):
    """A row of options, of which one is chosen."""

    BINDINGS = [Binding("left", "shift(-1)"), Binding("right,space", "shift(1)")]

    def __init__(self, label: str, options: Sequence[str], seat: str | None = None) -> None:
        super().__init__()
        self.chosen = 0
        self._label, self._options, self._seat = label, options, seat

    def paint(self, width: int, height: int) -> list[Strip]:
        row = Text.assemble((self._label.ljust(8), seat_style(self._seat, "bold")))
        for index, option in enumerate(self._options):
            is_chosen = index == self.chosen
            style = seat_style(self._seat, "chip") if self.has_focus else "strong"
            text = Text(f" {'●' if is_chosen else '○'} {option} ", style if is_chosen else "muted")
            row.append_text(clickable(text, f"choose({index})"))
        return [self.strip(row, width)]

    def action_shift(self, step: int) -> None:
        self.action_choose((self.chosen + step) % len(self._options))

    def action_choose(self, index: int) -> None:
        self.chosen = index
        self.redraw()

    def watch_has_focus(self, _has_focus: bool) -> None:
        self.redraw()


class ForkDialog(ModalScreen[None]):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS = [
        *bindings("back"),
        Binding("enter", "fork"),
        Binding("up,shift+tab", "app.focus_previous", priority=True),
        Binding("down,tab", "app.focus_next", priority=True),
    ]

    def __init__(self, state: State, on_fork: Callable[[ForkHere], object]) -> None:
        """`state` is the observer's, at the event to fork from."""
        super().__init__()
        self._state, self._on_fork = state, on_fork
        self._holders: dict[str, _Options] = {}
        self._specs: dict[str, Input] = {}
        for name, seat in state.seats.items():
            holder = "scripted" if seat.member.scripted else squeeze(seat.member.label, 24)
            self._holders[name] = _Options(
                f"Seat {name}", (f"keep {holder}", "replace", "take it myself"), name
            )
            self._specs[name] = LineInput("or type a SPEC: a model, bot:PERSONA, script:FILE")
        self._message = LineInput("optional: words to put into the chat")
        self._sender = _Options("From", list(state.seats))
        remark = "Files, contexts and the chat are restored. Processes and installed packages are not."
        if state.origin.settings.terms.sandbox is None:
            remark = "Imported agents cannot be kept: replace each. The new seats get the files and the chat."
        self._remark = Static(remark, id="remark")

    def compose(self) -> ComposeResult:
        with VerticalScroll(can_focus=False) as box:
            box.border_title = f"Fork just after event {self._state.seq}, at {clock(self._state.time)}"
            box.border_subtitle = "[b]↑ ↓[/] field   [b]← →[/] choose   [b]enter[/] fork   [b]esc[/] cancel"
            for name, holder in self._holders.items():
                yield holder
                yield Horizontal(Static(classes="label"), self._specs[name], classes="field")
            if len(self._holders) > 1:
                yield Horizontal(Static("Message", classes="label"), self._message)
                yield self._sender
            yield self._remark

    def on_mount(self) -> None:
        self.set_focus(next(iter(self._holders.values())))

    def on_key(self, event: events.Key) -> None:
        """Typing on a seat's row begins its SPEC."""
        for name, holder in self._holders.items():
            if holder is self.focused and event.is_printable and event.character:
                spec = self._specs[name]
                spec.value += event.character
                spec.cursor_position = len(spec.value)

    def on_input_changed(self, message: Input.Changed) -> None:
        for name, spec in self._specs.items():
            if spec is message.input:
                self._holders[name].action_choose(OTHER if message.value.strip() else KEEP)

    def on_input_submitted(self) -> None:
        self.action_fork()

    def action_back(self) -> None:
        if self.is_active:
            self.dismiss()

    def action_fork(self) -> None:
        try:
            result = self._fork_request()
        except InputError as error:
            self._remark.update(Text(str(error)))
            self._remark.add_class("problem")
            self._remark.scroll_visible(animate=False)
            return
        if self.is_active:
            self.dismiss()
            self._on_fork(result)

    def _fork_request(self) -> ForkHere:
        seats = {name: self._spec(name) for name in self._holders}
        people = [
            name
            for name, spec in seats.items()
            if spec.lower() == HUMAN or (spec.lower() == SAME and has_a_person(self._state.seats[name]))
        ]
        if len(people) > 1:
            raise InputError(f"One terminal seats one person, but {listed(people)} would each need one.")
        message = self._message.value.strip() or None
        sender = list(seats)[self._sender.chosen] if message else None
        return ForkHere(self._state.seq, tuple(seats.values()), message, sender)

    def _spec(self, name: str) -> str:
        chosen, typed = self._holders[name].chosen, self._specs[name].value.strip()
        is_imported = self._state.origin.settings.terms.sandbox is None
        if (chosen == OTHER and not typed) or (chosen == KEEP and is_imported):
            self.set_focus(self._specs[name])
            raise InputError(f"Type the SPEC that replaces seat {name}, such as openai/MODEL.")
        return {KEEP: SAME, OTHER: typed, MYSELF: HUMAN}[chosen]
