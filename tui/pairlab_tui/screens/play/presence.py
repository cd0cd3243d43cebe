"""Whether the person is looking, and the bell and title that call them back when they are not."""

from __future__ import annotations

import asyncio
import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any

from textual.app import App

from pairlab.text.wording import count
from pairlab_tui.screens.play.seat_client import SeatClient
from pairlab_tui.textual_internals import write_to_terminal

WARNINGS = (300, 60, 15)
"""The seconds left at which the person is warned."""

_KEEP_TITLE, _RESTORE_TITLE = "\x1b[22;2t", "\x1b[23;2t"


class Presence:
    def __init__(self, client: SeatClient) -> None:
        self.is_suspended = False
        self._client = client
        self._title = ""
        self._told_of = 0
        self._warned_at: int | None = None
        self._has_told_of_end = False

    @property
    def is_away(self) -> bool:
        return self.is_suspended or not self._app.app_focus

    @contextlib.contextmanager
    def elsewhere(self) -> Iterator[None]:
        """Hands the terminal to another program. The session goes on, since the loop does."""
        failure: BaseException | None = None
        # Textual takes the terminal back only if nothing is raised inside, and must not draw meanwhile.
        with self._app.batch_update(), self._app.suspend():
            self.is_suspended = True
            try:
                yield
            except BaseException as error:
                failure = error
            if not (self._app.is_running and os.isatty(0)):
                # Taking back a terminal that has closed, or after the app has ended, would hang.
                self._app.exit()
                raise asyncio.CancelledError
            self.is_suspended = False
        self._app.app_focus = True
        if failure:
            raise failure

    def update(self) -> None:
        status = self._client.status
        if status.mode == "briefing":
            return
        news = [self._warn_of_time(), self._is_news_of_a_message(), self._is_news_of_the_end()]
        if self.is_away and any(news):
            self._write("\a")
        self._set_title(self._headline() if self.is_away else "")

    def close(self) -> None:
        self._set_title("")

    @property
    def _app(self) -> App[Any]:
        return self._client.screen.app

    def _warn_of_time(self) -> bool:
        status = self._client.status
        left, limit = status.seconds_left, status.limit
        if left is None or limit is None or status.mode != "working":
            return False
        passed = min((seconds for seconds in WARNINGS if left <= seconds < limit), default=None)
        if passed is None or passed == self._warned_at:
            return False
        self._warned_at = passed
        if not self.is_away:
            self._client.notify(
                "Then your files are submitted as they are.", "warning", title=_time_left(passed)
            )
        return True

    def _is_news_of_a_message(self) -> bool:
        me = self._client.status.me
        before, self._told_of = self._told_of, max((self._told_of, *me.unread, *me.alerts))
        return self._told_of > before

    def _is_news_of_the_end(self) -> bool:
        before, self._has_told_of_end = self._has_told_of_end, self._client.status.mode == "over"
        return self._has_told_of_end and not before

    def _headline(self) -> str:
        """It holds no outside text, which could end the title and go on as commands to the terminal."""
        status = self._client.status
        if status.mode == "over":
            return "pairlab: the session has ended"
        parts = ["paused"] if status.mode == "paused" else []
        parts += [count(len(status.me.unread), "new message")] if status.me.unread else []
        parts += ["team news"] if status.me.alerts else []
        parts += [_time_left(self._warned_at).lower()] if self._warned_at else []
        return f"pairlab: {', '.join(parts)}" if parts else ""

    def _set_title(self, title: str) -> None:
        if title != self._title:
            # A terminal that cannot restore its title is left with a plain one.
            setting = f"\x1b]2;{title or 'pairlab'}\x1b\\"
            self._write(f"{'' if self._title else _KEEP_TITLE}{setting}{'' if title else _RESTORE_TITLE}")
            self._title = title

    def _write(self, codes: str) -> None:
        if self.is_suspended and sys.__stdout__:
            with contextlib.suppress(OSError):
                os.write(sys.__stdout__.fileno(), codes.encode())
        else:
            write_to_terminal(self._app, codes)


def _time_left(seconds: int) -> str:
    return f"Under {count(seconds // 60, 'minute') if seconds >= 60 else count(seconds, 'second')} left"
