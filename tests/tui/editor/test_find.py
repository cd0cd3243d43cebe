"""Finding and replacing from the find bar."""

from tests.tui.editor.harness import opened

CODE = b"item = Item()\r\nitems.add(item)\nprint(item)"


async def test_find_counts_lights_and_wraps_around():
    async with opened(CODE) as context:
        await context.press("down", "ctrl+f", *"item")
        assert "3 of 5" in context.rows()[-1]
        assert context.rows()[-1].endswith("esc close")
        assert context.get_style_at(7, 0).underline
        await context.press("enter", "down", "enter")
        assert "1 of 5" in context.rows()[-1]
        await context.press("up", "escape", "x")
        assert context.editor.content.endswith(b"print(x)")
        assert not context.get_style_at(7, 0).underline
        await context.press("ctrl+n")
        assert (context.editor.cursor_line, context.editor.selected_text) == (1, "item")


async def test_a_capital_or_whole_word_makes_case_matter():
    async with opened(CODE) as context:
        await context.press("ctrl+f", *"Item")
        assert "1 of 1" in context.rows()[-1]
        await context.press("ctrl+f", *"item", "alt+w")
        assert "of 3" in context.rows()[-1]
        await context.press("(")
        assert "no matches" in context.rows()[-1]


async def test_replace_is_literal_and_all_is_one_undo_step():
    async with opened(CODE) as context:
        await context.press("ctrl+shift+right", "ctrl+f", "alt+w", "tab", *r"\1item", "enter")
        once = CODE.replace(b"item", rb"\1item", 1)
        assert context.editor.content == once
        await context.press("ctrl+l")
        assert context.editor.content == once.replace(b"(item", rb"(\1item")
        assert "2 replaced" in context.rows()[-1]
        assert context.rows()[-1].endswith("whole word")
        await context.press("escape", "ctrl+z")
        assert context.editor.content == once


async def test_replace_all_does_nothing_until_the_replacement_shows():
    async with opened(CODE) as context:
        await context.press("ctrl+f", *"item", "ctrl+l", "ctrl+c", ["\x1b[2J"])
        assert context.editor.content == CODE
        assert context.pane.find_bar.needle.value == "item"
