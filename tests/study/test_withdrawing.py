"""A withdrawal leaves nothing of the person, and their place is filled as it was."""

import asyncio

import pytest

from pairlab.catalog.database import catalog_file
from pairlab.config import cache_folder, repairs_folder
from pairlab.errors import InputError
from pairlab.launch.fork import ForkOptions, create_fork
from pairlab.launch.repair_session import repair_prefix
from pairlab.record.later_verdicts import VERDICTS_NAME
from pairlab.record.log import LOG_NAME, is_running
from pairlab.session.journal import timestamp
from pairlab.session.workspaces import workspace_folder
from pairlab.study.participation import Dismissed, Participation
from pairlab.study.stages import status_of
from pairlab.study.withdraw import withdraw
from tests.support.engines import engines_of
from tests.support.machine import eventually
from tests.support.sessions import Saved, pairlab
from tests.support.studies import (
    CONDITIONS,
    QUESTIONNAIRES,
    WITH_EACH_OTHER,
    at_a_task,
    files_under,
    fill_in,
    set_up,
    take_part,
    take_seat,
    work,
    write_study,
)


def traces(home, *words):
    found = {path: str(path).encode() + content for path, content in files_under(home).items()}
    found |= {link: bytes(link.readlink()) for link in home.rglob("*") if link.is_symlink()}
    return [path for path, content in found.items() if any(word.encode() in content for word in words)]


async def test_the_place_is_filled_again_with_the_same_assignment(tmp_path, home):
    path = write_study(tmp_path, CONDITIONS, QUESTIONNAIRES)
    opened = await set_up(path)
    person, other = map(Participation, opened.tokens.values())
    opened.study.note_export(tmp_path / "too-early")
    await asyncio.to_thread(eventually, lambda: timestamp() > opened.study.roster().exports[0].at)
    for one in (person, other):
        one.consent(publish=True)
    opened.study.note_export(tmp_path / "shared")
    held = await withdraw(opened.study, person.code.lower())
    assert [export.path for export in held.exports] == [str(tmp_path / "shared")]
    with pytest.raises(Dismissed):
        person.answer("years", "Long")
    assert not traces(home, person.code) and opened.study.record(other.code)
    with pytest.raises(InputError, match="nobody in this study"):
        await withdraw(opened.study, person.code)
    again = await set_up(path)
    (code,) = again.tokens
    assert code != person.code
    assert again.roster.places[0] == opened.roster.places[0].model_copy(
        update={"code": code, "withdrawals": 1}
    )


async def test_whoever_waits_for_a_partner_gets_the_replacement_or_can_go_on(tmp_path):
    path = write_study(tmp_path, WITH_EACH_OTHER)
    opened = await set_up(path)
    first, second = map(Participation, opened.tokens.values())
    await take_part(first, until=at_a_task)
    assert await first.open_task() is None
    await withdraw(opened.study, second.code)
    assert first.stage().standing == "waiting"
    assert status_of(opened.study)["withdrawals"] == 0, "the second had not consented"
    (third,) = map(Participation, (await set_up(path)).tokens.values())
    assert (await take_part(third, until=at_a_task)).standing == "new"
    await first.skip_task()
    await take_part(third)
    assert third.debrief()[0].ending == "partner_skipped"


async def test_a_damaged_log_and_a_killed_engine_keep_nothing_from_being_deleted(tmp_path, home):
    opened = await set_up(write_study(tmp_path))
    person = Participation(next(iter(opened.tokens.values())))
    one = (await take_part(person, until=at_a_task)).assignment
    folder = await person._make_session(person.course(), one, {one.seat: person.code})
    fork = await create_fork(ForkOptions(session=folder, at=1), print)
    workspaces = [workspace_folder(each, Saved(each).state.origin, one.seat) for each in (folder, fork)]
    for place in (*workspaces, cache_folder() / "scratch/abandoned"):
        place.mkdir(parents=True)
        (place / "shapes.py").write_text("PLANTED-WORDS")
    for each in (folder, fork):
        first, rest = (each / LOG_NAME).read_text().split("\n", 1)
        (each / LOG_NAME).write_text(f"{first}\ndamaged\n{rest}")
    await withdraw(opened.study, person.code)
    assert not traces(home, person.code, "PLANTED-WORDS") and not list(home.glob("made-here/*"))


async def test_the_sessions_in_which_their_work_was_repaired_go_too(tmp_path):
    opened = await set_up(write_study(tmp_path))
    person = Participation(next(iter(opened.tokens.values())))
    one = (await take_part(person, until=at_a_task)).assignment
    folder = await person._make_session(person.course(), one, {one.seat: person.code})
    interrupted, older = f"{repair_prefix(Saved(folder).state.origin.id)}0123456789ab", "ba9876543210"
    of_others = [f"{repair_prefix('another')}0123456789ab", "0123456789ab"]
    (folder / VERDICTS_NAME).write_text(f'{{"verdicts": [{{"verdict": {{"rescues": [{{"session": "{older}"')
    for name in (interrupted, older, *of_others):
        (repairs_folder() / name).mkdir(parents=True)
    await withdraw(opened.study, person.code)
    assert {path.name for path in repairs_folder().iterdir()} == set(of_others)


@pytest.mark.slow
async def test_a_running_shared_session_goes_with_its_workspaces_forks_and_indexes(tmp_path, home):
    path = write_study(tmp_path, WITH_EACH_OTHER, QUESTIONNAIRES)
    opened = await set_up(path)
    leaver, stayer = people = list(map(Participation, opened.tokens.values()))
    for person in people:
        await take_part(person, until=at_a_task)
    seats = await asyncio.gather(*map(take_seat, people))
    staying = asyncio.create_task(work(seats[1]))
    await work(seats[0], say="PLANTED-WORDS", submit=False)
    (folder,) = opened.study.sessions()
    last = Saved(folder).events[-1].seq
    forked = pairlab(
        "fork", folder, "--at", last, "--seat", "bot:silent", "--seat", "bot:silent", "--headless"
    )
    assert forked.returncode == 0, forked.stderr
    assert pairlab("sessions", "--json").returncode == 0 and catalog_file().exists()
    assert is_running(folder) and list(home.glob("workspaces/*"))

    held = await withdraw(opened.study, leaver.code)
    await staying
    assert len(held.sessions) == 2 and held.shared == ((stayer.code, 1),)
    assert not traces(home, leaver.code, "PLANTED-WORDS")
    assert not [path for part in ("workspaces", "sessions", "made-here") for path in home.glob(f"{part}/*")]
    assert len(list(home.glob("tokens/*"))) == 1 and not catalog_file().exists()
    await asyncio.to_thread(eventually, lambda: not engines_of(home))
    assert status_of(opened.study)["places"][1]["tasks"][0]["ending"] == "partner_withdrew"
    fill_in(stayer)
    assert stayer.debrief()[0].ending == "partner_withdrew"

    (newcomer,) = map(Participation, (await set_up(path)).tokens.values())
    assert (await take_part(newcomer, until=at_a_task)).standing == "lost"
    await withdraw(opened.study, stayer.code)
    assert newcomer.stage().standing == "new"
