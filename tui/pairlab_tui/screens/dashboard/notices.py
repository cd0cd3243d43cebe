"""The dashboard's prose: the picked session, and whatever went wrong or was left out."""

from __future__ import annotations

from collections import Counter, defaultdict

from pairlab.experiments.progress import Progress, TrialProgress
from pairlab.launch.options import seat_name
from pairlab.text.clean import squeeze
from pairlab.text.wording import count
from pairlab_tui.drawing.blocks import Block, Prose, Rule
from pairlab_tui.screens.dashboard.trials import feature_words, is_on_a_worker, kind_of, standing_words
from pairlab_tui.themes import seat_style
from pairlab_tui.widgets.menu import Row

_LONGEST = 600


def why_not_open(trial: TrialProgress) -> str:
    """Nothing, if it can be opened."""
    if trial.has_session:
        return ""
    if is_on_a_worker(trial):
        return "This session runs on a worker. It can be replayed here once it ends."
    if kind_of(trial) == "running":
        return "This session is starting. On a worker, it can be replayed here once it ends."
    if trial.standing == "error":
        return f"This session left no record: {squeeze(trial.reason, _LONGEST)}"
    return "This session has not begun."


def trial_blocks(trial: TrialProgress | None) -> list[Block]:
    if trial is None:
        return []
    retried = f"{count(trial.retried, 'attempt')} set aside" if trial.retried else ""
    blocks: list[Block] = [
        Row([], [standing_words(trial)], [(retried, "warn")] if retried else []),
        Row([], [(squeeze(trial.condition), "strong"), (f" · repeat {trial.repeat}", "muted")]),
        Row([], [(squeeze(trial.task), ""), (f" {feature_words(trial)}", "muted")]),
    ]
    for position, spec in enumerate(trial.seats):
        seat = seat_name(position)
        blocks.append(Row([(f"{seat} ", seat_style(seat, "bold"))], [(squeeze(spec), seat_style(seat))]))
    if trial.reason:
        blocks.append(Prose(squeeze(trial.reason, _LONGEST), "warn", "! "))
    if trial.standing != "error" and (obstacle := why_not_open(trial)):
        blocks.append(Prose(obstacle, "muted"))
    return blocks


def notice_blocks(progress: Progress) -> list[Block]:
    """Errors and features that share a reason share a line."""
    errors = Counter(trial.reason for trial in progress.trials if trial.standing == "error")
    left_out: dict[tuple[str, str], list[str]] = defaultdict(list)
    for one in progress.left_out:
        left_out[one.task, one.reason].append(str(one.feature))
    sections = {
        Rule("Harness errors", "in no rate", "warn.bold"): [
            f"{count(times, 'session')}: {reason}" for reason, times in errors.most_common()
        ],
        Rule("Left out", "the reference fails here", "warn.bold"): [
            f"{task} feature {', '.join(features)}: {reason}" for (task, reason), features in left_out.items()
        ],
        Rule("Notes", "newest first"): list(reversed(progress.notes)),
    }
    blocks: list[Block] = []
    for heading, lines in sections.items():
        if lines:
            blocks += [heading, *(Prose(squeeze(line, _LONGEST), lead="· ") for line in lines), Prose()]
    return blocks[:-1]
