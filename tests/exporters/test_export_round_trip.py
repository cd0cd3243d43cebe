import os
from pathlib import Path

import pytest

from pairlab.exporters import FORMATS, export_sessions
from pairlab.exporters.session import ExportSession
from pairlab.record import events as ev
from pairlab.record.log import LOG_NAME
from tests.support.exports import samples
from tests.support.sessions import Saved, pairlab

sample = pytest.fixture(samples)


def essence(folder):
    """Seats are told by their features, since CooperBench puts the lowest first."""
    saved, recording = Saved(folder), ExportSession(folder)
    owner = {seat.name: tuple(sorted(spec.feature for spec in seat.specs)) for seat in recording.seats}
    return {
        "outcome": saved.summary["outcome"],
        "chat": [
            (owner[sent.seat], owner[name], sent.text) for sent in saved.of(ev.Sent) for name in sent.to
        ],
        "patches": {owner[seat.name]: recording.patch(seat) for seat in recording.seats},
    }


def imported(logs, out):
    done = pairlab("import", logs, "--out", out)
    assert done.returncode == 0, done.stderr
    return sorted(path.parent for path in out.rglob(LOG_NAME))


def assert_round_trip(folders, scratch):
    exported = export_sessions(folders, "cooperbench", scratch / "logs")
    again = {}
    for folder in imported(scratch / "logs", scratch / "again"):
        started = Saved(folder).state.started
        again[started.imported.run_name, started.settings.terms.task, *sorted(started.settings.features)] = (
            folder
        )
    assert len(again) == len(folders)
    for item in exported:
        run, _, repo, task_id, pair = item.path.parts[-5:]
        features = [int(part[1:]) for part in pair.split("_")]
        folder = again[run, f"cooperbench/{repo.removesuffix('_task')}/{task_id}", *features]
        assert essence(folder) == essence(item.session), item.path


@pytest.mark.slow
def test_a_cooperbench_export_imports_again_to_the_same_outcome_chat_and_patches(sample, tmp_path):
    shapes = ["pass", "conflict", "tests_failed", "error", "unfinished", "solo", "reversed", "three"]
    shapes += ["models", "nasty", "fork"]
    assert_round_trip([sample(shape).folder for shape in shapes], tmp_path)


def test_real_logs_export_in_every_format_and_survive_the_round_trip(tmp_path):
    if not (logs := os.environ.get("PAIRLAB_TEST_LOGS")):
        pytest.skip("set PAIRLAB_TEST_LOGS to a folder of CooperBench's logs")
    folders = imported(Path(logs), tmp_path / "sessions")
    assert_round_trip(folders, tmp_path)
    for name in FORMATS:
        assert len(export_sessions(folders, name, tmp_path / name)) == len(folders) > 0


def test_steps_and_the_scripted_label_come_back_and_strict_rules_pass_for_no_others(sample, tmp_path):
    original = sample("conflict")
    export_sessions([original.folder], "cooperbench", tmp_path / "logs")
    (again,) = map(Saved, imported(tmp_path / "logs", tmp_path / "again"))
    assert again.outputs("B") == original.outputs("B")
    assert again.summary["seats"]["A"]["label"].endswith("(scripted)")
    assert again.summary["rules"] == "cooperbench-unknown"
