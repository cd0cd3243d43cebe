"""Does what a page says, in order, as a reader would."""

import contextlib
import io
import os
import pty
import re
import select
import shlex
import subprocess
import time
from pathlib import Path

from pairlab.errors import InputError
from pairlab_tui.cli import app
from tests.docs import props
from tests.docs.excuses import excuses_for
from tests.docs.pages import arguments_of
from tests.support.sessions import PAIRLAB, Saved

FULL_SCREEN = b"\x1b[?1049h"
SMALLEST_FRAME = 80 * 24


class Reader:
    def __init__(self, page, home, make_demo):
        self.page, self.home, self._make_demo = page, home, make_demo
        self.placeholders = {"MODEL": props.MODEL}

    @property
    def demo(self):
        return self._make_demo(self)

    def follow(self):
        names = {}
        for block in self.page.blocks:
            if block.file_name:
                Path(block.file_name).write_text(block.text)
                if block.file_name == "pyproject.toml":
                    props.install_protocol(block.text)
            elif block.language == "toml" and "[pools." in block.text:
                (self.home / "config.toml").write_text(block.text)
            elif block.language == "python" and not excuses_for(self.page, block.text):
                exec(block.text, names)
            for command in block.commands:
                if not excuses_for(self.page, command):
                    self.type(command)

    def type(self, command):
        print(f"$ {command}")
        self._prepare(command)
        command = re.sub(r"\w+", lambda word: self.placeholders.get(word[0], word[0]), command)
        arguments = arguments_of(command)
        needs_shell = not command.startswith("pairlab") or re.search(r" [|<>] |-completion", command)
        if arguments is None or needs_shell:
            # With nothing to follow it, the command would replace the shell that completion is set up for.
            subprocess.run(["bash", "-o", "pipefail", "-c", f"{command} || exit"], check=True)
            return
        arguments = [found for word in map(os.path.expanduser, arguments) for found in _expanded(word)]
        try:
            self.pairlab(arguments)
        except InputError as error:
            if "needs a terminal" not in str(error):
                raise
            open_until_first_frame(arguments)

    def pairlab(self, arguments):
        """In this process, which saves a second each time."""
        printed = io.StringIO()
        with contextlib.redirect_stdout(printed):
            code = app(arguments, standalone_mode=False, prog_name="pairlab")
        assert not code, printed.getvalue()
        for name, pattern in (("TOKEN", r"pairlab join (\w+)"), ("CODE", r"\b(P[A-Z0-9]{7})\b")):
            if found := re.search(pattern, printed.getvalue()):
                self.placeholders[name] = found[1]

    def _prepare(self, command):
        words = shlex.split(command.replace('"', ""))
        for before, word in zip(["", *words], words, strict=False):
            if before == "--out":
                if word in props.WRITTEN:
                    props.WRITTEN[word](self, Path(word))
                continue
            name = word.partition("#")[0].rstrip("/*")
            name = name if name in props.READ else name.partition("/")[0]
            if name in props.READ and not (path := Path(name).expanduser()).exists():
                props.READ[name](self, path)
            if re.fullmatch(r"[0-9a-f]{8}|SESSION|.*=SESSION", name):
                self._name_a_session(name.rpartition("=")[2])

    def _name_a_session(self, name):
        trees = [event.tree for event in Saved(self.demo).events if event.kind == "snapshot"]
        self.placeholders |= {name: str(self.demo), "BASE_TREE": trees[0], "SNAPSHOT_TREE": trees[-1]}


def _expanded(word):
    return sorted(map(str, Path().glob(word))) if "*" in word else [word]


def open_until_first_frame(arguments):
    ours, theirs = pty.openpty()
    variables = os.environ | {"TERM": "xterm-256color", "COLUMNS": "80", "LINES": "24"}
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    shown, deadline = b"", time.monotonic() + 120
    with subprocess.Popen([*PAIRLAB, *arguments], env=variables, start_new_session=True, **streams) as screen:
        try:
            while len(shown.partition(FULL_SCREEN)[2]) < SMALLEST_FRAME:
                assert time.monotonic() < deadline and screen.poll() is None, shown.decode(errors="replace")
                shown += _waiting_in(ours)
            screen.terminate()
            while screen.poll() is None:
                assert time.monotonic() < deadline, "it did not close"
                shown += _waiting_in(ours)
        finally:
            screen.kill()
            os.close(ours)
            os.close(theirs)
    assert b"Traceback" not in shown, shown.decode(errors="replace")


def _waiting_in(terminal):
    return os.read(terminal, 65536) if select.select([terminal], [], [], 0.05)[0] else b""
