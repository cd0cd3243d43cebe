"""Gathers what a CooperBench task's Dockerfile and runner install into one setup."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence

from pairlab.tasks.dockerfile import Dockerfile
from pairlab.tasks.shell import simple_commands, statements, unquoted

INSTALLS = re.compile(
    r"\b(pip3? (un)?install|uv sync|go mod download|cargo fetch|(p?npm|yarn)(@\S{1,99})? (install|ci))\b"
)
NPX = re.compile(r"\bnpx (?:-y |--yes )?((p?npm|yarn)@[\w.]+)")

_BUILDS = re.compile(r"(cargo|go) build\b")
_FUNCTION = re.compile(r"(?:function +(?=\w)|(?=\w+ *\(\)))(?P<name>\w+)[ ()\n]*\{(?P<body>.*)\}", re.DOTALL)
_VARIABLE = re.compile(r"(?:local |readonly )?(?P<name>\w+)=(?:\(.*\)|\S*)", re.DOTALL)
_CHANGES_FOLDER = re.compile(r"(cd|pushd|popd)\b[^;&]*")
_PIP = re.compile(r"(?m)^pip (?P<action>install|uninstall) (?P<words>(?:[<>]&|[^;&|\n])*)")
_REQUIREMENT = re.compile(
    r"""(?<!\S)(["']?)(?P<name>[A-Za-z][\w.-]*)(?P<limit>[<>=~!][\w<>=~!.,*]+)?\1(?!\S)"""
)
_OF_ONE_RUN = re.compile(r"/patches|\$\{?(TEST|FEATURE)_PATCH")


def runner_installs(script: str, tests: re.Pattern[str]) -> list[str]:
    """Its installs, with the folders, variables and functions that they use. `tests` finds a test command."""
    kept: list[str] = []
    used: set[str] = set()
    for step in reversed(list(_apart_from_tests(script, tests))):
        code = unquoted(step)
        defined = _FUNCTION.fullmatch(code) or _VARIABLE.fullmatch(code)
        is_context = code.startswith("export ") or _CHANGES_FOLDER.fullmatch(code)
        if INSTALLS.search(code) or (defined and defined["name"] in used) or (kept and is_context):
            kept.append(step)
            used.update(re.findall(r"\w+", step))
    if not any(re.match(r"(cd|pushd) (?!/workspace/repo/?$)", step) for step in kept):
        kept = [step for step in kept if not _CHANGES_FOLDER.fullmatch(step)]
    return kept[::-1]


def _apart_from_tests(script: str, tests: re.Pattern[str]) -> Iterator[str]:
    """Its statements. A function that installs is opened, and so is a statement that does more."""

    def is_for_tests(step: str) -> bool:
        rest = (
            "" if _VARIABLE.fullmatch(unquoted(step)) else re.sub(rf"{INSTALLS.pattern}[^;&|\n]*", "", step)
        )
        return bool(_OF_ONE_RUN.search(step) or tests.search(rest))

    for outer in statements(script):
        function = _FUNCTION.fullmatch(outer) if INSTALLS.search(unquoted(outer)) else None
        for step in statements(function["body"]) if function else [outer]:
            if not is_for_tests(step):
                yield step
            elif INSTALLS.search(unquoted(step)):
                yield from (command for command in simple_commands(step) if not is_for_tests(command))


def setup_of(dockerfile: Dockerfile, steps: Sequence[str], script: str) -> str | None:
    """The image's installs, then the runner's. One that both have is run once, in the runner's order."""
    exports = [step for step in steps if step.startswith("export ")]
    of_runner = [_portable(step) for step in steps if step not in exports and not _only_syncs(step)]
    repeated = "\n".join(of_runner) + "\n"
    of_image = [
        _portable(command)
        for command in dockerfile.commands
        if (INSTALLS.search(command) or _BUILDS.match(command)) and not _only_syncs(command)
    ]
    fetched_by_npx = dict.fromkeys(
        found[1] for found in NPX.finditer("\n".join([*dockerfile.commands, script]))
    )
    installs = [
        *(_portable(f"npm install -g {package}") for package in fetched_by_npx),
        *(step for step in of_image if not _is_repeated(step, repeated)),
        *of_runner,
    ]
    installs = [step for step in installs if step not in ("pip install uv", "pip install --upgrade pip")]
    if not installs:
        return None
    setup = "\n".join([*dict.fromkeys([*dockerfile.exports, *exports]), *installs])
    if not dockerfile.needs.base_image:
        return setup
    # Only trying shows whether the host's system packages will do, so a setup that fails names them.
    advice = (
        f"This task was made for {dockerfile.needs}. Install what is missing here, or use --sandbox docker."
    )
    return f"""advice={shlex.quote(advice)}\ntrap '[ $? = 0 ] || echo "$advice"' EXIT\n{setup}"""


def keep_pins(setup: str) -> str:
    """Repeats the earlier pins in an install of the project, and goes without them if they do not fit.

    An image got the project's dependencies on the day it was built. The newest ones may undo a pin.
    """
    pins: dict[str, str] = {}

    def with_pins(pip: re.Match[str]) -> str:
        named = {found["name"].lower(): found for found in _REQUIREMENT.finditer(pip["words"])}
        for name in named:
            pins.pop(name, None)
        earlier = " ".join(pins.values())
        pins.update({name: found[0] for name, found in named.items() if found["limit"]})
        if earlier and pip["action"] == "install" and "-e" in pip["words"].split():
            return f"pip install {earlier} {pip['words'].strip()} || {pip[0]}"
        return pip[0]

    return _PIP.sub(with_pins, setup)


def _is_repeated(step: str, later: str) -> bool:
    return all(re.search(rf"{re.escape(way.strip())}( \|\|| 2>|;|\n)", later) for way in step.split("||"))


def _only_syncs(step: str) -> bool:
    """`uv sync` fills a .venv, and the tests are run by the system's Python."""
    return {found[1] for found in INSTALLS.finditer(unquoted(step))} == {"uv sync"}


def _portable(step: str) -> str:
    """The same install, into whichever environment the sandbox has."""
    step = re.sub(r"\buv pip install( --system)?", "pip install", step)
    step = re.sub(r"\buv pip uninstall( --system)?", "pip uninstall -y", step)
    # Only uv reads requirements from a pyproject.toml. Installing the project brings the same ones.
    step = step.replace("pip install -r pyproject.toml", "pip install -e .")
    step = re.sub(r"^(.+) \|\| \1$", r"\1", step)
    step = re.sub(r"\bnpm install (-g|--global)\b", 'npm install -g --prefix "$PAIRLAB_ENV"', step)
    return NPX.sub(r"\2", step)
