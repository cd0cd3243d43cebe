"""One participant's way through a study, with no screen."""

import contextlib

import pytest

from pairlab.errors import InputError
from pairlab.launch.serve import end_engine, without_paths
from pairlab.record.consent import read_consent
from pairlab.record.events import Judged
from pairlab.record.verdict import Verdict
from pairlab.session.journal import Journal
from pairlab.study.file import hash_of
from pairlab.study.participation import Dismissed, Participation, presence_file
from pairlab.study.stages import status_of
from tests.support.sessions import Saved
from tests.support.studies import (
    CONDITIONS,
    PRACTICE,
    QUESTIONNAIRES,
    at_a_task,
    files_under,
    set_up,
    take_part,
    take_seat,
    work,
    write_study,
)


@pytest.mark.slow
async def test_a_participant_goes_from_consent_to_the_debrief(tmp_path):
    path = write_study(tmp_path, PRACTICE, CONDITIONS, QUESTIONNAIRES)
    opened = await set_up(path)
    code, token = next(iter(opened.tokens.items()))
    person = Participation(token)
    await take_part(person, publish=False)
    results = person.debrief()
    assert [result.verdict.outcome for result in results] == ["pass"] * 3
    assert {result.partner.label for result in results} == {"bot:careful", "bot:silent"}
    record = opened.study.record(code)
    asked = [(one.questionnaire, one.position) for one in record.sittings if one.finished_at]
    assert asked == [("background", None), ("experience", 1), ("experience", 2), ("closing", None)]
    for result, attempt in zip(results, record.attempts, strict=True):
        one, folder = result.assignment, opened.study.sessions_folder / attempt.session
        settings = Saved(folder).state.origin.settings
        assert attempt.ending == "done" and settings.features == one.features
        assert settings.trial.participants == {one.seat: code}
        assert settings.trial.factors == {"study_hash": hash_of(path), "position": str(one.position)}
        assert read_consent(folder) == {one.seat: False}
        assert "verdict" in settings.terms.hide
        assert ("partner" in settings.terms.hide) == (one.condition == "quiet")


@pytest.fixture
async def opened(tmp_path):
    return await set_up(write_study(tmp_path, CONDITIONS, QUESTIONNAIRES))


def first_token(opened):
    return next(iter(opened.tokens.values()))


def test_nothing_is_kept_of_someone_who_only_reads_the_consent_text(opened, home):
    before = files_under(home)
    person = Participation(first_token(opened))
    assert person.stage().form.text == "We record what you do."
    with pytest.raises(InputError, match="not the part"):
        person.answer("years", "Long")
    person.close()
    assert files_under(home) == before and not presence_file(person.code).exists()


def test_a_second_terminal_replaces_the_first_in_mid_questionnaire(opened):
    first = Participation(first_token(opened))
    first.consent(publish=True)
    first.answer("years", "Long")
    second = Participation(first_token(opened))
    with pytest.raises(Dismissed, match="another terminal"):
        first.answer("sleep", 1)
    first.close()
    assert second.stage().answers == {"years": "Long"}


@pytest.mark.parametrize(("question", "answer"), [("sleep", 6), ("sleep", True), ("years", 1), ("age", 1)])
def test_only_an_answer_that_was_offered_is_taken(opened, question, answer):
    person = Participation(first_token(opened))
    person.consent(publish=True)
    with pytest.raises(InputError):
        person.answer(question, answer)
    with pytest.raises(InputError, match="years has no answer"):
        person.finish_questionnaire()


async def test_no_result_is_given_while_a_question_is_open(opened):
    person = Participation(first_token(opened))
    await take_part(person, until=at_a_task)
    await person.skip_task()
    await person.skip_task()
    with pytest.raises(InputError):
        person.debrief()
    assert person.stage().questionnaire.name == "closing"
    person.finish_questionnaire()
    assert [result.ending for result in person.debrief()] == ["skipped", "skipped"]


async def test_words_that_were_seen_are_kept_when_the_file_changes(opened, tmp_path):
    early, late = map(Participation, opened.tokens.values())
    early.consent(publish=True)
    early.answer("years", "Long")
    on_screen, path = late.stage(), tmp_path / "trial.toml"
    old = hash_of(path)
    path.write_text(path.read_text().replace("We record", "We film").replace("How rested", "How awake"))
    await set_up(path)
    late.consent(on_screen, publish=False)
    assert {(one.consent.text, one.consent.version) for one in opened.study.records()} == {
        ("We record what you do.", old)
    }
    assert ["rested" in one.stage().questions[1].text for one in (early, late)] == [True, False]


async def test_a_task_that_cannot_be_opened_is_reported_and_does_not_trap(opened, tmp_path):
    person = Participation(first_token(opened))
    task = (await take_part(person, until=at_a_task)).assignment.task
    (tmp_path / task).rename(tmp_path / "gone")
    with pytest.raises(InputError):
        await person.open_task()
    assert "neither a built-in task nor a folder" in status_of(opened.study)["places"][0]["tasks"][0]["fault"]
    await person.skip_task(after_fault=True)
    assert person.stage().assignment.position == 2
    assert opened.study.record(person.code).attempt(1).ending == "error"


@pytest.mark.slow
async def test_a_harness_error_can_be_carried_on_with_the_work_intact(tmp_path):
    opened = await set_up(
        write_study(tmp_path, '[[conditions]]\nname = "alone"\nsolo = true\n', QUESTIONNAIRES)
    )
    person = Participation(first_token(opened))
    one = (await take_part(person, until=at_a_task)).assignment
    await work(await take_seat(person), submit=False)
    folder = person.course().session(one)
    await end_engine(folder)
    assert person.stage().standing == "begun"
    with contextlib.closing(Journal(folder)) as journal:
        journal.log(Judged(verdict=Verdict(outcome="error", rules="strict", reason="the disk was full")))
    assert person.stage().standing == "error"
    await work(await take_seat(person))
    assert [question.id for question in person.stage().questions] == ["effort"]
    await take_part(person)
    assert person.debrief()[0].verdict.outcome == "pass"


async def test_a_remote_participant_is_refused_without_a_sandbox(opened, tmp_path):
    with pytest.raises(InputError, match="no sandbox"):
        Participation(first_token(opened), remote=True)
    with pytest.raises(InputError, match="no sandbox"):
        await set_up(write_study(tmp_path, top="remote = true"))


def test_an_error_for_another_machine_names_no_path_of_this_one(home):
    told = without_paths(f"{home}/a/log: full; see '/srv/x' and /workspace/repo/a.py, or src/a.py.")
    assert told == "[a file]: full; see '[a file]' and /workspace/repo/a.py, or src/a.py."
