import os

import pytest

from pairlab.sandbox.workspace_files import FileRefused, WorkspaceFiles
from tests.support.tiny_task import write_files


@pytest.fixture
def files(tmp_path):
    write_files(tmp_path, {"secret": "outside", "repo/src/a.py": "inside"})
    links = {
        "out": tmp_path / "secret",
        "up": "..",
        "near": "src",
        "loop": "loop",
        "full": "/workspace/repo/src",
    }
    for name, target in links.items():
        (tmp_path / "repo" / name).symlink_to(target)
    os.mkfifo(tmp_path / "repo/pipe")
    return WorkspaceFiles(tmp_path / "repo", "/workspace/repo")


@pytest.mark.parametrize("path", ["src/a.py", "./near/a.py", "full/a.py", "/workspace/repo/src/../src/a.py"])
def test_links_and_paths_that_stay_inside_are_followed(files, path):
    assert (files.resolve(path), files.read(path)) == ("src/a.py", b"inside")


@pytest.mark.parametrize(
    "path",
    ["../secret", "out", "up/secret", "src/../../secret", "/etc/passwd", "loop", "pipe", "src", "a\0b", ""],
)
def test_nothing_but_a_plain_file_inside_is_read_or_written(files, tmp_path, path):
    for attempt in (lambda: files.read(path), lambda: files.write(path, b"changed")):
        with pytest.raises(FileRefused) as refusal:
            attempt()
        assert str(tmp_path) not in str(refusal.value)
    assert (tmp_path / "secret").read_text() == "outside"


def test_writing_makes_folders_and_keeps_the_mode(files, tmp_path):
    (tmp_path / "repo/src/a.py").chmod(0o755)
    files.write("src/a.py", b"new")
    files.write("deep/er/b.py", b"b")
    assert (tmp_path / "repo/src/a.py").stat().st_mode & 0o777 == 0o755
    assert files.listing("deep") == ["er/"]
    assert files.listing("src") == ["a.py"]
