import json
import subprocess

import pytest

from pairlab.exporters import export_sessions
from tests.support.exports import export, other_python, samples

sample = pytest.fixture(samples)

# The packages' own __init__ files load every agent, and one of those asks the network for prices.
DISCOVER = """
import importlib.util, json, pathlib, sys, types

def refuse(event, _):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise RuntimeError("this test stays offline")

sys.addaudithook(refuse)
root = pathlib.Path(importlib.util.find_spec("cooperbench").origin).parent
for name in ("cooperbench", "cooperbench.eval", "cooperbench.runner"):
    sys.modules[name] = package = types.ModuleType(name)
    package.__path__ = [str(root.parent.joinpath(*name.split(".")))]
from cooperbench.eval import evaluate, runs, sandbox

def load(**given):
    patches = [given[name] for name in ("patch", "patch1", "patch2") if name in given]
    return {"feature1": [sandbox._filter_test_files(sandbox._load_patch(text) or "") for text in patches]}

evaluate.test_merged = evaluate.test_solo = load
logs = pathlib.Path(sys.argv[1])
found = [run for folder in logs.iterdir() for run in runs.discover_runs(folder.name, logs_dir=logs)]
print(json.dumps({run["log_dir"]: evaluate._evaluate_single(run, force=True) for run in found}))
"""


def read(folder, name):
    return json.loads((folder / name).read_text())


def test_cooperbench_s_own_code_finds_each_session_and_loads_its_patches(sample, tmp_path):
    python = other_python("PAIRLAB_TEST_COOPERBENCH_PYTHON", "cooperbench 0.0.29")
    shapes = {
        "conflict": "AB",
        "unfinished": "AB",
        "reversed": "BA",
        "three": "AB",
        "solo": "A",
        "fork": "AB",
    }
    exported = export_sessions([sample(shape).folder for shape in shapes], "cooperbench", tmp_path / "logs")
    done = subprocess.run([python, "-c", DISCOVER, tmp_path / "logs"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert len(found) == len(shapes)
    for (shape, seats), item in zip(shapes.items(), exported, strict=True):
        own = export(sample(shape), "patch", tmp_path / shape).path
        assert found[str(item.path)]["feature1"] == [(own / f"{seat}.patch").read_text() for seat in seats]


def test_agent1_has_the_lower_feature_and_files_are_named_by_feature(sample, tmp_path):
    folder = export(sample("reversed"), "cooperbench", tmp_path).path
    assert folder == tmp_path / "pairlab-scripted-strict/coop/pairlab_tiny_task/0/f2_f3"
    agents = read(folder, "result.json")["agents"]
    assert {name: (agent["seat"], agent["feature_id"]) for name, agent in agents.items()} == {
        "agent1": ("B", 2),
        "agent2": ("A", 3),
    }
    assert "+    return 2" in (folder / "agent2.patch").read_text()
    assert read(folder, "agent2_traj.json")["agent_id"] == "agent1"
    first = read(folder, "conversation.json")[0]
    assert (first["from"], first["to"], first["message"]) == ("agent2", "agent1", "Mine is three.")
    assert read(folder, "eval.json")["feature1"]["feature_id"] == 2


def test_a_task_of_the_dataset_keeps_its_name_and_nothing_unknown_is_made_up(sample, tmp_path):
    exported = export(sample("bare_import"), "cooperbench", tmp_path)
    assert exported.path == tmp_path / "old/coop/openai_tiktoken_task/0/f2_f10"
    assert not any("dataset" in note for note in exported.notes)
    result = read(exported.path, "result.json")
    assert result["task_id"] == 0
    assert {result[name] for name in ("total_cost", "started_at", "ended_at", "duration_seconds")} == {None}
    assert read(exported.path, "conversation.json")[0]["timestamp"] is None


def test_solo_has_one_patch_and_no_chat(sample, tmp_path):
    exported = export(sample("solo"), "cooperbench", tmp_path)
    assert exported.path.match("solo/*/0/f1_f2")
    assert {path.name for path in exported.files} == {
        "result.json",
        "eval.json",
        "solo.patch",
        "solo_traj.json",
    }


@pytest.mark.parametrize(
    ("shape", "note"),
    [
        ("conflict", "not in CooperBench's dataset"),
        ("three", "only features 1 and 2"),
        ("pass", "only UTF-8"),
    ],
)
def test_what_its_eval_cannot_score_is_said(sample, tmp_path, shape, note):
    assert any(note in text for text in export(sample(shape), "cooperbench", tmp_path).notes)


def test_another_attempt_at_a_pair_goes_into_another_run_even_with_force(sample, tmp_path):
    first = export(sample("pass"), "cooperbench", tmp_path).path
    second = export(sample("conflict"), "cooperbench", tmp_path, force=True).path
    assert [read(folder, "eval.json")["both_passed"] for folder in (first, second)] == [True, False]
    assert export(sample("fork"), "cooperbench", tmp_path).path.match("*-forks/coop/*/0/f1_f2")


def test_replacing_a_session_with_an_unjudged_one_leaves_no_old_verdict(sample, tmp_path):
    folder = export(sample("conflict"), "cooperbench", tmp_path).path
    assert export(sample("unfinished"), "cooperbench", tmp_path, force=True).path == folder
    assert not (folder / "eval.json").exists()
