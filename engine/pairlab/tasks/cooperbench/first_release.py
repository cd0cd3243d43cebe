"""A CooperBench task as pairlab 0.1.0 read it, to check the fingerprints which that release stored.

They hash the commands that it made of a runner. Nothing here is run, and what it gives must never change.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pairlab.files import read_bytes, read_text
from pairlab.tasks.cooperbench.scripts import (
    INSTALLS,
    MAX_BYTES,
    NPX,
    read_dockerfile,
    setup_of,
    statements,
    unquoted,
)
from pairlab.tasks.model import Task

_DROPPED = re.compile(r"(echo\b[^|>;&]*|(trap|git) .*|cd /workspace/repo/?|set -e|\w+\(\) *\{.*)", re.DOTALL)
_VARIABLE = re.compile(r"(export )?(?P<name>\w+)=\S*")
_GREP_OF_PATCH = re.compile(
    r"""grep -o (["'])([\w \[\]*^-]+)\1 "?/patches/\$\{?TEST_PATCH\}?"?( 2>/dev/null)?"""
)


def fingerprints(task: Task, base: str, feature_ids: Sequence[int]) -> Iterator[str]:
    """Each that a release may have stored for the task as it is now. Today's comes first."""
    yield task.fingerprint(base, task.choose(feature_ids))
    yield as_first_read(task).fingerprint(base, task.choose(feature_ids))


def as_first_read(task: Task) -> Task:
    if task.dockerfile is None:
        return task
    dockerfile = read_dockerfile(task.dockerfile)
    script = read_text(task.folder / "runner.sh", MAX_BYTES)
    steps = _after_the_patches(statements(script))
    tests = [step for step in steps if not INSTALLS.search(unquoted(step))]
    installs = [step for step in steps if step not in tests or step.startswith("export ")]
    command = _command([*(line for line in dockerfile.exports if line not in tests), *tests], script)
    features = task.features.values() if _GREP_OF_PATCH.search(command) else ()
    try:
        commands = {feature.id: _grepped(command, read_bytes(feature.tests_file)) for feature in features}
    except re.error:
        return task
    setup = setup_of(dockerfile, installs, script)
    return replace(
        task, setup=setup, test_command=_grepped(command, b""), feature_commands=commands, scripts=()
    )


def _after_the_patches(steps: Sequence[str]) -> list[str]:
    applying = [place for place, step in enumerate(steps) if re.search(r"\bgit apply\b", unquoted(step))]
    start = applying[-1] + 1 if applying else 0
    later = [step for step in steps[start:] if not _DROPPED.fullmatch(unquoted(step))]
    rest = "\n".join(later)
    return [*(step for step in steps[:start] if _is_still_needed(step, rest)), *later]


def _is_still_needed(step: str, later: str) -> bool:
    variable = _VARIABLE.fullmatch(unquoted(step))
    if variable is None:
        return INSTALLS.search(unquoted(step)) is not None
    is_used = step.startswith("export ") or re.search(rf"\$\{{?{variable['name']}\b", later)
    return bool(is_used) and not re.search(r"\$\{?\d", step)


def _command(steps: Sequence[str], script: str) -> str:
    command = NPX.sub(r"\2", "\n".join(steps))
    command = re.sub(r"(?m)^([ \t]*)timeout \d+[sm]? ", r"\1", command)
    command = re.sub(r"(?m)^([ \t]*go test)(?!.* -v\b)", r"\1 -v", command)
    if re.search(r"\$\{?FEATURE_PATCH\b", command):
        command = f"FEATURE_PATCH=applied\n{command}"
    stops_at_failure = re.search(r"(?m)^set -\w*e", script) and "\n" in command
    return f"set -e\n{command}" if stops_at_failure else command


def _grepped(command: str, patch: bytes) -> str:
    def matches(grep: re.Match[str]) -> str:
        found = dict.fromkeys(re.findall(grep[2], patch.decode(errors="replace")))
        return shlex.join(["printf", r"%s\n", *found])

    return _GREP_OF_PATCH.sub(matches, command)
