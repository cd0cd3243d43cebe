"""A keystroke's cost must follow what shows, and not the size of the file."""

import statistics
import time

import pytest
from textual import events

from pairlab_tui.widgets.editor import caught_up
from tests.tui.editor.harness import opened

FUNCTION = '''def total_{0}(prices: list[float], rate: float = 0.{0}) -> float:
    """The sum of the prices.

    Tax is added at rate {0}.
    """
    if not prices:  # nothing to add
        raise ValueError(f"no prices for {{rate}} in {0}")
    return sum(price * (1 + rate) for price in prices)


'''
KEYS = [*"net = round(prices[0], 2)", "enter", *"print(net)", "backspace", "enter"]


def code(lines):
    return "".join(FUNCTION.format(number) for number in range(lines // 10)).encode()


async def seconds_to_draw(context, key):
    """From the key's arrival at the app until the whole screen is drawn."""
    start = time.process_time()
    context.app.post_message(events.Key(key, key if len(key) == 1 else None))
    await caught_up(context.app)
    await caught_up(context.editor)
    context.rows()
    return time.process_time() - start


async def seconds_a_keystroke(lines):
    """The mean near the end, the middle and the top."""
    means = []
    async with opened(code(lines), size=(160, 45)) as context:
        for line in (lines - 12, lines // 2 + 8, 18):
            context.editor.go_to(line, 4)
            await context.press()
            means.append(statistics.mean([await seconds_to_draw(context, key) for key in KEYS]))
            assert any("net = round(prices[0], 2)" in row for row in context.rows())
            assert "code.number" in context.editor.buffer.colours[line - 1]
    return means


async def seconds_to_open_at_the_end(lines):
    content, start = code(lines), time.process_time()
    async with opened(content, size=(160, 45)) as context:
        await seconds_to_draw(context, "ctrl+end")
        assert any(f"total_{lines // 10 - 1}(" in row for row in context.rows())
        return time.process_time() - start


@pytest.mark.bench
async def test_a_keystroke_costs_the_same_in_a_large_file(capsys):
    await seconds_a_keystroke(100)
    small, large = await seconds_a_keystroke(500), await seconds_a_keystroke(10_000)
    with capsys.disabled():
        for where, short, long in zip(("end", "middle", "top"), small, large, strict=True):
            print(
                f"\neditor: a keystroke near the {where} of 10,000 lines costs {long / short:.2f} times "
                f"one in 500 ({long * 1000:.1f} ms against {short * 1000:.1f} ms)",
                end="",
            )
    assert all(long / short <= 3 for short, long in zip(small, large, strict=True))


@pytest.mark.bench
async def test_a_large_file_opens_at_its_end_about_as_fast_as_a_small_one(capsys):
    await seconds_to_open_at_the_end(100)
    small, large = await seconds_to_open_at_the_end(500), await seconds_to_open_at_the_end(10_000)
    with capsys.disabled():
        print(
            f"\neditor: starting the app at the end of 10,000 lines costs {large / small:.2f} times "
            f"500 ({large * 1000:.0f} ms against {small * 1000:.0f} ms)"
        )
    assert large / small <= 3
