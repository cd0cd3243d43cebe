"""The editor's aids on the play screen, the keys that run some tests, and the message that is being typed."""

from typing import get_args

import pytest

from pairlab.config import Config
from pairlab.launch.host import host
from pairlab.record.settings import Aid
from pairlab.session.commands import ReadDraft
from pairlab_tui.app import PairlabApp
from pairlab_tui.screens.play import PlayScreen
from tests.support.sessions import tell
from tests.support.tiny_task import SHAPES, write_files
from tests.tui.play.seated import SMALL, STAY, Person, seated

pytestmark = pytest.mark.slow

SAYS = [tell("I will change lines 5-6 of shapes.py. I am also rewriting three()."), STAY]
CHECKS = (
    "import unittest\n\nclass Check(unittest.TestCase):\n"
    "    def test_good(self):\n        pass\n\n    def test_bad(self):\n        self.fail()\n"
)


def announced(person):
    buffer = person.editor.buffer
    return [buffer.text(row).strip() for row, seat in enumerate(buffer.marks.claimed) if seat]


async def test_the_aids_work_together(task):
    write_files(task, {"repo/pens.py": "def sharpen_pencil():\n    pass\n"})
    async with seated(task, SAYS) as person:
        await person.open()
        await person.until(lambda: person.editor.vocabulary.by_letter["s"] and len(announced(person)) == 4)
        person.press("enter", "up")
        person.type("x = = sh")
        person.press("tab")
        person.type("(")
        await person.sees("= sharpen_pencil()", "✗ line", "▌ def two")
        assert announced(person) == ["def two():", "return None", "def three():", "return None"]
        person.go("u")
        await person.sees("There is a syntax error at shapes.py:")
        person.press("escape", "enter")
        person.paste("\n>>>>>>> theirs")
        person.go("u")
        await person.sees("There is still a conflict marker in shapes.py.")
        person.press("escape", "ctrl+z", "ctrl+z", "alt+u")
        await person.until(lambda: person.read() == SHAPES and "✗ line" not in person.text())


async def test_aids_that_are_off_do_nothing_and_the_session_records_the_rest(task):
    async with seated(task, SAYS, aids_off=[aid for aid in get_args(Aid) if aid != "split"]) as person:
        await person.open()
        await person.sees("rewriting")
        person.type("tw")
        person.press("ctrl+@", "tab", "(", "alt+u", "alt+o", "x")
        await person.until(lambda: person.read().startswith("tw  (xdef one") and person.editor.symbols)
        person.press("ctrl+p")
        await person.sees("Commands", "1 of")
        offered = {item.label.plain for item in person.app.screen.dialog.items}
        assert "split the editor" in offered
        assert not offered & {"go to definition", "edit: revert this change", "edit: complete the name"}
        assert not (announced(person) or person.editor.buffer.errors)
        assert person.saved.state.terms.aids == ("split",)


@pytest.mark.parametrize("size", [(160, 45), SMALL])
async def test_two_files_show_at_once_and_typing_goes_to_the_side_with_the_cursor(task, size):
    write_files(task, {"repo/pens.py": "ink = 1\n", "repo/inks.py": "blue = 1\n"})
    async with seated(task, [STAY], size=size) as person:
        await person.open()
        person.press("alt+v")
        await person.sees("Open a second file", "enter choose", "pens.py")
        assert "shapes.py" not in [item.label.plain for item in person.app.screen.dialog.items]
        person.press("escape", "alt+v")
        person.type("pens\n#p")
        person.press("alt+x")
        person.type("#s")
        await person.sees("#pink = 1", "#sdef one")
        await person.settles()
        await person.click("#pink")
        await person.until(lambda: person.editor.path == "pens.py")
        await person.open("inks")
        await person.sees("blue = 1", "#sdef one")
        person.press("alt+v")
        await person.loses("#sdef one")
        assert "blue = 1" in person.text()


async def test_keys_run_the_test_at_the_cursor_and_those_that_failed(task):
    def has_run(passed, failed):
        latest = person.screen.controls.shell.latest
        tests = latest and latest.result and latest.result.tests
        return tests and (tests.passed, tests.failed) == (passed, failed)

    write_files(task, {"repo/tests/test_old.py": CHECKS})
    async with seated(task, [STAY]) as person:
        await person.open("test_old.py:5")
        for key, counts in (("alt+t", (1, 0)), ("f5", (1, 1)), ("shift+f5", (0, 1))):
            person.press(key)
            await person.until(lambda counts=counts: has_run(*counts))


async def test_the_chat_widens_and_an_unsent_message_survives_a_resume_but_is_in_no_record(task):
    async with seated(task, [STAY]) as person:
        chat = person.screen.controls.chat
        width = chat.size.width
        person.press("alt+c", "f2")
        person.type("half a thought")
        await person.until(lambda: chat.size.width > 1.5 * width and "half a thought" in person.text())
    folder = person.saved.folder
    assert not [file for file in folder.glob("*.json*") if "half a" in file.read_text()]
    async with host(folder) as hosted:
        screen = PlayScreen(hosted.connect("A"), Config(), hosted=True)
        async with PairlabApp(screen, Config()).run_test(size=(140, 30)) as pilot:
            person = Person(pilot, screen, hosted, person.saved)
            await person.sees("enter  ")
            person.press("enter")
            await person.sees("› half a thought")
            person.press("f2", "enter")
            await person.until(lambda: hosted.state.chat and not screen.controls.chat.draft.text)
            assert (await hosted.connect("A").send(ReadDraft())).text == ""
