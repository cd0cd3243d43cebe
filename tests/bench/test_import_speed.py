"""Imports the published logs with this code, and with that of an earlier commit."""

import json
import os
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import first_release

SAMPLE = "nano_coauthor_1,nano_control_1,nano_dc_1,nano_handshake_1,nano_msg_1"

pytestmark = [
    pytest.mark.bench,
    pytest.mark.timeout(7200),
    pytest.mark.skipif(
        not os.environ.get("PAIRLAB_TEST_LOGS"),
        reason="set PAIRLAB_TEST_LOGS to the published CooperBench logs (see docs/reference/measurements.md)",
    ),
]


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def imported_by(code, logs, out):
    """The CPU time with all children, and what became of each log."""
    variables = first_release.variables_for(code)
    variables |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(out.with_name("compiled"))}
    if dataset := os.environ.get("PAIRLAB_TEST_DATASET"):
        variables["PAIRLAB_DATASET"] = dataset
    command = [sys.executable, "-m", "pairlab_tui", "import"]
    # This finds no logs, and leaves the modules compiled, as an installation does.
    subprocess.run([*command, out, "--out", out], env=variables, capture_output=True)
    used, began = cpu_seconds(), time.monotonic()
    done = subprocess.run(
        [*command, logs, "--out", out, "--json"], env=variables, capture_output=True, check=True
    )
    used, sessions = cpu_seconds() - used, json.loads(done.stdout)["sessions"]
    with_files = sum(one["files"] != "none" for one in sessions)
    seconds = time.monotonic() - began
    print(f"{len(sessions)} sessions, {with_files} with files: {used:.1f} s of CPU in {seconds:.1f} s")
    shutil.rmtree(out)
    return used, [(one["log"], one["outcome"], one["files"]) for one in sessions]


def test_importing_takes_at_most_half_the_cpu_time_that_it_did(tmp_path):
    logs, runs = Path(os.environ["PAIRLAB_TEST_LOGS"]), os.environ.get("PAIRLAB_TEST_RUNS", SAMPLE)
    if runs != "all":
        for run in runs.split(","):
            shutil.copytree(logs / run, tmp_path / "logs" / run)
        logs = tmp_path / "logs"
    earlier = first_release.check_out(tmp_path / "earlier")
    before, expected = imported_by(earlier, logs, tmp_path / "out")
    now, found = imported_by(first_release.ROOT, logs, tmp_path / "out")
    print(f"ratio: {now / before:.2f}")
    assert found == expected
    assert now <= before / 2
