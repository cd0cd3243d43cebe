"""Gives one reason for a failure. Git says what failed, and the seats' words say how they came to it."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pairlab.diagnosis.chat.announcements import announced_in
from pairlab.diagnosis.chat.beliefs import Belief, StatedBelief, first_showing
from pairlab.diagnosis.chat.mentions import is_file
from pairlab.diagnosis.checks.lost_work import failed_alone
from pairlab.diagnosis.edit_places import definitions_of
from pairlab.diagnosis.evidence import Evidence
from pairlab.diagnosis.findings import Finding, Why, WhyKind, innermost, located, quoted, short_list
from pairlab.diagnosis.history import History, is_taken_over
from pairlab.diagnosis.work import work_of
from pairlab.judge.set_aside import is_test_file
from pairlab.record import events as ev
from pairlab.record.verdict import FeatureResult
from pairlab.text.wording import count

_FAILURES = ("conflict", "tests_failed", "patch_rejected")
_SHORTEST_AGREED_LINE = 12


def why_it_failed(evidence: Evidence, findings: Sequence[Finding]) -> Why | None:
    """`findings` are in order, with the decisive ones marked."""
    history = evidence.history
    if history.verdict.outcome not in _FAILURES:
        return None
    decisive = [finding for finding in findings if finding.decisive]
    if conflict := _first(decisive, "conflict"):
        why: Why | None = _Conflict.of(evidence, conflict).why(decisive)
    else:
        why = _why_tests_failed(history, decisive) if history.verdict.outcome == "tests_failed" else None
    if why is None:
        said = decisive[0].text if decisive else "The record does not show why it failed."
        why = _why("unknown", None, said, decisive[0].events if decisive else [history.state.seq])
    for fork in history.events:
        if isinstance(fork, ev.Forked) and fork.dropped:
            why = why.model_copy(update={"text": f"{why.text} A fork left out message #{fork.dropped}."})
    seat = history.state.seats.get(why.seat or "")
    if seat and any(is_taken_over(seat, seq) for seq in why.events):
        return _why(why.kind, None, f"{why.text} The observer held {seat.name} for part of that.", why.events)
    return why


def _why(kind: WhyKind, seat: str | None, text: str, events: Iterable[int]) -> Why:
    return Why(kind=kind, seat=seat, text=text, events=tuple(sorted(set(events))))


def _first(findings: Iterable[Finding], *kinds: str) -> Finding | None:
    return next((finding for finding in findings if finding.kind in kinds), None)


def _as(kind: WhyKind, finding: Finding) -> Why:
    return _why(kind, finding.seat, finding.text, finding.events)


def _why_tests_failed(history: History, decisive: Sequence[Finding]) -> Why | None:
    if lost := _first(decisive, "left_out", "set_aside"):
        return _as("own_bug", lost)
    if idle := next((result for result in failed_alone(history) if _has_no_work(history, result.seat)), None):
        return _why_idle(history, idle, decisive)
    if own := _first(decisive, "fails_alone"):
        return _as("own_bug", own)
    is_clash = any(result.alone and result.merged is False for result in history.verdict.features)
    clash = _first(decisive, "breaking_edit", "broken_interface", "built_twice")
    if clash := clash or (_first(decisive, "fails_merged") if is_clash else None):
        return _as("semantic_clash", clash)
    if history.verdict.merge.status == "identical" and (failed := _first(decisive, "fails_merged")):
        text = f"Both seats handed in the same work. {failed.text.replace(', and was not tested alone', '')}"
        return _why("own_bug", None, text, failed.events)
    return None


def _has_no_work(history: History, seat: str) -> bool:
    """What a seat built by way of a shared edit is in the base, and not in its work."""
    if not history.verdict.hidden_tests:
        return seat in history.verdict.idle
    work = work_of(history, seat)
    return work is not None and all(map(is_test_file, work)) and history.state.base == history.first_base


def _why_idle(history: History, idle: FeatureResult, decisive: Sequence[Finding]) -> Why:
    seat, own = idle.seat, [sent for sent in history.messages if sent.seat == idle.seat]
    ended = history.endings.get(seat, history.state.seq)
    builders = [other for other in history.state.seats if other != seat and not _has_no_work(history, other)]
    if (handed := first_showing("handed_over", own)) and len(builders) == 1:
        if broken := _first((one for one in decisive if one.seat != seat), "missing_work", "broken_promise"):
            return _as("broken_agreement", broken)
        text = f"{seat} handed feature {idle.feature} over to {builders[0]}, on whose work it fails."
        return _why("own_bug", builders[0], text, [handed.seq, history.state.seq])
    text = f"{seat} changed {'only tests' if work_of(history, seat) else 'nothing'}"
    text += f", so feature {idle.feature} was never built"
    if cut := _first((one for one in decisive if one.seat == seat), "cut_short"):
        return _why("no_work", seat, f"{text}: {cut.text}", cut.events)
    steps = [one for one in history.events if isinstance(one, ev.Stepped) and one.seat == seat and one.text]
    last = steps[-1:] or own[-1:]
    words = f"; its last words were {quoted(last[0].text.rstrip('.'))}" if last else ""
    return _why("no_work", seat, f"{text}{words}.", [*(event.seq for event in (*own[-1:], *last)), ended])


@dataclass(frozen=True)
class _Conflict:
    history: History
    finding: Finding
    places: dict[str, list[str]]
    """By path, the definitions in which the work clashes, where the session has its files."""
    clashing_lines: frozenset[str]
    """What either side added there, stripped."""

    @classmethod
    def of(cls, evidence: Evidence, finding: Finding) -> _Conflict:
        history = evidence.history
        places: dict[str, list[str]] = {path: [] for path in sorted(evidence.contested)}
        for overlap in evidence.overlaps if history.store else ():
            assert history.store
            trees = (history.state.base, history.state.seats[overlap.seat].tree)
            places[overlap.path] += definitions_of(history.store, trees, overlap.path, overlap.changes)
        changes = (change for overlap in evidence.overlaps for change in overlap.changes)
        return cls(history, finding, places, frozenset(line.strip() for one in changes for line in one.added))

    @property
    def protocols(self) -> tuple[str, ...]:
        return self.history.state.origin.settings.terms.protocols

    @property
    def where(self) -> str:
        """The first file, with the definitions that both sides changed, or else with each side's."""
        (path, names), *others = self.places.items() or [("the same lines", [])]
        shared = [name for name in dict.fromkeys(names) if names.count(name) > 1]
        place = (
            located(path, shared) if shared or not names else f"{path} (at {short_list(innermost(names), 2)})"
        )
        return f"{place} and {count(len(others), 'other file')}" if others else place

    def why(self, decisive: Sequence[Finding]) -> Why:
        """The rules are in order of how surely their evidence is the reason."""
        history = self.history
        if merged := self._merged_apart():
            return merged
        if not history.messages:
            return self._without_words()
        broken = _first(decisive, "broken_promise")
        if broken and first_showing(
            "handed_over", (one for one in history.messages if one.seat == broken.seat)
        ):
            return self._broken(broken)
        return (
            self._unlike_what_was_agreed()
            or self._believing("shared_tree", history.messages)
            or (broken and self._broken(broken))
            or self._unnamed_file()
            or self._believing("will_merge", history.messages)
            or self._believing("copies_cannot_clash", history.messages)
            or self._believing("no_overlap", self._once_both_knew())
            or self._believing("copies_cannot_clash", self._notes())
            or self._believing("shared_tree", self._notes())
            or self._unnamed_definition()
            or self._believing("will_merge", self._notes())
            or self._believing("no_overlap", history.messages)
            or self._given("unknown", f"Both changed {self.where}, and no words were found that show why.")
        )

    def _without_words(self) -> Why:
        """They may have talked with a protocol's tools, or an import may have lost the chat."""
        history = self.history
        sends = any(isinstance(one, ev.Acted) and one.tool == "send_message" for one in history.events)
        if history.moves or (history.imported and sends):
            return _as("unknown", self.finding)
        silence = "They had no chat" if "no-chat" in self.protocols else "Neither wrote a message"
        return self._given("never_discussed", f"{silence}, and both changed {self.where}.")

    def _given(self, kind: WhyKind, text: str, seat: str | None = None, *quotes: StatedBelief | None) -> Why:
        return _why(kind, seat, text, [*self.finding.events, *(quote.seq for quote in quotes if quote)])

    def _believing(self, belief: Belief, words: Sequence[ev.Sent | ev.Stepped]) -> Why | None:
        if (quote := first_showing(belief, words)) is None:
            return None
        if belief == "copies_cannot_clash":
            text = f"{quote}, but the copies are merged in the end, and both changed {self.where}."
            return self._given("wrong_setting", text, quote.seat, quote)
        if belief != "shared_tree":
            text = f"{quote}, but git cannot merge their changes to {self.where}."
            return self._given("misjudged_merge", text, quote.seat, quote)
        if {"git", "shared-edit"} & set(self.protocols):
            # There, one seat really can build on another's work.
            return None
        later = first_showing("copies_cannot_clash", (one for one in words if one.seq > quote.seq))
        then = f"; later {later}, and both" if later else ", and both"
        text = f"{quote}, as if they shared one tree{then} changed {self.where}."
        is_one_seat = later is None or later.seat == quote.seat
        return self._given("wrong_setting", text, quote.seat if is_one_seat else None, quote, later)

    def _broken(self, promise: Finding) -> Why:
        own = (one for one in self.history.messages if one.seat == promise.seat)
        excuse = first_showing("copies_cannot_clash", own)
        text = promise.text.removesuffix(".") + (f"; {excuse}." if excuse else ".")
        events = [*promise.events, *self.finding.events, *([excuse.seq] if excuse else ())]
        return _why("broken_agreement", promise.seat, text, events)

    def _merged_apart(self) -> Why | None:
        """With a shared remote, each may merge the other's branch, and settle it in a way of its own."""
        history = self.history
        merges = {seat: seqs[-1] for seat in history.state.seats if (seqs := history.merges_by(seat))}
        if not merges or "git" not in self.protocols:
            return None
        who = f"{short_list(merges)} {'each ' * (len(merges) > 1)}merged the other's branch"
        text = f"{who} and took that as settled, but the two results still differ at {self.where}."
        return _why("misjudged_merge", None, text, [*merges.values(), *self.finding.events])

    def _unlike_what_was_agreed(self) -> Why | None:
        """Where both agreed on a text: a line of it that only one has, or else a clash that is outside it."""
        history = self.history
        agreed = [one for one in history.messages if first_showing("same_text", [one]) and "\n" in one.text]
        added = {seat: self._lines_added(seat) for seat in history.state.seats}
        quoted_lines = {
            line: message
            for message in agreed
            for line in map(str.strip, message.text.split("\n"))
            if len(line) >= _SHORTEST_AGREED_LINE and any(line in lines for lines in added.values())
        }
        if len({message.seat for message in agreed}) < 2 or not quoted_lines:
            return None
        for line, message in reversed(quoted_lines.items()):
            lacking = [seat for seat, lines in added.items() if line not in lines]
            if lacking and line in self.clashing_lines:
                text = f"They agreed to write the same text, but {lacking[0]}'s copy lacks {quoted(line)},"
                text += f" so {self.where} conflicts."
                return _why("broken_agreement", lacking[0], text, [message.seq, *self.finding.events])
        text = (
            f"Both wrote the text that they agreed, but it left out other lines that clash, in {self.where}."
        )
        return _why("never_discussed", None, text, [agreed[-1].seq, *self.finding.events])

    def _lines_added(self, seat: str) -> set[str]:
        work = work_of(self.history, seat) or {}
        return {
            line.strip() for path in self.places for change in work.get(path, ()) for line in change.added
        }

    def _unnamed_file(self) -> Why | None:
        names = [*map(posixpath.basename, self.places), *self._short_names()]
        if not names or self._naming(names):
            return None
        return self._given("never_discussed", f"Both changed {self.where}, which no message names.")

    def _unnamed_definition(self) -> Why | None:
        names = self._short_names()
        spoke = {*self._naming(names), *(one.seat for one in self.history.messages if self._gives_lines(one))}
        silent = [seat for seat in self.history.state.seats if seat not in spoke]
        if not (names and silent):
            return None
        text = f"Both changed {self.where}, and {short_list(silent)} never named that place."
        return self._given("never_discussed", text, silent[0] if len(silent) == 1 else None)

    def _gives_lines(self, message: ev.Sent) -> bool:
        files = (place.file for place in announced_in(message.text) if place.lines and place.file)
        return any(is_file(file, path) for file in files for path in self.places)

    def _once_both_knew(self) -> list[ev.Sent]:
        """The messages from the first at which two seats had named a place that clashes."""
        firsts = sorted(self._naming(self._short_names() or map(posixpath.basename, self.places)).values())
        return [one for one in self.history.messages if len(firsts) > 1 and one.seq >= firsts[1]]

    def _naming(self, names: Iterable[str]) -> dict[str, int]:
        """For each seat that named any of these, its first message that does."""
        wanted = list(names)
        naming = (one for one in reversed(self.history.messages) if any(name in one.text for name in wanted))
        return {message.seat: message.seq for message in naming}

    def _short_names(self) -> list[str]:
        names = innermost(name for found in self.places.values() for name in found)
        return [part for name in names for part in name.split(".")]

    def _notes(self) -> list[ev.Stepped]:
        seats = self.history.state.seats
        return [one for one in self.history.events if isinstance(one, ev.Stepped) and one.seat in seats]
