"""The readers of go, cargo, node and Jest. The files in samples/runners are those runners' real output."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairlab.judge.runners import read_report, runners_of
from pairlab.record.verdict import Tally

SAMPLES = Path(__file__).parents[1] / "samples/runners"


def sample(name):
    return (SAMPLES / f"{name}.txt").read_text(encoding="utf-8")


def failures(report):
    return {case.name: case.detail for case in report.cases if case.status in ("failed", "error")}


@pytest.mark.parametrize(
    ("name", "tally", "failed"),
    [
        ("go-pass-cached", "4 passed", {}),
        ("go-failure", "3 passed, 1 failed", {"::TestAWorkerRetriesUntilAJobIsDead": "made 3 attempts"}),
        ("go-subtests", "4 passed, 1 failed", {"/bad_one": "queue_test.go:34: no"}),
        ("go-panic", "1 passed, 1 failed", {"::TestOnlyARunningJobCanFinish": "panic: boom"}),
        ("go-compile-error", "1 failed", {"[build failed]": "ErrBadDuration redeclared"}),
        ("go-all-skipped", "4 skipped", {}),
        ("go-zero-tests", "no tests ran", {}),
        ("go-zero-tests-empty-file", "no tests ran", {}),
        ("cargo-skip", "4 passed, 1 skipped", {}),
        ("cargo-failure", "4 passed, 1 failed", {"basics.rs::steps_run_from_left_to_right": "left: Ok([254"}),
        ("cargo-compile-error", "1 failed", {"raster [build failed]": "non-exhaustive patterns"}),
        ("cargo-zero-tests", "no tests ran", {}),
        (
            "node-tap",
            "4 passed, 2 failed, 2 skipped",
            {"stack › pops": "1 == 2", "bad.test.js": "SyntaxError"},
        ),
        (
            "node-spec",
            "4 passed, 2 failed, 2 skipped",
            {"stack › pops": "1 == 2", "bad.test.js": "SyntaxError"},
        ),
        ("node-compile-error", "1 failed", {"search.test.ts": "Unexpected token"}),
        ("node-zero-tests-empty-file", "no tests ran", {}),
        ("jest-verbose", "4 passed, 2 failed, 2 skipped", {"full › pops": "Expected: 2", "to run": "./gone"}),
        ("jest-plain", "4 passed, 2 failed, 2 skipped", {"full › pops": "Expected: 2", "to run": "./gone"}),
        ("jest-filtered", "1 skipped", {}),
        ("jest-none", "no tests ran", {}),
    ],
)
def test_tests_are_counted_and_each_failure_has_its_cause(name, tally, failed):
    report = read_report(sample(name))
    assert str(report.tally) == tally
    for (test, detail), (ending, cause) in zip(failures(report).items(), failed.items(), strict=True):
        assert test.endswith(ending) and cause in detail
    in_a_terminal = "".join(f"\x1b[32m{line}\x1b[0m\r\n" for line in sample(name).splitlines())
    assert read_report(in_a_terminal) == report


def test_go_without_v_counts_a_package_and_names_its_failures():
    report = read_report(
        "ok  \tx/a\t0.01s\tcoverage: 80.0% of statements\n"
        "--- FAIL: TestB (0.00s)\n    --- FAIL: TestB/inner (0.00s)\n        b_test.go:9: wrong\n"
        "FAIL\nFAIL\tx/b\t0.02s\nok  \tx/c\t0.01s [no tests to run]\n?   \tx/d\t[no test files]\nFAIL\n"
    )
    assert report.tally == Tally(passed=1, failed=1)
    assert failures(report) == {"x/b::TestB/inner": "b_test.go:9: wrong"}


def test_go_code_that_exits_before_its_tests_passes_none_of_them():
    assert read_report("ok  \tx/a\t0.001s\n", ["go"]).tally == Tally()


def test_go_gives_parallel_tests_their_own_words_and_a_crash_to_the_test_that_was_running():
    report = read_report(
        "=== RUN   TestA\n=== PAUSE TestA\n=== RUN   TestB\n=== CONT  TestA\n    a_test.go:3: of a\n"
        "--- FAIL: TestA (0.00s)\n=== NAME  TestB\npanic: test timed out after 1s\nFAIL\tx\t1.01s\nFAIL\n"
    )
    assert failures(report) == {"x::TestA": "a_test.go:3: of a", "x::TestB": "panic: test timed out after 1s"}


def test_a_go_package_that_fails_outside_its_tests_is_a_failed_case():
    report = read_report("panic: in init\n\ngoroutine 1 [running]:\nFAIL\tx\t0.01s\nFAIL\n")
    assert report.tally == Tally(failed=1) and "in init" in failures(report)["x"]


DOC_TESTS = """   Doc-tests raster

running 2 tests
test src/lib.rs - crop (line 3) ... ok
test src/lib.rs - flip (line 9) - compile fail ... FAILED

failures:

---- src/lib.rs - flip (line 9) stdout ----
Test compiled successfully, but it's marked `compile_fail`.

failures:
    src/lib.rs - flip (line 9)

test result: FAILED. 1 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.20s
"""
STARTED = "     Running tests/deep.rs (target/debug/deps/deep-1)\n\nrunning 1 test\n"


def test_cargo_adds_doc_tests_to_those_of_its_binaries():
    report = read_report(sample("cargo-skip") + DOC_TESTS)
    assert report.tally == Tally(passed=5, failed=1, skipped=1)
    assert list(failures(report)) == ["src/lib.rs - flip (line 9)"]


@pytest.mark.parametrize("after", ["error: test failed, to rerun pass `--test deep`\n", sample("cargo-skip")])
def test_a_cargo_binary_that_ends_early_is_a_failure_whatever_the_others_say(after):
    report = read_report(sample("cargo-skip") + STARTED + "fatal runtime error: stack overflow\n" + after)
    assert "stack overflow" in failures(report)["tests/deep.rs [ended early]"] and report.tally.failed == 1


def test_a_library_that_does_not_build_is_a_failure_only_under_a_test_command():
    output = "error[E0425]: no such name\nerror: could not compile `raster` (lib) due to 1 previous error\n"
    assert read_report(output) is None
    assert read_report(output, ["cargo"]).tally == Tally(failed=1)


@pytest.mark.parametrize(
    "output",
    [
        sample("go-pass-cached") + "=== RUN   TestThatHangs\n",
        sample("cargo-skip") + STARTED,
        sample("node-tap").partition("# tests")[0],
        sample("jest-verbose").partition("Test Suites")[0],
        "ok\nPASS\nFAIL\nok 1 - the list\nok  the server is up in 0.5s\n# tests 3\n# pass 3\n",
        "Tests: 3 passed, 3 total\nrunning 3 tests\n✔ installed (3ms)\nPASS the salt\n",
        "# example.com/spool\n./a.go:1:1: undefined: x\n",
        "".join(f"log.txt:7:{line}\n" for line in sample("cargo-skip").splitlines()),
    ],
)
def test_a_run_cut_short_and_ordinary_text_are_not_reports(output):
    assert read_report(output) is None


LINES = sorted({line for path in SAMPLES.iterdir() for line in sample(path.stem).splitlines()})
ENDINGS = ["", *(sample(name)[-250:] for name in ("go-failure", "cargo-skip", "node-tap", "jest-plain"))]


@given(st.lists(st.sampled_from(LINES), max_size=60), st.sampled_from(ENDINGS))
def test_lines_in_any_order_are_read_without_a_crash(lines, ending):
    report = read_report("\n".join([*lines, ending]), runners_of("make test", "other"))
    assert report is None or min(count for _, count in report.tally) >= 0
