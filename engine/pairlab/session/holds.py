"""Holds an action until an observer or the supervisor decides, and shows what an edit would do.

An action is still held after a resume, except an outside agent's, whose process has gone.
"""

from __future__ import annotations

import asyncio
import contextlib
from collections import defaultdict

from pairlab.errors import PairlabError
from pairlab.record import events as ev
from pairlab.record.settings import ActionKind
from pairlab.record.state import Activity, State
from pairlab.session.breaks import Breaks
from pairlab.session.journal import Journal
from pairlab.session.seat_context import SeatContext
from pairlab.session.tool import Done, denial
from pairlab.session.tools.text_edits import content_after, tree_with_file
from pairlab.session.tracker import Tracker
from pairlab.threads import in_thread

# With the names of outside agents' own tools. Any other tool could do anything, so it counts as a command.
_READING = {"view", "wait", "partner_diff", "grep", "glob", "read", "search", "think", "todowrite"}
_EDITING = {"edit", "write", "delete", "move", "notebookedit"}


def kind_of_action(state: State, tool: str) -> ActionKind | None:
    """None for one that only reads, and is never held."""
    guides = state.terms.guides if state.terms else ()
    of_protocols = (schema["function"] for guide in guides for schema in guide.tools)
    if tool == "send_message" or any(isinstance(one, dict) and one["name"] == tool for one in of_protocols):
        return "messages"
    if (name := tool.lower()) == "submit":
        return "submit"
    return None if name in _READING else "edits" if name in _EDITING else "commands"


class Holds:
    def __init__(self, journal: Journal, tracker: Tracker, breaks: Breaks) -> None:
        self._journal = journal
        self._tracker = tracker
        self._breaks = breaks
        # An outside agent can ask for several calls at once, and a decision names only the seat.
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def clear(self, context: SeatContext, action: int, patch: str | None) -> Done | None:
        """The log says whether it was held or denied, so no resume or fork can get round that."""
        journal = self._journal
        if self._activity(action).event.tool == "submit" and not self._breaks.has_broken_on(action):
            was_paused = journal.state.paused
            self._breaks.pause("submit", action, f"{context.name} is about to submit.")
            if not was_paused:
                await context.pass_time(0)
        async with self._turns[context.name]:
            while self._must_wait(action):
                await self._hold(context, action, patch)
        activity = self._activity(action)
        if activity.decision and activity.is_denied:
            return denial(activity.decision)
        return Done(activity.result.output, ok=False) if activity.result else None

    def _must_wait(self, action: int) -> bool:
        state, activity = self._journal.state, self._activity(action)
        if activity.decision or activity.result:
            return False
        is_of_a_held_kind = kind_of_action(state, activity.event.tool) in state.approve
        return activity.is_pending or (is_of_a_held_kind and not state.seats[activity.event.seat].is_exempt)

    async def _hold(self, context: SeatContext, action: int, patch: str | None) -> None:
        """Return at a decision, or when a partner's work may have changed what the edit would do."""
        journal, forecast, own = self._journal, self._journal.state.forecast, context.state.tree
        tree = await in_thread(_preview, context, self._activity(action).event, patch)
        merge = await self._tracker.foresee(context.name, tree) if tree else None
        known = self._activity(action).held
        clashes = merge and merge.clashes
        is_news = not known or known.tree != tree or (known.merge and known.merge.clashes) != clashes
        if is_news and self._must_wait(action):
            journal.log(ev.Held(seat=context.name, action=action, tree=tree, merge=merge))

        def is_stale() -> bool:
            return bool(tree and journal.state.forecast is not forecast) or context.state.tree != own

        await journal.until(lambda: not self._must_wait(action) or is_stale())

    def _activity(self, action: int) -> Activity:
        activity = self._journal.state.activity(action)
        assert activity
        return activity


def _preview(context: SeatContext, action: ev.Acted, patch: str | None) -> str | None:
    """The seat's tree if the action ran, or None unless it is an edit that fits. No workspace is touched."""
    store, tree = context.store, context.state.tree
    # The preview is stored, so it must hold no key.
    hide = context.journal.mask.hide
    with contextlib.suppress(PairlabError, OSError):
        if patch:
            return store.apply(tree, hide(patch).encode(errors="replace"))
        if action.tool in ("edit", "write"):
            args = action.plain_args
            path = context.files.resolve(str(args.get("path")))
            return tree_with_file(store, tree, path, content_after(store.read(tree, path) or b"", hide(args)))
    return None
