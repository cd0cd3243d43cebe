"""Each private attribute of Textual that pairlab uses has a test here, which fails if it moves."""

import ast
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from textual.app import App
from textual.binding import Binding
from textual.drivers._writer_thread import MAX_QUEUED_WRITES, WriterThread
from textual.drivers.headless_driver import HeadlessDriver
from textual.events import CursorPosition, Key
from textual.geometry import Size
from textual.screen import Screen
from textual.scroll_view import ScrollView
from textual.widget import Widget

import pairlab_tui
from pairlab.config import Config
from pairlab_tui.app import PairlabApp
from pairlab_tui.textual_internals import (
    MOST_SILENT_BEATS,
    KeyParser,
    PlainScrollView,
    RemoteDriver,
    run_own_binding,
    write_to_terminal,
)


async def test_output_to_a_closed_terminal_never_blocks_the_app(monkeypatch):
    near, far = os.openpty()
    os.close(near)
    terminal = os.fdopen(far, "wb", buffering=0)

    class Closed:
        flush, fileno = terminal.flush, terminal.fileno

        def write(self, text):
            terminal.write(text.encode())

    monkeypatch.setattr(sys, "__stderr__", Closed())
    monkeypatch.setattr(sys, "__stdin__", terminal)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    app = PairlabApp(Screen(), Config())
    writer = WriterThread(app.driver_class(app)._file)
    writer.start()
    for _ in range(3 * MAX_QUEUED_WRITES):
        writer.write("frame")
    assert writer.is_alive()
    writer.stop()
    terminal.close()


class Link(RemoteDriver):
    """A remote driver with no terminal, whose beats the test gives."""

    def __init__(self):
        self.asked, self.has_left = 0, False
        super().__init__(SimpleNamespace(exit=lambda: setattr(self, "has_left", True)))

    def write(self, data):
        self.asked += 1

    def beats(self, number, *, answering):
        for _ in range(number):
            asked = self.asked
            self._beat()
            if self._timer:
                self._timer.cancel()
            if answering and self.asked > asked:
                self.process_message(CursorPosition(0, 0))


async def test_only_a_terminal_that_has_answered_and_then_stops_is_left(monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    link = Link()
    link.beats(3 * MOST_SILENT_BEATS, answering=False)
    assert (link.asked, link.has_left) == (1, False)
    link.process_message(CursorPosition(0, 0))
    link.beats(4 * MOST_SILENT_BEATS, answering=True)
    link.beats(MOST_SILENT_BEATS, answering=False)
    assert not link.has_left
    link.beats(1, answering=False)
    assert link.has_left


async def scroll_bars_of(view):
    """How the bar looks, and where the view is, after each thing that can be done to it."""
    app, seen = App(), []
    async with app.run_test(size=(20, 10)) as pilot:

        async def look():
            await pilot.wait_for_scheduled_animations()
            await pilot.pause()
            cells = [cell for row in app.screen._compositor.render_strips() for cell in row.crop(19, 20)]
            seen.append((view.scroll_y, [(text, style.clear_meta_and_links()) for text, style, _ in cells]))

        view.styles.scrollbar_size_vertical, view.virtual_size = 1, Size(10, 100)
        await app.mount(view)
        await look()
        await pilot.click(offset=(19, 8))
        await look()
        view.scroll_to(y=47, animate=False)
        app.theme = "textual-light"
        await look()
        await pilot.mouse_down(offset=(19, 5))
        await look()
        await pilot.hover(offset=(19, 8))
        await pilot.mouse_up(offset=(19, 8))
        await look()
    return seen


@pytest.mark.parametrize("no_color", [False, True])
async def test_the_plain_scroll_bar_looks_and_acts_as_the_stock_one(monkeypatch, no_color):
    monkeypatch.delenv("NO_COLOR", raising=False)
    if no_color:
        monkeypatch.setenv("NO_COLOR", "1")
    stock, plain = await scroll_bars_of(ScrollView()), await scroll_bars_of(PlainScrollView())
    assert plain == stock
    assert len({place for place, _ in plain}) == 4


class Counter(Widget):
    BINDINGS = [Binding("ctrl+z", "count", id="editor_undo")]
    presses = 0

    def action_count(self):
        self.presses += 1


async def test_a_widget_without_the_focus_runs_its_own_binding_as_remapped():
    screen, counter = Screen(), Counter()
    async with PairlabApp(screen, Config(keys={"editor_undo": "f12"})).run_test():
        await screen.mount(counter)
        await run_own_binding(counter, Key("ctrl+z", None))
        assert counter.presses == 0
        await run_own_binding(counter, Key("f12", None))
        assert counter.presses == 1


async def test_escape_codes_go_through_the_driver(monkeypatch):
    written = []
    monkeypatch.setattr(HeadlessDriver, "write", lambda _, codes: written.append(codes))
    async with PairlabApp(Screen(), Config()).run_test() as pilot:
        write_to_terminal(pilot.app, "\a")
    assert "\a" in written


@pytest.mark.parametrize("discreet", [True, False])
async def test_a_crash_shows_its_cause_unless_the_app_is_discreet(discreet, capfd):
    def crash():
        raise RuntimeError("a private detail")

    with pytest.raises(RuntimeError):
        async with PairlabApp(Screen(), Config(), discreet=discreet).run_test() as pilot:
            pilot.app.call_later(crash)
            await pilot.pause()
    shown = "".join(capfd.readouterr())
    assert ("a private detail" in shown, "connect again" in shown) == (not discreet, discreet)


@pytest.mark.slow
def test_no_other_file_uses_a_private_attribute_of_the_app():
    uses = [
        (path.name, node.attr)
        for path in Path(pairlab_tui.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Attribute)
        and node.attr.startswith("_")
        and ast.unparse(node.value).endswith("app")
    ]
    assert {name for name, _ in uses} == {"textual_internals.py"}, uses


@pytest.mark.parametrize("reads", [["\x1b:w\x1b[A"], ["\x1b", ":w\x1b[A"]])
def test_an_escape_is_kept_though_a_colon_follows_at_once(reads):
    parser = KeyParser()
    assert [event.key for data in reads for event in parser.feed(data)] == ["escape", "colon", "w", "up"]


def test_alt_keys_in_quick_succession_type_nothing():
    keys = [event.key for event in KeyParser().feed("\x1bz\x1bz\x1b[A\x1bxa\x1bOP\x1bbq")]
    assert keys == ["alt+z", "alt+z", "up", "alt+x", "a", "f1", "ctrl+left", "q"]
