"""What a plan would get if it started now: its sandbox, and the most that it could cost."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Hashable
from functools import partial

from pairlab.errors import PairlabError
from pairlab.launch.choices import are_trusted, foresee_seats
from pairlab.launch.options import SessionPlan
from pairlab.launch.sandbox_choice import NoSandbox, choose_sandbox
from pairlab.tasks.model import Task
from pairlab.text.clean import clean_line, squeeze
from pairlab.text.events import money
from pairlab.text.wording import count
from pairlab.threads import in_thread
from pairlab_tui.screens.home.draft import RunDraft, command_line
from pairlab_tui.screens.home.form import LABEL_WIDTH
from pairlab_tui.widgets.menu import Panel, Pieces, Row

CHECKING: Pieces = [("checking…", "muted")]


class RunPreview(Panel, can_focus=False):
    """Both facts are slow to find, so each is found once, in the background."""

    def __init__(self) -> None:
        super().__init__(id="outlook")
        self._draft: RunDraft | None = None
        self._found: dict[Hashable, Pieces] = {}

    def consider(self, draft: RunDraft) -> None:
        if draft is not self._draft:
            self._draft = draft
            self._show()

    def forget(self) -> None:
        self._draft = None
        self._found.clear()

    def _show(self) -> None:
        if (draft := self._draft) is None:
            return
        task, trusted = draft.task, are_trusted(draft.seats)
        facts = {
            "Sandbox": self._fact((task.source, trusted), partial(foresee_sandbox, task, trusted=trusted))
        }
        if draft.features:
            plan = draft.plan()
            facts["Cost"] = self._fact((plan.seats, plan.max_cost), partial(foresee_cost, plan))
            facts["Command"] = [(clean_line(command_line(plan)), "code.name")]
        rows = [
            Row([(label.ljust(LABEL_WIDTH), "muted")], body, most_rows=4) for label, body in facts.items()
        ]
        self.fill("Before you start", rows)

    def _fact(self, key: Hashable, find: Callable[[], Awaitable[Pieces]]) -> Pieces:
        async def keep() -> None:
            self._found[key] = await find()
            self._show()

        if key not in self._found:
            self._found[key] = CHECKING
            self.run_worker(keep())
        return self._found[key]


async def foresee_sandbox(task: Task, *, trusted: bool) -> Pieces:
    try:
        kind = await choose_sandbox(None, task, None, trusted=trusted)
    except NoSandbox:
        return [("! none works here. ", "warn.bold"), ("You will be asked before anything runs.", "warn")]
    except (PairlabError, OSError) as error:
        return [(f"✗ {squeeze(str(error))}", "bad")]
    if kind == "none":
        return [("! none: not isolated. ", "warn.bold"), ("Commands can reach all of your files.", "warn")]
    network = "with the network" if task.network else "with no network"
    return [(f"✓ {kind}", "good"), (f"  isolated, {network}", "muted")]


async def foresee_cost(plan: SessionPlan) -> Pieces:
    try:
        seats = await in_thread(foresee_seats, plan)
    except (PairlabError, OSError) as error:
        return [(f"✗ {squeeze(str(error))}", "bad")]
    paid = [seat for seat in seats if not seat.scripted and seat.kind != "human"]
    if not paid:
        return [("free", "good"), ("  no seat is a model", "muted")]
    budgets = [seat.allowance.max_cost for seat in paid if seat.allowance.max_cost is not None]
    unpriced = [seat.name for seat in paid if seat.allowance.max_cost is None]
    if unpriced:
        whose = f"{'seat' if len(unpriced) == 1 else 'seats'} {', '.join(unpriced)}"
        rest = f". Up to {money(sum(budgets))} for the rest." if budgets else ""
        return [(f"! {whose}: no known price: only the step limit holds", "warn"), (rest, "muted")]
    each = f"  {money(budgets[0])} × {count(len(paid), 'model seat')}, plus each one's last reply"
    return [(f"up to {money(sum(budgets))}", "strong"), (each, "muted")]
