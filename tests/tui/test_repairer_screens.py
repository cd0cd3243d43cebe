"""A person finishes a merge on the play screen, and a replay shows that."""

import pytest

from pairlab.config import Config
from pairlab.record import events as ev
from pairlab.record.settings import REPAIRER
from pairlab.session.local import SavedSession
from pairlab_tui.app import PairlabApp
from pairlab_tui.screens.play import PlayScreen
from tests.support.sessions import running, tell
from tests.support.tiny_task import solve
from tests.tui.play.seated import WIDE, Person
from tests.tui.replaying import replaying
from tests.tui.staging import SMALL


@pytest.mark.slow
@pytest.mark.usefixtures("tests_always_pass")
async def test_a_person_is_shown_the_conflict_and_a_replay_shows_the_repairer_only_once_it_is_called(task):
    async with running(task, [solve(1), tell("[b]Mine.")], [solve(1, 9)], repair="human") as (hosted, saved):
        screen = PlayScreen(hosted.connect(REPAIRER), Config(), hosted=True)
        async with PairlabApp(screen, Config()).run_test(size=WIDE) as pilot:
            person = Person(pilot, screen, hosted, saved)
            await person.sees("shapes.py:2", "SECRET-SPEC-1", "SECRET-SPEC-2", "[b]Mine.", "enter  Start")
            person.press("enter")
            await person.sees("<<<<<<< seat A", "you are the repairer")
            person.go("u")
            await person.sees("There is still a conflict marker in shapes.py.")
            person.press("y")
            await hosted.finished()
    assert saved.summary["rescues"][0]["obstacle"] == "the repairer changed nothing"

    async with replaying(SavedSession(saved.folder), SMALL) as viewer:
        await viewer.sees("Seat B")
        assert "Repairer" not in viewer.text()
        viewer.player.seek(saved.of(ev.Briefed, REPAIRER)[0].seq)
        await viewer.press("period")
        await viewer.sees("Repairer", "<<<<<<< seat A")
        await viewer.press("home")
        await viewer.loses("Repairer")
