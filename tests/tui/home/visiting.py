"""Opens the home screen for a test."""

import contextlib

from textual.events import Key
from textual.keys import key_to_character

from pairlab.catalog.library import Library
from pairlab.catalog.listing import read_state
from pairlab.config import Config
from pairlab_tui.app import PairlabApp
from pairlab_tui.cli.home import DEMO
from pairlab_tui.screens.home import HomeScreen, Memory
from tests.tui.staging import Viewer

WIDE, SMALL = (160, 45), (80, 24)


class Visitor(Viewer):
    def __init__(self, pilot, screen):
        super().__init__(pilot, screen)
        self.press = self.type_ahead

    async def type_ahead(self, *keys):
        """All at once, as a quick typist's keys arrive."""
        for key in keys:
            self.app.post_message(Key(key, key_to_character(key)))
        await self.pilot.pause(0)

    async def open(self, field):
        while self.screen.memory.form_row != field:
            await self.press("up")
        await self.press("enter")

    async def type_in(self, field, text):
        await self.open(field)
        await self.press("end", "enter")
        await self.answer(text)

    async def answer(self, text):
        self.screen.tab.prompt.field.value = str(text)
        await self.press("enter")

    async def result(self):
        await self.has_left()
        return self.app.return_value

    async def started(self):
        result = await self.result()
        assert result.how == "run"
        return read_state(result.folder).origin.settings


def remembering(root=None, **fields):
    return Memory(DEMO, Library(root), **fields)


@contextlib.asynccontextmanager
async def at_home(memory=None, size=WIDE, config=None):
    config = config or Config()
    screen = HomeScreen(memory or remembering(), config)
    async with PairlabApp(screen, config).run_test(size=size) as pilot:
        visitor = Visitor(pilot, screen)
        await visitor.sees("? help")
        yield visitor
