"""What watch and replay share: the panes, their sheets, perspective, search and bookmarks.

Whatever opens over the panes is imported as it opens, so that the first frame does not wait for it.
"""

from __future__ import annotations

import bisect
import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from textual.screen import Screen

from pairlab.errors import InputError, PairlabError
from pairlab.record import events as ev
from pairlab.record.state import State
from pairlab.record.view import Viewer
from pairlab.text.clean import squeeze
from pairlab.text.wording import count
from pairlab_tui.drawing.blocks import Prose
from pairlab_tui.drawing.boards import boards_for
from pairlab_tui.follower import FileCache, Frame
from pairlab_tui.keys import ACTIONS, PANE_KEYS, bindings, key_label, keymap_of
from pairlab_tui.screens.results import ForkHere, Jump, OverlayResult
from pairlab_tui.screens.session.bookmarks import Bookmarks
from pairlab_tui.screens.session.search import Finder, Match
from pairlab_tui.widgets.bars import Header, Hint, KeyBar
from pairlab_tui.widgets.canvas import copy_text
from pairlab_tui.widgets.footer_bars import MatchBar
from pairlab_tui.widgets.pane import Pane
from pairlab_tui.widgets.stage import Stage
from pairlab_tui.widgets.story import EntryPane

if TYPE_CHECKING:
    from pairlab_tui.screens.overlay import Overlay
    from pairlab_tui.widgets.dialog import Sheet
    from pairlab_tui.widgets.help_sheet import HelpRow

_MARKS = (
    ("+ ~", "line added, changed"),
    ("▔", "lines removed above"),
    ("!", "line clashes"),
    ("▸", "where the seat is"),
    ("○ ± $", "view, edit, command"),
    ("◇ ◆", "protocol: news, open"),
    ("» · ■", "message, thought, done"),
    ("◈ ⊘ ░", "taken over, denied, held"),
    ("! +", "timeline: fault, merit"),
)

_NOT_FOR_WORKTREES = {
    *("say", "say_quoting", "hold", "approve", "deny", "approve_rest", "view_held", "step_seat", "pause"),
    *("stop", "fork", "perspective", "boards", "verdict", "read", "findings", "metrics"),
    *(f"{way}_{what}" for way in ("next", "previous") for what in ("finding", "evidence", "message", "test")),
}
"""The keys that mean nothing where there is no task and no chat, and nobody to steer."""
_MARKS_FOR_WORKTREES = (*_MARKS[:3], ("▸", "the latest change"), ("± ◇", "an edit, news from git"))


class SessionScreen(Screen[ForkHere | None], inherit_bindings=False):
    """A subclass says which moment is shown, and draws it. Bookmarks need the session's `folder`."""

    AUTO_FOCUS = ""
    BINDINGS = bindings(
        *(f"pane_{digit}" for digit in PANE_KEYS),
        *("next_pane", "previous_pane", "view", "zoom", "back", "details", "merge", "boards", "verdict"),
        *("search", "next_match", "previous_match", "perspective", "read", "browse", "fork"),
        *("bookmark", "annotate", "bookmarks", "copy_link", "theme", "help", "leave"),
    )

    def __init__(self, files: FileCache, folder: Path | None) -> None:
        super().__init__()
        self.header, self.key_bar, self.match_bar = Header(), KeyBar(), MatchBar()
        self.key_bar.styles.dock = "bottom"
        self.files = files
        self.bookmarks = Bookmarks(folder) if folder else None
        self.stage: Stage | None = None
        self.overlay: Overlay | None = None
        self._finder = Finder(files)
        self._words = ""
        self._matches: list[Match] = []
        self._match: Match | None = None

    @property
    def frame(self) -> Frame:
        raise NotImplementedError

    @property
    def seq(self) -> int:
        """The event that a bookmark or a link would be for."""
        raise NotImplementedError

    def history(self) -> Sequence[ev.Event]:
        """The viewer's events up to the moment that is shown."""
        raise NotImplementedError

    def searchable(self) -> tuple[Sequence[ev.Event], Frame]:
        """The events that a search may look in, and the frame after them."""
        return self.history(), self.frame

    def seat_names(self) -> list[str]:
        return list(self.frame.state.seats)

    def look_as(self, viewer: Viewer) -> FileCache:
        """Change the perspective, and give the files that it may read."""
        raise NotImplementedError

    def jump(self, seq: int) -> None:
        raise NotImplementedError

    def tell(self, seq: int) -> tuple[str, str]:
        """Where an event is and what it was, for the list of bookmarks."""
        raise NotImplementedError

    def draw(self) -> None:
        raise NotImplementedError

    def evidence(self) -> Sequence[int]:
        """The events that the transcript marks."""
        return ()

    def step_edit(self) -> Callable[[int], None] | None:
        """What moves to the next or the previous edit, if the screen can."""
        return None

    def hold(self) -> None:
        """Something is about to open over the panes."""

    def offers(self, ids: str) -> bool:
        """Whether these bindings, with spaces between them, have a meaning in this session."""
        return not self.frame.state.is_of_worktrees or _NOT_FOR_WORKTREES.isdisjoint(ids.split())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if not self.frame.state.is_of_worktrees:
            return True
        return all(ACTIONS[name].runs.partition("(")[0] != action for name in _NOT_FOR_WORKTREES) or (
            action == "landmark" and not {"message", "test"}.intersection(parameters)
        )

    def on_screen_resume(self) -> None:
        self.draw()

    def on_entry_pane_opened(self, message: EntryPane.Opened) -> None:
        self.open_entry(message.position)

    def action_pane(self, number: int) -> None:
        if self.stage:
            self.stage.go_to_owner(number)

    def action_pick(self, owner: str, view: str) -> None:
        if self.stage:
            self.stage.pick(owner, view)

    def action_next_pane(self, step: int) -> None:
        if self.stage:
            self.stage.next_pane(step)

    def action_next_view(self) -> None:
        if self.stage:
            self.stage.next_view()

    def action_zoom(self) -> None:
        if self.stage:
            self.stage.zoom(not self.stage.is_zoomed)
            self.draw()

    def action_back(self) -> None:
        if self.stage and self._words:
            self._end_search()
            self.stage.follow()
        elif self.stage and self.stage.is_zoomed:
            self.action_zoom()
        elif self.stage and self.frame.length is not None:
            self.stage.follow()

    def action_details(self) -> None:
        if isinstance(self.focused, EntryPane):
            self.focused.action_details()
        elif isinstance(self.focused, Pane):
            seat = self.frame.state.all_seats.get(self.focused.seat or "")
            if seat and seat.entries:
                self.open_entry(seat.entries[-1])

    def action_merge(self) -> None:
        from pairlab_tui.widgets.sheets import MergeSheet

        self.open(MergeSheet(self.files))

    def action_read(self) -> None:
        from pairlab_tui.screens.session.reader import Reader, ReaderOverlay

        def closed(result: OverlayResult) -> None:
            if isinstance(result, Jump) and reader.picked:
                self.jump(result.seq)
                self.draw()
                self.reveal(reader.picked.entry.event.seq)
            else:
                self.apply_result(result)

        if self.stage:
            reader = Reader(self.files, self._finder, *self.searchable(), self.evidence)
            picked = self.focused.picked if isinstance(self.focused, EntryPane) else None
            reader.start_at(self.seq if picked is None else self.frame.state.story[picked].event.seq)
            self.push(ReaderOverlay(reader), closed)

    def action_browse(self) -> None:
        from pairlab_tui.screens.overlay import DialogOverlay
        from pairlab_tui.screens.session.browser import FileOverlay, FileSheet, file_picker

        async def open_file(path: str, line: int | None, changers: Sequence[str]) -> None:
            focused = self.stage.seat if self.stage else None
            sheet = FileSheet(self.files, self.frame, path, line, focused or next(iter(changers), None))
            self.push(FileOverlay(sheet, self.frame, self.action_browse, self.step_edit()))

        if self.stage:
            self.push(DialogOverlay(file_picker(self.files, self.frame, open_file)))

    def action_boards(self) -> None:
        if self.board_hints():
            self.open_boards()
        else:
            self.say("No protocol here has a board.")

    def open_boards(self) -> None:
        from pairlab_tui.widgets.sheets import BoardSheet

        self.open(BoardSheet())

    def board_hints(self) -> list[Hint]:
        return [Hint("boards", "boards")] if boards_for(self.frame.state, self.frame.perspective) else []

    def action_perspective(self) -> None:
        viewers = [None, *self.seat_names()]
        self.action_look_as((viewers.index(self.frame.perspective) + 1) % len(viewers))

    def action_look_as(self, number: int) -> None:
        """Zero is the observer."""
        self.files = self.look_as([None, *self.seat_names()][number])
        self._finder = Finder(self.files)
        if self.stage:
            self.stage.look_through(self.files)
        self._end_search()

    async def action_search(self) -> None:
        await self.ask("Search", "chat, commands, output and diffs", self._search)

    def action_match(self, direction: int) -> None:
        if not self._matches:
            return
        if self._match and (self.frame.length is None or self._match.seq == self.seq):
            index = self._matches.index(self._match) + direction
        else:
            index = bisect.bisect_right(
                self._matches, self.seq - (direction < 0), key=lambda match: match.seq
            )
            index -= direction < 0
        self._show_match(index % len(self._matches))

    def action_bookmark(self) -> None:
        with self._complaining():
            is_marked = self._kept().toggle(self.seq)
            # A replay shows the mark beside its playhead, which a notice would cover.
            if self.frame.length is None:
                self.say(f"Event {self.seq} is {'' if is_marked else 'no longer '}bookmarked.")
        self.draw()

    async def action_annotate(self) -> None:
        with self._complaining():
            bookmarks, seq = self._kept(), self.seq
            bookmarks.reload()
            old = next(reversed(bookmarks.on(seq)), None)

            def write(text: str) -> None:
                if text.strip() or old:
                    bookmarks.write(seq, text, old)

            await self.ask(f"Note on event {seq}", "what happened here", write, old.text if old else "")

    def action_bookmarks(self) -> None:
        from pairlab_tui.screens.session.bookmarks import BookmarkList

        with self._complaining():
            self._kept().reload()
            self.push(BookmarkList(self._kept(), self.seq, self.tell))

    def action_copy_link(self) -> None:
        with self._complaining():
            link = self._kept().link(self.seq)
            copy_text(self, link)
            self.say(f"Copied {link}")

    def read_bookmarks(self) -> None:
        if self.bookmarks:
            with self._complaining():
                self.bookmarks.reload()

    def search_hints(self) -> list[Hint]:
        steps = [Hint("next_match", "next"), Hint("previous_match", "previous")]
        return [*(steps if self._matches else []), Hint("back", "end search")] if self._words else []

    def say(self, words: str) -> None:
        self.app.clear_notifications()
        self.notify(squeeze(words, 600), markup=False, timeout=3)

    async def ask(self, label: str, example: str, accept: Callable[[str], None], value: str = "") -> None:
        from pairlab_tui.widgets.prompt import PromptRequest, PromptScreen

        self.hold()
        self.app.clear_notifications()
        # Waiting for it keeps what is typed ahead from being taken for keys of this screen.
        await self.app.push_screen(
            PromptScreen(PromptRequest(label, example, accept, value, keeps_spaces=True))
        )

    def open(self, sheet: Sheet) -> None:
        from pairlab_tui.screens.overlay import Overlay

        sheet.highlight = self._words
        self.push(Overlay(sheet, self.frame))

    def open_help(self, rows: Sequence[HelpRow]) -> None:
        from pairlab_tui.widgets.help_sheet import HelpSheet, KeyTable

        state = self.frame.state
        keymap, last = keymap_of(self), min(PANE_KEYS[-1], len(state.present) + 1)
        rows = [row for row in rows if self.offers(row if isinstance(row, str) else row[0])]
        title = "go to a worktree, or to all" if state.is_of_worktrees else ACTIONS["pane_1"].title
        marks = _MARKS_FOR_WORKTREES if state.is_of_worktrees else _MARKS
        digits = f"{key_label('pane_1', keymap)}–{key_label(f'pane_{last}', keymap)}"
        keys = KeyTable([(digits, title), *KeyTable.of(rows, keymap).pairs])
        mouse = Prose(
            "Click a pane, tab, key or the timeline. Double-click an entry. Drag a border.", "muted"
        )
        self.open(HelpSheet({"": [keys], "Marks": [KeyTable(marks), Prose(), mouse]}))

    def push(self, overlay: Overlay, then: Callable[[OverlayResult], object] | None = None) -> None:
        """It opens at once, so that keys typed ahead reach it. `then` stands in for `apply_result`."""

        def closed(result: OverlayResult) -> None:
            self.overlay = None
            self.call_later(then or self.apply_result, result)

        if self.overlay is None:
            self.hold()
            self.overlay, overlay.when_closed = overlay, closed
            self.app.push_screen(overlay)

    def apply_result(self, result: OverlayResult) -> None:
        match result:
            case "abandon" | ForkHere() if self.is_active:
                self.dismiss(result if isinstance(result, ForkHere) else None)
            case "leave":
                self.action_leave()
            case "merge":
                self.action_merge()
            case Jump():
                self.jump(result.seq)
                self.reveal(result.seq)
            case None:
                self.draw()

    def action_leave(self) -> None:
        self.apply_result("abandon")

    def reveal(self, seq: int) -> None:
        """Pick the entry that this event began, or else the one before it."""
        if self.stage and (position := position_at(self.frame.state, seq)) >= 0:
            self.stage.reveal(position)

    def open_entry(self, position: int) -> None:
        from pairlab_tui.widgets.sheets import DetailSheet

        if position < len(self.frame.state.story):
            self.open(DetailSheet(self.files, self.frame.state, position, self.history()))

    def _kept(self) -> Bookmarks:
        if self.bookmarks is None:
            raise InputError("bookmarks are kept in a session's folder; open this one with: pairlab replay")
        return self.bookmarks

    @contextlib.contextmanager
    def _complaining(self) -> Iterator[None]:
        try:
            yield
        except PairlabError as error:
            self.notify(squeeze(str(error), 600), title="Bookmarks", severity="error", markup=False)

    def _search(self, words: str) -> None:
        self._end_search()
        if words.strip():
            self._words = words
            self.run_worker(self._find(words), group="search")

    async def _find(self, words: str) -> None:
        events, frame = self.searchable()
        self._matches = await self._finder.find(
            words, events, frame, lambda percent: self.match_bar.say(words, f"searching: {percent}%")
        )
        if self.stage:
            self.stage.highlight(words)
        if self._matches:
            later = (index for index, match in enumerate(self._matches) if match.seq >= self.seq)
            self._show_match(next(later, len(self._matches) - 1))
        else:
            scope = f" in what {frame.perspective} knew by then" if frame.perspective else ""
            self.match_bar.say(words, f"no match{scope}{self._shortfall()}")
        self.draw()

    def _shortfall(self) -> str:
        unread = self._finder.unread_diffs
        return f" ({count(unread, 'diff')} could not be read)" if unread else ""

    def _show_match(self, index: int) -> None:
        match = self._match = self._matches[index]
        self.match_bar.say(self._words, f"{index + 1} of {len(self._matches)}{self._shortfall()}", match)
        self.jump(match.seq)
        self.reveal(match.entry)

    def _end_search(self) -> None:
        self.workers.cancel_group(self, "search")
        self._words, self._matches, self._match = "", [], None
        self.match_bar.display = False
        if self.stage:
            self.stage.highlight("")
        self.draw()


def position_at(state: State, seq: int) -> int:
    """The place in the story of the last entry that had begun by this event, or -1."""
    return bisect.bisect_right(state.story, seq, key=lambda entry: entry.event.seq) - 1
