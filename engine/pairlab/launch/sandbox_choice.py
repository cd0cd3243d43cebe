"""Chooses the sandbox for a task, and says what it must keep out of sight."""

from __future__ import annotations

import os
from pathlib import Path

from pairlab.config import cache_folder, data_folder, path_from_variable
from pairlab.errors import InputError, suggest
from pairlab.record.settings import SandboxKind
from pairlab.sandbox.base import ImageSource, Obstacle
from pairlab.sandbox.kinds import ISOLATING, SANDBOXES
from pairlab.sandbox.setup import Recipe
from pairlab.sandbox.toolchains import missing_toolchain
from pairlab.sandbox_kinds import SANDBOX_CHOICES
from pairlab.tasks.find import BUILTIN_FOLDER
from pairlab.tasks.manifest import MANIFEST
from pairlab.tasks.model import Task, require_needs
from pairlab.threads import in_thread


class NoSandbox(InputError):
    """Nothing here can isolate code that is not trusted. A person may choose to go without."""

    def __init__(self, *obstacles: str) -> None:
        self.obstacles = obstacles
        super().__init__(f"no sandbox works here ({'. '.join(obstacles)}); fix one, or pass --sandbox none")


def sandbox_asked_for(asked: str | None) -> str:
    return (asked or os.environ.get("PAIRLAB_SANDBOX") or "auto").strip().lower()


def check_sandbox_name(asked: str | None) -> None:
    if (choice := sandbox_asked_for(asked)) not in SANDBOX_CHOICES:
        origin = "--sandbox" if asked else "PAIRLAB_SANDBOX"
        raise InputError(
            f"{origin} names {choice!r}, which is no sandbox; {suggest(choice, SANDBOX_CHOICES)}"
        )


async def choose_sandbox(asked: str | None, task: Task, image: str | None, *, trusted: bool) -> SandboxKind:
    kind = await _first_that_works(asked, task, image, trusted=trusted)
    if not SANDBOXES[kind].uses_image and (toolchain := await in_thread(missing_toolchain, task.language)):
        asker = task.dockerfile or task.folder / MANIFEST if task.hidden_tests else task.folder
        raise InputError(
            f"{asker} needs {toolchain}, which is not on PATH; install it, or use --sandbox docker"
        )
    return kind


async def _first_that_works(
    asked: str | None, task: Task, image: str | None, *, trusted: bool
) -> SandboxKind:
    choice = sandbox_asked_for(asked)
    check_sandbox_name(asked)
    # An image that was asked for by name is never quietly done without.
    automatic = [kind for kind, sandbox in ISOLATING.items() if sandbox.uses_image or not image]
    may_pull = choice != "auto" or not task.builtin
    source = ImageSource(image or task.image, _dockerfile(task, image), may_pull)
    obstacles: list[Obstacle] = []
    why_no_image = None
    for kind in automatic if choice == "auto" else [choice]:
        sandbox = SANDBOXES[kind]
        if not sandbox.uses_image:
            require_needs(task, why_no_image)
        if (obstacle := await sandbox.obstacle(source)) is None:
            return kind
        obstacles.append(obstacle)
        if sandbox.uses_image:
            why_no_image = obstacle.cause
    if choice != "auto" or image:
        raise InputError(str(obstacles[0]))
    if task.builtin and trusted:
        return "none"
    raise NoSandbox(*map(str, obstacles))


def _dockerfile(task: Task, image: str | None) -> Path | None:
    """It builds the task's own image, so it is no substitute for another."""
    return task.dockerfile if image in (None, task.image) else None


def recipe_for(
    task: Task, kind: SandboxKind, image: str | None, *, network: bool, session: Path | None = None
) -> Recipe:
    # A checkout's history holds the hidden tests as surely as its files do.
    checkouts = [
        folder
        for inner in (task.folder, BUILTIN_FOLDER)
        for folder in inner.parents
        if (folder / ".git").exists()
    ]
    secrets = [
        task.folder,
        BUILTIN_FOLDER,
        data_folder(),
        cache_folder(),
        path_from_variable("PAIRLAB_REPOS"),
        session,
    ]
    uses_image = SANDBOXES[kind].uses_image
    return Recipe(
        kind=kind,
        language=task.language,
        image=(image or task.image) if uses_image else None,
        dockerfile=_dockerfile(task, image),
        python=None if uses_image else task.needs.python,
        setup=task.setup,
        network=network or task.network,
        tests_network=task.tests_network,
        hidden=(*checkouts, *filter(None, secrets)),
    )
