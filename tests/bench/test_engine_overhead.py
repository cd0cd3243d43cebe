"""What the engine adds to plain git and a plain sandbox."""

import asyncio
import shutil
import statistics
import time

import pytest

from pairlab.authoring.conflicts import reference_merges
from pairlab.config import cache_folder
from pairlab.record import events as ev
from pairlab.record.settings import Call
from pairlab.tasks.find import find_task
from pairlab.vcs.git import run_git
from tests.support.machine import require_sandbox
from tests.support.sessions import running, until
from tests.support.timing import medians
from tests.support.timing import tell as report
from tests.support.tiny_task import solve, write_files

pytestmark = [pytest.mark.bench, pytest.mark.usefixtures("tests_always_pass")]


async def test_a_step_costs_at_most_twice_the_bare_command_and_snapshot(task, tmp_path):
    write_files(task / "repo", {f"part{n // 25}/file{n}.py": f"value = {n}\n" * 100 for n in range(500)})
    async with running(task, "human", [solve(2)], sandbox=require_sandbox("bubblewrap")) as (hosted, _):
        await until(hosted, lambda state: state.seats["A"].status == "reading")
        context = hosted.runner._seats["A"].context
        context.set_status("ready")
        await until(hosted, lambda state: state.seats["B"].end)
        run_git("init", "-q", "--bare", str(tmp_path / "bare"))
        plain = {"GIT_DIR": str(tmp_path / "bare"), "GIT_WORK_TREE": str(context.sandbox.workspace)}
        await asyncio.sleep(1.1)
        ours, theirs = [], []
        for number in range(41):
            line = f"echo 'more = {number}' >> part3/file80.py"
            began = time.perf_counter()
            await context.call(Call(tool="bash", args={"command": line}))
            middle = time.perf_counter()
            await context.sandbox.run(line, timeout=60)
            run_git("add", "-A", variables=plain, cwd=context.sandbox.workspace)
            run_git("write-tree", variables=plain)
            ours.append(middle - began)
            theirs.append(time.perf_counter() - middle)
        assert sum(isinstance(event, ev.Forecast) for event in hosted.runner.events) > 41
    assert report("one step", statistics.median(ours), statistics.median(theirs)) <= 2


def test_finding_conflicts_is_five_times_as_fast_as_checking_out_and_merging(tmp_path):
    task, found = find_task("ledger"), {}
    repo = shutil.copytree(task.repo, tmp_path / "repo")

    def git(*words, accept=(0,)):
        return run_git(*map(str, words), cwd=repo, accept=accept)

    def ours():
        shutil.rmtree(cache_folder() / "conflicts", ignore_errors=True)
        found["ours"] = [merge.status == "conflict" for merge in reference_merges(task, print)]

    def conflicts(pair):
        for branch, feature in zip("ab", pair, strict=True):
            git("checkout", "-qf", "-B", branch, "base")
            git("apply", "--index", task.features[feature].reference_file)
            git("commit", "-qm", branch)
        return bool(git("merge", "--no-edit", "a", accept=(0, 1)).returncode)

    git("init", "-q", "-b", "base"), git("add", "-A"), git("commit", "-qm", "base")
    seconds = medians(ours, lambda: found.update(theirs=list(map(conflicts, task.pairs))))
    assert found["ours"] == found["theirs"]
    assert report("reference conflicts", *seconds) <= 1 / 5
