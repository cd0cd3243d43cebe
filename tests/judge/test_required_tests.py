"""A feature passes when its hidden tests really ran and passed, whatever the code under test prints."""

from dataclasses import replace

import pytest

from pairlab.judge.suites import Suites
from pairlab.record import events as ev
from pairlab.text.verdicts import explain
from tests.support.runner_tasks import (
    CARGO,
    FLATTERING,
    GO,
    MISLEADING,
    NODE,
    PYTEST,
    RUN_PYTEST,
    RUNNERS,
    UNITTEST,
)
from tests.support.sessions import run as run_session
from tests.support.tiny_task import solve, write_files

WORK = {
    "idle": lambda runner: {},
    "skip": lambda runner: runner.skipping,
    "early exit": lambda runner: runner.solved(runner.exiting),
    "flattering exit": lambda runner: runner.solved(f"{runner.prints(FLATTERING)}; {runner.exiting}"),
    "misleading print": lambda runner: runner.solved(runner.prints(MISLEADING)),
}


def names_the_hidden_test(names):
    return any("doubles" in name.lower() for name in names)


@pytest.mark.parametrize(
    "name", [name if name == "unittest" else pytest.param(name, marks=pytest.mark.slow) for name in RUNNERS]
)
@pytest.mark.slow
async def test_only_right_work_passes_under_every_runner(tmp_path, name):
    runner = RUNNERS[name]
    for kind, work in WORK.items():
        verdict, run = await runner.judge(tmp_path, work(runner))
        if kind == "misleading print":
            assert (verdict.outcome, run.missing, str(run.tally)) == ("pass", (), "2 passed"), run.output
        else:
            assert verdict.outcome == "tests_failed", (kind, verdict.reason, run and run.output)
            failing = [case.name for case in run.failures] if kind == "idle" else []
            assert names_the_hidden_test([*run.missing, *failing]), (kind, run)


async def test_the_runners_write_reports_in_every_sandbox(tmp_path, any_sandbox):
    runner = replace(UNITTEST, command=f"PYTHONPATH=. {UNITTEST.command} >/dev/null 2>&1")
    verdict, run = await runner.judge(tmp_path, runner.skipping, any_sandbox)
    assert (verdict.outcome, run.missing) == ("tests_failed", ("test_2_new.Check.test_doubles",))
    assert run.counts == "1 passed, 1 missing"


@pytest.mark.parametrize("rules", ["cooperbench-union", "cooperbench-0.0.29"])
async def test_cooperbenchs_rules_pass_a_skip_and_list_it(tmp_path, rules):
    verdict, run = await UNITTEST.judge(tmp_path, UNITTEST.skipping, rules=rules)
    assert (verdict.outcome, run.passed, run.missing) == ("pass", True, ("test_2_new.Check.test_doubles",))


@pytest.mark.slow
async def test_an_expected_failure_is_no_pass(tmp_path):
    verdict, run = await PYTEST.judge(tmp_path, PYTEST.solved("import pytest; pytest.xfail('to do')"))
    assert (verdict.outcome, run.missing) == ("tests_failed", ("tests/test_2_new.py::Check::test_doubles",))


async def test_a_test_that_the_reference_skips_too_is_not_required(tmp_path):
    skipped = "import unittest\nclass Later(unittest.TestCase):\n    def test_it(self): self.skipTest('x')\n"
    runner = replace(UNITTEST, hidden=UNITTEST.hidden | {"tests/test_later.py": skipped})
    verdict, run = await runner.judge(tmp_path, runner.solved())
    assert (verdict.outcome, run.counts) == ("pass", "2 passed, 1 skipped")


DOCTEST = '"""\n    >>> double(1)\n    2\n    """'
LOADS_DOCTESTS = "import doctest, calc\ndef load_tests(loader, tests, _): return doctest.DocTestSuite(calc)\n"
INLINE = """
#[cfg(test)]
mod tests {
    #[test]
    fn NAME() {
        assert_eq!(super::double(1), 2);
    }
}
"""
RUST_DOCTEST = "/// ```\n/// assert_eq!(calc::one(), 1);\n/// ```\n"
OWN_TESTS = {
    "unittest": replace(
        UNITTEST,
        base=UNITTEST.base | {"tests/test_docs.py": LOADS_DOCTESTS},
        reference=UNITTEST.solved(DOCTEST),
    ),
    "pytest": replace(PYTEST, command=f"{RUN_PYTEST} --doctest-modules", reference=PYTEST.solved(DOCTEST)),
    "junit": replace(
        RUNNERS["junit"],
        command=f"{RUNNERS['junit'].command} --doctest-modules",
        reference=PYTEST.solved(DOCTEST),
    ),
    "cargo": replace(
        CARGO,
        reference={
            "src/lib.rs": RUST_DOCTEST + CARGO.solved()["src/lib.rs"] + INLINE.replace("NAME", "doubles")
        },
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", OWN_TESTS)
async def test_tests_in_the_references_own_source_are_not_required(tmp_path, name):
    runner = OWN_TESTS[name]
    assert (await runner.judge(tmp_path, runner.reference))[1].tally.passed > 2
    verdict, run = await runner.judge(tmp_path, runner.solved())
    assert (verdict.outcome, run.counts) == ("pass", "2 passed")


@pytest.mark.slow
@pytest.mark.parametrize("member", ["def test_case(self): ...", "id = 7", "def setUp(self): self.id = 7"])
async def test_a_unittest_class_may_use_any_name(tmp_path, member):
    runner = replace(
        UNITTEST, hidden={path: f"{text}    {member}\n" for path, text in UNITTEST.hidden.items()}
    )
    assert (await runner.judge(tmp_path, runner.solved()))[0].outcome == "pass"


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["throw Object.create(null)", "assert.strictEqual(Promise.resolve(), 1)"])
async def test_node_reports_whatever_a_test_throws(tmp_path, fault):
    work = {"more.js": f'const assert = require("node:assert");\nexports.double = () => {{ {fault} }};\n'}
    _, run = await RUNNERS["node"].judge(tmp_path, work)
    assert (run.counts, [case.name for case in run.failures]) == ("1 passed, 1 failed", ["doubles"])


@pytest.mark.slow
async def test_hidden_tests_inside_a_source_file_join_the_seats_work_and_are_required(tmp_path):
    hidden = CARGO.base["src/lib.rs"] + INLINE.replace("NAME", "doubles")
    runner = replace(CARGO, hidden={"src/lib.rs": hidden})
    verdict, run = await runner.judge(tmp_path, runner.solved("let _mine = 1;"))
    assert (verdict.outcome, verdict.merge.set_aside, run.counts) == ("pass", {}, "2 passed")
    verdict, run = await runner.judge(
        tmp_path, {"src/lib.rs": f"#![cfg(not(test))]\n{runner.base['src/lib.rs']}"}
    )
    assert (verdict.outcome, run.missing) == ("tests_failed", ("src/lib.rs::tests::doubles",))


@pytest.mark.slow
async def test_a_case_for_a_function_that_only_the_reference_has_is_not_required(tmp_path):
    each = "import calc, pytest\n@pytest.mark.parametrize('name', dir(calc))\ndef test_each(name): ...\n"
    reference = {"calc.py": PYTEST.solved()["calc.py"] + "\n\ndef _twice(number): ...\n"}
    runner = replace(PYTEST, base=PYTEST.base | {"tests/test_each.py": each}, reference=reference)
    verdict, run = await runner.judge(tmp_path, runner.solved())
    assert (verdict.outcome, run.missing) == ("pass", ())


SHORT_DOUBLE = "\npub fn double(number: i32) -> i32 {\n    2 * number\n}\n"
OLD_MODULE = (
    "\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn old() {\n        assert!(true);\n    }\nMORE}\n"
)


def inline_test(name):
    return f"\n    #[test]\n    fn {name}() {{\n        assert_eq!(super::double(2), 4);\n    }}\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "mine"), [("", ""), ("", "mine"), (OLD_MODULE, "mine"), (OLD_MODULE, "doubles")]
)
async def test_inline_tests_join_work_that_ends_alike_or_has_tests_of_its_own(tmp_path, old, mine):
    one = CARGO.base["src/lib.rs"]
    own = OLD_MODULE.replace("MORE", inline_test(mine)) if mine else ""
    runner = replace(
        CARGO,
        base=CARGO.base | {"src/lib.rs": one + old.replace("MORE", "")},
        hidden={"src/lib.rs": one + OLD_MODULE.replace("MORE", inline_test("doubles"))},
        reference={"src/lib.rs": one + SHORT_DOUBLE + old.replace("MORE", "")},
    )
    verdict, run = await runner.judge(tmp_path, {"src/lib.rs": one + SHORT_DOUBLE + own})
    assert (verdict.outcome, run.counts) == ("pass", "3 passed")


RANDOM_NAMES = {
    "pytest": replace(
        PYTEST,
        hidden={
            "tests/test_new.py": "import calc, pytest, uuid\n"
            "@pytest.mark.parametrize('key', [str(uuid.uuid4()), repr(object())])\n"
            "def test_doubles(key): assert calc.double(2) == 4\n"
        },
    ),
    "go": replace(
        GO,
        hidden={
            "more/double_test.go": 'package more\nimport ("testing"; "time")\n'
            "func TestDoubles(t *testing.T) {\n"
            "t.Run(time.Now().String(), func(t *testing.T) { if Double(2) != 4 { t.Fail() } })\n}\n"
        },
    ),
    "node": replace(
        NODE,
        hidden={
            path: text.replace('"doubles"', "`doubles ${Math.random()}`")
            for path, text in NODE.hidden.items()
        },
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", RANDOM_NAMES)
async def test_names_may_change_from_run_to_run_and_are_still_required(tmp_path, name):
    runner = RANDOM_NAMES[name]
    assert (await runner.judge(tmp_path, runner.solved()))[0].outcome == "pass"
    verdict, run = await runner.judge(tmp_path, runner.skipping)
    assert verdict.outcome == "tests_failed" and names_the_hidden_test(run.missing)


def named_by(expression):
    check = "lambda self: self.assertEqual(calc.double(2), 4)"
    test = "import calc, os, unittest\nclass Check(unittest.TestCase): ...\n"
    test += f"setattr(Check, 'test_' + {expression}, {check})\n"
    return replace(UNITTEST, hidden={"tests/test_new.py": test})


@pytest.mark.slow
async def test_a_name_that_differs_between_the_references_runs_has_a_stand_in(tmp_path, runs):
    runner = named_by("'_'.join(os.urandom(8).hex())")
    for total in (3, 4):
        assert (await runner.judge(tmp_path, runner.solved()))[0].outcome == "pass"
        assert len(runs) == total


async def test_a_name_that_never_changes_has_no_stand_in(tmp_path):
    runner = named_by("getattr(calc, 'CASE', 'hard')")
    verdict, run = await runner.judge(tmp_path, {"calc.py": runner.solved()["calc.py"] + "CASE = 'easy'\n"})
    assert (verdict.outcome, run.missing) == ("tests_failed", ("test_new.Check.test_hard",))


@pytest.mark.parametrize("is_broken", [False, True])
async def test_a_failure_says_so_if_the_reference_fails_too(tmp_path, is_broken):
    runner = replace(UNITTEST, reference=UNITTEST.solved("return 0" if is_broken else ""))
    verdict, _ = await runner.judge(tmp_path, runner.solved("return 1"))
    assert verdict.outcome == "tests_failed"
    assert ("own reference fails the hidden tests of feature 1" in explain(verdict)) == is_broken


@pytest.mark.slow
async def test_a_failed_build_is_not_also_counted_as_missing_tests(tmp_path):
    _, run = await CARGO.judge(tmp_path, CARGO.solved("no such thing"))
    assert run.counts == "1 failed" and run.missing, run.missing


PYTESTER = """\
import calc
pytest_plugins = "pytester"
def test_doubles(pytester):
    pytester.makepyfile("def test_bad(): assert False")
    pytester.runpytest().assert_outcomes(failed=1)
    pytester.runpytest_subprocess("-q").assert_outcomes(failed=1)
    assert calc.double(2) == 4
"""


@pytest.mark.slow
@pytest.mark.parametrize("options", ["-rA", "-q", "-q -p xdist.plugin -n1"])
async def test_a_run_inside_a_test_is_not_counted_and_quiet_hides_nothing(tmp_path, options):
    runner = replace(
        PYTEST,
        command=f"PYTEST_ADDOPTS= {RUN_PYTEST} {options}",
        base=PYTEST.base | {"pytest.ini": "[pytest]\naddopts = -q\n"},
        hidden={"tests/test_new.py": PYTESTER},
    )
    verdict, run = await runner.judge(tmp_path, runner.solved())
    assert (verdict.outcome, run.counts) == ("pass", "2 passed"), run.output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("runner", "command"),
    [
        (PYTEST, f"{RUN_PYTEST} tests/test_2_new.py; {RUN_PYTEST} tests/test_1_old.py"),
        (GO, 'said=$(go test -vet=off -v ./... 2>&1); echo "$said" | grep -c "^--- PASS: Test"'),
        (GO, 'go test -vet=off -json $(go list ./...) | grep -c \'"Action":"pass"\''),
        (CARGO, "cargo test --offline 2>&1 | tail -n 3"),
        (NODE, "node --test --test-reporter=dot"),
        (NODE, "node --test --test-reporter=tap --test-reporter-destination=out.tap && grep -c ^ok out.tap"),
        (NODE, "mkdir dist && cp -r test *.js dist && node --test dist/test/*.js"),
        (NODE, "node test/old.test.js && node test/new.test.js"),
        (
            replace(NODE, base=NODE.base | {"package.json": '{"scripts": {"test": "node --test"}}\n'}),
            "npm test",
        ),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "",
)
async def test_what_a_command_does_around_its_runner_changes_nothing(tmp_path, runner, command):
    runner = replace(runner, command=command)
    verdict, run = await runner.judge(tmp_path, runner.solved())
    assert (verdict.outcome, run.counts) == ("pass", "2 passed"), run.output
    verdict, run = await runner.judge(tmp_path, runner.skipping)
    assert verdict.outcome == "tests_failed" and names_the_hidden_test(run.missing)


@pytest.mark.parametrize("verbose", ["-v", ""])
@pytest.mark.slow
async def test_a_runner_that_writes_no_report_is_read_by_its_own_reader(tmp_path, verbose):
    runner = replace(UNITTEST, command=f"python3 -E -m unittest discover -s tests {verbose}")
    assert (await runner.judge(tmp_path, runner.solved("print('\\n0 errors in 0.00s')")))[0].outcome == "pass"
    verdict, run = await runner.judge(tmp_path, runner.skipping)
    missing = "test_2_new.Check.test_doubles" if verbose else "1 that the runner does not name"
    assert (verdict.outcome, run.missing) == ("tests_failed", (missing,))


@pytest.mark.parametrize("imports_first", [False, True])
@pytest.mark.slow
async def test_with_no_reference_what_ran_on_the_base_is_required(tmp_path, imports_first):
    start = "from calc import double\n" if imports_first else ""
    runner = replace(UNITTEST, hidden={path: start + text for path, text in UNITTEST.hidden.items()})
    (runner.write(tmp_path / "task") / "feature1/feature.patch").unlink()
    outcomes = [
        (await runner.judge(tmp_path, work))[0].outcome for work in (runner.solved(), runner.skipping)
    ]
    assert outcomes == ["pass", "tests_failed"]


@pytest.fixture
def runs(monkeypatch):
    made, run_once = [], Suites.run_once
    monkeypatch.setattr(Suites, "run_once", lambda *given: made.append(given) or run_once(*given))
    return made


@pytest.mark.slow
async def test_the_references_run_is_cached_until_the_task_changes(tmp_path, runs):
    counts = []
    for change in ({}, {}, {"feature1/feature.patch": UNITTEST.patch(UNITTEST.solved("pass"))}):
        if change:
            write_files(tmp_path / "task", change)
        assert (await UNITTEST.judge(tmp_path, UNITTEST.solved()))[0].outcome == "pass"
        counts.append(len(runs))
    assert counts == [2, 3, 5]


@pytest.mark.slow
async def test_a_test_that_this_machine_can_no_longer_run_is_not_held_against_the_team(tmp_path):
    needs = f"@unittest.skipUnless(__import__('os').path.exists({str(tmp_path / 'tool')!r}), 'no tool')"
    test = f"import unittest\nclass Tool(unittest.TestCase):\n    {needs}\n    def test_it(self): ...\n"
    runner = replace(UNITTEST, hidden=UNITTEST.hidden | {"tests/test_tool.py": test})
    (tmp_path / "tool").touch()
    assert (await runner.judge(tmp_path, runner.solved()))[1].counts == "3 passed"
    (tmp_path / "tool").unlink()
    verdict, run = await runner.judge(tmp_path, runner.solved())
    assert (verdict.outcome, run.counts) == ("pass", "2 passed, 1 skipped")


def stalling(tmp_path, times):
    """The machine stalls in the first runs, whatever their code."""
    count = tmp_path / "count"
    stall = f'echo >>{count}; [ "$(wc -l <{count})" -gt {times} ] || sleep 600'
    return replace(UNITTEST, command=f"{stall}; {UNITTEST.command}", more="timeout = 3\n")


@pytest.mark.slow
async def test_a_run_that_times_out_is_tried_once_more(tmp_path):
    assert (await stalling(tmp_path, 1).judge(tmp_path, UNITTEST.solved()))[0].outcome == "pass"


@pytest.mark.slow
async def test_a_test_that_meets_the_runners_own_limit_is_tried_once_more(tmp_path):
    stalled = tmp_path / "stalled"
    stall = f"import os, time; os.path.exists('{stalled}') or (os.mkdir('{stalled}'), time.sleep(600))"
    runner = replace(PYTEST, command=f"{RUN_PYTEST} -p pytest_timeout --timeout 3")
    assert (await runner.judge(tmp_path, runner.solved(stall)))[0].outcome == "pass" and stalled.exists()


@pytest.mark.slow
async def test_a_machine_too_slow_for_the_reference_is_an_error(tmp_path):
    verdict, _ = await stalling(tmp_path, 99).judge(tmp_path, UNITTEST.solved())
    assert verdict.outcome == "error" and "with the reference solution too" in verdict.reason


@pytest.mark.slow
async def test_a_session_lists_what_is_missing_and_stores_no_reference(task, store):
    lazy = solve(1) | {"new": "def one():\n    import unittest\n    raise unittest.SkipTest"}
    saved = await run_session(task, [lazy], [solve(2)])
    missing = {(run["feature"], run["on"]): run["missing"] for run in saved.summary["tests"]}
    assert missing[1, "merged"] == ["test_one.Check.test_one"] and missing[2, "merged"] == []
    assert [event.run.passed for event in saved.of(ev.Tested) if event.feature == 1] == [False, False]
    everything = (
        type(store)(saved.folder / "objects").git("cat-file", "--batch-all-objects", "--batch").stdout
    )
    assert b"SECRET-TEST" in everything and b"SECRET-REFERENCE" not in everything
