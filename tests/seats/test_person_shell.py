import asyncio
import base64
import contextlib

import pytest

from pairlab.record import events as ev
from pairlab.record.verdict import Tally
from pairlab.sandbox import shell as marked_shell
from pairlab.seats.person_shell import MOST_BYTES_SHOWN, MOST_LINES_SHOWN, Backlog
from pairlab.session import commands as cmd
from pairlab.session.connection import Refused
from tests.seats.test_person import quick_to_notice, seated  # noqa: F401
from tests.support.sessions import WAIT, create, until
from tests.support.tiny_task import solve


@pytest.fixture(params=["bash", "sh"])
def either_shell(request, monkeypatch):
    if request.param == "sh":
        monkeypatch.setattr(marked_shell, "_START", marked_shell._START.replace("if bash", "if no-bash"))


class Typist:
    def __init__(self, person):
        self.person, self.send, self.saved, self.shown = person, person.send, person.saved, b""

    async def type(self, text):
        await self.send(cmd.WriteTerminal(content=base64.b64encode(text.encode()).decode()))

    async def sees(self, text):
        while text.encode() not in self.shown:
            self.shown += (await self.send(cmd.ReadTerminal())).data

    async def results(self, count):
        await until(self.person.hosted, lambda _: len(self.saved.of(ev.Result, "A")) >= count)
        return self.saved.of(ev.Result, "A")

    @property
    def commands(self):
        return [action.args["command"] for action in self.saved.of(ev.Acted, "A") if action.tool == "bash"]


async def again_until(press, effect):
    """A shell can miss an interrupt that comes between two of its own steps. A person would press again."""
    waiting = asyncio.ensure_future(effect)
    for _ in range(10):
        await press()
        if (await asyncio.wait([waiting], timeout=5))[0]:
            break
    waiting.result()


@contextlib.asynccontextmanager
async def at_the_shell(folder):
    async with seated(folder) as person:
        await person.send(cmd.OpenTerminal(columns=60, rows=10))
        yield Typist(person)


@pytest.mark.usefixtures("either_shell")
async def test_the_shell_lasts_and_each_command_is_recorded_with_its_exit_code(task, any_sandbox):
    lines = ["cd tests; export WORD=é", 'echo "$WORD ${PWD##*/}"; (exit 3)', "echo $?", "echo 'a\nb'"]
    async with at_the_shell(await create(task, "human", sandbox=any_sandbox)) as typist:
        await typist.type("\r" + "".join(f"{line}\r" for line in lines[:1]))
        for count, line in enumerate(lines[1:], 1):
            await typist.results(count)
            await typist.type(f"{line}\r")
        results = await typist.results(4)
        assert typist.commands == lines
        assert [(result.exit_code, result.output) for result in results] == [
            (0, "[no output]"),
            (3, "é tests\n[exit code 3]"),
            (0, "3"),
            (0, "a\nb"),
        ]


@pytest.mark.usefixtures("either_shell")
async def test_ctrl_c_ends_a_command_or_a_line_and_not_the_shell(task):
    async with at_the_shell(await create(task, "human")) as typist:
        await typist.type("while :; do sh -c 'echo $((6 * 7))00; exec sleep 600'; done\r")
        await typist.sees("4200")
        with pytest.raises(Refused, match="still running"):
            await typist.send(cmd.TypeCommand(command="true"))
        await again_until(lambda: typist.send(cmd.CancelCommand()), typist.results(1))
        assert (await typist.results(1))[0].exit_code == 130
        await typist.type("never")
        await typist.sees("never")
        typist.shown = b""
        await again_until(lambda: typist.type("\x03"), typist.sees("$ "))
        await typist.type("exit 4\r")
        assert (await typist.results(2))[1].exit_code == 4
        assert typist.commands[1] == "exit 4"


async def test_pasted_commands_are_recorded_one_by_one(task):
    async with at_the_shell(await create(task, "human")) as typist:
        await typist.type("\x1b[200~false\r echo two\r echo two\x1b[201~\r")
        assert [result.exit_code for result in await typist.results(3)] == [1, 0, 0]
        assert typist.commands == ["false", " echo two", " echo two"]


@pytest.mark.usefixtures("either_shell")
async def test_a_typed_command_runs_at_the_root_and_has_its_tally_and_its_snapshot(task):
    command = r"touch made; sleep 0.2; printf '\033[32m==== 2 passed in 0.01s ====\033[0m\n'"
    async with at_the_shell(await create(task, "human")) as typist:
        await typist.type("cd tests\r")
        await typist.results(1)
        await typist.type("half a line")
        await typist.send(cmd.TypeCommand(command=command))
        result = (await typist.results(2))[1]
        assert (result.output, result.tests) == ("==== 2 passed in 0.01s ====", Tally(passed=2))
        [snapshot] = typist.saved.of(ev.Snapshot, "A")
        assert (snapshot.action, snapshot.changes[0].path) == (result.action, "made")


async def test_an_idle_shell_is_no_action_and_takes_no_keys_in_a_pause(task):
    async with at_the_shell(await create(task, "human")) as typist:
        await typist.type("sed -i.bak '2s/None/1/' shapes.py\r")
        await typist.results(1)
        assert typist.person.hosted.state.seats["A"].running is None
        await typist.send(cmd.Pause())
        with pytest.raises(Refused, match="paused"):
            await typist.type("ls\r")
        await typist.send(cmd.Unpause())
        assert await typist.person.submit() == "pass"


@pytest.mark.slow
async def test_a_resumed_shell_shows_and_recalls_the_earlier_commands(task):
    folder = await create(task, "human", [solve(2), WAIT])
    async with at_the_shell(folder) as typist:
        await typist.type("echo 'it is' $((6 * 7))00\r")
        await typist.results(1)
    async with at_the_shell(folder) as typist:
        await typist.sees("it is 4200")
        await typist.type("\x1b[A\r")
        assert (await typist.results(2))[1].output == "it is 4200"


async def test_marks_are_found_however_the_output_is_split():
    class Trickle:
        left = b"a\x1b[1m\x1b]133;key;begin;0;ls\ab\x1b]133;other;prompt;9;/\a\x1b]133;key;prompt;2;/x\a"

        async def read(self):
            first, self.left = self.left[:1], self.left[1:]
            return first

    pieces = [piece async for piece in marked_shell.MarkedShell(Trickle(), b"\x1b]133;key;").output()]
    marks = [piece for piece in pieces if not isinstance(piece, bytes)]
    assert marks == [marked_shell.CommandBegan("ls", 0), marked_shell.PromptShown("/x", 2)]
    assert (
        b"".join(piece for piece in pieces if piece not in marks) == b"a\x1b[1mb\x1b]133;other;prompt;9;/\a"
    )


@pytest.mark.parametrize("line", [b"y\r\n", b"no end of line "])
def test_a_flood_is_cut_to_its_end(line):
    backlog = Backlog()
    backlog.add(line * 100_000 + b"last")
    shown = backlog.take()
    assert b"[output left out]" in shown and shown.endswith(line + b"last")
    assert len(shown) < MOST_BYTES_SHOWN + 100 and shown.count(b"\n") < MOST_LINES_SHOWN + 5
    backlog.add(b"more")
    assert (backlog.take(), backlog.take()) == (b"more", b"")
