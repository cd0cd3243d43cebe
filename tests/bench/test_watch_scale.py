"""The time from an event to the screen must follow what shows, and not the size of the session."""

import asyncio
import itertools
import statistics
import time

import pytest

from pairlab.record import events as ev
from pairlab.record.log import LOG_NAME
from pairlab_tui.follower import FRAME_SECONDS
from tests.support.timing import tell
from tests.tui.staging import StagedSession, watching

SIZE = 5000
ROUNDS = 30


class LoggedSession(StagedSession):
    """It keeps a log, so that the watch screen looks for findings meanwhile, as it does in a real run."""

    def __init__(self, folder, size):
        """A has rewritten `size` / 2 lines, which makes a diff of `size`, and there are as many messages."""
        self.folder = folder
        lines = [f"total_{number} = add(value, {number})\n" for number in range(SIZE // 2)]
        super().__init__(folder, files={"big.py": "".join(lines)})
        if size:
            rewritten = [line.replace("add", "plus") for line in lines[: size // 2]]
            self.write("A", "big.py", "".join(rewritten + lines[size // 2 :]))
        for number in range(size):
            self.say("AB"[number % 2], f"Message {number}, which is long enough to wrap in the chat.")

    def emit(self, event):
        seq = super().emit(event)
        with (self.folder / LOG_NAME).open("a") as log:
            log.write(f"{ev.to_json(self.events[-1])}\n")
        return seq


async def delay(viewer, word, panes):
    """The seconds until the terminal has been sent the word, and all of these panes hold it."""
    app, began, drawn = viewer.app, time.perf_counter(), asyncio.Future()

    def display(screen, update):
        if update and word in update.render_segments(app.console) and not drawn.done():
            now = time.perf_counter()
            if all(word in viewer.text(pane) for pane in panes):
                drawn.set_result(now - began)

    app._display = display
    await asyncio.wait([drawn], timeout=60)
    assert drawn.done(), f"{word} never showed:\n{viewer.text()}"
    await asyncio.sleep(FRAME_SECONDS)
    return drawn.result()


async def delays(folder, size):
    session, found = LoggedSession(folder, size), {"message": [], "command": []}
    async with watching(session, folder=folder) as viewer:
        await viewer.until(lambda: viewer.screen.frame.state.messages == size)
        for number in range(ROUNDS + 1):
            session.say("B", f"One more: said{number}x.")
            found["message"].append(await delay(viewer, f"said{number}x", ["team-chat"]))
            session.bash("B", f"ls ran{number}x", "big.py")
            found["command"].append(await delay(viewer, f"ran{number}x", ["B-steps"]))
        for pane, first in (("A-file", 1000), ("A-diff", 1020)):
            for number in range(ROUNDS + 1):
                line = first + 40 * number
                session.edit("A", "big.py", f"total_{line} =", f"made{line}x =")
                found.setdefault(f"edit in {pane}", []).append(await delay(viewer, f"made{line}x", [pane]))
            await viewer.pilot.press("1", "v")
    # The first round loads the lexer.
    return {kind: seconds[1:] for kind, seconds in found.items()}


def high(*groups):
    """The 95th percentile, in milliseconds."""
    return 1000 * statistics.quantiles(itertools.chain(*groups), n=20, method="inclusive")[-1]


@pytest.mark.bench
async def test_an_event_shows_as_soon_in_a_large_session_as_in_a_new_one(tmp_path):
    new, large = await delays(tmp_path / "new", 0), await delays(tmp_path / "large", SIZE)
    for kind in new:
        tell(f"one {kind} to the screen, 95th percentile", high(large[kind]), high(new[kind]), "ms")
    work = "from an event to the screen, 95th percentile"
    assert tell(work, high(*large.values()), high(*new.values()), "ms") <= 2
