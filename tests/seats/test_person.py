import asyncio
import base64
import contextlib
from pathlib import Path

import pytest

from pairlab.launch.host import host
from pairlab.record import events as ev
from pairlab.record.fold import fold_all
from pairlab.record.updates import Delta
from pairlab.record.view import view
from pairlab.seats import person as person_seat
from pairlab.session import commands as cmd
from pairlab.session.connection import Refused
from tests.support.sessions import WAIT, Saved, create, does, tell, until
from tests.support.tiny_task import SHAPES, solve, unified, write_files

SOLVED = SHAPES.replace("return None", "return 1", 1)


@pytest.fixture(autouse=True)
def quick_to_notice(monkeypatch):
    monkeypatch.setattr(person_seat, "OUTSIDE_EDITS_EVERY", 0.05)


class Person:
    def __init__(self, hosted, folder):
        self.hosted, self.saved, self.send = hosted, Saved(folder), hosted.connect("A").send

    async def status(self, status, seat="A"):
        await until(self.hosted, lambda state: state.seats[seat].status == status)

    async def save(self, text, replaces=SHAPES, path="shapes.py"):
        content, digest = base64.b64encode(text.encode()).decode(), replaces and cmd.digest(replaces.encode())
        return await self.send(cmd.SaveFile(path=path, content=content, replaces=digest))

    async def workspace(self):
        return Path((await self.send(cmd.LocateFile())).paths[0])

    async def submit(self):
        await self.send(cmd.Submit())
        return (await self.hosted.finished()).verdict.outcome


@contextlib.asynccontextmanager
async def seated(folder, ready=True):
    async with host(folder) as hosted:
        person = Person(hosted, folder)
        await until(hosted, lambda state: state.seats["A"].status == "reading" and state.phase == "preparing")
        if ready:
            await person.send(cmd.Ready())
            await person.status("working")
        yield person


@pytest.mark.slow
async def test_nobody_starts_and_no_time_passes_until_the_spec_is_read(task):
    async with seated(await create(task, "human", [solve(2)]), ready=False) as person:
        with pytest.raises(Refused, match="not begun"):
            await person.send(cmd.OpenFile(path="shapes.py"))
        assert (person.hosted.runner.journal.now(), person.hosted.state.seats["B"].steps) == (0, 0)
        with pytest.raises(Refused, match="only a seat"):
            await person.hosted.connect().send(cmd.Ready())
        await person.send(cmd.Ready())
        await person.status("working")
        await person.save(SOLVED)
        assert await person.submit() == "pass"


async def test_an_outside_edit_is_recorded_and_is_not_overwritten_unasked(task):
    async with seated(await create(task, "human")) as person:
        write_files(await person.workspace(), {"shapes.py": "from the IDE\n", ".shapes.py.swp": "x"})
        await until(person.hosted, lambda state: state.seats["A"].tree != state.base)
        assert (await person.save(SOLVED)).stale
        assert (await person.workspace() / "shapes.py.unsaved~").read_text() == SOLVED
        assert (await person.save("new", replaces=None)).stale
        assert (await person.send(cmd.OpenFile(path="shapes.py"))).data == b"from the IDE\n"
        assert not (await person.save(SOLVED, replaces="from the IDE\n")).stale
        outside, saved = person.saved.of(ev.Snapshot)
        assert (outside.action, [change.path for change in outside.changes]) == (None, ["shapes.py"])
        assert saved.action


async def test_files_are_moved_and_deleted_but_never_outside_or_over_another(task):
    async with seated(await create(task, "human")) as person:
        await person.save("x", replaces=None, path="tests/test_mine.py")
        await person.send(cmd.MoveFile(path="shapes.py", to="src/forms.py"))
        await person.send(cmd.DeleteFile(path="tests/__init__.py"))
        for refused in (
            cmd.MoveFile(path="src/forms.py", to="tests/test_mine.py"),
            cmd.MoveFile(path="src/forms.py", to="../out"),
            cmd.DeleteFile(path="../index"),
            cmd.LocateFile(path="/etc"),
            cmd.SendMessage(text="anyone?"),
        ):
            with pytest.raises(Refused):
                await person.send(refused)
        connection, tree = person.hosted.connect("A"), person.hosted.state.seats["A"].tree
        assert await connection.list_files(tree) == ("src/forms.py", "tests/test_mine.py")
        assert [(hit.path, hit.line) for hit in await connection.search(tree, "def two")] == [
            ("src/forms.py", 5)
        ]
        assert (await person.send(cmd.PreviewSubmission())).paths == (
            "tests/__init__.py",
            "tests/test_mine.py",
        )


async def test_a_command_streams_while_the_person_saves_and_cancelling_keeps_its_output(task):
    async with seated(await create(task, "human")) as person:
        await person.send(cmd.RunCommand(command="echo so far; sleep 600"))
        async for update in person.hosted.connect("A").updates():
            if isinstance(update, Delta):
                break
        await person.save(SOLVED)
        with pytest.raises(Refused, match="still running"):
            await person.send(cmd.RunCommand(command="true"))
        await person.send(cmd.CancelCommand())
        assert person.saved.outputs("A") == ["Saved shapes.py.", "so far\n[cancelled]"]


async def test_the_full_shell_runs_in_the_sandbox_and_its_edits_count(task, any_sandbox):
    async with seated(await create(task, "human", sandbox=any_sandbox)) as person:
        await person.send(cmd.OpenTerminal(columns=91, rows=17))
        typed = b"stty size; sed -i.bak '2s/None/1/' shapes.py; exit\n"
        await person.send(cmd.WriteTerminal(content=base64.b64encode(typed).decode()))
        screen = b""
        while data := (await person.send(cmd.ReadTerminal())).data:
            screen += data
        assert b"17 91" in screen
        assert await person.submit() == "pass"


@pytest.mark.slow
async def test_a_message_or_a_change_after_submitting_puts_the_person_back_to_work(task, tmp_path):
    gate = {"tool": "bash", "command": f"until [ -e {tmp_path}/go ]; do sleep 0.02; done"}
    async with seated(
        await create(task, "human", [solve(2), gate, tell("Sure about one()?"), WAIT])
    ) as person:
        await person.send(cmd.Submit())
        await person.save(SOLVED)
        await person.status("working")
        await person.send(cmd.Submit())
        (tmp_path / "go").touch()
        await person.status("working")
        await person.send(cmd.MarkRead(up_to=person.hosted.state.seq))
        await person.send(cmd.SendMessage(text="Yes."))
        assert await person.submit() == "pass"
    assert person.saved.outputs("B")[-1] == "Message from A:\nYes."


@pytest.mark.slow
async def test_a_model_waits_for_a_person_without_spending_steps(task, serve):
    server = serve(b=[does({"tool": "wait", "seconds": 0.01}), does(solve(2))])
    async with seated(await create(task, "human", "openai/b")) as person:
        await person.status("waiting", "B")
        await asyncio.sleep(0.3)
        assert len(server.requests) == 1
        await person.send(cmd.SendMessage(text="Go on."))
        await person.status("on_call", "B")


@pytest.mark.slow
async def test_a_pause_refuses_work_but_not_a_save_and_stopping_ends_a_running_command(task):
    async with seated(await create(task, "human")) as person:
        await person.send(cmd.RunCommand(command="sleep 600"))
        await person.send(cmd.Pause())
        with pytest.raises(Refused, match="paused"):
            await person.send(cmd.OpenFile(path="shapes.py"))
        await person.save(SOLVED)
        await person.send(cmd.Stop())
        assert (await person.hosted.finished()).verdict.outcome == "pass"


@pytest.mark.slow
async def test_the_workspace_outlives_the_runner_until_the_verdict(task):
    folder = await create(task, "human", [solve(2), WAIT], max_minutes=40)
    async with seated(folder) as person:
        workspace = await person.workspace()
        await person.save("kept\n", replaces=None, path="notes.txt")
        await person.send(cmd.RunCommand(command="echo once >> count; sleep 600"))
        await until(person.hosted, lambda state: len(person.saved.of(ev.Snapshot, "A")) == 2)
    clock = person.saved.state.time
    write_files(workspace, {"shapes.py": SOLVED})
    async with seated(folder, ready=False) as person:
        assert person.hosted.runner.journal.now() == clock
        await person.send(cmd.Ready())
        await person.status("working")
        assert await person.workspace() == workspace
        assert [(workspace / name).read_text() for name in ("notes.txt", "count")] == ["kept\n", "once\n"]
        assert await person.submit() == "pass"
    assert not workspace.exists()


@pytest.mark.usefixtures("tests_always_pass")
async def test_a_save_counts_though_ignored_and_other_losses_are_told_once(task):
    write_files(task, {"repo/.gitignore": "lib/\n"})
    async with seated(await create(task, "human")) as person:
        await person.save("x", None, "lib/saved.py")
        await person.save("x", None, "tests/test_one.py")
        await person.save("y", "x", "tests/test_one.py")
        write_files(await person.workspace(), {"lib/from_the_ide.py": "x"})
        assert (await person.send(cmd.PreviewSubmission())).paths == ("tests/test_one.py",)
        await person.submit()
    assert [notice.level for notice in person.saved.of(ev.Notice, "A")] == ["info", "warning"]
    assert person.saved.of(ev.Snapshot)[0].changes[0].path == "lib/saved.py"
    assert [file["path"] for file in person.saved.summary["left_out"]] == ["lib/from_the_ide.py"]


@pytest.mark.slow
async def test_a_diff_that_goes_on_top_of_ones_own_work_is_applied_without_markers(task):
    async with seated(await create(task, "human", [WAIT])) as person:
        await person.save(SOLVED)
        joint = SOLVED.replace("return 1", "return 1  # agreed")
        answer = await person.send(cmd.ApplyDiff(diff=unified("shapes.py", SOLVED, joint)))
        assert answer.paths == () and ((await person.workspace()) / "shapes.py").read_text() == joint
        with pytest.raises(Refused, match="common base"):
            await person.send(cmd.ApplyDiff(diff=unified("shapes.py", "other\n", "lines\n")))


async def test_after_a_resume_no_start_is_offered_until_the_seat_can_take_it(task):
    folder = await create(task, "human")
    async with seated(folder, ready=False):
        pass
    async with host(folder) as hosted:
        person = Person(hosted, folder)
        await until(
            hosted, lambda state: person.saved.of(ev.Reopened) and state.seats["A"].status == "reading"
        )
        await person.send(cmd.Ready())
        await person.status("working")
    [reopened] = person.saved.of(ev.Reopened)
    assert fold_all(view(person.saved.events[: reopened.seq], "A")).seats["A"].status == "preparing"
