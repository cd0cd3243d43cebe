"""An entry's details, the merge preview and the verdict."""

import re

import pytest

from pairlab.record.log import STORE_NAME, LogWriter, write_log
from pairlab.record.updates import Delta
from pairlab.session.local import SavedSession
from tests.tui.staging import SMALL, WIDE, StagedSession, watching


@pytest.mark.slow
async def test_enter_opens_an_entrys_reasoning_arguments_output_and_changes(tmp_path):
    session = StagedSession(tmp_path)
    session.step("A", "A default would help.")
    session.edit("A", "store.py", "self.data[key]", "self.data.get(key)")
    session.bash("A", "seq 200", "".join(f"line {number}\n" for number in range(1, 201)))
    async with watching(session) as viewer:
        await viewer.sees("line 200")
        await viewer.press("1", "tab", "enter")
        await viewer.sees("command  seq 200", "line 1 ", pane="sheet")
        await viewer.press("end")
        await viewer.sees("line 200", pane="sheet")
        await viewer.press("escape", "up", "up", "enter")
        await viewer.sees("A default would help.", "old   self.data[key]", "3 +", "Done.", pane="sheet")


async def test_the_details_of_a_running_command_keep_up_with_it(tmp_path):
    session = StagedSession(tmp_path)
    action = session.act("A", "bash", {"command": "make"})
    async with watching(session) as viewer:
        await viewer.sees("make")
        await viewer.press("1", "enter")
        session.signal(Delta(seat="A", channel="output", text="linking"))
        await viewer.sees("no result yet", "linking", pane="sheet")
        session.result("A", action, "it broke", ok=False, exit_code=2)
        await viewer.sees("exit 2", "it broke", pane="sheet")


async def test_the_merge_preview_names_seats_in_place_of_commits(tmp_path):
    session = StagedSession(tmp_path, "ABC")
    session.write("A", "other.py", "apart = True\n")
    session.edit("B", "store.py", "key)", "key, from_b)")
    session.edit("C", "store.py", "key)", "key, from_c)")
    async with watching(session) as viewer:
        await viewer.sees("CONFLICT")
        await viewer.press("m")
        await viewer.sees("1 file merges cleanly", "apart = True", pane="sheet")
        text = viewer.text("sheet")
        assert re.search(r"<<<<<<< B.*from_b.*=======.*from_c.*>>>>>>> C", text, re.DOTALL)
        assert not re.search("[0-9a-f]{40}", text)
        session.edit("C", "store.py", ", from_c", "")
        await viewer.sees("2 files merge cleanly", pane="sheet")


@pytest.mark.slow
async def test_a_conflict_of_three_shows_each_seats_own_lines(tmp_path):
    session = StagedSession(tmp_path, "ABC")
    session.collide()
    async with watching(session) as viewer:
        await viewer.click("CONFLICT")
        await viewer.sees("C has", pane="sheet")
        assert re.search(r"A has.*from_a.*B has.*from_b.*C has.*from_c", viewer.text("sheet"), re.DOTALL)


async def test_a_conflict_with_a_deleted_file_says_who_deleted_it(tmp_path):
    session = StagedSession(tmp_path)
    session.edit("A", "store.py", "key)", "key, from_a)")
    session.write("B", "store.py", None)
    async with watching(session) as viewer:
        await viewer.click("CONFLICT")
        await viewer.sees("from_a", "B has no such file", pane="sheet")


@pytest.mark.parametrize("size", [WIDE, SMALL])
async def test_the_verdict_sets_alone_beside_merged_and_can_be_reopened(tmp_path, size):
    session = StagedSession(tmp_path)
    for feature, on in ((1, "alone"), (2, "alone"), (1, "merged")):
        session.test(feature, on)
    session.test(2, "merged", ["test_hits"], "AssertionError: 1 != 2")
    session.judge("tests_failed", {"B": ("tests/conftest.py",)})
    async with watching(session, size) as viewer:
        await viewer.sees("FAILED: hidden tests", "test_hits", "1 != 2", "B  tests/conftest.py", pane="sheet")
        assert "Feature 2 passed alone, but failed once the work was merged." in viewer.text("sheet")
        assert re.search(r"Title B +✓ 7 passed +✗ 6 passed, 1 failed", viewer.text("sheet"))
        await viewer.press("escape")
        await viewer.loses("Alone")
        await viewer.press("r")
        await viewer.sees("Alone")


async def test_a_harness_error_is_not_called_a_failure(tmp_path):
    session = StagedSession(tmp_path)
    session.judge("error", reason="the provider kept refusing")
    async with watching(session) as viewer:
        await viewer.sees("HARNESS ERROR", "not the team's fault", "kept refusing", "not run", pane="sheet")
        assert "FAILED" not in viewer.text()


async def test_a_saved_session_opens_at_its_end(tmp_path):
    session = StagedSession(tmp_path, "A")
    session.collide()
    session.test(1, "alone")
    session.judge()
    assert session.store.folder == tmp_path / STORE_NAME
    write_log(tmp_path, session.events[:1])
    log = LogWriter(tmp_path)
    for event in session.events[1:]:
        log.append(event)
    log.close()
    async with watching(SavedSession(tmp_path), hosted=False) as viewer:
        await viewer.sees("Every feature passes its hidden tests.", "✓ 7 passed", pane="sheet")
        await viewer.press("escape")
        await viewer.sees("from_a", pane="A-file")
        await viewer.press("q")
        await viewer.has_left()
