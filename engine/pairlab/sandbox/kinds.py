"""Which sandboxes work on this machine."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass

from pairlab.errors import HarnessError
from pairlab.record.settings import SandboxKind
from pairlab.sandbox.base import Layout, Sandbox
from pairlab.sandbox.bubblewrap import BubblewrapSandbox
from pairlab.sandbox.disk import DiskFull
from pairlab.sandbox.docker import DockerSandbox
from pairlab.sandbox.docker_engine import ask_engine, image_id, is_published
from pairlab.sandbox.host import HostSandbox
from pairlab.scratch import scratch_folder
from pairlab.threads import to_completion

SANDBOXES: Mapping[SandboxKind, type[Sandbox]] = {
    "docker": DockerSandbox,
    "bubblewrap": BubblewrapSandbox,
    "none": HostSandbox,
}


@dataclass(frozen=True)
class Obstacle:
    cause: str
    fix: str

    def __str__(self) -> str:
        return f"{self.cause}; {self.fix}"


async def docker_engine_obstacle() -> Obstacle | None:
    try:
        await ask_engine(lambda api: api.ping())
    except HarnessError as error:
        if "may not" in str(error):
            return Obstacle(str(error), "join the docker group, or use rootless Docker")
        return Obstacle(str(error), "start Docker" if shutil.which("docker") else "install Docker")
    return None


async def docker_obstacle(image: str | None, *, may_pull: bool) -> Obstacle | None:
    """Why Docker cannot run this image, or None if it can."""
    if image is None:
        return Obstacle("the task names no Docker image", "name a local one with --image")
    if obstacle := await docker_engine_obstacle():
        return obstacle
    try:
        if await image_id(image):
            await _run_true("docker", image)
        elif not (may_pull and await is_published(image)):
            return Obstacle(
                f"Docker does not have the image {image}", "pull it, or name a local one with --image"
            )
    except DiskFull:
        raise
    except HarnessError as error:
        return Obstacle(f"the image {image} does not start ({error})", "name another with --image")
    return None


async def bubblewrap_obstacle() -> Obstacle | None:
    if sys.platform != "linux":
        return Obstacle("bubblewrap runs only on Linux", "use Docker")
    if shutil.which("bwrap") is None:
        return Obstacle("bubblewrap is not installed", "install the bubblewrap package (apt, dnf or pacman)")
    try:
        await _run_true("bubblewrap", None)
    except DiskFull:
        raise
    except HarnessError as error:
        detail = str(error).rpartition("bwrap: ")[2]
        return Obstacle(
            f"bubblewrap is installed but blocked ({detail})",
            "allow it user namespaces (on Ubuntu 24.04, with an AppArmor profile for bwrap)",
        )
    return None


async def _run_true(kind: SandboxKind, image: str | None) -> None:
    with scratch_folder() as folder:
        sandbox = SANDBOXES[kind](Layout(folder, image=image))
        try:
            await sandbox.start()
            done = await sandbox.run("true", timeout=30)
        finally:
            await to_completion(sandbox.close())
    if done.exit_code != 0:
        raise HarnessError(done.output.strip() or "`true` did not succeed")
