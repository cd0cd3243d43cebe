"""Narrows a corpus to the conditions and sessions that a report's settings ask for."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from pairlab.catalog.listing import Listing, parse_date
from pairlab.catalog.query import parse_terms, split_negation, to_diagnose
from pairlab.diagnosis.cache import Digest, Digests
from pairlab.errors import InputError, suggest
from pairlab.record.log import is_running
from pairlab.record.settings import OWN_TESTS_RULES
from pairlab.reports.conditions import condition_named, run_of
from pairlab.reports.corpus import Corpus, Session, Work
from pairlab.reports.settings import ReportSettings
from pairlab.text.progress import occasionally
from pairlab.text.wording import listed

Tell = Callable[[str], None]


def select(corpus: Corpus, settings: ReportSettings, tell: Tell) -> Corpus:
    """Raises InputError for a name that fits nothing, since a typo would change the figures unseen."""
    works = {session.work for session in corpus.sessions}
    excluded = {work for entry in settings.exclude for work in _works_named(entry, works)}
    for term in settings.where:
        _check_names(split_negation(term)[0], corpus)
    if settings.conditions:
        corpus = _only_named(corpus, settings)
    if excluded:
        corpus = _keep(corpus, "excluded", lambda session: session.work not in excluded)
    if settings.where:
        corpus = _keep(corpus, "filtered", session_filter(corpus, settings.where, tell))
    if len({session.facts.first.rules == OWN_TESTS_RULES for session in corpus.sessions}) > 1:
        corpus = _keep(
            corpus, "no_hidden_tests", lambda session: session.facts.first.rules != OWN_TESTS_RULES
        )
    if not corpus.sessions:
        raise InputError("the report's where, exclude and conditions leave no session; loosen one of them")
    left = {condition.name for condition in corpus.conditions}
    if emptied := [name for name in settings.conditions.values() if name not in left]:
        raise InputError(f"the report's where and exclude leave no session of {emptied[0]!r}; unlist it")
    if settings.errors_as_failures:
        conditions = [
            replace(found, sessions=[replace(session, errors_fail=True) for session in found.sessions])
            for found in corpus.conditions
        ]
        corpus = replace(corpus, conditions=conditions)
    return corpus


def _check_names(term: str, corpus: Corpus) -> None:
    name, colon, value = term.lower().partition(":")
    if colon and not value:
        raise InputError(f"where: {term!r} has no value; give one after the colon")
    if colon and name in ("task", "run", "seat"):
        fits = parse_terms([term])
        if not any(fits(listing_of(session)) for session in corpus.sessions):
            raise InputError(f"where: no session's {name} has {value!r} in it; give each term by itself")


def session_filter(corpus: Corpus, terms: Sequence[str], tell: Tell) -> Callable[[Session], bool | None]:
    """Whether all of the library's filter terms hold for one of the corpus's sessions."""
    digests = Digests(corpus.roots[0])
    holds = parse_terms(terms, digests)
    listings = {session.folder: listing_of(session) for session in corpus.sessions}
    needed = to_diagnose(terms, listings.values())
    read_digests(digests, [listing.folder for listing in needed], tell)
    return lambda session: holds(listings[session.folder])


def read_digests(digests: Digests, folders: Sequence[str], tell: Tell) -> dict[str, Digest]:
    read: dict[str, Digest] = {}
    tell = occasionally(tell)
    try:
        for folder in folders:
            tell(f"Finding causes: {len(read):,} of {len(folders):,} sessions. The next report reuses them.")
            read[folder] = digests.read(folder)
    finally:
        digests.save()
    return read


def listing_of(session: Session) -> Listing:
    """What a filter term looks at, with the verdict that counts and with no log read again."""
    facts, outcome = session.facts, session.verdict.outcome
    is_imported = facts.run_name is not None
    is_over = is_imported or facts.first.outcome != "unfinished"
    return Listing(
        folder=str(session.folder),
        id=facts.id,
        status="finished" if is_over else "running" if is_running(session.folder) else "interrupted",
        date=parse_date(facts.at),
        task=facts.task,
        run=run_of(facts) or "",
        features=facts.features,
        team=facts.seats,
        outcome=outcome,
        repaired=session.passed_by_repair,
        cost=facts.cost,
        supervisor=facts.supervisor,
        steered=facts.steered,
        imported=is_imported,
    )


def _works_named(entry: str, works: set[Work]) -> list[Work]:
    """A task may be named by the end of its name, such as `pallets_click/2956`."""
    parts = re.fullmatch(r"(.*\S)\s*:\s*([0-9]{1,9}(?:\s*[,+]\s*[0-9]{1,9})*)", entry)
    name = parts[1] if parts else entry
    tasks = sorted({task for task, _ in works})
    fitting = [task for task in tasks if task == name] or [
        task for task in tasks if f"/{task.lower()}".endswith(f"/{name.lower()}")
    ]
    if not fitting:
        raise InputError(f"exclude: {entry!r} is not TASK or TASK:1,2 of any session; {suggest(name, tasks)}")
    if fitting[1:]:
        raise InputError(f"exclude: {name!r} could be {listed(fitting, conjunction='or')}; give more of it")
    own = sorted(work for work in works if work[0] == fitting[0])
    if parts is None:
        return own
    work = (fitting[0], tuple(sorted(map(int, re.split("[,+]", parts[2])))))
    if work not in own:
        known = "; ".join(",".join(map(str, features)) for _, features in own)
        raise InputError(f"exclude: no session of {name} has features {parts[2]}; it has {known}")
    return [work]


def _only_named(corpus: Corpus, settings: ReportSettings) -> Corpus:
    chosen = {
        condition_named(corpus.conditions, name, "to name"): shown
        for name, shown in settings.conditions.items()
    }
    if len(chosen) < len(settings.conditions):
        raise InputError("two of the report's [conditions] name the same condition; keep one")
    others = sum(len(condition.sessions) for condition in corpus.conditions if condition not in chosen)
    conditions = [replace(found, name=shown, former_name=found.name) for found, shown in chosen.items()]
    return replace(corpus, conditions=conditions, dropped={**corpus.dropped, "not_named": others})


def _keep(corpus: Corpus, reason: str, is_kept: Callable[[Session], bool | None]) -> Corpus:
    conditions, dropped = [], 0
    for condition in corpus.conditions:
        kept = list(filter(is_kept, condition.sessions))
        lost = len(condition.sessions) - len(kept)
        dropped += lost
        if kept:
            # What is left out has been run, and so is not still to come.
            planned = condition.planned and condition.planned - lost
            seats = tuple(seat.label for seat in kept[0].facts.seats)
            works = {session.work for session in kept}
            retried = [one for one in condition.retried if (one.task, tuple(sorted(one.features))) in works]
            conditions.append(
                replace(condition, sessions=kept, planned=planned, seats=seats, retried=retried)
            )
    return replace(corpus, conditions=conditions, dropped={**corpus.dropped, reason: dropped})
