"""Describes a task and which of its pairs conflict, for `pairlab tasks` and the home screen."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from pairlab.authoring.conflicts import PairMerge
from pairlab.tasks.model import Task, missing_here
from pairlab.text.clean import clean_line, squeeze
from pairlab.text.wording import count

MARKS = {"conflict": "x", "clean": ".", "identical": "="}


def task_facts(task: Task) -> dict[str, str]:
    missing = missing_here(task)
    facts = {
        "About": task.description,
        "Language": task.language,
        "Dataset": f"CooperBench at {task.revision[:12]}" if task.revision else "",
        "Image": task.image or "",
        "Made for": str(task.needs),
        "Missing": f"{' and '.join(missing)}, so it runs here only in Docker" if missing else "",
        "Network": "for its seats and tests" if task.network else "for its hidden tests" * task.tests_network,
        "Tests": task.visible_test_command or "",
    }
    return {label: value for label, value in facts.items() if value}


def conflict_count(merges: Sequence[PairMerge]) -> str:
    conflicting = sum(merge.status == "conflict" for merge in merges)
    return f"{conflicting} of {count(len(merges), 'pair')} {'conflicts' if conflicting == 1 else 'conflict'}"


def conflict_lines(task: Task, merges: Sequence[PairMerge]) -> list[str]:
    """The matrix with each feature's title, then the files that conflict."""
    if not merges:
        return [f"{clean_line(task.name)} has one feature, and so no pair."]
    marks = {frozenset(merge.features): MARKS[merge.status] for merge in merges}
    width = len(str(max(task.features))) + 1
    lines = [" " * width + "".join(f"{column:>{width}}" for column in task.features)]
    for row, feature in task.features.items():
        cells = "".join(f"{marks.get(frozenset((row, column)), ''):>{width}}" for column in task.features)
        lines.append(f"{row:>{width}}{cells}  {squeeze(feature.spec().title, 60)}")
    legend = "x conflict  . clean" + "  = identical" * ("=" in marks.values())
    files = Counter(path for merge in merges for path in merge.files)
    places = [f"{times:>4} in {clean_line(path)}" for path, times in files.most_common()]
    return [*lines, "", legend, conflict_count(merges), *places]
