"""Says what an estimated game rests on, and which runs it still needs."""

from __future__ import annotations

from collections.abc import Iterator

from pairlab.analysis.delegation.analysis import Analysis
from pairlab.analysis.delegation.menu import label_of
from pairlab.analysis.delegation.payoff_maps import MOST_ROWS
from pairlab.analysis.delegation.selection import ENOUGH_SESSIONS, FEWEST_CLUSTERS, Selection
from pairlab.analysis.report.document import Block, Note, Table
from pairlab.analysis.report.wording import UNKNOWN
from pairlab.record.wording import count, listed

FEW_TASKS = 10


def evidence_blocks(analysis: Analysis, selection: Selection) -> Iterator[Block]:
    if analysis.game:
        work = "pair" if len(selection.menu.players) == 2 else "set"
        seats = "The seats were swapped, so each player held each feature." * selection.is_swapped
        yield Note(
            f"Payoffs are means of {count(len(selection.observations), 'session')} under the"
            f" {selection.factorial.rules} rules, on the {count(len(selection.pairs), work)} of features from"
            f" {count(selection.tasks, 'task')} that every profile has. {seats}"
        )
        yield _resampling(selection, work)
        if not selection.is_swapped and len(selection.menu.profiles) > 1:
            text = "The seats were not swapped, so a player is confounded with its features. Add swap = true."
            yield Note(text, "warning")
    left_out = {
        count(selection.errors, "harness error"): selection.errors,
        f"{count(selection.unjudged, 'session')} with no verdict to use": selection.unjudged,
        f"{count(selection.dropped_pairs, 'set')} of features that a cell lacks": selection.dropped_pairs,
    }
    if any(left_out.values()):
        yield Note(f"Left out: {listed(text for text, number in left_out.items() if number)}.", "warning")
    if selection.needs and len(selection.factorial.menu.profiles) > 1:
        yield from _needs(selection)


def _resampling(selection: Selection, work: str) -> Note:
    if selection.unit == "task":
        rough = f" With fewer than {FEW_TASKS} tasks they run narrow." * (selection.tasks < FEW_TASKS)
        text = f"Intervals are 95% and approximate, from resampling whole tasks.{rough}"
        return Note(text, "warning" if rough else "plain")
    texts = {
        "pair": f"With fewer than {FEWEST_CLUSTERS} tasks, intervals and halves come from resampling {work}s"
        " of features. They are approximate, and hold for these tasks alone.",
        "run": f"With fewer than {FEWEST_CLUSTERS} {work}s of features, intervals and halves come from"
        " resampling their repeats. They are approximate, and hold for these features alone.",
        None: f"With fewer than {FEWEST_CLUSTERS} runs of each profile, there are no intervals.",
    }
    return Note(texts[selection.unit], "warning")


def _needs(selection: Selection) -> Iterator[Block]:
    needs = sorted(selection.needs, key=lambda need: -need.more)
    rows = [
        [
            label_of(need.profile),
            listed((f"{task} {','.join(map(str, features))}" for task, features in need.lacks), 3) or UNKNOWN,
            *(f"{number:,}" for number in (need.judged, need.planned, need.more)),
        ]
        for need in needs[:MOST_ROWS]
    ]
    total = count(sum(need.more for need in needs), "session")
    caption = f"Runs still needed: {total}, to fill the gaps and give each profile {ENOUGH_SESSIONS}."
    caption += f" These are the first {MOST_ROWS} profiles." * (len(needs) > MOST_ROWS)
    table = [[" + ".join(selection.menu.players), "Lacks", "Judged", "Planned", "Needed"], *rows]
    if not (has_gaps := any(need.lacks for need in needs)):
        table = [[name, *figures] for name, _, *figures in table]
    yield Table(table[0], table[1:], caption, text_columns=1 + has_gaps)
    steps = {
        "add the teams that are not planned to its file": any(not need.planned for need in needs),
        "raise repeats, or better add tasks": any(
            0 < need.planned < need.judged + need.more for need in needs
        ),
    }
    first = listed(step for step, holds in steps.items() if holds)
    start = f"For those, {first}, and run" if first else "For those, run"
    yield Note(f"{start} the experiment again into the same folder. Only what is new runs.")
