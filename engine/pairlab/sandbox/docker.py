"""A sandbox that is one container, with limits on memory and processes."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import socket
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from pairlab.errors import HarnessError
from pairlab.sandbox.base import (
    BASE_VARIABLES,
    ENVIRONMENT,
    HOME,
    WORKSPACE,
    Completed,
    Layout,
    Process,
    Sandbox,
    TerminalSize,
)
from pairlab.sandbox.docker_engine import ask_engine, take_socket
from pairlab.sandbox.docker_process import DockerProcess
from pairlab.threads import to_completion

if TYPE_CHECKING:
    from docker import APIClient

MEMORY_LIMIT = 4 * 1024**3
PROCESS_LIMIT = 1024
_NO_MORE_PROCESSES = re.compile(
    r"(fork|thread|spawn)[^\n]{0,200}(\n[^\n]{0,200}){0,3}?Resource temporarily unavailable"
    r"|Cannot fork|can't start new thread"
)
_COMMIT_SECONDS = 3600
"""The engine says nothing until it has copied all that setup installed, which can be gigabytes."""
_COOPERBENCH_RUNNER = "/usr/local/bin/runner.sh"
"""Covered, since it names the hidden tests. The workspace covers the image's clone and its history."""
LABEL = "pairlab.sandbox"

# As pid 1 it cannot be killed from inside, and it reaps orphans while it waits. It ends when its stdin
# closes, so the container goes away with pairlab even after kill -9.
_KEEPER = "while :; do (read -r _; exit 7); [ $? = 7 ] && exit; done"


class DockerSandbox(Sandbox):
    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self._container: str | None = None
        self._lifeline: socket.socket | None = None
        self._owner = "0:0"

    async def start(self) -> None:
        for name in ("repo", "home"):
            (self.layout.folder / name).mkdir(exist_ok=True)
        await ask_engine(self._create)

    async def close(self) -> None:
        container, self._container = self._container, None
        if container:
            with contextlib.suppress(HarnessError):
                await ask_engine(lambda api: _remove(api, container))
        if self._lifeline:
            self._lifeline.close()

    async def spawn(
        self,
        argv: Sequence[str],
        *,
        terminal: TerminalSize | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> Process:
        if self._container is None:
            raise HarnessError("the container is not running")
        # Given to each exec and not to the container, so that a saved image never holds them.
        inside = {
            **BASE_VARIABLES,
            "HOME": "/root" if self.layout.for_setup else HOME,
            "GOCACHE": f"{HOME}/.cache/go-build",
            "PAIRLAB_ENV": ENVIRONMENT,
            **self.layout.variables,
            **{name: shown for name, (_, shown) in self.mounted_host_files().items()},
            **(variables or {}),
        }
        process = DockerProcess(self._container, self._restart)
        try:
            await process.start(argv, inside, terminal)
        except BaseException:
            await to_completion(process.close())
            raise
        return process

    def limit_met(self, done: Completed) -> str | None:
        if _NO_MORE_PROCESSES.search(done.output):
            return f"this sandbox allows {PROCESS_LIMIT:,} processes and threads at once"
        if done.exit_code == 128 + signal.SIGKILL:
            return f"this sandbox kills a command that takes over {MEMORY_LIMIT >> 30} GB of memory"
        return super().limit_met(done)

    async def return_files(self) -> None:
        """Setup runs as root, and what it made in the workspace must belong to the user again."""
        await self.run(f"chown -hR {self._owner} {WORKSPACE} {HOME}", timeout=600)

    async def save_as(self, image: str) -> None:
        container = self._container
        assert container
        repository, _, tag = image.partition(":")
        await ask_engine(lambda api: api.commit(container, repository, tag), _COMMIT_SECONDS)

    async def _restart(self) -> None:
        await self.close()
        await self.start()

    def _create(self, api: APIClient) -> None:
        from docker.types import Mount

        layout = self.layout
        assert layout.image
        is_rootless = any("rootless" in option for option in api.info().get("SecurityOptions") or ())
        self._owner = "0:0" if is_rootless else f"{os.getuid()}:{os.getgid()}"
        mounts = [
            Mount(WORKSPACE, str(self.workspace), type="bind"),
            Mount(HOME, str(layout.folder / "home"), type="bind"),
            Mount(_COOPERBENCH_RUNNER, os.devnull, type="bind", read_only=True),
            *(
                Mount(shown, str(path), type="bind", read_only=True)
                for path, shown in self.mounted_host_files().values()
            ),
            *(Mount(str(path), str(path.resolve()), type="bind", read_only=True) for path in layout.shown),
        ]
        # Setup shares the host's network because the host's proxy or index may be on loopback.
        network = "host" if layout.for_setup else "bridge" if layout.network else "none"
        host_config = api.create_host_config(
            mounts=mounts,
            network_mode=network,
            mem_limit=MEMORY_LIMIT,
            memswap_limit=MEMORY_LIMIT,
            pids_limit=PROCESS_LIMIT,
            cap_drop=None if layout.for_setup else ["ALL"],
            security_opt=["no-new-privileges"],
            auto_remove=True,
        )
        self._container = api.create_container(
            layout.image,
            entrypoint=["/bin/sh", "-c", _KEEPER],
            command=[],
            user="0:0" if layout.for_setup else self._owner,
            working_dir=WORKSPACE,
            stdin_open=True,
            healthcheck={"test": ["NONE"]},
            labels={LABEL: str(layout.folder)},
            host_config=host_config,
            use_config_proxy=False,
        )["Id"]
        self._lifeline = take_socket(api.attach_socket(self._container, params={"stdin": 1, "stream": 1}))
        api.start(self._container)


def _remove(api: APIClient, container: str) -> None:
    from docker.errors import APIError

    try:
        api.remove_container(container, force=True, v=True)
    except APIError as error:
        if error.status_code != 409:
            raise
        api.wait(container, condition="removed", timeout=30)
