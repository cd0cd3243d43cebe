"""Protocols in watch, replay, the headless story and the exports, from the log alone."""

import pytest

from pairlab.record import events as ev
from pairlab.record.boards import Guide
from pairlab.session.local import LocalConnection, SavedSession
from pairlab_tui.cli.session_text import narrate
from pairlab_tui.drawing.boards import Passage, RowBlock, guide_blocks, passages
from pairlab_tui.drawing.entries import StepBlock
from pairlab_tui.drawing.lanes import EDIT, Lanes, by_order
from pairlab_tui.screens.replay.player import Player
from tests.support.deals import call, recorded
from tests.support.exports import export
from tests.support.sessions import WAIT, run
from tests.support.tiny_task import solve
from tests.tui.replaying import replaying
from tests.tui.staging import SMALL, watching

OLD, NEW = "def three():\n    return None", "def three():\n    return 3  # <b>both</b>"


@pytest.fixture
async def saved(task, tests_always_pass):
    proposer = [call("propose_edit", path="shapes.py", old=OLD, new=NEW, why="For us both."), WAIT]
    proposer += [call("promise", path="shapes.py", signature="two(scale)"), solve(1)]
    return await run(task, proposer, [WAIT, call("accept_edit", id=1)], protocol=["contracts", "shared-edit"])


@pytest.mark.slow
async def test_a_replay_has_the_boards_of_each_moment_and_the_diffs_of_each_base(saved):
    proposed, [moved] = recorded(saved, "proposed")[0], saved.of(ev.BaseMoved)
    async with replaying(SavedSession(saved.folder), at=proposed.seq) as viewer:
        await viewer.sees("contracts, shared-edit", "◆ shared-edit", "+     return 3")
        await viewer.press("o")
        await viewer.sees("the observer's", "from A: open", "-     return None", pane="sheet")
        await viewer.press("full_stop")
        await viewer.sees("from A: landed", pane="sheet")
        await viewer.press("comma")
        await viewer.sees("from A: open", pane="sheet")
        await viewer.press("o")

        viewer.screen.jump(moved.seq)
        await viewer.press("m")
        await viewer.settles()
        assert "three" not in viewer.text("sheet")
        await viewer.press("escape")
        await viewer.answer("slash", "# <b>both")
        await viewer.sees("4 of 5", "a shared change in A's shapes.py")
        await viewer.press("enter")
        await viewer.sees("+1 −1", "return 3", pane="sheet")
        await viewer.press("escape", "N", "N")
        await viewer.sees("in news from shared-edit")
        await viewer.press("enter")
        await viewer.sees("shared-edit: proposed", "For us both.", "It calls for B.", pane="sheet")


@pytest.mark.slow
async def test_in_watch_a_seat_has_only_its_own_boards(saved):
    private = recorded(saved, "shortfall")[-1]
    assert private.audience == ("A",)
    async with watching(SavedSession(saved.folder), SMALL, hosted=False) as viewer:
        await viewer.sees("Verdict")
        await viewer.press("escape", "p", "p", "o")
        await viewer.sees("B's, at", "Contract 1", pane="sheet")
        rows = [block.row for block in viewer.app.screen.sheet._blocks if isinstance(block, RowBlock)]
        boards = saved.state.boards
        assert rows == [*boards["contracts", "B"].rows, *boards["shared-edit", "B"].rows]
        await viewer.press("v")
        await viewer.sees("Protocol: contracts", pane="sheet")


async def test_bookkeeping_is_in_no_step_lane_story_or_export(saved, tmp_path):
    player, stops = Player(saved.events), []
    while seq := player.step(1):
        player.seek(seq)
        stops.append(player.playback.event_at(seq))
    assert saved.of(ev.Noted)
    assert "protocol_read" not in {event.kind for event in stops}
    news = [event for event in saved.of(ev.ProtocolEvent) if event.text]
    assert [event for event in stops if event.kind == "protocol"] == news
    lanes = Lanes().marks(saved.state, player.last, player.last, player.last, by_order)
    assert EDIT in lanes["A"]
    assert EDIT not in lanes["B"]

    steps = [StepBlock(entry, is_named=True) for entry in saved.state.story]
    assert any("promises two(scale)" in row.plain for step in steps for row in step.draw(200))

    lines = []
    await narrate(LocalConnection(SavedSession(saved.folder), None), lines.append)
    assert "(contracts, shared-edit)" in lines[0]
    assert " " * 10 + "+    return 3  # <b>both</b>" in lines
    assert any(line.endswith("◇ contracts, to A:") for line in lines)
    assert not any("board" in line or "propose_edit" in line for line in lines)

    for name, shown in (("markdown", "# <b>both</b>\n```"), ("html", "# &lt;b&gt;both&lt;/b&gt;</code>")):
        export(saved, name, out := tmp_path / f"session.{'md' if name == 'markdown' else name}")
        text = out.read_text()
        assert all(words in text for words in (shown, "shared-edit: proposed", "contracts: shortfall (to A)"))
        assert "A shared change landed in" in text
        assert ": board" not in text


@pytest.mark.parametrize(
    ("text", "washes"),
    [
        ("Look.\n kept\n-old\n+new", ["", "", "removed", "added"]),
        ("Files:\n- a.py\n- b.py", ["", "", ""]),
        ("-1 is returned\nthen more", ["", ""]),
    ],
)
def test_only_a_diff_at_the_end_of_a_text_is_coloured(text, washes):
    assert [row.style for block in passages(text) for row in block.draw(40)] == washes


def test_a_guide_is_wrapped_afresh_but_keeps_its_lists():
    *_, passage = guide_blocks([Guide(name="x", text="One\ntwo.\n\n- a\n- b\n  c")])
    assert passage == Passage("One two.\n\n- a\n- b\n  c")
