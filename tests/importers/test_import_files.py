import json

import pytest

from pairlab.importers import import_logs
from pairlab.record import events as ev
from pairlab.record.log import open_store
from pairlab.record.notes import Bookmark, Notebook
from tests.support.cooperbench_logs import (
    BASE,
    FIRST,
    SECOND,
    claude_call,
    claude_edit,
    evaluation,
    import_one,
    mini_call,
    patch_to,
    write_dataset,
    write_json,
    write_pair,
)

EDITS = [claude_edit("return 1", "return 2"), claude_edit("return 0", "return 5")]


@pytest.fixture(autouse=True)
def commit(tmp_path, monkeypatch):
    monkeypatch.setenv("PAIRLAB_REPOS", str(tmp_path / "repos"))
    return write_dataset(tmp_path)


@pytest.fixture
def imported(tmp_path):
    def write_and_import(**options):
        if options:
            write_pair(tmp_path / "logs", **options)
        return import_one(tmp_path / "logs", tmp_path / "out")

    return write_and_import


def versions(saved, seat):
    store = open_store(saved.folder)
    return [store.read(snapshot.tree, "shop.py").decode() for snapshot in saved.of(ev.Snapshot, seat)]


def test_files_are_rebuilt_edit_by_edit_with_a_forecast_after_each(imported):
    first = [
        *claude_edit("return 1", "return 7"),
        *claude_edit("absent", "x", "<tool_use_error>String to replace not found in file."),
        *claude_call("Read", "2\t    return 7", file_path="/workspace/repo/shop.py", offset=2),
        *claude_call("Write", file_path="/workspace/repo/patch.txt", content="a diff"),
        *claude_edit("return 7", "return 2"),
    ]
    rival = BASE.replace("return 1", "return 3")
    saved = imported(
        steps=[first, claude_edit("return 1", "return 3")],
        patches=[patch_to(FIRST), patch_to(rival)],
        evaluated=evaluation("conflicts", passed=False, output=""),
    )
    assert saved.summary["imported"]["files"] == "steps"
    assert versions(saved, "A") == [BASE.replace("return 1", "return 7"), FIRST]
    assert [forecast.merge.status for forecast in saved.of(ev.Forecast)] == ["clean", "conflict", "conflict"]
    assert saved.summary["merge"] == {"status": "conflict", "files": ["shop.py"]}
    assert saved.state.seats["A"].specs[0].title == "Double the total"


def test_a_file_written_by_a_here_document_is_rebuilt(imported):
    steps = [mini_call(f"cat <<'EOF' > shop.py\n{content}EOF", 5) for content in (FIRST, SECOND)]
    saved = imported(steps=steps, agent_framework="mini_swe_agent_v2")
    assert (saved.summary["imported"]["files"], versions(saved, "B")) == ("steps", [SECOND])


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        (claude_call("Bash", command="sed -i s/1/2/ shop.py"), "no edit that can be read"),
        (claude_edit("return 1", "return 9"), "do not give its patch in shop.py"),
        (claude_edit("return 8", "return 2"), "does not fit shop.py"),
        ([*EDITS[0], *claude_call("Write", file_path="try.py", content="x")], "omits its edits to try.py"),
        ([*claude_call("Read", "2\t    return 8", file_path="shop.py"), *EDITS[0]], "it saw a line 2"),
    ],
)
def test_edits_that_do_not_lead_to_the_patch_leave_only_the_final_files(imported, steps, cause):
    saved = imported(steps=[steps, EDITS[1]])
    assert saved.summary["imported"]["files"] == "final"
    assert cause in saved.summary["imported"]["missing"]
    assert (versions(saved, "A"), versions(saved, "B"), len(saved.of(ev.Forecast))) == ([FIRST], [SECOND], 1)


def test_a_patch_that_does_not_apply_gives_no_files_and_no_merge(imported):
    saved = imported(patches=[b"not a diff", patch_to(SECOND)], evaluated=None)
    assert "its patch does not apply" in saved.summary["imported"]["missing"]
    assert (versions(saved, "A"), saved.of(ev.Forecast), saved.state.seats["A"].patch) == (
        [],
        [],
        "not a diff",
    )


def test_logged_commands_never_run_and_logged_paths_are_never_written(imported, tmp_path):
    mark = tmp_path / "mark"
    steps = [
        *claude_call("Bash", command=f"touch {mark}"),
        *claude_call("Write", file_path=str(mark), content="x"),
        *claude_call("Write", file_path=f"/workspace/repo/../..{mark}", content="x"),
        *EDITS[0],
    ]
    assert imported(steps=[steps, EDITS[1]]).summary["imported"]["files"] == "steps"
    assert not mark.exists()


def test_without_the_base_it_says_which_repository_and_how_to_get_it(imported, monkeypatch, commit):
    monkeypatch.delenv("PAIRLAB_REPOS")
    saved = imported(steps=EDITS)
    missing = saved.summary["imported"]["missing"]
    assert all(part in missing for part in ("example.invalid/acme/shop.git", commit[:12], "PAIRLAB_REPOS"))
    assert open_store(saved.folder).entries(saved.state.base) == {}
    assert (saved.summary["imported"]["files"], saved.of(ev.Snapshot)) == ("none", [])


@pytest.mark.parametrize("way", ["option", "variable", "test output"])
def test_the_base_is_found_away_from_the_logs(tmp_path, monkeypatch, commit, way):
    dataset = (tmp_path / "dataset").rename(tmp_path / "elsewhere")
    folder = write_pair(tmp_path / "logs", steps=EDITS, evaluated=None)
    assert import_one(folder, tmp_path / "before").summary["imported"]["files"] == "none"
    if way == "variable":
        monkeypatch.setenv("PAIRLAB_DATASET", str(dataset))
    if way == "test output":
        write_pair(tmp_path / "logs", (1, 3), evaluated=evaluation(output=f"Reset to base: {commit}\n"))
    saved = import_one(folder, tmp_path / "out", dataset=dataset if way == "option" else None)
    assert saved.summary["imported"]["files"] == "steps"


def test_importing_again_gains_the_base_and_the_verdict_and_loses_nothing(imported, tmp_path, monkeypatch):
    def status():
        [handled] = import_logs(tmp_path / "logs", tmp_path / "out")
        return handled.status

    log = write_pair(tmp_path / "logs", steps=EDITS, evaluated=None)
    monkeypatch.delenv("PAIRLAB_REPOS")
    saved = imported()
    (saved.folder / "mine.txt").write_text("kept")
    Notebook(saved.folder).add(Bookmark(event=saved.of(ev.Patched, "B")[0].seq, text="look"))

    monkeypatch.setenv("PAIRLAB_REPOS", str(tmp_path / "repos"))
    assert (status(), status()) == ("upgraded", "unchanged")
    assert [note.event for note in Notebook(saved.folder).read()] == [saved.of(ev.Patched, "B")[0].seq]

    monkeypatch.delenv("PAIRLAB_REPOS")
    write_json(log / "eval.json", evaluation())
    assert status() == "upgraded"
    (log / "eval.json").unlink()
    assert status() == "unchanged"
    assert (saved.summary["outcome"], versions(saved, "A")) == ("pass", [FIRST])
    assert (saved.folder / "mine.txt").read_text() == "kept"
    assert list((tmp_path / "out").iterdir()) == [saved.folder]


def test_importing_again_without_the_dataset_changes_nothing(imported, tmp_path, monkeypatch):
    monkeypatch.delenv("PAIRLAB_REPOS")
    saved = imported(steps=EDITS)
    (tmp_path / "dataset").rename(tmp_path / "elsewhere")
    assert [handled.status for handled in import_logs(tmp_path / "logs", tmp_path / "out")] == ["unchanged"]
    assert "example.invalid" in saved.summary["imported"]["missing"]


def test_a_published_merge_that_pairlab_finds_otherwise_is_kept_and_flagged(imported):
    saved = imported(steps=EDITS, evaluated=evaluation("conflicts", passed=False, output=""))
    assert saved.summary["merge"] == {"status": "conflict", "files": []}
    assert "pairlab's is clean" in json.dumps([notice.text for notice in saved.of(ev.Notice)])
