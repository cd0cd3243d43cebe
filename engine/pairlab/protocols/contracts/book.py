"""The contract tools' arguments, the contracts rebuilt from the log, and how they are worded."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, cast

from pairlab.data import Data
from pairlab.errors import InputError
from pairlab.protocols import Arguments, Field, Offer, Refused, Row
from pairlab.protocols._checks import file_named, printable_line, together
from pairlab.record import events as ev
from pairlab.record.boards import Tone
from pairlab.session.seat_context import SeatContext
from pairlab.symbols.parse import language_of
from pairlab.symbols.promises import parse_promise

Status = Literal["open", "kept", "broken", "closed"]

_LONGEST = 500
_FILE = "The file, relative to the repository's root. It need not exist yet."

TONES: dict[Status, Tone] = {"open": "open", "kept": "good", "broken": "bad", "closed": "plain"}
_MEANINGS = {
    ("promise", "open"): "It is not in {seat}'s copy yet.",
    ("promise", "kept"): "It is in {seat}'s copy, and will reach the others in the merge.",
    ("promise", "broken"): "It is not in {seat}'s copy as promised. Writing it mends that.",
    ("claim", "open"): "{seat}'s copy has no change of its own there.",
    ("claim", "kept"): "{seat} has finished with no change of its own there.",
    ("claim", "broken"): "{seat} has changed it. Undoing the change mends that.",
}


class ContractTerms(Data):
    kind: Literal["claim", "promise"]
    holder: str
    """The seat that claims or promises."""
    path: str
    subject: str = ""
    """A promise's signature, or the symbol of a claim that is not for the whole file."""

    def __str__(self) -> str:
        if self.kind == "promise":
            return f"{self.holder} promises `{self.subject}` in {self.path}"
        return f"{self.holder} claims {f'`{self.subject}` in ' if self.subject else ''}{self.path}"

    def contests(self, other: ContractTerms) -> bool:
        """Whether these are two seats' claims to the same code."""
        if {self.kind, other.kind} != {"claim"} or self.holder == other.holder or self.path != other.path:
            return False
        one, two = f".{self.subject}.", f".{other.subject}."
        return not (self.subject and other.subject) or one in two or two in one


@dataclass
class Contract:
    id: int
    terms: ContractTerms
    author: str
    since: int
    """The seq of the event that offered it."""
    agreed: dict[str, int]
    """The seats that stand by it, each with the seq at which it did."""
    replaces: int | None = None
    """Set while this is a counter that has yet to take that contract's place."""
    closed: str = ""
    """Why it binds nobody any more."""
    statuses: dict[str, Status] = field(default_factory=dict)
    """What the team was last told, by the seat responsible."""
    shortfall: str = ""
    """What the holder was last told, in private, of how its code falls short."""

    @property
    def bound(self) -> list[str]:
        """The seats that can keep or break it."""
        if self.closed or self.replaces:
            return []
        holder = self.terms.holder
        return [holder] if self.terms.kind == "promise" else sorted(self.agreed.keys() - {holder})


def read_book(records: Iterable[ev.ProtocolEvent]) -> dict[int, Contract]:
    book: dict[int, Contract] = {}
    for event in records:
        number, seat = event.data.get("id"), event.seat or ""
        if not isinstance(number, int):
            continue
        match event.label:
            case "offered":
                replaces = cast("int | None", event.data["replaces"])
                terms = ContractTerms.model_validate(event.data)
                book[number] = Contract(number, terms, seat, event.seq, {seat: event.seq}, replaces)
            case "accepted":
                book[number].agreed[seat] = event.seq
                _take_over(book, book[number], event.seq)
            case "withdrawn":
                _close(book, book[number], f"{seat} withdrew it")
            case "status":
                book[number].statuses[seat] = cast(Status, event.data["status"])
                if event.data["status"] == "closed" and not book[number].closed:
                    _close(book, book[number], "a shared edit changed it")
            case "shortfall":
                book[number].shortfall = str(event.data["shortfall"])
    return book


def awaited(book: dict[int, Contract], counter: Contract) -> set[str]:
    """A counter needs every seat that stood by the contract which it replaces."""
    return book[counter.replaces].agreed.keys() - counter.agreed.keys() if counter.replaces else set()


def _take_over(book: dict[int, Contract], counter: Contract, seq: int) -> None:
    if counter.replaces and not awaited(book, counter):
        replaced, counter.replaces = book[counter.replaces], None
        counter.agreed = dict.fromkeys(counter.agreed, seq)
        _close(book, replaced, f"contract {counter.id} replaced it")


def _close(book: dict[int, Contract], contract: Contract, why: str) -> None:
    contract.closed = why
    for counter in book.values():
        if counter.replaces == contract.id and not counter.closed:
            counter.closed = f"contract {contract.id} is closed"


class Claim(Arguments):
    path: str = Field(description=_FILE)
    symbol: str = Field(
        default="",
        max_length=200,
        description="One function, class or method in it, such as Store.get. Empty claims the whole file.",
    )


class Promised(Arguments):
    path: str = Field(description=_FILE)
    signature: str = Field(
        max_length=_LONGEST, description="Such as Store.get(key: str, default=None) -> int"
    )


class Numbered(Arguments):
    id: int = Field(description="The contract's number.")


class Counter(Numbered):
    instead: str = Field(
        default="",
        max_length=_LONGEST,
        description="The signature or the claimed symbol that you would accept. Empty only objects.",
    )
    path: str = Field(default="", description="Another file, if you want one.")
    why: str = Field(default="", max_length=_LONGEST, description="A sentence for your teammates.")


def checked(context: SeatContext, terms: ContractTerms) -> ContractTerms:
    """Terms as they were typed, in the one spelling that is recorded."""
    path, subject = file_named(context, terms.path), terms.subject.strip()
    if terms.kind == "promise":
        try:
            # The label leaves out any body that came with the signature.
            subject = printable_line(parse_promise(subject, path).label)
            parse_promise(subject, path)
        except InputError as error:
            raise Refused(f"Not promised: {error}.") from None
    elif subject:
        if not language_of(path):
            raise Refused("Symbols cannot be read in that kind of file. Claim the whole file.")
        subject = subject.strip("`").partition("(")[0].replace("::", ".")
        if not re.fullmatch(r"[\w$#]+(\.[\w$#]+)*", subject):
            raise Refused("Give one symbol by its name, such as Store.get.")
    return terms.model_copy(update={"path": path, "subject": subject})


def status_text(contract: Contract, seat: str, status: Status) -> str:
    meaning = _MEANINGS.get((contract.terms.kind, status), "It no longer binds {seat}.").format(seat=seat)
    why = f", since {contract.closed or 'a shared edit changed it'}" if status == "closed" else ""
    return f"Contract {contract.id} is {status}{why}: {contract.terms}. {meaning}"


def row(book: dict[int, Contract], contract: Contract, viewer: str | None) -> Row:
    terms, statuses = contract.terms, contract.statuses
    if contract.closed:
        return Row(text=f"Contract {contract.id}, closed: {terms} ({contract.closed})")
    worst = next((status for status in ("broken", "open", "kept") if status in statuses.values()), None)
    lines = []
    if contract.replaces:
        needed = together(awaited(book, contract) or ["an answer"])
        lines.append(f"A counter to contract {contract.replaces}. It needs {needed}.")
    elif others := contract.agreed.keys() - {terms.holder}:
        lines.append(f"Accepted by {together(others)}.")
    if terms.kind == "claim" and (culprits := [seat for seat in statuses if statuses[seat] == "broken"]):
        lines.append(f"Changed by {together(culprits)}.")
    if contract.shortfall and viewer in (None, terms.holder):
        whose = "your" if viewer else f"{terms.holder}'s"
        lines.append(f"In {whose} copy, {contract.shortfall}.")
    return Row(
        text=f"Contract {contract.id}, {worst or 'offered'}: {terms}",
        tone="bad" if worst == "broken" else "good" if worst == "kept" else "open",
        detail="\n".join(lines),
        offers=tuple(_offers(contract, viewer)) if viewer else (),
    )


def why_not_withdraw(contract: Contract, seat: str) -> str | None:
    if contract.replaces:
        return None if seat == contract.author else f"That counter is {contract.author}'s."
    terms = contract.terms
    if seat != terms.holder:
        return f"Only {terms.holder} can withdraw that. You can counter it."
    if terms.kind == "promise" and (
        len(contract.agreed) > 1 or contract.statuses.get(seat, "open") != "open"
    ):
        return "A promise that is accepted, kept or broken cannot be withdrawn. Counter it with another."
    return None


def _offers(contract: Contract, seat: str) -> Iterator[Offer]:
    if seat not in contract.agreed:
        yield Offer(label="accept", tool="accept_contract", args={"id": contract.id})
    yield Offer(label="counter", tool="counter_contract", args={"id": contract.id})
    if not why_not_withdraw(contract, seat):
        yield Offer(label="withdraw", tool="withdraw_contract", args={"id": contract.id})
