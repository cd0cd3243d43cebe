"""Loads litellm on first use, silent and offline, and runs its coroutines on a loop of their own."""

from __future__ import annotations

import asyncio
import atexit
import contextlib
import functools
import gc
import importlib
import logging
import os
import threading
import warnings
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, Generic, TypeVar

from pairlab.llm.litellm_internals import keep_error_finish_reasons
from pairlab.threads import LoopThread

Value = TypeVar("Value")

_OFFLINE = {
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    # In any other mode it reads whichever .env file it finds.
    "LITELLM_MODE": "PRODUCTION",
}
_CLOSING_SECONDS = 2.0
_lock = threading.Lock()


def load_litellm() -> Any:
    """The litellm module. The first call blocks for seconds."""
    with _lock:
        return _import()


@functools.cache
def _import() -> Any:
    for name, value in _OFFLINE.items():
        os.environ.setdefault(name, value)
    for name in ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy"):
        logging.getLogger(name).disabled = True
    warnings.filterwarnings("ignore", module=r"litellm\b")
    warnings.filterwarnings("ignore", message="Pydantic serializer warnings")
    # It drops a request that is cancelled just as it starts, and Python would say so over the screen.
    warnings.filterwarnings("ignore", message=r"coroutine '\w+(Completion|Handler)\.\w+' was never awaited")
    with _without_collection():
        litellm: Any = importlib.import_module("litellm")
    litellm.suppress_debug_info = True
    litellm.disable_hf_tokenizer_download = True
    keep_error_finish_reasons(litellm)
    return litellm


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """litellm's objects last for good. Walking them would slow its import, and later stop every session."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        if was_enabled:
            gc.enable()


@functools.cache
def _model_loop() -> LoopThread:
    # litellm blocks in its coroutines (late imports, token counts, bursts of chunks) and leaves tasks and
    # pooled connections on the loop that ran them. On this loop, none of that reaches a screen or a session.
    loop = LoopThread("pairlab-models", _close_clients)
    loop.run(_ignore_stray_errors())
    atexit.register(loop.close, 2 * _CLOSING_SECONDS)
    return loop


async def _ignore_stray_errors() -> None:
    asyncio.get_running_loop().set_exception_handler(lambda *_: None)


async def _close_clients() -> None:
    tasks = asyncio.all_tasks() - {asyncio.current_task()}
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    with contextlib.suppress(Exception):
        await load_litellm().close_litellm_async_clients()


class ModelCall(Generic[Value]):
    """A coroutine that runs on litellm's loop, watched from another loop."""

    def __init__(self, work: Callable[[], Coroutine[Any, Any, Value]]) -> None:
        self._task = asyncio.create_task(self._run(work))

    async def _run(self, work: Callable[[], Coroutine[Any, Any, Value]]) -> Value:
        with _lock:
            loop = _model_loop()
        return await loop.run_async(work())

    async def ends_within(self, seconds: float) -> bool:
        await asyncio.wait([self._task], timeout=seconds)
        return self._task.done()

    def result(self) -> Value:
        return self._task.result()

    async def stop(self) -> None:
        """Cancel the work if it still runs, and give it time to close its connection."""
        # Nobody may ask for the result now, and asyncio would report an error that was never read.
        self._task.add_done_callback(lambda task: task.cancelled() or task.exception())
        if self._task.cancel():
            await self.ends_within(_CLOSING_SECONDS)
