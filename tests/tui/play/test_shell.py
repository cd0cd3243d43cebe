import pytest

from pairlab_tui.themes import PALETTES
from tests.tui.play.seated import SMALL, STAY, seated

pytestmark = pytest.mark.slow


async def test_a_command_streams_is_cancelled_and_comes_back_from_the_history(task):
    async with seated(task, [STAY], size=SMALL) as person:
        person.press("f8")
        person.type("wc -l sha")
        person.press("tab")
        person.type("; sh -c 'echo $((6 * 7))00; exec sleep 600'\n")
        await person.sees("4200", "10 shapes.py", "running")
        person.press("ctrl+c")
        await person.sees("✗ exit 130")
        person.press("ctrl+l", "up")
        await person.loses("4200")
        await person.sees("$ wc -l shapes.py")
        person.press("escape", "f5")
        await person.sees("$ python3 -m unittest discover", "Ran 0 tests")


async def test_output_has_colour_scrolls_back_and_is_hidden_in_a_pause(task):
    async with seated(task, [STAY]) as person:
        person.press("f8")
        person.type("printf '\\033[31m%s\\033[0m\\n' $((6 * 7))00; seq 30 | sed s/^/row/\n")
        await person.sees("row30")
        assert "4200" not in person.text()
        person.press("pageup", "pageup", "pageup")
        await person.sees("4200")
        segments = [segment for strip in person.app.screen._compositor.render_strips() for segment in strip]
        [colour] = [segment.style.color.name for segment in segments if segment.text == "4200"]
        assert colour == PALETTES[person.app.theme].bad
        person.go("p")
        await person.sees("Paused")
        assert "4200" not in person.text()
        person.go("p")
        await person.sees("4200")
        person.press("x")
        await person.sees("row30", "repo $ x")


async def test_a_key_starts_another_shell_after_exit(task):
    async with seated(task, [STAY], size=SMALL) as person:
        person.press("f8")
        person.type("exit\n")
        await person.sees("The shell has ended", "any key new shell")
        person.type("echo $((6 * 7))00\n")
        await person.sees("4200")


async def test_no_new_shell_is_offered_once_the_session_is_over(task, tests_always_pass):
    async with seated(task, [{"tool": "submit"}]) as person:
        await person.sees("repo $")
        person.go("u")
        await person.sees("Submit your work?")
        person.press("y")
        await person.sees("Verdict")
        person.press("escape", "f8")
        await person.sees("The shell has ended")
        await person.settles()
        assert "any key" not in person.text().lower()


async def test_the_prompt_ends_what_a_killed_program_left_behind(task):
    async with seated(task, [STAY], size=SMALL) as person:
        person.press("f8")
        person.type("printf '\\033[?1049h\\033[?1h'; read; printf '\\033]0;'\n")
        await person.sees("F4 editor")
        person.press("enter")
        await person.sees("esc editor", "repo $ printf")
        person.type("echo $((6 * 7))00\n")
        await person.sees("4200")
