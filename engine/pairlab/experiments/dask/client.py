"""Opens a quiet connection to a Dask scheduler, or says in one line why there is none."""

from __future__ import annotations

import asyncio
import contextlib
import importlib.metadata
import json
import logging
import warnings
from collections.abc import AsyncIterator, Iterator
from typing import Any

import distributed

from pairlab.errors import InputError
from pairlab.files import read_text, typed_path
from pairlab.threads import to_completion

CONNECT_SECONDS = 10.0
_EXAMPLE = "give --scheduler an address such as tcp://HOST:8786, or a scheduler file"

Client = Any
"""An asynchronous `distributed.Client`, whose methods have no types."""


@contextlib.asynccontextmanager
async def open_client(scheduler: str) -> AsyncIterator[Client]:
    address = _address_of(scheduler.strip())
    make_client: Any = distributed.Client
    client = None
    with _quietly():
        try:
            try:
                client = make_client(
                    address, asynchronous=True, set_as_default=False, name="pairlab", timeout=CONNECT_SECONDS
                )
                await client
            except Exception as error:
                cause = error.__cause__ or error
                detail = "" if isinstance(error, OSError) else f" ({' '.join(str(cause).split())[:200]})"
                raise InputError(
                    f"no Dask scheduler answers at {address}{detail}; start one, or {_EXAMPLE}"
                ) from None
            await _check_scheduler(client, address)
            yield client
        finally:
            if client:
                with contextlib.suppress(OSError):
                    await to_completion(asyncio.wait_for(client.close(), CONNECT_SECONDS))


def version_obstacle(found: object) -> str:
    """`found` is what `importlib.metadata.version` gave or raised there, which needs nothing of pairlab."""
    own = importlib.metadata.version("pairlab")
    if found == own:
        return ""
    has = f"pairlab {found}" if isinstance(found, str) else "no pairlab"
    return f"it has {has}, and this machine has {own}; install the same there, and start it again"


async def _check_scheduler(client: Client, address: str) -> None:
    """A scheduler imports the functions that it passes on."""
    try:
        found = await client.run_on_scheduler(importlib.metadata.version, "pairlab")
    except importlib.metadata.PackageNotFoundError as error:
        found = error
    if obstacle := version_obstacle(found):
        raise InputError(f"the scheduler at {address}: {obstacle}")


def _address_of(scheduler: str) -> str:
    if "://" not in scheduler and (scheduler.lower().endswith(".json") or typed_path(scheduler).is_file()):
        try:
            scheduler = str(json.loads(read_text(typed_path(scheduler)))["address"])
        except (ValueError, TypeError, KeyError, RecursionError):
            raise InputError(f"{scheduler} is not a Dask scheduler file; {_EXAMPLE}") from None
    scheme, _, place = scheduler.rpartition("://")
    host, _, port = place.rstrip("/").rpartition(":")
    if not (host and port.isascii() and port.isdigit() and len(port) <= 5 and 0 < int(port) < 2**16):
        raise InputError(f"{scheduler!r} has no host and port; {_EXAMPLE}")
    return f"{scheme.lower()}://{host}:{port}" if scheme else f"{host}:{port}"


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Dask would write over the dashboard. What matters in it comes back as errors and notes."""
    loggers = [
        logging.getLogger(name) for name in ("distributed", "distributed.client", "tornado.application")
    ]
    levels = [logger.level for logger in loggers]
    warnings.filterwarnings("ignore", module=r"distributed\.client")
    for logger in loggers:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
