"""The question, the prompt and the help sheet that every screen shares."""

import contextlib

import pytest
from textual import events
from textual.screen import Screen

from pairlab.config import Config
from pairlab.errors import InputError
from pairlab_tui.app import PairlabApp
from pairlab_tui.screens.overlay import PlayOverlay, QuestionOverlay
from pairlab_tui.widgets.dialog import Choice, Question
from pairlab_tui.widgets.help_sheet import KeyTable
from pairlab_tui.widgets.prompt import PromptRequest, PromptScreen
from tests.tui.home.visiting import Visitor

CHOICES = [Choice("s", "Stop", "It ends.", result="stop"), Choice("c", "Cancel", "It goes on.")]
OVERLAYS = {
    "watch": lambda: QuestionOverlay("Stop?", CHOICES),
    "play": lambda: PlayOverlay(Question("Stop?", CHOICES), perform=None),
}


@contextlib.asynccontextmanager
async def opened(screen, **keys):
    """Gives a visitor, and a list that gets what the screen closes with."""
    results = []
    async with PairlabApp(Screen(), Config(keys=keys)).run_test(size=(80, 24)) as pilot:
        await pilot.app.push_screen(screen, results.append)
        await pilot.pause()
        yield Visitor(pilot, screen), results


@pytest.mark.parametrize("overlay", OVERLAYS)
@pytest.mark.parametrize(
    ("keys", "result"), [(["s"], "stop"), (["up", "enter"], "stop"), (["enter"], None), (["escape"], None)]
)
async def test_a_question_is_answered_by_the_same_keys_on_every_screen(overlay, keys, result):
    async with opened(OVERLAYS[overlay]()) as (visitor, results):
        await visitor.pilot.press(*keys)
        await visitor.until(lambda: results)
    assert results == [result]


@pytest.mark.parametrize(("overlay", "key"), [("watch", "F12"), ("play", "esc")])
async def test_a_question_names_the_key_that_cancels_it_and_takes_a_click(overlay, key):
    screen = OVERLAYS[overlay]()
    async with opened(screen, back="f12") as (visitor, results):
        await visitor.sees(f"{key} cancel")
        await visitor.pilot.click(screen.sheet, offset=(7, 2))
        await visitor.until(lambda: results)
    assert results == ["stop"]


async def test_a_prompt_keeps_a_refused_answer_and_takes_no_pasted_control():
    answers = []

    def accept(text):
        answers.append(text)
        if len(answers) == 1:
            raise InputError("try [again]")

    async with opened(PromptScreen(PromptRequest("Search", "any words", accept, keeps_spaces=True))) as (
        visitor,
        results,
    ):
        await visitor.sees("Search", "any words")
        visitor.pilot.app.post_message(events.Paste("\x1b[2J"))
        await visitor.pilot.press("a", "space", "enter")
        await visitor.sees("try [again]")
        await visitor.pilot.press("b", "enter")
        await visitor.until(lambda: results)
    assert answers == ["a ", "a b"]


def test_a_key_table_follows_the_keymap_and_has_two_columns_only_where_they_fit():
    table = KeyTable.of(["zoom", ("up down", "scroll"), "play_quote"], {"zoom": "f12", "play_go": "ctrl+b"})
    assert [row.plain.split() for row in table.draw(80)] == [
        ["F12", "zoom", "this", "pane", "^B", "q", "quote", "code", "in", "chat"],
        ["↑", "↓", "scroll"],
    ]
    assert [row.plain.split()[0] for row in table.draw(40)] == ["F12", "↑", "^B"]
