"""The sheets of a session: an entry's details, the merge preview, the verdict and the protocols' boards."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rich.text import Text

from pairlab.record import events as ev
from pairlab.record.state import Activity, Entry, Moment, State
from pairlab.record.verdict import Merge, Verdict
from pairlab.record.view import Viewer
from pairlab.text.clean import squeeze
from pairlab.text.events import seat_of
from pairlab.text.wording import clock
from pairlab_tui.drawing.blocks import Block, Blocks, Prose, Rule, first_holding, joined, verbatim
from pairlab_tui.drawing.boards import RowBlock, boards_for, guide_blocks, guides_in, lock_words
from pairlab_tui.drawing.code import DiffBlocks
from pairlab_tui.drawing.details import detail_blocks, detail_title, step_behind
from pairlab_tui.drawing.entries import Caveat, run_of_saves
from pairlab_tui.drawing.exchanges import agent_input_blocks, input_blocks, output_blocks, raw_blocks
from pairlab_tui.drawing.hunks import hunk_blocks
from pairlab_tui.drawing.merges import current_merge, has_a_merge, merge_blocks
from pairlab_tui.drawing.verdicts import every_test, verdict_blocks
from pairlab_tui.follower import FileCache, Frame
from pairlab_tui.keys import bindings
from pairlab_tui.widgets.bars import Hint
from pairlab_tui.widgets.dialog import Sheet
from pairlab_tui.widgets.pane import MARGIN, Tab
from pairlab_tui.widgets.work import LoadingPane

INPUT, OUTPUT, RAW = "Model input", "Model output", "Raw"
ROWS_ABOVE_A_MATCH = 6


def moment_words(frame: Frame) -> str:
    return f"at {clock(frame.clock)}" if frame.is_timed else f"at event {frame.clock:.0f}"


class TabbedSheet(Sheet):
    """A sheet with several views, whose headings can be jumped between."""

    BINDINGS = bindings("next_tab", "previous_tab", "next_part", "previous_part")

    titles: Sequence[str] = ()
    view = 0
    frame = Frame()
    part = "part"
    """What lies between one heading and the next."""

    def name_tabs(self, titles: Sequence[str]) -> None:
        self.titles = titles
        self.tabs = [
            Tab(title, index == self.view, f"turn_to({index})") for index, title in enumerate(titles)
        ]

    def action_turn(self, step: int) -> None:
        self.action_turn_to((self.view + step) % len(self.titles))

    def action_turn_to(self, view: int) -> None:
        self.view, self.viewport.held, self.viewport.home = view, None, 0
        self.name_tabs(self.titles)
        self.show(self.frame)

    def action_part(self, direction: int) -> None:
        blocks, top = self.viewport.blocks, self.viewport.top[0]
        # The first heading is as good as at the top when only a summary lies above it.
        beyond = range(max(top, 3) + 1, len(blocks)) if direction > 0 else range(top - 1, -1, -1)
        index = next((index for index in beyond if isinstance(blocks[index], Rule)), None)
        if index is not None or direction < 0:
            self.viewport.held = (index or 0, 0)
            self.redraw()

    def shown_hints(self) -> Sequence[Hint]:
        hints = list(self.hints)
        if len(self.titles) > 1:
            following = self.titles[(self.view + 1) % len(self.titles)]
            hints.insert(0, Hint("next_tab", following.lower(), "focused.turn(1)"))
        if self.viewport.last_top != (0, 0) and self.size.width >= 96:
            hints.insert(0, Hint("next_part", f"next {self.part}", "focused.part(1)"))
        return hints


class DetailSheet(TabbedSheet, LoadingPane[tuple[Entry, str, int]]):
    """With the viewer's `events`, it also has the model's input and output, and the events themselves."""

    def __init__(
        self, files: FileCache, state: State, position: int, events: Sequence[ev.Event] = ()
    ) -> None:
        entry = state.story[position]
        super().__init__(files, seat_of(entry))
        self._position, self._event, self._events = position, entry.event, events
        self._step = step = step_behind(state, position)
        seat = state.all_seats[step.seat] if step else None
        self._author = (seat.displaced or seat.member) if seat else None
        is_reply = step and self._author and (step.usage or self._author.kind == "model")
        more = [INPUT, OUTPUT, RAW] if is_reply else [RAW]
        self.name_tabs([detail_title(entry), *(more if events else [])])

    def show(self, frame: Frame) -> None:
        if self._position < len(frame.state.story):
            self.frame, entry = frame, frame.state.story[self._position]
            is_running = isinstance(entry, Activity) and entry.result is None
            self.want((entry, frame.stream(self.seat or "").output if is_running else "", self.view))

    async def load(self, subject: tuple[Entry, str, int]) -> None:
        entry, output, view = subject
        blocks: Blocks
        if view == 0:
            blocks = await self._details(entry, output)
        elif self._step is None or self.titles[view] == RAW:
            blocks = raw_blocks(entry, self._events)
        elif self.titles[view] == INPUT and self._author and self._author.traits.is_agent:
            blocks = agent_input_blocks(self._step, self._events)
        elif self.titles[view] == INPUT:
            blocks = input_blocks(self._step, self._events, is_imported=self.frame.imported is not None)
        else:
            blocks = output_blocks(self._step)
        if self.highlight:
            self.viewport.home = first_holding(blocks, self.highlight) - ROWS_ABOVE_A_MATCH
        self.fill(blocks)

    async def _details(self, entry: Entry, output: str) -> Blocks:
        state = self.frame.state
        blocks: Blocks = detail_blocks(state, self._position, output, Caveat.on(entry, self.frame))
        first, *later = run_of_saves(state, self._position)
        if isinstance(entry, Activity) and isinstance(first, Activity) and entry.snapshot:
            old, new = first.before, entry.snapshot.tree
        elif isinstance(entry.event, ev.Snapshot):
            old, new = self._tree_before(entry.event), entry.event.tree
        else:
            return blocks
        if later:
            blocks = joined(
                blocks, [Prose(f"The changes of {len(later) + 1} saves in a row:", "muted"), Prose()]
            )
        changes = await DiffBlocks.load(self.files, old, new, await self.files.diff(old, new), {})
        return joined(blocks, joined(changes, [Prose()]))

    def _tree_before(self, snapshot: ev.Snapshot) -> str:
        story = self.frame.state.story
        for position in range(self._position - 1, -1, -1):
            entry = story[position]
            earlier = entry.snapshot if isinstance(entry, Activity) else entry.event
            if (
                isinstance(earlier, ev.Snapshot | ev.WorktreeChanged)
                and earlier.tree
                and earlier.seat == snapshot.seat
                and earlier.seq < snapshot.seq
            ):
                return earlier.tree
        # Not the base of now, which may have moved since.
        assert self.frame.state.terms
        return self.frame.state.terms.base

    def note(self, room: int) -> Text:
        time = "" if self._event.time is None else clock(self._event.time)
        number = f"event {self._event.seq}" if self._events and room >= 20 else ""
        return Text(" · ".join(filter(None, (number, time))), "muted")


class EventSheet(Sheet):
    """An event that has no entry in the story."""

    def __init__(self, event: ev.Event) -> None:
        super().__init__(event.seat if isinstance(event, ev.SeatEvent) else None)
        self.tabs = [Tab(f"Event {event.seq}")]
        words = [*verbatim(event.text), Prose()] if isinstance(event, ev.Prompted | ev.Patched) else []
        self.viewport.blocks = [Prose(), *words, *raw_blocks(Moment(event))]


class MergeSheet(TabbedSheet, LoadingPane[tuple[Merge | None, Verdict | None, str, int, int]]):
    DEFAULT_CSS = "MergeSheet { max-width: 200; }"

    part = "hunk"
    is_merge_preview = True

    def __init__(self, files: FileCache, *, by_hunk: bool = False) -> None:
        super().__init__(files)
        self.view = int(by_hunk)
        self.name_tabs(["Merge preview", "Hunk by hunk"])

    def show(self, frame: Frame) -> None:
        self.frame, state = frame, frame.state
        if state.is_of_worktrees:
            # Hunks are lined up on one base, and each worktree has its own.
            self.view = 0
            self.name_tabs(self.titles[:1])
        self.want((current_merge(state), state.verdict, state.base, self.view, self.app.size.width))
        self.redraw()

    def on_resize(self) -> None:
        self.show(self.frame)

    async def load(self, subject: tuple[Merge | None, Verdict | None, str, int, int]) -> None:
        (merge, _, _, view, width), state = subject, self.frame.state
        is_unknown = merge and merge.tree is None and (self.frame.imported or state.is_of_worktrees)
        if merge is None or is_unknown or not has_a_merge(state):
            self.fill([Prose(self._why_none(), "muted"), Prose()])
        elif view and merge.tree:
            self.fill(await hunk_blocks(self.files, state, merge, merge.tree, width - MARGIN))
        else:
            self.fill(await merge_blocks(self.files, state, merge))

    def _why_none(self) -> str:
        frame = self.frame
        if frame.state.is_of_worktrees:
            return "There is no forecast at this point."
        if len(frame.state.seats) == 1:
            return "One seat works alone, so there is nothing to merge."
        if frame.perspective:
            return f"{frame.perspective} had not been told how the work would merge."
        if frame.imported and frame.imported.files != "steps":
            return f"The merge at this point is not known. {squeeze(frame.imported.missing or '', 1000)}"
        return "There is no forecast yet. One is made after every edit."

    def note(self, room: int) -> Text:
        frame = self.frame
        moment = "now" if frame.length is None else moment_words(frame)
        if frame.state.is_of_worktrees:
            return Text(f"if every worktree were committed and merged {moment}", "muted")
        is_judged = frame.state.verdict and (frame.state.verdict.repair or not frame.imported)
        return Text("as it was judged" if is_judged else f"if every seat stopped {moment}", "muted")


class VerdictSheet(TabbedSheet):
    DEFAULT_CSS = "VerdictSheet { max-width: 96; }"
    BINDINGS = bindings("details")

    hints: Sequence[Hint] = (Hint("back", "look around"), Hint("merge", "merged code"), Hint("leave", "quit"))

    def __init__(self, state: State, imported: ev.Imported | None = None, *, is_timed: bool = True) -> None:
        super().__init__()
        self.name_tabs(["Verdict", "Every test"] if state.tested else ["Verdict"])
        self._state = state
        self._summary: list[Block] = []
        if state.verdict:
            self._summary = [*verdict_blocks(state, state.verdict, imported, is_timed=is_timed), Prose()]
            self.viewport.blocks = [Prose(), *self._summary]
        if len(state.seats) < 2:
            self.hints = (self.hints[0], self.hints[2])

    def action_turn_to(self, view: int) -> None:
        super().action_turn_to(view)
        self.fill(every_test(self._state) if view else self._summary)

    def action_details(self) -> None:
        self.action_turn_to(len(self.titles) - 1)


class BoardSheet(TabbedSheet):
    DEFAULT_CSS = "BoardSheet { max-width: 110; }"
    BINDINGS = bindings("boards")

    part = "protocol"

    def __init__(self) -> None:
        super().__init__()
        self.name_tabs(["Boards", "What seats are told"])
        self._blocks: list[Block] | None = None

    def show(self, frame: Frame) -> None:
        self.frame, state = frame, frame.state
        blocks = guide_blocks(guides_in(state))[1:] if self.view else list(_boards(state, frame.perspective))
        if blocks != self._blocks:
            self._blocks = blocks
            self.fill([*blocks, Prose()] if self.view else blocks)
        self.redraw()

    async def action_boards(self) -> None:
        await self.run_action("screen.back")

    def note(self, room: int) -> Text:
        frame = self.frame
        whose = f"{frame.perspective}'s" if frame.perspective else "the observer's"
        return Text("" if self.view else f"{whose}, at {clock(frame.clock)}", "muted")


def _boards(state: State, viewer: Viewer) -> Iterator[Block]:
    for name, board in boards_for(state, viewer).items():
        yield Rule(squeeze(name, 40))
        # A lock is on a seat's own board alone, and the observer has those too.
        for seat in state.seats:
            if (own := state.boards.get((name, seat))) and own.lock:
                yield Prose(f"{seat}: {lock_words(own.lock)}", "warn", "! ")
        yield from map(RowBlock, board.rows)
        if not board.rows:
            yield Prose("Nothing to show", "muted")
        yield Prose()
