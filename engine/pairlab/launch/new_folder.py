"""Writes a new session's folder."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from pairlab.config import sessions_folder
from pairlab.errors import InputError
from pairlab.files import flock, typed_path
from pairlab.launch.trust import mark_as_ours
from pairlab.record import events as ev
from pairlab.record.log import DRAFT_NAME, STORE_NAME, is_session, write_log
from pairlab.scratch import remove_tree
from pairlab.vcs.store import Store


def vacant_folder(out: Path | None, session_id: str) -> Path:
    folder = typed_path(out or sessions_folder() / session_id).resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())) and not is_half_written(folder):
        raise _taken(folder)
    return folder


def is_half_written(folder: Path) -> bool:
    """Whether it is all that a kill left of a session that never began."""
    parts = (DRAFT_NAME, STORE_NAME)
    return (folder / DRAFT_NAME).is_file() and all(path.name in parts for path in folder.iterdir())


def _taken(folder: Path) -> InputError:
    return InputError(f"{folder} already holds something; give --out a new or empty folder")


def write_folder(
    folder: Path, store: Store, events: Sequence[ev.Event], origin: ev.Started | ev.Forked
) -> None:
    mark_as_ours(origin)
    try:
        with _sole_writer(folder):
            store.copy_to(folder / STORE_NAME)
            write_log(folder, events)
    except OSError as error:
        raise InputError(
            f"{folder} cannot be written ({error.strerror}); give --out another folder"
        ) from None
    link = sessions_folder() / origin.id
    if not link.exists():
        # So that its id, and `last`, find a session that was put elsewhere.
        with contextlib.suppress(OSError):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(folder)


@contextlib.contextmanager
def _sole_writer(folder: Path) -> Iterator[None]:
    """Of two runs that are given one folder, only one gets it. A failed write leaves it as it was."""
    store, draft = folder / STORE_NAME, folder / DRAFT_NAME
    if store.exists() and not is_half_written(folder):
        raise _taken(folder)
    folder.mkdir(parents=True, exist_ok=True)
    # Not the folder's own lock, which a study holds. The draft becomes the log.
    with draft.open("a") as held:
        if not flock(held.fileno(), "exclusive") or is_session(folder):
            raise _taken(folder)
        try:
            remove_tree(store)
            yield
        except OSError:
            remove_tree(store)
            draft.unlink(missing_ok=True)
            raise
        finally:
            flock(held.fileno(), "unlock")
