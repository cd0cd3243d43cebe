import os
import shutil
import subprocess

import pytest

from pairlab.vcs import pipes, quota, snapshots
from tests.support.tiny_task import tree_of, write_files

BASE = {"src/a.py": "a\n", "b.py": "b\n", ".gitignore": "build/\n"}


@pytest.fixture
def workspace(tmp_path):
    return tmp_path / "workspace"


@pytest.fixture
def snapshotter(store, tmp_path, workspace):
    base = tree_of(store, tmp_path, BASE)
    made = snapshots.Snapshotter(store, workspace, tmp_path / "index", base)
    made.restore(base)
    return made


@pytest.fixture
def files(store, snapshotter):
    def take():
        tree = snapshotter.take().tree
        return {path: store.read(tree, path).decode() for path in store.entries(tree)}

    return take


def test_edits_of_the_same_size_in_quick_succession_are_all_seen(files, workspace):
    for letter in "cdefg":
        (workspace / "b.py").write_text(f"{letter}\n")
        assert files()["b.py"] == f"{letter}\n"


def test_ignored_files_and_editor_clutter_stay_out(files, workspace):
    clutter = ["build/x", "src/__pycache__/a.pyc", ".b.py.swp", "b.py~", "#b.py#", ".DS_Store", "b.py.bak"]
    write_files(workspace, dict.fromkeys(clutter, "x"))
    assert files() == BASE


def test_a_tracked_file_stays_tracked_when_it_becomes_ignored(files, workspace):
    write_files(workspace, {".gitignore": "*.py\n", "b.py": "new\n"})
    assert files()["b.py"] == "new\n"


@pytest.mark.parametrize("commit", [False, True])
def test_a_nested_repository_is_just_files(files, workspace, commit):
    write_files(workspace, {"vendor/lib.py": "lib\n"})
    identity = ["-c", "user.name=x", "-c", "user.email=x@localhost", "-c", "commit.gpgsign=false"]
    for step in (["init", "-q"], *([["add", "."], ["commit", "-qm", "x"]] if commit else [])):
        subprocess.run(["git", *identity, *step], cwd=workspace / "vendor", check=True)
    assert files() == BASE | {"vendor/lib.py": "lib\n"}


def test_a_folder_swapped_for_a_link_never_brings_outside_files_in(files, workspace, tmp_path):
    outside = write_files(tmp_path / "outside", {"a.py": "secret\n"})
    shutil.rmtree(workspace / "src")
    (workspace / "src").symlink_to(outside)
    assert files() == {"b.py": "b\n", ".gitignore": "build/\n", "src": str(outside)}


def test_odd_names_pipes_and_files_that_become_folders_are_handled(files, workspace):
    odd = ["-rf", "new\nline", ":(glob)*", "ü"]
    (workspace / "b.py").unlink()
    (workspace / "src/a.py").unlink()
    os.mkfifo(workspace / "src/a.py")
    write_files(workspace, dict.fromkeys([*odd, "b.py/inner"], "x"))
    assert set(files()) == {*odd, "b.py/inner", ".gitignore"}


def test_what_is_past_the_limits_is_left_out_and_named(store, snapshotter, workspace, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_FILE_BYTES", 100)
    monkeypatch.setattr(quota, "MAX_NEW_FILES", 3)
    write_files(workspace, {"huge": "x" * 101, "mine.py": "x", **{f"deep/{n}": "x" for n in range(5)}})
    capture = snapshotter.take()
    assert set(store.entries(capture.tree)) == {*BASE, "mine.py"}
    assert set(capture.left_out) == {"huge", *(f"deep/{n}" for n in range(5))}
    assert snapshotter.take() == capture


def test_a_file_made_after_a_flood_in_the_same_folder_is_kept(files, workspace, monkeypatch):
    monkeypatch.setattr(quota, "MAX_NEW_FILES", 3)
    write_files(workspace, {f"src/{n}": "x" for n in range(5)})
    assert files() == BASE
    write_files(workspace, {"src/mine.py": "x"})
    assert set(files()) == {*BASE, "src/mine.py"}


@pytest.mark.parametrize("mine", ["src/mine.py", "src/new/mine.py", "src/out/mine.py", "src/out/x/mine.py"])
def test_a_small_file_made_with_a_flood_is_kept(files, workspace, monkeypatch, mine):
    monkeypatch.setattr(quota, "MAX_NEW_FILES", 40)
    write_files(workspace, {mine: "x", **{f"src/out/x/{n}.bin": "x" for n in range(41)}})
    assert set(files()) == set(files()) == {*BASE, mine}


def test_a_flood_of_small_folders_takes_none_of_the_quota(files, workspace, monkeypatch):
    monkeypatch.setattr(quota, "MAX_NEW_FILES", 40)
    write_files(workspace, {f"web/packages/{n}/index.js": "x" for n in range(41)})
    assert files() == files() == BASE


def test_a_file_that_was_left_out_with_its_like_counts_once_it_is_written_again(
    files, workspace, monkeypatch
):
    monkeypatch.setattr(quota, "MAX_NEW_FILES", 3)
    write_files(workspace, {f"src/{n}.py": "x" for n in range(5)})
    assert files() == BASE
    write_files(workspace, {"src/0.py": "mine"})
    assert files() == BASE | {"src/0.py": "mine"}


def test_moving_files_adds_nothing_whatever_their_size(files, workspace, monkeypatch):
    monkeypatch.setattr(quota, "MAX_NEW_FILES", 0.5)
    monkeypatch.setattr(quota, "MAX_GROWTH_BYTES", 1)
    monkeypatch.setattr(snapshots, "MAX_FILE_BYTES", 1)
    (workspace / "src").rename(workspace / "lib")
    assert set(files()) == {"lib/a.py", "b.py", ".gitignore"}


def test_a_deletion_counts_though_a_new_file_vanishes_while_it_is_recorded(
    files, snapshotter, workspace, monkeypatch
):
    def git_then_vanish(*words, git=snapshotter._git, **options):
        if "--force-remove" in words:
            (workspace / "brief").unlink()
        return git(*words, **options)

    (workspace / "b.py").rename(workspace / "brief")
    monkeypatch.setattr(snapshotter, "_git", git_then_vanish)
    assert set(files()) == {"src/a.py", ".gitignore"}


@pytest.mark.parametrize(("limit", "most"), [("MAX_NEW_FILES", 2), ("MAX_GROWTH_BYTES", 25)])
def test_the_quota_lasts_across_steps_and_a_resume_and_deleting_frees_it(
    files, snapshotter, workspace, monkeypatch, limit, most
):
    monkeypatch.setattr(quota, limit, most)
    for name in "xyz":
        write_files(workspace, {name: "0123456789"})
        files()
    snapshotter.carry_on(snapshotter.take().tree)
    assert set(files()) == {*BASE, "x", "y"}
    write_files(workspace, {"x": "9876543210"})
    assert files()["x"] == "9876543210"
    (workspace / "y").unlink()
    assert set(files()) == {*BASE, "x", "z"}


def test_files_of_the_base_that_are_put_back_count_whatever_the_limits_and_rules(
    files, workspace, monkeypatch
):
    monkeypatch.setattr(quota, "MAX_NEW_FILES", 1)
    monkeypatch.setattr(snapshots, "MAX_FILE_BYTES", 1)
    shutil.rmtree(workspace)
    assert files() == {}
    write_files(workspace, BASE | {".gitignore": "*.py\n"})
    assert files() == BASE | {".gitignore": "*.py\n"}


def test_ignore_rules_reach_into_repositories_nested_in_each_other(files, workspace):
    write_files(workspace, dict.fromkeys(["one/build/x", "one/two/build/x", "one/two/kept"], "x"))
    for folder in ("one", "one/two"):
        subprocess.run(["git", "init", "-q", workspace / folder], check=True)
    assert files() == BASE | {"one/two/kept": "x"}


@pytest.mark.parametrize("pipe", ["src/.gitignore", ".gitattributes", "src/new/.git/HEAD"])
def test_a_pipe_that_git_would_wait_on_is_removed(store, snapshotter, workspace, monkeypatch, pipe):
    monkeypatch.setattr(pipes, "PATIENCE", 0.001)
    write_files(workspace, dict.fromkeys(["src/new/x", "src/new/.git/objects/x", "src/new/.git/refs/x"], "x"))
    os.mkfifo(workspace / pipe)
    os.mkfifo(workspace / "other")
    capture = snapshotter.take()
    assert set(store.entries(capture.tree)) == {*BASE, "src/new/x"}
    assert list(capture.left_out) == [pipe]
    assert (workspace / "other").is_fifo()


def test_edits_are_kept_when_the_search_for_new_files_takes_too_long(
    store, snapshotter, workspace, monkeypatch
):
    monkeypatch.setattr(snapshots, "SEARCH_SECONDS", 0.05)
    os.mkfifo(workspace / "src/.gitignore")
    write_files(workspace, {"b.py": "edited\n", "new.py": "x"})
    capture = snapshotter.take()
    assert (store.read(capture.tree, "b.py"), store.read(capture.tree, "new.py")) == (b"edited\n", None)
    assert capture.left_out["every new file"].startswith("looking for them took over")


def test_a_deleted_workspace_is_an_empty_tree(files, workspace):
    shutil.rmtree(workspace)
    assert files() == {}


def test_a_tree_is_restored_into_a_folder_that_was_made_read_only(snapshotter, files, workspace):
    base = snapshotter.take().tree
    write_files(workspace, {"src/a.py": "changed\n"})
    assert files() != BASE
    (workspace / "src").chmod(0o500)
    snapshotter.restore(base)
    assert files() == BASE
