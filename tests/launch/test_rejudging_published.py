"""Published Claude Code sessions, which are not part of the project, get their published verdicts again."""

import shutil

import pytest

from pairlab.importers import import_logs
from pairlab.launch.judge_again import JudgeOptions, rejudge
from tests.importers.test_import_published import LOGS
from tests.support.machine import dataset, require_program, require_sandbox

pytestmark = pytest.mark.skipif(
    not LOGS.is_dir(),
    reason="set PAIRLAB_TEST_LOGS to the published CooperBench logs (see docs/reference/measurements.md)",
)


@pytest.mark.timeout(3600)
@pytest.mark.parametrize(
    ("repository", "sessions"),
    [("samuelcolvin_dirty_equals", 4), ("pallets_click", 22), ("pallets_jinja", 24), ("go_chi", 4)],
)
async def test_published_sessions_get_their_published_outcomes(tmp_path, monkeypatch, repository, sessions):
    monkeypatch.setenv("PAIRLAB_DATASET", str(dataset()))
    if repository == "go_chi":
        require_program("go")
    request = JudgeOptions(rules="cooperbench-0.0.29", sandbox=require_sandbox("bubblewrap"))
    logs = tmp_path / "logs"
    for folder in LOGS.glob(f"*/*/{repository}_task"):
        shutil.copytree(folder, logs / folder.relative_to(LOGS))
    found, expected = {}, {}
    for item in list(import_logs(logs, tmp_path / "out")):
        name = item.session.name
        found[name] = (await rejudge(item.session, request, print, print)).later.verdict.outcome
        expected[name] = item.outcome
    assert (len(found), found) == (sessions, expected)
