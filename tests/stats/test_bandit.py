import numpy as np
import pytest

from pairlab.stats.bandit import (
    GREEDY,
    UNIFORM,
    Bandit,
    Policy,
    chances,
    draw_from,
    reference_pool,
    replay,
    resampled_orders,
    shuffled_orders,
    simulate,
)
from pairlab.stats.diversity import (
    balanced_diversity,
    habits,
    split_half,
    suffix_failure,
    true_diversity,
    wrong_lock_in,
)
from tests.support.regrets import check_regrets


def taught():
    bandit = Bandit(1, 1, 2)
    for x, reward in (([1, 0], 1), ([1, 1], 0), ([1, 0.5], 1)):
        bandit.update([0], np.array([x], dtype=float), [reward])
    return bandit


def test_three_updates_give_the_known_model_mean_and_bonus():
    bandit = taught()
    assert np.linalg.inv(bandit.inverse[0, 0]) == pytest.approx(np.array([[4, 1.5], [1.5, 2.25]]))
    assert bandit.b[0, 0] == pytest.approx([2, 0.5])
    assert bandit.theta[0, 0] == pytest.approx([0.555556, -0.148148], abs=1e-6)
    assert np.ravel(bandit.scores(np.ones((1, 1, 2)))) == pytest.approx([0.407407, 0.693889], abs=1e-6)


def test_a_pick_in_flight_narrows_a_copy_and_leaves_the_model_alone():
    bandit, x = taught(), np.ones((1, 1, 2))
    assert bandit.expecting([0], x[0]).scores(x)[1] == pytest.approx(0.570088, abs=1e-6)
    assert np.ravel(bandit.scores(x)) == pytest.approx([0.407407, 0.693889], abs=1e-6)


def test_the_untried_come_first_and_near_ties_share_the_choice():
    scores = np.array([[2, 2 - 1e-10, 2 - 1e-8]] * 2)
    untried = np.array([[False, True, True], [False] * 3])
    assert chances(scores, untried).tolist() == [[0, 0.5, 0.5], [0.5, 0.5, 0]]
    odds = chances(scores, untried, 0.3)[1]
    picks = draw_from(np.tile(odds, (20_000, 1)), np.random.default_rng(0))
    assert np.bincount(picks) / 20_000 == pytest.approx([0.45, 0.45, 0.1], abs=0.015)


def test_habits_of_a_log_worked_by_hand():
    found = habits(np.array([[0, 1, 1, 0, 0]]), np.array([[1.0, 0, 0, 1, 1]]), 2)
    assert found.entropy == pytest.approx(0.970951, abs=1e-6)
    assert (found.top_share, found.lock_in, found.greedy_fraction, found.polarised) == (0.6, 4, 2 / 3, 0)
    assert habits(np.zeros((1, 3), dtype=int), np.ones((1, 3)), 2).greedy_fraction is None


@pytest.mark.parametrize(
    ("alpha", "regret", "rates"),
    [
        (None, 4.99, (0, 0, 0, 0.986)),
        (0, 3.27, (0.956, 0.300, 0.302, 0.204)),
        (0.5, 2.91, (0.861, 0.231, 0.231, 0.268)),
        (1, 2.21, (0.583, 0.059, 0.047, 0.477)),
    ],
)
def test_two_peers_give_the_reference_diagnostics(alpha, regret, rates):
    truth = np.array([[0.6], [0.4]])
    policy = Policy(alpha or 0, uniform_share=alpha is None, features="none")
    run = simulate(truth, policy, tasks=50, runs=20_000)
    found = habits(run.picks, run.rewards, 2)
    locked, failed = wrong_lock_in(run.picks, truth), suffix_failure(run.picks, run.kinds, truth)
    assert run.regret[:, -1].mean() == pytest.approx(regret, abs=0.2)
    assert (found.polarised, locked, failed, found.entropy) == pytest.approx(rates, abs=0.02)


def test_a_part_of_the_reference_table_holds_and_the_lead_over_greedy_grows_with_diversity():
    check_regrets((0.1, 0.3), ("uniform", "greedy", "alpha 1"), tasks=200, runs=200)


def test_equal_candidates_leave_no_regret():
    assert not simulate(reference_pool(0), GREEDY, 20, 10).regret.any()


@pytest.mark.parametrize(("diversity", "each", "expected"), [(0, 10, 0), (0.2, 10, 0.113), (0.2, 40, 0.161)])
def test_split_half_diversity_errs_low_and_finds_nothing_among_equals(diversity, each, expected):
    generator, truth = np.random.default_rng(1), reference_pool(diversity)
    kinds = np.repeat(np.arange(3), each)
    rewards = (generator.random((500, len(kinds), 5)) < truth.T[kinds]).astype(float)
    found = split_half(np.ones(rewards.shape, dtype=bool), rewards, kinds, np.arange(len(kinds)), generator)
    assert true_diversity(truth) == pytest.approx(diversity)
    assert found.mean() == pytest.approx(expected, abs=0.012)


def test_diversity_needs_two_units_and_is_significant_only_where_it_is_real():
    generator, kinds = np.random.default_rng(2), np.arange(60) % 3
    unlike, equal = ((generator.random((60, 5)) < reference_pool(d).T[kinds]) * 1.0 for d in (0.35, 0))
    assert balanced_diversity(unlike, kinds, np.arange(60)).p < 0.01
    assert balanced_diversity(equal, kinds, np.arange(60)).p > 0.05
    assert balanced_diversity(unlike, kinds, kinds) is None


def test_a_replayed_policy_is_not_moved_by_outcomes_that_it_did_not_choose():
    outcomes, kinds = (np.random.default_rng(0).random((40, 3)) < 0.5) * 1.0, np.arange(40) % 2
    order = shuffled_orders(40, 1, np.random.default_rng(0))
    for policy in (Policy(), GREEDY, UNIFORM):
        picks, rewards = replay(policy, outcomes, kinds, order, np.random.default_rng(3))
        flipped = 1 - outcomes
        flipped[order, picks] = rewards
        assert (replay(policy, flipped, kinds, order, np.random.default_rng(3))[0] == picks).all()


def test_resampling_keeps_the_rounds_of_a_base_task_together():
    for order in resampled_orders(np.arange(12) // 3, 20, 2, np.random.default_rng(0)):
        times = np.bincount(order, minlength=12).reshape(4, 3)
        assert (times == times[:, :1]).all()
