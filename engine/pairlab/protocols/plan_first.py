"""Files are read-only until the team accepts one plan, or until it is clear that it will not."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from pydantic import JsonValue

from pairlab.data import Data
from pairlab.protocols import Arguments, Field, Offer, Protocol, Refused, Row, tool
from pairlab.protocols._checks import (
    LONGEST_PATH,
    changes_to_place,
    file_named,
    files_named,
    printable_line,
    record_metrics,
    together,
)
from pairlab.record import events as ev
from pairlab.record.state import SeatState
from pairlab.session.chat import could_reply
from pairlab.session.seat_context import SeatContext
from pairlab.threads import in_thread

_MOST_FILES = 40

ROUNDS_A_SEAT = 2
MOST_STALLS = 3


class Needs(Arguments):
    files: list[str] = Field(max_length=_MOST_FILES, description="Every file that you will change or add.")


class Proposal(Arguments):
    work: str = Field(max_length=2000, description="Who does what.")
    owners: list[str] = Field(
        default=[],
        max_length=2 * _MOST_FILES,
        description="An owner for each file that more than one seat needs, such as src/store.py=A",
    )

    def by_path(self, context: SeatContext, seats: tuple[str, ...]) -> dict[str, str]:
        owners: dict[str, str] = {}
        for entry in filter(None, map(printable_line, self.owners)):
            found = re.fullmatch(r"(.+?) ?(?:=>?|:|->) ?(\w+)", entry[: 2 * LONGEST_PATH])
            if not found or found[2].upper() not in seats:
                raise Refused(
                    f"Give each owner as a path and one of {', '.join(seats)}, like src/store.py=A."
                )
            path, seat = file_named(context, found[1]), found[2].upper()
            if owners.setdefault(path, seat) != seat:
                raise Refused(f"{path} can have only one owner.")
        return owners


class Acceptance(Arguments):
    id: int = Field(description="The plan's number.")


class Rejection(Acceptance):
    why: str = Field(default="", max_length=500, description="What you would accept instead.")


class ProposedPlan(Data):
    id: int
    """Also the number of its round."""
    work: str
    owners: dict[str, str]

    def __str__(self) -> str:
        owners = ", ".join(f"{path}={seat}" for path, seat in self.owners.items())
        return f"{self.work}\nOwners: {owners or 'none'}"


class _Need(Data):
    files: tuple[str, ...]


@dataclass
class PlanningState:
    needs: dict[str, tuple[str, ...]] = field(default_factory=dict)
    rounds: int = 0
    plan: ProposedPlan | None = None
    """The one that is on the table, or that was agreed."""
    agreed: set[str] = field(default_factory=set)
    stalls: int = 0
    """Waits that nobody could answer, since the talks last moved."""
    outcome: ev.ProtocolEvent | None = None

    def unowned(self, owners: Mapping[str, str]) -> str:
        """The files that several seats need and that have no owner, in words."""
        seats: dict[str, list[str]] = {}
        for seat, paths in self.needs.items():
            for path in paths:
                seats.setdefault(path, []).append(seat)
        shared = sorted(path for path in seats if len(seats[path]) > 1 and path not in owners)
        return ", ".join(f"{path} (needed by {together(seats[path])})" for path in shared)


def read_talks(records: Iterable[ev.ProtocolEvent]) -> PlanningState:
    talks = PlanningState()
    for event in records:
        seat = event.seat or ""
        if event.action:
            talks.stalls = 0
        match event.label:
            case "needs":
                talks.needs[seat] = _Need.model_validate(event.data).files
                if talks.plan and talks.unowned(talks.plan.owners):
                    talks.plan = None
            case "proposed":
                talks.plan, talks.agreed = ProposedPlan.model_validate(event.data), {seat}
                talks.rounds += 1
            case "accepted":
                talks.agreed.add(seat)
            case "rejected":
                talks.plan = None
            case "stalled":
                talks.stalls += 1
            case "settled":
                talks.outcome = event
                talks.plan = talks.plan if event.data["agreed"] else None
    return talks


def rows(talks: PlanningState, viewer: str | None, planners: Sequence[str], limit: int) -> list[Row]:
    if talks.outcome:
        return [Row(text=talks.outcome.text, tone=talks.outcome.tone, detail=str(talks.plan or ""))]
    return [*(_needs(talks, seat, viewer) for seat in planners), _plan(talks, viewer, limit)]


def _needs(talks: PlanningState, seat: str, viewer: str | None) -> Row:
    offers = (Offer(label="list files", tool="need_files"),) if seat == viewer else ()
    if seat not in talks.needs:
        return Row(text=f"{seat} has not said which files it needs", tone="open", offers=offers)
    return Row(text=f"{seat} needs {', '.join(talks.needs[seat]) or 'no files'}", offers=offers)


def _plan(talks: PlanningState, viewer: str | None, limit: int) -> Row:
    offers = (Offer(label="propose", tool="propose_plan"),) if viewer and talks.rounds < limit else ()
    if not talks.plan:
        unowned = talks.unowned({})
        text = f"No plan is on the table, with {limit - talks.rounds} of {limit} rounds left"
        return Row(
            text=text, tone="open", detail=unowned and f"It needs an owner for {unowned}.", offers=offers
        )
    labels = () if viewer is None else ("reject",) if viewer in talks.agreed else ("accept", "reject")
    answers = (Offer(label=label, tool=f"{label}_plan", args={"id": talks.plan.id}) for label in labels)
    text = f"Plan {talks.plan.id} of at most {limit}, accepted by {together(talks.agreed)}"
    return Row(text=text, tone="open", detail=str(talks.plan), offers=(*answers, *offers))


class PlanFirst(Protocol):
    summary = "files are read-only until all accept one plan"
    prompt = f"""
        Your files are read-only until the team accepts one plan. Read the code, and say which files you will
        change with need_files. Then one of you uses propose_plan to say who does what, with one owner for
        each file that more than one of you needs, and the others use accept_plan or reject_plan. Each
        proposal is a round and replaces the one before. The team has {ROUNDS_A_SEAT} rounds for each seat;
        after those, work starts without a plan. Only its owner should change an owned file, so tell the
        owner what you need there.
    """

    @tool
    async def need_files(self, seat: str, needs: Needs) -> str:
        """Tell your team which files you need to change. This replaces your earlier list."""
        talks = self._open_talks()
        files = files_named(self._context(seat), needs.files)
        talks.needs[seat] = tuple(files)
        text = f"{seat} needs {', '.join(files) or 'no files'}."
        if unowned := talks.unowned(talks.plan.owners if talks.plan else {}):
            lapse = f"Plan {talks.plan.id} lapses. " if talks.plan else ""
            text += f" {lapse}A plan must give an owner for {unowned}."
        return self._move("needs", text, seat, files=[*files])

    @tool
    async def propose_plan(self, seat: str, proposal: Proposal) -> str:
        """Propose who does what, and who owns each shared file. It replaces any plan on the table."""
        talks = self._open_talks(seat)
        if talks.rounds >= self._limit:
            if seat not in talks.agreed:
                raise Refused(f"Plan {talks.rounds} is the last round. Accept it or reject it.")
            raise Refused(
                f"No round is left. Wait for an answer, or reject plan {talks.rounds} to go without."
            )
        owners = proposal.by_path(self._context(seat), self.seats)
        plan = ProposedPlan(id=talks.rounds + 1, work=printable_line(proposal.work), owners=owners)
        if not plan.work:
            raise Refused("Say in `work` who does what.")
        if unowned := talks.unowned(owners):
            raise Refused(f"The plan gives no owner for {unowned}.")
        text = f"{seat} proposes plan {plan.id} (round {plan.id} of {self._limit}): {plan}"
        return self._move("proposed", text, seat, **plan.model_dump())

    @tool
    async def accept_plan(self, seat: str, acceptance: Acceptance) -> str:
        """Accept the plan on the table. When all have, the files can be changed."""
        talks = self._open_talks(seat, acceptance.id)
        if seat in talks.agreed:
            raise Refused(f"You already stand by it. {self._next_move(talks, seat)}")
        return self._move("accepted", f"{seat} accepts plan {acceptance.id}.", seat, id=acceptance.id)

    @tool
    async def reject_plan(self, seat: str, rejection: Rejection) -> str:
        """Turn the plan on the table down, or withdraw your own."""
        self._open_talks(None, rejection.id)
        text = f"{seat} rejects plan {rejection.id}. {printable_line(rejection.why)}".rstrip()
        return self._move("rejected", text, seat, id=rejection.id)

    def lock(self, seat: str) -> str | None:
        # A bot cannot plan, and does not try a refused edit again.
        if self.records("settled") or self.state.seats[seat].member.kind == "bot":
            return None
        return f"Files are read-only until the team accepts a plan. {self._next_move(self._talks(), seat)}"

    async def react(self, event: ev.Event) -> None:
        if not isinstance(event, ev.Began | ev.Reopened | ev.StatusChanged | ev.Result | ev.Snapshot):
            return
        talks = self._talks()
        if talks.outcome is None:
            if isinstance(event, ev.Result) and self._is_vain_wait(event) and self.lock(event.seat):
                text = f"Nobody is about to move. {self._next_move(talks, event.seat)}"
                self.record("stalled", text, seat=event.seat, to=[event.seat])
            self._end_talks_if_over(None)
        talks = self._talks()
        if talks.outcome and talks.plan and isinstance(event, ev.Snapshot | ev.Began | ev.Reopened):
            await self._watch_owners(talks.plan)
        record_metrics(
            self, None, plan_agreed=int(bool(talks.outcome and talks.plan)), plan_rounds=talks.rounds
        )

    def board(self, seat: str | None) -> Sequence[Row]:
        talks = self._talks()
        return rows(talks, seat, sorted(self._planners(talks) | talks.needs.keys()), self._limit)

    def _move(self, label: str, text: str, seat: str, **data: JsonValue) -> str:
        self.record(label, text, seat=seat, to=None, wakes=self.partners(seat), tone="plain", **data)
        return f"{text}\n{self._end_talks_if_over(seat) or self._next_move(self._talks(), seat)}"

    def _end_talks_if_over(self, seat: str | None) -> str | None:
        """Lift the lock if the talks are over, and say so."""
        talks = self._talks()
        planners = self._planners(talks)
        if talks.plan and len(talks.agreed) > 1 and planners <= talks.agreed:
            absent = set(self.seats) - talks.agreed
            without = f" without {together(absent)}" if absent else ""
            why, text = "agreed", f"Plan {talks.plan.id} is agreed{without}."
        elif len(planners) < 2 and not (talks.plan and planners - talks.agreed):
            why, text = "nobody_left", "No plan was agreed, since no teammate is there to plan with."
        elif not talks.plan and talks.rounds >= self._limit:
            why, text = "round_limit", f"No plan was agreed in {self._limit} rounds."
        elif talks.stalls >= MOST_STALLS:
            why, text = "stalled", "No plan was agreed, since every seat was waiting for another."
        else:
            return None
        return self.record(
            "settled",
            f"{text} Files can now be changed.",
            seat=seat,
            wakes=[name for name in self.seats if name != seat],
            tone="good" if why == "agreed" else "bad",
            agreed=why == "agreed",
            why=why,
            rounds=talks.rounds,
        ).text

    def _planners(self, talks: PlanningState) -> set[str]:
        """The seats whose answer is worth waiting for."""

        def has_left(seat: SeatState) -> bool:
            if seat.status == "on_call":
                return talks.plan is not None and not seat.is_called
            # A seat that crashed or was stopped comes back in a resume or a fork.
            return seat.end not in (None, "failed", "stopped", "time_limit")

        return {
            seat.name
            for seat in self.state.seats.values()
            if seat.member.kind != "bot" and not has_left(seat)
        }

    def _next_move(self, talks: PlanningState, seat: str) -> str:
        def ask(move: str, tools: str) -> str:
            """A person has buttons on the board, and knows no tool's name."""
            return f"{move}." if self.state.seats[seat].member.traits.is_person else f"{move} with {tools}."

        if seat not in talks.needs:
            return ask("Say which files you need", "need_files")
        if not talks.plan:
            return ask("Propose a plan", "propose_plan")
        if seat not in talks.agreed:
            return ask(f"Answer plan {talks.plan.id}", "accept_plan or reject_plan")
        awaited = together(self._planners(talks) - talks.agreed or ["an answer"])
        return f"Plan {talks.plan.id} still needs {awaited}."

    def _is_vain_wait(self, result: ev.Result) -> bool:
        """Whether a wait brought nothing, and no partner is about to change that."""
        state, seat = self.state, result.seat
        activity = state.activity(result.action)
        if not (activity and activity.event.tool == "wait" and result.ok) or state.seats[seat].is_called:
            return False
        since = takewhile(lambda event: event.seq > result.action, reversed(self._team.journal.events))
        has_heard = any(isinstance(event, ev.Read | ev.Noted) and event.seat == seat for event in since)
        return not (has_heard or any(could_reply(state.seats[name]) for name in self.partners(seat)))

    async def _watch_owners(self, plan: ProposedPlan) -> None:
        state, events = self.state, tuple(self._team.journal.events)

        def taken_by(seat: str) -> list[str]:
            others = ((path, owner) for path, owner in plan.owners.items() if owner != seat)
            return [
                path
                for path, owner in others
                if changes_to_place(self.store, state, events, seat, owner, path)
            ]

        told = {(event.seat, event.data["path"]) for event in self.records("trespass")}
        for seat in self.seats:
            paths = await in_thread(taken_by, seat)
            for path in paths:
                if (seat, path) not in told:
                    text = f"You have changed {path}, which the plan gives to {plan.owners[path]}."
                    self.record("trespass", text, seat=seat, to=[seat], tone="bad", path=path)
            record_metrics(self, seat, trespasses=len(paths))

    def _open_talks(self, declared: str | None = None, plan: int | None = None) -> PlanningState:
        """The talks, if they go on, that seat has said what it needs, and that plan is on the table."""
        talks = self._talks()
        if talks.outcome:
            raise Refused(f"Planning is over. {talks.outcome.text}")
        if plan is not None and not (talks.plan and talks.plan.id == plan):
            raise Refused(
                f"Plan {plan} is not on the table.{f' Plan {talks.plan.id} is.' if talks.plan else ''}"
            )
        if declared and declared not in talks.needs:
            raise Refused("First say which files you need with need_files.")
        return talks

    def _talks(self) -> PlanningState:
        return read_talks(self.records())

    @property
    def _limit(self) -> int:
        return ROUNDS_A_SEAT * len(self.seats)
