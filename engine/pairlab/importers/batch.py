"""Imports every session under a folder of logs, going on past those that cannot be read."""

from __future__ import annotations

import contextlib
import hashlib
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from pairlab.errors import InputError, PairlabError
from pairlab.files import typed_path
from pairlab.importers.cooperbench.base_tree import find_origin, find_task_folder
from pairlab.importers.cooperbench.convert import Sources, convert
from pairlab.importers.cooperbench.pair import PairLog, find_pairs, read_pair
from pairlab.importers.cooperbench.verdict import UNKNOWN_RULES, rules_of, rules_of_run
from pairlab.importers.import_folder import ImportFolder, open_shelf
from pairlab.record import events as ev
from pairlab.record.log import open_store, read_events
from pairlab.record.notes import Notebook
from pairlab.record.verdict import Outcome

_Identity = tuple[str, str | None, int]

Status = Literal["imported", "upgraded", "unchanged", "skipped"]

_WORTH_KEEPING = (ev.Stepped, ev.Sent, ev.Patched, ev.Judged)


def move_notes(folder: Path, earlier: Sequence[ev.Event], events: Sequence[ev.Event]) -> None:
    """A note on an event that is gone moves to the one before it."""
    now = _by_identity(events)
    seqs, latest = {}, 1
    for identity, seq in _by_identity(earlier).items():
        seqs[seq] = latest = now.get(identity, latest)
    notebook = Notebook(folder)
    # A notes file that cannot be read is left as it is, and replay says what is wrong with it.
    with contextlib.suppress(InputError):
        if any(seqs.get(note.event, note.event) != note.event for note in notebook.read()):
            notebook.move(seqs)


def _by_identity(events: Sequence[ev.Event]) -> dict[_Identity, int]:
    """Seat A's third step is its third step in every import."""
    counts: Counter[tuple[str, str | None]] = Counter()
    seqs: dict[_Identity, int] = {}
    for event in events:
        key = (event.kind, getattr(event, "seat", None))
        counts[key] += 1
        seqs[*key, counts[key]] = event.seq
    return seqs


@dataclass(frozen=True)
class ImportResult:
    """What became of one folder of the logs."""

    log: Path
    status: Status
    session: Path | None = None
    started: ev.Started | None = None
    outcome: Outcome | None = None
    reason: str | None = None
    """Why it was skipped."""


def import_logs(
    logs: Path, out: Path, *, dataset: Path | None = None, tell: Callable[[str], None] = lambda _: None
) -> Iterator[ImportResult]:
    logs, out = typed_path(logs).resolve(), typed_path(out).resolve()
    dataset = typed_path(dataset).resolve() if dataset else None
    if not logs.is_dir():
        cause = "is not a folder" if logs.exists() else "does not exist"
        raise InputError(f"{logs} {cause}; name CooperBench's logs/, or any folder in it")
    if out.is_relative_to(logs):
        raise InputError(f"{out} is inside the logs, which are never written to; give --out another folder")
    if dataset and not any(dataset.glob("*_task")) and not any(dataset.glob("dataset/*_task")):
        raise InputError(f"{dataset} holds no <repo>_task folder; give --dataset CooperBench's dataset/")
    closed: list[OSError] = []
    folders = list(find_pairs(logs, closed.append))
    if not folders and not closed:
        raise InputError(f"{logs} holds no CooperBench session; name a folder with a result.json under it")
    for error in closed:
        yield ImportResult(Path(error.filename), "skipped", reason=f"it cannot be read: {error.strerror}")
    with open_shelf(out, tell) as shelf:
        importer = _Importer(shelf, dataset)
        for folder in folders:
            try:
                handled = importer.take(read_pair(folder))
            except PairlabError as error:
                handled = ImportResult(folder, "skipped", reason=str(error))
            except (OSError, ValueError, RecursionError) as error:
                handled = ImportResult(folder, "skipped", reason=f"{type(error).__name__}: {error}")
            yield handled


class _Importer:
    def __init__(self, shelf: ImportFolder, dataset: Path | None) -> None:
        self._shelf, self._dataset = shelf, dataset
        self._rules_by_run: dict[Path, str] = {}

    def take(self, pair: PairLog) -> ImportResult:
        """Import a pair, or improve on its earlier import. What that one knew is never lost."""
        folder = self._shelf.find(pair)
        earlier = read_events(folder) if folder else []
        started = _start_of(earlier)
        settings = started.settings if started else None
        had_base = bool(started and started.imported and started.imported.files != "none")
        specs = (
            {spec.feature: spec.text for seat in settings.seats for spec in seat.specs} if settings else {}
        )

        rules = self._rules(pair)
        if settings and rules == UNKNOWN_RULES:
            rules = settings.terms.rules
        task_folder = find_task_folder(pair, self._dataset)
        origin = find_origin(pair, task_folder)
        store = self._shelf.new_draft()
        base = settings.terms.base if settings and had_base else origin.add_to(store)
        inputs = (version("pairlab"), pair.digest(), rules, base or origin.advice(), task_folder is not None)
        digest = hashlib.sha256(ascii(inputs).encode()).hexdigest()[:16]
        if started and started.imported and started.imported.digest == digest:
            return _handled(pair, "unchanged", folder, earlier)

        if folder and had_base:
            shutil.copytree(open_store(folder).folder, store.folder, dirs_exist_ok=True)
        events = convert(pair, Sources(rules, origin, base, task_folder, digest, specs), store)
        if folder is None:
            return _handled(pair, "imported", self._shelf.publish(pair, events), events)
        if not _improves(events, earlier, has_dataset=task_folder is not None):
            return _handled(pair, "unchanged", folder, earlier)
        self._shelf.publish(pair, events)
        move_notes(folder, earlier, events)
        return _handled(pair, "upgraded", folder, events)

    def _rules(self, pair: PairLog) -> str:
        run = pair.run_folder
        if run is None:
            return rules_of([pair.folder])
        if run not in self._rules_by_run:
            self._rules_by_run[run] = rules_of_run(run)
        return self._rules_by_run[run]


def _start_of(events: list[ev.Event]) -> ev.Started | None:
    return events[0] if events and isinstance(events[0], ev.Started) else None


def _improves(events: list[ev.Event], earlier: list[ev.Event], *, has_dataset: bool) -> bool:
    """Whether there is news, and not merely another copy of the log from which some files are gone."""

    def count(log: list[ev.Event], kind: type) -> int:
        return sum(isinstance(event, kind) for event in log)

    def substance(log: list[ev.Event]) -> list[object]:
        # Without the dataset, a notice can only say less about a missing repository.
        return [event.model_dump() for event in log[1:] if has_dataset or not isinstance(event, ev.Notice)]

    loses = any(count(events, kind) < count(earlier, kind) for kind in _WORTH_KEEPING)
    return not loses and substance(events) != substance(earlier)


def _handled(pair: PairLog, status: Status, folder: Path | None, events: list[ev.Event]) -> ImportResult:
    verdicts = [event.verdict for event in events if isinstance(event, ev.Judged)]
    return ImportResult(
        pair.folder, status, folder, _start_of(events), verdicts[-1].outcome if verdicts else "unfinished"
    )
