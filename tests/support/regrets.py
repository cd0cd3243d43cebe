"""Mean regrets, with their spread, from a separately written simulation of 1,000 runs."""

import itertools
import math

from pairlab.stats.bandit import GREEDY, UNIFORM, Policy, reference_pool, simulate

POLICIES = {
    "uniform": UNIFORM,
    "greedy": GREEDY,
    "no context": Policy(0.5, features="none"),
    "alpha 0.5": Policy(0.5),
    "alpha 1": Policy(),
    "extended": Policy(0.5, features="extended"),
}
REGRETS = {
    (0.05, 50): ((2.5, 0.2), (2.4, 0.8), (2.5, 0.6), (2.3, 0.6), (2.3, 0.4), (2.3, 0.6)),
    (0.05, 200): ((10.0, 0.5), (9.4, 3.6), (9.5, 2.8), (8.4, 2.7), (8.5, 1.6), (8.3, 2.7)),
    (0.05, 1000): ((50.0, 1.1), (46.3, 18.8), (46.1, 15.0), (34.1, 14.4), (33.6, 8.3), (35.8, 11.0)),
    (0.1, 50): ((5.0, 0.5), (4.6, 1.7), (4.7, 1.3), (4.2, 1.1), (4.4, 0.8), (4.2, 1.1)),
    (0.1, 200): ((20.0, 1.0), (17.7, 7.2), (17.8, 5.5), (13.4, 4.8), (14.5, 3.1), (13.4, 4.7)),
    (0.1, 1000): ((100.0, 2.2), (87.0, 37.4), (83.9, 28.0), (45.8, 22.1), (44.6, 13.5), (50.2, 18.7)),
    (0.2, 50): ((10.0, 1.0), (8.2, 3.2), (8.8, 2.4), (6.9, 1.8), (7.5, 1.4), (7.0, 1.8)),
    (0.2, 200): ((40.0, 2.0), (30.6, 13.9), (32.2, 9.7), (18.5, 7.4), (20.1, 5.1), (18.5, 7.2)),
    (0.2, 1000): ((200.0, 4.4), (148.5, 71.9), (149.9, 47.6), (56.7, 33.3), (43.1, 19.1), (56.6, 30.1)),
    (0.3, 50): ((15.0, 1.5), (11.0, 4.5), (12.3, 3.2), (8.7, 2.4), (9.5, 1.9), (8.7, 2.2)),
    (0.3, 200): ((60.0, 3.0), (40.2, 19.9), (45.0, 13.3), (20.3, 9.5), (21.2, 6.4), (20.5, 8.9)),
    (0.3, 1000): ((299.9, 6.5), (193.3, 102.5), (210.8, 65.5), (61.5, 45.6), (37.4, 20.9), (57.6, 38.2)),
}
"""By diversity and number of tasks, for each policy."""


def check_regrets(diversities, names, tasks, runs):
    leads = []
    for diversity in diversities:
        truth = reference_pool(diversity)
        found = {name: simulate(truth, POLICIES[name], tasks, runs).regret.mean(axis=0) for name in names}
        for name, horizon in itertools.product(
            names, (length for length in (50, 200, 1000) if length <= tasks)
        ):
            mean, spread = REGRETS[diversity, horizon][list(POLICIES).index(name)]
            allowed = 4 * spread * math.sqrt(1 / runs + 1 / 1000) + 0.1
            assert abs(found[name][horizon - 1] - mean) <= allowed, (diversity, name, horizon)
        leads.append(found["greedy"][-1] - found["alpha 1"][-1])
    assert all(less < more for less, more in itertools.pairwise([0, *leads])), leads
    return leads
