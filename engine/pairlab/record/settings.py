"""Everything that was decided before a session began, and the part of it that a seat is told."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import JsonValue, StringConstraints

from pairlab.config import ModelOptions
from pairlab.data import Data
from pairlab.record.boards import Guide
from pairlab.sandbox_kinds import SandboxKind as SandboxKind
from pairlab.seat_kinds import SEAT_KINDS, TRAINER, SeatKind, SeatTraits

TreeId = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{40}$")]
SeatName = Annotated[str, StringConstraints(pattern=r"^[A-Z]{1,2}$")]
Reveal = Literal["diff", "forecast"]
Hide = Literal["partner", "verdict"]
Aid = Literal["navigation", "completion", "brackets", "syntax", "revert", "split", "announcements"]
ActionKind = Literal["edits", "commands", "messages", "submit"]
Break = Literal["conflict", "finding", "submit"]
Role = Literal["builder", "supervisor", "repairer"]

SUPERVISOR = "SV"
"""The supervisor's name in the log. The seats that build features have one letter."""
REPAIRER = "RP"
"""The name of the seat that finishes a merge."""
TRUNK = "trunk"
"""Stands beside the seats' names, in a clash that the trunk of watched worktrees has a side in."""
AUTO = "auto"
"""The repair that needs no model."""
OWN_TESTS_RULES = "own-tests"


class Call(Data):
    """One use of a tool, as a seat asked for it."""

    id: str = ""
    tool: str
    args: dict[str, JsonValue] = {}
    raw: str | None = None
    """The arguments exactly as a model wrote them."""
    problem: str | None = None
    """Why the call could not be read, if it could not."""
    repair: str | None = None
    """What the model's server had garbled, if the call was restored. `raw` is then the restored text."""
    extra: dict[str, JsonValue] = {}
    """What the provider needs to be sent back with the call."""


class ScriptLine(Data):
    call: Call
    thought: str = ""
    for_teammate: bool = False
    """A `wait` that is repeated if only an observer's message ended it."""
    if_denied: ScriptLine | None = None
    """Takes this line's place once any of the seat's calls has been denied."""


class Spec(Data):
    """What a seat is asked to build."""

    feature: int
    title: str
    text: str


class Member(Data):
    """A seat, as the whole team may know it."""

    name: SeatName
    kind: SeatKind
    label: str

    @property
    def traits(self) -> SeatTraits:
        return SEAT_KINDS[self.kind]

    @property
    def scripted(self) -> bool:
        return self.traits.is_scripted

    @property
    def role(self) -> Role:
        return "supervisor" if self.name == SUPERVISOR else "repairer" if self.name == REPAIRER else "builder"


def repair_label(repairer: Member) -> str:
    """What terms and verdicts call it."""
    return f"script:{repairer.label}" if repairer.scripted else repairer.label


class SeatLimits(Data):
    """A seat's own limits. None is no limit."""

    max_steps: int | None = None
    max_cost: float | None = None


class AgentSettings(Data):
    """How an outside agent is started. It is recorded, so it names keys and never holds one."""

    command: tuple[str, ...]
    network: bool = False
    variables: tuple[str, ...] = ()
    """The names of the host's variables that it is given."""
    env: dict[str, str] = {}
    folders: tuple[str, ...] = ()
    """Host folders that it may read, besides what its command names."""
    reply_timeout: float = 600
    """The most seconds for which it may be silent."""
    model: ModelOptions | None = None
    """For an `agent:` seat, whose requests pairlab passes on. The agent never holds the key named here."""

    @property
    def secret_variables(self) -> tuple[str, ...]:
        key = self.model.api_key_env if self.model else None
        return (*self.variables, key) if key else self.variables


class SeatSettings(Member):
    specs: tuple[Spec, ...]
    allowance: SeatLimits = SeatLimits()
    model: ModelOptions | None = None
    prompts: dict[str, str] = {}
    script: tuple[ScriptLine, ...] = ()
    persona: str | None = None
    solution: TreeId | None = None
    """The tree that a bot works towards."""
    instructions: str = ""
    """Added to a model's system prompt."""
    agent: AgentSettings | None = None

    @property
    def is_trainer(self) -> bool:
        """It is recorded with no model, so that nothing can take it for a named one."""
        return self.kind == "model" and self.model is None and self.label.partition(":")[0] == TRAINER


class Terms(Data):
    """The conditions that hold for the whole team, which every seat is told."""

    task: str
    language: str
    base: TreeId
    test_command: str | None = None
    """Runs the tests that are already in the repository."""
    rules: str = "strict"
    resolver: str | None = None
    """What the model that resolves conflicts is called, if there is one."""
    repair: tuple[str, ...] = ()
    """What is tried, in order, on a conflict: `auto`, or a repairer's label. No seat's brief has it."""
    protocols: tuple[str, ...] = ("chat",)
    guides: tuple[Guide, ...] = ()
    """One for each protocol that is in force. A solo session has none."""
    sandbox: SandboxKind | None
    """None only where pairlab ran nothing, as in an imported session."""
    network: bool = False
    tests_network: bool = False
    max_minutes: float | None = None
    command_timeout: float = 300
    pace: float = 0
    """The least number of seconds between the steps of a seat that is not a person."""
    reveal: tuple[Reveal, ...] = ()
    hide: tuple[Hide, ...] = ()
    aids: tuple[Aid, ...] = ()
    """The aids that are on in a person's editor. The first release had none."""
    supervisor: Member | None = None
    approve: tuple[ActionKind, ...] = ()
    """What is held for a decision at the start. An observer can change this, and `break_on`."""
    break_on: tuple[Break, ...] = ()

    @property
    def hidden_tests(self) -> bool:
        return self.rules != OWN_TESTS_RULES

    @property
    def has_chat(self) -> bool:
        return not any("send_message" in guide.withholds for guide in self.guides)

    @property
    def has_messages(self) -> bool:
        """Whether seats can send any, be it in the free chat or with a protocol's tool."""
        return "no-chat" not in self.protocols and (self.has_chat or any(one.sends for one in self.guides))

    @property
    def talk_is_uncounted(self) -> bool:
        """Whether all that seats tell each other goes into protocols' records, which are not messages."""
        return not self.has_messages and any(guide.tools for guide in self.guides)


class Trial(Data):
    """A session's place in an experiment or a study. No seat is told it."""

    experiment: str
    condition: str
    repeat: int = 1
    seating: int = 0
    """How many places the condition's seats were rotated. 0 is the order in the file."""
    factors: dict[str, str] = {}
    """What was varied, such as each seat's strategy."""
    participants: dict[str, str] = {}
    """In a study, the code of the participant in each seat."""


class RepositorySettings(Data):
    """A user's own repository, which stands in for a task's folder. The goals are the seats' specs."""

    name: str
    commit: TreeId
    language: str
    image: str | None = None
    setup: str | None = None
    test_command: str | None = None


class Settings(Data):
    terms: Terms
    seats: tuple[SeatSettings, ...]
    task_source: str
    """A built-in task's name, a CooperBench task's short name, or the task's or repository's folder."""
    task_hash: str
    dataset_revision: str | None = None
    """The commit of CooperBench that a task with a short name came from."""
    image: str | None = None
    resolver: ModelOptions | None = None
    unisolated_unasked: bool = False
    """There is no sandbox because none worked and every seat was trusted, and not because a user said so."""
    trial: Trial | None = None
    seed: int = 0
    """Whatever a scripted seat leaves to chance follows from this."""
    supervisor: SeatSettings | None = None
    repairer: SeatSettings | None = None
    repair_minutes: float | None = None
    """The repairer's time limit, from when it is called in."""
    repository: RepositorySettings | None = None
    worktrees_of: str | None = None
    """The repository whose worktrees are watched. There is then no task, and its seats come as events."""

    @property
    def all_seats(self) -> tuple[SeatSettings, ...]:
        """With the supervisor."""
        return (*self.seats, self.supervisor) if self.supervisor else self.seats

    @property
    def possible_seats(self) -> tuple[SeatSettings, ...]:
        """With the repairer too, which is seated only on a conflict."""
        return (*self.all_seats, self.repairer) if self.repairer else self.all_seats

    @property
    def features(self) -> tuple[int, ...]:
        return tuple(spec.feature for spec in self.specs)

    @property
    def specs(self) -> tuple[Spec, ...]:
        return tuple(spec for seat in self.seats for spec in seat.specs)

    @property
    def owners(self) -> dict[int, str]:
        """The seat that builds each feature."""
        return {spec.feature: seat.name for seat in self.seats for spec in seat.specs}

    @property
    def goals(self) -> dict[int, str]:
        return {spec.feature: spec.text for spec in self.specs}

    def brief(self, seat: SeatSettings) -> Brief:
        if seat.name == REPAIRER:
            return self._repairers_brief(seat)
        team = tuple(
            Member(name=other.name, kind="hidden", label="teammate")
            if "partner" in self.terms.hide and other.name != seat.name
            else Member(name=other.name, kind=other.kind, label=other.label)
            for other in self.seats
        )
        specs, owners = (self.specs, self.owners) if seat.name == SUPERVISOR else (seat.specs, {})
        # A team that knew of a repair would take less care to avoid a conflict.
        terms = self.terms.model_copy(update={"repair": ()}) if self.terms.repair else self.terms
        return Brief(terms=terms, team=team, specs=specs, allowance=seat.allowance, owners=owners)

    def _repairers_brief(self, seat: SeatSettings) -> Brief:
        """It works alone and unsteered. The conflict is filled in once there is one."""
        of_the_team = dict.fromkeys(("repair", "protocols", "guides", "reveal", "approve", "break_on"), ())
        terms = self.terms.model_copy(
            update={**of_the_team, "supervisor": None, "max_minutes": self.repair_minutes}
        )
        return Brief(
            terms=terms,
            team=(Member(name=seat.name, kind=seat.kind, label=seat.label),),
            specs=self.specs,
            allowance=seat.allowance,
            conflict=ConflictBrief(tree=terms.base, owners=self.owners),
        )


class ConflictBrief(Data):
    """What the repairer is handed, besides every spec."""

    tree: TreeId
    """git's merge of the team's work, with its markers."""
    files: dict[str, int | None] = {}
    """The line of the first marker in each file that conflicts. None where one conflicts as a whole."""
    owners: dict[int, SeatName]
    chat: tuple[str, ...] = ()


class Brief(Data):
    """All that one seat knows at the start."""

    terms: Terms
    team: tuple[Member, ...]
    specs: tuple[Spec, ...]
    allowance: SeatLimits
    owners: dict[int, SeatName] = {}
    """Only the supervisor has this, and every spec: the seat that builds each feature."""
    conflict: ConflictBrief | None = None
    """Only the repairer has this."""

    @property
    def supervises(self) -> bool:
        return bool(self.owners)
