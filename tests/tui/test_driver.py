import os
import sys
from types import SimpleNamespace

from textual.drivers._writer_thread import MAX_QUEUED_WRITES, WriterThread
from textual.events import CursorPosition
from textual.screen import Screen

from pairlab.config import Config
from pairlab_tui.app import PairlabApp
from pairlab_tui.textual_internals import MOST_SILENT_BEATS, RemoteDriver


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
