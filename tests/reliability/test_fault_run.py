"""Sessions meet a fault at a seeded moment, and must end as they would have."""

import contextlib
import json
import os
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from pairlab.record import events as ev
from pairlab.record.log import is_session, open_store
from pairlab.scratch import private_folder
from pairlab.session.sockets import socket_path
from tests.reliability import scenes
from tests.support import faults
from tests.support.machine import (
    containers_of,
    eventually,
    processes_with,
    require_sandbox,
    sandbox_options,
)
from tests.support.model_server import Stall
from tests.support.real_agents import CLAUDE, CODEX, install
from tests.support.sessions import Saved, does, pairlab

EACH = int(os.environ.get("PAIRLAB_TEST_SESSIONS", "5")) // 5
SEED = os.environ.get("PAIRLAB_TEST_SEED", "1")
STRIKES = {
    "kill": faults.kill,
    "full disk": faults.fill_disk,
    "container removed": faults.remove_container,
    "model stalls": None,
    "terminal closed": faults.close_terminal,
}
FAULTS_IN_TURN = ("kill", "terminal closed", "full disk", "container removed")
SCENES = {
    "held actions": scenes.HeldActions(),
    "take-over": scenes.TakeOver(),
    "terminal pane": scenes.TerminalPane(),
    "repair": scenes.Repair(),
    "Claude Code": scenes.OutsideAgent(CLAUDE),
    "Codex": scenes.OutsideAgent(CODEX),
}
PLAIN = scenes.Scene()


@dataclass(frozen=True)
class Case:
    fault: str
    number: int
    task: Path
    scene: scenes.Scene = PLAIN

    @property
    def outcome(self):
        """Out of step with the faults, which come in turn too."""
        number = self.number % 1000
        return self.scene.outcomes[(number + number // 4) % len(self.scene.outcomes)]

    @property
    def disk(self):
        return self.task.with_name(f"case-{self.number}") / "disk"

    @property
    def session(self):
        return self.disk / "session"

    @property
    def child(self):
        """A command that outlives its shell, and that no other case has."""
        return f"9{os.getpid()}.{self.number:03}"

    def variables(self):
        (temporary := self.disk.with_name("tmp")).mkdir(exist_ok=True)
        return os.environ | {"PAIRLAB_HOME": str(self.disk / "home"), "TMPDIR": str(temporary)}

    def arguments(self, sandbox):
        if self.fault == "model stalls":
            config = "".join(
                f'[seats.m{feature}]\nmodel = "openai/{self.number}-{feature}"\n'
                "price = {input = 1, output = 1}\nreply_timeout = 3\nretries = 1\n"
                for feature in (1, 2)
            )
            (self.disk / "home").mkdir(exist_ok=True)
            (self.disk / "home/config.toml").write_text(config)
            options = ["--seat", "m1", "--seat", "m2"]
        else:
            options = self.scene.options(self)
        return ["run", self.task, *options, "--pace", "0", "--out", self.session, *sandbox_options(sandbox)]


class Stalling:
    """A model that makes a case's calls, but stalls at one step: once, or until its seat has given up."""

    def __init__(self, calls, step, times):
        self.calls, self.step, self.times = calls, step, times

    def __call__(self, body):
        step = sum(message["role"] == "assistant" for message in body["messages"])
        if step == self.step and self.times:
            self.times -= 1
            return Stall("Let me")
        return does(self.calls[step] if step < len(self.calls) else {"tool": "submit"})


def result_of(session):
    saved = Saved(session)
    summary, trees = saved.summary, [seat.tree for seat in saved.state.seats.values()]
    repaired = saved.state.verdict.repaired
    trees += [repaired.tree] if repaired else []
    return summary["outcome"], summary["merge"], summary["features"], trees, len(saved.of(ev.Sent))


def suffer(case, calm):
    """How the session stood after its fault. It must then end just as the calm one did."""
    chance = random.Random(f"{SEED} {case.fault} {case.number}")
    in_docker = case.fault == "container removed" or chance.random() < 0.2
    case.disk.mkdir(parents=True)
    disk = faults.small_disk(case.disk) if case.fault == "full disk" else contextlib.nullcontext()
    with disk, case.scene.around(case) as more:
        arguments, variables = (
            case.arguments("docker" if in_docker else "bubblewrap"),
            case.variables() | more,
        )
        victim = faults.Victim(arguments, case.session, variables, case.fault == "terminal closed")
        moment = faults.Moment(chance.choice(case.scene.moments(Saved(calm).events)), chance.uniform(0, 0.05))
        strike = STRIKES[case.fault]
        struck = strike(victim, moment, chance, case.disk) if strike else True
        victim.wait()
        assert "Traceback" not in victim.complaints.read_text()
        eventually(lambda: not running(case))

        stood = "not begun"
        if is_session(case.session):
            shown = pairlab("show", case.session, "--json", env=variables)
            assert shown.returncode == 0, shown.stderr
            stood = json.loads(shown.stdout)["outcome"]
        if stood in ("not begun", "unfinished", "error"):
            carry_on(arguments if stood == "not begun" else ["resume", case.session], variables)
        assert result_of(case.session) == result_of(calm), f"after {stood} at {moment}"
        case.scene.check(Saved(case.session))
        open_store(case.session).git("fsck", "--no-dangling")
        eventually(lambda: not running(case))
        assert not containers_of(case.disk)
        assert not left_behind(case, victim)
    return ("judged" if stood in PLAIN.outcomes else stood) if struck else "ended before its fault"


def carry_on(arguments, variables):
    """On a busy machine an honest reply can miss the short time that a stall is given, and err again."""
    for _ in range(4):
        again = pairlab(*arguments, env=variables, timeout=300)
        if again.returncode == 0 or "no whole reply" not in again.stdout:
            break
    assert again.returncode == 0, again.stdout + again.stderr


def running(case):
    return processes_with(case.child) + processes_with(f"{case.disk}/")


def left_behind(case, victim):
    return [
        *case.disk.glob("home/**/scratch/*"),
        *case.disk.glob("home/**/workspaces/*"),
        *case.disk.with_name("tmp").iterdir(),
        *private_folder().glob(f"brief/{victim.process.pid}-*"),
        *filter(Path.exists, [socket_path(case.session)]),
    ]


def undisturbed(case):
    case.disk.mkdir(parents=True)
    with case.scene.around(case) as more:
        done = pairlab(*case.arguments("bubblewrap"), env=case.variables() | more, timeout=200)
    assert done.returncode == 0 and Saved(case.session).summary["outcome"] == case.outcome, done.stderr
    return case.session


def suffer_all(cases):
    patterns = {case.outcome: replace(case, fault="none", number=case.number + 1000) for case in cases}
    calm = {outcome: undisturbed(pattern) for outcome, pattern in patterns.items()}
    with ThreadPoolExecutor(2) as threads:
        return Counter(threads.map(lambda case: suffer(case, calm[case.outcome]), cases))


@pytest.mark.slow
@pytest.mark.timeout(300 + 60 * EACH)
@pytest.mark.parametrize("fault", STRIKES)
def test_after_a_fault_a_session_opens_and_ends_as_an_undisturbed_one_does(fault, task, serve, tmp_path):
    require_sandbox("bubblewrap"), require_sandbox("docker")
    (tmp_path / "trial").mkdir()
    if fault == "full disk" and not faults.may_mount(tmp_path / "trial"):
        pytest.skip("a disk of its own takes the right to mount one")
    cases, chance = [Case(fault, number, task) for number in range(EACH)], random.Random(SEED)
    models = {
        f"{case.number}-{feature}": Stalling(
            scenes.calls_of(case, feature),
            chance.randrange(6),
            1 + case.number % 2 if feature == stalling else 0,
        )
        for case in cases
        for stalling in [chance.choice((1, 2))]
        for feature in (1, 2)
    }
    serve(**models)
    stood = suffer_all(cases)
    print(f"\n{fault}: {dict(stood)}")
    assert fault != "model stalls" or not any(model.times for model in models.values())
    assert stood["ended before its fault"] <= max(EACH // 4, 2)


@pytest.mark.slow
@pytest.mark.timeout(300 + 60 * EACH)
@pytest.mark.parametrize("scene", SCENES)
def test_so_it_does_while_it_is_steered_repaired_or_in_an_agents_hands(scene, task, tmp_path, monkeypatch):
    require_sandbox("bubblewrap"), require_sandbox("docker")
    if isinstance(SCENES[scene], scenes.OutsideAgent):
        install(tmp_path, monkeypatch)
    (tmp_path / "trial").mkdir()
    kinds = [
        fault for fault in FAULTS_IN_TURN if fault != "full disk" or faults.may_mount(tmp_path / "trial")
    ]
    cases = [Case(kinds[number % len(kinds)], number, task, SCENES[scene]) for number in range(EACH)]
    stood = suffer_all(cases)
    print(f"\n{scene}: {dict(stood)}")
    assert stood["ended before its fault"] <= max(EACH // 4, 2)
