"""The code of the first release, from git, to run beside today's."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COMMIT = "6de864a"


def check_out(folder):
    archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this clone lacks commit {COMMIT}")
    folder.mkdir()
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder


def variables_for(checkout):
    """With these, a new Python process imports pairlab from that checkout."""
    parts = (checkout / part for part in ("engine", "tui", "tasks"))
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, parts))}
