"""Fetching runs the user's own git, whatever its settings, or finds that there is none."""

import subprocess
import sys

import pytest

from pairlab.tasks import trees
from pairlab.tasks.model import Upstream
from tests.support.cooperbench_dataset import commit_all
from tests.support.tiny_task import write_files


def test_a_user_whose_new_repositories_are_sha256_can_fetch(tmp_path, store, monkeypatch):
    source = write_files(tmp_path / "upstream", {"a.txt": "a\n"})
    upstream = Upstream(f"file://{source}", commit_all(source))
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    trees._fetch(upstream, tmp_path / "clone")
    assert store.read(store.add_commit(tmp_path / "clone", upstream.commit), "a.txt") == b"a\n"


@pytest.mark.slow
def test_fetching_without_git_says_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    program = (
        f"from pairlab.tasks.cooperbench.fetch import fetch_dataset as f; f('file://{tmp_path}', None, print)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stderr.endswith("InputError: git is not installed; install git 2.34 or later\n")
