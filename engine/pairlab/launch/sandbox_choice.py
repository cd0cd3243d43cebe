"""Chooses the sandbox for a task, and says what it must keep out of sight."""

from __future__ import annotations

import os
from pathlib import Path

from pairlab.config import cache_folder, data_folder, path_from_variable
from pairlab.errors import InputError, suggest
from pairlab.record.settings import SandboxKind
from pairlab.sandbox.docker_engine import can_build
from pairlab.sandbox.kinds import (
    SANDBOXES,
    Obstacle,
    bubblewrap_obstacle,
    docker_engine_obstacle,
    docker_obstacle,
)
from pairlab.sandbox.setup import Recipe
from pairlab.sandbox.toolchains import missing_toolchain
from pairlab.tasks.find import BUILTIN_FOLDER
from pairlab.tasks.manifest import MANIFEST
from pairlab.tasks.model import Task, require_needs
from pairlab.threads import in_thread


class NoSandbox(InputError):
    """Nothing here can isolate code that is not trusted. A person may choose to go without."""

    def __init__(self, docker: str, bubblewrap: str) -> None:
        self.obstacles = (docker, bubblewrap)
        super().__init__(f"no sandbox works here ({docker}. {bubblewrap}); mend one, or pass --sandbox none")


def sandbox_asked_for(asked: str | None) -> str:
    return (asked or os.environ.get("PAIRLAB_SANDBOX") or "auto").strip().lower()


async def choose_sandbox(asked: str | None, task: Task, image: str | None, *, trusted: bool) -> SandboxKind:
    kind = await _first_that_works(asked, task, image, trusted=trusted)
    if kind != "docker" and (toolchain := await in_thread(missing_toolchain, task.language)):
        raise InputError(
            f"{task.dockerfile or task.folder / MANIFEST} needs {toolchain}, which is not on PATH;"
            " install it, or use --sandbox docker"
        )
    return kind


async def _docker_obstacle(task: Task, image: str | None, *, may_pull: bool) -> Obstacle | None:
    obstacle = await docker_obstacle(image or task.image, may_pull=may_pull)
    is_own_image = image in (None, task.image)
    if obstacle and task.dockerfile and is_own_image and await docker_engine_obstacle() is None:
        return None if await can_build(task.dockerfile) else obstacle
    return obstacle


async def _first_that_works(
    asked: str | None, task: Task, image: str | None, *, trusted: bool
) -> SandboxKind:
    choice = sandbox_asked_for(asked)
    if choice not in ("auto", *SANDBOXES):
        origin = "--sandbox" if asked else "PAIRLAB_SANDBOX"
        raise InputError(
            f"{origin} names {choice!r}, which is no sandbox; {suggest(choice, ['auto', *SANDBOXES])}"
        )
    if choice == "none":
        require_needs(task)
        return "none"
    docker = bubblewrap = None
    if choice != "bubblewrap":
        docker = await _docker_obstacle(task, image, may_pull=choice == "docker" or not task.builtin)
        if docker is None:
            return "docker"
    # An image that was asked for by name is never quietly done without.
    if choice == "docker" or (choice == "auto" and image):
        raise InputError(str(docker))
    require_needs(task, docker.cause if docker else None)
    if (bubblewrap := await bubblewrap_obstacle()) is None:
        return "bubblewrap"
    if choice == "bubblewrap":
        raise InputError(str(bubblewrap))
    if task.builtin and trusted:
        return "none"
    raise NoSandbox(str(docker), str(bubblewrap))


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
    return Recipe(
        kind=kind,
        language=task.language,
        image=(image or task.image) if kind == "docker" else None,
        dockerfile=task.dockerfile if image in (None, task.image) else None,
        python=None if kind == "docker" else task.needs.python,
        setup=task.setup,
        network=network or task.network,
        tests_network=task.tests_network,
        hidden=(*checkouts, *filter(None, secrets)),
    )
