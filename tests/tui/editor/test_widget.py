"""The editor as a person and the screen meet it."""

import pytest
from textual.events import MouseMove, Resize

from pairlab_tui.keys import EDITOR_ACTIONS, PALETTE_ACTIONS
from pairlab_tui.themes import PALETTES
from pairlab_tui.widgets.editor import CodeEditor
from tests.tui.editor.harness import opened

GUTTER = 7
NUMBERED = "".join(f"value_{number} = {number}\n" for number in range(1, 301)).encode()


async def test_a_burst_of_keys_lands_in_order():
    async with opened(b"") as context:
        await context.press(
            *"if a:", "enter", *"bx", "backspace", "enter", "c", "home", "home", "tab", "ctrl+f", "b"
        )
        assert context.editor.content == b"if a:\n    b\n        c"
        assert context.editor.selected_text == "b"
        assert {("edited", context.editor), ("moved", context.editor)} == set(context.heard)


@pytest.mark.parametrize("no_color", [False, True])
async def test_the_code_is_grey_under_no_color_alone(monkeypatch, no_color):
    monkeypatch.delenv("NO_COLOR", raising=False)
    if no_color:
        monkeypatch.setenv("NO_COLOR", "1")
    async with opened(NUMBERED) as context:
        await context.press("pagedown")
        styles = [cell.style for row in context._compositor.render_strips() for cell in row]
        inks = {style.color.get_truecolor() for style in styles if style.color}
        assert all(ink.red == ink.green == ink.blue for ink in inks) == no_color


async def test_a_paste_is_verbatim_and_one_undo_step():
    async with opened(b"    a\r\n") as context:
        await context.press("end", ["if b:\r\tc\r\n}"])
        assert context.editor.content == b"    aif b:\r\n\tc\r\n}\r\n"
        await context.press("ctrl+z")
        assert context.editor.content == b"    a\r\n"


async def test_copy_cut_and_paste_keep_stray_bytes_and_whole_lines():
    async with opened(b"\xc3\xa9\xff\nb\n") as context:
        await context.press("ctrl+x", "down", "ctrl+v", "up", "shift+end", "ctrl+c", "right", "ctrl+v")
        assert context.editor.content == b"b\n\xc3\xa9\xff\xc3\xa9\xff\n"
        assert context.app.clipboard == "é\ufffd"


async def test_a_character_that_does_not_fit_is_announced():
    async with opened(b"caf\xe9\r\n") as context:
        await context.press("é", "漢")
        assert context.editor.content == b"\xe9caf\xe9\r\n"
        assert ["漢" in notice.message for notice in context.app._notifications] == [True]
        assert context.editor.status == "line 1, spaces:4, CRLF, Latin-1"


async def test_controls_are_shown_harmlessly_and_saved_intact():
    content = "\x1b[31m[/]\x07\r\x0c\u2028\u202e\x9b.\n".encode()
    async with opened(content) as context:
        await context.press("end", "x", "ctrl+a", "ctrl+f")
        assert context.rows()[0][GUTTER:].startswith("␛[31m[/]␇␍␌\ufffd\ufffd\ufffd.x")
        assert context.editor.content == content.replace(b".", b".x")


async def test_the_cursor_and_the_mouse_agree_with_tabs_and_wide_characters():
    async with opened("\t漢字ab cd\nnext\n".encode(), "notes") as context:
        await context.press("right", "right", "right")
        assert context.get_style_at(GUTTER + 8, 0).bgcolor.name == PALETTES["dark"].text
        await context.pilot.mouse_down(context.editor, (GUTTER + 7, 0))
        await context.pilot._post_mouse_events([MouseMove], context.editor, (GUTTER + 2, 1), button=1)
        await context.pilot.mouse_up(context.editor, (GUTTER + 2, 1))
        assert (context.editor.selected_text, context.editor.selected_lines) == ("字ab cd\nne", (1, 2))
        await context.pilot.double_click(context.editor, (GUTTER + 11, 0))
        assert context.editor.selected_text == "cd"


async def test_a_long_line_scrolls_sideways_under_a_fixed_gutter():
    async with opened(("漢" * 100 + " end\n").encode()) as context:
        assert "›" in context.rows()[0]
        await context.press("end")
        assert context.rows()[0].startswith("    1  ")
        assert "漢 end" in context.rows()[0]


@pytest.mark.parametrize("theme", PALETTES)
async def test_keywords_and_the_matching_bracket_are_lit(theme):
    async with opened(b"def f(a, b):\n", theme=theme) as context:
        await context.press("end", "left")
        assert context.get_style_at(GUTTER, 0).color.name == PALETTES[theme].keyword
        assert [x for x in range(12) if context.get_style_at(GUTTER + x, 0).underline] == [5, 10]


async def test_the_gutter_marks_added_changed_and_deleted_lines():
    async with opened(b"a\nb\nc\nd\ne\nf\n") as context:

        def marks():
            return "".join(row[:1] or " " for row in context.rows()[:7])

        await context.press("end", "x", "down", "enter", "y", "down", "down", "ctrl+k")
        await context.until(lambda: marks() == "~ + -  ")
        await context.press(*["ctrl+z"] * 4)
        await context.until(lambda: marks().isspace())


async def test_a_reload_keeps_the_same_text_in_view_and_is_no_edit():
    editor = CodeEditor("code.py", NUMBERED, NUMBERED)
    editor.go_to(150, 3)
    async with opened(None, editor=editor) as context:
        before = [row[GUTTER:30].strip() for row in context.rows()]
        assert "value_150 = 150" in context.rows()[12]
        editor.reload(b"import os\n" * 40 + NUMBERED)
        await context.press()
        assert editor.cursor_line == 190
        assert [row[GUTTER:30].strip() for row in context.rows()] == before
        assert ("edited", editor) not in context.heard
        await context.press("ctrl+z")
        assert editor.content == NUMBERED
        editor.reload(b"")
        editor.go_to(99, 99)
        await context.press("x")
        assert context.rows()[0].split() == ["~", "1", "x"]


async def test_a_jump_in_a_hidden_editor_shows_when_it_does():
    async with opened(NUMBERED) as context:
        context.pane.display = False
        await context.press()
        context.editor.go_to(200)
        context.pane.display = True
        await context.until(lambda: "value_200 =" in context.rows()[12])


async def test_keys_can_be_remapped():
    async with opened(b"a\n") as context:
        context.app.set_keymap({"editor_duplicate_lines": "ctrl+b"})
        await context.press("ctrl+d", "ctrl+b")
        assert context.editor.content == b"a\na\n"


async def test_every_action_runs_and_the_edits_undo():
    async with opened(NUMBERED) as context:
        for action in PALETTE_ACTIONS:
            context.pane.perform(action.name)
        await context.press(
            "escape", *(action.keys.split(",")[0] for action in reversed(EDITOR_ACTIONS)), "escape"
        )
        assert context.editor.content != NUMBERED
        await context.press(*["ctrl+z"] * len(EDITOR_ACTIONS))
        assert context.editor.content == NUMBERED


def test_the_screens_keys_are_left_alone():
    taken = {key for action in EDITOR_ACTIONS for key in action.keys.split(",")}
    assert not taken & {
        *(f"f{digit}" for digit in range(1, 10)),
        *(f"ctrl+{letter}" for letter in "bgopqrst"),
    }


async def test_the_cursor_stays_in_view_when_the_terminal_shrinks():
    async with opened(b"line\n" * 60, size=(80, 40)) as context:
        await context.press(*["down"] * 30)
        # A screen may draw the editor at its new size before the editor hears of that size.
        context.editor.disable_messages(Resize)
        await context.pilot.resize_terminal(80, 12)
        await context.until(lambda: context.editor.size.height == 12)
        context.editor.redraw()
        context.editor.on_resize()
        await context.until(lambda: 30 in context.editor.rows_in_view)
