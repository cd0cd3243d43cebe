"""A CooperBench of one repository, in git, made from the tiny task."""

import pytest

from tests.support.cooperbench_dataset import write_cooperbench


@pytest.fixture
def clone(tmp_path, monkeypatch):
    monkeypatch.setenv("PAIRLAB_REPOS", str(tmp_path / "clones"))
    return write_cooperbench(tmp_path)
