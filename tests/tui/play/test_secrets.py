"""The play screen shows nothing of a partner's spec, files, commands or reasoning, wherever one looks."""

import re

import pytest
from textual.screen import Screen

from pairlab.record.log import read_events
from pairlab_tui.keys import PALETTE_ACTIONS, PLAY_ACTIONS
from pairlab_tui.widgets.pane import Pane
from pairlab_tui.widgets.picker import Picker
from tests.support.sessions import WAIT, bash, tell
from tests.support.tiny_task import solve
from tests.tui.play.seated import SMALL, seated

PARTNER = [
    {**bash("echo SECRET-COMMAND; echo SECRET-OUTPUT | rev | rev"), "thought": "SECRET-REASONING"},
    {
        "tool": "write",
        "path": "SECRET-NAME.py",
        "content": "SECRET-FILE = 1\ndef one(): ...\ndef SECRET_SYMBOL(): one()",
    },
    {"tool": "write", "path": "tests/test_SECRET-ASIDE.py", "content": "\n"},
    solve(1, "'SECRET-CLASH'"),
    tell("All set; see shapes.py:2"),
    WAIT,
]
PLANTED = {"SPEC-2", "COMMAND", "OUTPUT", "REASONING", "NAME", "FILE", "ASIDE", "CLASH"}


def markers(text):
    return set(re.findall(r"SECRET[-_](SPEC-\d|[A-Z]+)", text))


def everything_on(screen: Screen):
    """What is drawn, and all that could be scrolled to."""
    rows = [strip.text for strip in screen._compositor.render_strips()]
    for pane in screen.query(Pane):
        blocks = pane.viewport.blocks
        rows += [row.plain for index in range(len(blocks)) for row in blocks[index].draw(400)]
    return "\n".join(rows)


@pytest.mark.slow
async def test_no_pane_overlay_or_palette_entry_shows_a_marker(task, monkeypatch):
    monkeypatch.setenv("VISUAL", "true")
    seen = []
    async with seated(task, PARTNER, size=SMALL, begin=False, reveal=("forecast",)) as person:

        async def look():
            await person.settles()
            seen.append(everything_on(person.app.screen))

        async def visit_every_entry():
            person.press("ctrl+p")
            await person.sees("Commands", "1 of")
            await look()
            entries = person.app.screen.dialog.items
            for entry in entries:
                if entry.label.plain == "quit":
                    continue
                person.app.call_later(entry.run)
                await look()
                if isinstance(picker := getattr(person.app.screen, "dialog", None), Picker):
                    person.press("ctrl+u")
                    person.paste("SECRET")
                    await person.until(lambda picker=picker: picker._listed_for == "SECRET")
                    await look()
                if person.hosted.state.paused:
                    person.go("p")
                    await person.until(lambda: person.screen.client.status.mode == "working")
                elif entry.label.plain == PLAY_ACTIONS["close_tab"].title:
                    await person.open()
            person.press("escape")
            return len(entries)

        await person.sees("enter  Start")
        await visit_every_entry()
        await person.begin()
        await person.sees("All set")
        await person.open("shapes.py:2")
        person.press("end", "ctrl+w", "1")
        await person.sees("CONFLICT")
        person.press("ctrl+end")
        for typed, offered in (("SECRET", []), ("tw", ["two"]), ("", ["three", "def"])):
            person.type(f"\n{typed}")
            person.press("ctrl+@")
            await look()
            assert set(person.editor.offer.names if person.editor.offer else ()) >= set(offered)
            person.press("ctrl+u")
        person.type("x.one")
        for keys, query, words in (
            (["f12"], "", "What one may be"),
            (["shift+f12"], "", "References to one"),
            (["alt+o"], "", "Outline"),
            (["ctrl+o"], "@e", "function  shapes.py:1"),
            (["ctrl+o"], "@SECRET", "Nothing matches"),
            (["ctrl+g", "slash", "tab"], "SECRET.|one", "shapes.py:1"),
        ):
            person.press(*keys)
            person.type(query)
            await person.sees(words)
            await look()
            person.press("escape")

        # All but the palette itself, the partner's diff, which is not revealed, two for protocols and
        # two for a take-over.
        assert await visit_every_entry() == len(PLAY_ACTIONS) + len(PALETTE_ACTIONS) - 6

        person.press("f2")
        await person.until(lambda: not person.me.unread)
        person.press("ctrl+q", "s", "y")
        await person.sees("Verdict")
        await look()
        await visit_every_entry()

    assert markers("\n".join(seen)) == {"SPEC-1"}
    assert markers(repr(read_events(person.saved.folder))) >= PLANTED - {"FILE"}
