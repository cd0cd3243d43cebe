"""What an experiment file lays out, and how its slips are told."""

from pathlib import Path

import pytest

from pairlab.errors import InputError
from pairlab.experiments.design import folder_name, load_design
from pairlab.experiments.job import Job
from pairlab.experiments.run import estimate
from pairlab.protocols.registry import protocol_names
from pairlab.tasks.find import find_task
from tests.support.experiments import COOP, MODELS, SOLO, design_of, write_experiment_file
from tests.support.machine import dataset

EXAMPLES = Path(__file__).parents[2] / "examples/experiments"
BUILT_IN = ["agenda", "practice"]


def order(design, condition):
    return [(*trial.group, design.job(trial).seed) for trial in design.trials if trial.arm.name == condition]


def test_adding_to_an_experiment_moves_nothing_that_was_in_it(task):
    small = design_of(task, COOP, tasks=BUILT_IN, sample=4)
    three = {"name": "three", "seats": ["bot:silent"] * 3}
    large = design_of(task, SOLO, three, COOP, tasks=BUILT_IN[::-1], sample=6, repeats=2)
    assert order(large, "coop")[:4] == order(small, "coop")
    assert len({seed for *_, seed in order(large, "coop")}) == 12
    assert [trial.repeat for trial in large.trials] == sorted(trial.repeat for trial in large.trials)
    assert [trial.arm.name for trial in large.trials[:6]] == ["solo", "coop", "three"] * 2
    other = design_of(task, COOP, tasks=BUILT_IN, sample=4, seed=1)
    assert [trial.group for trial in other.trials] != [trial.group for trial in small.trials]


@pytest.mark.parametrize(
    ("seats", "seated"),
    [
        ("silent", ["silent"]),
        ("silent SILENT", ["silent silent"]),
        ("silent careful", ["silent careful", "careful silent"]),
        (
            "silent careful careful",
            ["silent careful careful", "careful silent careful", "careful careful silent"],
        ),
    ],
)
def test_swapping_gives_each_different_seating_once(task, seats, seated):
    design = design_of(
        task, {"name": "x", "seats": [f"bot:{one}" for one in seats.split()], "swap": True}, sample=1
    )
    jobs = [design.job(trial) for trial in design.trials]
    assert [" ".join(seat.text[4:] for seat in job.seats) for job in jobs] == seated
    assert [job.trial.seating for job in jobs] == list(range(len(seated)))


def test_alternatives_expand_into_cells_whose_factors_follow_the_seats_as_written(task):
    seats = [["bot:silent", "bot:careful"], "bot:ignores"]
    design = design_of(task, {"name": "grid", "seats": seats, "swap": True, "factors": {"n": 2}}, sample=1)
    job = design.job(design.trials[-1])
    assert [arm.name for arm in design.arms] == [
        "grid: bot:silent + bot:ignores",
        "grid: bot:careful + bot:ignores",
    ]
    assert [seat.text for seat in job.seats] == ["bot:ignores", "bot:careful"]
    assert job.trial.factors == {"n": "2", "A": "bot:careful", "B": "bot:ignores"}


def test_solo_has_the_whole_teams_limits_unless_it_gives_its_own(task):
    solo = {"name": "solo", "seats": "steady"}
    design = design_of(
        task,
        {"name": "team", "seats": ["steady", "shaky"], "swap": True},
        solo,
        solo | {"name": "of three", "size": 3},
        solo | {"name": "paper", "max_steps": 100, "max_cost": 3},
        seats=MODELS,
        defaults={"max_cost": 2},
    )
    limits = [(arm.options.max_steps, arm.options.max_cost) for arm in design.arms]
    assert limits == [(100, 2), (200, 4), (300, 6), (100, 3)]
    found = estimate(design)
    assert (found["sessions"], found["max_cost"], found["largest_reserve"]) == (13, 51, 15)
    assert not design.folder.exists()


def test_a_model_with_no_price_has_an_unknown_cost_and_no_budget(task):
    local = {"name": "local", "seats": ["ollama_chat/own"]}
    assert estimate(design_of(task, local))["max_cost"] is None
    with pytest.raises(InputError, match="ollama_chat/own has no known price, so the budget"):
        design_of(task, local, budget=5)
    free = {"own": {"model": "ollama_chat/own", "price": {"input": 0, "output": 0}}}
    assert estimate(design_of(task, local | {"seats": ["own"]}, seats=free, budget=0))["max_cost"] == 0


def test_a_job_carries_its_task_to_a_machine_that_lacks_it(task):
    design = design_of(task, COOP)
    sent = design.job(design.trials[0]).portable().model_dump_json()
    spec = find_task(str(task)).features[2].spec()
    task.rename(task.with_name("gone"))
    assert find_task(Job.model_validate_json(sent).task.locate()).features[2].spec() == spec


@pytest.mark.parametrize(
    ("condition", "fields", "words"),
    [
        ({"seats": ["human", "bot:silent"]}, {}, "condition coop: an experiment runs unattended"),
        ({"seats": ["pool:mine", "bot:silent"]}, {}, "use: pairlab teammates run"),
        ({"seats": ["bot:silnt"]}, {}, "did you mean silent"),
        ({"seats": ["stedy"]}, {"seats": MODELS}, "did you mean steady"),
        ({"seats": ["script:absent.jsonl"]}, {}, "absent.jsonl does not exist"),
        ({"seats": []}, {}, "from 1 to 26 seats"),
        ({"seats": ["bot:silent"] * 4}, {}, "needs 4 features at once"),
        ({"size": 3}, {}, "size is for solo"),
        ({"max_step": 3}, {}, "did you mean max_steps"),
        ({"budget": 3}, {}, "move it above the first"),
        ({"rules": "stritc"}, {}, "did you mean strict"),
        ({"protocol": "nochat"}, {}, "did you mean no-chat"),
        ({"name": "Solo"}, {}, "comes twice"),
        ({}, {"max_cost": 1}, r"belongs under \[defaults\]"),
        ({}, {"tasks": ["legder"]}, "did you mean ledger"),
        ({}, {"tasks": [{"task": "ledger", "groups": [[1, 9]]}]}, "has no feature 9"),
        ({}, {"tasks": []}, "names no task"),
        ({}, {"providers": {"openia": 2}}, "serves no seat here"),
        ({}, {"sandbox": "dokcer"}, "did you mean docker"),
        ({}, {"repeats": 10**9}, "lower sample or repeats"),
        ({}, {"format": 2}, "upgrade pairlab"),
    ],
)
def test_a_slip_gets_one_line_with_its_fix(task, condition, fields, words):
    with pytest.raises(InputError, match=words) as caught:
        design_of(task, SOLO, COOP | condition, **fields)
    assert "\n" not in str(caught.value)


def test_a_file_from_windows_in_odd_case_reads_like_a_clean_one(task):
    clean = load_design(write_experiment_file(task, COOP, tasks=["tiny"]))
    text = 'Tasks = "tiny"\r\nSANDBOX = "None"\r\n\r\n[[Conditions]]\r\n'
    text += 'Name = " coop "\r\nSeats = ["Bot:Silent", "bot:silent "]'
    clean.path.write_text(text, encoding="utf-8-sig", newline="")
    odd = load_design(clean.path)
    assert list(map(odd.job, odd.trials)) == list(map(clean.job, clean.trials))


def test_no_name_leads_out_of_the_folder_or_into_anothers():
    names = list(map(folder_name, ["..", "../x", "a/b", "a b", "a-b", ".hidden", "日本", "中国"]))
    assert len(set(names)) == len(names)
    assert not [name for name in names if "/" in name or name.startswith(".")]


@pytest.mark.parametrize(
    ("name", "sessions"), [("bots", 24), ("solo-vs-coop", 100), ("chat-vs-none", 100), ("team-size", 138)]
)
def test_the_examples_lay_out(name, sessions, monkeypatch):
    if name != "bots":
        monkeypatch.setenv("PAIRLAB_DATASET", str(dataset()))
    design = load_design(EXAMPLES / f"{name}.toml")
    assert len(design.trials) == sessions
    assert name == "bots" or {(arm.options.max_steps, arm.condition.also_judge) for arm in design.arms} == {
        (100, ("strict",))
    }


def test_the_protocols_example_has_every_protocol_and_both_attitudes(tmp_path):
    text = (EXAMPLES / "protocols.toml").read_text()
    (tmp_path / "protocols.toml").write_text(text.replace('subsets = ["flash"]', 'tasks = ["ledger"]'))
    arms = load_design(tmp_path / "protocols.toml").arms
    assert {name for arm in arms for name in arm.options.protocol} == set(protocol_names())
    assert {"chat, trusting", "chat, verifying"} <= {arm.name for arm in arms}
