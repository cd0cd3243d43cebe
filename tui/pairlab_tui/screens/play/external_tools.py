"""The person's own tools: their editor, and the path for an IDE."""

from __future__ import annotations

import asyncio
import contextlib
import os
import shlex
import shutil
import signal
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from pathlib import Path

from textual.app import SuspendNotSupported

from pairlab.errors import InputError
from pairlab.files import typed_path
from pairlab.session.commands import LocateFile
from pairlab_tui.drawing.blocks import Prose, verbatim
from pairlab_tui.screens.play.file_actions import Show
from pairlab_tui.screens.play.presence import Presence
from pairlab_tui.screens.play.seat_client import FAILURES, SeatClient
from pairlab_tui.widgets.canvas import copy_text
from pairlab_tui.widgets.dialog import Callback, Dialog

_PLUS_LINE = {
    "vi",
    "vim",
    "nvim",
    "gvim",
    "nano",
    "pico",
    "emacs",
    "emacsclient",
    "micro",
    "kak",
    "joe",
    "mg",
}
_COLON_LINE = {"hx", "helix", "subl", "zed"}
_GOTO = {"code", "codium", "code-insiders", "cursor"}

_IDE_ADVICE = (
    "Open this folder in any editor. What you save there shows here within a second or so, and is recorded."
    " Keep this terminal in view: a message rings its bell. Submit from here."
)


def editor_command(configured: str | None, path: str, line: int | None) -> list[str]:
    named = configured or os.environ.get("VISUAL") or os.environ.get("EDITOR")
    named = named or next(filter(shutil.which, ("nano", "vi")), "")
    try:
        words = shlex.split(named)
    except ValueError as error:
        raise InputError(f"the editor command {named!r} cannot be read: {error}") from None
    if not words:
        raise InputError('Set $EDITOR, or put a line such as editor = "vim" in the config file.')
    program = shutil.which(typed_path(words[0]))
    if program is None:
        raise InputError(f"There is no program {words[0]!r}. Check $VISUAL, $EDITOR or the config file.")
    name, words[0] = Path(program).name, str(Path(program).absolute())
    if line and name in _PLUS_LINE:
        return [*words, f"+{line}", path]
    if line and name in _COLON_LINE | _GOTO:
        return [*words, *(["--goto"] if name in _GOTO else []), f"{path}:{line}"]
    return [*words, path]


def editor_in_sandbox(configured: str | None, path: str, line: int | None) -> str:
    """A shell line that runs the first of the named editor, nano and vi that the sandbox has."""
    named = configured or os.environ.get("VISUAL") or os.environ.get("EDITOR")
    choices = []
    for editor in dict.fromkeys(filter(None, map(str.strip, (named or "", "nano", "vi")))):
        program = editor.split()[0]
        place = [f"+{line}"] if line and Path(program).name in _PLUS_LINE else []
        arguments = shlex.join([*place, f"./{path}"])
        choices.append(f"command -v {shlex.quote(program)} >/dev/null && exec {editor} {arguments}")
    return "; ".join([*choices, "echo 'The sandbox has no editor.'"])


class ExternalTools:
    def __init__(
        self,
        client: SeatClient,
        presence: Presence,
        editor: str | None,
        *,
        show: Show,
        save: Callable[[], Awaitable[bool]],
        on_return: Callback,
        full_shell: Callable[[str], Awaitable[None]],
        remote: bool,
    ) -> None:
        self._full_shell, self._is_remote = full_shell, remote
        self._client, self._presence, self._editor = client, presence, editor
        self._show, self._save, self._on_return = show, save, on_return
        self._is_out = False

    async def edit(self, path: str, line: int | None = None) -> None:
        if not await self._save():
            return
        if self._is_remote:
            await self._full_shell(editor_in_sandbox(self._editor, path, line))
            return
        file, workspace = await self._locate(path), await self._locate(".")
        if file and workspace:
            try:
                command = editor_command(self._editor, file, line)
            except InputError as error:
                self._client.notify(str(error), "error", title="No editor")
            else:
                self._go_out(partial(self._run_editor, command, workspace))

    async def workspace(self) -> None:
        if self._is_remote:
            self._client.notify("Your workspace is on another machine, so an IDE cannot open it.", "warning")
        elif await self._save() and (path := await self._locate(".")):
            copy_text(self._client.screen, path)
            copied = Prose("It has been copied, if your terminal allows that.", "muted")
            blocks = [*verbatim(path, "code.name"), Prose(), Prose(_IDE_ADVICE), Prose(), copied, Prose()]
            await self._show(Dialog("Your workspace", blocks))

    async def _locate(self, path: str) -> str | None:
        answer = await self._client.request(LocateFile(path=path), "Could not find it")
        return answer.paths[0] if answer else None

    def _go_out(self, program: Callback) -> None:
        async def run() -> None:
            try:
                await program()
            except SuspendNotSupported:
                self._client.notify("This terminal cannot be handed to another program.", "error")
            except FAILURES as error:
                self._client.notify(str(error), "error", title="Could not start it")
            finally:
                self._is_out = False
            await self._on_return()

        if not self._is_out:
            self._is_out = True
            self._client.screen.run_worker(run())

    async def _run_editor(self, command: list[str], workspace: str) -> None:
        with self._presence.elsewhere():
            process = await asyncio.create_subprocess_exec(*command, cwd=workspace)
            try:
                with _deaf_to_the_keyboard():
                    code = await process.wait()
            finally:
                if process.returncode is None:
                    process.terminate()
        if code:
            self._client.notify(f"Your editor ended with exit code {code}.", "warning")


@contextlib.contextmanager
def _deaf_to_the_keyboard() -> Iterator[None]:
    """Ctrl+C in the editor signals this process too, and must not end the session."""
    before = {number: signal.signal(number, signal.SIG_IGN) for number in (signal.SIGINT, signal.SIGQUIT)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
