import json
import shutil
from pathlib import Path

import pytest

from pairlab.exporters.session import read_patch
from pairlab.launch.judge_patches import judge_patches
from pairlab.record.log import STORE_NAME
from pairlab.tasks.find import find_task
from pairlab.vcs import diffs
from pairlab.vcs.store import Store
from tests.support.exports import BARE_PATCH, export, samples
from tests.support.sessions import bash, run

sample = pytest.fixture(samples)


@pytest.mark.parametrize("shape", ["pass", "conflict", "solo", "three"])
@pytest.mark.slow
async def test_judging_the_patches_gives_the_session_s_verdict(sample, shape, tmp_path):
    saved = sample(shape)
    export(saved, "patch", tmp_path)
    manifest = json.loads((tmp_path / "patches.json").read_text())
    verdict = await judge_patches(
        find_task(saved.state.origin.settings.task_source),
        [int(feature) for feature in manifest["features"].split(",")],
        [tmp_path / seat["patch"] for seat in manifest["seats"].values()],
        sandbox="none",
        tell=print,
        on_tested=print,
    )
    assert verdict == saved.state.verdict.model_copy(update={"protocols": ()})
    assert manifest["outcome"] == verdict.outcome


def test_a_patch_rebuilds_binary_files_links_modes_and_line_endings(sample, tmp_path):
    saved = sample("pass")
    export(saved, "patch", tmp_path / "out")
    store = Store(Path(shutil.copytree(saved.folder / STORE_NAME, tmp_path / "objects")))
    tree = store.apply(saved.state.base, (tmp_path / "out/A.patch").read_bytes())
    assert tree == saved.state.seats["A"].tree
    assert (store.read(tree, "data.bin"), store.read(tree, "old.txt")) == (b"\0\1\xff", b"a\r\n\xe9")


def test_an_imported_patch_is_kept_as_it_was_and_a_missing_one_is_not_made_up(sample, tmp_path):
    exported = export(sample("bare_import"), "patch", tmp_path)
    assert (tmp_path / "A.patch").read_bytes() == BARE_PATCH.encode(errors="surrogateescape")
    assert not (tmp_path / "B.patch").exists()
    assert exported.notes == ("The record holds no patch for seat B.",)


async def test_a_patch_that_names_this_machine_stays_exact_and_says_so(task, tmp_path, tests_always_pass):
    saved = await run(task, [bash("pwd > where.txt")])
    exported = export(saved, "patch", tmp_path / "out")
    assert str(tmp_path.parent) in (tmp_path / "out/A.patch").read_text()
    assert "holds a path of this machine" in exported.notes[0]
    assert "+[sandbox]/repo" in export(saved, "markdown", tmp_path / "a.md").path.read_text()


@pytest.mark.parametrize("shape", ["pass", "nasty"])
def test_a_patch_with_no_repository_reads_as_git_s_own_diff_does(sample, shape):
    saved = sample(shape)
    ends = Store(saved.folder / STORE_NAME), saved.state.base, saved.state.seats["A"].tree
    read = read_patch(diffs.patch(*ends).decode(errors="replace"))
    for ours, gits in zip(read, diffs.diff(*ends), strict=True):
        assert ours.path == gits.path.replace("\udcff", "\ufffd")
        assert ours.model_dump(exclude={"path"}) == gits.model_dump(exclude={"path"})


def test_text_that_is_not_a_diff_is_still_shown():
    (file,) = read_patch("I could not finish.\n")
    assert [line.text for line in file.hunks[0].lines] == ["I could not finish."]
