"""The bars above and below the panes: how the session stands, and the keys."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text
from textual.strip import Strip

from pairlab.record.events import Imported
from pairlab.record.settings import REPAIRER, SUPERVISOR
from pairlab.record.state import SeatState, State
from pairlab.record.verdict import Merge, Verdict
from pairlab.text.clean import squeeze
from pairlab.text.events import conflict_place, lineage, protocols_of
from pairlab.text.verdicts import explain, headline_of
from pairlab.text.wording import Tone, clock, count, money
from pairlab_tui.drawing.blocks import clickable, cut, first_rows, flow, keep_end, key_row, spread, wrap
from pairlab_tui.drawing.doing import doing
from pairlab_tui.drawing.merges import current_merge, has_a_merge
from pairlab_tui.follower import Frame
from pairlab_tui.themes import seat_style
from pairlab_tui.widgets.canvas import Canvas, FittedBar
from pairlab_tui.widgets.pane_layout import WIDE


@dataclass(frozen=True)
class Banner:
    text: str = ""
    tone: Tone = "muted"

    @classmethod
    def failure(cls, cause: object) -> Banner:
        return cls(f"✗ {cause}", "bad")

    def rows(self, width: int, most: int) -> list[Text]:
        room = max(20, width - 2)
        rows = first_rows(wrap(Text(squeeze(self.text, 1000)), room), most, room) if self.text else []
        return [Text.assemble(" ", row, style=f"{self.tone}.wash") for row in rows]


def beside_the_name(*parts: Text | str) -> Text:
    """The start of a top row: the program's name, and then these."""
    return Text.assemble(" ", ("pair", "seat0.bold"), ("lab", "seat1.bold"), "  ", *parts)


@dataclass(frozen=True)
class Standing:
    """The session's status, as the header shows it."""

    badge: str = ""
    tone: Tone = "muted"
    banner: str = ""


def verdict_standing(verdict: Verdict, imported: Imported | None) -> Standing:
    from pairlab_tui.drawing.verdicts import published

    headline = headline_of(verdict)
    # No published verdict has a repair.
    banner = explain(verdict) + (f" {published(imported)}" if imported and not verdict.repair else "")
    return Standing(headline.banner.partition(":")[0], headline.tone, banner)


def perspective_standing(seat: str) -> Standing:
    return Standing(f"SEEN AS {seat}", "warn", f"Only what {seat} knew at this moment is shown.")


class Header(FittedBar):
    frame = Frame()
    standing = Standing()

    def show(self, frame: Frame, standing: Standing) -> None:
        self.frame, self.standing = frame, standing
        self.refit()

    def rows(self, width: int) -> list[Text]:
        room = max(20, width - 2)
        rows = [Text.assemble(" ", row) for row in (*self._session(room), *self._seats(room))]
        rows = [*rows, *(Text.assemble(" ", cut(origin, room)) for origin in self._origin())]
        words = " ".join(filter(None, (self.standing.banner, _foreknowledge(self.frame))))
        return [*rows, *Banner(words, self.standing.tone).rows(width, 2)]

    def _origin(self) -> list[Text]:
        """A row for where the session came from, if it was not simply run."""
        fork, imported = (self.frame.ending or self.frame.state).forked, self.frame.imported
        if fork:
            return [Text.assemble((f" ◇ {lineage(fork)}", "muted"))]
        if imported:
            order = "" if self.frame.is_timed else "in order of events"
            facts = [f"imported from {imported.source}", order, imported.run_name, imported.framework]
            return [Text.assemble((f" ◇ {squeeze(' · '.join(filter(None, facts)))}", "muted"))]
        return []

    def _time(self, minutes: float | None) -> Text:
        frame = self.frame
        if not frame.is_timed:
            return Text()
        minutes = None if frame.state.repairer else minutes
        end = frame.length if frame.length is not None else minutes * 60 if minutes else None
        return Text.assemble(
            (clock(frame.clock), "strong"), ("" if end is None else f" / {clock(end)}", "muted")
        )

    def _session(self, width: int) -> list[Text]:
        state, terms = self.frame.state, self.frame.state.terms
        badge = Text(f" {self.standing.badge} ", f"{self.standing.tone}.chip")
        if terms is None:
            return [badge]
        time = self._time(terms.max_minutes)
        if state.is_of_worktrees:
            trunk = f" into {squeeze(state.trunk.branch or 'HEAD', 30)}" if state.trunk else ""
            name = keep_end(squeeze(terms.task), 40) if width + 2 >= WIDE else "worktrees"
            left = Text("  ").join([badge, Text.assemble((name, "strong"), (trunk, "muted")), time])
            return [spread(left, _merge(state, width - left.cell_len - 2), width)]
        features = "+".join(str(spec.feature) for seat in state.seats.values() for spec in seat.specs)
        protocols = clickable(Text.assemble((protocols_of(terms), "code.name")), "screen.boards")
        for is_roomy in (True, False):
            task = Text.assemble((keep_end(squeeze(terms.task), 40 if is_roomy else 16), "strong"))
            task.append(f" · {'features' if '+' in features else 'feature'} {features}" * is_roomy, "muted")
            left = Text("  ").join([badge, task, time])
            sandbox = _sandbox(terms.sandbox, is_roomy)
            spare = width - left.cell_len - sandbox.cell_len - 5
            merge = _merge(state, 60 if is_roomy else spare)
            if not is_roomy and terms.sandbox not in (None, "none") and _lacks_the_name(merge, state):
                # Where the work clashes matters more than which sandbox holds it.
                spare, sandbox = spare + sandbox.cell_len + 3, Text()
                merge = _merge(state, spare)
            if merge.cell_len <= spare:
                right = Text("   ").join(filter(None, [merge, sandbox]))
                if protocols and merge.cell_len + protocols.cell_len + 2 > spare:
                    return [spread(left, right, width), cut(Text.assemble(" ", protocols), width)]
                return [spread(Text("  ").join(filter(None, [left, protocols])), right, width)]
        return flow([left, _merge(state, width), sandbox, *filter(None, [protocols])], width)

    def _seats(self, width: int) -> list[Text]:
        """A row for each: who holds it, its feature, what it is doing, and what that has taken."""
        frame, is_roomy = self.frame, width + 2 >= WIDE
        seats, more = list(frame.state.all_seats.values()), list[Text]()
        if frame.state.is_of_worktrees:
            seats = _foremost(frame.state, max(4, self.app.size.height // 5))
            if others := len(frame.state.present) - len(seats):
                more = [Text(f" and {count(others, 'other worktree')}", "muted")]
        names = _aligned([_occupant(seat, is_roomy) for seat in seats], width // 3)
        totals = [_totals(seat, frame, is_roomy) for seat in seats]
        room = width - max((name.cell_len for name in names), default=0) - (40 if is_roomy else 20)
        titles = _aligned([_title(seat) for seat in seats], room // 2)
        return [
            spread(Text.assemble(name, title, doing(seat, frame)), total, width)
            for seat, name, title, total in zip(seats, names, titles, totals, strict=True)
        ] + more


def _foremost(state: State, most: int) -> list[SeatState]:
    """Where not every worktree has a row, those that conflict do, and then those that changed last."""
    clashing = {name for clash in (state.forecast.clashes if state.forecast else ()) for name in clash.lines}
    seats = state.present.values()

    def rank(seat: SeatState) -> tuple[bool, bool, int]:
        return seat.name in clashing, seat.tree != state.base_of(seat), seat.entries[-1]

    ranked = sorted(seats, key=rank, reverse=True)
    chosen = {seat.name for seat in ranked[: most + (len(ranked) == most + 1)]}
    return [seat for seat in seats if seat.name in chosen]


def _aligned(cells: Sequence[Text], most: int) -> list[Text]:
    """A column, with the gap that follows it."""
    width = min(most, max((cell.cell_len for cell in cells), default=0))
    return [spread(cut(cell, width), Text(), width + 2) if width > 0 else Text() for cell in cells]


def _foreknowledge(frame: Frame) -> str:
    """A seat's own view is not all that a person who took it over knew."""
    seat = frame.state.seats.get(frame.perspective or "")
    if seat is None or not seat.takeovers:
        return ""
    seen = seat.takeovers[-1].began.seen_up_to
    return f"The person who took {seat.name} over had seen the whole session as observer, up to event {seen}."


def _sandbox(kind: str | None, is_roomy: bool) -> Text:
    if kind is None:
        return Text("imported", "muted")
    if kind == "none":
        return Text("! no sandbox: not isolated" if is_roomy else "! not isolated", "warn.bold")
    return Text(f"sandbox: {kind}" if is_roomy else kind, "muted")


def _merge(state: State, room: int) -> Text:
    merge = current_merge(state)
    if merge is None or not has_a_merge(state):
        return Text()
    if state.is_of_worktrees and merge.tree is None:
        return Text("? merge not known", "warn")
    text = Text.assemble(("✓ merge clean", "good"))
    if merge.status == "conflict":
        text = Text.assemble((" ✗ CONFLICT ", "bad.chip"))
        if (mended := _mended(state, merge)) and room - text.cell_len > len(mended):
            text.append(f" {mended}", "warn")
        if room - text.cell_len > 10:
            text.append(f" {keep_end(conflict_place(merge), room - text.cell_len - 1)}", "bad")
    return clickable(text, "screen.merge")


def _mended(state: State, merge: Merge) -> str:
    return (
        "repaired" if state.verdict and state.verdict.repaired else "auto mends" if merge.auto_mends else ""
    )


def _lacks_the_name(told: Text, state: State) -> bool:
    merge = current_merge(state)
    if merge is None or merge.status != "conflict":
        return False
    return conflict_place(merge).rpartition("/")[2] not in told.plain


def _occupant(seat: SeatState, is_roomy: bool) -> Text:
    is_named = is_roomy or seat.worktree is not None
    label = "scripted" if seat.member.scripted else keep_end(squeeze(seat.member.label), 32) * is_named
    name = (f" {seat.name}", seat_style(seat.name, "bold"))
    return Text.assemble(name, (label and f" {label}", seat_style(seat.name)))


def _title(seat: SeatState) -> Text:
    titles = " + ".join(squeeze(spec.title).replace("`", "") for spec in seat.specs)
    return Text.assemble(({SUPERVISOR: "Supervisor", REPAIRER: "Repairer"}.get(seat.name, titles), "strong"))


def _totals(seat: SeatState, frame: Frame, is_roomy: bool) -> Text:
    """The supervisor's end with what it and the seats have cost together."""
    if seat.worktree:
        return Text.assemble((f"  {keep_end(squeeze(seat.worktree.path, 4096), 44)}" * is_roomy, "muted"))
    member, limits, facts = seat.displaced or seat.member, seat.allowance, []
    if frame.sees(seat) and not member.traits.is_person and (seat.steps or not frame.imported):
        steps = f"step {seat.steps}/{limits.max_steps}" if limits.max_steps else count(seat.steps, "step")
        facts.append(steps if is_roomy else steps.removeprefix("step "))
        if member.traits.uses_a_model or seat.cost:
            has_cap = is_roomy and limits.max_cost and seat.cost is not None
            facts.append(money(seat.cost) + (f" of {money(limits.max_cost)}" if has_cap else ""))
    costs = [other.cost for other in frame.state.all_seats.values()]
    if seat.name == SUPERVISOR and frame.sees(seat) and any(costs):
        facts.append("total unknown" if None in costs else f"total {money(sum(filter(None, costs)))}")
    return Text.assemble((f"  {' · '.join(facts)}" if facts else "", "muted"))


@dataclass(frozen=True)
class Hint:
    binding: str
    words: str
    action: str = ""


HELP_AND_QUIT = (Hint("help", "help"), Hint("leave", "quit"))


class KeyBar(Canvas):
    DEFAULT_CSS = "KeyBar { height: 1; }"

    _hints: Sequence[Hint] = ()
    _pinned: Sequence[Hint] = ()

    def show(self, hints: Sequence[Hint], pinned: Sequence[Hint] = HELP_AND_QUIT) -> None:
        if (hints, pinned) != (self._hints, self._pinned):
            self._hints, self._pinned = hints, pinned
            self.redraw()

    def paint(self, width: int, height: int) -> list[Strip]:
        hints, pinned = (
            [self.hint(hint.binding, hint.words, hint.action) for hint in group]
            for group in (self._hints, self._pinned)
        )
        return [self.strip(key_row(hints, pinned, width, 3 if width >= 100 else 2), width, "raised")]


class TabBar(Canvas):
    """Tabs for the panes that a small screen has no room for."""

    _tabs: Sequence[tuple[str | None, str, bool]] = ()

    def show(self, tabs: Sequence[tuple[str | None, str, bool]]) -> None:
        """Each tab is a seat, a title, and whether it is the one in view."""
        if tabs != self._tabs:
            self._tabs = tabs
            self.redraw()

    def paint(self, width: int, height: int) -> list[Strip]:
        row, start = Text(" "), 0
        for number, (seat, title, is_shown) in enumerate(self._tabs, start=1):
            key = self.key(f"pane_{number}") if number < 10 else ""
            tab = Text.assemble((f" {key} ", "muted"), (f"{title} ", seat_style(seat, "bold")))
            if is_shown:
                tab.stylize("raised")
                tab.stylize("underline", 1, -1)
            row.append_text(clickable(tab, f"screen.pane({number})")).append(" ")
            if is_shown:
                start = max(0, len(row) - width)
        return [self.strip(row[start:], width)]
