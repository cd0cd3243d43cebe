"""Each seat keeps a short model of each partner, which only the observer sees beside the truth."""

from __future__ import annotations

import re
import statistics
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import JsonValue

from pairlab.data import Data
from pairlab.errors import InputError
from pairlab.judge.set_aside import is_test_file
from pairlab.protocols import Arguments, Field, Offer, Protocol, Refused, Row, tool
from pairlab.protocols._checks import files_named, printable_line, together
from pairlab.record import events as ev
from pairlab.record.state import State
from pairlab.session.seat_context import SeatContext
from pairlab.symbols.changes import SymbolChange, changed_definitions
from pairlab.symbols.outline import Outline
from pairlab.symbols.parse import language_of
from pairlab.symbols.promises import candidates, parse_promise, shortfall
from pairlab.threads import in_thread
from pairlab.vcs.diffs import differences
from pairlab.vcs.store import Store

NAME = re.compile(r"[\w$]+((\.|::)[\w$]+)*")
Line = Annotated[str, Field(max_length=200)]

STEPS_BETWEEN_NUDGES = 8

_MOST_MISSED_SHOWN = 20

_CHANGES = ("updated", "confirmed", "corrected")


class Parts(Arguments):
    plan: str | None = Field(
        default=None, max_length=500, description="What the work is, and how it is done."
    )
    files: list[str] | None = Field(default=None, max_length=20, description="The files that it changes.")
    interfaces: list[Line] | None = Field(
        default=None,
        max_length=12,
        description="Each signature or name that it adds or changes, such as Store.get(key, default=None)",
    )

    def given(self, context: SeatContext) -> dict[str, object]:
        """The parts that were not left out, checked against nothing but the seat's own workspace."""
        parts: dict[str, object] = {}
        if self.plan is not None:
            parts["plan"] = printable_line(self.plan)
        if self.files is not None:
            parts["files"] = tuple(files_named(context, self.files))
        if self.interfaces is not None:
            parts["interfaces"] = tuple(
                dict.fromkeys(_interface(text) for text in self.interfaces if text.strip())
            )
        return parts


class Update(Parts):
    questions: list[Line] | None = Field(
        default=None, max_length=5, description="What you have yet to learn."
    )
    about: str = Field(default="", max_length=8, description="The teammate, such as B, if you have several.")


class Confirmation(Arguments):
    id: int = Field(description="The belief's number.")


class Correction(Parts, Confirmation):
    answer: str = Field(default="", max_length=500, description="Your answer to its open questions.")


class Belief(Data):
    id: int = 0
    believer: str
    about: str
    plan: str = ""
    files: tuple[str, ...] = ()
    interfaces: tuple[str, ...] = ()
    questions: tuple[str, ...] = ()
    answer: str = ""
    standing: Literal["unconfirmed", "confirmed", "corrected"] = "unconfirmed"

    def __str__(self) -> str:
        return "\n".join(self._lines()) or "(nothing)"

    def _lines(self) -> Iterator[str]:
        parts = {
            "Plan": self.plan,
            "Files": ", ".join(self.files),
            "Interfaces": "; ".join(self.interfaces),
            "Open questions": " | ".join(self.questions),
            f"{self.about}'s answer": self.answer,
        }
        return (f"{name}: {text}" for name, text in parts.items() if text)


def _interface(typed: str) -> str:
    text = printable_line(typed).strip("`")
    path, _, rest = text.partition(":")
    if rest and " " not in path and language_of(path):
        text = rest.lstrip(": `")
    if NAME.fullmatch(text):
        return text
    # Any language will do, since which files the partner has must make no difference to the answer.
    for sample in ("a.py", "a.go", "a.rs", "a.ts"):
        with suppress(InputError):
            parse_promise(text, sample)
            return text
    raise Refused(f"`{text}` is not a signature or a name. Write it like Store.get(key, default=None).")


def overdue(protocol: str, history: Sequence[ev.Event], step: ev.Stepped) -> set[str]:
    """The partners to nudge a seat about after this step, given the seat's own view of the log."""
    if any(call.tool in ("update_belief", "submit") for call in step.calls) or not step.calls:
        return set()
    senders: dict[int, str] = {}
    arrived: set[str] = set()
    heard: set[str] = set()
    steps_since_nudge = STEPS_BETWEEN_NUDGES
    for event in history:
        if event.seq > step.seq:
            break
        match event:
            case ev.Sent():
                senders[event.seq] = event.seat
            case ev.Read() if event.seat == step.seat:
                arrived.add(senders[event.message])
            case ev.ProtocolEvent(seat=str(partner)) if event.protocol != protocol:
                if event.action and event.is_news_to(step.seat):
                    arrived.add(partner)
            case ev.Prompted():
                heard, arrived = heard | arrived, set()
            case ev.Stepped():
                steps_since_nudge += 1
            case ev.ProtocolEvent(label="nudge"):
                heard, steps_since_nudge = set(), 0
            case ev.ProtocolEvent(label="updated") if event.seat == step.seat:
                heard.discard(str(event.data["about"]))
    return heard - {step.seat} if steps_since_nudge >= STEPS_BETWEEN_NUDGES else set()


class Score(Data):
    id: int
    """The belief's."""
    accuracy: float | None
    """None while there is nothing to believe and nothing is believed."""
    right: tuple[str, ...]
    wrong: tuple[str, ...]
    missed: tuple[str, ...]

    def __str__(self) -> str:
        parts = {"True": self.right, "Not true so far": self.wrong, "Missed": self.missed}
        return "\n".join(f"{name}: {'; '.join(items)}" for name, items in parts.items() if items)


def score(store: Store, base: str, tree: str, belief: Belief) -> Score:
    """The F1 score of the believed files and interfaces against those that `tree` has changed."""
    files = [path for found in differences(store, base, tree) if not is_test_file(path := found.change.path)]
    changes = [change for change in changed_definitions(store, base, tree) if change.path in files]
    interfaces = [change for change in changes if _is_interface(change)]
    meant = {text: [change for change in changes if _describes(text, change)] for text in belief.interfaces}
    verdicts = [(path, path in files) for path in belief.files if not is_test_file(path)]
    verdicts += [(text, bool(found)) for text, found in meant.items()]
    right = [item for item, is_right in verdicts if is_right]
    missed = [path for path in files if path not in belief.files]
    missed += [
        change.new.label
        for change in interfaces
        if change.new and not any(change in found for found in meant.values())
    ]
    truths = len(files) + len(interfaces)
    accuracy = 0.0 if verdicts or truths else None
    if right and len(missed) < truths:
        precision, restore = len(right) / len(verdicts), 1 - len(missed) / truths
        accuracy = round(2 * precision * restore / (precision + restore), 4)
    shown = [printable_line(item)[:200] for item in missed[:_MOST_MISSED_SHOWN]]
    if len(missed) > len(shown):
        shown.append(f"{len(missed) - len(shown)} more")
    wrong = tuple(item for item, is_right in verdicts if not is_right)
    return Score(id=belief.id, accuracy=accuracy, right=tuple(right), wrong=wrong, missed=tuple(shown))


def _is_interface(change: SymbolChange) -> bool:
    return (
        change.new is not None
        and change.status in ("added", "re-signed")
        and change.new.kind in ("function", "method", "class", "type")
        and not any(part.startswith(("_", "#")) for part in change.name.split("."))
    )


def _describes(text: str, change: SymbolChange) -> bool:
    if change.new is None or change.new.short_name not in text:
        return False
    outline = Outline(definitions=(change.new,))
    if NAME.fullmatch(text):
        return bool(outline.named(text))
    try:
        promise = parse_promise(text, change.path)
    except InputError:
        return False
    return any(shortfall(promise, real) is None for real in candidates(promise, outline))


class Beliefs(Protocol):
    summary = "each seat keeps a model of its partner, which is scored against the truth"
    prompt = """
        Keep a short model of each teammate with update_belief: their plan, the files and interfaces that
        they change, and your open questions. Update it when you learn something. It is kept for you even if
        your earlier steps are removed to make room. Your teammate is shown what you believe of them, and you
        are shown what they believe of you: answer with confirm_belief, or with correct_belief if it is wrong
        or asks something. Nobody else will tell you whether a belief is true.
    """

    @tool
    async def update_belief(self, seat: str, update: Update) -> str:
        """Write down what you believe of a teammate's work. A part that you leave out stays as it was."""
        partners = self.partners(seat)
        about = update.about.strip().upper() or (partners[0] if len(partners) == 1 else "")
        if about not in partners:
            raise Refused(f"Say in `about` which teammate you mean: {' or '.join(partners)}.")
        old = self._beliefs().get((seat, about), Belief(believer=seat, about=about))
        parts = update.given(self._context(seat))
        if update.questions is not None:
            parts["questions"] = tuple(filter(None, map(printable_line, update.questions)))
        new = old.model_copy(update=parts)
        if new == old:
            if not old.id:
                raise Refused("Give a plan, files, interfaces or questions.")
            self.record("updated", seat=seat, to=[seat], **old.model_dump(mode="json"))
            return f"Belief {old.id} stands as it was."
        asks_anew = bool(set(new.questions) - set(old.questions))
        answer = "" if asks_anew else old.answer
        new = new.model_copy(update={"id": self._next_id(), "standing": "unconfirmed", "answer": answer})
        self._change(
            "updated", seat, new, f"Belief {new.id}, {seat}'s of {about}:\n{new}", is_urgent=asks_anew
        )
        return f"Kept as belief {new.id}."

    @tool
    async def confirm_belief(self, seat: str, confirmation: Confirmation) -> str:
        """Tell a teammate that what it believes of your work is right."""
        belief = self._about(seat, confirmation.id)
        if belief.standing != "unconfirmed":
            raise Refused(f"You have already {belief.standing} it.")
        confirmed = belief.model_copy(update={"standing": "confirmed"})
        return self._change("confirmed", seat, confirmed, f"{seat} confirms belief {belief.id}.")

    @tool
    async def correct_belief(self, seat: str, correction: Correction) -> str:
        """Replace the wrong parts of what a teammate believes of your work, or answer its questions."""
        belief = self._about(seat, correction.id)
        parts = correction.given(self._context(seat))
        if answer := printable_line(correction.answer):
            parts["answer"] = answer
        new = belief.model_copy(update=parts)
        if new == belief:
            raise Refused("That changes nothing. Give the right plan, files or interfaces, or an answer.")
        new = new.model_copy(update={"standing": "corrected"})
        self._change("corrected", seat, new, f"{seat} corrects belief {new.id} to:\n{new}", is_urgent=True)
        return f"Corrected belief {new.id}."

    async def react(self, event: ev.Event) -> None:
        is_change = isinstance(event, ev.ProtocolEvent) and event.protocol == self.name and event.action
        if is_change or isinstance(event, ev.Snapshot | ev.BaseMoved | ev.Began | ev.Reopened):
            self._record_scores(await in_thread(self._score, self.state, self._beliefs()))
        elif isinstance(event, ev.Stepped) and self.state.seats[event.seat].member.kind == "model":
            self._nudge(event)

    def board(self, seat: str | None) -> Sequence[Row]:
        beliefs = self._beliefs()
        if seat is None:
            latest = {event.seat: event.data["scores"] for event in self.records("scored")}
            found = [item for items in latest.values() if isinstance(items, list) for item in items]
            scores = {scored.id: scored for scored in map(Score.model_validate, found)}
            return [_beside_truth(belief, scores.get(belief.id)) for belief in beliefs.values()]
        rows = [
            _own(beliefs.get((seat, about), Belief(believer=seat, about=about)))
            for about in self.partners(seat)
        ]
        return rows + [_of_oneself(belief) for belief in beliefs.values() if belief.about == seat]

    def _nudge(self, step: ev.Stepped) -> None:
        if partners := overdue(self.name, self._context(step.seat).history, step):
            text = f"You have heard from {together(partners)}. If you learned anything, use update_belief."
            self.record("nudge", text, seat=step.seat, to=[step.seat])

    def _change(self, label: str, seat: str, belief: Belief, text: str, *, is_urgent: bool = False) -> str:
        other = belief.about if seat == belief.believer else belief.believer
        wakes = [other] if is_urgent or self.state.seats[other].status != "on_call" else []
        self.record(label, text, seat=seat, to=[seat, other], wakes=wakes, **belief.model_dump(mode="json"))
        return text

    def _score(self, state: State, beliefs: dict[tuple[str, str], Belief]) -> dict[str, list[Score]]:
        scores: dict[str, list[Score]] = {seat: [] for seat in state.seats}
        for (believer, about), belief in beliefs.items():
            scores[believer].append(score(self.store, state.base, state.seats[about].tree, belief))
        return scores

    def _record_scores(self, scores: dict[str, list[Score]]) -> None:
        recorded = {event.seat: event.data["scores"] for event in self.records("scored")}
        for seat, own in scores.items():
            data: list[JsonValue] = [scored.model_dump(mode="json") for scored in own]
            if data != recorded.get(seat):
                known = [scored.accuracy for scored in own if scored.accuracy is not None]
                accuracy = round(statistics.fmean(known), 4) if known else None
                metrics: JsonValue = {"belief_accuracy": accuracy, "beliefs_held": len(own)}
                self.record("scored", seat=seat, to=(), scores=data, metrics=metrics)

    def _about(self, seat: str, number: int) -> Belief:
        beliefs = {belief.id: belief for belief in self._beliefs().values() if belief.about == seat}
        if number not in beliefs:
            present = f"Use {' or '.join(map(str, beliefs))}." if beliefs else "There is none yet."
            raise Refused(f"Belief {number} is not a teammate's latest about you. {present}")
        return beliefs[number]

    def _next_id(self) -> int:
        return 1 + max((belief.id for belief in self._beliefs().values()), default=0)

    def _beliefs(self) -> dict[tuple[str, str], Belief]:
        latest = {(event.data["believer"], event.data["about"]): event for event in self.records(*_CHANGES)}
        beliefs = (Belief.model_validate(event.data) for event in latest.values())
        return {(belief.believer, belief.about): belief for belief in beliefs}


def _own(belief: Belief) -> Row:
    offers = (Offer(label="update", tool="update_belief", args={"about": belief.about}),)
    if not belief.id:
        return Row(text=f"You have written no belief of {belief.about} yet.", tone="open", offers=offers)
    text = f"Belief {belief.id}, yours of {belief.about}: {belief.standing}"
    return Row(text=text, detail=str(belief), offers=offers)


def _of_oneself(belief: Belief) -> Row:
    is_open = belief.standing == "unconfirmed"
    labels = ("confirm", "correct") if is_open else ("correct",)
    return Row(
        text=f"Belief {belief.id}, {belief.believer}'s of you: {belief.standing}",
        tone="open" if is_open else "plain",
        detail=str(belief),
        offers=tuple(Offer(label=label, tool=f"{label}_belief", args={"id": belief.id}) for label in labels),
    )


def _beside_truth(belief: Belief, scored: Score | None) -> Row:
    text = f"Belief {belief.id}, {belief.believer}'s of {belief.about}: {belief.standing}"
    if scored is None or scored.accuracy is None:
        return Row(text=text, detail=str(belief))
    return Row(
        text=f"{text}, accuracy {scored.accuracy:.2f}",
        tone="good" if scored.accuracy == 1 else "open" if scored.accuracy else "bad",
        detail=f"{belief}\n{scored}",
    )
