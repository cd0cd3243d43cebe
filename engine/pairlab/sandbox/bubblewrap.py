"""A sandbox of Linux namespaces, made anew by bubblewrap for each command."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pairlab.errors import HarnessError
from pairlab.sandbox.base import (
    BASE_VARIABLES,
    ENVIRONMENT,
    HOME,
    WORKSPACE,
    Obstacle,
    Process,
    Sandbox,
    TerminalSize,
)
from pairlab.sandbox.host_process import HostProcess
from pairlab.sandbox.toolchains import folders_outside_usr, link_programs, package_folders

_TOP_FOLDERS = ("/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
_ETC = (
    *("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "localtime", "os-release", "protocols"),
    *("services", "mime.types", "terminfo", "vim", "nanorc", "inputrc", "ssl/certs", "ssl/cert.pem"),
    *("ssl/openssl.cnf", "pki/ca-trust", "pki/tls/certs", "ca-certificates"),
)
_ETC_FOR_NETWORK = ("resolv.conf", "hosts", "nsswitch.conf")
_PATH = f"{ENVIRONMENT}/bin:/opt/pairlab/bin:/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"


class BubblewrapSandbox(Sandbox):
    @classmethod
    async def machine_obstacle(cls) -> Obstacle | None:
        if sys.platform != "linux":
            return Obstacle("bubblewrap runs only on Linux", "use Docker")
        if shutil.which("bwrap") is None:
            return Obstacle(
                "bubblewrap is not installed", "install the bubblewrap package (apt, dnf or pacman)"
            )
        if (failure := await cls.trial_failure()) is None:
            return None
        return Obstacle(
            f"bubblewrap is installed but blocked ({failure.rpartition('bwrap: ')[2]})",
            "allow it user namespaces (on Ubuntu 24.04, with an AppArmor profile for bwrap)",
        )

    async def start(self) -> None:
        program = shutil.which("bwrap")
        if program is None:
            raise HarnessError("bubblewrap is not installed")
        folder = self.layout.folder
        for name in ("repo", "home", "tmp", "env", "etc"):
            (folder / name).mkdir(exist_ok=True)
        link_programs(folder / "bin", self.layout.toolchains)
        (folder / "etc/passwd").write_text(f"seat:x:{os.getuid()}:{os.getgid()}::{HOME}:/bin/bash\n")
        (folder / "etc/group").write_text(f"seat:x:{os.getgid()}:\n")
        (folder / "etc/hosts").write_text("127.0.0.1 localhost pairlab\n::1 localhost\n")
        self._prefix = [program, *self._isolation(), *self._host_mounts(), *self._own_mounts()]

    async def close(self) -> None:
        """Nothing outlives a command."""

    async def spawn(
        self,
        argv: Sequence[str],
        *,
        terminal: TerminalSize | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> Process:
        inside = {
            **BASE_VARIABLES,
            "PATH": _PATH,
            "HOME": HOME,
            "PAIRLAB_ENV": ENVIRONMENT,
            **self.layout.variables,
            **{name: shown for name, (_, shown) in self.mounted_host_files().items()},
            **(variables or {}),
        }
        process = HostProcess()
        # bwrap stays as pid 1, where its own environment can be read, so it gets only what the command does.
        await process.start([*self._prefix, "--", *argv], variables=inside, cwd=Path("/"), terminal=terminal)
        return process

    def _isolation(self) -> Iterator[str]:
        yield from ("--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--hostname", "pairlab")
        if self.layout.network:
            yield "--share-net"
        yield from ("--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev")
        # Before the toolchains, since one of those may lie under /tmp or /home.
        yield from ("--bind", str(self.layout.folder / "tmp"), "/tmp")
        yield from ("--bind", str(self.layout.folder / "home"), HOME)

    def _host_mounts(self) -> Iterator[str]:
        shown = [Path("/usr"), *folders_outside_usr(self.layout.toolchains), *self.layout.shown]
        for top in map(Path, _TOP_FOLDERS):
            if top.is_symlink():
                yield from ("--symlink", str(top.readlink()), str(top))
            elif top.is_dir():
                shown.append(top)
        for folder in shown:
            yield from ("--ro-bind", str(folder), str(folder))
        for mask in _masks(
            [*package_folders(self.layout.toolchains), Path("/usr/src"), Path.home(), *self.layout.hidden],
            shown,
        ):
            yield from ("--tmpfs", mask, "--remount-ro", mask)
        for name in (*_ETC, *(_ETC_FOR_NETWORK if self.layout.network else ())):
            yield from ("--ro-bind-try", f"/etc/{name}", f"/etc/{name}")
        for path, inner in self.mounted_host_files().values():
            yield from ("--ro-bind", str(path), inner)

    def _own_mounts(self) -> Iterator[str]:
        layout = self.layout
        for name in ("passwd", "group", *(() if layout.network else ("hosts",))):
            yield from ("--ro-bind", str(layout.folder / "etc" / name), f"/etc/{name}")
        yield from ("--ro-bind", str(layout.folder / "bin"), "/opt/pairlab/bin")
        environment = str((layout.prepared or layout.folder) / "env")
        yield from ("--bind" if layout.for_setup else "--ro-bind", environment, ENVIRONMENT)
        yield from ("--bind", str(self.workspace), WORKSPACE, "--chdir", WORKSPACE, "--remount-ro", "/")


def _masks(hidden: Sequence[Path], shown: Sequence[Path]) -> list[str]:
    """The paths at which hidden folders would be seen, leaving out any that lie inside another."""
    seen_at = {
        folder / path.resolve().relative_to(folder.resolve())
        for path in hidden
        for folder in shown
        if folder.resolve() in path.resolve().parents and path.is_dir()
    }
    return sorted(str(path) for path in seen_at if not seen_at.intersection(path.parents))
