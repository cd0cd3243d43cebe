"""The shell pane: one command at a time in the seat's sandbox, with its output as it streams."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import takewhile

from rich.text import Text

from pairlab.record.state import Activity
from pairlab.session.commands import CancelCommand, RunCommand
from pairlab.text.clean import squeeze
from pairlab.text.events import describe
from pairlab.text.wording import clock
from pairlab_tui.drawing.blocks import Block, Prose, hang, joined, spread, verbatim
from pairlab_tui.screens.play.panes import PromptPane, hint, key_notes
from pairlab_tui.screens.play.seat_client import SeatClient


@dataclass(frozen=True)
class _CommandHeading:
    command: str

    def draw(self, width: int) -> list[Text]:
        return hang(Text.assemble(("$ ", "muted")), Text.assemble((self.command, "strong")), width)


@dataclass(frozen=True)
class _Outcome:
    words: str
    tone: str

    def draw(self, width: int) -> list[Text]:
        return [spread(Text.assemble((self.words, self.tone)), Text(), width)]


class ShellPane(PromptPane):
    lead = "$ "

    def __init__(self, client: SeatClient, save: Callable[[], Awaitable[bool]]) -> None:
        super().__init__(client, "Shell")
        self.placeholder = (
            "Each command starts afresh at the repository's root, and gets no input.\n"
            "Your files are saved first."
        )
        self.history: list[str] = []
        self.output = ""
        """That of the latest command."""
        self._save = save
        self._scanned = 0
        self._pending: list[int] = []
        self._finished: list[Block] = []
        self._unfinished: Activity | None = None
        self._recalled = 0
        self._unsent = ""

    def update(self) -> None:
        status = self.client.status
        state, entries = status.state, status.me.entries
        for position in range(self._scanned, len(entries)):
            entry = state.story[entries[position]]
            if isinstance(entry, Activity) and entry.event.tool == "bash":
                self._pending.append(entry.event.seq)
                self._remember(_command(entry))
        self._scanned, self._unfinished = len(entries), None
        while self._pending and (activity := state.activity(self._pending[0])):
            if activity.result is None:
                self._unfinished = activity
                break
            self._pending.pop(0)
            self.output = activity.result.output
            self._finished += [*self._blocks(activity), *_outcome(activity)]
        live: list[Block] = []
        if self._unfinished:
            self.output = status.frame.stream(status.seat).output
            live = self._blocks(self._unfinished)
        self.viewport.blocks = joined(self._finished, live)
        self.redraw()

    async def run(self, command: str) -> bool:
        if not (await self._save() and await self.client.request(RunCommand(command=command), "Not run")):
            return False
        self._remember(command)
        self.follow()
        return True

    async def cancel(self) -> None:
        await self.client.request(CancelCommand(), "Could not cancel")

    async def press(self, key: str) -> bool:
        command = self.draft.text.strip()
        if key == "ctrl+l" or (key == "enter" and command == "clear"):
            self._finished, self.viewport.held = [], None
            self.draft.replace(self.draft.text if key == "ctrl+l" else "")
            self.update()
        elif key == "enter":
            if command and await self.run(command):
                self.draft.replace("")
                self._recalled = 0
        elif key == "ctrl+c":
            if not self._unfinished:
                self.draft.replace("")
                self._recalled = 0
            await self.cancel()
        elif key in ("up", "down"):
            self._recall(1 if key == "up" else -1)
        elif key == "tab":
            await self._complete()
        else:
            return False
        return True

    def invitation(self) -> str:
        return ""

    def advice(self) -> Text:
        if self.client.status.mode == "over":
            return Text()
        if not self.has_focus:
            return Text("  ").join([hint("test", "run tests", self), hint("shell", "to type", self)])
        keys = key_notes(("^C", "cancel"), ("↑", "history"), ("tab", "path"), ("pgup", "scroll"))
        return Text("  ").join([keys, hint("terminal", "full shell", self)])

    def note(self, room: int) -> Text:
        if self._unfinished is None:
            return Text()
        return Text(
            f"running {clock(self.client.status.frame.clock - (self._unfinished.event.time or 0))}", "warn"
        )

    def _blocks(self, activity: Activity) -> list[Block]:
        # A progress bar redraws its line after a carriage return.
        lines = (line.rstrip("\r").rpartition("\r")[2] for line in self.output.split("\n"))
        output = verbatim("\n".join(lines)) if self.output else []
        return [
            *([Prose()] if self._finished else []),
            _CommandHeading(squeeze(_command(activity), 2000)),
            *output,
        ]

    def _remember(self, command: str) -> None:
        self.history = [*(earlier for earlier in self.history if earlier != command), command]

    def _recall(self, steps: int) -> None:
        if self._recalled == 0:
            self._unsent = self.draft.text
        self._recalled = max(0, min(len(self.history), self._recalled + steps))
        self.draft.replace(self.history[-self._recalled] if self._recalled else self._unsent)

    async def _complete(self) -> None:
        word = self.draft.text[: self.draft.cursor].rpartition(" ")[2].removeprefix("./")
        found = [path for path in await self.client.paths() if path.startswith(word)]
        self.draft.insert(_shared_start(found)[len(word) :] + (" " if len(found) == 1 else ""))


def _shared_start(words: list[str]) -> str:
    columns = takewhile(lambda letters: len(set(letters)) == 1, zip(*words, strict=False))
    return "".join(letters[0] for letters in columns)


def _command(activity: Activity) -> str:
    return str(activity.event.args.get("command", ""))


def _outcome(activity: Activity) -> list[Block]:
    """The output already shows the exit code, so only a tally of tests is added."""
    said = describe(activity)
    return [_Outcome(said.result, f"{said.tone}.bold")] if activity.result and activity.result.tests else []
