"""Reads a CooperBench task's Dockerfile and runner.sh into a setup and a test command.

No task has code of its own. Their installs, and the Dockerfile's `cargo build` or `go build`, make the setup.
Bash runs the rest of runner.sh as it is written, in a workspace that already holds the work and the hidden
tests. So its installs, virtual environments, and commands that patch or reset the tree succeed and do
nothing. /patches/$1 is the feature's tests.patch. /patches/$2 is an empty file, so that tests which depend on
a solution being given also run on the base; a runner that searches it is refused.
"""

from __future__ import annotations

import base64
import gzip
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pairlab.errors import InputError
from pairlab.files import read_text
from pairlab.tasks.model import Needs, Upstream

MAX_BYTES = 64 * 1024
"""Of a script or a Dockerfile. CooperBench's longest has under 4 KB."""

_QUOTED_OR_COMMENT = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?P<comment>(?:^|(?<!\s)\s+)\#.*)""")
_COMMAND_START = r"(?:^|[;&|]|\b(?:then|do|else)\b)\s*"
_OPENS = re.compile(_COMMAND_START + r"(?:if|for|while|until|case)\b|(?:^|[\s)])\{(?=\s|$)")
_CLOSES = re.compile(r"(?:^|;)\s*(?:(?:fi|done|esac)\b|\})")
_KEYWORDS = re.compile(r"^(?:(?:if|then|elif|else|do|!)\s+)+")

_SYSTEM_INSTALL = re.compile(r"(?:apt-get|apt|apk)(?: -\S+)* (?:install|add) (.*)")
# CooperBench puts these in its images for its own harness and agents, whatever the task.
_HARNESS_PACKAGES = {"git", "curl", "wget", "bash", "python3", "python3-pip", "py3-pip"}
_PROGRAMS = {"golang": ("go",), "node": ("node", "npm"), "rust": ("cargo",)}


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

_FIX = "add a task.toml that gives the setup and the test command"

# For each test program: how to know it, its language, and a command that names no hidden test.
_TEST_PROGRAMS = (
    # An old suite meets today's pytest, and one file that it objects to must not keep the rest from running.
    (
        r"\bpytest\b",
        "python",
        "python -m pytest -q -W ignore::DeprecationWarning --continue-on-collection-errors",
    ),
    (r"\bunittest\b", "python", "python -m unittest"),
    (r"\bgo test\b", "go", "go test ./..."),
    (r"\bcargo test\b", "rust", "cargo test"),
    (r"\bpnpm(@\S{1,99})? (run )?test\b", "typescript", "pnpm test"),
    (r"\byarn(@\S{1,99})? (run )?test\b", "typescript", "yarn test"),
    (r"\bnpm(@\S{1,99})? (run )?test\b", "typescript", "npm test"),
    (r"\bnode --test\b", "javascript", "node --test"),
)
_BEFORE_A_PROGRAM = r"(?m)(^|[;&|({!`]|\b(if|then|do|else|run|npx|timeout \w+) |-m |=\S{0,99} )[ \t]{0,99}"
_TESTS = re.compile(f"{_BEFORE_A_PROGRAM}({'|'.join(row[0] for row in _TEST_PROGRAMS)})")

# A command is swapped for `true` and never taken out, so that what is around it still runs as it is written.
_REWRITES = (
    (r"(?m)^[ \t]*#([ !].*)?$", ""),
    (NPX.pattern, r"\2"),
    # The judge keeps the time limit, and can then tell a timeout from a failure.
    (r"""(?<![\w-])timeout( -[ks] \S+| -\S+){0,4} (\d[\w.]*|"?\$\S+) """, ""),
    # The setup has installed everything, in the environment that the sandbox has.
    (rf"(\buv |\bpython[\d.]* -m )?{INSTALLS.pattern}( [\w.=-]+(?![^\s;)]))*", "true"),
    (r"(?<!\S)(source|\.) \S{0,200}(/bin/activate|\.cargo/env)\b\"?|\b(uv|python[\d.]* -m) venv\b", "true"),
    # The workspace is fresh, already holds both patches, and is thrown away afterwards.
    (r"\bgit( -[Cc] \S+){0,4} (am|reset|clean|stash|restore|checkout)\b", "true"),
    (r"\bgit( -[Cc] \S+){0,4} apply\b(?![^\n;&|]{0,200} --(num)?stat)", "true"),
    (r"(?<![\w./-])patch(?=( -[\w-]+){0,4} -p\d)", "true"),
    # Nor is that announced. An error is quoted by its last line, which must not be "Cleaned up".
    (r'(?im)^[ \t]*echo "(?=[a-z])(?=.{0,200}(clean|reset))[^"\n]*"$', "true"),
    # It starts in the repository, and the judge finds the scripts that it calls from there.
    (r'(?m)\A((?:(?!cd ).*\n)*)cd "?/workspace/repo/?"?$', r"\1true"),
    # These folders are the image's. Where they are is only known once the sandbox is there.
    (r"(?<![\w./})@-])/workspace/repo\b", "@REPO@"),
    (r"(?<![\w./})@-])(?=/(workspace|patches)\b)", "@ROOT@"),
)
_ONLY_NAMES_A_PATCH = re.compile(
    r"""(?m)\btrue [^;&|\n]*|\[ (! )?-f \S+|\becho "(\\.|(?!\$\()[^"`\\\n])*"$"""
)
_SEARCHES_THE_WORK = re.compile(r"\b(grep|sed|awk) .{0,500}/patches/\$\{?FEATURE_PATCH")

# Under `set -e`, `out=$(failing tests)` ends a script before it can print them, so the trap does that.
_COMMAND = r"""root=$(mktemp -d) && mkdir "$root/patches" "$root/workspace" || exit
ln -s "$PWD" "$root/workspace/repo"; touch "$root/patches/feature.patch"
echo {packed_patch} | base64 -d | gunzip >"$root/patches/tests.patch"
sed "s|@REPO@|$PWD|g; s|@ROOT@|$root|g" >"$root/runner.sh" <<'END_OF_RUNNER'
set -E; trap '[[ $- = *e* && $BASH_COMMAND =~ ^([[:alnum:]_]+)=\"?\$\( ]] && echo "${{!BASH_REMATCH[1]}}"' ERR
{script}
END_OF_RUNNER
bash "$root/runner.sh" tests.patch feature.patch"""


def plain_lines(script: str) -> list[str]:
    """The lines without comments and blanks, each continued line joined to its start."""
    kept = "\n".join(line for line in script.split("\n") if not re.fullmatch(r"\s*(#.*)?", line))
    joined = re.sub(r"(?:(?<![ \t])[ \t]+)?\\[ \t]*\n\s*|(?<=&&|\|\|)[ \t]*\n\s*", " ", kept)
    lines = (
        _QUOTED_OR_COMMENT.sub(lambda found: "" if found["comment"] else found[0], line).rstrip()
        for line in joined.split("\n")
    )
    return [line for line in lines if line]


def unquoted(text: str) -> str:
    """The text with all that is quoted blanked out, so that no message is taken for a command."""
    return "\n".join(
        _QUOTED_OR_COMMENT.sub(lambda found: "_" * len(found[0]), line) for line in text.split("\n")
    )


def statements(script: str) -> list[str]:
    """An `if`, a loop or a function is one statement, with all of its lines."""
    found: list[str] = []
    depth = 0
    for line in plain_lines(script):
        if depth:
            found[-1] += f"\n{line}"
        else:
            found.append(line.strip())
        code = unquoted(line)
        depth = max(0, depth + len(_OPENS.findall(code)) - len(_CLOSES.findall(code)))
    return found


def chained(line: str) -> list[str]:
    """The commands of `a && b || c && d`: a, then `b || c`, then d."""
    cuts = [found.start() for found in re.finditer("&&", unquoted(line))]
    starts, ends = [0, *(cut + 2 for cut in cuts)], [*cuts, len(line)]
    return [line[start:end].strip() for start, end in zip(starts, ends, strict=True)]


def simple_commands(statement: str) -> list[str]:
    """The commands in it, however deep, without the words and brackets that join them. `a || b` is one."""
    pieces = re.finditer(r"(?:[<>]&|&>|\$\{\w+\}|[^;&(){}\n])+", unquoted(statement))
    return [_KEYWORDS.sub("", statement[piece.start() : piece.end()].strip()) for piece in pieces]


@dataclass(frozen=True)
class Dockerfile:
    needs: Needs
    exports: tuple[str, ...]
    commands: tuple[str, ...]
    """Every command that it runs, in order."""


def read_upstream(dockerfile: Path) -> Upstream:
    text = "\n".join(plain_lines(read_text(dockerfile, MAX_BYTES)))
    url = re.search(r"git clone\s+(\S+)\s+repo\b", text)
    commit = re.search(r"git checkout\s+([0-9a-f]{40})\b", text)
    if not url or not commit:
        raise InputError(f"{dockerfile} needs a `git clone URL repo` line and a `git checkout COMMIT` line")
    return Upstream(url[1], commit[1])


def read_dockerfile(path: Path) -> Dockerfile:
    image = ""
    exports: list[str] = []
    commands: list[str] = []
    for line in plain_lines(read_text(path, MAX_BYTES)):
        instruction, rest = [*line.split(None, 1), ""][:2]
        match instruction.upper():
            case "FROM":
                image = next((word for word in rest.split() if not word.startswith("-")), "")
            case "RUN":
                commands += chained(rest)
            # A PATH names folders of the image. Docker keeps it there, and elsewhere it means nothing.
            case "ENV" if not re.match(r"PATH\b", rest):
                older_form = re.fullmatch(r"(\w+)\s+(.*)", rest)
                exports.append(
                    f'export {older_form[1]}="{older_form[2]}"' if older_form else f"export {rest}"
                )
    return Dockerfile(_needs(image, commands), tuple(exports), tuple(commands))


def _needs(image: str, commands: list[str]) -> Needs:
    name, _, tag = image.rpartition("/")[2].partition(":")
    python = re.match(r"(\d{1,3})\.(\d{1,3})", tag) if name == "python" else None
    programs = _PROGRAMS.get(name, ())
    if "cargo" not in programs and any("rustup" in command for command in commands):
        programs += ("cargo",)
    packages = (
        word
        for command in commands
        if (found := _SYSTEM_INSTALL.match(command))
        for word in found[1].split()
        if not word.startswith("-") and word not in _HARNESS_PACKAGES
    )
    return Needs(
        base_image=image,
        python=(int(python[1]), int(python[2])) if python else None,
        programs=programs,
        packages=tuple(packages),
    )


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


@dataclass(frozen=True)
class RunnerScript:
    language: str
    setup: str | None
    script: str
    visible_command: str

    @property
    def reads_the_patch(self) -> bool:
        return "@ROOT@/patches" in _ONLY_NAMES_A_PATCH.sub("", self.script)

    def command_for(self, tests_patch: bytes) -> str:
        """The patch is packed, since a command's length is limited and the judge reads its words."""
        packed = base64.b64encode(gzip.compress(tests_patch, mtime=0)).decode()
        return _COMMAND.format(packed_patch=packed, script=self.script)


def read_runner(path: Path, dockerfile: Dockerfile) -> RunnerScript:
    written = read_text(path, MAX_BYTES)
    script = "\n".join([*dockerfile.exports, written])
    for pattern, replacement in _REWRITES:
        script = re.sub(pattern, replacement, script)
    # A message may name a program that is not run, so what is quoted is looked at last.
    programs = (
        row for text in (unquoted(script), script) for row in _TEST_PROGRAMS if re.search(row[0], text)
    )
    if (program := next(programs, None)) is None:
        raise InputError(f"{path} runs no pytest, unittest, go test, cargo test or npm test; {_FIX}")
    if _SEARCHES_THE_WORK.search(script):
        raise InputError(f"{path} searches the solution's patch, which pairlab does not give it; {_FIX}")
    _, language, visible_command = program
    setup = setup_of(dockerfile, runner_installs(written, _TESTS), written)
    return RunnerScript(language, setup and keep_pins(setup), script, visible_command)
