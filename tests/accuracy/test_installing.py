"""pairlab installs and runs outside the checkout, as an ordinary user. It needs the package index."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.first_release import ROOT
from tests.support.model_server import ModelServer
from tests.support.sessions import does

pytestmark = [pytest.mark.bench, pytest.mark.timeout(1800)]

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}
EVERY_MODULE = """
import importlib, pkgutil, pairlab, pairlab_tui
for package in (pairlab, pairlab_tui):
    assert "site-packages" in package.__file__
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
"""
REPLAY = """
import asyncio, functools, pathlib
from pairlab.config import Config
from pairlab.session.local import LocalConnection, SavedSession
from pairlab_tui.app import PairlabApp
from pairlab_tui.screens.replay.player import Player
from pairlab_tui.screens.replay.screen import ReplayScreen

async def main():
    saved = SavedSession(folder := pathlib.Path("runs/demo"))
    screen = ReplayScreen(Player(saved.events), functools.partial(LocalConnection, saved), folder)
    async with PairlabApp(screen, Config()).run_test() as pilot:
        await pilot.press("end", "m")

asyncio.run(main())
"""


@pytest.fixture(scope="module")
def user():
    """Runs a shell command in a home of its own, which has a clone, a wheel and uv."""
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        kept = {key: value for key, value in os.environ.items() if key.startswith(("PIP_", "UV_", "SSL_"))}

        def run(line, **more):
            variables = kept | {"HOME": name, "PATH": f"{home}/tools/bin:/usr/local/bin:/usr/bin:/bin"} | more
            done = subprocess.run(
                ["sh", "-ec", line], cwd=home, env=variables, capture_output=True, text=True, **NOBODY
            )
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        subprocess.run(["git", "clone", "-q", "--no-local", ROOT, home / "clone"], check=True)
        for path in (home, *home.rglob("*")) if NOBODY else ():
            shutil.chown(path, NOBODY["user"], NOBODY["group"])
        run("python3 -m venv tools; pip install -q -c clone/constraints.txt uv; uv build -q clone -o dist")
        yield run


@pytest.mark.parametrize("versions", ["", "-c clone/constraints.txt"], ids=["newest", "pinned"])
@pytest.mark.parametrize(
    "source",
    ['"$(echo dist/*.whl)[dask,rl]"', '"pairlab[dask,rl] @ git+file://$HOME/clone"'],
    ids=["wheel", "git"],
)
def test_it_installs_and_runs(user, source, versions):
    user(f"rm -rf env runs; uv venv -q env; uv pip install -q --python env/bin/python {versions} {source}")
    user('env/bin/python -c "$CODE"', CODE=EVERY_MODULE)
    assert json.loads(user("env/bin/pairlab demo --out runs/demo --json"))["outcome"] == "pass"
    user('env/bin/python -c "$CODE"', CODE=REPLAY)
    bots = "practice --features 1,3 --seat bot:silent --seat bot:silent --repair auto"
    assert json.loads(user(f"env/bin/pairlab run {bots} --json"))["rescued_by"] == "repair"
    with ModelServer({"m": [does({"tool": "submit"})]}) as server:
        line = "env/bin/pairlab run practice --features 1 --seat openai/m --json"
        summary = json.loads(user(line, OPENAI_API_BASE=server.url, OPENAI_API_KEY="not-a-real-key"))
    assert (summary["outcome"], summary["seats"]["A"]["end"]) == ("tests_failed", "submitted")
    assert "<html" in user("env/bin/pairlab report runs --out runs/report >&2; cat runs/report/*.html")
