"""Fixtures for every test: a home of its own, no real keys, a small task and the sandboxes."""

import contextlib
import os

import pytest
from hypothesis import settings

from pairlab.judge.suites import Suites
from pairlab.llm import client
from pairlab.record.verdict import SuiteRun
from pairlab.vcs.store import Store
from tests.support.machine import require_sandbox
from tests.support.model_server import ModelServer
from tests.support.tiny_task import write_tiny_task

DOCKER = pytest.param("docker", marks=pytest.mark.slow)

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since many tests spend their time waiting for a process."""
    return (os.cpu_count() or 1) + 1


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not os.environ.get("PAIRLAB_TEST_SLOW"):
        pytest.skip("set PAIRLAB_TEST_SLOW=1 to run the slow tests")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    for name in os.environ:
        if name.endswith(
            ("_API_KEY", "_API_BASE", "_BASE_URL", "_AUTH_TOKEN", "_OAUTH_TOKEN", "_MODEL")
        ) or name in (
            "PAIRLAB_SANDBOX",
            "PAIRLAB_CONFIG",
            "PAIRLAB_DATASET",
            "PYTEST_ADDOPTS",
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PAIRLAB_HOME", str(folder))
    return folder


@pytest.fixture
def store(tmp_path):
    return Store.create(tmp_path / "objects")


@pytest.fixture
def task(tmp_path):
    return write_tiny_task(tmp_path / "tiny")


@pytest.fixture
def tests_always_pass(monkeypatch):
    """For tests of what happens before judging, which run dozens of sessions."""

    async def run(*_):
        return SuiteRun(passed=True, exit_code=0)

    async def no_defect(*_, **__):
        return None

    monkeypatch.setattr(Suites, "run", run)
    monkeypatch.setattr("pairlab.experiments.local.check_base", no_defect)


@pytest.fixture(params=["none", "bubblewrap", DOCKER])
def any_sandbox(request):
    return require_sandbox(request.param)


@pytest.fixture(params=["bubblewrap", DOCKER])
def isolated(request):
    return require_sandbox(request.param)


@pytest.fixture
def serve(monkeypatch):
    """Starts a loopback server that plays the given turns for `openai/NAME` and `anthropic/NAME`."""
    monkeypatch.setattr(client, "BASE_DELAY", 0.001)
    with contextlib.ExitStack() as servers:

        def start(**plays):
            server = servers.enter_context(ModelServer(plays))
            for provider, url in (("OPENAI", server.url), ("ANTHROPIC", server.anthropic_url)):
                monkeypatch.setenv(f"{provider}_API_BASE", url)
                monkeypatch.setenv(f"{provider}_API_KEY", "SECRET-KEY-0123456789")
            return server

        yield start
