"""The real command is stopped for longer than one of its limits, and the team loses nothing by it."""

import json
import signal
import subprocess
import time

import pytest

from pairlab.record import events as ev
from tests.support.agents import SUBMIT, agent, builds, name_seat
from tests.support.machine import eventually
from tests.support.model_server import Cut
from tests.support.sessions import PAIRLAB, Saved, bash, does, script
from tests.support.tiny_task import solve

pytestmark = pytest.mark.slow

LIMIT = 6


class Suspended:
    """The work that a test suspends pairlab in makes `reached`, and goes on once there is `released`."""

    def __init__(self, folder):
        self.reached, self.released = folder / "reached", folder / "released"
        self.waiting = f"echo >> {self.reached}; until [ -e {self.released} ]; do sleep 0.05; done"
        self.saved = Saved(folder / "session")

    def command(self, *arguments, goes_on_meanwhile=False, seconds=LIMIT + 1):
        command = [*PAIRLAB, *map(str, arguments), "--sandbox", "none", "--json"]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
            try:
                eventually(self.reached.exists, 120)
                process.send_signal(signal.SIGSTOP)
                if goes_on_meanwhile:
                    self.released.touch()
                time.sleep(seconds)
                process.send_signal(signal.SIGCONT)
                # A limit that counted the suspension would strike now.
                time.sleep(0.5)
                self.released.touch()
                return json.loads(process.communicate(timeout=120)[0])
            finally:
                self.released.touch()
                process.kill()

    def run(self, task, seat, *options, **how):
        place = ["--features", 1, "--out", self.saved.folder]
        return self.command("run", task, "--seat", seat, *place, *options, **how)

    def reply(self, turn):
        """A play for the model server whose first turn is held back."""
        turns = [turn, does(solve(1), {"tool": "submit"})]

        def play(_):
            self.reached.touch()
            eventually(self.released.exists)
            return turns.pop(0)

        return play


@pytest.fixture
def suspended(tmp_path):
    return Suspended(tmp_path)


def test_hidden_tests_pass_and_none_is_cut_short(task, suspended, tmp_path):
    manifest, finished = task / "task.toml", tmp_path / "finished"
    text = manifest.read_text().replace("timeout = 60", f"timeout = {LIMIT}")
    manifest.write_text(text.replace("python3 -m", f"{suspended.waiting}; echo >> {finished}; python3 -m"))
    summary = suspended.command("judge", task, "--features", 1, "--patch", task / "feature1/feature.patch")
    assert summary["outcome"] == "pass"
    assert finished.read_text() == suspended.reached.read_text()


def test_a_seat_keeps_its_minutes_and_the_record_tells_of_the_suspension(task, suspended):
    seat = script(task, bash(suspended.waiting), solve(1))
    assert suspended.run(task, seat, "--max-minutes", LIMIT / 60)["outcome"] == "pass"
    assert suspended.saved.state.seats["A"].end == "submitted"
    assert any("pairlab was suspended for" in notice.text for notice in suspended.saved.of(ev.Notice))
    times = [event.time for event in suspended.saved.events]
    assert times == sorted(times)


@pytest.mark.parametrize("ending", ["echo done", "seq 200000; echo done"], ids=["finished", "pipe full"])
def test_a_command_that_went_on_meanwhile_is_read_to_its_end(task, suspended, ending):
    seat = script(task, bash(f"{suspended.waiting}; {ending}"))
    suspended.run(task, seat, "--command-timeout", LIMIT, goes_on_meanwhile=True)
    result = suspended.saved.of(ev.Result)[0]
    assert result.ok
    assert result.output.split()[-1] == "done"


def test_an_endless_command_is_still_stopped(task, suspended):
    seat = script(task, bash(f"{suspended.waiting}; sleep 100000"), solve(1))
    assert suspended.run(task, seat, "--command-timeout", 2, seconds=3)["outcome"] == "pass"
    assert "stopped at the time limit of 2 seconds" in suspended.saved.outputs("A")[0]


def test_a_models_reply_is_waited_for_and_asked_for_once(task, suspended, serve):
    server = serve(m=suspended.reply(does(solve(1), {"tool": "submit"})))
    seat = name_seat("slow", model="openai/m", reply_timeout=LIMIT, retries=0)
    assert suspended.run(task, seat, "--max-steps", 1, seconds=3 * LIMIT)["outcome"] == "pass"
    assert len(server.requests) == 1


def test_a_server_that_hung_up_meanwhile_costs_no_retry(task, suspended, serve):
    serve(m=suspended.reply(Cut("Half a rep")))
    seat = name_seat("dropped", model="openai/m", retries=0)
    summary = suspended.run(task, seat, "--max-steps", 1, goes_on_meanwhile=True, seconds=2)
    assert summary["outcome"] == "pass"


def test_an_outside_agent_is_not_taken_to_be_silent(task, suspended):
    seat = agent(task, [["run", suspended.waiting], builds(1), SUBMIT], reply_timeout=LIMIT)
    assert suspended.run(task, seat)["outcome"] == "pass"
