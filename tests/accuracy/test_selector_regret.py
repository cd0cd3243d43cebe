import numpy as np
import pytest

from pairlab.stats.bandit import Policy, reference_pool, simulate
from pairlab.stats.diversity import adaptive_diversity
from tests.support.regrets import POLICIES, check_regrets

pytestmark = pytest.mark.bench


def test_every_policy_has_its_reference_regret_and_the_lead_over_greedy_grows_with_diversity():
    leads = check_regrets((0.05, 0.1, 0.2, 0.3), POLICIES, tasks=1000, runs=300)
    print("\nThe lead over greedy, in 1,000 tasks:", ", ".join(f"{lead:.1f}" for lead in leads))


def test_a_selectors_own_log_seldom_makes_equals_look_diverse():
    def alarms(diversity):
        run = simulate(reference_pool(diversity), Policy(), tasks=90, runs=40)
        logs = zip(run.picks, run.rewards, run.kinds, strict=True)
        return sum(adaptive_diversity(*log, np.arange(90), 5, Policy()).p < 0.05 for log in logs)

    assert alarms(0) <= 5
    assert alarms(0.4) >= 20
