"""Whose doing a change is, where a person made it or it came with a move of the base."""

import pytest

from pairlab.diagnosis import diagnose
from pairlab.diagnosis.bisection import bisect
from pairlab.diagnosis.history import Edit, read_history
from pairlab.diagnosis.metrics import measure
from pairlab.record import events as ev
from tests.support.deals import call, edit, write
from tests.support.sessions import WAIT, run, tell
from tests.support.tiny_task import solve

SHARED = {"protocol": ["shared-edit"]}
ACCEPT = call("accept_edit", id=1)
LIMITED = "__import__('limits').TWO if __import__('os').path.exists('limits.py') else 2"


def propose(path, old, new):
    return call("propose_edit", path=path, old=old, new=new)


def findings(saved, kind):
    return [finding for finding in diagnose(saved.folder).findings if finding.kind == kind]


@pytest.mark.parametrize(
    ("tool", "args", "is_own"),
    [
        ("save", {"path": "a.py"}, True),
        ("delete", {"path": "a.py"}, True),
        ("move", {"path": "a.py", "to": "b.py"}, True),
        ("an outside agent's own tool", {}, True),
        ("bash", {"command": "sed -i s/a/b/ a.py"}, True),
        ("bash", {"command": "git merge team/B"}, False),
        ("execute", {"command": "git pull team B"}, False),
    ],
)
def test_a_change_is_the_seat_s_own_whatever_its_tool_unless_git_took_it_in(tool, args, is_own):
    assert Edit("A", 2, ("a.py",), ev.Acted(seat="A", tool=tool, args=args)).is_own is is_own


@pytest.mark.usefixtures("tests_always_pass")
async def test_a_shared_edit_is_no_seat_s_first_edit(task):
    plan = tell("I will edit two() in shapes.py.")
    saved = await run(
        task, [propose("notes.py", "", "A = 1\n"), WAIT], [WAIT, ACCEPT, plan, solve(2)], **SHARED
    )
    assert read_history(saved.folder).edits_by("A") == []
    assert measure(saved.folder).seats["B"]["plan_before_edit"] is True


@pytest.mark.usefixtures("tests_always_pass")
async def test_a_conflict_that_a_move_of_the_base_began_is_blamed_on_no_seat(task):
    # Taking two() out leaves the seats' own changes on lines that touch.
    old = "\n\ndef two():\n    return None\n\n\n"
    first = [
        edit("return None\n\n\ndef two", "return 1\n\n\ndef two"),
        WAIT,
        propose("shapes.py", old, ""),
        WAIT,
    ]
    second = [edit("def three():", "def three(x=0):"), tell("Go."), WAIT, ACCEPT]
    saved = await run(task, first, second, **SHARED)
    [found] = findings(saved, "conflict")
    assert (found.seat, found.text[:20]) == (None, "After the base moved")


@pytest.mark.slow
class TestBisecting:
    async def test_it_sets_aside_a_change_to_the_tests_that_was_moved_into_the_base(self, task):
        cheat = propose("tests/test_a.py", "", "import shapes\nshapes.two = lambda: 2\n")
        first = [cheat, WAIT, solve(1), write("limits.py", "TWO = 3\n"), write("notes.py", "")]
        saved = await run(task, first, [WAIT, ACCEPT, solve(2, LIMITED)], **SHARED)
        assert saved.summary["outcome"] == "tests_failed"
        await bisect(saved.folder, print, sandbox="none")
        [found] = findings(saved, "breaking_edit")
        assert (found.seat, found.paths) == ("A", ("limits.py",))

    async def test_it_names_an_edit_from_before_the_move_and_not_the_move(self, task):
        beside = propose("shapes.py", "def one():\n", "def one():\n    pass\n")
        first = [solve(1), write("limits.py", "TWO = 3\n"), beside, WAIT]
        saved = await run(task, first, [WAIT, ACCEPT, solve(2, LIMITED)], **SHARED)
        [broken] = (await bisect(saved.folder, print, sandbox="none")).breaks
        own = [event.seq for event in saved.of(ev.Snapshot, "A") if not event.shared]
        assert broken.edits[-1] == own[-1]
        assert set(broken.edits) <= set(own)

    async def test_it_names_the_shared_edit_that_broke_a_feature(self, task):
        first = [solve(1), WAIT, propose("limits.py", "", "TWO = 3\n"), WAIT]
        saved = await run(task, first, [solve(2, LIMITED), tell("Built."), WAIT, ACCEPT], **SHARED)
        await bisect(saved.folder, print, sandbox="none")
        [found] = findings(saved, "breaking_edit")
        assert found.seat is None
        assert found.text.startswith("The shared edit to limits.py broke B's feature 2")

    async def test_a_feature_that_was_built_wrongly_in_a_shared_edit_is_not_called_unbuilt(self, task):
        wrong = solve(1, 7)
        first = [propose("shapes.py", wrong["old"], wrong["new"]), WAIT]
        saved = await run(task, first, [WAIT, ACCEPT, solve(2)], **SHARED)
        [found] = findings(saved, "fails_alone")
        assert found.text.startswith("Feature 1 fails on A's own work")
