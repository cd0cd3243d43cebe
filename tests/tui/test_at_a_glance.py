"""What each seat is doing, code as it is written, Markdown, and the borders between panes."""

import pytest
from textual import events

from pairlab.record import events as ev
from pairlab.record.updates import Draft
from pairlab_tui.drawing.markdown import markdown_rows
from tests.tui.staging import SMALL, WIDE, StagedSession, watching

FENCED = "Use **this**:\n```python\ndef get(key):\n    if key:\n        return 1\n```\n- one"


def drafts(session, seat, tool, **fields):
    session.signal(Draft(seat=seat, audience=(seat,), tool=tool, **fields))


def styles_in(viewer, pane):
    widget = viewer.screen.query_one(f"#{pane}")
    rows = map(widget.render_line, range(widget.size.height))
    return {segment.text.strip(): segment.style for row in rows for segment in row}


@pytest.mark.parametrize("size", [WIDE, SMALL])
async def test_each_seat_has_a_line_with_its_feature_and_what_it_is_doing(tmp_path, size):
    session = StagedSession(tmp_path)
    async with watching(session, size) as viewer:
        await viewer.sees("Title A  thinking", "Title B  thinking", pane="Header")
        drafts(session, "A", "write", path="new.py", text="a\nb")
        session.act("B", "wait", {})
        await viewer.sees("Title A  writing new.py (2 lines)", "Title B  waiting for A", pane="Header")
        session.step("A")
        action = session.act("A", "bash", {"command": "make test"})
        await viewer.sees("Title A  running make test", pane="Header")
        session.emit(ev.Held(seat="A", action=action))
        session.emit(ev.TookOver(seat="B", seen_up_to=action))
        await viewer.sees("Title A  held: make test", "Title B  taken over", pane="Header")


@pytest.mark.slow
async def test_a_long_write_shows_its_tool_its_path_and_its_code_as_they_come(tmp_path):
    session = StagedSession(tmp_path)
    async with watching(session) as viewer:
        drafts(session, "A", "write")
        await viewer.sees("writing a file▍", pane="A-steps")
        drafts(session, "A", "write", path="new.py", text="def one():\n    ret")
        await viewer.sees("writing new.py (2 lines)▍", pane="A-steps")
        await viewer.sees("not saved new.py", "1 + def one():", "2 +     ret▍", pane="A-file")
        drafts(session, "A", "write", path="new.py", text="x = 1\n" * 99 + "last", skipped=400)
        await viewer.sees("500 + last▍", pane="A-file")
        session.step("A")
        session.write("A", "new.py", "done = 1\n")
        await viewer.sees("1 + done = 1", pane="A-file")
        assert "not saved" not in viewer.text()


async def test_a_small_screens_list_has_the_last_lines_of_a_long_write(tmp_path):
    session = StagedSession(tmp_path)
    async with watching(session, SMALL) as viewer:
        drafts(session, "A", "write", path="new.py", text="def one():\n    ret")
        await viewer.sees("writing new.py", "def one():", "    ret▍", pane="team-all")


async def test_steps_that_all_fit_have_no_scroll_bar(tmp_path):
    session = StagedSession(tmp_path)
    session.step("A")
    session.view("A", "store.py")
    async with watching(session) as viewer:
        await viewer.sees("view store.py", pane="A-steps")
        assert "┃" not in viewer.text("A-steps")


async def test_an_edit_is_written_in_its_place_and_a_retry_takes_it_back(tmp_path):
    session = StagedSession(tmp_path)
    session.view("A", "store.py")
    async with watching(session) as viewer:
        drafts(session, "A", "edit", path="store.py", old="return 30", text="return 'thi")
        await viewer.sees(
            "def method_30", "96 -         return 30", "96 +         return 'thi▍", pane="A-file"
        )
        session.emit(ev.Notice(seat="A", text="Trying again"))
        await viewer.sees("class Store", pane="A-file")
        assert "'thi" not in viewer.text()


async def test_a_seats_perspective_has_no_draft_of_its_partners(tmp_path):
    session = StagedSession(tmp_path)
    async with watching(session) as viewer:
        await viewer.press("p")
        drafts(session, "B", "write", path="of_b.py", text="secret")
        drafts(session, "A", "bash", text="make al")
        await viewer.sees("SEEN AS A", "writing a command", "make al▍")
        assert not any(word in viewer.text() for word in ("of_b", "secret", "Title B"))


@pytest.mark.parametrize("pane", ["team-chat", "team-all", "B-steps"])
async def test_a_fenced_block_keeps_its_indentation_and_is_highlighted(tmp_path, pane):
    session = StagedSession(tmp_path)
    if pane == "B-steps":
        session.step("B", text=FENCED)
    else:
        session.say("A", FENCED)
    async with watching(session) as viewer:
        viewer.screen.action_pick(*pane.split("-"))
        await viewer.sees("Use this:", "return 1", "• one", pane=pane)
        rows, styles = viewer.text(pane).split("\n"), styles_in(viewer, pane)
        columns = [
            row.index(word) for word in ("def get", "if key", "return 1") for row in rows if word in row
        ]
        assert [column - columns[0] for column in columns] == [0, 4, 8]
        assert styles["return"].color != styles["1"].color and styles["this"].bold
        assert "`" not in viewer.text(pane)


@pytest.mark.parametrize(
    "text",
    [
        "[bold red]x[/] [@click=app.quit]y[/] <b>z</b>",
        "[docs](https://example.com) <https://example.com>",
        "f(*args, **kwargs), g(a, **more), a*b*c and __init__",
    ],
)
def test_markup_links_and_the_stars_of_code_stay_as_they_were_written(text):
    [row] = markdown_rows(text, 80, 5)
    assert (row.plain, row.spans) == (text, [])


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("```no-such\n  \x1b]8;;x\x07a\n```", ["  ␛]8;;x␇a"]),
        ("```py\nif a:\n\tb", ["if a:", "    b"]),
        ("````md\n```\n# kept\n````\n# Gone", ["```", "# kept", "Gone"]),
        ("1. Do\n   ```py\n   if a:\n       b\n   ```", ["1. Do", "if a:", "    b"]),
        ("```\n    first(word, second, third)\n```", ["    first(word, ", "    ↪ second, third)"]),
        ("```py\n```", [""]),
    ],
)
def test_awkward_fences(text, rows):
    assert [row.plain for row in markdown_rows(text, 20, 9)] == rows


@pytest.mark.parametrize("seats", ["A", "AB", "ABC"])
async def test_a_change_is_on_the_screen_once(tmp_path, seats):
    session = StagedSession(tmp_path, seats)
    session.edit("A", "store.py", "return 0", "return 'zero'")
    async with watching(session) as viewer:
        await viewer.sees("'zero'")
        await viewer.settles()
        assert (viewer.text().count("'zero'"), viewer.text().count("model-a")) == (1, 1)


async def drag(viewer, start, end):
    for kind, (x, y) in ((events.MouseDown, start), (events.MouseMove, end), (events.MouseUp, end)):
        viewer.app.post_message(kind(None, x, y, 0, 0, 1, False, False, False))
        await viewer.settles()


async def test_borders_drag_as_far_as_leaves_every_pane_some_room(tmp_path):
    async with watching(StagedSession(tmp_path)) as viewer:
        chat, steps = (viewer.screen.query_one(name) for name in ("#team-chat", "#A-steps"))
        await viewer.settles()
        before, top = chat.region, steps.region.y
        await drag(viewer, (before.x, 10), (before.x - 15, 12))
        assert (chat.region.x, chat.region.right, steps.region.right) == (
            before.x - 15,
            before.right,
            before.x - 15,
        )
        await drag(viewer, (30, top - 1), (30, top - 7))
        assert steps.region.y == top - 6
        await drag(viewer, (chat.region.right, 10), (0, 10))
        assert chat.region.width == 28
        await viewer.click("Diff")
        await viewer.sees("No changes yet", pane="A-diff")
