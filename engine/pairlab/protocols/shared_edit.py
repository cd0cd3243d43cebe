"""An exact change that, once agreed, lands in every workspace and in their common base."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pairlab.protocols import Arguments, Field, Offer, Protocol, Refused, Row, tool
from pairlab.record import events as ev
from pairlab.sandbox.workspace_files import FileRefused
from pairlab.session.chat import LONGEST_MESSAGE
from pairlab.session.move_base import move_base
from pairlab.session.tools.text_edits import EditRefused, tree_with_edit
from pairlab.threads import in_thread
from pairlab.vcs.merge import merge_trees


class Change(Arguments):
    path: str = Field(description="The file, relative to the repository's root.")
    old: str = Field(
        default="",
        max_length=LONGEST_MESSAGE,
        description="Text that occurs exactly once in the common base's file. Leave it empty to add a file.",
    )
    new: str = Field(max_length=LONGEST_MESSAGE, description="Its replacement.")
    why: str = Field(default="", max_length=1000, description="A sentence for your teammates.")


class Acceptance(Arguments):
    id: int = Field(description="The proposal's number.")


class Rejection(Acceptance):
    why: str = Field(default="", max_length=1000, description="What you would accept instead.")


@dataclass(frozen=True)
class Proposal:
    id: int
    seat: str
    change: Change
    agreed: frozenset[str]
    status: Literal["open", "landed", "rejected"] = "open"

    @property
    def diff(self) -> str:
        old, new = (text.removesuffix("\n").split("\n") if text else [] for text in self._sides)
        return "\n".join(list(difflib.unified_diff(old, new, lineterm="", n=len(old)))[3:])

    @property
    def _sides(self) -> tuple[str, str]:
        return self.change.old, self.change.new


class SharedEdit(Protocol):
    summary = "an agreed change lands in every workspace and in the merge base"
    prompt = """
        Where you and a teammate need the same lines, write them once with propose_edit. When your teammates
        accept, the change is made in every copy and in the common base from which the merge starts, so it
        cannot conflict, and neither can your later edits beside it. The base is the repository as you first
        found it, with the proposals that have landed. A change lands in a copy that still has its old text,
        or already has its new text. Answer a proposal with accept_edit or reject_edit.
    """

    @tool
    async def propose_edit(self, seat: str, change: Change) -> str:
        """Propose an exact change to the common base. It lands in every copy when your teammates accept."""
        try:
            change = change.model_copy(update={"path": self._context(seat).files.resolve(change.path)})
        except FileRefused as error:
            raise Refused(str(error)) from None
        if not self._deciders(seat):
            raise Refused("No teammate is left to accept it.")
        await in_thread(self._new_base, change)
        proposal = Proposal(len(self._proposals()) + 1, seat, change, frozenset({seat}))
        text = f"{seat} proposes edit {proposal.id} to {change.path}. {change.why}".rstrip()
        self.record(
            "proposed",
            f"{text}\n{proposal.diff}",
            seat=seat,
            wakes=self.partners(seat),
            tone="open",
            change=change.model_dump(),
        )
        return f"Proposed as edit {proposal.id}. Nothing changes until it is accepted; you will be told."

    @tool
    async def accept_edit(self, seat: str, acceptance: Acceptance) -> str:
        """Accept a proposed change. The last acceptance lands it in every copy, or in none if it cannot."""
        proposal = self._open(acceptance.id)
        if seat == proposal.seat:
            raise Refused("That is your own proposal, so a teammate must accept it.")
        if awaited := sorted(set(self._deciders(seat)) - proposal.agreed):
            text = f"{seat} accepts edit {proposal.id}, which still needs {' and '.join(awaited)}."
            return self.record("accepted", text, seat=seat, id=proposal.id).text
        try:
            base = await in_thread(self._new_base, proposal.change)
            await move_base(
                self._team, base, lambda name, tree: self._carry_over(name, tree, base, proposal.change)
            )
        except Refused as obstacle:
            text = f"Edit {proposal.id} cannot land, so no copy changed, and it stays open. {obstacle}"
            self.record("blocked", text, seat=seat, wakes=self.partners(seat), tone="bad", id=proposal.id)
            raise Refused(text) from None
        return self._landed(proposal, seat).text

    @tool
    async def reject_edit(self, seat: str, rejection: Rejection) -> str:
        """Turn a proposed change down, or withdraw your own."""
        proposal = self._open(rejection.id)
        is_own = seat == proposal.seat
        text = f"{seat} {'withdraws' if is_own else 'rejects'} edit {proposal.id}. {rejection.why}".rstrip()
        wakes = () if is_own else (proposal.seat,)
        return self.record("rejected", text, seat=seat, wakes=wakes, tone="bad", id=proposal.id).text

    async def react(self, event: ev.Event) -> None:
        if not isinstance(event, ev.Began) or self.state.base == self._base_on_record():
            return
        # A crash or a fork came after the base moved and before that was announced.
        for proposal in self._proposals():
            if proposal.status == "open" and await in_thread(self._led_to_the_base, proposal):
                self._landed(proposal, None)
                return

    def board(self, seat: str | None) -> Sequence[Row]:
        return [self._row(proposal, seat) for proposal in self._proposals()]

    def _row(self, proposal: Proposal, seat: str | None) -> Row:
        text = f"Edit {proposal.id} to {proposal.change.path}, from {proposal.seat}: {proposal.status}"
        if proposal.status != "open":
            return Row(text=text, tone="good" if proposal.status == "landed" else "plain")
        return Row(text=text, tone="open", detail=proposal.diff, offers=tuple(self._offers(proposal, seat)))

    def _offers(self, proposal: Proposal, seat: str | None) -> Iterator[Offer]:
        if seat == proposal.seat:
            yield Offer(label="withdraw", tool="reject_edit", args={"id": proposal.id, "why": ""})
        elif seat:
            yield Offer(label="accept", tool="accept_edit", args={"id": proposal.id})
            yield Offer(label="reject", tool="reject_edit", args={"id": proposal.id})

    def _landed(self, proposal: Proposal, seat: str | None) -> ev.ProtocolEvent:
        text = f"Edit {proposal.id} has landed in every copy of {proposal.change.path}, and in the base."
        return self.record(
            "landed",
            text,
            seat=seat,
            wakes=(proposal.seat,),
            tone="good",
            id=proposal.id,
            base=self.state.base,
        )

    def _proposals(self) -> list[Proposal]:
        proposals: list[Proposal] = []
        for event in self.records("proposed", "accepted", "landed", "rejected"):
            seat = event.seat or ""
            if event.label == "proposed":
                change = Change.model_validate(event.data["change"])
                proposals.append(Proposal(len(proposals) + 1, seat, change, frozenset({seat})))
                continue
            position = int(str(event.data["id"])) - 1
            old = proposals[position]
            if event.label == "accepted":
                proposals[position] = replace(old, agreed=old.agreed | {seat})
            else:
                proposals[position] = replace(old, status="landed" if event.label == "landed" else "rejected")
        return proposals

    def _open(self, number: int) -> Proposal:
        proposals = self._proposals()
        if not 1 <= number <= len(proposals):
            raise Refused(f"There is no edit {number}.")
        if (proposal := proposals[number - 1]).status != "open":
            raise Refused(f"Edit {number} is already {proposal.status}.")
        return proposal

    def _deciders(self, besides: str) -> list[str]:
        return [name for name in self.partners(besides) if self.state.seats[name].end is None]

    def _base_on_record(self) -> str:
        assert self.state.terms
        landed = self.records("landed")
        return str(landed[-1].data["base"]) if landed else self.state.terms.base

    def _led_to_the_base(self, proposal: Proposal) -> bool:
        try:
            return self._changed(self._base_on_record(), proposal.change) == self.state.base
        except EditRefused:
            return False

    def _new_base(self, change: Change) -> str:
        try:
            base = self._changed(self.state.base, change)
        except EditRefused as error:
            raise Refused(f"In the common base, {error}") from None
        if base == self.state.base:
            raise Refused("That would change nothing.")
        return base

    def _carry_over(self, seat: str, tree: str, base: str, change: Change) -> str:
        merged = merge_trees(self.store, self.state.base, [tree, base])
        if not merged.conflicts:
            return merged.tree
        # git refuses a change beside the seat's own, where the text itself leaves no doubt.
        content = (self.store.read(tree, change.path) or b"").replace(b"\r\n", b"\n")
        old, new = (
            text.encode(errors="replace").replace(b"\r\n", b"\n") for text in (change.old, change.new)
        )
        in_base = (self.store.read(self.state.base, change.path) or b"").replace(b"\r\n", b"\n")
        if new and content.count(new) > in_base.count(new) and (old in new or old not in content):
            return tree
        try:
            return self._changed(tree, change)
        except EditRefused:
            raise Refused(
                f"{seat} has changed those lines of {change.path} in another way."
                f" {seat} can put the old text back, or write the new text there; then accept it again."
            ) from None

    def _changed(self, tree: str, change: Change) -> str:
        old, new = (text.encode(errors="replace") for text in (change.old, change.new))
        return tree_with_edit(self.store, tree, change.path, old, new)
