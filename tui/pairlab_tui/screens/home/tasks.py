"""The tab that browses tasks, their specs and their matrix of conflicts, and hands a pair to the form."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from pairlab.authoring.conflicts import PairMerge, local_reference_merges
from pairlab.config import Config
from pairlab.errors import PairlabError
from pairlab.launch.options import seat_name
from pairlab.record.settings import Spec
from pairlab.tasks.cooperbench.dataset import FETCH
from pairlab.tasks.find import TaskList, named_tasks
from pairlab.tasks.model import Task
from pairlab.text.clean import squeeze
from pairlab.text.wording import count
from pairlab.threads import in_thread
from pairlab_tui.drawing.blocks import Block, Prose
from pairlab_tui.drawing.markdown import spec_blocks
from pairlab_tui.screens.home.draft import RunDraft
from pairlab_tui.screens.home.tab import HomeTab, Memory
from pairlab_tui.task_text import MARKS, conflict_count, task_facts
from pairlab_tui.themes import seat_style
from pairlab_tui.widgets.bars import Banner, Hint
from pairlab_tui.widgets.menu import Menu, MenuRow, Panel

FIRST_ROW = 1
"""The block that holds the first feature's row."""

_TONES = {"conflict": "bad", "clean": "good", "identical": "warn"}

Merges = Sequence[PairMerge] | str
"""Every pair's merge, or words for why they are not known."""


def matrix_blocks(specs: Sequence[Spec], merges: Merges, cursor: tuple[int, int] | None) -> list[Block]:
    """`cursor` holds two features, which on the diagonal are the same one."""
    known = {} if isinstance(merges, str) else {frozenset(merge.features): merge for merge in merges}
    width = len(str(specs[-1].feature))

    def cell(row: int, column: int) -> tuple[str, str]:
        merge = known.get(frozenset((row, column)))
        mark = MARKS[merge.status] if merge else " " if row == column else "?"
        tone = _TONES[merge.status] if merge else "muted"
        if (row, column) == cursor:
            return f"[{mark}]".rjust(max(3, width + 1)), f"{tone}.chip"
        return f" {mark} ".rjust(max(3, width + 1)), tone

    def number(feature: int, is_lit: bool) -> tuple[str, str]:
        return f"{feature:>{max(2, width)}} ", "strong" if is_lit else "muted"

    row_at, column_at = cursor or (None, None)
    heads = [number(spec.feature, spec.feature == column_at) for spec in specs]
    blocks: list[Block] = [MenuRow([(" " * (max(2, width) + 1), ""), *heads], [])]
    for spec in specs:
        cells = [cell(spec.feature, other.feature) for other in specs]
        title = (squeeze(spec.title), "strong" if spec.feature in (row_at, column_at) else "")
        blocks.append(MenuRow([number(spec.feature, spec.feature == row_at), *cells, (" ", "")], [title]))
    blocks.append(Prose())
    if cursor:
        blocks += _pair(specs, cursor, known.get(frozenset(cursor)))
    if isinstance(merges, str):
        blocks.append(Prose(squeeze(merges, 600), "muted"))
    elif merges and not cursor:
        legend = [("x", "bad"), (" conflict  ", "muted"), (".", "good"), (" clean", "muted")]
        blocks.append(MenuRow([], [(f"{conflict_count(merges)}   ", ""), *legend]))
    return blocks


def _pair(specs: Sequence[Spec], cursor: tuple[int, int], merge: PairMerge | None) -> list[Block]:
    titles = {spec.feature: squeeze(spec.title) for spec in specs}
    blocks: list[Block] = []
    for position, feature in enumerate(dict.fromkeys(cursor)):
        seat = seat_name(position)
        lead = [(f" {seat} ", seat_style(seat, "chip")), (f" {feature:>2}  ", "muted")]
        blocks.append(MenuRow(lead, [(titles[feature], "")]))
    if cursor[0] == cursor[1]:
        blocks.append(Prose("One feature alone: no teammate and no merge.", "muted"))
    elif merge:
        words = {
            "conflict": f"✗ The reference solutions conflict in {squeeze(', '.join(merge.files), 400)}.",
            "clean": "✓ The reference solutions merge cleanly.",
            "identical": "✓ The reference solutions are the same.",
        }
        blocks.append(Prose(words[merge.status], _TONES[merge.status]))
    return blocks


class TasksTab(HomeTab):
    NAME, TITLE = "tasks", "Tasks"
    KEYS = ("home_into", "home_out", "home_spec", "home_copy")

    def __init__(self, memory: Memory, config: Config) -> None:
        super().__init__(memory, config)
        self._about = Panel(id="task-about")
        self._catalog: TaskList | None = None
        self._specs: list[Spec] = []
        self._merges: dict[str, Merges] = {}
        self._row, self._column = 0, 1
        self._is_reading = self._reads_all = False
        """Whether specs are shown, and whether those are all of the task's or the pair's."""
        self._wants_merges = asyncio.Event()

    def compose(self) -> ComposeResult:
        with Horizontal():
            with Vertical(classes="main"):
                yield from (self.main, self._about)
            with Vertical(classes="side"):
                yield from (self.prompt, self.side)

    def on_mount(self) -> None:
        self.run_worker(self._keep_merging())

    @property
    def selected(self) -> Task | None:
        return self._catalog.tasks[self.main.cursor] if self._catalog and self._catalog.tasks else None

    def hints(self) -> list[Hint]:
        if self._is_reading:
            enter = "pick a pair" if self._reads_all else "set up this run"
            return [Hint("details", enter), Hint("back", "back")]
        if self.is_aside:
            return [Hint("details", "set up this run"), Hint("home_spec", "read specs"), Hint("back", "back")]
        return [
            Hint("details", "pick a pair"),
            Hint("home_spec", "read specs"),
            Hint("home_copy", "copy name"),
        ]

    def draw(self) -> None:
        if not self.display:
            return
        if self._catalog is None:
            self._list(named_tasks())
        if (task := self.selected) is None:
            return
        facts = task_facts(task)
        # The panel is short, so what could stop a run comes first.
        labels = sorted(facts, key=lambda label: label not in ("About", "Missing", "Network"))
        rows = [MenuRow([(f"{label:<10}", "muted")], [(squeeze(facts[label]), "")]) for label in labels]
        self._about.fill(squeeze(task.name), [replace(rows[0], most_rows=2), *rows[1:]])
        try:
            self._specs = [feature.spec() for feature in task.features.values()]
        except PairlabError as error:
            self._specs = []
            self.side.offer("Pairs", [Prose(squeeze(str(error), 600), "bad")], [], 0)
            return
        self._draw_side(task)

    def moved(self) -> None:
        if not self.is_aside:
            self.memory.browsed = self.selected.source if self.selected else None
            self._row, self._column, self.side.viewport.held = 0, 1, None
        elif not self._is_reading:
            self._row = self.side.cursor

    def on_menu_clicked(self, click: Menu.Clicked) -> None:
        if click.cursor is None:
            return
        self.is_aside, self._is_reading = click.menu is self.side, False
        click.menu.go_to(click.cursor)
        self.moved()
        self.draw()
        if click.is_double:
            self.action_enter()
        self.sync_view()

    def action_enter(self) -> None:
        if not (self.selected and self._specs):
            return
        if not self.is_aside or self._is_reading_all:
            self.is_aside, self._is_reading = True, False
            return
        try:
            source, draft = self.selected.source, self.memory.draft
            draft = draft.with_task(source) if draft else RunDraft.of(source)
        except PairlabError as error:
            self.say(Banner.failure(error))
            return
        self._is_reading = False
        self.memory.draft = replace(draft, features=tuple(dict.fromkeys(self._pair)))
        self.memory.form_row = "start"
        self.turn_to("new")

    def action_into(self) -> None:
        if not self.is_aside:
            self.action_enter()
        elif not self._is_reading:
            self._column += 1

    def action_out(self) -> None:
        if self._column and self.is_aside and not self._is_reading:
            self._column -= 1
        else:
            self.action_back()

    def action_back(self) -> None:
        self.is_aside = self._is_reading and not self._is_reading_all
        self._is_reading, self.side.viewport.held = False, None

    def action_spec(self) -> None:
        if self._is_reading:
            self.action_back()
        elif self._specs:
            self._is_reading, self._reads_all, self.is_aside = True, not self.is_aside, True
            self.side.viewport.held = (0, 0)

    def action_copy(self) -> None:
        if self.selected:
            self.copy(self.selected.source)

    @property
    def _is_reading_all(self) -> bool:
        return self._is_reading and self._reads_all

    @property
    def _pair(self) -> tuple[int, int]:
        return self._specs[self._row].feature, self._specs[self._column].feature

    def _list(self, catalog: TaskList) -> None:
        self._catalog = catalog
        blocks: list[Block] = [
            MenuRow([], [(squeeze(task.source), "strong")], [(_size(task), "muted")])
            for task in catalog.tasks
        ]
        blocks += [Prose(squeeze(problem, 600), "bad", lead="✗ ") for problem in catalog.problems.values()]
        if not any(task.registered for task in catalog.tasks):
            blocks += [Prose(), Prose(f"Add CooperBench's tasks with `{FETCH}`.", "muted", has_code=True)]
        sources = [task.source for task in catalog.tasks]
        cursor = sources.index(self.memory.browsed) if self.memory.browsed in sources else 0
        self.main.offer(count(len(sources), "task"), blocks, range(len(sources)), cursor)
        self.main.go_to(cursor)

    def _draw_side(self, task: Task) -> None:
        last = len(self._specs) - 1
        self._row, self._column = min(self._row, last), min(self._column, last)
        self.side.shows_cursor = self.is_aside
        if self._is_reading:
            specs = [spec for spec in self._specs if self._reads_all or spec.feature in self._pair]
            self.side.offer("Specs", spec_blocks(specs, "strong"), [], 0)
            return
        if task.source not in self._merges:
            self._wants_merges.set()
        merges = self._merges.get(task.source, "Merging the reference solutions…")
        blocks = matrix_blocks(self._specs, merges, self._pair if self.is_aside else None)
        self.side.offer("Pairs", blocks, range(FIRST_ROW, FIRST_ROW + last + 1), self._row)

    async def _keep_merging(self) -> None:
        """One task at a time, so that a held key skips the tasks that it passes over."""
        while await self._wants_merges.wait():
            self._wants_merges.clear()
            if (task := self.selected) and task.source not in self._merges:
                self._merges[task.source] = await in_thread(_merges_of, task)
                self.draw()


def _size(task: Task) -> str:
    return f"{squeeze(task.language, 12)} · {count(len(task.features), 'feature')}"


def _merges_of(task: Task) -> Merges:
    """Browsing never uses the network."""
    try:
        merges = local_reference_merges(task)
    except (PairlabError, OSError) as error:
        return f"The conflicts are not known: {error}"
    if merges is None:
        return f"Its repository is not here yet. To fetch it, run: pairlab tasks conflicts {task.source}"
    return merges
