"""What the watch screen asks before it stops a run, or leaves one."""

from __future__ import annotations

from pairlab_tui.screens.question import Choice, Question

_STOP = Choice("s", "Stop and judge now", "Every seat ends, and you stay for the verdict.", "stop")
_ABANDON = Choice("l", "Leave it unfinished", "The run is interrupted. Its record so far is kept.", "abandon")
_DETACH = Choice("d", "Detach", "The run goes on without you.", "abandon")
_CANCEL = Choice("c", "Cancel", "Keep watching.", None)


def stop_question() -> Question:
    return Question("Stop the run?", [_STOP, _CANCEL])


def leave_question(*, hosted: bool, can_stop: bool) -> Question:
    stop = [_STOP] if can_stop else []
    choices = [*stop, _ABANDON] if hosted else [_DETACH, *stop]
    return Question("The session is still running", [*choices, _CANCEL])
