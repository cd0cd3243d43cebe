"""The two kinds of work that an experiment hands out, as JSON that needs none of this machine's files.

A job names keys and never holds one. Call `portable()` before sending either to another machine.
"""

from __future__ import annotations

from pairlab.config import NamedSeat
from pairlab.data import Data
from pairlab.experiments.packing import PackedTask
from pairlab.record.settings import SandboxKind, Trial


class JobSeat(Data):
    spec: str
    """As `--seat` takes it, but a script is given by its file's name alone."""
    named: NamedSeat | None = None
    """For every model, named or not, so that a worker's own config file has no say."""
    prompts: dict[str, str] = {}
    script: str | None = None


class Job(Data):
    """One session, with every term settled. Its fields go to the `Plan`'s of the same names."""

    task: PackedTask
    features: tuple[int, ...]
    seats: tuple[JobSeat, ...]
    """In the order in which they sit."""
    resolver: JobSeat | None
    also_judge: tuple[str, ...]
    sandbox: str | None
    """None leaves the choice to the machine that runs it."""
    rules: str
    protocols: tuple[str, ...]
    image: str | None
    network: bool
    max_steps: int | None
    max_cost: float | None
    max_minutes: float | None
    command_timeout: float
    pace: float
    trial: Trial
    seed: int

    def portable(self) -> Job:
        return self.model_copy(update={"task": self.task.portable()})


class Check(Data):
    """Asks whether some features of a task pass with their own references, and fail with no work."""

    task: PackedTask
    features: tuple[int, ...]
    sandbox: str | None = None
    image: str | None = None
    rules: tuple[str, ...] = ("strict",)
    """All that the work will be judged by."""

    def portable(self) -> Check:
        return self.model_copy(update={"task": self.task.portable()})


class Checked(Data):
    sandbox: SandboxKind | None
    """None if there is none in which the task can run, and then every feature has a defect."""
    defects: dict[int, str] = {}


class Pulse(Data):
    """How far a running session has come."""

    cost: float = 0
    """What is known of it, in US dollars."""
    steps: int = 0
    judging: bool = False
