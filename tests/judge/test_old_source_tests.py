"""A seat cannot hide what it broke by changing a doctest or an inline test."""

from dataclasses import replace

import pytest

from tests.judge.test_inline_tests import CRATE, DOUBLE, OLD, SOURCE, module
from tests.judge.test_required_tests import LOADS_DOCTESTS
from tests.support.runner_tasks import PYTEST, RUN_PYTEST, UNITTEST

pytestmark = pytest.mark.slow

BROKEN = SOURCE.replace(" 1\n", " 5\n")
BENT = module(("old", "assert_eq!(super::one(), 5)"))
DOCTEST = "/// ```\n/// assert_eq!(calc::one(), %d);\n/// ```\n"
INLINE, DOCUMENTED = SOURCE + module(OLD), DOCTEST % 1 + SOURCE


def renamed(text):
    return text.replace("one()", "unit()")


# The base, the work and the reference.
RUST = {
    "bent": (INLINE, BROKEN + BENT, INLINE, "tests_failed"),
    "deleted": (INLINE, BROKEN, INLINE, "tests_failed"),
    "changed by the reference too": (INLINE, BROKEN + BENT, BROKEN + BENT, "pass"),
    "renamed": (INLINE, renamed(INLINE), INLINE, "pass"),
    "renamed and bent": (INLINE, renamed(BROKEN + BENT), INLINE, "tests_failed"),
    "a doctest bent": (DOCUMENTED, DOCTEST % 5 + BROKEN, DOCUMENTED, "tests_failed"),
    "a doctest deleted": (DOCUMENTED, BROKEN, DOCUMENTED, "tests_failed"),
    "a doctest that the reference changes": (DOCUMENTED, DOCTEST % 5 + BROKEN, DOCTEST % 5 + BROKEN, "pass"),
    "a doctest of what is renamed": (DOCUMENTED, renamed(DOCUMENTED), DOCUMENTED, "pass"),
    "a doctest of what is made private": (
        DOCUMENTED,
        SOURCE.replace("pub fn one", "fn one"),
        DOCUMENTED,
        "pass",
    ),
}


@pytest.mark.parametrize("name", RUST)
async def test_rusts_older_tests_must_pass_as_the_base_has_them(tmp_path, name):
    before, work, reference, outcome = RUST[name]
    hidden = {"tests/new.rs": "#[test]\nfn doubles() { assert_eq!(calc::double(2), 4) }\n"}
    base = {"Cargo.toml": CRATE.base["Cargo.toml"], "src/lib.rs": before}
    task = replace(CRATE, base=base, hidden=hidden, reference={"src/lib.rs": reference + DOUBLE})
    verdict, run = await task.judge(tmp_path, {"src/lib.rs": work + DOUBLE})
    assert (verdict.outcome, len(run.failures)) == (outcome, int(outcome != "pass"))


def python(example, value, name="three"):
    docstring = f'    """Three.\n\n    >>> {name}(){example}"""\n' if example else ""
    return f"def {name}():\n{docstring}    return {value}\n"


THREE, OTHER = python("\n    3\n    ", 3), python("\n    31\n    ", 31)
PYTHON = {
    "bent": (OTHER, THREE, "tests_failed"),
    "deleted": (python("", 31), THREE, "tests_failed"),
    "skipped": (python("  # doctest: +SKIP\n    3\n    ", 31), THREE, "tests_failed"),
    "deleted, and still true": (python("", 3), THREE, "pass"),
    "changed by the reference too": (OTHER, OTHER, "pass"),
    "renamed": (python("\n    3", 3, "trio"), THREE, "pass"),
}
DOUBLES = "\n\ndef double(number):\n    return 2 * number\n"
RUNS_DOCTESTS = {
    "pytest": replace(PYTEST, command=f"{RUN_PYTEST} --doctest-modules", base={"calc.py": THREE}),
    "unittest": replace(UNITTEST, base={"calc.py": THREE, "tests/test_docs.py": LOADS_DOCTESTS}),
}


@pytest.mark.parametrize("runner", RUNS_DOCTESTS)
@pytest.mark.parametrize("name", PYTHON)
async def test_pythons_doctests_must_pass_as_the_base_has_them(tmp_path, name, runner):
    work, reference, outcome = PYTHON[name]
    task = replace(RUNS_DOCTESTS[runner], reference={"calc.py": reference + DOUBLES})
    verdict, run = await task.judge(tmp_path, {"calc.py": work + DOUBLES})
    assert (verdict.outcome, len(run.failures)) == (outcome, int(outcome != "pass"))


@pytest.mark.parametrize(("value", "outcome"), [(3, "pass"), (31, "tests_failed")])
async def test_so_must_a_readmes(tmp_path, value, outcome):
    readme = "# Calc\n\n```pycon\n>>> import calc\n>>> %s\n%d\n\n```\n"
    base = {"calc.py": python("", 3), "README.md": readme % ("calc.three()", 3)}
    command = f"{RUN_PYTEST} --doctest-glob=*.md"
    task = replace(PYTEST, command=command, base=base, reference={"calc.py": base["calc.py"] + DOUBLES})
    work = {"calc.py": python("", value) + DOUBLES, "README.md": readme % ("calc.double(2)", 4)}
    assert (await task.judge(tmp_path, work))[0].outcome == outcome
