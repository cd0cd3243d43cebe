"""Experiments for tests: their files, a model that is the same on every run, and the command as a process."""

import contextlib
import hashlib
import json
import os
import random
import re
import subprocess
import sys
import threading

from pairlab.experiments.design import load_design
from pairlab.experiments.job import ReferenceResult
from pairlab.experiments.local import LocalExecutor
from pairlab.experiments.run import start_experiment
from pairlab.record.experiment import trial_folders
from pairlab.record.log import LOG_NAME
from tests.support.machine import eventually
from tests.support.model_server import Cut, Fail
from tests.support.sessions import Saved, does
from tests.support.tiny_task import solve

SOLO = {"name": "solo", "seats": ["bot:silent"]}
COOP = {"name": "coop", "seats": ["bot:silent", "bot:silent"]}
MODELS = {
    name: {"model": f"openai/{name}", "price": {"input": 1000, "output": 0}, "retries": 30}
    for name in ("steady", "shaky")
}
"""Each reply costs $0.10."""
# The command as it is, but for the seconds that it waits after a failed request.
HASTY = "from pairlab.llm import client; client.BASE_DELAY = 0.02; from pairlab_tui.cli import main; main()"


class Unchecked(LocalExecutor):
    """Spares the reference check, which has its own tests."""

    async def check(self, check, tell):
        return ReferenceResult(sandbox=check.sandbox)


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {as_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_toml, value))}]"
    return json.dumps(value, default=str, ensure_ascii=False)


def write_experiment_file(task, *conditions, **fields):
    path = task.parent / "trial.toml"
    fields = {"tasks": [task], "sandbox": "none", "conditions": conditions} | fields
    path.write_text(
        "".join(f"{key} = {as_toml(value)}\n" for key, value in fields.items() if value is not None)
    )
    return path


def design_of(task, *conditions, **fields):
    return load_design(write_experiment_file(task, *conditions, **fields), out=task.parent / "out")


async def run_design(design, executor=None):
    async with start_experiment(design, executor=executor) as run:
        return await run.finished()


def verdicts(folder):
    """Each trial's outcome, features and steps. A trial with two sessions fails the test."""
    found = {}
    for place in trial_folders(folder):
        saved = Saved(place)
        settings, summary = saved.state.origin.settings, saved.summary
        key = (settings.trial.condition, settings.features, settings.trial.repeat, settings.trial.seating)
        assert key not in found
        steps = [seat["steps"] for seat in summary["seats"].values()]
        found[key] = (summary["outcome"], summary["features"], steps)
    return found


def coder(body, delay=0.0):
    """Builds its features of the tiny task, one a reply, and submits. `shaky` gets some of them wrong."""
    asked = " ".join(str(message["content"]) for message in body["messages"] if message["role"] == "user")
    features = sorted(set(map(int, re.findall(r"SECRET-SPEC-(\d)", asked))))
    done = sum(message["role"] == "assistant" for message in body["messages"])
    if done >= len(features):
        return does({"tool": "submit"}, delay=delay)
    is_wrong = body["model"] == "shaky" and features[done] == 3
    return does(solve(features[done], 0 if is_wrong else None), delay=delay)


class Troubled:
    """The coder, behind a server that fails a quarter of all requests in one way or another."""

    FAULTS = (Fail(429, retry_after=0), Fail(500), Cut("half a rep"), Cut("half a rep", clean=True))

    def __init__(self):
        self.thrown = []
        self._chance = random.Random(1)
        self._lock = threading.Lock()

    def __call__(self, body):
        with self._lock:
            if self._chance.random() >= 0.25:
                return coder(body)
            self.thrown.append(self.FAULTS[len(self.thrown) % len(self.FAULTS)])
            return self.thrown[-1]


def write_model_experiment(task, count, **fields):
    """`count` sessions, a multiple of eight: two pairs, each solo, as a team, and mixed both ways round."""
    assert count % 8 == 0
    return write_experiment_file(
        task,
        {"name": "solo", "seats": ["steady"]},
        {"name": "team", "seats": ["steady", "steady"], "protocol": "no-chat"},
        {"name": "mixed", "seats": ["steady", "shaky"], "swap": True},
        tasks=[{"task": task, "groups": [[1, 2], [1, 3]]}],
        seats=MODELS,
        repeats=count // 8,
        **fields,
    )


def expected_outcome(key):
    """What `write_model_experiment` must give."""
    condition, features, _, seating = key
    return "tests_failed" if (condition, features, seating) == ("mixed", (1, 3), 0) else "pass"


@contextlib.contextmanager
def experiment_process(file, out, *options, env=None):
    """The command with --json. It is killed when the block ends."""
    command = [sys.executable, "-c", HASTY, "experiment", file, "--out", out, "--json", *options]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        list(map(str, command)), text=True, env=os.environ | (env or {}), **streams
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def finish_experiment(file, out, *options, env=None):
    with experiment_process(file, out, *options, env=env) as process:
        printed, _ = process.communicate()
        assert process.returncode == 0, printed
        return json.loads(printed)


def judged_logs(out):
    """A digest of the log of each session that has its verdict."""
    logs = {place: (place / LOG_NAME).read_bytes() for place in trial_folders(out)}
    return {place: hashlib.sha256(log).digest() for place, log in logs.items() if b'"kind":"verdict"' in log}


def wait_for_verdicts(process, out, count, seconds=200):
    """Until `count` sessions are judged, and another is under way."""

    def is_time():
        assert process.poll() is None, "the experiment ended first"
        begun = len(trial_folders(out))
        return count < begun and count <= len(judged_logs(out)) < begun

    eventually(is_time, seconds)
