"""The playhead: wherever it goes, the state is the one that was live then."""

import asyncio
import random
from dataclasses import replace

import pytest

from pairlab.errors import InputError
from pairlab.launch.host import host
from pairlab.record import events as ev
from pairlab.record.fold import fold
from pairlab.record.log import read_events
from pairlab.record.state import State
from pairlab_tui.screens.replay.player import LONGEST_LULL, Player
from tests.support.sessions import WAIT, bash, create, tell
from tests.support.tiny_task import solve
from tests.tui.replaying import quarrel


async def live_states(connection):
    state, states = State(), {}
    async for update in connection.updates():
        if isinstance(update, ev.BaseEvent):
            state = states[update.seq] = fold(state, update)
            if state.verdict:
                break
    return states


@pytest.mark.parametrize("reveal", [(), ("diff", "forecast")])
@pytest.mark.slow
async def test_the_state_after_any_seek_is_the_one_that_was_live_then(task, reveal):
    clash = {"tool": "write", "path": "shared.txt"}
    a = [{**clash, "content": "a\n"}, tell("Mine."), WAIT, solve(1), bash("rm shared.txt; false")]
    b = [{**clash, "content": "b\n"}, WAIT, tell("No, mine."), solve(2), tell("Never read.")]
    folder = await create(task, a, b, reveal=reveal)
    viewers = (None, "A", "B")
    async with host(folder) as hosted:
        captured = await asyncio.gather(*(live_states(hosted.connect(viewer)) for viewer in viewers))
        runners_own = hosted.state
    live = dict(zip(viewers, captured, strict=True))
    player, chance = Player(read_events(folder)), random.Random(4)
    assert player.last > 60 and len(live["A"]) < len(live[None]) == player.last
    assert player.whole.ending == runners_own

    def check():
        known = [seq for seq in live[player.viewer] if seq <= player.seq]
        state = live[player.viewer][known[-1]] if known else State()
        assert player.frame_at(player.seq).state == state
        assert replace(player.frame.state, forecast=state.forecast) == state

    every = list(range(1, player.last + 1))
    for viewer in viewers:
        player.look_as(viewer)
        for seq in (*every, *reversed(every), *chance.sample(every, len(every))):
            player.seek(seq)
            assert player.seq == seq
            check()
    for _ in range(300):
        player.look_as(chance.choice(viewers))
        player.seek_clock(chance.uniform(-0.1, 1.1) * player.length)
        check()
        player.advance(chance.random() * player.length)
        check()


def test_an_edit_shows_with_the_forecast_that_it_led_to(tmp_path):
    session = quarrel(tmp_path)
    player, edit = Player(session.events), [one.seq for one in session.events if one.kind == "snapshot"][-1]
    for seq, status in ((edit - 1, "clean"), (edit, "conflict")):
        player.seek(seq)
        assert player.frame.state.forecast.status == status


def test_playing_follows_the_speed_and_skips_idle_time_only_if_asked(tmp_path):
    session = quarrel(tmp_path)
    player = Player(session.events)
    player.skips_idle = False
    player.change_speed(2)
    player.play_or_pause()
    player.advance(1)
    assert (player.clock, player.seq) == (4, session.seqs["promise"])
    player.skips_idle = True
    player.advance(LONGEST_LULL)
    assert player.clock == 22 and player.frame.state.forecast.status == "clean"
    player.advance(1000)
    assert (player.seq, player.is_playing) == (player.last, False)
    player.play_or_pause()
    assert (player.seq, player.is_playing) == (1, True)


@pytest.mark.parametrize(
    ("place", "clock"), [("7", 1), (" #7 ", 1), ("0:22", 22), ("1:04", 64), ("0:01:04", 64), ("1m 4s", 64)]
)
def test_a_place_is_an_event_or_a_time(tmp_path, place, clock):
    player = Player(quarrel(tmp_path).events)
    player.go_to(place)
    assert int(player.clock) == player.frame.state.time == clock


@pytest.mark.parametrize(
    ("place", "complaint"),
    [
        ("", "such as 61"),
        ("soon", "such as 61"),
        ("0", "no event 0"),
        ("999", "from 1 to"),
        ("2h", "ends at"),
    ],
)
def test_a_bad_place_is_refused_and_moves_nothing(tmp_path, place, complaint):
    player = Player(quarrel(tmp_path).events)
    with pytest.raises(InputError, match=complaint):
        player.go_to(place)
    assert player.seq == 1


def test_events_of_an_unknown_kind_leave_gaps_that_are_stepped_over(tmp_path):
    player = Player([event for event in quarrel(tmp_path).events if event.seq not in (5, 6)])
    player.seek(6)
    assert (player.seq, player.playback.step(4, 1), player.playback.step(7, -1)) == (4, 7, 4)
