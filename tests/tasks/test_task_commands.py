import json
import shutil

import pytest

from pairlab.authoring.conflicts import local_reference_merges
from pairlab.tasks.find import find_task
from tests.support.sessions import pairlab


def test_a_broken_task_is_reported_and_the_rest_are_listed(clone):
    missing = clone / "dataset/some_lib_task/task12/runner.sh"
    missing.unlink()
    done = pairlab("tasks", "list", clone, "--json")
    (task,) = json.loads(done.stdout)["tasks"]
    assert (task["name"], task["features"], task["pairs"]) == ("cooperbench/some_lib/0", 3, 3)
    assert done.returncode == 1
    assert [str(missing) in line for line in done.stderr.splitlines()] == [True]


def test_show_gives_specs_on_request_and_never_tests_or_solutions(task):
    plain, asked = (
        pairlab("tasks", "show", task).stdout,
        pairlab("tasks", "show", task, "--features", "2").stdout,
    )
    assert "Feature three" in plain
    assert "SECRET" not in plain
    assert asked.count("SECRET") == asked.count("SECRET-SPEC-2") == 1


def test_fetch_warns_of_an_untested_revision_on_stderr_and_in_its_json(clone):
    done = pairlab("tasks", "fetch", "--from", clone, "--json")
    warning = json.loads(done.stdout)["warning"]
    assert "pairlab was tested with" in warning
    assert (done.returncode, " ".join(done.stderr.split())) == (0, f"Warning: {warning}")


@pytest.mark.slow
def test_conflicts_of_a_fetched_task_are_given_as_json_and_as_a_matrix(clone):
    assert json.loads(pairlab("tasks", "fetch", "--from", clone, "--json").stdout)["tasks"] == 2
    assert json.loads(pairlab("tasks", "conflicts", "cooperbench/some_lib/12", "--json").stdout)["pairs"] == [
        {"features": [1, 2], "status": "clean", "files": []},
        {"features": [1, 3], "status": "conflict", "files": ["shapes.py"]},
        {"features": [2, 3], "status": "clean", "files": []},
    ]
    matrix = pairlab("tasks", "conflicts", "cooperbench/some_lib/12").stdout
    assert " 1   . x  Feature one\n 2 .   .  Feature two\n 3 x .    Feature three\n" in matrix


def test_merges_are_remembered_until_a_reference_changes(clone, tmp_path):
    task = find_task(str(clone / "dataset/some_lib_task/task12"))
    merges = local_reference_merges(task)
    (tmp_path / "clones").rename(tmp_path / "away")
    assert local_reference_merges(task) == merges
    shutil.copy(task.features[1].reference_file, task.features[3].reference_file)
    assert local_reference_merges(task) is None
    (tmp_path / "away").rename(tmp_path / "clones")
    assert [merge.status for merge in local_reference_merges(task)] == ["clean", "identical", "clean"]
