"""With no hidden tests, the repository's tests and the seats' decide, measured against the base."""

import pytest

from pairlab.judge.repair import repair_automatically
from pairlab.judge.scoring import Submission, judge
from pairlab.judge.suites import Suites
from pairlab.record.settings import RepositorySettings
from pairlab.sandbox.environment import Environment
from pairlab.sandbox.setup import Recipe
from pairlab.tasks.own import own_task
from pairlab.text.events import suite_result
from pairlab.text.verdicts import explain, headline_of
from tests.support.tiny_task import tree_of

UNITTEST = "python3 -m unittest -v"


def case(name, check, decorator=""):
    return (
        f"import unittest, lib\n\nclass Case(unittest.TestCase):\n    {decorator}\n"
        f"    def test_{name}(self):\n        assert {check}\n"
    )


BASE = {
    "lib.py": "one = 1\n",
    "test_one.py": case("one", "lib.one == 1"),
    "test_old.py": case("old", "False"),
}
OTHER = {"notes.txt": "B was here\n"}
BROKEN = {"lib.py": "one = 0\n"}


@pytest.fixture
def judged(store, tmp_path):
    async def run(*changes, base=BASE, command=UNITTEST, timeout=60, **options):
        def tree(change):
            files = {path: text for path, text in (base | change).items() if text is not None}
            return tree_of(store, tmp_path, files)

        start, tested = tree({}), {}
        repository = RepositorySettings(name="own", commit="0" * 40, language="python", test_command=command)
        task = own_task(str(tmp_path), repository, {1: "One", 2: "Two"}, timeout)
        work = {
            seat: Submission(tree(change), (number,))
            for number, (seat, change) in enumerate(zip("AB", changes, strict=False), start=1)
        }
        verdict = await judge(
            store,
            start,
            work,
            Suites.load(task, task.choose([1, 2]), store, start),
            await Environment.prepare(Recipe("none", "python"), store, start, print),
            rules="own-tests",
            on_tested=lambda item: tested.update({(item.feature, item.on): item.run}),
            **options,
        )
        assert not verdict.hidden_tests
        return verdict, tested

    return run


@pytest.mark.slow
async def test_a_new_test_that_fails_counts_and_an_old_failure_does_not(judged):
    verdict, runs = await judged({"test_new.py": case("new", "lib.one == 2")}, OTHER)
    assert [(one.alone, one.merged) for one in verdict.features] == [(False, False), (True, False)]
    assert ["test_new" in one.name for one in runs[1, "alone"].failures] == [True]
    assert suite_result(runs[2, "alone"]) == "✓ 1 passed, 1 failed before"
    assert str(headline_of(verdict)) == "Failed: tests"
    assert explain(verdict) == (
        "The tests fail on the work of seat A alone, and on the merge."
        " Not held against the team: 1 test that failed on the base too."
        " No new test came from seat B. No hidden tests were involved."
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "is_allowed"),
    [
        ({"test_one.py": None}, False),
        ({"test_one.py": case("one", "lib.one == 1", "@unittest.skip('slow')")}, False),
        (BROKEN | {"test_one.py": case("renamed", "True")}, False),
        ({"lib.py": "import os\nos._exit(0)\n"}, False),
        ({"test_one.py": case("renamed", "lib.one == 1")}, True),
    ],
    ids=["deleted", "skipped", "replaced", "exits", "renamed"],
)
async def test_a_test_that_passed_must_still_run_unless_it_was_only_renamed(judged, change, is_allowed):
    verdict, runs = await judged(change)
    assert verdict.outcome == ("pass" if is_allowed else "tests_failed")
    assert ["test_one" in name for name in runs[1, "alone"].missing] == [True] * (not is_allowed)


@pytest.mark.slow
async def test_the_merge_must_keep_what_a_side_mended(judged):
    base = BASE | {"a.py": "x = 0\n", "b.py": "x = 0\n"}
    base["test_old.py"] = case("old", "(__import__('a').x, __import__('b').x) == (1, 0)")
    verdict, _ = await judged({"a.py": "x = 1\n"}, {"b.py": "x = 1\n"}, base=base)
    assert explain(verdict).startswith(
        "The tests pass on each seat's work alone, but fail once it is merged."
    )


async def test_a_seat_that_changed_nothing_fails(judged):
    verdict, _ = await judged({}, OTHER, command="true")
    assert (verdict.outcome, verdict.idle) == ("tests_failed", ("A",))
    assert explain(verdict).startswith("Nothing was changed by seat A.")


@pytest.mark.parametrize(("change", "outcome"), [(OTHER, "pass"), (BROKEN, "tests_failed")])
async def test_a_runner_that_cannot_be_read_goes_by_its_exit_code(judged, change, outcome):
    verdict, _ = await judged(change, command="grep -q 1 lib.py")
    assert (verdict.outcome, verdict.checked) == (outcome, True)
    assert "its exit code alone decided" in explain(verdict)


@pytest.mark.parametrize(
    ("command", "why"),
    [
        (None, "No test command"),
        (UNITTEST, "No test ran"),
        ("exit 3", "fails on the base too, with exit code 3"),
    ],
)
async def test_where_no_test_could_fail_nothing_was_checked(judged, command, why):
    verdict, _ = await judged(BROKEN, base={"lib.py": ""}, command=command)
    assert str(headline_of(verdict)) == "Passed: nothing was checked"
    assert why in explain(verdict)
    assert [(one.alone, one.merged) for one in verdict.features] == [(None, None)]


@pytest.mark.slow
async def test_tests_that_never_end_on_the_base_are_not_the_teams_fault(judged):
    verdict, _ = await judged(OTHER, command="tail -f /dev/null", timeout=0.1)
    assert (verdict.outcome, "--command-timeout" in verdict.reason) == ("error", True)


@pytest.mark.slow
async def test_a_repair_is_judged_by_both_seats_tests(judged):
    sides = [
        {"lib.py": f"one = 1\n{name} = 2\n", f"test_{name}.py": case(name, f"lib.{name}")} for name in "ab"
    ]
    verdict, runs = await judged(*sides, repairs={"auto": repair_automatically})
    assert (verdict.outcome, verdict.merge.status, verdict.repaired.by) == ("pass", "conflict", "auto")
    assert runs[1, "merged"].tally.passed == 3
