"""The study file, and what `study run` makes of it."""

import shutil
from pathlib import Path

import pytest

from pairlab.errors import InputError
from pairlab.launch.sandbox_choice import NoSandbox
from pairlab.launch.tokens import redeem
from pairlab.sandbox.base import Obstacle
from pairlab.sandbox.kinds import ISOLATING
from pairlab.study.design import choose_sandboxes, load_design
from pairlab.study.file import Practice, Question, Questionnaire, StudyFile, hash_of, read_file
from pairlab.study.folder import Study, find_study
from pairlab.study.participation import Participation
from pairlab.study.stages import status_of
from pairlab.study.start import EXAMPLE, write_example
from tests.support.studies import (
    CONDITIONS,
    PRACTICE,
    QUESTIONNAIRES,
    WITH_EACH_OTHER,
    files_under,
    set_up,
    write_study,
)

ROOT = Path(__file__).parents[2]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))
    return path


def test_the_example_never_overwrites(tmp_path):
    path = write_example(tmp_path)
    path.write_text("mine")
    with pytest.raises(InputError, match="already there"):
        write_example(path)
    assert path.read_text() == "mine"


def test_a_file_from_another_editor_reads_and_hashes_the_same(tmp_path):
    path = tmp_path / "study.toml"
    path.write_bytes(b"\xef\xbb\xbf" + EXAMPLE.read_bytes().replace(b"\n", b"\r\n"))
    assert (read_file(path), hash_of(path)) == (read_file(EXAMPLE), hash_of(EXAMPLE))
    edit(
        edit(path, 'when = "after_task"', 'When = "After-Task"'), "hide_partner = true", "Hide-Partner = true"
    )
    assert read_file(path) == read_file(EXAMPLE)


def test_the_reference_names_every_key():
    page = (ROOT / "docs/reference/study-file.md").read_text()
    keys = {key for shape in (StudyFile, Practice, Questionnaire, Question) for key in shape.model_fields}
    assert not [key for key in keys if not any(form in page for form in (f"`{key}`", f"[{key}]"))]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("participants = 2", "participant = 2", "did you mean participants"),
        ("pace = 0", "seed = 3", "seed is for the whole study"),
        ('partner = "bot:careful"', "", "needs a partner"),
        ('partner = "bot:careful"', 'partner = "human"', 'write partner = "participant"'),
        ("bot:careful", "bot:carful", "condition talkative: .*careful"),
        ("pace = 0", 'protocol = "chta"', "did you mean chat"),
        ('name = "quiet"', 'name = "Talkative"', "comes twice"),
        ('"./blue"', '"./warmup"', "is the practice task"),
        ('"./blue"', '"./red"', "add 1 more"),
        ("[[1, 3]]", "[[1, 9]]", "no feature 9"),
        (', low = "Not"', "", "add low and high"),
        ('id = "sleep"', 'id = "years"', "two questions have the id"),
        ('sandbox = "none"', 'sandbox = "dokcer"', "did you mean docker"),
    ],
)
def test_a_slip_gets_one_line_with_its_fix(tmp_path, old, new, complaint):
    path = edit(write_study(tmp_path, PRACTICE, CONDITIONS, QUESTIONNAIRES), old, new)
    with pytest.raises(InputError, match=complaint):
        load_design(path)


def test_participants_who_pair_up_come_in_twos(tmp_path):
    with pytest.raises(InputError, match="give an even number"):
        load_design(write_study(tmp_path, WITH_EACH_OTHER, participants=3))


def test_solo_has_a_teams_time_unless_it_says_otherwise(tmp_path):
    alone = '[[conditions]]\nname = "{}"\nsolo = true\n'
    path = write_study(
        tmp_path, "max_minutes = 20\n", alone.format("a"), alone.format("b"), "max_minutes = 25"
    )
    assert [one.max_minutes for one in read_file(path).settings.values()] == [40, 25]


async def test_running_again_changes_nothing_but_a_lost_token(tmp_path, home):
    path = write_study(tmp_path)
    first, before = await set_up(path), files_under(home)
    assert (await set_up(first.study.folder)).tokens == {} and files_under(home) == before
    (code, lost), (_, kept) = first.tokens.items()
    (new,) = (await set_up(path, replace=f" {code.lower()}")).tokens.values()
    assert redeem(new).holder == code and redeem(kept) and not redeem(lost)
    assert not any(
        token.encode() in content for token in (new, kept) for content in files_under(home).values()
    )


async def test_a_change_is_flagged_only_once_someone_has_begun(tmp_path):
    path = write_study(tmp_path)
    first = await set_up(path)
    second = await set_up(edit(path, "quiet", "silent"))
    assert not second.tokens and not status_of(first.study)["changed_mid_study"]
    Participation(next(iter(first.tokens.values()))).consent(publish=True)
    edit(path, "participants = 2", "participants = 5")
    assert status_of(first.study)["unapplied_edits"] and status_of(first.study)["changed_mid_study"]
    third = await set_up(path)
    assert len(third.tokens) == 3 and third.roster.places[:2] == second.roster.places
    found = status_of(first.study)
    assert found["changed_mid_study"] and not found["unapplied_edits"]
    assert [(one["mid_study"], one["changed"]) for one in found["versions"]] == [
        (False, ()),
        (False, ("conditions",)),
        (True, ("participants",)),
    ]


@pytest.mark.parametrize(
    ("old", "new"), [("quiet", "silent"), ("[[1, 3]]", "[[2, 3]]"), ("participants = 2", "participants = 1")]
)
async def test_a_change_that_would_strand_someone_is_refused(tmp_path, home, old, new):
    path = write_study(tmp_path)
    Participation([*(await set_up(path)).tokens.values()][1]).consent(publish=True)
    before = files_under(home)
    with pytest.raises(InputError, match="begun"):
        await set_up(edit(path, old, new))
    assert files_under(home) == before


async def test_a_study_is_found_even_when_its_file_is_broken_and_is_never_shared(tmp_path):
    path = write_study(tmp_path / "one")
    study = (await set_up(path)).study
    with pytest.raises(InputError, match="another name"):
        await set_up(write_study(tmp_path / "two"))
    path.write_text("participants = ")
    assert {find_study(way).folder for way in (path, path.parent, study.folder, Path("trial"))} == {
        study.folder
    }
    with pytest.raises(InputError, match="did you mean trial"):
        find_study(Path("trail"))


async def test_a_repairer_that_is_not_trusted_needs_a_sandbox_as_a_partner_does(tmp_path, monkeypatch):
    async def obstacle(*_):
        return Obstacle("it is missing", "install it")

    for sandbox in ISOLATING.values():
        monkeypatch.setattr(sandbox, "obstacle", obstacle)
    (tmp_path / "mend.jsonl").write_text('{"tool": "submit"}\n')
    path = tmp_path / "study.toml"
    path.write_text(
        'participants = 2\ntasks = ["practice"]\n[consent]\ntext = "We record it."\n'
        '[[conditions]]\nname = "one"\npartner = "bot:careful"\nrepair = ["auto"]\n'
    )
    assert (await choose_sandboxes(load_design(path), "auto", None))["practice"].sandbox == "none"
    with pytest.raises(NoSandbox):
        await choose_sandboxes(load_design(edit(path, '"auto"', '"script:mend.jsonl"')), "auto", None)


def test_a_study_in_the_first_format_opens(tmp_path):
    study = Study(shutil.copytree(ROOT / "tests" / "samples" / "study-1", tmp_path / "study"))
    found = status_of(study)
    assert [place["state"] for place in found["places"]] == ["in_progress", "invited"]
    (record,) = study.records()
    assert record.sitting("background", None).answers == {"years": "Long", "sleep": 5}
    assert record.attempt(1).ending == "skipped" and record.consent.publish is False
