"""How often each search in the report's settings occurs in passes and in failures, by condition."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path

from pairlab.catalog.query import find_now, search_of, split_negation
from pairlab.reports import ConditionSessions, Session
from pairlab.reports.comparisons import ReportInput
from pairlab.reports.document import Block, Note, Row, Section, Table
from pairlab.reports.numbers import (
    UNKNOWN,
    found_fields,
    fraction,
)
from pairlab.reports.selection import listing_of, session_filter
from pairlab.stats.rates import Rate
from pairlab.text.progress import occasionally
from pairlab.text.wording import count, percent

_AMONG: dict[str, tuple[str, Callable[[Session], bool]]] = {
    "passed": ("Passes", lambda session: session.passed),
    "failed": ("Failures", lambda session: not session.passed),
    "merged_cleanly": ("Clean merges", lambda session: session.conflicted is False),
    "conflicted": ("Conflicts", lambda session: session.conflicted is True),
}


def build(subject: ReportInput) -> Section | None:
    conditions = [condition for condition in subject.corpus.conditions if condition.judged]
    if not (subject.settings.searches and conditions):
        return None
    blocks: list[Block] = []
    rows: list[Row] = []
    for name, term in subject.settings.searches.items():
        found = _look_for(term, subject)
        rates = {condition: _rates(condition, found) for condition in conditions}
        rows += [
            {**condition.heading(), "search": name, "term": term, "among": among} | found_fields(rate)
            for condition, own in rates.items()
            for among, rate in own.items()
        ]
        subject_words = term if name == term else f"{name} ({term})"
        blocks.append(
            Table(
                ["Condition", *(title for title, _ in _AMONG.values())],
                [[condition.label, *map(_cell, own.values())] for condition, own in rates.items()],
                f"Sessions with {subject_words}. The last two columns split them again, by the plain merge."
                " A difference between columns does not show a cause.",
            )
        )
        if unknown := sum(occurs is None for occurs in found.values()):
            blocks.append(Note(f"{count(unknown, 'session')} could not be checked for {name}.", "warning"))
    return Section("Searches", blocks, {"searches": rows}, {"searches": rows})


def _look_for(term: str, subject: ReportInput) -> dict[Path, bool | None]:
    """Whether the term holds for each judged session, or None for one that cannot be searched."""
    sessions = [session for session in subject.corpus.sessions if session.is_judged]
    bare, is_negated = split_negation(term)
    if (search := search_of(bare)) is None:
        holds = session_filter(subject.corpus, [term], subject.tell)
        return {session.folder: holds(session) for session in sessions}
    found: dict[Path, bool | None] = {}
    tell = occasionally(subject.tell)
    for session in sessions:
        tell(f"Searching: {len(found):,} of {len(sessions):,} sessions")
        matches = find_now(search, listing_of(session))
        found[session.folder] = None if matches is None else bool(matches) != is_negated
    return found


def _rates(condition: ConditionSessions, found: Mapping[Path, bool | None]) -> dict[str, Rate]:
    def rate(is_among: Callable[[Session], bool]) -> Rate:
        return condition.rate(lambda session: found[session.folder] if is_among(session) else None)

    return {among: rate(is_among) for among, (_, is_among) in _AMONG.items()}


def _cell(rate: Rate) -> str:
    return f"{fraction(rate)} ({percent(rate.hits / rate.trials)})" if rate.trials else UNKNOWN
