"""Makes the report on some folders."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from pairlab.errors import InputError, suggest
from pairlab.reports import ConditionSessions, Corpus, load_corpus
from pairlab.reports.comparisons import ReportInput
from pairlab.reports.document import Document
from pairlab.reports.sections import SECTIONS
from pairlab.text.wording import listed


def build_report(
    folders: Sequence[str | Path],
    *,
    rules: str | None = None,
    baseline: str | None = None,
    difficulty: Sequence[str | Path] = (),
    tell: Callable[[str], None] = lambda _: None,
) -> Document:
    corpus = load_corpus(folders, rules=rules, tell=tell)
    difficulty_corpus = load_corpus(difficulty, tell=tell) if difficulty else None
    if difficulty_corpus and not any(
        condition.is_solo and condition.judged for condition in difficulty_corpus.conditions
    ):
        raise InputError(
            f"{difficulty[0]} has no judged solo session; measure difficulty by a folder that has"
        )
    subject = ReportInput(
        corpus, None if baseline is None else _named(corpus, baseline), difficulty_corpus, tell
    )
    names = [
        corpus.experiments[root].name if root in corpus.experiments else root.name for root in corpus.roots
    ]
    return Document(listed(names), [section for build in SECTIONS if (section := build(subject))])


def _named(corpus: Corpus, name: str) -> ConditionSessions:
    exact = [condition for condition in corpus.conditions if condition.name == name]
    loose = [condition for condition in corpus.conditions if condition.name.lower() == name.strip().lower()]
    if not (found := exact or loose):
        names = [condition.name for condition in corpus.conditions]
        raise InputError(f"there is no condition {name!r} to be the baseline; {suggest(name, names)}")
    return found[0]
