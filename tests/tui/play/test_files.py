"""Files on the play screen: nothing that was typed, here or elsewhere, is lost."""

import asyncio

import pytest

from pairlab.record import events as ev
from pairlab.session.commands import SaveFile
from pairlab.session.connection import Answer
from pairlab_tui.screens.play import documents
from pairlab_tui.widgets.picker import ranked
from tests.support.tiny_task import SHAPES, write_files
from tests.tui.play.seated import SMALL, STAY, seated


@pytest.mark.slow
async def test_keys_typed_ahead_reach_each_dialog_and_pane_in_turn(task):
    async with seated(task, [STAY], size=SMALL) as person:
        person.press("ctrl+o")
        person.type("shpes\n")
        person.go("l")
        person.type("5\n")
        person.type("# here\n")
        person.press("f2")
        person.type("hello\n")
        person.press("f2")
        person.type("#")
        await person.until(lambda: person.read() == SHAPES.replace("def two", "# here\n#def two"))
        assert [message.text for message in person.saved.of(ev.Sent)] == ["hello"]


@pytest.mark.slow
async def test_typing_that_never_pauses_is_saved_all_the_same(task):
    async with seated(task, [STAY], size=SMALL) as person:
        await person.open()
        for _ in range(400):
            person.type("x")
            await asyncio.sleep(0.05)
            if person.read() != SHAPES:
                break
        assert person.read().startswith("x")


@pytest.mark.slow
async def test_work_is_saved_at_once_before_a_command_a_pause_and_leaving(task, monkeypatch):
    monkeypatch.setattr(documents, "AUTOSAVE_SECONDS", 600)
    async with seated(task, [STAY], size=SMALL) as person:
        await person.open()
        person.type("a")
        person.press("f8")
        person.type("head -c 4 shapes.py | tr a-z A-Z\n")
        await person.sees("ADEF")
        person.press("f4", "b")
        person.go("p")
        await person.sees("Paused")
        assert person.read().startswith("abdef")
        person.go("p")
        await person.sees("abdef")
        person.press("c", "ctrl+q", "l")
        await person.until(lambda: person.app.return_code == 0)
        assert person.read().startswith("abcdef")


@pytest.mark.slow
async def test_a_failed_save_is_shown_and_tried_again(task, monkeypatch):
    monkeypatch.setattr(documents, "RETRY_SECONDS", 0.05)
    async with seated(task, [STAY], size=SMALL) as person:
        connection = person.screen.client.connection
        exchange = connection.exchange

        async def full_disk(request):
            return (
                Answer(error="No space left.") if isinstance(request, SaveFile) else await exchange(request)
            )

        await person.open()
        connection.exchange = full_disk
        person.type("kept ")
        await person.sees("NOT SAVED", "retrying: No space left.")
        person.press("ctrl+q", "l")
        await person.sees("Some work is not saved")
        person.press("enter")
        connection.exchange = exchange
        await person.sees("✓ saved")
        assert person.read() == f"kept {SHAPES}"


@pytest.mark.slow
async def test_an_outside_change_reloads_a_clean_file_and_is_asked_about_in_an_edited_one(task, monkeypatch):
    monkeypatch.setattr(documents, "AUTOSAVE_SECONDS", 600)
    async with seated(task, [STAY], size=SMALL) as person:

        async def contest(theirs):
            person.press("ctrl+home")
            person.type("mine")
            await person.sees("· saving")
            write_files(person.workspace, {"shapes.py": theirs})
            person.press("ctrl+s")
            await person.sees("Keep mine", "Take theirs")
            assert person.read() == theirs

        await person.open()
        write_files(person.workspace, {"shapes.py": "first = 1\n"})
        await person.sees("first = 1")

        await contest("second = 2\n")
        person.press("enter")
        await person.sees("NOT SAVED", "changed outside")
        person.press("ctrl+s", "m")
        await person.until(lambda: person.read() == "minefirst = 1\n")

        await contest("third = 3\n")
        person.press("t")
        await person.sees("third = 3", "✓ saved")
        assert person.read() == "third = 3\n"
        person.press("ctrl+z")
        await person.sees("mineminefirst")

        (person.workspace / "shapes.py").unlink()
        person.press("ctrl+s", "t")
        await person.sees("deleted outside", "mineminefirst")
        assert not (person.workspace / "shapes.py").exists()


@pytest.mark.slow
async def test_files_are_made_renamed_and_deleted_and_none_is_overwritten(task):
    async with seated(task, [STAY], size=SMALL) as person:
        person.go("n")
        person.type("lib/extra.py\nvalue = 1")
        person.go("r")
        person.press("ctrl+u")
        person.type("shapes.py\n")
        await person.sees("shapes.py already exists")
        person.go("r")
        person.press("ctrl+u")
        person.type("lib/more.py\n2")
        await person.sees("lib/more.py", "✓ saved")
        await person.until(lambda: person.read("lib/more.py") == "value = 12")
        assert not (person.workspace / "lib/extra.py").exists()

        person.go("k")
        person.press("enter")
        await person.settles()
        assert (person.workspace / "lib/more.py").exists()
        person.go("k")
        person.press("y")
        await person.sees("No file is open")
        assert not (person.workspace / "lib/more.py").exists()

        for path, outcome in (("../outside.py", "leads outside"), ("shapes.py", "def one")):
            person.go("n")
            person.type(f"{path}\n")
            await person.sees(outcome)
        assert person.read() == SHAPES


@pytest.mark.slow
async def test_the_tree_the_search_the_diff_and_a_traceback_all_lead_to_the_code(task):
    write_files(task, {"repo/logo.png": b"\x89PNG\0\0"})
    async with seated(task, [STAY]) as person:
        await person.sees("__init__.py")
        person.press("f7", "down", "enter")
        await person.sees("# Tests.")
        await person.click("logo.png")
        await person.sees("a binary file of 6 bytes")
        person.press("escape")

        person.go("/")
        person.type("three(\nx")
        await person.sees("def xthree", "line 9")
        person.press("ctrl+home", "f9")
        await person.sees("Your diff", "1 file +1 −1")
        await person.click("def xthree")
        await person.sees("line 9,")

        person.press("f8")
        person.type(
            'python3 -c \'import shapes; shapes.two(1)\' ; echo "File \\"$PWD/shapes.py\\", line 5"\n'
        )
        await person.until(lambda: 'shapes.py", line 5' in person.screen.controls.shell.output)
        person.go("j")
        person.press("enter")
        await person.sees("line 5, spaces")
        await person.click("__init__.py  ")
        await person.sees("# Tests.")


def test_names_are_ranked_as_typed_then_by_initials_then_with_a_slip():
    names = ["tests/test_store.py", "docs/history.md", "ledger/store.py", "src/click/shell_completion.py"]
    assert ranked("store", names)[:2] == [2, 0]
    assert ranked("shcomp", names) == [3]
    assert ranked("test store", names) == [0]
    assert ranked("histroy", names) == [1]
    assert ranked("zzz", names) == []
