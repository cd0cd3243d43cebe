"""Has a repairer finish the merge of work that no running session holds, in a session of its own."""

from __future__ import annotations

import contextlib
import secrets
import shlex
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from pairlab.config import repairs_folder, sessions_folder
from pairlab.errors import HarnessError
from pairlab.judge.file_roles import FileRoles
from pairlab.judge.repair import Conflict
from pairlab.judge.scoring import Submission
from pairlab.launch.host import Hosted, host
from pairlab.launch.options import SessionOptions, SessionPlan
from pairlab.launch.seating import parse_repairer, prepare_repairer
from pairlab.launch.start import create_session
from pairlab.record import events as ev
from pairlab.record.consent import write_consent
from pairlab.record.rules import Rules
from pairlab.record.settings import SeatSettings
from pairlab.record.state import State
from pairlab.record.verdict import Rescue
from pairlab.seats.spec import SeatParser, SeatSpec, Warn, digest
from pairlab.session.journal import Journal
from pairlab.session.repairer import talk_in
from pairlab.session.tracker import Tracker
from pairlab.tasks.model import Task
from pairlab.threads import in_thread

Attend = Callable[[Hosted], Awaitable[object]]
"""Shows the session. If it returns before the repairer has ended, the session is interrupted."""


@dataclass(frozen=True, kw_only=True)
class ConflictedWork:
    task: Task
    submissions: Mapping[str, Submission]
    roles: FileRoles
    rules: Rules
    sandbox: str
    image: str | None
    state: State | None
    """Of the session that it came from, if it came from one."""


@dataclass(frozen=True)
class Repairer:
    options: SessionOptions
    spec: SeatSpec
    settings: SeatSettings
    attend: Attend = Hosted.finished

    @classmethod
    def load(cls, options: SessionOptions, warn: Warn, attend: Attend = Hosted.finished) -> Repairer | None:
        """Checks the SPEC and its keys. This blocks while litellm loads."""
        spec = parse_repairer(options, SeatParser())
        return cls(options, spec, prepare_repairer(spec, options, warn), attend) if spec else None

    @property
    def digest(self) -> str:
        """Changes with its script, its prompts or its limits."""
        return digest(ascii((self.spec.behaviour(), self.settings.allowance, self.options.repair_minutes)))

    async def repair(self, work: ConflictedWork, tell: Warn, conflict: Conflict) -> Rescue:
        folder = await create_session(self._plan(work), lambda _: None)
        if work.state and (people := [name for name, seat in work.state.seats.items() if seat.is_a_persons]):
            # Their chat and code are copied here, where their own answer on publishing would not be seen.
            write_consent(folder, dict.fromkeys(people, False))
        with contextlib.closing(Journal(folder)) as journal:
            # It is no attempt at the task, so it stays out of the library, and is not `last`.
            (sessions_folder() / journal.state.origin.id).unlink(missing_ok=True)
            await _lay_out(journal, work, conflict)
        tell(f"The repairer works in a session of its own: pairlab replay {shlex.quote(str(folder))}")
        async with host(folder) as hosted:
            await self.attend(hosted)
            if hosted.state.repairer and hosted.state.repairer.end:
                await hosted.finished()
        verdict, seat = hosted.state.verdict, hosted.state.repairer
        if verdict is None or seat is None or verdict.outcome == "error":
            raise HarnessError((verdict and verdict.reason) or "the repair was left unfinished")
        rescue = verdict.rescues[-1]
        if rescue.tree:
            await in_thread(conflict.environment.store.add_trees, hosted.runner.store, [rescue.tree])
        return rescue.model_copy(update={"passed": False, "cost": seat.cost, "session": folder.name})

    def _plan(self, work: ConflictedWork) -> SessionPlan:
        """Empty scripts stand in for the team, whose work is laid out for them."""
        shares = [given.features for given in work.submissions.values()]
        stand_in = SeatSpec(kind="script", text="script:stand-in", label="stand-in", is_trusted=True)
        options = self.options.options() | {"rules": work.rules.name, "repair": self.options.repairer}
        if work.state and (settings := work.state.origin.settings).repository:
            options |= {
                "repository": settings.repository,
                "goals": [goal for _, goal in sorted(settings.goals.items())],
                "command_timeout": settings.terms.command_timeout,
            }
        prefix = repair_prefix(work.state.origin.id) if work.state else ""
        return SessionPlan(
            **options,
            repairer_seat=self.spec,
            task=work.task.source,
            seats=[stand_in] * len(shares),
            features=[feature for share in shares for feature in share],
            shares=list(map(len, shares)),
            sandbox=work.sandbox,
            image=work.image,
            out=repairs_folder() / f"{prefix}{secrets.token_hex(6)}",
        )


def repair_prefix(session_id: str) -> str:
    """How the folders of a session's repairs begin, so that even one that no verdict names can be deleted."""
    return f"{digest(session_id)[:12]}-"


async def _lay_out(journal: Journal, work: ConflictedWork, conflict: Conflict) -> None:
    """Log the team's chat and work, and that it has ended."""
    settings, everyone = journal.settings, journal.everyone
    trees = [conflict.base, *conflict.trees.values()]
    await in_thread(journal.store.add_trees, conflict.environment.store, trees)
    for seat in settings.seats:
        journal.log(ev.Briefed(seat=seat.name, brief=settings.brief(seat), audience=(seat.name,)))
    journal.log(ev.Began(audience=everyone))
    if conflict.base != settings.terms.base:
        journal.log(ev.BaseMoved(tree=conflict.base, audience=everyone))
    if work.state:
        _copy_talk(work.state, journal)
    tracker = Tracker(journal, work.roles)
    for name, tree in conflict.trees.items():
        await tracker.record(name, tree, None)
        journal.log(ev.StatusChanged(seat=name, status="ended", end="submitted", audience=everyone))


def _copy_talk(state: State, journal: Journal) -> None:
    for event in talk_in(state):
        copy = journal.log(event.model_copy(update={"action": None}))
        message = state.message(event.seq)
        for name, receipt in message.receipts.items() if message else ():
            if receipt.status == "read":
                journal.log(ev.Read(seat=name, message=copy.seq, audience=copy.audience))
