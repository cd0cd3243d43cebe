"""A pool's log, and the rules by which it chooses."""

import asyncio
import json
import re
import shutil
from pathlib import Path

import pytest

from pairlab.config import ModelOptions
from pairlab.errors import InputError
from pairlab.teammates.choice import Candidate, ChoiceResult, PoolOptions
from pairlab.teammates.pool import read_choice_log
from pairlab.teammates.pool_report import live_sections
from tests.support.model_server import Say
from tests.support.pools import ANN, BOB, conclude, pick, pool_at

SAMPLE = Path(__file__).parents[1] / "samples" / "pool-1"


def scores(choice):
    return {
        one.label: (round(one.mean, 3), round(one.bonus, 3), one.probability) for one in choice.candidates
    }


async def teach(pool, rounds, passes):
    for number in range(rounds):
        language = ("go", "rust")[number % 2]
        choice = await pick(pool, language, task=f"task{number}")
        ledger = conclude(pool, choice, passes(choice.teammate.label, language, number))
    return live_sections(ledger)[0].data


async def test_each_candidate_is_tried_once_and_every_choice_is_logged_with_its_reasons(tmp_path):
    pool = pool_at(tmp_path, uniform_share=0)
    opening = [await pick(pool), await pick(pool)]
    assert [(one.reason, one.teammate.probability) for one in opening] == [("untried", 0.5), ("untried", 1)]
    for choice in opening:
        conclude(pool, choice, choice.teammate.label == "bob")
    await pick(pool_at(tmp_path, uniform_share=0.1))
    third = read_choice_log(tmp_path).choices[2]
    assert scores(third) == {
        "ann": (0, 0.816, pytest.approx(0.05)),
        "bob": (0.667, 0.816, pytest.approx(0.95)),
    }
    assert (third.types, third.teammate.features) == (("go",), (1, 1))


async def test_a_choice_in_flight_lowers_the_bonus_and_not_the_mean(tmp_path):
    pool = pool_at(tmp_path)
    conclude(pool, await pick(pool, candidates=[ANN]), True)
    first, second = [await pick(pool, candidates=[ANN]) for _ in range(2)]
    assert (scores(first)["ann"][:2], scores(second)["ann"][:2]) == ((0.667, 0.816), (0.667, 0.632))


async def test_an_error_teaches_nothing_a_failed_seat_earns_zero_and_a_result_counts_once(tmp_path):
    pool = pool_at(tmp_path)
    lost = await pick(pool, candidates=[ANN])
    assert conclude(pool, lost, False, "error").choices[0].reward is None
    again = await pick(pool, candidates=[ANN])
    assert (again.reason, scores(again)["ann"][:2]) == ("untried", (0, 1.414))
    assert conclude(pool, again, False, "failed").choices[1].reward == 0
    for passed in (True, False, True):
        assert conclude(pool, again, passed).choices[1].reward == 1
    assert scores(await pick(pool, candidates=[ANN]))["ann"][:2] == (0.667, 0.816)


async def test_a_changed_candidate_or_another_lead_starts_afresh_and_learning_can_be_turned_off(tmp_path):
    pool = pool_at(tmp_path)
    await teach(pool, 4, lambda label, *_: label == "ann")
    changed = await pick(pool, candidates=[Candidate(id="new", label="ann"), BOB])
    assert (changed.teammate.id, changed.reason, changed.teammate.mean) == ("new", "untried", 0)
    assert {one.mean for one in (await pick(pool, setting="other")).candidates} == {0}
    frozen = pool_at(tmp_path, learn=False)
    first = await pick(frozen)
    conclude(frozen, first, False)
    assert scores(await pick(frozen)) == scores(first)
    assert (first.teammate.label, first.teammate.bonus) == ("ann", 0)


def test_rewards_can_count_features_and_cost():
    result = ChoiceResult(standing="judged", features_passed=0.5, cost=1)
    options = {"candidates": ["a", "b"], "reward": "Features", "cost_weight": 0.2, "cost_cap": 4}
    assert result.reward(PoolOptions(**options)) == pytest.approx(0.8 * 0.5 + 0.2 * 0.75)
    assert result.reward(PoolOptions(candidates=["a", "b"])) == 0


async def test_writers_that_share_nothing_but_the_folder_lose_no_choice(tmp_path):
    async def work():
        for _ in range(4):
            pool = pool_at(tmp_path)
            await asyncio.to_thread(conclude, pool, await pick(pool), True)

    await asyncio.gather(*(work() for _ in range(6)))
    assert [(one.number, one.reward) for one in read_choice_log(tmp_path).choices] == [
        (n, 1) for n in range(1, 25)
    ]


async def test_a_model_chooses_among_hidden_and_shuffled_names(tmp_path, serve):
    def chooser(body):
        best = re.search(r"Teammate (\d)\. go: reward [1-9]", body["messages"][1]["content"])
        return Say(f"CHOICE: 1? No.\n**Choice:** teammate {best[1]}")

    server = serve(judge=chooser, mute=lambda _: Say("Hard to say."))
    conclude(pool_at(tmp_path), await pick(pool_at(tmp_path), candidates=[BOB]), True)
    pool = pool_at(tmp_path, policy="model", chooser="judge")
    choices = [await pick(pool, chooser=ModelOptions(model="openai/judge")) for _ in range(6)]
    assert {(one.teammate.label, one.reason, one.teammate.probability) for one in choices} == {
        ("bob", "model", None)
    }
    assert {one.shown for one in choices} == {(0, 1), (1, 0)}
    assert not re.search(r"\b(ann|bob)\b", json.dumps(server.requests))
    assert (await pick(pool, chooser=ModelOptions(model="openai/mute"))).reason == "no_answer"


@pytest.mark.parametrize(
    ("passes", "rounds", "action"),
    [
        (lambda label, language, _: (label == "ann") == (language == "go"), 30, "select"),
        (lambda label, *_: label == "bob", 30, "fix"),
        (lambda *given: given[2] % 4 < 2, 30, "cheapest"),
        (lambda label, *_: label == "bob", 6, "wait"),
    ],
)
async def test_the_recommendation_follows_what_the_log_shows(tmp_path, passes, rounds, action):
    found = await teach(pool_at(tmp_path, policy="uniform"), rounds, passes)
    assert found["action"] == action


async def test_a_log_that_dropped_its_losers_at_once_is_not_taken_to_show_equals(tmp_path):
    found = await teach(pool_at(tmp_path), 24, lambda label, kind, _: (label == "ann") == (kind == "go"))
    assert (found["action"], found["leaders"]) == ("confirm", {"go": ["ann"], "rust": ["bob"]})


async def test_a_greedy_lock_on_a_middling_candidate_is_called_myopic(tmp_path):
    pool = pool_at(tmp_path, policy="greedy", types={"any": ["go", "rust"]})
    found = await teach(pool, 14, lambda _, __, number: number % 3 == 0)
    assert "polarised and myopic" in found["warnings"][0]


def test_the_first_format_opens_and_a_later_or_damaged_log_is_left_alone(tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "pool")
    assert [one.reason for one in read_choice_log(folder).choices] == ["untried", "untried", "score"]
    assert live_sections(read_choice_log(folder))[0].data["results"] == 3
    for text, words in (('{"format": 2}', "upgrade pairlab"), ('{"format": 1, "choices": [7]}', "damaged")):
        (folder / "pool.json").write_text(text)
        with pytest.raises(InputError, match=words):
            pool_at(folder).record_results()
        assert (folder / "pool.json").read_text() == text
