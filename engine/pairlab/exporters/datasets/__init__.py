"""Writes sessions as a dataset for TRL. Unlike a Format, it gives no session files of its own."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pairlab.errors import InputError
from pairlab.exporters.consent import copies_by_id, withheld
from pairlab.exporters.datasets.rows import (
    SPLITS,
    DatasetOptions,
    Row,
    TrainingDataset,
    add_conversations,
    add_pairs,
)
from pairlab.exporters.format import all_or_nothing
from pairlab.exporters.rewards import team_reward
from pairlab.exporters.session import ExportSession
from pairlab.files import typed_path
from pairlab.text.redaction import Redactor, exactly, map_text, secrets_in_environment
from pairlab.vcs.git import GitError

__all__ = ["DatasetOptions", "Written", "export_dataset"]

_SHORTEST_KEY = 12
"""A shorter value, such as the password `postgres`, is also a word that a model must learn."""


@dataclass(frozen=True)
class Written:
    files: Mapping[Path, int]
    """How many rows each file holds. A split with none has no file."""
    left_out: Mapping[str, str]
    """Why each session was left out, by its id."""
    dropped: Mapping[str, int]
    """How many seats or pairs gave no row, by the reason."""


def export_dataset(
    folders: Sequence[Path], name: str, out: Path, choices: DatasetOptions, *, force: bool = False
) -> Written:
    """`name` is one of DATASETS. With no row to write, nothing is written or replaced."""
    is_sft = name.lower() == "sft"
    if choices.failed and not is_sft:
        raise InputError("every preference pair has a failed team already; drop --include-failed")
    dataset, out = TrainingDataset(choices), typed_path(out).absolute()
    left_out: dict[str, str] = {}
    sessions = _admitted(folders, choices, left_out, keep_failed=choices.failed or not is_sft)
    try:
        if is_sft:
            add_conversations(dataset, sessions)
        else:
            left_out.update(add_pairs(dataset, sessions))
    except GitError as error:
        raise InputError(
            f"a session has lost some of its files ({error.detail}); ask for a whole copy"
        ) from None
    splits = {
        out / f"{split}.jsonl": [row for row in dataset.rows if row["split"] == split] for split in SPLITS
    }
    if dataset.rows:
        with all_or_nothing(out, force=force) as draft:
            for path, rows in splits.items():
                draft.add(path, _lines(rows) if rows else None)
    return Written(
        {path: len(rows) for path, rows in splits.items() if rows}, left_out, dict(dataset.dropped)
    )


def _admitted(
    folders: Sequence[Path], choices: DatasetOptions, left_out: dict[str, str], *, keep_failed: bool
) -> Iterator[ExportSession]:
    copies = copies_by_id(folders)
    for folder, *_ in copies.values():
        session = ExportSession(folder)
        reward = team_reward(session.state)
        if reason := withheld(session, copies, affirmed=choices.consented):
            left_out[session.id] = reason
        elif not session.terms.hidden_tests:
            left_out[session.id] = "no hidden tests judged it, so its reward is not a benchmark's"
        elif session.state.is_steered and not choices.steered:
            left_out[session.id] = "an observer steered it (--include-steered keeps it)"
        elif session.supervisor and not choices.steered:
            left_out[session.id] = "it had a supervisor (--include-steered keeps it)"
        elif session.state.is_steered and not choices.consented:
            left_out[session.id] = "the observer has no consent on record; if they agreed, pass --consented"
        elif session.imported:
            left_out[session.id] = "an import does not hold what its models were sent"
        elif reward is None:
            is_error = session.verdict.outcome == "error"
            left_out[session.id] = (
                f"it {'ended in a harness error' if is_error else 'is unfinished'}, so it has no reward"
            )
        elif not (reward or keep_failed):
            what = "it passed only after a repair" if session.verdict.repaired_by else "the team failed"
            left_out[session.id] = f"{what} (--include-failed keeps it)"
        else:
            yield session


def _lines(rows: Sequence[Row]) -> bytes:
    # With no sandbox, a seat can print a file that holds a key.
    keys = (value for value in secrets_in_environment() if len(value) >= _SHORTEST_KEY)
    secrets = Redactor(exactly(dict.fromkeys(keys, "[key]")))

    def clean(text: str) -> str:
        # Tokenizers and Arrow refuse half a surrogate pair.
        return secrets.text(text).encode(errors="replace").decode()

    return "".join(f"{json.dumps(map_text(row, clean))}\n" for row in rows).encode()
