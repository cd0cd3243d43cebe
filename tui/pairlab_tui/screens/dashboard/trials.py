"""The experiment's sessions: their table, the picked one's details, and the notices of errors."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text

from pairlab.experiments.progress import Progress, TrialProgress
from pairlab.launch.options import seat_name
from pairlab.text.clean import squeeze
from pairlab.text.wording import count, money
from pairlab_tui.drawing.blocks import Block, Lazy, Prose, Rule, keep_end
from pairlab_tui.listing_text import REPAIRED, STANDINGS
from pairlab_tui.screens.dashboard.conditions import labelled
from pairlab_tui.themes import seat_style
from pairlab_tui.widgets.menu import MenuRow
from pairlab_tui.widgets.table import Table, Widths, across, spare, styled

_ROOMY = 90
KINDS = ("running", "error", "failed", "passed", "waiting")

_LONGEST = 600


def kind_of(trial: TrialProgress) -> str:
    if trial.standing == "finished":
        return "passed" if trial.outcome == "pass" else "failed"
    return "running" if trial.standing == "judging" else trial.standing


def is_on_a_worker(trial: TrialProgress) -> bool:
    """A local trial has a session before it reports any progress."""
    is_heard_from = trial.steps > 0 or trial.standing == "judging"
    return kind_of(trial) == "running" and is_heard_from and not trial.has_session


def trial_words(trial: TrialProgress) -> tuple[str, str]:
    if is_on_a_worker(trial):
        return "● on a worker", "good"
    match trial.standing:
        case "running" if not trial.has_session:
            return "○ starting", "good"
        case "running" | "judging":
            return f"● {trial.standing}", "good"
        case "waiting":
            return "· to retry" if trial.reason else "· waiting", "muted"
        case "error":
            return STANDINGS["error"]
    return (
        REPAIRED if trial.repaired and trial.outcome == "pass" else STANDINGS[trial.outcome or "unfinished"]
    )


def feature_words(trial: TrialProgress) -> str:
    return "+".join(map(str, trial.features))


def _widths(width: int) -> Widths:
    widths = {"Outcome": 14, "Condition": 0, "Task": 0, "Repeat": 6, "Steps": 5, "Cost": 7}
    if width < _ROOMY:
        del widths["Repeat"]
    rest = spare(widths, width)
    return widths | {"Condition": rest * 45 // 100, "Task": rest - rest * 45 // 100}


@dataclass(frozen=True)
class _TrialRow:
    trial: TrialProgress
    is_scripted: bool
    is_priced: bool

    def draw(self, width: int) -> list[Text]:
        trial, widths = self.trial, _widths(width)
        features = f" {feature_words(trial)}{' swapped' * bool(trial.seating)}{' steered' * trial.steered}"
        task = keep_end(squeeze(trial.task), widths["Task"] - len(features))
        cost = money(trial.cost) if self.is_priced else "unknown"
        cells = {
            "Outcome": styled(*trial_words(trial)),
            "Condition": labelled(trial.condition, widths["Condition"], is_scripted=self.is_scripted),
            "Task": Text.assemble(task, (features, "muted")),
            "Repeat": styled(str(trial.repeat), "muted"),
            "Steps": styled(str(trial.steps or "")),
            "Cost": styled(cost if trial.steps else "", "" if trial.cost else "muted"),
        }
        return [across(cells, widths)]


class Trials(Table):
    """The cursor stays at the top until the user picks a session, and then it stays with that one."""

    def __init__(self, progress: Progress) -> None:
        super().__init__(id="trials")
        self.kind = ""
        self.words = ""
        self.is_pinned = False
        self._progress = progress
        self._listed: Sequence[TrialProgress] = ()

    @property
    def picked(self) -> TrialProgress | None:
        return self._listed[self.cursor] if self._listed else None

    def show_progress(self, progress: Progress) -> None:
        before, picked = self.cursor, self.picked if self.is_pinned else None
        self._progress = progress
        listed = self._listed = self._arrange(progress.trials)
        cursor = before if picked else 0
        if picked and not (before < len(listed) and listed[before].folder == picked.folder):
            cursor = next((at for at, trial in enumerate(listed) if trial.folder == picked.folder), before)
        scripted = {one.name for one in progress.conditions if one.scripted}

        def row(index: int) -> _TrialRow:
            is_scripted = listed[index].condition in scripted
            return _TrialRow(listed[index], is_scripted, is_scripted or not progress.unpriced)

        wanted = " ".join(filter(None, (self.kind, squeeze(self.words, 30))))
        self.placeholder = "No session matches." if wanted else "There are no sessions."
        title = f"Sessions: {wanted}" if wanted else "Sessions"
        self.offer(title, Lazy(len(listed), row), range(len(listed)), cursor)
        if self.cursor != before:
            self.go_to(self.cursor)

    def narrow(self, kind: str, words: str) -> None:
        self.kind, self.words, self.is_pinned = kind, words.strip(), False
        self.show_progress(self._progress)
        self.action_top()

    def next_kind(self) -> str:
        """The next outcome that some session has. After the last it is empty, which shows them all."""
        present = {kind_of(trial) for trial in self._progress.trials}
        later = KINDS[KINDS.index(self.kind) + 1 :] if self.kind else KINDS
        return next((kind for kind in later if kind in present), "")

    def note(self, room: int) -> Text:
        shown, total = len(self._listed), len(self._progress.trials)
        return styled(count(total, "session") if shown == total else f"{shown} of {total}", "muted")

    def footnote(self) -> Text:
        return styled(f"{self.cursor + 1}/{len(self._listed)}" if self._listed else "", "muted")

    def headings(self, width: int) -> Text:
        widths = _widths(width)
        return across({name: styled(name, "muted") for name in widths}, widths)

    def _arrange(self, trials: Sequence[TrialProgress]) -> list[TrialProgress]:
        if self.kind:
            trials = [trial for trial in trials if kind_of(trial) == self.kind]
        for word in self.words.lower().split():
            trials = [trial for trial in trials if word in _searched(trial)]
        return [
            *(trial for trial in trials if trial.standing in ("running", "judging")),
            *(trial for trial in trials if trial.standing == "error"),
            *(trial for trial in reversed(trials) if trial.standing == "finished"),
            *(trial for trial in trials if trial.standing == "waiting"),
        ]


def _searched(trial: TrialProgress) -> str:
    standing = trial_words(trial)[0] + " steered" * trial.steered
    return f"{trial.condition} {trial.task} {feature_words(trial)} {standing}".lower()


def why_not_open(trial: TrialProgress) -> str:
    """Empty if it can be opened."""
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
        MenuRow([], [trial_words(trial)], [(retried, "warn")] if retried else []),
        MenuRow([], [(squeeze(trial.condition), "strong"), (f" · repeat {trial.repeat}", "muted")]),
        MenuRow([], [(squeeze(trial.task), ""), (f" {feature_words(trial)}", "muted")]),
    ]
    for position, spec in enumerate(trial.seats):
        seat = seat_name(position)
        blocks.append(MenuRow([(f"{seat} ", seat_style(seat, "bold"))], [(squeeze(spec), seat_style(seat))]))
    if trial.supervisor:
        blocks.append(Prose(f"Supervised by {squeeze(trial.supervisor)}", "muted"))
    if trial.steered:
        blocks.append(Prose("An observer steered it, so it is in no rate.", "warn", "! "))
    if trial.reason:
        blocks.append(Prose(squeeze(trial.reason, _LONGEST), "warn", "! "))
    if trial.standing != "error" and (obstacle := why_not_open(trial)):
        blocks.append(Prose(obstacle, "muted"))
    return blocks


def notice_blocks(progress: Progress) -> list[Block]:
    """Errors, and features that are left out, are grouped by reason."""
    errors = Counter(trial.reason for trial in progress.trials if trial.standing == "error")
    steered = Counter(trial.condition for trial in progress.trials if trial.steered)
    left_out: dict[tuple[str, str], list[str]] = defaultdict(list)
    for one in progress.left_out:
        left_out[one.task, one.reason].append(str(one.feature))
    sections = {
        Rule("Harness errors", "in no rate", "warn.bold"): [
            f"{count(times, 'session')}: {reason}" for reason, times in errors.most_common()
        ],
        Rule("Steered", "in no rate", "warn.bold"): [
            f"{count(times, 'session')} of {condition}" for condition, times in steered.items()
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
