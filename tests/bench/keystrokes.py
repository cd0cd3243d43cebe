"""Times typing in click's core.py. It runs in a checkout of the first release too."""

import asyncio
import statistics
import sys
import time
from pathlib import Path

from textual import events

from pairlab_tui.widgets.editor import caught_up
from tests.support.sessions import tell
from tests.tui.play.seated import STAY, seated

CORE = "src/click/core.py"
KEYS = ["enter", *"result = self.get_params(ctx)[param.name]", "enter", *"format_help(ctx)"]


async def seconds_to_draw(person, key):
    """From the key's arrival at the app until the whole screen is drawn, with the work of every thread."""
    start = time.process_time()
    person.app.post_message(events.Key(key, key if len(key) == 1 else None))
    await caught_up(person.app)
    await caught_up(person.editor)
    await caught_up(person.screen)
    person.text()
    return time.process_time() - start


async def seconds_a_keystroke(task, has_aids):
    """The mean, in bursts of typing. With aids, a teammate's lines are marked and a file is alongside."""
    says = tell("I will change core.py: lines 600-640, lines 1200-1260, line 2000")
    async with seated(task, [says, STAY], size=(160, 45)) as person:
        await person.open("src/click/parser.py")
        await person.open(CORE)
        await person.until(lambda: person.editor.path == CORE)
        if has_aids:
            await person.until(lambda: person.screen.controls.navigation.is_indexed)
            person.press("alt+v")
            await person.until(lambda: person.editor.vocabulary)
        times, offers = [], 0
        for line in (612, 1250, 2000, 2600):
            person.editor.go_to(line, 999)
            await person.settles()
            for key in KEYS:
                times.append(await seconds_to_draw(person, key))
                offers += has_aids and bool(person.editor.offer)
            assert "format_help(ctx)" in person.text()
        assert not has_aids or (offers > 40 and any(person.editor.buffer.marks.claimed))
        return statistics.mean(times)


if __name__ == "__main__":
    print(asyncio.run(seconds_a_keystroke(Path(sys.argv[1]), has_aids=sys.argv[2] == "aids")))
