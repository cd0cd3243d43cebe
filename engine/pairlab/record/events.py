"""The typed events that make up a log."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, Literal, get_args

from pydantic import JsonValue

from pairlab.data import Data
from pairlab.record.boards import Board, Tone
from pairlab.record.settings import SUPERVISOR, ActionKind, Break, Brief, Call, SeatName, Settings, TreeId
from pairlab.record.verdict import LeftOutFile, Merge, SuiteRun, Tally, Verdict
from pairlab.vcs.diffs import FileChange

FORMAT = 1

SeatStatus = Literal["preparing", "reading", "ready", "working", "waiting", "on_call", "ended"]
Takeover = Literal["workspace", "context"]
Steerer = Literal["observer", "supervisor"]
End = Literal["submitted", "step_limit", "cost_limit", "time_limit", "context_limit", "stopped", "failed"]


class BaseEvent(Data):
    seq: int = 0
    """Counts from 1. The log sets it, and the time."""
    time: float | None = 0
    """Seconds on the session's clock, which stands still before the start and during a pause.

    None only in an imported session, where the source gives no time.
    """
    kind: str
    audience: tuple[SeatName, ...] = ()
    """The seats that may see this. The observer sees everything."""


class SeatEvent(BaseEvent):
    seat: SeatName


class Imported(Data):
    """Where a session that pairlab did not run came from, and how much of it is known."""

    source: str
    """The harness that ran it."""
    run_name: str
    framework: str | None = None
    files: Literal["steps", "final", "none"]
    """Whether there are snapshots step by step, of the final patches alone, or none and no base either."""
    missing: str | None = None
    """What is not known, and how to get it."""
    digest: str = ""
    """A digest of its source files, so that importing it again can tell whether anything is new."""


class Started(BaseEvent):
    kind: Literal["started"] = "started"
    format: int = FORMAT
    version: str
    id: str
    at: str
    """The date and time, in UTC. An imported one may have no zone, or be empty."""
    settings: Settings
    imported: Imported | None = None


class Forked(BaseEvent):
    """The events before this one are a copy of the parent's. These settings hold from here on."""

    kind: Literal["forked"] = "forked"
    id: str
    at: str
    parent: str
    """The parent's id."""
    parent_event: int
    settings: Settings
    replaced: tuple[SeatName, ...] = ()
    dropped: int | None = None
    """The seq of the parent's message that the copy leaves out."""


class Briefed(SeatEvent):
    kind: Literal["briefed"] = "briefed"
    brief: Brief
    takeover: Takeover | None = None
    """In a fork, what a new holder of this seat inherits besides the chat."""


class Began(BaseEvent):
    """Every seat is ready, and the clock starts."""

    kind: Literal["began"] = "began"


class Paused(BaseEvent):
    kind: Literal["paused"] = "paused"
    at: str
    by: str | None = None
    away: tuple[SeatName, ...] = ()
    """The people whose lost connection caused it. It ends when they are back."""
    on: Break | None = None
    """The break that caused it. No seat is told this, or the two below."""
    event: int | None = None
    """The seq of the forecast, finding or action that it broke on."""
    text: str = ""

    @property
    def is_for_the_supervisor(self) -> bool:
        """A break, or its own pause. It works through these, and may end them."""
        return self.on is not None or self.by == SUPERVISOR


class Unpaused(BaseEvent):
    kind: Literal["unpaused"] = "unpaused"
    at: str
    by: str | None = None


class Stopped(BaseEvent):
    """Someone ended every seat, to have the work judged as it stood."""

    kind: Literal["stopped"] = "stopped"
    by: str | None = None


class Reopened(BaseEvent):
    """A new runner took the log over. The clock stands still until `began` comes again."""

    kind: Literal["reopened"] = "reopened"
    at: str


class AgentIdentity(Data):
    """What an outside agent turned out to be."""

    program: str
    version: str
    model: str | None = None


class Notice(BaseEvent):
    """A line from the harness: progress, a retry, something left out."""

    kind: Literal["notice"] = "notice"
    seat: SeatName | None = None
    level: Literal["info", "warning", "error"] = "info"
    text: str
    left_out: tuple[LeftOutFile, ...] | None = None
    """All that is left out of the seat's work from here on."""
    agent: AgentIdentity | None = None


class StatusChanged(SeatEvent):
    kind: Literal["status"] = "status"
    status: SeatStatus
    end: End | None = None
    disguised: bool = False
    """The other seats are not told whatever would show if this is a person or an agent."""


class Prompted(SeatEvent):
    """Text added to a model's context. With its steps and their results, these rebuild the context."""

    kind: Literal["prompted"] = "prompted"
    role: Literal["system", "user"]
    text: str
    tools: tuple[dict[str, JsonValue], ...] | None = None
    """The tool schemas that are sent from here on."""


class Compacted(SeatEvent):
    """In a model's context, the events before `before` give way to `text`. The task itself stays."""

    kind: Literal["compacted"] = "compacted"
    before: int
    text: str


class ContextSaved(SeatEvent):
    """An outside agent's own session file, from which its context is carried on. Only it can read this."""

    kind: Literal["context_saved"] = "context_saved"
    file: str
    text: str
    appended: bool = False
    """Whether the text follows what was saved before, and does not replace it."""


class Usage(Data):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    latency: float | None = None


class Stepped(SeatEvent):
    """One model reply or one script line, with the calls that it asks for."""

    kind: Literal["step"] = "step"
    number: int
    text: str = ""
    reasoning: str = ""
    calls: tuple[Call, ...] = ()
    malformed: str | None = None
    """What is wrong with the reply, if anything."""
    cost: float | None = None
    usage: Usage | None = None
    extra: dict[str, JsonValue] = {}
    """What the provider needs to be sent back with the reply."""


class Acted(SeatEvent):
    """A tool is about to run."""

    kind: Literal["action"] = "action"
    tool: str
    args: dict[str, JsonValue] = {}

    @property
    def plain_args(self) -> dict[str, JsonValue]:
        """By the names that a tool reads, whatever their case and spaces as they were typed."""
        return {name.strip().lower(): value for name, value in self.args.items()}


class Place(Data):
    path: str
    line: int = 1


class Snapshot(SeatEvent):
    """The workspace changed."""

    kind: Literal["snapshot"] = "snapshot"
    tree: TreeId
    action: int | None = None
    changes: tuple[FileChange, ...] = ()
    """Since the seat's previous snapshot. A very long list is cut; the trees hold all of it."""
    place: Place | None = None
    shared: bool = False
    """The change came with a move of the base, and is not this seat's own doing."""


class Patched(SeatEvent):
    """An imported seat's final patch, byte for byte by way of surrogateescape."""

    kind: Literal["patch"] = "patch"
    text: str


class Totalled(SeatEvent):
    """An imported seat's totals as its source published them. They replace the sums of its steps."""

    kind: Literal["totals"] = "totals"
    steps: int | None = None
    cost: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


class Result(SeatEvent):
    kind: Literal["result"] = "result"
    action: int
    ok: bool
    output: str
    """Exactly what the seat was told."""
    duration: float | None = None
    exit_code: int | None = None
    timed_out: bool = False
    tests: Tally | None = None
    place: Place | None = None


class Sent(SeatEvent):
    kind: Literal["message"] = "message"
    to: tuple[SeatName, ...]
    text: str
    action: int | None = None
    inserted: bool = False
    """Whoever forked the session wrote it, and not the seat."""


class Read(SeatEvent):
    """`seat` read the message whose seq is `message`."""

    kind: Literal["message_read"] = "message_read"
    message: int


class Undelivered(SeatEvent):
    """`seat` will never read the message whose seq is `message`."""

    kind: Literal["message_undelivered"] = "message_undelivered"
    message: int


class Forecast(BaseEvent):
    """How the work would merge if every seat stopped now. `seat` made the latest change."""

    kind: Literal["forecast"] = "forecast"
    seat: SeatName | None = None
    merge: Merge


class BaseMoved(BaseEvent):
    """Diffs and merges start from this tree from now on."""

    kind: Literal["base_moved"] = "base_moved"
    tree: TreeId
    trees: dict[SeatName, TreeId] = {}
    """Each seat's work on the new base. It is here so that no crash or fork can part the two."""


class Trunk(Data):
    """The branch that all work is merged into."""

    branch: str | None
    commit: str | None
    """None until it has one."""
    tree: TreeId


class Worktree(Data):
    path: str
    branch: str | None
    """None if HEAD is detached."""
    head: str | None
    base: TreeId
    """Its diff starts here, where its history leaves the trunk's."""
    doing: str = ""
    """What git is in the middle of, such as `merging`."""
    locked: bool = False
    problem: str = ""
    """Why the forecast lacks its work, or the latest of it."""

    @property
    def label(self) -> str:
        return self.branch or f"detached at {(self.head or '')[:7]}"


class TrunkMoved(BaseEvent):
    """Watched worktrees are merged into this from now on."""

    kind: Literal["trunk"] = "trunk"
    trunk: Trunk


class WorktreeChanged(SeatEvent):
    """A watched worktree came and took this seat, or went, or git did something in it."""

    kind: Literal["worktree"] = "worktree"
    worktree: Worktree | None
    """None once it has gone."""
    tree: TreeId | None = None
    """Its base, if that is new. Its next snapshot starts from this, and so holds its own work alone."""
    text: str


class ProtocolEvent(BaseEvent):
    """Anything that a protocol records. `label` and `text` are enough to draw it without the protocol."""

    kind: Literal["protocol"] = "protocol"
    seat: SeatName | None = None
    protocol: str
    label: str
    text: str = ""
    data: dict[str, JsonValue] = {}
    tone: Tone = "plain"
    action: int | None = None
    """The use of a tool that led to it."""
    wakes: tuple[SeatName, ...] = ()
    """The seats that it calls as a message would."""
    board: Board | None = None
    """This replaces the protocol's board for `seat`, or with no seat the observer's, and is not news."""

    def __str__(self) -> str:
        return f"[{self.protocol}] {self.text}"

    def is_news_to(self, seat: str) -> bool:
        is_own_doing = self.action is not None and self.seat == seat
        return bool(self.text) and seat in self.audience and not is_own_doing


class Noted(SeatEvent):
    """`seat` has read the protocol events that woke it, up to the one whose seq is `up_to`."""

    kind: Literal["protocol_read"] = "protocol_read"
    up_to: int


class Advised(ProtocolEvent):
    """An observer's or a supervisor's words. They reach and wake a seat as a protocol's news does."""

    kind: Literal["advice"] = "advice"  # type: ignore[assignment]
    protocol: Steerer = "observer"
    label: str = "message"

    def __str__(self) -> str:
        return f"Message from the {self.protocol}:\n{self.text}"


class SteeringChanged(BaseEvent):
    """What is held, and what pauses the session, from here on."""

    kind: Literal["steering"] = "steering"
    by: Steerer = "observer"
    approve: tuple[ActionKind, ...]
    break_on: tuple[Break, ...]


class StepAllowed(SeatEvent):
    """The seat may begin one action, although the session is paused."""

    kind: Literal["step_allowed"] = "step_allowed"
    by: Steerer = "observer"


class Held(SeatEvent):
    """An action waits for a decision. This comes again if a partner's work changes what it would do."""

    kind: Literal["held"] = "held"
    action: int
    tree: TreeId | None = None
    """For an edit that fits: the seat's files if it ran."""
    merge: Merge | None = None
    """How those would merge."""


class Decided(SeatEvent):
    """The answer to a held action. The seat learns of a denial from the action's result."""

    kind: Literal["decision"] = "decision"
    action: int
    by: Steerer = "observer"
    approved: bool
    why: str = ""
    rest: bool = False
    """The seat's later actions are approved too, until what is held changes."""


class Found(BaseEvent):
    """A fault that diagnosis found in mid-run, logged only for a break or a supervisor."""

    kind: Literal["finding"] = "finding"
    finding: str
    """Its kind."""
    at_fault: SeatName | None = None
    at: int
    """The seq of the event at which it happened."""
    text: str


class TookOver(SeatEvent):
    """The observer holds this seat until `handed_back`. It comes again when they return from watching."""

    kind: Literal["took_over"] = "took_over"
    seen_up_to: int
    """As observer, the person could see every event up to this one: each spec, diff and thought."""


class HandedBack(SeatEvent):
    kind: Literal["handed_back"] = "handed_back"
    text: str = ""
    """What the person changed, ran and said, as the returning occupant is told it. No partner is."""


class Judging(BaseEvent):
    kind: Literal["judging"] = "judging"


class Tested(BaseEvent):
    kind: Literal["tested"] = "tested"
    feature: int
    on: Literal["alone", "merged"]
    run: SuiteRun


class Judged(BaseEvent):
    kind: Literal["verdict"] = "verdict"
    verdict: Verdict


Event = (
    Started
    | Forked
    | Briefed
    | Began
    | Paused
    | Unpaused
    | Stopped
    | Reopened
    | Notice
    | StatusChanged
    | Prompted
    | Compacted
    | ContextSaved
    | Stepped
    | Acted
    | Snapshot
    | Patched
    | Totalled
    | Result
    | Sent
    | Read
    | Undelivered
    | Forecast
    | BaseMoved
    | TrunkMoved
    | WorktreeChanged
    | ProtocolEvent
    | Noted
    | Advised
    | SteeringChanged
    | StepAllowed
    | Held
    | Decided
    | Found
    | TookOver
    | HandedBack
    | Judging
    | Tested
    | Judged
)


_KINDS: dict[str, type[Event]] = {shape.model_fields["kind"].default: shape for shape in get_args(Event)}


def to_json(update: Data) -> str:
    """One line of ASCII, which can hold even a file name that is not valid Unicode."""
    return json.dumps(update.model_dump(), separators=(",", ":"))


def from_fields(fields: Mapping[str, Any]) -> Event | None:
    """The event that these JSON fields describe, or None for a kind from a later version."""
    shape = _KINDS.get(str(fields.get("kind")))
    return shape.model_validate(fields) if shape else None
