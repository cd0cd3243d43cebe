import shutil

import pytest

from pairlab.tasks.cooperbench.fetch import fetch_dataset
from tests.support.cooperbench_dataset import write_cooperbench
from tests.tui.home.visiting import SMALL, WIDE, at_home


@pytest.fixture
def fetched(tmp_path, monkeypatch):
    monkeypatch.setenv("PAIRLAB_REPOS", str(tmp_path / "clones"))
    monkeypatch.setenv("PAIRLAB_SANDBOX", "none")
    return fetch_dataset(str(write_cooperbench(tmp_path)), None, print).folder


@pytest.mark.parametrize("size", [WIDE, SMALL])
async def test_a_pair_picked_in_the_matrix_is_the_run_that_starts(fetched, size):
    async with at_home(size=size) as visitor:
        await visitor.press("3", "end", "enter", "down", "down", "left")
        await visitor.sees("The reference solutions conflict in shapes.py.")
        assert "SECRET" not in visitor.text()
        await visitor.press("v")
        await visitor.sees("SECRET-SPEC-1", "SECRET-SPEC-3")
        assert "SECRET-SPEC-2" not in visitor.text()
        await visitor.press("escape", "enter", "enter")
        settings = await visitor.started()
    assert (settings.task_source, settings.features) == ("cooperbench/some_lib/12", (3, 1))


async def test_a_broken_task_and_a_repository_that_is_not_here_are_explained(fetched, tmp_path):
    (fetched / "some_lib_task/task12/runner.sh").write_text("make\n")
    shutil.rmtree(tmp_path / "clones")
    async with at_home() as visitor:
        await visitor.press("3", "end")
        await visitor.sees("task.toml", "Its repository is not here yet")
