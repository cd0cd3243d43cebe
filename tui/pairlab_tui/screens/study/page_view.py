"""Draws a page, and takes its keys in the order in which they were pressed."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static, TextArea

from pairlab.study.file import LONGEST_TEXT
from pairlab.text.clean import clean
from pairlab_tui.keys import key_label, keys_of
from pairlab_tui.screens.study.pages import Back, Reply, StudyPage

_LOOK_EVERY = 0.5
_CHOSEN = "bold $background on $primary"
_MOVES = {"down": 1, "right": 1, "tab": 1, "up": -1, "left": -1, "shift+tab": -1}
_PAGES = {"pagedown": 1, "space": 1, "pageup": -1}


class _Box(TextArea):
    def on_key(self, event: events.Key) -> None:
        if event.key in ("enter", "escape"):
            # These are the page's, and go on up to it.
            event.prevent_default()


class PageView(Vertical):
    def __init__(self, show_keys: Callable[[list[tuple[str, str]]], None], keymap: Mapping[str, str]) -> None:
        super().__init__()
        self.keys: asyncio.Queue[events.Key] = asyncio.Queue()
        self._show_keys, self._keymap = show_keys, keymap
        self._page = StudyPage("")
        self._chosen: int | None = None
        self._heading, self._step = Static(id="heading"), Static(id="step")
        self._text, self._options = Vertical(id="text"), Vertical(id="options")
        self._box = _Box(highlight_cursor_line=False)
        self._sheet = VerticalScroll(self._text, self._options, self._box, id="sheet", can_focus=False)

    def compose(self) -> ComposeResult:
        yield Horizontal(self._heading, self._step, id="top")
        yield self._sheet

    def on_mount(self) -> None:
        self._box.display = False
        for name in ("scroll_y", "virtual_size"):
            self.watch(self._sheet, name, self.on_resize, init=False)

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw_keys)

    @property
    def typed(self) -> str:
        return self._box.text[:LONGEST_TEXT]

    def forget_keys(self) -> None:
        while not self.keys.empty():
            self.keys.get_nowait()

    async def show(self, page: StudyPage) -> None:
        self._page, self._chosen = page, page.chosen
        self._heading.update(Content(clean(page.heading)))
        self._step.update(Content(page.step))
        lines = [Static(Content(clean(line.text)), classes=line.tone) for line in page.lines]
        for line, widget in zip(page.lines, lines, strict=True):
            widget.styles.padding = (0, 0, 0, line.indent)
        async with self.batch():
            await self._text.remove_children()
            await self._options.remove_children()
            await self._text.mount_all(lines)
            await self._options.mount_all(self._option_widgets())
            self._box.display, self._options.display = page.typed is not None, bool(page.options)
            self._box.load_text(page.typed or "")
            self._box.move_cursor(self._box.document.end)
            self._draw_options()
        self._sheet.scroll_home(animate=False, immediate=True)
        # Whether the text fits is known only once it is laid out.
        laid_out = asyncio.Event()
        if self.call_after_refresh(laid_out.set):
            await laid_out.wait()
        self._draw_keys()

    async def ask(self, page: StudyPage, has_passed: Callable[[], bool] = lambda: False) -> Reply | None:
        """None once `has_passed` holds, which is asked twice a second."""
        await self.show(page)
        try:
            while True:
                if page.typed is not None and self.keys.empty():
                    self.screen.set_focus(self._box)
                try:
                    key = await asyncio.wait_for(self.keys.get(), _LOOK_EVERY)
                except TimeoutError:
                    if has_passed():
                        return None
                    continue
                if (reply := self._take(key)) is not None:
                    return reply
        finally:
            if self.is_attached:
                self.screen.set_focus(None)

    @property
    def _has_more(self) -> bool:
        """The options come after the text, so nothing is agreed to that has not been on the screen."""
        return self._sheet.scroll_y < self._sheet.max_scroll_y - 1

    def _take(self, key: events.Key) -> Reply | None:
        page, sheet = self._page, self._sheet
        if key.key == "escape":
            return Back() if page.can_go_back else None
        if page.typed is not None:
            # What was typed before the box had the focus.
            self._box.insert(key.character or "" if key.is_printable else "")
            return self.typed if key.key == "enter" else None
        if key.key == "enter" and not self._has_more:
            return self._chosen
        if key.key in (*_PAGES, "enter"):
            rows = _PAGES.get(key.key, 1) * max(1, sheet.size.height - 2)
            sheet.scroll_relative(y=rows, animate=False, immediate=True)
        elif key.key in ("home", "end"):
            sheet.scroll_to(y=sheet.max_scroll_y * (key.key == "end"), animate=False, immediate=True)
        elif key.key in _MOVES:
            self._move(_MOVES[key.key])
        elif key.key in map(str, range(1, min(9, len(page.options)) + 1)) and not self._has_more:
            self._chosen = int(key.key) - 1
        elif {key.key, key.character} & set(keys_of("theme", self._keymap)):
            self.call_later(self.app.run_action, "switch_theme")
        self._draw_options()
        return None

    def _move(self, step: int) -> None:
        sheet, count = self._sheet, len(self._page.options)
        if self._has_more or (step < 0 and not self._chosen and sheet.scroll_y > 0):
            sheet.scroll_relative(y=step, animate=False, immediate=True)
        elif count:
            self._chosen = 0 if self._chosen is None else min(count - 1, max(0, self._chosen + step))

    def _option_widgets(self) -> list[Static | Horizontal]:
        if self._page.legend:
            return [Static(classes="scale"), Static(), Static(Content(clean(self._page.legend)))]
        return [
            Horizontal(Static(classes="number"), Static(classes="words"), classes="option")
            for _ in self._page.options
        ]

    def _draw_options(self) -> None:
        options = [(index == self._chosen, clean(words)) for index, words in enumerate(self._page.options)]
        for scale in self._options.query(".scale").results(Static):
            points = (
                Content.styled(f" [{words}] ", _CHOSEN) if on else Content.styled(f"  {words}  ", "on $panel")
                for on, words in options
            )
            scale.update(Content("  ").join(points))
        for index, row in enumerate(self._options.query(".option")):
            (is_chosen, words), (number, label) = options[index], row.query(Static)
            chip = (f" {index + 1 if index < 9 else ' '} ", _CHOSEN if is_chosen else "on $panel")
            number.update(Content.assemble("▌" if is_chosen else " ", chip))
            label.update(Content.styled(words, "bold $primary" if is_chosen else ""))
        self._draw_keys()

    def _draw_keys(self) -> None:
        page, count = self._page, len(self._page.options)
        keys = [("enter", "go on")] if page.typed is not None or self._chosen is not None else []
        if self._has_more and page.typed is None:
            keys = [("↓ space", "read on")]
        elif count > 1:
            keys.insert(0, (f"1–{min(9, count)} {'← →' if page.legend else '↑ ↓'}", "choose"))
        elif count and self._chosen is None:
            keys = [("1", "choose")]
        keys += [("esc", "back")] * page.can_go_back
        self._show_keys(keys + [(key_label("theme", self._keymap), "theme")] * (page.typed is None))
