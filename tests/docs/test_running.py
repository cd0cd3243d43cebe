"""Each page's commands and Python are run in order, in a folder and a home of their own, with no network."""

import os
import re
import socket
import sys
from pathlib import Path

import pytest

from tests.docs import props
from tests.docs.excuses import EXCUSES, excuses_for
from tests.docs.pages import PAGES
from tests.docs.reader import Reader
from tests.support.cooperbench_dataset import git
from tests.support.engines import end_engines
from tests.support.machine import require_sandbox


def runnable(page):
    programs = [block.text for block in page.blocks if block.language == "python" and not block.file_name]
    return [*page.commands, *programs]


@pytest.fixture(scope="session")
def make_demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs") / "demo"

    def make(reader):
        if not folder.exists():
            reader.pairlab(["demo", "--out", str(folder)])
        return folder

    return make


@pytest.fixture
def offline(monkeypatch, tmp_path):
    connect = socket.socket.connect

    def connect_locally(self, address):
        assert self.family == socket.AF_UNIX or address[0] == "127.0.0.1", f"{address} is not this machine"
        return connect(self, address)

    monkeypatch.setattr(socket.socket, "connect", connect_locally)
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-docker")


@pytest.fixture
def folder(monkeypatch, tmp_path, home):
    for name in ("work", "user"):
        (tmp_path / name).mkdir()
    git(tmp_path / "work", "init", "-q")
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.syspath_prepend(tmp_path / "work")
    monkeypatch.setenv("PAIRLAB_SANDBOX", require_sandbox("bubblewrap"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    for name in ("PAIRLAB_DATASET", "PAIRLAB_REPOS"):
        monkeypatch.delenv(name, raising=False)
    yield
    end_engines(home)
    for script in (tmp_path / "work").glob("*.py"):
        sys.modules.pop(script.stem, None)


@pytest.mark.slow
@pytest.mark.usefixtures("offline", "folder")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if not all(excuses_for(page, text) for text in runnable(page))], ids=str
)
def test_a_reader_can_follow_the_page(page, home, serve, make_demo, monkeypatch):
    named = f"{page.text} {props.MODEL} {props.BUILDER}"
    models = re.findall(r"(?:anthropic|openai|ollama_chat)/([\w.-]+)", named)
    monkeypatch.setenv("OLLAMA_API_BASE", serve(**dict.fromkeys(models, props.reply)).ollama_url)
    Reader(page, home, make_demo).follow()


def test_every_excuse_is_needed():
    used = {excuse for page in PAGES for text in runnable(page) for excuse in excuses_for(page, text)}
    assert set(EXCUSES) - used == set()
