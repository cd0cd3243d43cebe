"""Runs a command's coroutine, and lets it clean up after SIGINT, SIGTERM or SIGHUP."""

from __future__ import annotations

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

import typer

Value = TypeVar("Value")


def run_until_signalled(work: Coroutine[Any, Any, Value]) -> Value:
    """The first signal cancels the work. Later ones are ignored, since they would cut its clean-up short."""
    received: list[int] = []

    async def guarded() -> Value:
        task = asyncio.current_task()
        assert task

        def interrupt(number: int) -> None:
            if not received:
                received.append(number)
                task.cancel()

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # nohup asks for a hang-up to be ignored.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(number, interrupt, number)
        value = await work
        if received:
            # A Textual app swallows its cancellation, and the next screen would open on a closed terminal.
            raise asyncio.CancelledError
        return value

    try:
        return asyncio.run(guarded())
    except asyncio.CancelledError:
        raise typer.Exit(128 + (received or [signal.SIGINT])[0]) from None
