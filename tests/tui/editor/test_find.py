"""Finding and replacing from the find bar."""

from tests.tui.editor.desk import opened

CODE = b"item = Item()\r\nitems.add(item)\nprint(item)"


async def test_find_counts_lights_and_wraps_around():
    async with opened(CODE) as desk:
        await desk.press("down", "ctrl+f", *"item")
        assert "3 of 5" in desk.rows()[-1]
        assert desk.rows()[-1].endswith("esc close")
        assert desk.get_style_at(7, 0).underline
        await desk.press("enter", "down", "enter")
        assert "1 of 5" in desk.rows()[-1]
        await desk.press("up", "escape", "x")
        assert desk.editor.content.endswith(b"print(x)")
        assert not desk.get_style_at(7, 0).underline
        await desk.press("ctrl+n")
        assert (desk.editor.cursor_line, desk.editor.selected_text) == (1, "item")


async def test_a_capital_or_whole_word_makes_case_matter():
    async with opened(CODE) as desk:
        await desk.press("ctrl+f", *"Item")
        assert "1 of 1" in desk.rows()[-1]
        await desk.press("ctrl+f", *"item", "alt+w")
        assert "of 3" in desk.rows()[-1]
        await desk.press("(")
        assert "no matches" in desk.rows()[-1]


async def test_replace_is_literal_and_all_is_one_undo_step():
    async with opened(CODE) as desk:
        await desk.press("ctrl+shift+right", "ctrl+f", "alt+w", "tab", *r"\1item", "enter")
        once = CODE.replace(b"item", rb"\1item", 1)
        assert desk.editor.content == once
        await desk.press("ctrl+l")
        assert desk.editor.content == once.replace(b"(item", rb"(\1item")
        assert "2 replaced" in desk.rows()[-1]
        assert desk.rows()[-1].endswith("whole word")
        await desk.press("escape", "ctrl+z")
        assert desk.editor.content == once


async def test_replace_all_does_nothing_until_the_replacement_shows():
    async with opened(CODE) as desk:
        await desk.press("ctrl+f", *"item", "ctrl+l", "ctrl+c", ["\x1b[2J"])
        assert desk.editor.content == CODE
        assert desk.pane.find_bar.needle.value == "item"
