"""`teammates replay` and `teammates simulate`, and the screen that shows them."""

import json

import pytest

from pairlab.config import Config, ModelOptions
from pairlab.errors import InputError
from pairlab.record.experiment import Condition, Experiment, write_experiment
from pairlab.reports.build import build_report
from pairlab.reports.document import Note, Section
from pairlab.teammates.replay import Replay, contests_to_replay
from pairlab.teammates.simulate import read_pool, simulation_section
from pairlab_tui.app import PairlabApp
from pairlab_tui.screens.report import screen as sections
from tests.support.model_server import Say
from tests.support.results import result
from tests.support.sessions import pairlab
from tests.tui.home.visiting import SMALL, Visitor


def experiment(folder, outcome, tasks=12, names=("ann", "bob")):
    """Twelve base tasks from two repositories, each with three pairs."""
    pairs = [(1, 2), (1, 3), (2, 3)]
    planned = [Condition(name=name, family=name, seats=("lead", name), planned=3 * tasks) for name in names]
    write_experiment(folder, Experiment(name="trial", version="0", conditions=planned))
    for name in names:
        for number in range(tasks):
            repository = ("chi", "click")[number % 2]
            for pair in pairs:
                work = {
                    "task": f"cooperbench/{repository}/{number}",
                    "features": pair,
                    "seats": ["lead", name],
                }
                result(folder / "sessions" / name, name, outcome(name, repository, number, pair), **work)
    return str(folder)


def specialists(name, repository, number, pair):
    if (name, number, pair) == ("bob", 0, (1, 2)):
        return "error"
    return "pass" if (name == "ann") == (repository == "chi") or number == 5 else "conflict"


def test_a_replay_finds_the_gain_of_choosing_by_type_and_lists_what_is_missing(tmp_path):
    (contest,) = contests_to_replay(experiment(tmp_path, specialists), print)
    found = Replay(contest, "repository").section().data
    selector, _, uniform = found["policies"]
    assert (found["rounds"], found["action"]) == (35, "select")
    assert found["leaders"] == {"chi": ["ann"], "click": ["bob"]}
    assert [(row["candidate"], row["task"]) for row in found["missing"]] == [("bob", "cooperbench/chi/0")]
    assert (uniform["success"], uniform["over_uniform"]) == (pytest.approx(38 / 70), 0)
    assert 0.1 < selector["over_uniform_low"] < selector["over_uniform"] < selector["over_uniform_high"]
    assert found["diversity"]["halves"] == "base task"
    assert [one["mode"] for one in build_report([tmp_path]).data["teammates"]] == ["replay"]


def test_a_replay_of_equals_finds_nothing_to_choose(tmp_path):
    folder = experiment(
        tmp_path, lambda _, __, number, pair: "pass" if (number + pair[1]) % 3 else "conflict"
    )
    found = Replay(contests_to_replay(folder, print)[0], "repository").section().data
    assert (found["action"], found["diversity"]["value"]) == ("cheapest", 0)
    assert {row["over_uniform"] for row in found["policies"]} == {0}


async def test_a_model_can_be_replayed_and_one_base_task_gives_no_interval(tmp_path, serve):
    server = serve(judge=lambda _: Say("CHOICE: 1"))
    replay = Replay(contests_to_replay(experiment(tmp_path, specialists, tasks=1), print)[0])
    await replay.let_choose(ModelOptions(model="openai/judge"))
    policies = replay.section().data["policies"]
    assert [(row["policy"], row["success_low"]) for row in policies[::3]] == [
        ("linucb", None),
        ("model", None),
    ]
    assert len(server.requests) == replay.questions == 6


@pytest.mark.parametrize(
    ("names", "words"), [(["ann"], "differ in one seat"), (["ann", "bob"], "bob is missing")]
)
def test_an_experiment_that_cannot_be_replayed_says_why(tmp_path, names, words):
    folder = experiment(tmp_path, lambda name, *_: "pass" if name == "ann" else None, 1, names)
    with pytest.raises(InputError, match=words):
        contests_to_replay(folder, print)


@pytest.mark.slow
def test_a_more_diverse_pool_needs_fewer_tasks_and_equals_need_none():
    found = [simulation_section(read_pool((), d), tasks=400, runs=60).data for d in (0.35, 0.2, 0.02, 0)]
    assert found[0]["tasks_needed"] < found[1]["tasks_needed"] < 400
    assert [one["tasks_needed"] for one in found[2:]] == [None, None]
    assert "over 400 tasks" in found[2]["recommendation"]
    assert "nothing to learn" in found[3]["recommendation"]


@pytest.mark.parametrize("candidates", [["0.5"], ["0.5", "0.5,0.2"], ["0.5", "60%"], ["0.5", "nan"]])
def test_a_pool_to_simulate_must_be_a_table_of_chances(candidates):
    with pytest.raises(InputError, match="--candidate"):
        read_pool(candidates, None)


@pytest.mark.slow
def test_the_command_prints_json_alone():
    done = pairlab("teammates", "simulate", "--candidate", 0.6, "--candidate", 0.4, "--tasks", 50, "--json")
    assert json.loads(done.stdout)["policies"][0]["regret"] == pytest.approx(2.21, abs=0.6)


async def test_the_screen_keeps_its_place_while_it_refreshes_and_shows_text_as_text(monkeypatch):
    monkeypatch.setattr(sections, "REFRESH_SECONDS", 0.01)
    last = ["[bold]x[/] \x1b[2J"]

    def page():
        long = Section("Long", [Note(f"line {number}") for number in range(40)])
        return sections.Page([long, Section("Last", [Note(last[0], "warning")])], "going", is_live=True)

    screen = sections.SectionScreen("Pool", page)
    async with PairlabApp(screen, Config()).run_test(size=SMALL) as pilot:
        visitor = Visitor(pilot, screen)
        await visitor.sees("going", "line 0")
        await visitor.press("right_square_bracket")
        await visitor.sees("! [bold]x[/] ␛[2J")
        last[0] = "newer"
        await visitor.sees("! newer")
