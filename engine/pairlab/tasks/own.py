"""The task of a user's own repository: goals in words, with no hidden tests and no references."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from pairlab.record.settings import RepositorySettings
from pairlab.tasks.model import Feature, Task, Upstream


def own_task(folder: str, repository: RepositorySettings, goals: Mapping[int, str], timeout: float) -> Task:
    """All of this is in a session's settings, so it outlives the repository's HEAD, and the repository."""
    place = Path(folder)
    return Task(
        name=repository.name,
        folder=place,
        language=repository.language,
        repo=Upstream(folder, repository.commit),
        features={number: Feature(number, place, goals[number]) for number in sorted(goals)},
        test_command=repository.test_command or "",
        visible_test_command=repository.test_command,
        test_timeout=timeout,
        image=repository.image,
        setup=repository.setup,
        hidden_tests=False,
    )
