"""The host's toolchains, and its settings for reaching a package index."""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pairlab import clock

_INDEX_SETTINGS = (
    *(
        "HTTP_PROXY",
        "HTTPS_PROXY",
        "NO_PROXY",
        "ALL_PROXY",
        "http_proxy",
        "https_proxy",
        "no_proxy",
        "all_proxy",
    ),
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "PIP_NO_INDEX", "PIP_DEFAULT_TIMEOUT"),
    *(
        "UV_INDEX_URL",
        "UV_DEFAULT_INDEX",
        "UV_EXTRA_INDEX_URL",
        "GOPROXY",
        "GONOSUMDB",
        "NPM_CONFIG_REGISTRY",
    ),
)
_INDEX_FILES = (
    *("PIP_CONFIG_FILE", "PIP_CERT", "PIP_FIND_LINKS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"),
    *("CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO"),
)
_PIP_CONFIGS = ("~/.config/pip/pip.conf", "~/.pip/pip.conf", "/etc/pip.conf")
_PREFIX_PARTS = ("bin", "lib", "lib64", "libexec", "include", "ssl")
# Debian packages ensurepip separately, and a Python without it cannot make a setup's virtual environment.
_WHERE_PYTHON_IS = "import ensurepip, sys; print(sys._base_executable); print(sys.base_prefix)"


@dataclass(frozen=True)
class Toolchain:
    programs: tuple[tuple[str, Path], ...]
    """What goes on a sandbox's PATH, by name: the real programs, and not a version manager's shims."""
    folders: tuple[Path, ...]
    """What they need to see. A prefix may be a home folder, so only parts of one are ever shown."""

    @property
    def main_program(self) -> Path:
        return self.programs[0][1]

    @property
    def identity(self) -> str:
        """Changes when the toolchain is replaced or upgraded."""
        return f"{self.main_program} {self.main_program.stat().st_mtime_ns}"


@dataclass(frozen=True)
class _Finder:
    title: str
    languages: tuple[str, ...]
    ask: tuple[str, ...]
    """Prints the folder that holds the toolchain's `bin`."""
    programs: tuple[str, ...]
    is_self_contained: bool = False


_FINDERS = (
    _Finder("Go", ("go",), ("go", "env", "GOROOT"), ("go", "gofmt"), is_self_contained=True),
    _Finder(
        "Node",
        ("typescript", "javascript"),
        ("node", "-p", "path.resolve(process.execPath, '../..')"),
        ("node", "npm", "npx", "corepack"),
    ),
    _Finder(
        "Rust",
        ("rust",),
        ("rustc", "--print", "sysroot"),
        ("rustc", "cargo", "rustdoc", "rustfmt", "cargo-fmt", "cargo-clippy", "clippy-driver"),
    ),
)


def base_python() -> Path:
    """The interpreter beneath pairlab's own virtual environment."""
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


def python_toolchain(version: tuple[int, int] | None = None) -> Toolchain:
    """That version where this machine has it, and otherwise pairlab's own."""
    if version and version != sys.version_info[:2] and (found := python_on_path(version)):
        return found
    return _python_at(base_python(), Path(sys.base_prefix))


def python_on_path(version: tuple[int, int]) -> Toolchain | None:
    """This blocks for a moment the first time."""
    return _find_python(version, tuple(os.get_exec_path()))


@functools.cache
def _find_python(version: tuple[int, int], path: tuple[str, ...]) -> Toolchain | None:
    name = f"python{version[0]}.{version[1]}"
    # A version manager leaves a shim for a version that is not switched on, so the first may not do.
    for program in filter(None, (shutil.which(name, path=folder) for folder in path)):
        if answer := _ask((program, "-I", "-c", _WHERE_PYTHON_IS)):
            interpreter, _, prefix = answer.partition("\n")
            if Path(interpreter).is_file():
                return _python_at(Path(interpreter).resolve(), Path(prefix))
    return None


def _python_at(interpreter: Path, prefix: Path) -> Toolchain:
    prefixes = {prefix, prefix.resolve(), interpreter.parent.parent}
    return Toolchain((("python3", interpreter), ("python", interpreter)), _parts_of(sorted(prefixes)))


def other_toolchains() -> tuple[Toolchain, ...]:
    """Go, Node and Rust, as far as they are on PATH. This blocks for a moment the first time."""
    return tuple(filter(None, (_find(finder, os.environ.get("PATH")) for finder in _FINDERS)))


def missing_toolchain(language: str) -> str | None:
    """The name of the toolchain that this language needs, if it is not on PATH."""
    finder = next((finder for finder in _FINDERS if language in finder.languages), None)
    return finder.title if finder and not _find(finder, os.environ.get("PATH")) else None


@functools.cache
def _find(finder: _Finder, path: str | None) -> Toolchain | None:
    if not shutil.which(finder.ask[0], path=path):
        return None
    root = Path(_ask(finder.ask))
    programs = tuple(
        (name, root / "bin" / name) for name in finder.programs if (root / "bin" / name).exists()
    )
    if not root.is_absolute() or not programs:
        return None
    return Toolchain(programs, (root,) if finder.is_self_contained else _parts_of([root]))


def _ask(command: tuple[str, ...]) -> str:
    """What it prints, or nothing if it fails."""
    try:
        # From the root, so that no project's own version file is obeyed.
        answer = clock.run_program(command, seconds=30, cwd="/")
        answer.check_returncode()
    except (OSError, subprocess.SubprocessError):
        return ""
    return os.fsdecode(answer.stdout).strip()


def _parts_of(prefixes: Iterable[Path]) -> tuple[Path, ...]:
    return tuple(part for prefix in prefixes for name in _PREFIX_PARTS if (part := prefix / name).is_dir())


def folders_outside_usr(toolchains: Iterable[Toolchain]) -> list[Path]:
    folders = dict.fromkeys(folder for toolchain in toolchains for folder in toolchain.folders)
    return [folder for folder in folders if not folder.resolve().is_relative_to("/usr")]


def package_folders(toolchains: Iterable[Toolchain]) -> list[Path]:
    """Where the host's Python packages are. They hold the built-in hidden tests, and later upstream code."""
    libraries = [*Path("/usr").glob("lib*"), *Path("/usr/local").glob("lib*")]
    libraries += [folder for toolchain in toolchains for folder in toolchain.folders]
    found = (folder for library in libraries for folder in library.glob("python*/*-packages"))
    return [*found, *(Path(entry) for entry in sys.path if entry.endswith("-packages"))]


def link_programs(folder: Path, toolchains: Iterable[Toolchain]) -> None:
    """Fill a folder for PATH."""
    folder.mkdir(exist_ok=True)
    for name, program in (pair for toolchain in toolchains for pair in toolchain.programs):
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(program)


def index_settings() -> tuple[dict[str, str], dict[str, Path]]:
    """The host's proxy, index and CA settings: plain variables, and those that name a path."""
    variables = {name: os.environ[name] for name in _INDEX_SETTINGS if name in os.environ}
    configs = [path for name in _PIP_CONFIGS if os.access(path := Path(name).expanduser(), os.R_OK)]
    files = {"PIP_CONFIG_FILE": configs[0].resolve()} if configs else {}
    for name in _INDEX_FILES:
        value = os.environ.get(name, "")
        if "://" in value:
            variables[name] = value
        elif value and os.access(value, os.R_OK):
            files[name] = Path(value).resolve()
    return variables, files
