"""Everything that relies on Textual's private attributes. tests/tui/test_textual_internals.py guards each.

Key order: Textual inserts a letter when the focused widget gets to it, runs a binding later, once its key
has bubbled up to the app, and runs a priority binding sooner than either. `run_own_binding` and `caught_up`
keep fast typing in order.

Scrolling: Textual copies each row several times to give it borders and padding, even a scroll bar's rows.
`PlainScrollView` and `ready_to_show` skip that for a widget which has neither.

Drivers: ours survive a closed terminal, read Alt keys at once, and notice a remote terminal
going silent.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import threading
from collections.abc import Iterable, Sequence
from typing import IO, Any, TypeVar, cast

from textual import events
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.drivers import linux_driver
from textual.drivers.linux_driver import LinuxDriver
from textual.events import CursorPosition
from textual.geometry import Region
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.scrollbar import ScrollBar
from textual.strip import Strip
from textual.widget import Widget

LONGEST_WAIT_SECONDS = 5
BEAT_SECONDS = 1.0
MOST_SILENT_BEATS = 10

Result = TypeVar("Result")

_WHERE_IS_THE_CURSOR = "\x1b[6n"


async def run_own_binding(widget: Widget, event: events.Key) -> None:
    """Act on a key now if the widget binds it, even if the focus has since moved on."""
    # The public `active_bindings` knows only the widget that has the focus.
    own = widget._bindings.copy()
    own.apply_keymap(widget.app._keymap)
    if bound := own.key_to_bindings.get(event.key):
        event.stop().prevent_default()
        await widget.run_action(bound[0].action)


async def caught_up(widget: Widget | None) -> None:
    """Wait until a widget has handled the keys typed so far. Await it first in a priority binding."""
    done = asyncio.Event()
    if widget is not None and widget.call_later(done.set):
        # A widget that is removed meanwhile never answers.
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(done.wait(), LONGEST_WAIT_SECONDS)


def write_to_terminal(app: App[Any], codes: str) -> None:
    """Send escape codes through Textual's writer, so that they never land in the middle of a frame."""
    if app._driver:
        app._driver.write(codes)


def ready_to_show(widget: Widget, rows: Sequence[Strip], crop: Region) -> list[Strip]:
    """What `render_lines` must give. The app's filters include the one for NO_COLOR."""
    shown = [row.crop(crop.x, crop.right) for row in rows[crop.y : crop.bottom]]
    _, background = widget.background_colors
    for line_filter in widget.get_line_filters():
        shown = [row.apply_filter(line_filter, background) for row in shown]
    return shown


class _PlainScrollBar(ScrollBar):
    _rows: Sequence[Strip] = ()

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._dirty_regions:
            self._dirty_regions.clear()
            console, shared = self.app.console, functools.cache(Strip)
            options = console.options.update_dimensions(*self.size)
            lines = console.render_lines(self.render(), options, style=self.visual_style.rich_style)
            self._rows = [shared(tuple(line)) for line in lines]
        return ready_to_show(self, self._rows, crop)


class PlainScrollView(ScrollView, inherit_bindings=False):
    """Its scroll bar is a cell wide, and looks and acts as the stock one does."""

    @property
    def vertical_scrollbar(self) -> ScrollBar:
        if self._vertical_scrollbar is None:
            bar = self._vertical_scrollbar = _PlainScrollBar(vertical=True, name="vertical")
            bar.display = False
            self.app._start_widget(self, bar)
        return self._vertical_scrollbar


class DiscreetApp(App[Result]):
    """An app that can crash without a traceback, which would show paths and values."""

    crash_message: str | None = None
    """If set, it is shown in place of the traceback."""

    def _fatal_error(self) -> None:
        if self.crash_message:
            self.panic(self.crash_message)
        else:
            super()._fatal_error()


class _QuietFile:
    """Ignores errors in writing."""

    def __init__(self, file: IO[str]) -> None:
        self._file = file

    def write(self, text: str) -> None:
        with contextlib.suppress(OSError):
            self._file.write(text)

    def flush(self) -> None:
        with contextlib.suppress(OSError):
            self._file.flush()

    def fileno(self) -> int:
        return self._file.fileno()


class KeyParser(XTermParser):
    """The stock parser waits 100 ms after an Escape and one more character, and garbles what follows sooner.

    Alt+Z twice would type `^z` into a file, and vim's `Esc :wq` would lose its Escape.
    """

    _last = ""

    def feed(self, data: str) -> Iterable[Message]:
        # An empty read, which ends the input, is passed on too.
        for character in data or [""]:
            follows_escape, self._last = self._last == "\x1b", character
            if follows_escape and character == ":":
                yield from self._stop_waiting()
            yield from super().feed(character)
            if follows_escape and character not in "[O\x1b":
                yield from self._stop_waiting()

    def _stop_waiting(self) -> Iterable[Message]:
        if self._timeout_time is not None:
            self._timeout_time = 0
            yield from self.tick()


class LastingDriver(LinuxDriver):
    """A failed write ends the stock writer thread. Its queue then fills, and the app can never shut down."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        assert self._file
        self._file = cast(Any, _QuietFile(self._file))
        # The driver makes its parser by this name, and has no other way to be given one.
        cast(Any, linux_driver).XTermParser = KeyParser


class RemoteDriver(LastingDriver):
    """Ends the app when its terminal stops answering, which pauses the session.

    sshd cannot be left to notice. It probes a client only while neither side sends, and the clock ticks.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._timer: asyncio.TimerHandle | None = None
        self._silent_beats = 0
        self._has_answered = False
        self._reply_arrived = threading.Event()

    def start_application_mode(self) -> None:
        super().start_application_mode()  # type: ignore[no-untyped-call]
        self._silent_beats = 1
        self._beat()

    def disable_input(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
            if self._has_answered:
                # An answer that is on its way would be typed into whatever has the terminal next.
                self._reply_arrived.wait(BEAT_SECONDS)
        super().disable_input()

    def process_message(self, message: Message) -> None:
        self._silent_beats = 0
        if isinstance(message, CursorPosition):
            self._has_answered = True
            self._reply_arrived.set()
        else:
            super().process_message(message)

    def _beat(self) -> None:
        """Beats are counted, not seconds, so that a stall of this machine sends nobody away."""
        if self._silent_beats >= MOST_SILENT_BEATS and self._has_answered:
            self._timer = None
            self._app.exit()
            return
        self._silent_beats += 1
        if self._silent_beats == 2:
            self._reply_arrived.clear()
            self.write(_WHERE_IS_THE_CURSOR)
        self._timer = self._loop.call_later(BEAT_SECONDS, self._beat)
