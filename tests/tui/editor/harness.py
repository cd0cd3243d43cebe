"""Opens an editor in the real app, for tests."""

import asyncio
import contextlib

from textual import events
from textual.screen import Screen

from pairlab.config import Config
from pairlab_tui.app import PairlabApp
from pairlab_tui.widgets.editor import CodeEditor, EditorPane, caught_up


class Desk(Screen):
    def __init__(self, editor):
        super().__init__()
        self.editor, self.pane, self.heard = editor, EditorPane(editor), []

    def compose(self):
        yield self.pane

    def on_code_editor_edited(self, message):
        self.heard.append(("edited", message.editor))

    def on_code_editor_moved(self, message):
        self.heard.append(("moved", message.editor))

    async def press(self, *keys):
        """Send the keys in one burst, as a slow link does. A list stands for a paste."""
        for key in keys:
            if isinstance(key, list):
                self.app.post_message(events.Paste(key[0]))
            else:
                self.app.post_message(events.Key(key, key if len(key) == 1 else None))
        await caught_up(self.app)
        await self.pilot.pause()

    def rows(self):
        return [strip.text.rstrip() for strip in self._compositor.render_strips()]

    async def until(self, condition):
        async with asyncio.timeout(20):
            while not condition():
                await self.pilot.pause()


@contextlib.asynccontextmanager
async def opened(content, path="code.py", *, editor=None, size=(80, 24), **config):
    context = Desk(editor or CodeEditor(path, content, content))
    async with PairlabApp(context, Config(**config)).run_test(size=size) as context.pilot:
        await context.until(lambda: context.editor.has_focus and context.editor.size)
        yield context
