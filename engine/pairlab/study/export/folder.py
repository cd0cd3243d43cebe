"""Puts an export in place of an earlier one, and never touches a file that no export wrote."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

from pairlab.data import Data
from pairlab.diagnosis.bisection_file import BISECTION_NAME
from pairlab.diagnosis.model_labels.labels import READINGS_NAME
from pairlab.errors import InputError
from pairlab.files import try_locked, write_atomic
from pairlab.record.later_verdicts import VERDICTS_NAME
from pairlab.record.log import LOG_NAME, STORE_NAME
from pairlab.record.side_file import SideFile
from pairlab.scratch import remove_tree

FORMAT = 1
INDEX_NAME = "export.json"
PUBLIC, PRIVATE, REVIEW_NAME = "public", "private", "review.csv"
_DRAFT_NAME = ".pairlab-export"
_MAX_BYTES = 64 * 1024 * 1024
# What pairlab's own commands add to a session that they open. It quotes the session, and goes with it.
_DERIVED = (STORE_NAME, BISECTION_NAME, READINGS_NAME, VERDICTS_NAME)


class Index(Data):
    format: int = FORMAT
    study: str
    listed_strings: int = 0
    """How many strings the researcher asked to have removed."""
    files: tuple[str, ...]


@contextlib.contextmanager
def drafting(out: Path, study: str) -> Iterator[tuple[Path, Index | None]]:
    """An empty folder to build in, and what an earlier export left."""
    if os.path.lexists(out) and not out.is_dir():
        raise InputError(f"{out} is not a folder; give --out a folder")
    try:
        with contextlib.ExitStack() as cleanup:
            out.mkdir(parents=True, exist_ok=True)
            if not cleanup.enter_context(try_locked(out)):
                raise InputError(f"another export is writing {out}; try again when it has ended")
            earlier, draft = _earlier(out, study), out / _DRAFT_NAME
            # The draft of an export that was cut short may hold someone who has withdrawn since.
            _remove(draft)
            draft.mkdir(mode=0o700)
            cleanup.callback(remove_tree, draft)
            yield draft, earlier
    except OSError as error:
        raise InputError(f"{out} cannot be written ({error.strerror}); fix that, and export again") from None


def put_in_place(draft: Path, out: Path, index: Index, earlier: Index | None) -> list[Path]:
    """Returns the files in the two parts that no export wrote. They are left as they are."""
    new, old = _files_under(draft, PUBLIC, PRIVATE, REVIEW_NAME), list(earlier.files if earlier else ())
    sessions = [Path(name).parent for name in old if Path(name).name == LOG_NAME]
    old += [(session / name).as_posix() for session in sessions for name in _DERIVED]
    own = set(old)
    for name in (*new, *old):
        if link := next((part for part in Path(name).parents[:-1] if (out / part).is_symlink()), None):
            raise _taken(out / link)
    for name in new:
        if os.path.lexists(out / name) and own.isdisjoint(map(str, (name, *Path(name).parents))):
            raise _taken(out / name)
    # The index names both exports first, so that exporting again finishes a job that was cut short.
    _write_index(out, index.model_copy(update={"files": (*(earlier.files if earlier else ()), *new)}))
    for name in old:
        _remove(out / name)
    for folder in sorted({folder for name in old for folder in Path(name).parents[:-1]}, reverse=True):
        with contextlib.suppress(OSError):
            (out / folder).rmdir()
    others = _files_under(out, PUBLIC, PRIVATE)
    (out / PRIVATE).mkdir(mode=0o700, exist_ok=True)
    for name in new:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(out / name)
    _write_index(out, index.model_copy(update={"files": tuple(new)}))
    return [out / name for name in others]


def _earlier(out: Path, study: str) -> Index | None:
    if not os.path.lexists(out / INDEX_NAME):
        for path in (out / name for name in (PUBLIC, PRIVATE, REVIEW_NAME) if os.path.lexists(out / name)):
            raise _taken(path)
        return None
    try:
        index = Index.model_validate(SideFile(out / INDEX_NAME, FORMAT, _MAX_BYTES).read())
    except ValueError:
        raise _taken(out / INDEX_NAME) from None
    for parts in (Path(name).parts for name in index.files):
        if ".." in parts or not (parts == (REVIEW_NAME,) or (parts[1:] and parts[0] in (PUBLIC, PRIVATE))):
            raise _taken(out / INDEX_NAME)
    if index.study != study:
        raise InputError(f"{out} holds an export of the study {index.study!r}; give --out another folder")
    return index


def _write_index(out: Path, index: Index) -> None:
    write_atomic(out / INDEX_NAME, json.dumps(index.model_dump(), indent=2) + "\n")


def _files_under(root: Path, *names: str) -> list[str]:
    paths = (path for name in names for path in (root / name, *(root / name).rglob("*")))
    return sorted(path.relative_to(root).as_posix() for path in paths if path.is_file() or path.is_symlink())


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink() and path.name in (STORE_NAME, _DRAFT_NAME):
        remove_tree(path)
    if os.path.lexists(path):
        path.unlink()


def _taken(path: Path) -> InputError:
    return InputError(
        f"{path} is there already, and no export wrote it; move it, or give --out another folder"
    )
