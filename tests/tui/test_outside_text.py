"""Text from an agent, a task or a person stays text, wherever it is drawn."""

import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from pairlab.record import events as ev
from pairlab.record.fold import fold_all
from pairlab.record.settings import Call
from pairlab.record.updates import Delta, Draft
from pairlab.text.clean import clean, clean_line, last_lines, squeeze
from pairlab.text.events import describe
from pairlab_tui.widgets.story import EntryPane
from tests.tui.staging import SMALL, WIDE, StagedSession, watching

MARKUP = "[/x]a[i][@click=app.quit]"
CODES = "\x1b[31m\x1b[2J\x1b]0;title\x07\x9b1m\r\x08\u202e\u2066\t漢字👩\u200d💻\udc80"
AWKWARD = f"{MARKUP}{CODES}\0 {'w' * 3000}\nend"
PATH = f"{CODES}[b]a[i].py"


def is_harmless(text):
    return not any(
        unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in text
    ) and not any(
        unicodedata.bidirectional(character)
        in ("RLO", "LRO", "RLE", "LRE", "RLI", "LRI", "FSI", "PDI", "PDF")
        for character in text
    )


def awkward_session(folder):
    session = StagedSession(folder, files={PATH: "first\n"}, words=AWKWARD, sandbox="none")
    session.emit(ev.Notice(text=AWKWARD, level="warning"))
    session.emit(ev.Paused(at="", by=AWKWARD))
    session.emit(ev.Unpaused(at=""))
    session.emit(ev.ProtocolEvent(protocol=AWKWARD, label=AWKWARD, text=AWKWARD, data={MARKUP: AWKWARD}))
    session.step("A", AWKWARD, text=AWKWARD, malformed=AWKWARD, calls=(Call(tool=AWKWARD, raw=AWKWARD),))
    session.emit(ev.Compacted(seat="A", before=1, text=AWKWARD))
    session.result("A", session.act("A", AWKWARD, {f"{MARKUP}\x1b": [AWKWARD]}), AWKWARD, ok=False)
    for seat in "AB":
        # A NUL near the start would make the file binary.
        session.write(seat, PATH, f"{MARKUP}{CODES}{seat}\n{'w' * 9000}\0\n")
    session.bash("A", AWKWARD, AWKWARD)
    session.say("A", AWKWARD)
    session.test(1, "alone", [AWKWARD], AWKWARD)
    session.act("B", "bash", {"command": AWKWARD})
    for seat, channel in (("A", "reasoning"), ("B", "output")):
        session.signal(Delta(seat=seat, channel=channel, text=f"{AWKWARD} {MARKUP}{CODES}"))
    session.signal(Draft(seat="A", tool=AWKWARD, path=AWKWARD, text=AWKWARD))
    return session


def check(viewer):
    for row in viewer.text().split("\n"):
        assert is_harmless(row), ascii(row)
        assert cell_len(row) == viewer.app.size.width, row
    for pane in viewer.app.screen.query("Pane"):
        if pane.display:
            rows = [pane.render_line(y).text for y in range(pane.size.height)]
            assert all(row[-1] in "╮│┃╯" and cell_len(row) == pane.size.width for row in rows), rows


@pytest.mark.parametrize("size", [WIDE, SMALL])
@pytest.mark.slow
async def test_every_pane_and_title_shows_awkward_text_harmlessly(tmp_path, size):
    async with watching(awkward_session(tmp_path), size) as viewer:
        await viewer.sees("CONFLICT")
        for owner, views in (("A", "file diff spec steps"), ("B", "steps"), ("team", "chat all")):
            for view in views.split():
                viewer.screen.action_pick(owner, view)
                await viewer.settles()
                check(viewer)
                shown = viewer.text(f"{owner}-{view}")
                await viewer.press("home")
                check(viewer)
                assert "[/x]a[i]" in shown + viewer.text(f"{owner}-{view}"), (owner, view)


@pytest.mark.slow
async def test_every_overlay_shows_awkward_text_harmlessly(tmp_path):
    session = awkward_session(tmp_path)
    async with watching(session, SMALL) as viewer:
        await viewer.sees("CONFLICT")
        for position in range(len(fold_all(session.events).story)):
            viewer.screen.post_message(EntryPane.Opened(position))
            await viewer.sees("esc close", pane="sheet")
            await viewer.settles()
            check(viewer)
            viewer.app.screen.action_live()
            check(viewer)
            viewer.app.screen.close()
            await viewer.until(lambda: viewer.screen.is_active)
            await viewer.settles()
        await viewer.press("m")
        await viewer.sees("<<<<<<< A", MARKUP, pane="sheet")
        check(viewer)
        await viewer.press("escape")
        session.refusal = AWKWARD
        await viewer.press("P")
        await viewer.sees("Could not pause")
        check(viewer)
        session.judge("error", {"A": (PATH,)}, reason=AWKWARD)
        await viewer.sees("HARNESS ERROR", MARKUP, pane="sheet")
        for key in ("pagedown", "end", "escape"):
            await viewer.press(key)
            check(viewer)


def test_descriptions_are_single_harmless_lines(tmp_path):
    for entry in fold_all(awkward_session(tmp_path).events).story:
        line = str(describe(entry))
        assert is_harmless(line) and len(line) < 500


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.text(st.characters() | st.sampled_from(CODES + "\n\0\u2028")))
def test_any_text_is_made_harmless_and_keeps_its_lines(text):
    assert clean(text).count("\n") == text.count("\n")
    assert all(
        map(is_harmless, [*clean(text).split("\n"), clean_line(text), squeeze(text), *last_lines(text, 3)])
    )


def test_colour_codes_are_dropped_and_other_controls_are_shown():
    assert clean("\x1b[1;31mred\x1b[0m\x1b[2J\0\ta\r\n") == "red␛[2J␀    a\n"
