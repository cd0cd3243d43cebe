"""Starting and judging, beside CooperBench's own commands."""

import json
import os
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest

from pairlab.tasks.find import BUILTIN_FOLDER
from tests.support.machine import IMAGE, require_sandbox
from tests.support.sessions import PAIRLAB
from tests.support.timing import command, medians, tell
from tests.support.tiny_task import write_files

pytestmark = [pytest.mark.bench, pytest.mark.timeout(900)]

LEDGER = BUILTIN_FOLDER / "ledger"
PAIR = (1, 5)
DOCKERFILE = f"""FROM {IMAGE}
COPY repo /workspace/repo
COPY runner.sh /usr/local/bin/runner.sh
RUN cd /workspace/repo && git init -q && git config user.name a && git config user.email a@localhost \\
    && git add -A && git commit -qm base
"""
# Its parser knows pytest's summary and not unittest's.
RUNNER = """set -e
cd /workspace/repo
git apply "/patches/$2" "/patches/$1"
python3 -m unittest discover -s tests -v && echo "1 passed"
"""


@pytest.fixture
def cooperbench(monkeypatch):
    python = os.environ.get("PAIRLAB_TEST_COOPERBENCH_PYTHON")
    if not python:
        pytest.skip("set PAIRLAB_TEST_COOPERBENCH_PYTHON to a Python that has cooperbench 0.0.29")
    # Otherwise it waits for a download as it starts.
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    return Path(python).with_name("cooperbench")


def test_help_and_the_list_of_tasks_come_three_times_as_fast(cooperbench):
    deeds = command(*PAIRLAB, "--help"), command(*PAIRLAB, "tasks", "list"), command(cooperbench, "--help")
    helping, listing, theirs = medians(*deeds)
    assert max(tell("--help", helping, theirs), tell("tasks list", listing, theirs)) <= 1 / 3


def test_judging_a_pair_in_docker_is_five_times_as_fast(cooperbench, tmp_path):
    """pairlab also tests each feature alone, so it makes four runs to the other's two."""
    require_sandbox("docker")
    name = f"bench{uuid.uuid4().hex[:8]}"
    image, task = f"akhatua/cooperbench-{name}:task1", tmp_path / f"dataset/{name}_task/task1"
    shutil.copytree(LEDGER, task)
    write_files(task, {"Dockerfile": DOCKERFILE, "runner.sh": RUNNER})
    patches = [LEDGER / f"feature{feature}/feature.patch" for feature in PAIR]
    files = {
        f"agent{feature}.patch": patch.read_bytes() for feature, patch in zip(PAIR, patches, strict=True)
    }
    logs = tmp_path / f"logs/run/coop/{name}_task/1/f1_f5"
    write_files(logs, files | {"result.json": json.dumps({"setting": "coop"})})
    judge = [*PAIRLAB, "judge", "ledger", "--features", "1,5", "--patch", patches[0], "--patch", patches[1]]
    judge = command(*judge, "--sandbox", "docker", "--image", image, "--json")
    evaluate = command(cooperbench, "eval", "-n", "run", "--backend", "docker", "--force", cwd=tmp_path)
    command("docker", "build", "--network", "none", "-t", image, task)()
    try:
        ours, theirs = medians(judge, evaluate, rounds=3)
        assert json.loads(judge().stdout)["passed"]
    finally:
        subprocess.run(["docker", "rmi", image], capture_output=True)
    assert json.loads((logs / "eval.json").read_text())["both_passed"]
    assert tell("judging in Docker, with required tests", ours, theirs) <= 0.2
