"""Any file as it was at the moment that is shown: the list to pick from, and the file in each seat's copy."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial

from rich.text import Text

from pairlab.errors import PairlabError
from pairlab.record.playback import neighbour
from pairlab.text.clean import clean_line, squeeze
from pairlab.text.events import line_counts
from pairlab.vcs.diffs import FileDiff
from pairlab_tui.drawing.blocks import keep_end
from pairlab_tui.drawing.code import change_signs
from pairlab_tui.follower import FileCache, Frame
from pairlab_tui.keys import bindings
from pairlab_tui.screens.session.long_sheets import LongOverlay, LongSheet
from pairlab_tui.widgets.bars import Hint
from pairlab_tui.widgets.help_sheet import HelpRow
from pairlab_tui.widgets.picker import Picker, PickerItem, name_and_line, path_label, ranked
from pairlab_tui.widgets.sheets import ROWS_ABOVE_A_MATCH, moment_words
from pairlab_tui.widgets.work import LoadingPane, Work, file_lines, work_of

BASE = "Base"

OpenFile = Callable[[str, int | None, Sequence[str]], Awaitable[None]]
"""Takes a path, a line, and the seats that have changed the file."""


def _seats_seen(frame: Frame) -> list[str]:
    return [name for name, seat in frame.state.present.items() if frame.sees(seat)]


def _lack_of_base(frame: Frame) -> str:
    if frame.imported and frame.imported.files == "none":
        return squeeze(frame.imported.missing or "The imported log does not hold the files.", 1000)
    return "" if frame.state.base else "There are no files yet"


def _moved(index: int, diffs: Sequence[FileDiff]) -> int:
    """Where a line is after these changes."""
    shift = 0
    for line in (line for file in diffs for hunk in file.hunks for line in hunk.lines):
        if line.old is not None and line.old > index:
            break
        shift += (line.old is None) - (line.new is None)
    return max(0, index + shift)


class _FilePicker(Picker):
    uses_keymap = False

    async def press(self, key: str, character: str | None) -> None:
        """Outside the play screen, a dialog that takes text is given every key."""
        await (self.finish() if key in ("escape", "ctrl+c") else super().press(key, character))


def file_picker(files: FileCache, frame: Frame, open_file: OpenFile) -> Picker:
    """Files that clash come first, and then the others that have changed."""
    changes: dict[str, dict[str, str]] = {}
    paths: list[str] = []
    clashing = frame.state.forecast.files if frame.state.forecast else ()

    async def list_paths() -> None:
        for name in _seats_seen(frame):
            seat = frame.state.seats[name]
            for file in await files.diff(frame.state.base_of(seat), seat.tree):
                changes.setdefault(file.path, {})[name] = line_counts([file])
        changed = sorted(changes, key=lambda path: (path not in clashing, path))
        paths.extend(dict.fromkeys([*changed, *await files.under(frame.state.base, "")]))

    def item(path: str, line: int | None) -> PickerItem:
        label = Text.assemble(("! " if path in clashing else "  ", "bad.bold"), path_label(path))
        by_seat = changes.get(path, {})
        note = "   ".join(f"{seat} {counts}" for seat, counts in by_seat.items())
        return PickerItem(label, partial(open_file, path, line, list(by_seat)), note)

    async def source(query: str) -> list[PickerItem]:
        if not (paths or _lack_of_base(frame)):
            try:
                await list_paths()
            except (PairlabError, OSError) as error:
                return [PickerItem(Text(f"The files cannot be listed: {squeeze(str(error))}", "warn"), None)]
        name, line = name_and_line(query)
        return [item(paths[index], line) for index in ranked(name, paths)]

    return _FilePicker(
        f"Files {moment_words(frame)}", source, empty=_lack_of_base(frame) or "There are no files"
    )


class FileSheet(LongSheet, LoadingPane[tuple[Work, int]]):
    """A tab for each seat's copy, and one for the base. The cursor is a line's index."""

    help_rows: Sequence[HelpRow] = (
        ("next_tab", "another copy of the file"),
        ("previous_part next_part", "previous or next change in it"),
        ("browse", "another file"),
    )

    def __init__(self, files: FileCache, frame: Frame, path: str, line: int | None, seat: str | None) -> None:
        super().__init__(files)
        seats = _seats_seen(frame)
        self.view = seats.index(seat) if seat in seats else 0
        self.name_tabs([*seats, BASE])
        self.hints = (Hint("next_tab", "next copy", "focused.turn(1)"),)
        self.hints += (
            Hint("previous_part next_part", "change", "focused.part(1)"),
            Hint("search", "search"),
            Hint("browse", "files"),
        )
        self._path, self._wanted_line = path, line
        self._tree = ""
        self._lines: Sequence[str] = ()
        self._changes: list[int] = []

    def show(self, frame: Frame) -> None:
        self.frame, name, base = frame, self.titles[self.view], frame.state.base
        work = Work(base, base, None, {}, _lack_of_base(frame)) if name == BASE else work_of(frame, name)
        self.want((replace(work, place=None, draft=None), self.view))
        self.redraw()

    async def load(self, subject: tuple[Work, int]) -> None:
        work, view = subject
        source = None if work.lack else await self.files.source(work.tree, self._path)
        if source is None:
            self._lines, self._changes, self.viewport.blocks = (), [], ()
            self.placeholder = work.lack or "This copy has no such file"
            return
        signs = change_signs(await self.files.diff(work.base, work.tree, self._path))
        clashes, is_first = work.clashes.get(self._path, ()), self.viewport.held is None
        if self.viewport.held and self._tree:
            moves = await self.files.diff(self._tree, work.tree, self._path)
            top, row = self.viewport.held
            self.cursor, self.viewport.held = _moved(self.cursor, moves), (_moved(top, moves), row)
        self._tree, self._lines = work.tree, source.lines
        self._changes = sorted(number - 1 for number in signs if number - 1 not in signs)
        self.placeholder = "A binary file" if source.is_binary else "An empty file"
        self.viewport.blocks = file_lines(source, signs, clashes, self._wanted_line or 0, self.titles[view])
        if is_first:
            line = self._wanted_line or (clashes[0][0] if clashes else min(signs, default=1))
            self.go_to_match(line - 1)
        self.search(self.highlight, moves=False)

    def note(self, room: int) -> Text:
        moment = f" · {moment_words(self.frame)}"
        return Text.assemble(keep_end(clean_line(self._path), room - len(moment)), (moment, "muted"))

    def action_turn_to(self, view: int) -> None:
        """The same code stays in view."""
        self.view = view
        self.name_tabs(self.titles)
        self.show(self.frame)

    def action_part(self, direction: int) -> None:
        if (place := neighbour(self._changes, self.cursor, direction)) is not None:
            self.go_to_match(place)

    def action_top(self) -> None:
        self.go_to_match(0)

    def scroll_rows(self, rows: int) -> None:
        super().scroll_rows(rows)
        if all(index != self.cursor for (index, _), _ in self.viewport.visible()):
            self.cursor = self.viewport.top[0]
            self.redraw()

    def is_selected(self, index: int) -> bool:
        return index == self.cursor

    async def places_holding(self, words: str) -> Sequence[int]:
        return [index for index, line in enumerate(self._lines) if words.lower() in line.lower()]

    def go_to_match(self, place: int) -> None:
        self.cursor, self.viewport.held = place, (max(0, place - ROWS_ABOVE_A_MATCH), 0)
        self.redraw()


class FileOverlay(LongOverlay):
    """With `step`, the playhead can move beneath it from edit to edit."""

    BINDINGS = bindings("browse", "next_event", "previous_event")

    def __init__(
        self, sheet: FileSheet, frame: Frame, browse: Callable[[], None], step: Callable[[int], None] | None
    ) -> None:
        super().__init__(sheet, frame)
        self._browse, self._step = browse, step
        if step:
            sheet.hints = (*sheet.hints, Hint("previous_event next_event", "edit"))
            sheet.help_rows = (
                *sheet.help_rows,
                ("previous_event next_event", "playhead to previous or next edit"),
            )

    def action_browse(self) -> None:
        self.close()
        self._browse()

    def action_step(self, direction: int) -> None:
        if self._step:
            self._step(direction)
