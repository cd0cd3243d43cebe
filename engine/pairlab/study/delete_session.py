"""Deletes a session, and whatever pairlab keeps of it outside its folder."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from pairlab.catalog.database import erase_catalog
from pairlab.config import repairs_folder, sessions_folder
from pairlab.errors import HarnessError
from pairlab.launch.repair_session import repair_prefix
from pairlab.launch.serve import end_engine, join_socket_path
from pairlab.launch.tokens import revoke_tokens_of
from pairlab.launch.trust import disown
from pairlab.record.events import Forked, Started, from_fields
from pairlab.record.later_verdicts import VERDICTS_NAME
from pairlab.record.log import LOG_NAME
from pairlab.scratch import remove_tree, scratch_folder
from pairlab.session.sockets import socket_path
from pairlab.session.workspaces import workspace_folder


async def erase_session(folder: Path) -> None:
    """Its folder goes last, so that trying again finishes a job that was cut short."""
    revoke_tokens_of(folder)
    await end_engine(folder)
    for repair in _repairs_of(folder):
        await erase_session(repair)
    for origin in origins_in(folder):
        for seat in origin.settings.seats:
            erase_folder(workspace_folder(folder, origin, seat.name))
        disown(origin)
    for link in sessions_folder().glob("*"):
        if link.is_symlink() and link.resolve() == folder:
            link.unlink()
    for path in (socket_path(folder), join_socket_path(folder)):
        path.unlink(missing_ok=True)
    erase_folder(folder)


def _repairs_of(folder: Path) -> list[Path]:
    """The sessions in which `pairlab judge` had a repairer work. Each holds the team's chat and files."""
    prefixes = tuple(repair_prefix(origin.id) for origin in origins_in(folder))
    # Older ones have no prefix, and only their verdicts name them.
    verdicts = b""
    with contextlib.suppress(OSError):
        verdicts = (folder / VERDICTS_NAME).read_bytes()
    return [
        repair
        for repair in repairs_folder().glob("*")
        if repair.name.startswith(prefixes) or json.dumps(repair.name).encode() in verdicts
    ]


def origins_in(folder: Path) -> Iterator[Started | Forked]:
    """Damaged lines are passed over, so that they cannot keep anything from being deleted."""
    with contextlib.suppress(OSError), (folder / LOG_NAME).open("rb") as log:
        for line in log:
            with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):
                if isinstance(event := from_fields(json.loads(line)), Started | Forked):
                    yield event


def erase_folder(folder: Path) -> None:
    remove_tree(folder)
    if folder.exists():
        raise HarnessError(f"{folder} cannot be deleted; delete it by hand, and try again")


def erase_cached() -> None:
    """Call this once the sessions are deleted. The caches are rebuilt when they are needed."""
    # This removes the copies of work that a killed engine was judging.
    with scratch_folder():
        pass
    erase_catalog()
