"""What the first release wrote, and what people typed for it, opens whole. Later formats are refused."""

import itertools
import json
import re
import shutil
from pathlib import Path

import pytest

import pairlab
from pairlab.authoring.own_repository import read_goal
from pairlab.catalog.listing import read_state
from pairlab.config import load_config
from pairlab.delegation.load import read_game
from pairlab.diagnosis.bisection_file import read_bisection
from pairlab.diagnosis.history import read_history
from pairlab.diagnosis.model_labels.labels import saved_readings
from pairlab.errors import InputError
from pairlab.experiments.design import load_design
from pairlab.experiments.forks import RepeatOptions, repeated_forks
from pairlab.experiments.history import read_earlier_runs
from pairlab.importers import import_logs
from pairlab.labelling.codebook import read_codebook
from pairlab.labelling.labels import Rater
from pairlab.launch.fork import ForkOptions
from pairlab.launch.trust import check_objects
from pairlab.protocols.registry import guides_to
from pairlab.record import events as ev
from pairlab.record.consent import read_consent
from pairlab.record.experiment import read_experiment
from pairlab.record.later_verdicts import read_later_verdicts
from pairlab.record.log import LOG_NAME, open_store, read_events
from pairlab.record.notes import Notebook
from pairlab.reports import load_corpus
from pairlab.reports.participants import read_ratings
from pairlab.reports.settings import read_settings
from pairlab.seats.prompt_templates import load_prompts, render
from pairlab.seats.spec import SeatSpec, digest
from pairlab.study.design import load_design as load_study
from pairlab.study.folder import Study
from pairlab.tasks.find import find_task
from pairlab.teammates.pool import read_choice_log
from pairlab.teammates.pool_seat import find_pool
from pairlab.teammates.run_file import load_stream
from tests.support.machine import require_sandbox
from tests.support.sessions import read_script

SAMPLES = Path(__file__).parent / "samples"
TYPED, FORK = SAMPLES / "typed-1", SAMPLES / "session-fork-1"
STEERED = SAMPLES / "typed-steered-1"
SESSIONS = sorted(log.parent for log in SAMPLES.rglob(LOG_NAME))
MODEL = Rater("0123456789abcdef", is_model=True)
STORED = {
    "experiment-1/experiment.json": read_experiment,
    "pool-1/pool.json": read_choice_log,
    "study-1/study.json": lambda folder: Study(folder).roster(),
    "study-1/participants/PKMDJPP6.json": lambda folder: Study(folder).records()[0],
}
BESIDE_A_LOG = {
    "notes-1/notes.json": lambda folder: Notebook(folder).read(),
    "consent-1/consent.json": read_consent,
    "verdicts-1/verdicts.json": lambda folder: read_later_verdicts(folder, read_state(folder)),
    "readings-1/readings.json": saved_readings,
    "labels-1/labels.sample.json": Rater("sample").labels,
    f"labels-1/model-labels.{MODEL.name}.json": MODEL.labels,
    "bisection-1/bisection.json": lambda folder: read_bisection(folder, read_history(folder)),
}
BY_HAND = {
    "config.toml": lambda _: load_config(),
    "task/task.toml": lambda path: find_task(str(path.parent)),
    "experiment.toml": load_design,
    "teammates.toml": load_stream,
    "study.toml": load_study,
    "game.json": read_game,
    "report.toml": read_settings,
    "codebook.toml": read_codebook,
}


def as_stored(read, stored):
    """What was read, without the keys that were added since. A reader passes over a key that it has lost."""
    if isinstance(read, dict) and isinstance(stored, dict):
        return {key: as_stored(value, stored[key]) for key, value in read.items() if key in stored}
    if isinstance(read, list) and isinstance(stored, list):
        return [as_stored(*pair) for pair in zip(read, stored, strict=True)]
    return read


@pytest.mark.parametrize("folder", SESSIONS, ids=lambda folder: folder.relative_to(SAMPLES).parts[0])
def test_a_session_opens_with_every_field_and_tree(folder):
    stored = [json.loads(line) for line in (folder / LOG_NAME).read_text().splitlines()]
    events = read_events(folder)
    assert as_stored([json.loads(ev.to_json(event)) for event in events], stored) == stored
    if (state := read_state(folder)).is_of_worktrees:
        assert (state.phase, list(state.present), state.forecast.files) == (
            "finished",
            ["A", "B"],
            ("shapes.py",),
        )
    else:
        assert state.verdict.outcome == stored[-1]["verdict"]["outcome"]
    check_objects(folder)
    for event in events:
        if isinstance(event, ev.Snapshot | ev.BaseMoved):
            assert "shapes.py" in open_store(folder).entries(event.tree)


def test_every_kind_of_event_is_in_a_sample():
    assert {type(event) for folder in SESSIONS for event in read_events(folder)} == set(ev.Event.__args__)


def test_no_sample_names_a_folder_of_the_machine_that_made_it():
    texts = [path.read_text() for path in SAMPLES.rglob("*.json*")]
    assert set(re.findall(r"/(?:tmp|home|root|Users)/\w+", "".join(texts))) == {"/tmp/sample"}


@pytest.mark.parametrize("name", STORED)
def test_a_stored_file_opens_with_every_field(name, tmp_path):
    folder = shutil.copytree(SAMPLES / name.partition("/")[0], tmp_path / "copy")
    stored = json.loads((SAMPLES / name).read_text())
    assert as_stored(STORED[name](folder).model_dump(mode="json"), stored) == stored


@pytest.mark.parametrize("rater", [Rater("sample"), MODEL], ids=["person", "model"])
def test_labels_open_with_every_field(rater):
    [file] = (SAMPLES / "labels-1").glob(f"*labels.{rater.name}.json")
    [label], stored = rater.labels(file.parent).values(), json.loads(file.read_text())["labels"][-1]
    assert as_stored(label.model_dump(mode="json"), stored) == stored


async def test_repeated_forks_carry_on_with_nothing_to_run_again(tmp_path):
    require_sandbox("bubblewrap")
    folder = shutil.copytree(SAMPLES / "forks-1", tmp_path / "copy")
    for log in folder.rglob(LOG_NAME):
        log.write_text(log.read_text().replace("/tmp/sample/task", str(TYPED / "task")))
    plan = ForkOptions(
        session=folder / "parent",
        at=11,
        message="Leave NOTES to me.",
        sender="A",
        out=folder / "forks",
        trust=True,
    )
    async with repeated_forks(plan, RepeatOptions(repeats=1, concurrency=1), print) as batch:
        results = [(name, one.outcome, one.repaired) for name in batch.forks for one in batch.results(name)]
    assert results == [("changed", "pass", True), ("unchanged", "pass", True)]


def test_a_session_still_knows_its_task_so_that_it_can_be_forked():
    task, settings = find_task(str(TYPED / "task")), read_state(FORK).origin.settings
    assert task.fingerprint(settings.terms.base, task.choose(settings.features)) == settings.task_hash


def test_an_experiment_carries_on_with_nothing_to_run_again(tmp_path):
    folder = shutil.copytree(SAMPLES / "experiment-folder-1", tmp_path / "copy")
    design = load_design(TYPED / "experiment.toml", out=folder)
    history = read_earlier_runs(design)
    assert [history.is_finished(trial) for trial in design.trials] == [True]
    [row] = pairlab.load(folder, rules="cooperbench-union")
    assert (row.condition, row.passed, row.scripted) == ("team", True, True)


def test_a_studys_export_is_read_back_with_its_ratings():
    ratings, problems = read_ratings(load_corpus([SAMPLES / "study-export-1"]).sessions)
    assert (list(ratings.values()), problems) == ([{"experience.effort": 5}], [])


def test_an_export_for_cooperbench_is_imported_again(tmp_path):
    [handled] = import_logs(SAMPLES / "export-cooperbench-1", tmp_path / "imported")
    state = read_state(handled.session)
    assert (state.verdict.outcome, state.messages, state.seats["A"].steps) == ("pass", 1, 7)


def test_a_config_file_and_its_prompt_are_read(monkeypatch):
    monkeypatch.setenv("PAIRLAB_CONFIG", str(TYPED / "config.toml"))
    config = load_config()
    assert (config.seat("local").price.output, config.seat("outside").command) == (1.2, "my-agent --acp")
    assert find_pool("helpers", config).options.candidates == ("local", "bot:careful@0.5")
    settings = read_events(FORK)[0].settings
    prompts = load_prompts(TYPED / config.seat("local").prompt)
    seat = settings.seats[0].model_copy(update={"prompts": prompts})
    assert render("system", seat, settings.brief(seat)).startswith(
        "You are A, beside B, on shapes in python."
    )


def test_a_reports_file_is_read():
    settings = read_settings(SAMPLES / "report-1/report.toml")
    assert (settings.where, list(settings.conditions)) == (("-task:typst",), ["control", "chat"])
    assert settings.errors_as_failures


def test_an_experiment_and_a_study_that_steer_and_repair_are_read():
    watched, shared = load_design(STEERED / "experiment.toml").trials
    options = watched.arm.options
    assert (watched.arm.assigned, shared.arm.condition.protocols) == ((2, 1), ("typed-chat",))
    assert (options.approve, options.break_on) == (("edits", "submit"), ("conflict",))
    assert (options.reveal, options.repair[0]) == (("diff", "forecast"), "auto")
    assert (options.repair_steps, options.repair_minutes) == (5, 2.5)
    assert (watched.arm.supervisor.label, watched.arm.repairer.label) == (
        "supervisor.jsonl",
        "repairer.jsonl",
    )
    write, wait, _ = read_script(STEERED / "script.jsonl")
    assert (write.if_denied.call.args["path"], wait.for_teammate) == ("NOTES.md", True)
    study = load_study(STEERED / "study.toml").file
    [setting] = study.settings.values()
    assert (setting.is_supervising, setting.aids_off) == (True, ("navigation", "completion"))
    assert study.questionnaires[0].questions[0].only_after == "supervising"


def test_an_agents_seat_a_goal_searches_and_a_tasks_source_are_read(monkeypatch):
    monkeypatch.setenv("PAIRLAB_CONFIG", str(STEERED / "config.toml"))
    config = load_config()
    assert (config.seat("claude").kind, config.keys) == ("agent", {"say": "i", "home_search": "ctrl+f"})
    assert read_goal(1, f"@{STEERED / 'goal.md'}").startswith("# Add three()\n\nIt returns 3, like the café")
    assert read_settings(STEERED / "report.toml").searches == {"apologies": r"chat,reasoning:(?i)\bsorry\b"}
    assert find_task(str(STEERED / "task")).source_paths == ("tests/shapes_data",)


def test_the_other_typed_files_are_read():
    tools = [line.call.tool for line in read_script(TYPED / "script.jsonl")]
    assert tools == ["view", "edit", "write", "bash", "send_message", "wait", "submit"]
    stream = load_stream(TYPED / "teammates.toml")
    assert (len(stream.slots), len(stream.candidates), stream.pool.options.reward) == (2, 2, "features")
    [questionnaire] = load_study(TYPED / "study.toml").file.questionnaires
    assert [question.kind for question in questionnaire.questions] == ["scale", "choice", "text"]
    assert read_game(TYPED / "game.json").play.ravel().tolist() == [0.25, 0, 0, 0.75]


@pytest.mark.parametrize("name", STORED | BESIDE_A_LOG)
def test_a_stored_file_of_a_later_format_is_refused_and_left_as_it_is(name, tmp_path):
    sample, _, file = name.partition("/")
    folder = shutil.copytree(SAMPLES / sample, tmp_path / "copy")
    if name in BESIDE_A_LOG:
        shutil.copytree(SAMPLES / "session-1", folder, dirs_exist_ok=True)
    (folder / file).write_text(later := '{"format": 2, "all": "new"}')
    with pytest.raises(InputError, match="format 2; upgrade pairlab"):
        (STORED | BESIDE_A_LOG)[name](folder)
    assert (folder / file).read_text() == later


@pytest.mark.parametrize("name", BY_HAND)
def test_a_typed_file_of_a_later_format_is_refused_before_its_new_keys_are(name, home):
    (path := home / name).parent.mkdir(exist_ok=True)
    for key, value in (("format", "2"), ("Format", '"2"'), ("FORMAT", "2.0")):
        is_json = path.suffix == ".json"
        path.write_text(f'{{"{key}": {value}, "new": 1}}' if is_json else f"{key} = {value}\nnew = 1\n")
        with pytest.raises(InputError, match="format 2; upgrade pairlab"):
            BY_HAND[name](path)


@pytest.mark.parametrize("protocols", [("chat",), ("no-chat",), ("plan-first",), ("radar",), ("contracts",)])
def test_the_system_prompt_is_still_the_one_that_stored_experiments_know(protocols):
    released = (SAMPLES / "system-prompt-1.md").read_text()
    spec = SeatSpec(kind="model", text="m", label="m", prompts=load_prompts(None))
    assert spec.behaviour()["system prompt"] == f"sha256:{digest(released)}"
    settings = read_state(SAMPLES / "session-1").origin.settings
    for rules, size in itertools.product(("strict", "cooperbench-union", "cooperbench-0.0.29"), (1, 2)):
        changes = {"rules": rules, "protocols": protocols, "guides": guides_to(protocols)}
        team = settings.model_copy(
            update={"terms": settings.terms.model_copy(update=changes), "seats": settings.seats[:size]}
        )
        then, now = (
            render(
                "system",
                team.seats[0].model_copy(update={"prompts": {"system": text}}),
                team.brief(team.seats[0]),
            )
            for text in (released, spec.prompts["system"])
        )
        assert then == now
