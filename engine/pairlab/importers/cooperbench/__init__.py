"""The importer of CooperBench's logs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path

from pairlab.errors import InputError
from pairlab.importers.cooperbench.base_tree import find_origin, find_task_folder
from pairlab.importers.cooperbench.convert import Sources, convert
from pairlab.importers.cooperbench.pair import PairLog, find_pairs, read_pair
from pairlab.importers.cooperbench.verdict import UNKNOWN_RULES, rules_of, rules_of_run
from pairlab.importers.importer import Conversion, Importer, has_files
from pairlab.record import events as ev
from pairlab.vcs.store import Store


class CooperBenchImporter(Importer[PairLog]):
    harness = "CooperBench"
    marker = "a result.json"

    def __init__(self, dataset: Path | None) -> None:
        super().__init__(dataset)
        self._rules_by_run: dict[Path, str] = {}

    def check_dataset(self, dataset: Path) -> None:
        if not any(dataset.glob("*_task")) and not any(dataset.glob("dataset/*_task")):
            raise InputError(f"{dataset} holds no <repo>_task folder; give --dataset CooperBench's dataset/")

    def find(self, logs: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
        return find_pairs(logs, on_error)

    def read(self, path: Path) -> PairLog:
        return read_pair(path)

    def convert(self, log: PairLog, store: Store, earlier: ev.Started | None) -> Conversion:
        """The rules, base and specs that an earlier import knew are never lost."""
        rules = self._rules(log)
        if earlier and rules == UNKNOWN_RULES:
            rules = earlier.settings.terms.rules
        task_folder = find_task_folder(log, self.dataset)
        origin = find_origin(log, task_folder)
        base = earlier.settings.terms.base if earlier and has_files(earlier) else origin.add_to(store)
        seats = earlier.settings.seats if earlier else ()
        specs = {spec.feature: spec.text for seat in seats for spec in seat.specs}
        return Conversion(
            inputs=(log.digest(), rules, base or origin.advice(), task_folder is not None),
            events=lambda: convert(log, Sources(rules, origin, base, task_folder, specs), store),
            # Without the dataset, a notice can only say less about a missing repository.
            notices_are_news=task_folder is not None,
        )

    def _rules(self, pair: PairLog) -> str:
        run = pair.run_folder
        if run is None:
            return rules_of([pair.folder])
        if run not in self._rules_by_run:
            self._rules_by_run[run] = rules_of_run(run)
        return self._rules_by_run[run]
