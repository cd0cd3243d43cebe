"""Holds each contract against the snapshots."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from pairlab.protocols._checks import changes_to_place
from pairlab.protocols.contracts.book import Contract, ContractTerms, Status
from pairlab.record import events as ev
from pairlab.record.state import State
from pairlab.symbols.outline import Definition
from pairlab.symbols.parse import outline_at
from pairlab.symbols.promises import candidates, parse_promise, shortfall
from pairlab.vcs.store import Store

MISSING = "there is no such definition"


@dataclass(frozen=True)
class ContractFinding:
    id: int
    seat: str
    status: Status
    shortfall: str = ""
    """It describes the seat's own code, so no other seat may have it."""


@dataclass(frozen=True)
class ContractChecker:
    """The session at one moment. Its methods run git."""

    store: Store
    state: State
    events: Sequence[ev.Event]

    def findings(self, contracts: Sequence[Contract]) -> list[ContractFinding]:
        finished = {
            event.seat: event.seq
            for event in self.events
            if isinstance(event, ev.SeatEvent) and finishes(self.state, event)
        }
        found = []
        for contract in contracts:
            if contract.closed:
                found += [ContractFinding(contract.id, seat, "closed") for seat in contract.statuses]
            for seat in contract.bound:
                is_due = finished.get(seat, 0) > contract.agreed[seat]
                check = self._promise if contract.terms.kind == "promise" else self._claim
                found.append(check(contract, seat, is_due))
        return found

    def trespasses(self, terms: ContractTerms, seat: str) -> bool:
        return changes_to_place(
            self.store, self.state, self.events, seat, terms.holder, terms.path, terms.subject
        )

    def lack(self, terms: ContractTerms, tree: str) -> str:
        """How a tree falls short of a promise, or nothing if it meets it."""
        promise = parse_promise(terms.subject, terms.path)
        lacks = [shortfall(promise, real) or "" for real in self._meant(terms, tree)]
        return min(lacks, key=bool, default=MISSING)

    def _claim(self, contract: Contract, seat: str, is_due: bool) -> ContractFinding:
        if not self.trespasses(contract.terms, seat):
            return ContractFinding(contract.id, seat, "kept" if is_due else "open")
        if contract.terms.subject and not is_due and self._is_half_written(contract.terms, seat):
            return ContractFinding(contract.id, seat, contract.statuses.get(seat, "open"))
        return ContractFinding(contract.id, seat, "broken")

    def _promise(self, contract: Contract, seat: str, is_due: bool) -> ContractFinding:
        before = contract.statuses.get(seat, "open")
        lack = self.lack(contract.terms, self.state.seats[seat].tree)
        if not lack:
            return ContractFinding(contract.id, seat, "kept")
        if self._was_overruled(contract):
            return ContractFinding(contract.id, seat, "closed")
        if not is_due and self._is_half_written(contract.terms, seat):
            return ContractFinding(contract.id, seat, before, contract.shortfall)
        return ContractFinding(contract.id, seat, "broken" if is_due or before != "open" else "open", lack)

    def _is_half_written(self, terms: ContractTerms, seat: str) -> bool:
        """A file that does not parse may still hold what seems to be missing."""
        outline = outline_at(self.store, self.state.seats[seat].tree, terms.path)
        return outline.language is not None and not outline.is_whole

    def _was_overruled(self, contract: Contract) -> bool:
        """Whether a move of the base, to which all agreed, gave the promised name another signature."""
        assert self.state.terms
        terms = contract.terms
        base = tree = self.state.terms.base
        for event in self.events:
            if isinstance(event, ev.Snapshot) and event.seat == terms.holder:
                tree = event.tree
            elif isinstance(event, ev.BaseMoved):
                moves = ((base, event.tree), (tree, event.trees.get(terms.holder, tree)))
                base, tree = (new for _, new in moves)
                if (
                    event.seq > contract.since
                    and any(self._labels(terms, old) != self._labels(terms, new) for old, new in moves)
                    and self.lack(terms, tree)
                ):
                    return True
        return False

    def _labels(self, terms: ContractTerms, tree: str) -> list[str]:
        return [real.label for real in self._meant(terms, tree)]

    def _meant(self, terms: ContractTerms, tree: str) -> tuple[Definition, ...]:
        return candidates(parse_promise(terms.subject, terms.path), outline_at(self.store, tree, terms.path))


def finishes(state: State, event: ev.Event) -> bool:
    """Whether a seat hands its work in with this event. A crash of the harness is not that."""
    if isinstance(event, ev.Result):
        # Heard before the seat goes on call, so that even the last to submit can be called back.
        activity = state.activity(event.action)
        return event.ok and activity is not None and activity.event.tool == "submit"
    return isinstance(event, ev.StatusChanged) and (
        event.status == "on_call" or event.end not in (None, "failed")
    )
