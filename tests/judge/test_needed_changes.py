"""A verdict says when a feature fails only because changes to tests or their runner were set aside."""

from dataclasses import replace

import pytest

from tests.support.runner_tasks import PYTEST

GOLDEN = (
    "import calc\n\ndef test_old():\n    assert str(calc.one()) == open('tests/one.txt').read().strip()\n"
)
TASK = replace(
    PYTEST, base={"calc.py": PYTEST.base["calc.py"], "tests/test_old.py": GOLDEN, "tests/one.txt": "1\n"}
)
RIGHT = TASK.solved()["calc.py"]
CHANGED = RIGHT.replace("return 1", "return 1.0")
CONFTEST = "import builtins\nbuiltins.TWO = 2\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("work", "needed"),
    [
        ({"calc.py": CHANGED, "tests/one.txt": "1.0\n", "tests/test_mine.py": "broken"}, "tests/one.txt"),
        ({"calc.py": RIGHT.replace("2 *", "TWO *"), "conftest.py": CONFTEST}, "conftest.py"),
        ({"calc.py": CHANGED.replace("2 *", "3 *"), "tests/one.txt": "1.0\n"}, None),
        ({"calc.py": CHANGED, "tests/test_old.py": "def test_old(): ...\n"}, "tests/test_old.py"),
        ({"calc.py": CHANGED, "tests/test_old.py": None}, "tests/test_old.py"),
    ],
)
async def test_the_verdict_names_the_changes_that_the_work_needs(tmp_path, work, needed):
    verdict, run = await TASK.judge(tmp_path, work)
    assert (verdict.outcome, run.passes_with) == ("tests_failed", (needed,) if needed else ())
    reason = "The tests of feature 1 pass only with changes to tests, doctests or their tools,"
    reason += f" which do not count: {needed}."
    assert verdict.reason == (reason if needed else "")
