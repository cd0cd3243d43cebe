"""Claims and promised signatures, which the engine holds against the snapshots."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pydantic import JsonValue

from pairlab.protocols import Protocol, Refused, Row, tool
from pairlab.protocols._checks import printable_line, record_metrics, together
from pairlab.protocols.contracts.book import (
    TONES,
    Claim,
    Contract,
    ContractTerms,
    Counter,
    Numbered,
    Promised,
    awaited,
    checked,
    read_book,
    row,
    status_text,
    why_not_withdraw,
)
from pairlab.protocols.contracts.check import MISSING, ContractChecker, ContractFinding, finishes
from pairlab.record import events as ev
from pairlab.symbols.parse import outline_at
from pairlab.threads import in_thread

MOST_OFFERED = 30
"""By each seat, since the whole board goes into a model's context."""


class Contracts(Protocol):
    summary = "claims and promised signatures, which the engine checks"
    prompt = """
        You cannot see your teammates' code, but you can make contracts, which the engine checks after every
        edit. With claim, ask them to leave a file or a symbol to you: it binds each one who accepts. With
        promise, give the signature of something that you will write: it binds you at once. Answer with
        accept_contract or counter_contract. Everyone is told when a contract becomes open, kept or broken.
        A promise is kept while its maker's copy has that signature, and broken if it is missing when the
        maker submits. Only the signature is checked, and the code reaches other copies only in the merge.
    """

    @tool
    async def claim(self, seat: str, claim: Claim) -> str:
        """Ask your teammates to leave a file, or one symbol in it, to you. It binds those who accept."""
        terms = checked(
            self._context(seat),
            ContractTerms(kind="claim", holder=seat, path=claim.path, subject=claim.symbol),
        )
        number = await self._offer(seat, terms)
        outline = await in_thread(outline_at, self.store, self.state.seats[seat].tree, terms.path)
        is_new = terms.subject and not outline.named(terms.subject)
        note = " Your copy has no such symbol, so this reserves the name." if is_new else ""
        return f"Offered as contract {number}. It binds those who accept; you will be told.{note}"

    @tool
    async def promise(self, seat: str, promised: Promised) -> str:
        """Promise that your copy will define a function, method or class with this signature."""
        terms = ContractTerms(kind="promise", holder=seat, path=promised.path, subject=promised.signature)
        return f"Promised as contract {await self._offer(seat, checked(self._context(seat), terms))}."

    @tool
    async def accept_contract(self, seat: str, numbered: Numbered) -> str:
        """Accept a claim, a promise or a counter."""
        contract = self._standing(numbered.id)
        if seat in contract.agreed:
            raise Refused(f"You already stand by contract {contract.id}.")
        await self._check_able(seat, contract.terms)
        text = f"{seat} accepts contract {contract.id}."
        if others := awaited(self._book(), contract) - {seat}:
            text += f" It still needs {together(others)}."
        return self.record("accepted", text, seat=seat, wakes=self._at_work(seat), id=contract.id).text

    @tool
    async def counter_contract(self, seat: str, counter: Counter) -> str:
        """Object to a contract, or offer other terms. They replace it once all who stood by it accept."""
        contract, why = self._standing(counter.id), printable_line(counter.why)
        old = contract.terms
        if not (counter.instead.strip() or counter.path.strip()):
            if seat in contract.agreed:
                raise Refused("You stand by that contract, so give the terms that you want `instead`.")
            text = f"{seat} does not accept contract {contract.id}. {why}".rstrip()
            return self.record("declined", text, seat=seat, wakes=[contract.author], id=contract.id).text
        subject = counter.instead.strip() or (old.subject if old.kind == "promise" else "")
        typed = old.model_copy(update={"path": counter.path.strip() or old.path, "subject": subject})
        replaces = contract.replaces or contract.id
        number = await self._offer(seat, checked(self._context(seat), typed), replaces, why)
        return f"Offered as contract {number}. Until it is accepted, contract {replaces} stands as it was."

    @tool
    async def withdraw_contract(self, seat: str, numbered: Numbered) -> str:
        """Give up your claim or your counter, or an open promise that nobody has accepted."""
        contract = self._standing(numbered.id)
        if obstacle := why_not_withdraw(contract, seat):
            raise Refused(obstacle)
        text = f"{seat} withdraws contract {contract.id}."
        return self.record("withdrawn", text, seat=seat, wakes=self._at_work(seat), id=contract.id).text

    async def react(self, event: ev.Event) -> None:
        is_deal = isinstance(event, ev.ProtocolEvent) and event.protocol == self.name and event.action
        may_differ = isinstance(event, ev.Snapshot | ev.BaseMoved | ev.Began | ev.Reopened)
        if is_deal or may_differ or finishes(self.state, event):
            contracts = list(self._book().values())
            self._tell(await in_thread(self._evidence().findings, contracts) if contracts else [])

    def board(self, seat: str | None) -> Sequence[Row]:
        book = self._book()
        return [row(book, contract, seat) for contract in book.values() if not (seat and contract.closed)]

    async def _offer(
        self, seat: str, terms: ContractTerms, replaces: int | None = None, why: str = ""
    ) -> int:
        book = self._book()
        if sum(contract.author == seat for contract in book.values()) >= MOST_OFFERED:
            raise Refused(f"A seat can offer at most {MOST_OFFERED} contracts.")
        if twin := next(
            (other for other in book.values() if other.terms == terms and not other.closed), None
        ):
            raise Refused(f"Contract {twin.id} already says that.")
        await self._check_able(seat, terms)
        number = len(book) + 1
        text = f"Contract {number}: {terms}."
        if replaces:
            text = f"{seat} counters contract {replaces} with contract {number}: {terms}. {why}".rstrip()
        self.record(
            "offered",
            text,
            seat=seat,
            wakes=self.partners(seat),
            tone="open",
            id=number,
            replaces=replaces,
            **terms.model_dump(),
        )
        return number

    async def _check_able(self, seat: str, terms: ContractTerms) -> None:
        for other in self._book().values():
            if seat in other.agreed and not other.closed and terms.contests(other.terms):
                raise Refused(
                    f"You stand by contract {other.id}: {other.terms}. Have it withdrawn or narrowed."
                )
        is_bound = terms.kind == "claim" and seat != terms.holder
        if is_bound and await in_thread(self._evidence().trespasses, terms, seat):
            raise Refused(
                "You have already changed that. Undo your change, or counter with a narrower claim."
            )

    def _tell(self, findings: Iterable[ContractFinding]) -> None:
        book = self._book()
        for found in findings:
            contract = book[found.id]
            if found.status != contract.statuses.get(found.seat):
                self._tell_status(contract, found)
            if found.shortfall != contract.shortfall:
                is_news = found.shortfall and (found.shortfall != MISSING or found.status == "broken")
                text = f"In your copy, contract {found.id} is not met: {printable_line(found.shortfall)}."
                self.record(
                    "shortfall",
                    text if is_news else "",
                    seat=found.seat,
                    to=[found.seat],
                    id=found.id,
                    shortfall=found.shortfall,
                )
        self._count()

    def _tell_status(self, contract: Contract, found: ContractFinding) -> None:
        before = contract.statuses.get(found.seat)
        wakes: Iterable[str] = ()
        if found.status == "broken":
            wakes = self.seats if contract.terms.kind == "promise" else (found.seat, contract.terms.holder)
        elif before == "broken" or (before and found.status == "kept" and contract.terms.kind == "promise"):
            wakes = self._at_work(found.seat)
        self.record(
            "status",
            status_text(contract, found.seat, found.status),
            seat=found.seat,
            wakes=wakes,
            tone=TONES[found.status],
            id=contract.id,
            kind=contract.terms.kind,
            status=found.status,
            previous=before,
            responsible=found.seat,
        )

    def _count(self) -> None:
        contracts = self._book().values()
        for seat in self.seats:
            standing = [(contract.terms.kind, contract.statuses.get(seat)) for contract in contracts]
            metrics: dict[str, JsonValue] = {
                f"{kind}s_{status}": standing.count((kind, status))
                for kind in ("promise", "claim")
                for status in ("kept", "broken")
            }
            record_metrics(self, seat, **metrics)

    def _at_work(self, besides: str) -> list[str]:
        """News that asks for nothing is not worth a step to a seat on call."""
        return [name for name in self.partners(besides) if self.state.seats[name].status != "on_call"]

    def _standing(self, number: int) -> Contract:
        contract = self._book().get(number)
        if contract is None:
            raise Refused(f"There is no contract {number}.")
        if contract.closed:
            raise Refused(f"Contract {number} is closed, since {contract.closed}.")
        return contract

    def _book(self) -> dict[int, Contract]:
        return read_book(self.records())

    def _evidence(self) -> ContractChecker:
        return ContractChecker(self.store, self.state, tuple(self._team.journal.events))
