"""Writes an imported session's events, with each seat's files rebuilt from the edits in its log.

Only Claude Code's file tools and a leading `cat > FILE <<'EOF'` can be read as edits. They are used if they
give exactly each final patch and agree with what the seat viewed. A change that a command made and later
undid is missed, unless the agent viewed it.
"""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeVar, cast

from pairlab.errors import PairlabError
from pairlab.importers.cooperbench.chat import LoggedMessage
from pairlab.importers.cooperbench.json_fields import cost, text, whole
from pairlab.importers.cooperbench.pair import AgentLog, PairLog
from pairlab.importers.cooperbench.turns import (
    LoggedCall,
    LoggedEdit,
    LoggedPrompt,
    LoggedReply,
    LoggedSummary,
    Turn,
    uses_in,
)
from pairlab.judge.file_roles import FileRoles
from pairlab.judge.merge import merge_each
from pairlab.judge.runners import read_report
from pairlab.record import events as ev
from pairlab.record.rules import RULES
from pairlab.record.verdict import Merge
from pairlab.vcs.diffs import differences, first_changed_line
from pairlab.vcs.git import GitError
from pairlab.vcs.store import Entry, PatchRejected, Store

_SUBMISSION = "patch.txt"
_MOST_NAMED = 3
_NUMBERED_LINE = re.compile(r"^ *(\d{1,9})[\t→](.*)$", re.MULTILINE)
_LINE_COMPARED = 500

EventT = TypeVar("EventT", bound=ev.Event)

_MOST_CHANGES_LISTED = 100
_ENDS: dict[str, ev.End] = {"Submitted": "submitted", "CostLimitExceeded": "cost_limit", "Error": "failed"}
_DEFAULT_LIMITS = {"mini_swe_agent_v2": (100, 3.0), "mini_swe_agent": (100, 1.0), "swe_agent": (1000, 0.5)}

_THEIR_FILTER = RULES["cooperbench-0.0.29"]
"""All of CooperBench's rules let a test runner's configuration through to the merge."""


@dataclass(frozen=True)
class RebuiltFiles:
    known: Literal["steps", "final", "none"]
    base: str
    final: Mapping[str, str] = field(default_factory=dict)
    """The tree of each seat whose patch applies."""
    after: Mapping[LoggedCall, str] = field(default_factory=dict)
    """The seat's tree after each call that changed it."""
    missing: tuple[str, ...] = ()


class _EditsIncomplete(PairlabError):
    """The edits in the log are not all that happened to the files."""


def rebuild(
    store: Store, base: str, patches: Mapping[str, bytes], turns: Mapping[str, list[Turn]]
) -> RebuiltFiles:
    final: dict[str, str] = {}
    after: dict[LoggedCall, str] = {}
    causes = []
    for seat, own in turns.items():
        try:
            final[seat] = _apply_patch(store, base, patches.get(seat))
            after |= _follow_edits(store, base, uses_in(own), final[seat])
        except _EditsIncomplete as cause:
            causes.append(f"for seat {seat}, {cause}")
    if causes:
        return RebuiltFiles(
            "final", base, final, missing=(f"Only the final files are known: {'; '.join(causes)}.",)
        )
    return RebuiltFiles("steps", base, final, after)


def _apply_patch(store: Store, base: str, patch: bytes | None) -> str:
    if patch is None:
        raise _EditsIncomplete("there is no patch")
    try:
        return store.apply(base, patch)
    except PatchRejected as error:
        # CooperBench's evaluator undoes this escape, which a shell leaves in a patch.
        with contextlib.suppress(PatchRejected):
            return store.apply(base, patch.replace(b"'\\''", b"'"))
        raise _EditsIncomplete(f"not even those, as its patch does not apply ({error})") from None


def _follow_edits(store: Store, base: str, uses: list[LoggedCall], final: str) -> dict[LoggedCall, str]:
    entries = store.entries(base)
    blob_named = functools.cache(store.blob)
    tree, after = base, {}
    edited = {edit.path for use in uses for edit in use.edits}
    for use in uses:
        if use.place and use.place.path in edited and (viewed := entries.get(use.place.path)):
            _check_view(use.place.path, blob_named(viewed.object), use.output or "")
        # A command may fail well after it has written a file.
        for edit in use.edits if use.ok or use.call.tool == "bash" else ():
            if edit.path.startswith("/") or edit.path == _SUBMISSION:
                continue
            entry = entries.get(edit.path)
            content = _edited(blob_named(entry.object) if entry else None, edit)
            blob = store.add_blob(content)
            entries[edit.path] = Entry(entry.mode if entry else "100644", blob)
            try:
                tree = after[use] = store.with_entries(tree, {edit.path: entries[edit.path]})
            except GitError:
                raise _EditsIncomplete(f"it writes {edit.path}, which git cannot hold") from None
    if tree != final:
        raise _EditsIncomplete(_mismatch(store, base, tree, final))
    return after


def _check_view(path: str, content: bytes, shown: str) -> None:
    """A command's change may leave no trace in the final patch, but it shows where the agent looked."""
    lines = ["", *content.decode("utf-8-sig", errors="replace").split("\n")]
    for number, line in _NUMBERED_LINE.findall(shown):
        known = lines[int(number)] if int(number) < len(lines) else ""
        if known[:_LINE_COMPARED].rstrip() != line[:_LINE_COMPARED].rstrip():
            raise _EditsIncomplete(f"it saw a line {number} in {path} that its edits do not give")


def _edited(content: bytes | None, edit: LoggedEdit) -> bytes:
    new = edit.new.encode(errors="replace")
    if edit.old is None:
        return new
    old = edit.old.encode(errors="replace")
    if content and old not in content:
        # Claude Code edits a file with CRLF line ends as though it had LF.
        old, new = old.replace(b"\n", b"\r\n"), new.replace(b"\n", b"\r\n")
    if not content or old not in content or (content.count(old) > 1 and not edit.everywhere):
        raise _EditsIncomplete(f"an edit does not fit {edit.path}, which a command must have changed")
    if not new and not old.endswith(b"\n") and old + b"\n" in content:
        # And when it deletes text, it takes the line end that follows.
        old += b"\n"
    return content.replace(old, new)


def _mismatch(store: Store, base: str, rebuilt: str, final: str) -> str:
    if rebuilt == base:
        return "its steps hold no edit that can be read without running a command"
    if final == base:
        return "it made edits, but its patch is empty"
    submitted = {found.change.path for found in differences(store, base, final)}
    differing = [found.change.path for found in differences(store, rebuilt, final)]
    unlike = [path for path in differing if path in submitted]
    paths = unlike or differing
    named = ", ".join(paths[:_MOST_NAMED]) + (" and more" if len(paths) > _MOST_NAMED else "")
    return (
        f"its edits do not give its patch in {named}" if unlike else f"its patch omits its edits to {named}"
    )


class EventWriter:
    def __init__(self, pair: PairLog, store: Store, files: RebuiltFiles) -> None:
        self.events: list[ev.Event] = []
        self.everyone = tuple(agent.seat for agent in pair.agents)
        self._pair, self._store, self.files = pair, store, files
        self._latest = 0.0
        self._trees = dict.fromkeys(self.everyone, files.base)
        self._ended: set[str] = set()
        self._steps: dict[str, list[int]] = {seat: [] for seat in self.everyone}
        self._actions: dict[LoggedCall, int] = {}
        self._sent: dict[LoggedMessage, ev.Sent] = {}
        self._forecasts: dict[int, Mapping[str, str]] = {}

    def log(self, event: EventT, time: float | None, *audience: str) -> EventT:
        """A time that would turn the clock back is from a clock that disagrees, and is left out."""
        time = None if time is None or time < self._latest else float(time)
        self._latest = time or self._latest
        stamped = event.model_copy(update={"seq": len(self.events) + 1, "time": time, "audience": audience})
        self.events.append(cast(EventT, stamped))
        return cast(EventT, stamped)

    def merge(self) -> Merge | None:
        """Fill in the forecasts, which are cheaper all at once. Returns the patches' merge, if known."""
        final = [self.files.final] if len(self.files.final) == len(self.everyone) else []
        teams = [*self._forecasts.values(), *final]
        merges = merge_each(self._store, self.files.base, teams, FileRoles(), _THEIR_FILTER)
        for place, merge in zip(self._forecasts, merges, strict=False):
            self.events[place] = self.events[place].model_copy(update={"merge": merge})
        return merges[-1] if final else None

    def prompt(self, seat: str, prompt: LoggedPrompt, time: float | None) -> None:
        self.log(ev.Prompted(seat=seat, role=prompt.role, text=prompt.text), time, seat)

    def summary(self, seat: str, summary: LoggedSummary, time: float | None) -> None:
        kept = self._steps[seat][-summary.kept :] if summary.kept else []
        before = kept[0] if kept else len(self.events) + 1
        self.log(ev.Compacted(seat=seat, before=before, text=summary.text), time, seat)

    def step(self, seat: str, reply: LoggedReply, time: float | None) -> None:
        step = ev.Stepped(
            seat=seat,
            number=len(self._steps[seat]) + 1,
            text=reply.text,
            reasoning=reply.reasoning,
            calls=tuple(use.call for use in reply.uses),
            malformed=reply.malformed,
            cost=reply.cost,
            usage=reply.usage,
        )
        self._steps[seat].append(self.log(step, time, seat).seq)

    def action(self, seat: str, use: LoggedCall, time: float | None) -> None:
        self._actions[use] = self.log(
            ev.Acted(seat=seat, tool=use.call.tool, args=use.call.args), time, seat
        ).seq

    def result(self, seat: str, use: LoggedCall, time: float | None) -> None:
        action = self._actions[use]
        if (tree := self.files.after.get(use)) and self._snapshot(seat, tree, action, time):
            self._forecast(seat, time)
        report = read_report(use.output) if use.output and use.call.tool == "bash" else None
        is_inside = use.ok and use.place and not use.place.path.startswith("/")
        result = ev.Result(
            seat=seat,
            action=action,
            ok=use.ok and use.output is not None,
            output="[the log has no result]" if use.output is None else use.output,
            exit_code=use.exit_code,
            tests=report.tally if report else None,
            place=use.place if is_inside else None,
        )
        self.log(result, time, seat)

    def send(self, message: LoggedMessage, time: float | None) -> None:
        action = self._actions.get(message.sent_in) if isinstance(message.sent_in, LoggedCall) else None
        words = "\n".join(filter(None, (*message.fields, message.text)))
        sent = ev.Sent(seat=message.seat, to=message.to, text=words, action=action)
        reached = (seat for seat in message.to if seat not in message.missed_by)
        self._sent[message] = self.log(sent, time, message.seat, *reached)
        for seat in sorted(message.missed_by & self._ended):
            self._lose(seat, message, time)

    def _lose(self, seat: str, message: LoggedMessage, time: float | None) -> None:
        self.log(ev.Undelivered(seat=seat, message=self._sent[message].seq), time, message.seat)

    def read(self, seat: str, message: LoggedMessage, time: float | None) -> None:
        sent = self._sent[message]
        self.log(ev.Read(seat=seat, message=sent.seq), time, *sent.audience)

    def end(self, agent: AgentLog, time: float | None) -> None:
        seat, files = agent.seat, self.files
        self._ended.add(seat)
        if files.known == "final" and seat in files.final:
            self._snapshot(seat, files.final[seat], None, time)
        if (
            files.known == "final"
            and self._ended <= set(files.final)
            and len(self._ended) == len(self.everyone)
        ):
            self._forecast(seat, time)
        if (patch := self._pair.patches.get(seat)) is not None:
            self.log(ev.Patched(seat=seat, text=patch.decode(errors="surrogateescape")), time, seat)
        self.log(self._totals(agent), time, seat)
        if agent.status == "Error":
            cause = text(agent.report.get("error")) or "its status is Error, and the log gives no cause"
            self.log(ev.Notice(seat=seat, level="error", text=cause), time)
        elif agent.status not in _ENDS:
            self.log(ev.Notice(seat=seat, text=f"its status in the log is {agent.status or 'empty'}"), time)
        self.log(ev.StatusChanged(seat=seat, status="ended", end=self._end(agent)), time, *self.everyone)
        for message in self._sent:
            if seat in message.missed_by:
                self._lose(seat, message, time)

    def _end(self, agent: AgentLog) -> ev.End:
        if agent.status != "LimitsExceeded":
            return _ENDS.get(agent.status, "stopped")
        # The log names neither the limit nor its size, so the framework's defaults decide.
        totals = self._totals(agent)
        steps, budget = _DEFAULT_LIMITS.get(self._pair.framework or "", (0, 0))
        return "cost_limit" if (totals.steps or 0) < steps and (totals.cost or 0) >= budget else "step_limit"

    def _totals(self, agent: AgentLog) -> ev.Totalled:
        report = agent.report
        given = whole(report.get("input_tokens")) or 0
        cached = sum(whole(report.get(key)) or 0 for key in ("cache_read_tokens", "cache_write_tokens"))
        # Claude Code counts cached tokens apart from the input, as must any framework that has more of them.
        is_apart = self._pair.is_claude_code or cached > given
        return ev.Totalled(
            seat=agent.seat,
            steps=whole(report.get("steps")) or None,
            cost=cost(report.get("cost")),
            input_tokens=(given + cached if is_apart else given) or None,
            output_tokens=whole(report.get("output_tokens")) or None,
        )

    def _snapshot(self, seat: str, tree: str, action: int | None, time: float | None) -> bool:
        found = differences(self._store, self._trees[seat], tree)[:_MOST_CHANGES_LISTED]
        if not found:
            return False
        self._trees[seat] = tree
        shown = next((item for item in found if item.new and not item.change.binary), None)
        place = (
            ev.Place(path=shown.change.path, line=first_changed_line(self._store, shown)) if shown else None
        )
        changes = tuple(item.change for item in found)
        self.log(ev.Snapshot(seat=seat, tree=tree, action=action, changes=changes, place=place), time, seat)
        return True

    def _forecast(self, seat: str, time: float | None) -> None:
        if len(self._trees) > 1:
            self._forecasts[len(self.events)] = dict(self._trees)
            self.log(ev.Forecast(seat=seat, merge=Merge(status="none")), time)
