"""Each seat keeps a short model of each partner, which only the observer sees beside the truth."""

from __future__ import annotations

import statistics
from collections.abc import Sequence

from pydantic import JsonValue

from pairlab.protocols import Offer, Protocol, Refused, Row, tool
from pairlab.protocols._stating import one_line, together
from pairlab.protocols.beliefs.belief import Belief, Confirmation, Correction, Update
from pairlab.protocols.beliefs.nudging import overdue
from pairlab.protocols.beliefs.scoring import Score, score
from pairlab.record import events as ev
from pairlab.record.state import State
from pairlab.threads import in_thread

_CHANGES = ("updated", "confirmed", "corrected")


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
        parts = update.given(self._desk(seat))
        if update.questions is not None:
            parts["questions"] = tuple(filter(None, map(one_line, update.questions)))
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
        parts = correction.given(self._desk(seat))
        if answer := one_line(correction.answer):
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
        if partners := overdue(self.name, self._desk(step.seat).history, step):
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
