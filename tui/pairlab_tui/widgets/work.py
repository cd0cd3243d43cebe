"""Panes that show a seat's work: the file that it is in, its diff and its spec."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from rich.text import Text

from pairlab.errors import PairlabError
from pairlab.record.events import Place
from pairlab.record.settings import REPAIRER, Spec
from pairlab.record.state import SeatState
from pairlab.record.updates import Draft
from pairlab.text.clean import clean_line, squeeze
from pairlab.text.events import line_counts
from pairlab.text.wording import count
from pairlab_tui.drawing.blocks import Block, Lazy, Prose, keep_end
from pairlab_tui.drawing.code import CodeLine, DiffBlocks, Spans, change_signs, clashes_of, is_within
from pairlab_tui.drawing.drafts import code_in_hand, draft_blocks
from pairlab_tui.drawing.markdown import spec_blocks
from pairlab_tui.drawing.source import Source
from pairlab_tui.follower import FileCache, Frame
from pairlab_tui.themes import seat_style
from pairlab_tui.widgets.pane import Pane

LINES_ABOVE = 3
NOT_IN_VIEW = "Not part of this view"
READING = "Reading…"

Subject = TypeVar("Subject")


class LoadingPane(Pane, Generic[Subject]):
    """Fetches one subject at a time, and keeps the old one in view until the new one is ready."""

    def __init__(self, files: FileCache, seat: str | None = None, *, id: str | None = None) -> None:
        super().__init__(seat, id=id)
        self.files = files
        self.subject: Subject | None = None
        self.is_fetching = False
        self.placeholder = READING

    async def load(self, subject: Subject) -> None:
        raise NotImplementedError

    def want(self, subject: Subject) -> None:
        if subject != self.subject:
            self.subject = subject
            if not self.is_fetching:
                self.is_fetching = True
                self.run_worker(self._catch_up())

    def look_through(self, files: FileCache) -> None:
        """Take another viewer's files, and keep nothing that came from the last one's."""
        self.workers.cancel_node(self)
        self.files, self.subject, self.is_fetching = files, None, False
        self.viewport.blocks, self.placeholder = (), READING
        self.redraw()

    async def _catch_up(self) -> None:
        loaded = None
        while self.subject is not None and self.subject is not loaded:
            loaded = self.subject
            try:
                await self.load(loaded)
            except (PairlabError, OSError) as error:
                self.viewport.blocks = ()
                self.placeholder = f"This cannot be shown: {squeeze(str(error))}"
            self.redraw()
        self.is_fetching = False


@dataclass(frozen=True)
class Work:
    base: str
    tree: str
    place: Place | None
    clashes: Mapping[str, Spans]
    lack: str = ""
    """Why the seat's files are unknown, if they are."""
    patch: str | None = None
    """What there is in their place."""
    draft: Draft | None = None


def _lack(frame: Frame, seat: SeatState) -> str:
    is_untouched, imported = seat.tree == frame.state.base, frame.imported
    if is_untouched and not (seat.specs or seat.worktree):
        return NOT_IN_VIEW
    if imported is None or imported.files == "steps" or (imported.files == "final" and not is_untouched):
        return ""
    return squeeze(imported.missing or "The imported log does not hold the files at this point.", 1000)


def work_of(frame: Frame, name: str | None) -> Work:
    state = frame.state
    if (seat := state.all_seats.get(name or "")) is None:
        return Work("", "", None, {}, NOT_IN_VIEW)
    if state.conflict and seat.name == REPAIRER:
        return Work(state.conflict.tree, seat.tree, seat.place, {}, "", None, code_in_hand(frame, seat))
    clashes, draft = clashes_of(state.forecast, seat.name), code_in_hand(frame, seat)
    return Work(state.base_of(seat), seat.tree, seat.place, clashes, _lack(frame, seat), seat.patch, draft)


def file_lines(source: Source, signs: Mapping[int, str], clashes: Spans, at: int, seat: str | None) -> Lazy:
    """A whole file, with a pointer at one line."""

    def line(index: int) -> Block:
        number = index + 1
        pointer = seat_style(seat, "bold") if number == at else ""
        return CodeLine(
            source, number, source.digits, signs.get(number, " "), is_within(clashes, number), pointer
        )

    return Lazy(len(source.lines), line)


class WorkPane(LoadingPane[Work]):
    def show(self, frame: Frame) -> None:
        self.want(self.narrowed(work_of(frame, self.seat)))

    def narrowed(self, work: Work) -> Work:
        return replace(work, draft=None)


class FilePane(WorkPane):
    """Follows the seat from place to place, but stays in a file that the user has scrolled."""

    _latest: Work | None = None
    _shown: Work | None = None

    def narrowed(self, work: Work) -> Work:
        self._latest = work
        if self.viewport.held and self._shown and self._shown.place and not self._shown.draft:
            return replace(work, place=self._shown.place, draft=None)
        return work

    def follow(self) -> None:
        super().follow()
        if self._latest:
            self.want(self._latest)

    def look_through(self, files: FileCache) -> None:
        self._latest = self._shown = None
        super().look_through(files)

    async def load(self, work: Work) -> None:
        if work.draft:
            self.viewport.blocks = await draft_blocks(self.files, work.tree, work.draft)
            self._shown, self.viewport.home, self.placeholder = work, None, "A binary file"
            return
        place = work.place
        if place is None or work.lack:
            self._shown, self.viewport.blocks = replace(work, place=None), ()
            self.placeholder = work.lack or "No file opened yet"
            return
        source = await self.files.source(work.tree, place.path)
        if source is None:
            paths = await self.files.under(work.tree, place.path)
            self._shown, self.viewport.home = work, 0
            self.viewport.blocks = Lazy(len(paths), lambda index: Prose(clean_line(paths[index])))
            self.placeholder = "This file is deleted or ignored"
            return
        signs = change_signs(await self.files.diff(work.base, work.tree, place.path))
        spans = work.clashes.get(place.path, ())
        self._shown, self.viewport.home = work, place.line - 1 - LINES_ABOVE
        self.viewport.blocks = file_lines(source, signs, spans, place.line, self.seat)
        self.placeholder = "A binary file" if source.is_binary else "An empty file"

    def note(self, room: int) -> Text:
        if self._shown and (draft := self._shown.draft):
            path = keep_end(clean_line(draft.path), room - 10)
            return Text.assemble(("not saved ", "warn"), (path, "plain"))
        if not (self._shown and self._shown.place):
            return Text()
        path = self._shown.place.path
        if path in self._shown.clashes:
            return Text(f"! {keep_end(clean_line(path), room - 2)}", "bad")
        return Text(keep_end(clean_line(path), room), "plain")


class DiffPane(WorkPane):
    async def load(self, work: Work) -> None:
        if work.lack:
            self._show_patch(work)
            return
        diffs = await self.files.diff(work.base, work.tree)
        blocks = await DiffBlocks.load(self.files, work.base, work.tree, diffs, work.clashes)
        before, held = self.viewport.blocks, self.viewport.held
        if held and isinstance(before, DiffBlocks) and held[0] < len(before):
            path, offset = before.landmark(held[0])
            self.viewport.held = (blocks.start_of(path) + offset, held[1])
        clashing = [(path, spans[0][0]) for path, spans in work.clashes.items() if spans]
        if clashing:
            self.viewport.home = blocks.find(*clashing[0])
        elif work.place and any(file.path == work.place.path for file in diffs):
            self.viewport.home = blocks.find(work.place.path, work.place.line)
        self.viewport.blocks, self.placeholder = blocks, "No changes yet"

    def _show_patch(self, work: Work) -> None:
        from pairlab_tui.drawing.patches import patch_blocks

        self.viewport.home, self.viewport.blocks = 0, patch_blocks(work.patch or "")
        if work.lack == NOT_IN_VIEW:
            self.placeholder = work.lack
        elif work.patch is None:
            self.placeholder = "No patch by this point. An imported seat's patch shows where it ends."
        else:
            self.placeholder = "Its patch is empty"

    def note(self, room: int) -> Text:
        blocks = self.viewport.blocks
        if not (isinstance(blocks, DiffBlocks) and blocks.diffs):
            return Text()
        path, _ = blocks.landmark(self.viewport.top[0])
        totals = f"{count(len(blocks.diffs), 'file')} {line_counts(blocks.diffs)}"
        if room - len(totals) < 14:
            return Text(keep_end(clean_line(path), room), "plain")
        return Text.assemble(keep_end(clean_line(path), room - len(totals) - 3), (f" · {totals}", "muted"))


class SpecPane(Pane):
    _specs: tuple[Spec, ...] | None = None

    def show(self, frame: Frame) -> None:
        seat = frame.state.all_seats.get(self.seat or "")
        specs = seat.specs if seat else ()
        if specs != self._specs:
            self._specs, self.placeholder = specs, NOT_IN_VIEW
            self.viewport.blocks = spec_blocks(specs, seat_style(self.seat, "bold"))
            self.redraw()

    def footnote(self) -> Text:
        return Text()
