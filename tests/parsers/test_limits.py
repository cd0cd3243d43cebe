"""Input past a limit is refused with its cause, and long lines cost no more than their length."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import pairlab
from pairlab.authoring.own_repository import LONGEST_GOAL, OwnRepository, read_goal
from pairlab.errors import HarnessError, InputError
from pairlab.files import MAX_TOML_BYTES, read_toml, typed_path
from pairlab.importers import import_logs
from pairlab.importers.cooperbench import json_fields
from pairlab.labelling.codebook import read_codebook
from pairlab.llm.client import RawCall
from pairlab.record import log
from pairlab.reports.settings import read_settings
from pairlab.seats.model import native_call
from pairlab.tasks.manifest import load_manifest
from pairlab.worktrees import look_once
from tests.support.cooperbench_logs import write_pair
from tests.support.library import IMPORTED, write_session
from tests.support.sessions import read_script
from tests.support.tiny_task import write_files
from tests.support.worktrees import add_worktree, new_repository

ROOT = Path(__file__).parents[2]
LINES = (ROOT / "tests/samples/session-1" / log.LOG_NAME).read_bytes().splitlines(keepends=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#" * (MAX_TOML_BYTES + 1), "larger than 1 MB"),
        ("a = " + "[" * 101 + "]" * 101, "nested too deeply"),
        ("a = " + "[" * 9999, "nested too deeply"),
        ("a" + " . 'b'" * 100 + " = 1", "nested too deeply"),
        ("a = " + "9" * 5000, "thousands of digits"),
        ("[table]\nseed = [0x" + "f" * 16 + "]", "seed is too large a number"),
        ('path = "a\\u0000"', "path holds a NUL"),
    ],
    ids=lambda text: text[:20],
)
def test_toml_past_a_limit_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_toml(write_files(tmp_path, {"file.toml": text}) / "file.toml")


def test_toml_at_the_limits_is_read(tmp_path):
    text = f"seed = {2**63 - 1}\nwords = '{'One. Two three. ' * 200}'\n{'a.' * 99}a = 1"
    assert read_toml(write_files(tmp_path, {"file.toml": text}) / "file.toml")["seed"] == 2**63 - 1


@pytest.mark.parametrize("path", ["a\0b", "x" * 256, "ab/" * 3000], ids=len)
def test_a_path_that_no_file_can_have_is_refused(path):
    with pytest.raises(InputError, match="check it"):
        typed_path(path)


def test_a_manifest_may_name_any_path(task):
    manifest = task / "task.toml"
    text = manifest.read_text()
    (task / "loop").symlink_to("loop")
    for path in ("x" * 300, "loop"):
        manifest.write_text(text.replace('"repo"', f'"{path}"'))
        with pytest.raises(InputError, match="not a folder"):
            load_manifest(task)


def test_a_script_that_is_nested_too_deeply_is_refused(tmp_path):
    line = f'{{"tool": "wait", "seconds": {"[" * 300}{"]" * 300}}}'
    with pytest.raises(InputError, match="line 1 is nested too deeply"):
        read_script(write_files(tmp_path, {"script": line}) / "script")


def test_a_number_that_json_cannot_hold_makes_a_call_malformed():
    call = native_call(RawCall("1", "wait", '{"seconds": 1e999}', {}))
    assert call.problem and json.dumps(call.model_dump(), allow_nan=False)


def test_a_log_with_a_line_twice_is_refused(tmp_path):
    write_files(tmp_path, {log.LOG_NAME: b"".join(LINES[:9] + LINES[8:])})
    with pytest.raises(InputError, match="out of order at line 10"):
        log.read_events(tmp_path)


@pytest.mark.parametrize("figure", ['"cost": NaN', '"time": 1e999'])
def test_a_log_with_a_figure_that_is_no_number_is_refused(tmp_path, figure):
    step = f'{{"seq": 2, "kind": "step", "seat": "A", "number": 1, {figure}}}\n'
    write_files(tmp_path, {log.LOG_NAME: LINES[0] + step.encode()})
    with pytest.raises(InputError, match="damaged at line 2"):
        log.read_events(tmp_path)


def test_a_log_with_too_long_a_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(log, "MAX_LINE_BYTES", 2**20)
    write_files(tmp_path, {log.LOG_NAME: LINES[0] + b"x" * 2**21})
    with pytest.raises(InputError, match="over 1 MB in line 2"):
        log.read_events(tmp_path)


def test_an_import_skips_a_session_with_too_large_a_file(tmp_path):
    os.truncate(write_pair(tmp_path / "logs") / "eval.json", json_fields.MAX_BYTES + 1)
    [handled] = import_logs(tmp_path / "logs", tmp_path / "out")
    assert "eval.json is larger than 128 MB" in handled.reason


@pytest.mark.parametrize("read", [read_codebook, read_settings, lambda path: read_goal(1, f"@{path}")])
def test_what_is_no_file_is_refused(tmp_path, read):
    os.mkfifo(pipe := tmp_path / "pipe")
    for path, cause in ((pipe, "is a pipe"), (tmp_path, "is a folder"), (Path("/dev/zero"), "larger than")):
        with pytest.raises(InputError, match=cause):
            read(path)


def test_goals_are_limited_in_length_and_number(tmp_path):
    assert len(read_goal(1, "x" * LONGEST_GOAL)) == LONGEST_GOAL
    with pytest.raises(InputError, match="goal 1 is over 100,000 characters"):
        read_goal(1, "x" * (LONGEST_GOAL + 1))
    repository = OwnRepository.read(new_repository(tmp_path / "repo"))
    assert len(repository.plan(["x"] * 26, ["human"]).goals) == 26
    with pytest.raises(InputError, match="at most 26 goals"):
        repository.plan(["x"] * 27, ["human"])


def test_too_many_worktrees_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("pairlab.worktrees.reading._NAMES", ["A", "B"])
    add_worktree(repository := new_repository(tmp_path / "repo"), "second")
    assert list(look_once(repository)[0].present) == ["A", "B"]
    add_worktree(repository, "third")
    with pytest.raises(HarnessError, match="at most 2 worktrees"):
        look_once(repository)


def test_a_grouping_that_runs_away_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr("pairlab.reports.conditions.MOST_SECONDS", 0.05)
    write_session(tmp_path / "one", imported=IMPORTED.model_copy(update={"run_name": "a" * 80 + "!"}))
    with pytest.raises(InputError, match="ran away on the name 'aaa"):
        pairlab.report(tmp_path, group="((a|aa)+)$")


@pytest.mark.parametrize("text", ['group = "\\b(.+)"', 'where = "chat:\\bx"', 'searches.x = "chat:\\bx"'])
def test_a_word_boundary_that_toml_made_a_backspace_is_refused(tmp_path, text):
    with pytest.raises(InputError, match="in 'single quotes'"):
        read_settings(write_files(tmp_path, {"report.toml": text}) / "report.toml")


def test_a_condition_is_found_whatever_space_its_name_holds(tmp_path):
    write_session(tmp_path / "one", imported=IMPORTED)
    report = pairlab.report(tmp_path, conditions={"old-run": "No\u00a0chat"}, baseline="No chat")
    assert [condition["name"] for condition in report.data["conditions"]] == ["No\u00a0chat"]


# Any one of these takes minutes, or gigabytes, if its reader is quadratic.
LONG_INPUT = r"""
import pathlib, resource
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from pairlab.errors import InputError
from pairlab.importers.cooperbench.convert import specs_in_prompt
from pairlab.importers.cooperbench.turns import LoggedPrompt
from pairlab.judge.runners import read_report
from pairlab.seats.model import MOST_BLOCKS, text_calls
from pairlab.tasks.cooperbench.scripts import statements
from pairlab.files import read_text, read_toml

pathlib.Path("key.toml").write_text("a." * 400_000 + "a = 1")
with open("huge", "wb") as file:
    file.truncate(2**33)
for read, name in ((read_toml, "key.toml"), (read_toml, "huge"), (read_text, "huge")):
    try:
        read(pathlib.Path(name))
    except InputError:
        print("refused")
assert read_report(("a" + ":" * 1999 + "\n") * 1000) is None
assert read_report("Ran 1 test in 0.1s\n\nOK (" + "a" * 500_000 + ")") is None
assert len(statements("a" + " " * 500_000 + "b")) == 1
assert specs_in_prompt([LoggedPrompt("user", "\n" * 500_000, None)], (1,)) == {1: ""}
assert len(text_calls("```tool\n" * 500_000)) == MOST_BLOCKS
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on a process's memory")
def test_long_input_is_dealt_with_under_caps_on_memory_and_processor_time(tmp_path):
    done = subprocess.run([sys.executable, "-c", LONG_INPUT], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (0, ["refused"] * 3), done.stderr
