"""The schedule is balanced as docs/reference/study-file.md defines it. The counting is the test's own."""

import itertools
from collections import Counter

from hypothesis import example, given, settings
from hypothesis import strategies as st

from pairlab.study.schedule import ScheduleInputs, lay_out, spreads, williams_rows

PAIRS = ((1, 2), (1, 3), (2, 3))


def layout_of(seed=0, conditions=2, spare_tasks=0, pairs=1, solo=False, shared=False):
    names = tuple(f"c{number}" for number in range(conditions))
    tasks = {f"t{number}": PAIRS[:pairs] for number in range(conditions + spare_tasks)}
    return ScheduleInputs(seed, names, tasks, frozenset(names[1:2] * solo), frozenset(names[:1] * shared))


layouts = st.builds(
    layout_of,
    st.integers(0, 999),
    st.integers(1, 5),
    st.integers(0, 3),
    st.integers(1, 3),
    st.booleans(),
    st.booleans(),
)


def gap(counts, keys):
    values = [counts[key] for key in keys]
    return max(values, default=0) - min(values, default=0)


def tally(counts, place):
    for one in place.assignments:
        pair = tuple(sorted(one.features))
        for fact in (one.position, one.task, one.seat, (one.task, pair), (one.task, pair, one.feature)):
            counts[one.condition, fact] += 1
    counts.update(itertools.pairwise(one.condition for one in place.assignments))


@settings(max_examples=25)
@given(layouts)
@example(layout_of())
@example(layout_of(conditions=3, spare_tasks=2, pairs=3, solo=True, shared=True))
def test_it_is_balanced_for_every_number_from_2_to_60(layout):
    counts, size, step = Counter(), len(layout.conditions), layout.unit
    for place in lay_out(layout, 60):
        assert sorted(one.condition for one in place.assignments) == list(layout.conditions)
        assert len({one.task for one in place.assignments}) == size
        tally(counts, place)
        if place.number % step:
            continue
        assert gap(counts, itertools.permutations(layout.conditions, 2)) <= step * (1 + size % 2)
        for name in layout.conditions:
            assert gap(counts, ((name, position) for position in range(1, size + 1))) <= step
            assert gap(counts, ((name, task) for task in layout.pairs)) <= step
            assert name in layout.solo or gap(counts, ((name, seat) for seat in "AB")) <= 1
            for task, pairs in layout.pairs.items():
                assert gap(counts, ((name, (task, pair)) for pair in pairs)) <= step
                assert all(gap(counts, ((name, (task, pair, own)) for own in pair)) <= 1 for pair in pairs)


@settings(max_examples=15)
@given(layouts)
def test_a_whole_cycle_puts_every_task_in_every_condition_at_every_position_equally(layout):
    size, tasks = len(layout.conditions), len(layout.pairs)
    places = lay_out(layout, layout.unit * len(williams_rows(size)) * tasks)
    cells = Counter((one.condition, one.task, one.position) for place in places for one in place.assignments)
    assert len(cells) == size * tasks * size and len(set(cells.values())) == 1


@settings(max_examples=15)
@given(layouts, st.integers(1, 9))
def test_adding_participants_keeps_the_earlier_places(layout, rows):
    first, whole = lay_out(layout, rows * layout.unit), lay_out(layout, 20)
    assert whole[: len(first)] == first
    assert lay_out(layout, 20, first) == whole


def test_places_that_work_together_agree_on_all_but_seat_and_feature():
    places = lay_out(layout_of(conditions=3, spare_tasks=1, pairs=3, shared=True), 24)
    for place in places:
        (own,) = (one for one in place.assignments if one.partner_place)
        theirs = places[own.partner_place - 1].assignments[own.position - 1]
        assert (own.condition, theirs.partner_place) == ("c0", place.number)
        assert (own.task, own.features, own.condition) == (theirs.task, theirs.features, theirs.condition)
        assert {own.seat, theirs.seat} == {"A", "B"} and {own.feature, theirs.feature} == set(own.features)


def test_the_seed_decides_the_schedule():
    drawn = [lay_out(layout_of(seed, 3, 1, 3), 6) for seed in (1, 1, 2)]
    assert drawn[0] == drawn[1] != drawn[2]


def test_the_check_measures_what_is_uneven():
    layout = layout_of()
    assert not any(spreads(layout, lay_out(layout, 8)).values())
    assert spreads(layout, lay_out(layout, 1) * 3) == {
        **dict.fromkeys(("order", "task", "feature", "seat", "carry-over"), 3),
        "pair": 0,
    }
