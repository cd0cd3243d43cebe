"""The table in docs/reference/measurements.md, from the published logs and the labels."""

import os
from collections import Counter
from pathlib import Path

import pytest

from pairlab.diagnosis import diagnose
from pairlab.importers import import_logs
from pairlab.launch.judge_again import sessions_in
from pairlab.record.log import read_events
from tests.support.held_out import FROM_THE_CHAT, cells, documented, labels
from tests.support.machine import dataset

pytestmark = [pytest.mark.bench, pytest.mark.timeout(1200)]


def test_every_held_out_finding_has_a_label_and_the_docs_have_their_sums(tmp_path, monkeypatch):
    if not os.environ.get("PAIRLAB_TEST_LOGS"):
        pytest.skip(
            "set PAIRLAB_TEST_LOGS to the published CooperBench logs (see docs/reference/measurements.md)"
        )
    monkeypatch.setenv("PAIRLAB_DATASET", str(dataset()))
    # Snapshots are events, so the labels' numbers hold with exactly these repositories at hand.
    for name in ("pallets/click", "pallets/jinja", "go-chi/chi"):
        clone, link = Path(os.environ["PAIRLAB_REPOS"], name), tmp_path / "repos" / name
        if not clone.is_dir():
            pytest.skip(f"clone {name} into PAIRLAB_REPOS")
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(clone.resolve())
    monkeypatch.setenv("PAIRLAB_REPOS", str(tmp_path / "repos"))
    for run in Path(os.environ["PAIRLAB_TEST_LOGS"]).glob("*/coop"):
        list(import_logs(run, tmp_path / "imported"))
    task_of = {
        folder: read_events(folder)[0].settings.terms.task for folder in sessions_in(tmp_path / "imported")
    }
    held_out = sorted(set(task_of.values()))[1::2]
    assert (len(task_of), sum(task in held_out for task in task_of.values())) == (53, 26)

    tuning, found = Counter(), []
    for folder, task in task_of.items():
        for finding in diagnose(folder, every_kind=True).findings:
            if task not in held_out:
                tuning[finding.kind] += 1
            elif finding.kind in FROM_THE_CHAT:
                found.append(
                    (folder.name.rpartition("-")[0], finding.kind, " ".join(map(str, finding.events)))
                )
    assert sorted(found) == sorted((label["session"], label["kind"], label["events"]) for label in labels())
    assert documented() == {kind: [str(tuning[kind]), *cells(kind)] for kind in FROM_THE_CHAT}
