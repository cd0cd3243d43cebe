import asyncio
import signal
import threading

import pytest

from pairlab.threads import LoopThread


async def slow_to_clean_up(steps, on_start):
    try:
        on_start()
        await asyncio.sleep(60)
    finally:
        await asyncio.sleep(0.05)
        steps.append("work")


async def test_results_and_errors_reach_a_caller_that_is_in_another_loop():
    async def leave():
        raise SystemExit(3)

    with LoopThread("test") as loop:
        with pytest.raises(SystemExit):
            loop.run(leave())
        assert loop.run(asyncio.sleep(0, "blocking")) == "blocking"
        assert await loop.run_async(asyncio.sleep(0, "awaited")) == "awaited"
    loop.close()
    assert "test" not in [thread.name for thread in threading.enumerate()]


def test_an_interrupt_waits_for_the_clean_up():
    steps = []

    async def clean_up():
        steps.append("loop")

    def interrupt():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), LoopThread("test", clean_up) as loop:
            loop.run(slow_to_clean_up(steps, lambda: asyncio.get_running_loop().call_later(0.1, interrupt)))
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert steps == ["work", "loop"]


async def test_a_cancellation_waits_for_the_clean_up():
    steps, started = [], threading.Event()
    with LoopThread("test") as loop:
        task = asyncio.create_task(loop.run_async(slow_to_clean_up(steps, started.set)))
        await asyncio.to_thread(started.wait)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert steps == ["work"]
