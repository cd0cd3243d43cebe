"""Detectable effects, against published sample sizes and a plain enumeration."""

import itertools
import math

import pytest

from pairlab.stats.paired import detectable_difference, detectable_effect, mcnemar, rate_power


@pytest.mark.parametrize(("effect", "needed"), [(0.2, 199), (0.5, 34), (0.8, 15)])
def test_the_usual_effect_sizes_need_the_usual_numbers(effect, needed):
    assert detectable_effect(needed) < effect < detectable_effect(needed - 1)


def test_the_power_for_pass_rates_is_that_of_counting_every_outcome():
    units, chances = 12, (0.8 * 0.8, 0.2 * 0.2, 2 * 0.8 * 0.2)
    found = sum(
        math.comb(units, first)
        * math.comb(units - first, second)
        * math.prod(map(pow, chances, (first, second, units - first - second)))
        for first, second in itertools.product(range(units + 1), repeat=2)
        if first + second <= units and mcnemar(first, second) <= 0.05
    )
    assert rate_power(units, 0.6) == pytest.approx(found)
    assert rate_power(units, detectable_difference(units)) == pytest.approx(0.8, abs=0.001)


def test_too_few_participants_detect_nothing():
    assert detectable_effect(1) is None
    assert detectable_difference(5) is None and detectable_difference(6) < 1
    assert math.isfinite(detectable_effect(2, 0.005))
