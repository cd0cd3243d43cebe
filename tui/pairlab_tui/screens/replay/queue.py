"""The labelling queue: the replay of one blinded session after another, with the codebook a key away."""

from __future__ import annotations

from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.strip import Strip

from pairlab.errors import InputError, PairlabError
from pairlab.labelling.blind import blinded
from pairlab.labelling.queue import Queue
from pairlab.session.local import LocalConnection, SavedSession
from pairlab.text.clean import squeeze
from pairlab.text.wording import count
from pairlab_tui.drawing.blocks import Prose, clickable, cut, hang, spread
from pairlab_tui.keys import bindings
from pairlab_tui.screens.overlay import DialogOverlay
from pairlab_tui.screens.replay.player import Player
from pairlab_tui.screens.replay.screen import HELP_ROWS, ReplayScreen
from pairlab_tui.screens.results import OverlayResult
from pairlab_tui.textual_internals import caught_up
from pairlab_tui.widgets.bars import Hint
from pairlab_tui.widgets.canvas import Canvas
from pairlab_tui.widgets.dialog import Choice, Question

_CODE_KEYS = "123456789abcdefghimnoprstuvwxyz"
_WITHHELD = frozenset(
    {"findings", "metrics", "next_finding", "previous_finding", "next_evidence", "previous_evidence"}
    | {"finding", "evidence", "bookmark", "bookmarks", "copy_link", "fork"}
)
"""Bindings and their actions, which would show findings, other people's notes or the session's folder."""


class _Code(Choice):
    def draw(self, width: int) -> list[Text]:
        lead = Text.assemble((f" {self.letter} ", "team.chip"), " ", (f"{self.title}  ", "strong"))
        return list(map(self.button, hang(lead, Text.assemble((self.consequence, "muted")), width)))


class _CodeQuestion(Question):
    DEFAULT_CSS = "_CodeQuestion { max-width: 116; }"


class _CodeOverlay(DialogOverlay):
    """Its keys are priority bindings, so that what is typed ahead reaches the session that follows."""

    BINDINGS = [Binding(key, f"pick({key!r})", priority=True) for key in f"0{_CODE_KEYS}"]

    async def action_pick(self, key: str) -> None:
        await caught_up(self._dialog)
        await self._dialog.press(key, key)


class _QueueBar(Canvas):
    DEFAULT_CSS = "_QueueBar { height: 1; }"

    def __init__(self, queue: Queue, place: int) -> None:
        super().__init__()
        self._queue, self._place = queue, place

    def paint(self, width: int, height: int) -> list[Strip]:
        queue, place = self._queue, self._place
        code, note = queue.code(place), queue.note(place)
        left = Text.assemble(
            (f" {place + 1} of {len(queue.folders)} ", "team.chip"),
            (f" ✓ {code}", "good") if code else (f" {squeeze(queue.scheme.question)}", "strong"),
            (f"  {squeeze(note)}", "warn"),
        )
        right = Text.assemble((f"  {queue.rater.name} has labelled {queue.done}", "muted"))
        row = spread(clickable(cut(left, width - 2 - right.cell_len), "screen.choose_code"), right, width - 2)
        return [self.strip(Text.assemble(" ", row), width, "raised")]


class QueueScreen(ReplayScreen):
    """One session of the queue. It is not told the session's folder, so it has no findings or bookmarks."""

    BINDINGS = bindings("label_choose", "label_next", "label_previous")

    def __init__(self, queue: Queue, place: int, greeting: str = "") -> None:
        saved = SavedSession(queue.folders[place])
        saved.events = blinded(saved.events)
        player = Player(saved.events)
        player.seek(player.last)
        super().__init__(player, partial(LocalConnection, saved), None)
        self.queue, self.place = queue, place
        self._greeting, self._queue_bar = greeting, _QueueBar(queue, place)

    def compose(self) -> ComposeResult:
        yield self._queue_bar
        yield from super().compose()

    def on_mount(self) -> None:
        if self._greeting:
            self.say(self._greeting)
        elif self.queue.outdated and not self.queue.done:
            sessions = count(self.queue.outdated, "session")
            self.say(f"The codebook has changed since you labelled {sessions}. Those labels are kept apart.")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in _WITHHELD

    def apply_result(self, result: OverlayResult) -> None:
        if result == "abandon":
            # Only the app's first screen ends it by closing.
            self.app.exit()
        else:
            super().apply_result(result)

    def action_choose_code(self) -> None:
        codes, given = self.queue.scheme.codes, self.queue.code(self.place)
        width = max(map(len, codes))
        choices = [
            _Code(key, code.ljust(width), squeeze(meaning, 2000), partial(self._give, code))
            for key, (code, meaning) in zip(_CODE_KEYS, codes.items(), strict=False)
        ]
        if given:
            choices.append(
                _Code("-", "no label".ljust(width), f"Take back {given}.", partial(self._give, None))
            )
        choices.append(_Code("0", f"keep {given}" if given else "not yet"))
        question = Prose(squeeze(self.queue.scheme.question, 2000), "strong")
        title = f"Session {self.place + 1} of {len(self.queue.folders)}"
        self.push(_CodeOverlay(_CodeQuestion(title, choices, [question])))

    def action_next_session(self, step: int) -> None:
        self._go_to_session((self.place + step) % len(self.queue.folders), step)

    async def action_annotate(self) -> None:
        def write(note: str) -> None:
            self._save(self.queue.code(self.place), note)

        await self.ask("Your note", "kept with your label", write, self.queue.note(self.place))

    def action_help(self) -> None:
        shared = (
            row
            for row in HELP_ROWS
            if _WITHHELD.isdisjoint((row if isinstance(row, str) else row[0]).split())
        )
        own = ("label_choose", "label_next", "label_previous", ("annotate", "write a note on this session"))
        self.open_help([*own, *shared])

    async def _give(self, code: str | None) -> None:
        try:
            self._save(code, self.queue.note(self.place))
        except InputError as error:
            self.notify(squeeze(str(error), 600), title="Not saved", severity="error", markup=False)
            return
        following = self.queue.next_unlabelled(self.place)
        if code and following is None:
            self.say("Every session is labelled and saved. Go back over them, or quit.")
        elif code and following is not None:
            self._go_to_session(following, 1, f"Session {self.place + 1} is saved as {code}.")

    def _save(self, code: str | None, note: str) -> None:
        try:
            self.queue.save(self.place, code, note)
        except InputError as error:
            raise InputError(str(error).replace(str(self.queue.folders[self.place]), "SESSION")) from None
        self._queue_bar.redraw()

    def _go_to_session(self, place: int, step: int, greeting: str = "") -> None:
        while place != self.place:
            try:
                screen = QueueScreen(self.queue, place, greeting)
            except (PairlabError, OSError):
                greeting = f"Session {place + 1} cannot be read, and was skipped."
                place = (place + step) % len(self.queue.folders)
            else:
                self.app.clear_notifications()
                # Not awaited: a click runs on a widget that the switch removes.
                self.app.switch_screen(screen)
                return
        self.say("There is no other session to open.")

    def _hints(self) -> list[Hint]:
        return [
            *self.search_hints(),
            Hint("label_choose", "label"),
            Hint("label_next", "next" if self.queue.code(self.place) else "skip"),
            Hint("label_previous", "back"),
            Hint("annotate", "note"),
            *(hint for hint in super()._hints() if hint.binding in ("read", "verdict", "merge", "search")),
            Hint("previous_message next_message", "message"),
            Hint("browse", "files"),
        ]
