"""Teammate selection: the log of each pool that chose a session's seat, and a replay if there is one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from pairlab.errors import InputError
from pairlab.reports import Corpus, Session
from pairlab.reports.comparisons import ReportInput
from pairlab.reports.document import Block, Note, Row, Section
from pairlab.teammates.pool import has_choice_log, named_pool_folder, read_choice_log
from pairlab.teammates.pool_report import live_sections
from pairlab.teammates.replay import Replay, find_contests
from pairlab.text.wording import count

FEWEST_ROUNDS = 10
ADAPTIVE = Note(
    "In a condition marked adaptive, a pool chose the teammate by earlier results. It is kept apart from"
    " every balanced condition. Its rate elsewhere in this report is the selector's while it learned, and no"
    " candidate's, and its intervals and p-values there are only rough.",
    "warning",
)


def build(subject: ReportInput) -> Section | None:
    parts = list(_of_pools(subject.corpus))
    blocks: list[Block] = [ADAPTIVE] if parts else []
    contests = find_contests(subject.corpus)
    # Where the lead varies too, the experiment is about something else. `teammates replay` shows each.
    if len(contests) == 1 and len(contests[0].rounds) >= FEWEST_ROUNDS:
        parts.append(Replay(contests[0]).section("teammates-replay"))
    if not parts:
        return None
    rows: dict[str, list[Row]] = defaultdict(list)
    for part in parts:
        blocks += [Note(f"{part.title}."), *part.blocks]
        for name, own in part.rows.items():
            rows[name] += own
    return Section(
        "Choosing teammates", blocks, {"teammates": [part.data for part in parts if part.data]}, rows
    )


def _of_pools(corpus: Corpus) -> Iterator[Section]:
    by_pool: dict[tuple[str, Path], list[Session]] = defaultdict(list)
    for session in corpus.sessions:
        trial = session.facts.trial
        if trial and {"pool", "pool choice"} <= trial.factors.keys():
            name, run = trial.factors["pool"], session.folder.parent.parent
            by_pool[name, run if has_choice_log(run) else named_pool_folder(name)].append(session)
    for number, ((name, folder), sessions) in enumerate(by_pool.items(), start=1):
        yield from _of_pool(name, folder, sessions, f"teammates-pool{number}")


def _of_pool(name: str, folder: Path, sessions: Sequence[Session], prefix: str) -> Iterator[Section]:
    """Only the choices of the sessions that are reported on."""
    ids = {session.facts.trial.factors["pool choice"] for session in sessions if session.facts.trial}
    try:
        ledger = read_choice_log(folder) if has_choice_log(folder) else None
    except InputError as error:
        yield Section(f"The pool {name}", [Note(f"Its log was not read: {error}", "warning")])
        return
    own = tuple(choice for choice in ledger.choices if choice.id in ids) if ledger else ()
    if ledger:
        yield from live_sections(ledger.model_copy(update={"choices": own}), prefix)
    if unlogged := len(ids) - len(own):
        text = f"It chose for {count(unlogged, 'session')} here, which the log in {folder} lacks."
        yield Section(f"The pool {name}", [Note(text, "warning")])
