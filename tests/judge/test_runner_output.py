"""Each reader is given the real output of its runner."""

import os
import subprocess
import sys

import pytest

from pairlab.judge.runners import read_report
from pairlab.record.verdict import Tally
from tests.support.tiny_task import write_files

PYTEST_SUITE = """
import pytest

@pytest.mark.parametrize("text", ["a b", "x - y", "PASSED"])
def test_good(text):
    print("99 passed")

class TestGroup:
    def test_bad(self):
        print("test_x.py::test_fake PASSED")
        assert 1 == 2, "the reason"

@pytest.fixture
def broken():
    yield
    raise RuntimeError("in teardown")

def test_torn(broken): ...

@pytest.mark.skip(reason="later")
def test_skipped(): ...
"""
UNITTEST_SUITE = '''
import unittest

class Suite(unittest.TestCase):
    def test_good(self):
        """Has a docstring."""
    def test_prints(self):
        print("noise", end="", flush=True)
    def test_bad(self):
        self.fail("the reason")
    def test_subtests(self):
        for number in range(3):
            with self.subTest(number=number):
                self.assertEqual(number, 0)
    @unittest.skip("later")
    def test_skipped(self): ...

class Unready(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        raise RuntimeError
    def test_never(self): ...
'''
PRINTS_RUNS = """
pytest_plugins = "pytester"

def test_runs(pytester):
    pytester.makepyfile("def test_bad(): assert False")
    for _ in range(2):
        pytester.runpytest("-v").assert_outcomes(failed=1)

def test_line():
    print("2 errors in 0.00s")
"""


def report(tmp_path, suite, *command):
    write_files(tmp_path, {"test_x.py": suite})
    variables = {
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PATH": os.environ["PATH"],
        "PYTEST_ADDOPTS": "-rfEpxX",
        "COLUMNS": "200",
    }
    done = subprocess.run(
        [sys.executable, "-m", *command], cwd=tmp_path, env=variables, stdout=-1, stderr=-2, text=True
    )
    return read_report(done.stdout)


@pytest.mark.parametrize(
    "options", [["-v"], ["-q"], ["-v", "--color=yes"], ["-v", "-p", "xdist.plugin", "-n1"]]
)
@pytest.mark.slow
def test_pytest_is_read_test_by_test(tmp_path, options):
    found = report(tmp_path, PYTEST_SUITE, "pytest", *options)
    assert found.tally == Tally(passed=4, failed=2, skipped=1)
    cases = {case.name.removeprefix("test_x.py::"): case for case in found.cases if case.status != "skipped"}
    assert {name: case.status for name, case in cases.items()} == {
        "test_good[a b]": "passed",
        "test_good[x - y]": "passed",
        "test_good[PASSED]": "passed",
        "TestGroup::test_bad": "failed",
        "test_torn": "error",
    }
    assert "assert 1 == 2" in cases["TestGroup::test_bad"].detail
    assert "in teardown" in cases["test_torn"].detail


def test_a_file_that_pytest_cannot_import_is_an_error_with_its_cause(tmp_path):
    (case,) = report(tmp_path, "import nowhere", "pytest", "-v").cases
    assert (case.name, case.status) == ("test_x.py", "error")
    assert "nowhere" in case.detail


@pytest.mark.parametrize("options", [["-v"], []])
def test_unittest_is_read_test_by_test(tmp_path, options):
    found = report(tmp_path, UNITTEST_SUITE, "unittest", *options)
    assert found.tally == Tally(passed=2, failed=3, skipped=1)
    expected = {"test_bad": "failed", "test_subtests": "failed", "setUpClass": "error"}
    if options:
        expected |= {"test_good": "passed", "test_prints": "passed", "test_skipped": "skipped"}
    assert {case.name.rpartition(".")[2]: case.status for case in found.cases} == expected
    assert any("the reason" in case.detail for case in found.cases)


@pytest.mark.parametrize("runner", ["pytest", "unittest"])
def test_no_tests_and_a_run_cut_short_count_nothing(tmp_path, runner):
    assert report(tmp_path, "", runner).tally.ran == 0
    quits = (
        "import os, unittest\nclass T(unittest.TestCase):\n def test_a(s): ...\n def test_b(s): os._exit(0)"
    )
    assert report(tmp_path, quits, runner, "-v") is None


@pytest.mark.slow
@pytest.mark.parametrize("options", [["-rA"], ["-rA", "-q"], ["-qq"], ["-rA", "-qq"]])
def test_what_a_test_prints_of_another_run_is_not_counted(tmp_path, options):
    assert report(tmp_path, PRINTS_RUNS, "pytest", *options).tally == Tally(passed=2)


def test_other_output_is_not_a_test_run():
    assert read_report("copied 3 files in 0.2s\n12 passed the gate\nok\n") is None
