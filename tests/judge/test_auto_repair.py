"""`--repair auto` in a verdict: it is checked by the repository's own tests, and by no hidden one."""

import pytest

from pairlab.judge import own_tests
from pairlab.judge.repair import broken_by_merge
from pairlab.judge.suite_command import SuiteCommand
from pairlab.record.verdict import Case, SuiteRun, Tally
from tests.judge.test_rules import ONE, TWO, ending_with, judged, results
from tests.support.tiny_task import write_files

OWN_TEST = """\
import unittest

import shapes


class Old(unittest.TestCase):
    def test_size(self):
        self.assertIn(getattr(shapes, "size", 0), {allowed})

    def test_that_always_failed(self):
        self.fail()
"""
SIZED = "size = 1\n"


def with_own_tests(task, allowed):
    """Of which the hidden tests know nothing."""
    manifest = (task / "task.toml").read_text()
    visible = 'visible_command = "python3 -m unittest -v tests.old"\ntimeout = 60'
    files = {"task.toml": manifest.replace("timeout = 60", visible)}
    return write_files(task, files | {"repo/tests/old.py": OWN_TEST.format(allowed=allowed)})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("allowed", "outcome", "obstacle"),
    [
        ((0, 2, 3, 5), "pass", ""),
        ((0, 2, 3, 6), "pass", ""),
        ((0, 2, 3), "conflict", "the repaired merge breaks tests.old.Old.test_size"),
    ],
    ids=["in seat order", "in the other order", "in neither"],
)
async def test_a_repair_must_keep_passing_what_passes_on_each_side(task, allowed, outcome, obstacle):
    patches = ending_with(f"{SIZED}size *= 3\n{ONE}"), ending_with(f"{SIZED}size += 1 + (size > 2)\n{TWO}")
    verdict = await judged(with_own_tests(task, allowed), "strict", *patches, repair=["auto"])
    (rescue,) = verdict.rescues
    assert (verdict.outcome, verdict.merge.status, rescue.obstacle) == (outcome, "conflict", obstacle)
    assert results(verdict) == [(True, True if outcome == "pass" else None)] * 2


@pytest.mark.slow
async def test_a_repair_that_fails_the_hidden_tests_is_not_made_again_in_another_way(task):
    patches = ending_with(ONE), ending_with(f"{TWO}globals().update(one=int)\n")
    verdict = await judged(task, "strict", *patches, repair=["auto"])
    assert (verdict.outcome, verdict.repaired.obstacle) == ("conflict", "feature 1 fails on it")


def run_of(exit_code, **statuses):
    cases = tuple(Case(name=name, status=status) for name, status in statuses.items())
    return SuiteRun(passed=not exit_code, exit_code=exit_code, cases=cases, tally=Tally(failed=exit_code))


def test_only_what_passed_on_every_side_can_be_broken():
    before = [run_of(0, a="passed", b="passed", c="passed"), run_of(1, a="passed", b="failed", c="passed")]
    assert broken_by_merge(run_of(1, a="failed", b="failed", c="skipped"), before) == ("a", "c")
    own = [run_of(1, old="failed", a="passed"), run_of(1, old="failed", b="passed")]
    assert broken_by_merge(run_of(2, old="failed", a="failed", b="passed"), own) == ("a",)
    assert broken_by_merge(run_of(1), [run_of(0)]) == ("the test command",)
    assert broken_by_merge(run_of(1), [run_of(1)]) == ()


def test_a_test_that_fails_on_its_own_side_counts_against_the_team_and_not_the_merge():
    base, side = run_of(0, old="passed"), run_of(1, old="passed", new="failed")
    assert broken_by_merge(side, [side, base]) == ()
    assert not own_tests.weigh(side, base, side, ()).passed


async def test_a_flaky_test_is_cleared_by_another_run_and_a_broken_one_is_not(monkeypatch):
    outcomes = ["ffff", "pfff", "fpff", "ffpp"]
    runs = [
        dict(zip("abcd", ("passed" if one == "p" else "failed" for one in row), strict=True))
        for row in outcomes
    ]
    left = iter([*runs[:3], runs[0], runs[3]])

    async def run(*_):
        return run_of(4, **next(left)), None

    monkeypatch.setattr(SuiteCommand, "run", run)
    tests = own_tests.OwnTests("test", (), 1)
    for _ in range(2):
        found = await tests.run_until_steady(None, "tree", lambda run: {case.name for case in run.failures})
    assert ([case.name for case in found.run.failures], tests.flaky) == (["c", "d"], {"a", "b"})
    assert (found.run.tally, list(left)) == (Tally(passed=2, failed=2), runs[3:])
