"""The budget and the limits on concurrency hold, whatever the sessions cost and whenever they end."""

import asyncio
from collections import Counter
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from pairlab.experiments.batch import BatchItem, Schedule
from pairlab.threads import Slots

ARMS = [
    SimpleNamespace(providers=set(names), most_cost=most) for names, most in (("a", 6), ("ab", 4), ("b", 1))
]


@given(st.floats(0, 80), st.integers(1, 9), st.integers(1, 3), st.randoms(use_true_random=False))
def test_whole_groups_run_in_order_within_every_limit(budget, concurrency, limit, chance):
    groups = [[BatchItem(None, arm.most_cost, 0, n, arm.providers) for arm in ARMS] for n in range(10)]
    schedule = Schedule(groups, spent=0, budget=budget, concurrency=concurrency, provider_limits={"a": limit})
    running, ended = [], Counter()
    while running := running + list(iter(schedule.take, None)):
        assert len(running) <= concurrency
        assert sum("a" in item.providers for item in running) <= limit
        item = running.pop(chance.randrange(len(running)))
        schedule.charge(item, item.max_cost * chance.choice([0.1, 0.5, 1]))
        schedule.release(item, retry=False)
        ended[item.group] += 1
    assert schedule.spent <= budget + 1e-6
    assert ended == dict.fromkeys(range(len(ended)), len(ARMS))
    assert len(ended) == 10 or schedule.spent + 11 > budget


async def test_a_slot_is_not_lost_to_a_waiter_that_is_cancelled():
    slots, served = Slots(1), []

    async def use(name):
        async with slots:
            served.append(name)

    async with slots:
        early, granted, last = (asyncio.create_task(use(name)) for name in ("early", "granted", "last"))
        await asyncio.sleep(0)
        early.cancel()
        await asyncio.wait([early])
    granted.cancel()
    await last
    assert served == ["last"]
