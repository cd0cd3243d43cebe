"""Makes a test command of a CooperBench runner: the whole script, less the work that is already done."""

from __future__ import annotations

import base64
import gzip
import re
from dataclasses import dataclass
from pathlib import Path

from pairlab.errors import InputError
from pairlab.tasks.dockerfile import Dockerfile
from pairlab.tasks.installs import INSTALLS, NPX, keep_pins, runner_installs, setup_of
from pairlab.tasks.shell import MAX_BYTES, unquoted
from pairlab.textfile import read_text

_FIX = "add a task.toml that gives the setup and the test command"

# For each test program: how to know it, its language, and a command that names no hidden test.
_PROGRAMS = (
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
_TESTS = re.compile(f"{_BEFORE_A_PROGRAM}({'|'.join(row[0] for row in _PROGRAMS)})")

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


@dataclass(frozen=True)
class Runner:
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


def read_runner(path: Path, dockerfile: Dockerfile) -> Runner:
    written = read_text(path, MAX_BYTES)
    script = "\n".join([*dockerfile.exports, written])
    for pattern, replacement in _REWRITES:
        script = re.sub(pattern, replacement, script)
    # A message may name a program that is not run, so what is quoted is looked at last.
    programs = (row for text in (unquoted(script), script) for row in _PROGRAMS if re.search(row[0], text))
    if (program := next(programs, None)) is None:
        raise InputError(f"{path} runs no pytest, unittest, go test, cargo test or npm test; {_FIX}")
    if _SEARCHES_THE_WORK.search(script):
        raise InputError(f"{path} searches the solution's patch, which pairlab does not give it; {_FIX}")
    _, language, visible_command = program
    setup = setup_of(dockerfile, runner_installs(written, _TESTS), written)
    return Runner(language, setup and keep_pins(setup), script, visible_command)
