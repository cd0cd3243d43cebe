"""The rows around the panes: the status, the tabs of a small screen, the banner and the keys."""

from __future__ import annotations

import math

from rich.text import Text

from pairlab.record import events as ev
from pairlab.record.settings import REPAIRER
from pairlab.record.state import SeatState
from pairlab.text.clean import clean_line, squeeze
from pairlab.text.events import ENDS, conflict_place
from pairlab.text.verdicts import headline_of
from pairlab.text.wording import clock
from pairlab_tui.drawing.blocks import cut, keep_end, key_row, spread
from pairlab_tui.screens.play.chat import PlayChatPane
from pairlab_tui.screens.play.documents import Documents
from pairlab_tui.screens.play.layout import PlayLayout
from pairlab_tui.screens.play.panes import button, hint, key_of
from pairlab_tui.screens.play.presence import WARNINGS
from pairlab_tui.screens.play.seat_client import SeatClient, nature_of
from pairlab_tui.themes import seat_style
from pairlab_tui.widgets.canvas import DrawnRow

_TABS = {
    "code": "Code",
    "spec": "Spec",
    "team": "Team",
    "shell": "Shell",
    "diff": "Diff",
    "partner_diff": "Theirs",
    "files": "Files",
}
_ROOMY_KEYS = (
    *(("chat", "chat"), ("spec", "spec"), ("code", "code"), ("test", "test"), ("files", "files")),
    *(("shell", "shell"), ("diff", "diff"), ("team", "team"), ("partner_diff", "theirs")),
)
_KEYS = (("open", "open"), ("editor_find", "find"), ("submit", "submit"), ("palette", "commands"))
_BRIEFLY = {
    "waiting for a message": "waiting",
    "submitted, on call": "submitted",
    "submitted and left": "submitted",
}


class Bars:
    def __init__(
        self, client: SeatClient, documents: Documents, pane_layout: PlayLayout, chat: PlayChatPane
    ) -> None:
        self._client, self._documents, self._pane_layout, self._chat = client, documents, pane_layout, chat
        self.header, self.tabs = DrawnRow(self._header, "raised"), DrawnRow(self._tabs)
        self.banner, self.call = DrawnRow(self._banner), DrawnRow(self._call)
        self.keys = DrawnRow(self._keys, "raised")

    def update(self) -> None:
        self.tabs.display = not self._pane_layout.is_roomy and self._pane_layout.current != "cover"
        self.banner.display = bool(self._standing())
        self.call.display = (
            bool(self._chat.first_unseen) and self.tabs.display and self._pane_layout.current != "chat"
        )
        for line in (self.header, self.tabs, self.banner, self.call, self.keys):
            line.redraw()

    def _header(self, width: int) -> Text:
        """Details are dropped one by one until the row fits."""
        status = self._client.status
        terms = status.state.terms
        if terms is None:
            return Text()
        name = "the repairer" if status.seat == REPAIRER else status.seat
        for detail in (2, 1, 0):
            task = Text(keep_end(squeeze(terms.task), 30), "strong") if detail == 2 else Text()
            you = Text(f"you are {name}", seat_style(status.seat)) if detail == 2 else Text()
            partners = [self._partner(seat, detail) for seat in status.partners]
            left = [
                task,
                you,
                self._clock(),
                self._saving(),
                *partners,
                self._news() if detail == 2 else Text(),
            ]
            unsafe = Text("! not isolated" if terms.sandbox == "none" else "", "warn")
            right = [self._merge(detail), unsafe, self._buttons() if detail else Text()]
            gap = Text("   " if detail == 2 else "  ")
            first, last = gap.join(filter(None, left)), gap.join(filter(None, right))
            if first.cell_len + last.cell_len + 4 <= width:
                break
        return Text.assemble(" ", spread(first, last, width - 2))

    def _clock(self) -> Text:
        status = self._client.status
        left = status.seconds_left
        if left is None or status.mode == "over":
            return Text(clock(status.frame.clock), "strong")
        words = f"{clock(math.ceil(left))} left"
        if left <= WARNINGS[1]:
            return Text(f" {words} ", "bad.chip")
        return Text(words, "warn.bold" if left <= WARNINGS[0] else "strong")

    def _saving(self) -> Text:
        if self._client.status.mode != "working":
            return Text()
        if any(document.failure or document.is_contested for document in self._documents.open):
            return button(Text(" NOT SAVED ", "bad.chip"), "save")
        return button(Text("· saving" if self._documents.unsaved else "✓ saved ", "muted"), "save")

    def _partner(self, seat: SeatState, detail: int) -> Text:
        nature = keep_end(nature_of(seat.member), 32) if detail == 2 or seat.member.scripted else ""
        words, tone = self._client.status.status_of(seat)
        return Text.assemble(
            (seat.name, seat_style(seat.name, "bold")),
            (f" {nature}" if nature else "", seat_style(seat.name)),
            (" · ", "muted"),
            (words if detail == 2 else _BRIEFLY.get(words, words), tone),
        )

    def _news(self) -> Text:
        if not (self._chat.new and self._client.status.mode == "working"):
            return Text()
        return button(Text(f" {len(self._chat.new)} new: {key_of('chat', self.keys)} ", "warn.chip"), "chat")

    def _merge(self, detail: int) -> Text:
        status = self._client.status
        merge = status.state.forecast
        if merge is None or status.mode != "working":
            return Text()
        if merge.status != "conflict":
            return Text("✓ merge clean", "good")
        place = f" {keep_end(conflict_place(merge), 30)}" if detail == 2 else ""
        return button(Text.assemble((" ✗ CONFLICT ", "bad.chip"), (place, "bad")), "clashes")

    def _buttons(self) -> Text:
        status = self._client.status
        if status.me.displaced and status.mode == "working":
            return button(Text(f" {key_of('hand_back', self.keys)} Hand back ", "warn.chip"), "hand_back")
        if status.mode == "paused" and status.may_resume:
            return button(Text(" Resume ", "good.chip"), "pause")
        if status.mode != "working":
            return Text()
        submit = (
            Text("✓ submitted", "good") if status.me.status == "on_call" else Text(" Submit ", "good.chip")
        )
        return Text(" ").join([button(Text(" Pause ", "team.chip"), "pause"), button(submit, "submit")])

    def _tabs(self, width: int) -> Text:
        """The gaps are dropped first and then the keys, so that no tab is cut."""
        zoomed = hint("zoom", "zoom out", self.keys) if self._pane_layout.is_zoomed else Text()
        for gap, shows_keys in (("  ", True), (" ", True), ("  ", False), (" ", False)):
            tabs = Text(gap).join(self._tab(name, shows_key=shows_keys) for name in self._pane_layout.offered)
            if tabs.cell_len + zoomed.cell_len + bool(zoomed) <= width - 2:
                break
        return Text.assemble(" ", spread(tabs, zoomed, width - 2))

    def _tab(self, name: str, *, shows_key: bool) -> Text:
        is_shown = name == self._pane_layout.current
        title = self._client.status.chat_name.capitalize() if name == "chat" else _TABS[name]
        key = (f"{key_of(name, self.keys)} " * shows_key, "muted")
        tab = Text.assemble(key, (title, "strong" if is_shown else "plain"))
        tab.stylize("underline" if is_shown else "")
        if name == "chat" and self._chat.new:
            tab.append(" ").append(f" {len(self._chat.new)} ", "warn.chip")
        return button(tab, name)

    def _standing(self) -> tuple[str, str, Text] | None:
        """The most pressing thing to say, its tone, and what to do about it."""
        status, keys = self._client.status, self.keys
        me, state = status.me, status.state
        if status.mode == "briefing":
            return self._before_the_start(), "muted", Text()
        if status.mode == "over":
            return self._after_the_end()
        if status.mode == "paused":
            return None
        if status.lock and me.status != "on_call":
            return status.lock, "warn", hint("team", "team", keys)
        if document := self._documents.contested:
            name = keep_end(clean_line(document.path), 24)
            return (
                f"Not saved: {name} changed outside.",
                "bad",
                hint("save", "keep mine or take theirs", keys),
            )
        if document := next((document for document in self._documents.open if document.failure), None):
            return f"Not saved, and retrying: {squeeze(document.failure)}", "bad", Text()
        if me.status == "on_call":
            return f"Submitted. Stay here: {status.callers} puts you back to work.", "good", Text()
        if me.displaced:
            others = " The others are paused." if state.paused and status.partners else ""
            return f"You have taken over {me.name}.{others}", "warn", hint("hand_back", "hand back", keys)
        if me.submitted:
            return "You are back at work, and must submit again.", "warn", hint("submit", "submit", keys)
        return None

    def _before_the_start(self) -> str:
        status = self._client.status
        if status.seat == REPAIRER and status.state.conflict is None:
            return "Waiting for the team."
        if status.me.status == "ready":
            return "Waiting for the others to be ready."
        if status.me.status != "reading":
            return "Setting up your workspace. You can read meanwhile."
        if status.state.conflict:
            return "Take your time. The clock stands still until you press Enter."
        if status.frame.clock:
            return f"The work and the {status.chat_name} so far are kept. Enter restarts the clock."
        return "Take your time. Nobody starts, nor does the clock, until you press Enter."

    def _after_the_end(self) -> tuple[str, str, Text]:
        status = self._client.status
        late = " Your last keystrokes were not saved." if self._documents.unsaved else ""
        if verdict := status.state.verdict:
            headline = headline_of(verdict)
            return f"{headline.banner}.{late}", headline.tone, hint("menu", "quit", self.keys)
        if status.frame.is_abandoned:
            problem = f"The session was interrupted.{late} {squeeze(status.frame.problem)}"
            return problem, "bad", hint("menu", "quit", self.keys)
        ending = "Time is up" if status.me.end == "time_limit" else ENDS[status.me.end].capitalize()
        next_up = "Running the tests…" if status.state.phase == "judging" else "Waiting for the others."
        return f"{ending}.{late} {next_up}", "warn", Text()

    def _banner(self, width: int) -> Text:
        words, tone, remedy = self._standing() or ("", "muted", Text())
        remedy = Text.assemble("  ", remedy) if remedy else remedy
        return Text.assemble(" ", spread(Text(words), remedy, width - 2), style=f"{tone}.wash")

    def _call(self, width: int) -> Text:
        """The first unread message or news, where the chat is out of view."""
        event, reply = self._chat.first_unseen, hint("chat", "read", self.keys)
        if event is None:
            return Text()
        seat, name = (event.seat, event.seat) if isinstance(event, ev.Sent) else (None, event.protocol)
        text = Text.assemble((f"{squeeze(name, 40)}: ", seat_style(seat, "bold")), squeeze(event.text))
        text = button(cut(text, width - reply.cell_len - 4), "chat")
        return Text.assemble(" ", spread(text, reply, width - 2), style=seat_style(seat, "wash"))

    def _keys(self, width: int) -> Text:
        status = self._client.status
        offers, gap = status.offers, 3 if width >= 140 else 2
        wanted = (*_ROOMY_KEYS, *_KEYS) if self._pane_layout.is_roomy else (("test", "test"), *_KEYS)
        hints, pinned = (
            [hint(name, status.title_of(name, words), self.keys) for name, words in group if offers(name)]
            for group in (wanted, (("go", "more"), ("help", "help"), ("menu", "menu")))
        )
        return key_row(hints, pinned, width, gap)
