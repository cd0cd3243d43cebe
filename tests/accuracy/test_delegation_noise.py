"""How often `pairlab delegation` recommends, over seeded experiments whose truth is known."""

import functools
import math
import random

import pytest

from tests.support.games import GOOD, POOR, by_luck, decision_on, factorial, jobs_of

pytestmark = [pytest.mark.bench, pytest.mark.timeout(1200)]

EXPERIMENTS = 200
TASKS = 10


def decisions(design, play_of):
    """Each repeat stands for a task of three pairs, so that a profile has 30 or 60 sessions."""
    more = {"jobs": jobs_of(design), "task_of": lambda job: f"task{job.trial.repeat}"}
    return [decision_on(design, play_of(experiment), **more) for experiment in range(EXPERIMENTS)]


def recommending(found):
    return sum(one.action != "nothing_to_choose" or bool(one.advice) for one in found) / len(found)


def test_bots_with_equal_chances(task):
    design = factorial(task, (f"{GOOD}@0.5", f"{POOR}@0.5"), repeats=TASKS)
    print(f"\nequal bots: recommends in {(share := recommending(decisions(design, by_luck))):.1%}")
    assert share <= 0.08


def test_strategies_that_differ_by_task_and_not_on_average(task):
    def play_of(experiment):
        chance = random.Random(experiment)
        rate = functools.cache(lambda *_: 1 / (1 + math.exp(chance.gauss(0, 1))))
        return lambda job: [(chance.random() < rate(job.trial.repeat, seat.text),) * 2 for seat in job.seats]

    share = recommending(decisions(factorial(task, repeats=TASKS), play_of))
    print(f"\ndiffer by task: recommends in {share:.1%}")
    assert share <= 0.11


@pytest.mark.parametrize(("better", "least"), [(0.6, 0.05), (0.8, 0.7)])
def test_a_better_bot(task, better, least):
    design = factorial(task, (f"{GOOD}@{better}", f"{POOR}@0.5"), repeats=TASKS)
    found = decisions(design, by_luck)
    right = sum(one.profile == 0 for one in found) / len(found)
    print(f"\n{better} against 0.5: recommends in {recommending(found):.1%}, the true best in {right:.1%}")
    assert right >= least
