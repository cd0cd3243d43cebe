import asyncio
import contextlib
import signal

import pytest
import typer

from pairlab_tui.cli.signals import run_until_signalled


def test_a_signal_ends_the_command_even_if_the_work_swallows_it():
    async def screen():
        with contextlib.suppress(asyncio.CancelledError):
            signal.raise_signal(signal.SIGTERM)
            await asyncio.Event().wait()

    with pytest.raises(typer.Exit) as stop:
        run_until_signalled(screen())
    assert stop.value.exit_code == 128 + signal.SIGTERM
