"""In click's core.py, a definition must cost about what a keystroke does, and the aids must add little."""

import os
import re
import statistics
import subprocess
import sys
from pathlib import Path

import pytest

from tests.bench import keystrokes
from tests.bench.keystrokes import CORE, seconds_to_draw
from tests.support import first_release
from tests.support.machine import dataset
from tests.support.timing import medians, tell
from tests.tui.play.seated import STAY, seated

KEYS = [*"net = round(x)", *["backspace"] * 14]


def put_click_in(folder):
    """Its files as task 2800 has them, without that task's packages."""
    recipe = (dataset() / "pallets_click_task/task2800/Dockerfile").read_text()
    clone, commit = Path(os.environ["PAIRLAB_REPOS"], "pallets/click"), re.search(r"[0-9a-f]{40}", recipe)[0]
    archive = subprocess.check_output(["git", "archive", commit], cwd=clone)
    subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)


@pytest.mark.bench
async def test_a_definition_costs_at_most_two_keystrokes(task, capsys):
    put_click_in(task / "repo")
    async with seated(task, [STAY], size=(160, 45)) as person:
        await person.open(CORE)
        await person.until(
            lambda: person.editor.path == CORE and person.screen.controls.navigation.is_indexed
        )
        editor, keys, definitions = person.editor, [], []
        calls = [
            (row + 1, call.start(1))
            for row, line in enumerate(editor.buffer.lines)
            if (call := re.search(r"self\.((?:get|format|make)_\w+)\(", line.text))
        ]
        for line, column in calls:
            editor.go_to(line, column)
            await person.settles()
            definitions.append(await seconds_to_draw(person, "f12"))
            assert person.editor.buffer.text(person.editor.cursor_line - 1).lstrip().startswith("def ")
        for line, _ in calls[::8]:
            editor.go_to(line, 999)
            for key in KEYS:
                # So that it pays for a frame, as a definition does. In a burst, three keys share one.
                await person.settles()
                keys.append(await seconds_to_draw(person, key))
    with capsys.disabled():
        milliseconds = (1000 * statistics.median(times) for times in (definitions, keys))
        ratio = tell(f"{len(calls)} definitions in core.py, against keystrokes", *milliseconds, "ms")
    assert ratio <= 2


@pytest.mark.bench
@pytest.mark.timeout(900)
def test_the_aids_add_at_most_half_to_the_first_releases_keystroke(task, tmp_path, capsys):
    put_click_in(task / "repo")
    earlier = first_release.check_out(tmp_path / "earlier")

    def typing_in(checkout, mode):
        command = [sys.executable, "-c", Path(keystrokes.__file__).read_text(), task, mode]
        variables = first_release.variables_for(checkout)
        return lambda: float(subprocess.check_output(command, cwd=checkout, env=variables))

    times = medians(typing_in(first_release.ROOT, "aids"), typing_in(earlier, "plain"), rounds=7)
    with capsys.disabled():
        milliseconds = (1000 * seconds for seconds in times)
        assert (
            tell("a keystroke in core.py with every aid, against the release's", *milliseconds, "ms") <= 1.5
        )
