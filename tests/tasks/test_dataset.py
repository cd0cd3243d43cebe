"""The real dataset, where this machine has it. PAIRLAB_TEST_MERGES names a file of measured merges."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from pairlab.authoring.conflicts import local_reference_merges
from pairlab.tasks.cooperbench.dataset import dataset_in
from pairlab.tasks.cooperbench.scripts import read_dockerfile, read_runner
from pairlab.tasks.cooperbench.subsets import select_pairs
from pairlab.tasks.find import tasks_in
from tests.support.machine import dataset


@pytest.fixture(scope="module")
def tasks():
    catalog = tasks_in(dataset())
    assert catalog.problems == {}
    return catalog.tasks


def test_every_task_feature_and_pair_loads(tasks):
    features = [feature.spec() for task in tasks for feature in task.features.values()]
    assert (len(tasks), len(features), sum(len(task.pairs) for task in tasks)) == (30, 199, 652)


def test_every_setup_and_test_command_is_whole_and_installs_are_kept_apart(tasks):
    for task in tasks:
        command = read_runner(task.folder / "runner.sh", read_dockerfile(task.dockerfile)).script
        for script in (task.setup, command):
            assert subprocess.run(["bash", "-n"], input=script, text=True).returncode == 0, task.name
            assert not re.search(r"\buv (pip|sync)|\bnpx |git (reset|clean|apply) ", script), task.name
        assert not re.search(r"/patches|/workspace|\btest_|go test|cargo test", task.setup), task.name
        assert not re.search(r"(pip|npm) install", command), task.name


def test_no_visible_command_names_a_file_of_the_hidden_tests(tasks):
    for task in tasks:
        for feature in task.features.values():
            paths = re.findall(r"^\+\+\+ b/(\S+)", feature.tests_file.read_text(), re.MULTILINE)
            assert paths
            assert not any(Path(path).name in task.visible_test_command for path in paths)


@pytest.mark.parametrize(("subset", "counts"), [("lite", (26, 100)), ("flash", (20, 50))])
def test_the_published_subsets_select_their_pairs(subset, counts):
    selected = select_pairs(subset, dataset_in(dataset()))
    assert (len(selected), sum(len(item.pairs) for item in selected)) == counts


def test_conflicts_agree_with_every_merge_measured_with_plain_git(tasks):
    if not os.environ.get("PAIRLAB_TEST_MERGES"):
        pytest.skip("set PAIRLAB_TEST_MERGES to a file of measured merges")
    rows = json.loads(Path(os.environ["PAIRLAB_TEST_MERGES"]).read_text())
    rows = [row for row in rows if row["measured"] in ("clean", "conflict")]
    measured = {(row["task"], *row["features"]): (row["measured"], sorted(row["files"])) for row in rows}
    found = {}
    for task in tasks:
        place = f"{task.folder.parent.name}/{task.folder.name}"
        if any(row["task"] == place for row in rows):
            merges = local_reference_merges(task)
            if merges is None:
                pytest.skip(f"PAIRLAB_REPOS has no clone of {task.repo.url}")
            found |= {(place, *merge.features): (merge.status, list(merge.files)) for merge in merges}
    assert found == measured
    assert (len(rows), sum(row["published"] != row["measured"] for row in rows)) == (613, 6)
