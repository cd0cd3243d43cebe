"""Guesses a repository's language, setup and test command from its files."""

from __future__ import annotations

import json
import posixpath
import re
import shlex
import tomllib
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_SUFFIXES = {
    "python": (".py",),
    "go": (".go",),
    "rust": (".rs",),
    "typescript": (".ts", ".tsx", ".mts", ".cts"),
    "javascript": (".js", ".jsx", ".mjs", ".cjs"),
    "java": (".java",),
    "ruby": (".rb",),
    "c": (".c",),
    "c++": (".cc", ".cpp"),
}
_TEST_GROUPS = ("test", "tests", "testing")
_TEST_REQUIREMENTS = (
    *(f"requirements{joint}{group}.txt" for joint in "/-_" for group in _TEST_GROUPS),
    *("test-requirements.txt", "tests/requirements.txt", "requirements-dev.txt"),
)
_PYTHON_TEST = re.compile(r"(test_.*|tests?|.*_test)\.py")


@dataclass(frozen=True)
class TreeFiles:
    paths: Collection[str]
    text: Callable[[str], str]
    """A file's text, which is empty if there is no such file."""


@dataclass(frozen=True)
class GuessedEnvironment:
    command: str | None = None
    visible_command: str | None = None
    setup: str | None = None
    image: str | None = None


def guess_language(changed: Collection[str]) -> str:
    counts = Counter(name for path in changed for name, ends in _SUFFIXES.items() if path.endswith(ends))
    return counts.most_common(1)[0][0] if counts else "other"


def guess_environment(
    language: str, base: TreeFiles, tests: Sequence[Mapping[str, str]]
) -> GuessedEnvironment:
    """`tests` has, for each feature, the text of each file that its hidden tests add or change."""
    match language:
        case "python":
            return _python(base, tests)
        case "go":
            setup = "go mod download" if "require" in base.text("go.mod") else None
            return GuessedEnvironment("go test -v ./...", setup=setup, image="golang:1")
        case "rust":
            setup = "cargo fetch" if re.search(r"dependencies|\[workspace", base.text("Cargo.toml")) else None
            return GuessedEnvironment("cargo test --offline --no-fail-fast", setup=setup, image="rust:1-slim")
        case "typescript" | "javascript":
            return _node(base)
    return GuessedEnvironment()


def _python(base: TreeFiles, tests: Sequence[Mapping[str, str]]) -> GuessedEnvironment:
    image = "python:3.12-slim"
    modules = [
        {path: text for path, text in files.items() if _PYTHON_TEST.fullmatch(posixpath.basename(path))}
        for files in tests
    ]
    texts = {path: text for files in modules for path, text in files.items()}
    wanted = _python_requirements(base)
    folders = {posixpath.dirname(path) or "." for path in texts}
    is_unittest = all(
        "unittest" in text and not re.search(r"(?m)pytest|^(async )?def test", text)
        for text in texts.values()
    )
    is_discovered = all(posixpath.basename(path).startswith("test") for path in texts)
    if is_unittest and len(folders) == 1 and not wanted and is_discovered:
        return GuessedEnvironment(
            f"python3 -m unittest discover -s {shlex.quote(min(folders))} -v", image=image
        )
    setup = shlex.join(["pip", "install", *wanted, *(() if "pytest" in wanted else ["pytest"])])
    if not all(modules):
        return GuessedEnvironment("python -m pytest", setup=setup, image=image)
    # An old commit's other tests often fail with today's packages, so only these files are run.
    # A file that one feature adds is not there for the others.
    paths = shlex.join(f"./{path}" if path.startswith("-") else path for path in sorted(texts))
    command = f"python -m pytest {paths}"
    if not all(path in base.paths for path in texts):
        command = (
            f'for file in {paths}; do [ -f "$file" ] && set -- "$@" "$file"; done; python -m pytest "$@"'
        )
    return GuessedEnvironment(command, "python -m pytest -q", setup, image)


def _python_requirements(base: TreeFiles) -> list[str]:
    """The arguments for `pip install`."""
    settings = _parsed(tomllib.loads, base.text("pyproject.toml"))
    extras = _table(_table(settings, "project"), "optional-dependencies")
    groups = _table(settings, "dependency-groups")
    wanted = []
    if "setup.py" in base.paths or {"project", "build-system"} & set(settings):
        wanted += ["-e", next((f".[{group}]" for group in _TEST_GROUPS if group in extras), ".")]
    elif "requirements.txt" in base.paths:
        wanted += ["-r", "requirements.txt"]
    if group := next((groups[name] for name in _TEST_GROUPS if isinstance(groups.get(name), list)), None):
        return wanted + [item for item in group if isinstance(item, str)]
    listing = next((path for path in _TEST_REQUIREMENTS if path in base.paths), None)
    # pip refuses to mix a list that has hashes with anything else.
    return [*wanted, "-r", listing] if listing and "--hash" not in base.text(listing) else wanted


def _node(base: TreeFiles) -> GuessedEnvironment:
    package = _parsed(json.loads, base.text("package.json"))
    script = str(_table(package, "scripts").get("test", ""))
    setup = None
    if _table(package, "dependencies") or _table(package, "devDependencies"):
        setup = "npm ci" if "package-lock.json" in base.paths else "npm install --no-package-lock"
    command = "npm test" if script and "no test specified" not in script else "node --test"
    return GuessedEnvironment(command, setup=setup, image="node:24-slim")


def _parsed(parse: Callable[[str], object], text: str) -> dict[str, Any]:
    try:
        found = parse(text)
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def _table(settings: Mapping[str, Any], key: str) -> dict[str, Any]:
    found = settings.get(key)
    return found if isinstance(found, dict) else {}
