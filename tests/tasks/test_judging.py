"""CooperBench's kinds of runner, from the task's folder to the verdict."""

import pytest

from pairlab.record import events as ev
from tests.support.cooperbench_dataset import APPLYING, commit_all, dockerfile
from tests.support.machine import require_program, require_sandbox
from tests.support.sessions import run, script
from tests.support.tiny_task import unified, write_files

PYTHON = """\
FILES=$(grep -oE '^\\+\\+\\+ b/.*' "/patches/$TEST_PATCH" | cut -c7-)
suite() {
    SAID=$(timeout 300 python3 -m unittest -v "$@" 2>&1)
    echo "$SAID"
}
suite $FILES
"""
# It searches what go test prints, which the judge must therefore leave in go's plain form.
GO = """\
NAMES=$(sed -n 's/^+func \\(Test[A-Za-z]*\\).*/\\1/p' "/patches/$TEST_PATCH" | paste -sd'|' -)
SAID=$(timeout 300 go test -v -run "^($NAMES)$" ./... 2>&1)
echo "$SAID"
echo "$SAID" | grep -q '^=== RUN'
"""


GO_SOURCE = "package shapes\n\nfunc One() int { return 0 }\n"
GO_TEST = 'package shapes\n\nimport "testing"\n\nfunc TestOne(t *testing.T) { if One() != 1 { t.Fail() } }\n'

pytestmark = pytest.mark.slow


async def check_verdicts(folder, sandbox):
    """Feature 1 passes with its reference. With no work it fails, and its failing test is named."""
    solved = await run(folder, "bot:careful", sandbox=sandbox)
    assert solved.summary["outcome"] == "pass"
    idle = await run(folder, script(folder, {"tool": "submit"}), sandbox=sandbox)
    assert idle.summary["outcome"] == "tests_failed"
    assert {tested.run.tally.failed for tested in idle.of(ev.Tested)} == {1}


async def test_a_runner_that_reads_the_patch_and_captures_its_tests_is_judged(clone, any_sandbox):
    folder = write_files(clone / "dataset/some_lib_task/task0", {"runner.sh": APPLYING + PYTHON})
    await check_verdicts(folder, any_sandbox)


async def test_a_runner_that_searches_what_go_test_prints_is_judged(clone, tmp_path):
    require_program("go")
    source = {"go.mod": "module shapes\n\ngo 1.21\n", "shapes.go": GO_SOURCE}
    # With an older test to build, the setup compiles the testing package once for every run.
    source["old_test.go"] = 'package shapes\n\nimport "testing"\n\nfunc TestOld(t *testing.T) {}\n'
    commit = commit_all(write_files(tmp_path / "clones/owner/shapes", source))
    files = {
        "Dockerfile": dockerfile(commit, "golang:1.22"),
        "runner.sh": APPLYING + GO,
        "feature1/feature.patch": unified("shapes.go", GO_SOURCE, GO_SOURCE.replace("0", "1")),
        "feature1/tests.patch": unified("shapes_test.go", None, GO_TEST),
    }
    await check_verdicts(
        write_files(clone / "dataset/some_lib_task/task0", files), require_sandbox("bubblewrap")
    )
