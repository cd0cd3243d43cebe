"""Where panes go, and what the timeline's columns hold."""

import itertools

import pytest
from textual.geometry import Size

from pairlab.record import events as ev
from pairlab.record.fold import fold_all
from pairlab.record.verdict import Tally
from pairlab_tui.drawing.lanes import Lanes
from pairlab_tui.widgets.pane_layout import SEAT_VIEWS, TEAM, owners, plan
from tests.tui.staging import StagedSession


@pytest.mark.parametrize("seats", ["A", "AB", "ABC", "ABCD", "ABCDEF"])
def test_panes_tile_the_screen_and_every_view_can_be_reached(seats):
    sizes = itertools.product((80, 119, 120, 160, 240), (18, 20, 33, 41, 60))
    for size, current, is_zoomed in itertools.product(sizes, owners(seats), (False, True)):
        layout = plan(Size(*size), seats, current, is_zoomed=is_zoomed)
        regions = [slot.region for slot in layout.slots]
        assert all(region.width >= 34 and region.height >= 6 for region in regions)
        regions += filter(None, (layout.timeline, layout.tab_bar))
        assert sum(region.area for region in regions) == Size(*size).area
        assert not any(one.overlaps(other) for one, other in itertools.combinations(regions, 2))
        views = sorted(view for slot in layout.slots if slot.owner == current for view in slot.views)
        assert views == sorted(("all", "chat") if current == TEAM else SEAT_VIEWS)


def test_each_kind_of_work_has_its_own_mark_in_any_order_of_states(tmp_path):
    session = StagedSession(tmp_path)
    session.view("A", "store.py")
    session.collide()
    session.bash("A", "test", tests=Tally(failed=1))
    session.say("B", "oh")
    action = session.act("B", "wait", {})
    session.edit("A", "store.py", ", from_a", "")
    session.time += 1.5
    session.result("B", action)
    session.emit(ev.StatusChanged(seat="A", status="ended", end="submitted"))
    lanes = Lanes()
    assert lanes.marks(fold_all(session.events), 10, 16, 16) == {
        "A": "▁▃▇▁✗▁▁▇■  ",
        "B": "▁▁▁▇▁◆┄┄┄▁▁",
        "merge": "━━━××××━━━━",
    }
    for length in range(len(session.events), 0, -1):
        state = fold_all(session.events[:length])
        assert lanes.marks(state, 10, 16, 16) == Lanes().marks(state, 10, 16, 16)
