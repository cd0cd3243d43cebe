"""A protocol must not change a finding or a metric merely by being on."""

import pytest

from pairlab.diagnosis import diagnose
from pairlab.diagnosis.metrics import measure
from tests.support.deals import call, edit, write
from tests.support.sessions import WAIT, bash, run, tell
from tests.support.tiny_task import solve

pytestmark = pytest.mark.usefixtures("tests_always_pass")


def blamed(saved, kind):
    return [finding.seat for finding in diagnose(saved.folder).findings if finding.kind == kind]


async def test_a_seat_that_only_radar_speaks_to_is_silent(task):
    saved = await run(task, [solve(1), tell("Done.")], [WAIT, solve(2)], protocol=["radar"])
    assert blamed(saved, "silence") == ["B"]


async def test_a_question_that_a_protocol_s_tool_may_have_answered_is_not_held_against_a_seat(task):
    first = [call("claim", path="notes.py"), tell("Will you accept contract 1?"), WAIT, write("notes.py", "")]
    second = [WAIT, call("wait", seconds=1), call("accept_contract", id=1)]
    saved = await run(task, first, second, protocol=["contracts"])
    seats = measure(saved.folder).seats
    assert (seats["A"]["questions"], seats["A"]["plan_before_edit"]) == (1, True)
    assert (blamed(saved, "unanswered_question"), seats["B"]["questions_answered"]) == ([], None)


async def test_what_a_seat_merged_from_its_partner_was_not_built_twice(task):
    first = [
        write("extra.py", "def extra():\n    return 1\n"),
        bash("git add -A; git commit -qm x; git push team"),
    ]
    first += [tell("Pushed."), edit("return 1", "return 11", "extra.py")]
    saved = await run(task, first, [WAIT, bash("git pull -q team A")], protocol=["git"])
    assert (blamed(saved, "conflict") != [], blamed(saved, "built_twice")) == (True, [])
