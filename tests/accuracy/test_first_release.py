"""Today's code opens and carries on what the first release's code has just stored."""

import json
import subprocess
import sys
import threading

import pytest

from pairlab.record import events as ev
from pairlab.record.experiment import retried_folders, trial_folders
from pairlab.record.log import LOG_NAME
from pairlab.study.participation import Participation
from pairlab.study.stages import Debriefing
from pairlab.teammates.pool import read_choice_log
from tests.support import experiments as lab
from tests.support import first_release, pools, studies
from tests.support.machine import eventually
from tests.support.sessions import PAIRLAB, Saved, pairlab

pytestmark = [pytest.mark.bench, pytest.mark.timeout(900)]

IS_THE_RELEASE = "import pairlab.study.opening"
HALF_A_STUDY = """
import asyncio, sys
from pathlib import Path
from pairlab.study.participation import Participation
from tests.support import studies

async def main():
    opened = await studies.set_up(Path(sys.argv[1]))
    first, second = opened.tokens.values()
    await studies.take_part(Participation(first))
    await studies.take_part(person := Participation(second), until=studies.at_a_task)
    await studies.work(await studies.take_seat(person), submit=False)
    print(opened.study.folder, second, sep="\\n")

asyncio.run(main())
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = first_release.check_out(tmp_path_factory.mktemp("release") / "code")
    subprocess.run(
        [sys.executable, "-c", IS_THE_RELEASE], env=first_release.variables_for(folder), check=True
    )
    return folder


def start(release, *arguments):
    command = [*PAIRLAB, *map(str, arguments)]
    quiet = dict.fromkeys(("stdin", "stdout"), subprocess.DEVNULL)
    return subprocess.Popen(command, env=first_release.variables_for(release), **quiet)


def json_of(*arguments):
    done = pairlab(*arguments, "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def test_a_finished_session_is_shown_diagnosed_judged_and_forked(release, tmp_path):
    out, seats = tmp_path / "session", ["--seat", "bot:careful", "--seat", "bot:silent"]
    assert start(release, "run", "ledger", *seats, "--pace", "0", "--out", out).wait() == 0
    log = (out / LOG_NAME).read_bytes()
    outcome = json.loads(log.splitlines()[-1])["verdict"]["outcome"]
    assert json_of("show", out)["outcome"] == outcome == "conflict"
    assert json_of("diagnose", out)["why"]
    assert json_of("judge", out, "--again")["outcome"] == outcome
    assert json_of("fork", out, "--at", Saved(out).of(ev.Stepped)[1].seq)["outcome"] == outcome
    assert (out / LOG_NAME).read_bytes() == log


def test_a_killed_session_of_models_is_resumed(release, task, serve, tmp_path, home):
    asked_twice, killed = threading.Event(), threading.Event()

    def coder(body):
        if any(message["role"] == "assistant" for message in body["messages"]):
            asked_twice.set()
            killed.wait(200)
        return lab.coder(body)

    serve(steady=coder)
    (home / "config.toml").write_text(f"seats = {lab.as_toml(lab.MODELS)}\n")
    out = tmp_path / "session"
    with start(release, "run", task, "--seat", "steady", "--seat", "steady", "--out", out) as process:
        assert asked_twice.wait(200)
        process.kill()
    killed.set()
    assert json_of("show", out)["outcome"] == "unfinished"
    summary = json_of("resume", out)
    assert (summary["outcome"], [seat["steps"] for seat in summary["seats"].values()]) == ("pass", [2, 2])


def test_a_killed_experiment_of_models_repeats_no_session(release, task, serve, tmp_path):
    serve(steady=lab.coder, shaky=lab.coder)
    file, out = lab.write_model_experiment(task, 16, concurrency=2), tmp_path / "out"
    with lab.experiment_process(file, out, env=first_release.variables_for(release)) as process:
        lab.wait_for_verdicts(process, out, 7)
    finished = lab.judged_logs(out)
    printed, verdicts = lab.finish_experiment(file, out), lab.verdicts(out)
    assert len(finished) < len(trial_folders(out)) == printed["judged"] == 16
    assert finished.items() <= lab.judged_logs(out).items()
    assert retried_folders(out) == []
    assert all(outcome == lab.expected_outcome(key) for key, (outcome, *_) in verdicts.items())
    assert printed["spent"] == pytest.approx(0.1 * sum(sum(steps) for *_, steps in verdicts.values()))


def test_a_killed_run_of_a_pool_keeps_its_choices(release, task, tmp_path):
    file, out = pools.write_stream_file(task, repeats=3), tmp_path / "out"
    with start(release, "teammates", "run", file, "--out", out, "--concurrency", "1") as process:
        eventually(lambda: (out / "pool.json").exists() and len(read_choice_log(out).choices) > 3, 200)
        process.kill()
    judged = [choice for choice in read_choice_log(out).choices if choice.reward is not None]
    json_of("teammates", "run", file, "--out", out)
    choices = read_choice_log(out).choices
    assert 0 < len(judged) < len(choices) == 9
    assert list(choices[: len(judged)]) == judged
    assert all(choice.reward is not None for choice in choices)


async def test_a_participant_goes_on_from_the_middle_of_a_task(release, tmp_path):
    file = studies.write_study(tmp_path, studies.CONDITIONS, studies.QUESTIONNAIRES)
    begun = subprocess.run(
        [sys.executable, "-c", HALF_A_STUDY, file],
        cwd=release,
        env=first_release.variables_for(release),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    folder, token = begun.stdout.splitlines()[-2:]
    assert isinstance(await studies.take_part(Participation(token)), Debriefing)
    assert pairlab("study", "export", folder, "--out", tmp_path / "export").returncode == 0
    rows = (tmp_path / "export/private/sessions.csv").read_text().splitlines()[1:]
    assert [",pass," in row for row in rows] == [True] * 4
