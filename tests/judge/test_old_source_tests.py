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


PRIVATE = INLINE.replace("pub fn one", "fn one")
HELPED = SOURCE + "#[cfg(test)]\nfn got() -> i32 { one() }\n" + module(("old", "assert_eq!(super::got(), 1)"))


TWO_HELPERS = "".join(
    f"pub struct {name};\nimpl {name} {{\n    #[cfg(test)]\n    fn got() -> i32 {{ {value} }}\n}}\n"
    for name, value in (("A", 1), ("B", 2))
) + module(("old", "assert_eq!(super::A::got(), 1)"))


def renamed(text):
    return text.replace("one()", "unit()")


def optional(text, value):
    """A change of shape, after which the base's test no longer builds."""
    text = text.replace("i32 {\n    1", f"Option<i32> {{\n    Some({value})")
    return text.replace("one(), 1)", f"one().map_or(0, |n| n), {value})")


# The base, the work and the reference.
RUST = {
    "bent": (INLINE, BROKEN + BENT, INLINE, "tests_failed"),
    "deleted": (INLINE, BROKEN, INLINE, "tests_failed"),
    "changed by the reference too": (INLINE, BROKEN + BENT, BROKEN + BENT, "pass"),
    "renamed": (PRIVATE, renamed(PRIVATE), PRIVATE, "pass"),
    "renamed and bent": (PRIVATE, renamed(BROKEN + BENT).replace("pub fn", "fn"), PRIVATE, "tests_failed"),
    "renamed and deleted": (PRIVATE, renamed(BROKEN).replace("pub fn", "fn"), PRIVATE, "tests_failed"),
    "renamed, though public": (INLINE, renamed(INLINE), INLINE, "tests_failed"),
    "reshaped": (PRIVATE, optional(PRIVATE, 1), PRIVATE, "pass"),
    "reshaped and bent": (PRIVATE, optional(PRIVATE, 5), PRIVATE, "tests_failed"),
    "a helper bent": (
        HELPED,
        HELPED.replace(" 1\n", " 5\n").replace("one() }", "one() - 4 }"),
        HELPED,
        "tests_failed",
    ),
    "two helpers of one name": (TWO_HELPERS, TWO_HELPERS, TWO_HELPERS, "pass"),
    "a doctest bent": (DOCUMENTED, DOCTEST % 5 + BROKEN, DOCUMENTED, "tests_failed"),
    "a doctest deleted": (DOCUMENTED, BROKEN, DOCUMENTED, "tests_failed"),
    "a doctest that the reference changes": (DOCUMENTED, DOCTEST % 5 + BROKEN, DOCTEST % 5 + BROKEN, "pass"),
    "a doctest of a public name that is gone": (DOCUMENTED, renamed(DOCUMENTED), DOCUMENTED, "tests_failed"),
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


@pytest.mark.parametrize(
    ("part", "outcome"),
    [(INLINE, "pass"), (BROKEN + module(OLD), "tests_failed"), (BROKEN + BENT, "tests_failed")],
)
async def test_inline_tests_that_move_to_a_new_file_still_count(tmp_path, part, outcome):
    hidden = {"tests/new.rs": "#[test]\nfn doubles() { assert_eq!(calc::double(2), 4) }\n"}
    base = {"Cargo.toml": CRATE.base["Cargo.toml"], "src/lib.rs": INLINE}
    task = replace(CRATE, base=base, hidden=hidden, reference={"src/lib.rs": DOUBLE + INLINE})
    work = {"src/lib.rs": f"mod part;\npub use part::*;\n{DOUBLE}", "src/part.rs": part}
    assert (await task.judge(tmp_path, work))[0].outcome == outcome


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
    "renamed, though public": (python("\n    3", 3, "trio"), THREE, "tests_failed"),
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


async def test_what_only_looks_like_a_doctest_may_change(tmp_path):
    def files(word):
        code = f'def say():\n    print(""">>> {word} the count""")\n'
        return {"calc.py": code + DOUBLES, "usage.txt": f">>> {word} the count\n"}

    check = "def test_usage():\n    assert len(open('usage.txt').readlines()) == 1\n"
    base = files("starting") | {"tests/test_usage.py": check}
    reference = {"calc.py": f"{base['calc.py']}# Done.\n"}
    task = replace(RUNS_DOCTESTS["pytest"], base=base, reference=reference)
    assert (await task.judge(tmp_path, files("beginning")))[0].outcome == "pass"


@pytest.mark.parametrize(("value", "outcome"), [(3, "pass"), (31, "tests_failed")])
async def test_a_doctest_follows_a_private_function_that_is_renamed(tmp_path, value, outcome):
    base = {"calc.py": THREE.replace("three", "_three")}
    task = replace(RUNS_DOCTESTS["pytest"], base=base, reference={"calc.py": base["calc.py"] + DOUBLES})
    work = {"calc.py": python(f"\n    {value}", value, "_trio") + DOUBLES}
    assert (await task.judge(tmp_path, work))[0].outcome == outcome


@pytest.mark.parametrize(
    ("work", "place"),
    [
        ({"calc.py": DOUBLES, "counts.py": OTHER}, "counts.py"),
        ({"calc.py": DOUBLES, "counts.py": python("", 31)}, "counts.py"),
        ({"calc.py": None, "calc/__init__.py": python("", 31) + DOUBLES}, "calc/__init__.py"),
    ],
)
async def test_a_doctest_follows_its_function_to_another_file(tmp_path, work, place):
    task = replace(RUNS_DOCTESTS["pytest"], reference={"calc.py": THREE + DOUBLES})
    verdict, run = await task.judge(tmp_path, work)
    assert (verdict.outcome, run.passes_with) == ("tests_failed", (place,))


@pytest.mark.parametrize(("value", "outcome"), [(3, "pass"), (31, "tests_failed")])
async def test_so_must_a_readmes(tmp_path, value, outcome):
    readme = "# Calc\n\n```pycon\n>>> import calc\n>>> %s\n%d\n\n```\n"
    base = {"calc.py": python("", 3), "README.md": readme % ("calc.three()", 3)}
    command = f"{RUN_PYTEST} --doctest-glob=*.md"
    task = replace(PYTEST, command=command, base=base, reference={"calc.py": base["calc.py"] + DOUBLES})
    work = {"calc.py": python("", value) + DOUBLES, "README.md": readme % ("calc.double(2)", 4)}
    assert (await task.judge(tmp_path, work))[0].outcome == outcome
