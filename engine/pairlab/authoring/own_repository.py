"""Reads a user's repository at HEAD, and guesses how to set it up and test it, for `pairlab pair`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pairlab.authoring.guess import GuessedEnvironment, TreeFiles, guess_environment, guess_language
from pairlab.errors import InputError
from pairlab.files import read_text, typed_path
from pairlab.judge.set_aside import is_test_file
from pairlab.launch.options import MOST_SEATS, SessionPlan, read_assignments
from pairlab.record.settings import RepositorySettings
from pairlab.text.wording import count, listed
from pairlab.vcs.checkout import Checkout
from pairlab.vcs.objects import SUBMODULE_MODE, Entry, ObjectStore

LONGEST_GOAL = 100_000
_PYTEST_ALONE = "pip install pytest"


@dataclass(frozen=True)
class OwnRepository:
    folder: Path
    commit: str
    branch: str | None
    language: str
    guess: GuessedEnvironment
    left_out: tuple[str, ...]
    """What the seats' copies lack, a sentence for each kind."""
    given_setup: str | None = None
    """None leaves it to the guess, and an empty one is no command. The same goes for the tests."""
    given_test: str | None = None

    @classmethod
    def read(cls, place: str | Path, *, setup: str | None = None, test: str | None = None) -> OwnRepository:
        """The repository that holds a folder. Nothing is written to it."""
        if not (folder := typed_path(place).resolve()).is_dir():
            raise InputError(f"{place} is not a folder; name one in a git repository, or clone it first")
        if (checkout := Checkout.around(folder)) is None:
            raise InputError(f"{folder} is not in a git repository; name a folder that is, or run git init")
        (commit, branch), objects = checkout.head(), checkout.objects()
        entries = objects.entries(commit)
        files = TreeFiles(entries, lambda path: objects.read_text(commit, path))
        language = guess_language(entries)
        guess = guess_environment(language, files, [_python_tests(objects, entries)])
        return cls(checkout.folder, commit, branch, language, guess, _left_out(entries, files), setup, test)

    @property
    def test_command(self) -> str | None:
        if self.given_test is not None:
            return self.given_test.strip() or None
        command = self.guess.visible_command or self.guess.command
        # Or else one file that cannot be imported here would keep every test from running.
        return f"{command} --continue-on-collection-errors" if "pytest" in (command or "") else command

    @property
    def setup(self) -> str | None:
        if self.given_setup is not None:
            return self.given_setup.strip() or None
        command = self.test_command
        is_needless = not command or (self.guess.setup == _PYTEST_ALONE and "-m unittest" in command)
        return None if is_needless else self.guess.setup

    @property
    def start(self) -> str:
        return f"{self.commit[:10]} ({f'HEAD, on {self.branch}' if self.branch else 'a detached HEAD'})"

    def recorded(self) -> RepositorySettings:
        return RepositorySettings(
            name=self.folder.name.removesuffix(".git") or "repository",
            commit=self.commit,
            language=self.language,
            image=self.guess.image,
            setup=self.setup,
            test_command=self.test_command,
        )

    def plan(
        self, goals: Sequence[str], seats: Sequence[str], assign: Sequence[str] = (), **options: Any
    ) -> SessionPlan:
        """Goals are numbered from 1, and are the session's features."""
        if len(goals) > MOST_SEATS:
            raise InputError(f"a run takes at most {MOST_SEATS} goals; give --goal fewer times")
        texts = [read_goal(number, goal) for number, goal in enumerate(goals, start=1)]
        numbers = list(range(1, len(goals) + 1))
        work: dict[str, Any] = {"features": numbers}
        if assign:
            shares = read_assignments(assign, len(seats))
            work = {"features": [one for share in shares for one in share], "shares": list(map(len, shares))}
            if sorted(work["features"]) != numbers:
                raise InputError(f"--assign must give out every goal and no other: {listed(numbers, None)}")
        elif len(seats) not in (1, len(goals)):
            raise InputError(
                f"there {'is' if len(goals) == 1 else 'are'} {count(len(goals), 'goal')} and"
                f" {count(len(seats), 'seat')}; give a --goal for each --seat, or share them with --assign"
            )
        return SessionPlan(
            **options, **work, task=str(self.folder), repository=self.recorded(), goals=texts, seats=seats
        )


def read_goal(number: int, goal: str) -> str:
    is_file = goal.startswith("@") and len(goal) > 1
    text = read_text(typed_path(goal[1:])) if is_file else goal
    name = goal[1:] if is_file else f"goal {number}"
    if not text.strip():
        raise InputError(f"{name} is empty; say what to build")
    if len(text) > LONGEST_GOAL:
        raise InputError(
            f"{name} is over {LONGEST_GOAL:,} characters long; commit it, and name it in the goal"
        )
    return text.strip().encode(errors="replace").decode()


def _python_tests(objects: ObjectStore, entries: Mapping[str, Entry]) -> dict[str, str]:
    """The guess tells unittest from pytest by their text."""
    tests = {path: entry.object for path, entry in entries.items() if path.endswith(".py")}
    tests = {path: name for path, name in tests.items() if is_test_file(path)}
    contents = dict(objects.blobs(set(tests.values())))
    return {path: contents[name].decode(errors="replace") for path, name in tests.items()}


def _left_out(entries: Mapping[str, Entry], files: TreeFiles) -> tuple[str, ...]:
    sentences = ["Uncommitted and ignored files stay out."]
    if submodules := [path for path, entry in entries.items() if entry.mode == SUBMODULE_MODE]:
        sentences.append(f"Submodules are empty folders: {listed(submodules)}.")
    attributes = (path for path in entries if path.rpartition("/")[2] == ".gitattributes")
    if any("filter=lfs" in files.text(path) for path in attributes):
        sentences.append("Files in Git LFS are their pointers.")
    return tuple(sentences)
