"""Turning a Connection's updates into frames."""

import subprocess
import sys

from pairlab.record import events as ev
from pairlab.record.fold import fold_all
from pairlab.record.updates import Delta
from pairlab.session.local import LocalConnection
from pairlab_tui.follower import Follower, Frame, LiveText, advance
from tests.tui.staging import StagedSession


async def test_a_burst_of_updates_becomes_a_few_frames_and_loses_nothing(tmp_path):
    session = StagedSession(tmp_path)
    for number in range(2000):
        session.say("A", str(number))
    session.end()
    frames = []
    await Follower(LocalConnection(session), frames.append).run()
    assert len(frames) < 200
    assert frames[-1].state == fold_all(session.events)
    assert frames[-1].is_abandoned


def test_a_retry_drops_the_streamed_reply_of_that_seat_alone():
    frame = Frame()
    for seat, channel in (("A", "reasoning"), ("A", "text"), ("A", "output"), ("B", "text")):
        frame = advance(frame, Delta(seat=seat, channel=channel, text="half"))
    frame = advance(frame, ev.Notice(seat="A", text="trying again"))
    assert frame.streams == {"A": LiveText(output="half"), "B": LiveText(text="half")}


def test_plain_descriptions_load_without_the_interface():
    code = "import sys, pairlab.text.events, pairlab.text.verdicts; sys.exit('textual' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
