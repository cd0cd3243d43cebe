"""How soon something shows, beside the least that Textual can do."""

import sys

import pytest

from tests.support.sessions import PAIRLAB, pairlab
from tests.support.timing import first_frame, medians, tell

BARE = """
from textual.app import App
from textual.widgets import TextArea

class Bare(App):
    def compose(self):
        yield from (TextArea.code_editor("ledger = 1") for _ in range(2))

Bare().run()
"""
WITH_LIBRARIES = f"""
import pydantic, typer

class Event(pydantic.BaseModel):
    seq: int

app = typer.Typer()

@app.command()
def show():
    exec({BARE!r}, {{}})

app()
"""
"""The same app behind the two other libraries that every command of pairlab loads."""
SPEC = "Feature 2:"
"""A frame counts once its panes hold the session. This is the title of seat B's spec."""


@pytest.mark.bench
def test_demo_and_replay_show_soon_after_a_bare_app_would(tmp_path, monkeypatch):
    # readline, which pytest loads, leaves 80 and 24 in these, and they override the terminal's own size.
    monkeypatch.setenv("COLUMNS", "160")
    monkeypatch.setenv("LINES", "45")
    assert pairlab("demo", "--out", tmp_path / "demo").returncode == 0
    demo, floor, replay, bare = medians(
        first_frame([*PAIRLAB, "demo"], SPEC),
        first_frame([sys.executable, "-c", WITH_LIBRARIES], "ledger"),
        first_frame([*PAIRLAB, "replay", tmp_path / "demo"], SPEC),
        first_frame([sys.executable, "-c", BARE], "ledger"),
        rounds=9,
    )
    tell("first frame of the bare app behind Typer and pydantic", floor, bare)
    assert max(tell("first frame of demo", demo, bare), tell("first frame of replay", replay, bare)) <= 1.5
