"""A real terminal for a command: tmux, on a socket of its own, driven by keystrokes."""

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.machine import require_program


class Terminal:
    def __init__(self, socket):
        self._socket = socket

    def tmux(self, *arguments, text=None):
        command = ["tmux", "-u", "-f", os.devnull, "-S", str(self._socket), *map(str, arguments)]
        # These would override the terminal's own size.
        variables = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
        done = subprocess.run(command, input=text, env=variables, capture_output=True, text=True, check=True)
        return done.stdout

    def start(self, command, size):
        """The pane outlives the command, so that its last words can be read."""
        keep = ["set", "-g", "remain-on-exit", "on", ";", "set", "-g", "status", "off", ";"]
        line = f"exec {shlex.join(map(str, command))}"
        self.tmux("start-server", ";", *keep, "new-session", "-d", "-x", size[0], "-y", size[1], line)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-H", *(f"{byte:02x}" for byte in text.replace("\n", "\r").encode()))

    def paste(self, text):
        self.tmux("load-buffer", "-", ";", "paste-buffer", "-p", text=text)

    def ask(self, variable):
        return self.tmux("display-message", "-p", f"#{{{variable}}}").strip()

    def text(self):
        shown = self.tmux("capture-pane", "-p")
        # tmux's own last line pushes the first one off the top.
        return self.tmux("capture-pane", "-p", "-S", "-1") if "Pane is dead" in shown else shown

    def until(self, condition, seconds=90):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"never came true; the terminal shows:\n{self.text()}"
            time.sleep(0.05)

    def sees(self, *words):
        self.until(lambda: all(map(self.text().__contains__, words)))

    def exit_code(self):
        self.until(self._exit_status)
        return int(self._exit_status())

    def _exit_status(self):
        # tmux 3.3 can miss the SIGCHLD of a pane that has just closed its terminal.
        os.kill(int(self.ask("pid")), signal.SIGCHLD)
        return self.ask("pane_dead_status")


@contextlib.contextmanager
def terminal(command, size=(160, 45)):
    require_program("tmux")
    # A socket's path has to be short, which a test's own folder may not be.
    with tempfile.TemporaryDirectory(prefix="tmux-") as folder:
        opened = Terminal(Path(folder) / "socket")
        opened.start(command, size)
        try:
            yield opened
        finally:
            opened.tmux("kill-server")
