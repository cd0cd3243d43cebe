"""`pairlab pair` leaves a user's repository as it was, and `apply` adds only a branch."""

import asyncio
import json
import shutil
from pathlib import Path

import pytest

from pairlab.authoring.own_repository import OwnRepository
from pairlab.catalog.listing import read_state
from pairlab.config import sessions_folder
from pairlab.errors import InputError
from pairlab.exporters.datasets import DatasetOptions, export_dataset
from pairlab.launch.host import host
from pairlab.launch.start import create_session
from pairlab.record import events as ev
from pairlab.reports import load_corpus
from pairlab.reports.selection import select
from pairlab.reports.settings import ReportSettings
from pairlab.seats.prompt_templates import load_prompts, render
from pairlab_tui.cli import app
from tests.support.library import write_session
from tests.support.machine import require_sandbox
from tests.support.sessions import Saved, bash, script, until
from tests.support.user_repository import (
    IDENTITY,
    SECRET,
    SUBMODULE,
    UNCOMMITTED,
    fingerprint,
    git,
    make_user_repository,
)

SAMPLES = Path(__file__).parents[1] / "samples"
TESTS = """import unittest
from shop import cart


class Cart(unittest.TestCase):
    def test_total(self):
        assert cart.total([1, 2]) == 3

    def test_that_already_fails(self):
        assert cart.total([]) is None
"""


def adds(name, module):
    test = f"import unittest\nfrom shop import {module}\n\nclass Case(unittest.TestCase):\n"
    test += f"    def test_{name}(self):\n        assert {module}.{name}()\n"
    return [
        bash(f"printf '\\n\\ndef {name}():\\n    return 1\\n' >> shop/{module}.py"),
        {"tool": "write", "path": f"tests/test_{name}.py", "content": test},
    ]


@pytest.fixture
def repository(tmp_path):
    return make_user_repository(tmp_path, {"tests/test_cart.py": TESTS})


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs pairlab in this process, and gives what it printed."""
    monkeypatch.setenv("PAIRLAB_SANDBOX", "none")

    def run(*words):
        capsys.readouterr()
        assert not app(list(map(str, words)), standalone_mode=False)
        return capsys.readouterr()

    return run


@pytest.fixture
def pair(command, tmp_path):
    def run(first, second, *words):
        seats = [word for calls in (first, second) for word in ("--seat", script(tmp_path / "x", *calls))]
        goals = () if "--goal" in words else ("--goal", "Add a tax", "--goal", "Add a slug")
        printed = command("pair", *words, *goals, *seats, "--json")
        return json.loads(printed.out), printed.err

    return run


def outside_objects(fingerprint):
    return {path: found for path, found in fingerprint.items() if not path.startswith(".git/objects/")}


@pytest.mark.slow
def test_pair_changes_nothing_and_apply_adds_a_branch(repository, pair, command, tmp_path, monkeypatch):
    (tmp_path / "goal.md").write_text("# Add a slug\n\nIn lower case.\n")
    monkeypatch.chdir(repository.path / "shop")
    before, head = repository.fingerprint(), repository.git("rev-parse", "HEAD")
    looks = bash(f"ls -A; cat .env notes.txt *.txt '{repository.path}/.env'; env; git log --all -p")
    summary, told = pair(
        [looks, *adds("tax", "cart"), bash("chmod +x shop/cart.py")],
        [*adds("slug", "names"), bash(f"echo mine > {SUBMODULE}/mine.txt")],
        *(
            "--goal",
            "Add a tax",
            "--goal",
            f"@{tmp_path}/goal.md",
            "--sandbox",
            require_sandbox("bubblewrap"),
        ),
    )
    assert repository.fingerprint() == before
    assert "Uncommitted and ignored files stay out" in told
    assert told.index("python3 -m unittest discover -s tests -v  (guessed") < told.index("feature 1")
    assert (summary["outcome"], summary["hidden_tests"], summary["set_aside"]) == ("pass", False, {})
    assert [(run["passed"], run["failing"]) for run in summary["tests"]] == [(2, [])] * 2 + [(3, [])] * 2
    saved = Saved(Path(summary["session"]))
    assert "run.sh" in saved.outputs("A")[0]
    assert not saved.holds(SECRET)
    assert not saved.holds(UNCOMMITTED)
    assert not any("aside" in notice.text for notice in saved.of(ev.Notice))

    write_session(sessions_folder() / "a-later-session-on-a-task")
    applied = json.loads(command("apply", "last", "--branch", "both", "--json").out)
    after = outside_objects(repository.fingerprint())
    assert after.keys() - before.keys() == {".git/refs/heads/both", ".git/logs/refs/heads/both"}
    assert outside_objects(before).items() <= after.items()
    assert not repository.hook_log.exists()
    assert applied["left_out"] == [SUBMODULE, f"{SUBMODULE}/mine.txt"]
    assert repository.git("rev-parse", "both^1^", "both^2^").split() == [head, head]
    subjects = [repository.git("log", "-1", "--format=%s", f"both{step}") for step in ("^1", "^2", "")]
    assert subjects == ["Add a tax", "Add a slug", "Merge the work of seats A and B"]
    assert "scripted" in repository.git("log", "-1", "both^2")
    assert set(repository.git("log", "--format=%an%n%ce", "both").split("\n")) == set(IDENTITY)
    changed = ["shop/cart.py", "shop/names.py", "tests/test_slug.py", "tests/test_tax.py"]
    assert repository.git("diff", "--name-only", "HEAD", "both").split() == changed
    assert repository.git("ls-tree", "both", "shop/cart.py").startswith("100755")
    repository.git("fsck", "--strict")
    for name, cause in (
        ("both", "already"),
        ("main", "already"),
        ("a b", "allows no"),
        ("both/x", "no branch"),
    ):
        with pytest.raises(InputError, match=cause):
            command("apply", "last", "--branch", name)


@pytest.mark.slow
def test_a_conflict_gives_a_branch_for_each_seat_and_a_repair_says_so(repository, pair, command):
    sides = adds("tax", "cart"), adds("slug", "cart")
    assert pair(*sides, repository.path)[0]["outcome"] == "conflict"
    assert "merge open-b" in command("apply", "last", "--branch", "open").out
    assert repository.git("branch", "--format=%(refname:short)").split() == ["main", "open-a", "open-b"]
    command("judge", "last", "--repair", "auto")
    assert json.loads(command("apply", "last", "--branch", "open", "--json").out)["repaired_by"] == "auto"

    assert pair(*sides, repository.path, "--repair", "auto")[0]["rescued_by"] == "repair"
    command("apply", "last", "--branch", "mended")
    assert "as auto repaired it" in " ".join(repository.git("log", "-1", "mended").split())
    merged = repository.git("show", "mended:shop/cart.py")
    assert ("def tax" in merged, "def slug" in merged, "<<<" in merged) == (True, True, False)


@pytest.mark.slow
def test_a_session_outlives_its_repository(repository, command, tmp_path, monkeypatch):
    async def interrupted():
        seats = [script(tmp_path / "x", *adds("tax", "cart")), script(tmp_path / "x", bash("true"))]
        plan = OwnRepository.read(repository.path).plan(["Tax", "Slug"], seats, sandbox="none")
        async with host(folder := await create_session(plan, print)) as hosted:
            await until(hosted, lambda state: state.phase == "working")
        return folder

    folder = asyncio.run(interrupted())
    with pytest.raises(InputError, match="no verdict yet"):
        command("apply", folder)
    repository.git("commit", "--all", "--message", "HEAD moves on")
    moved = repository.path.rename(tmp_path / "moved")

    assert "FAILED: no work" in command("resume", folder).out
    assert json.loads(command("diagnose", folder, "--json").out)["why"]["kind"] == "no_work"
    again = json.loads(command("judge", folder, "--again", "--json").out)
    assert (again["outcome"], again["hidden_tests"]) == ("tests_failed", False)
    for kind in ("html", "markdown"):
        command("export", folder, "--format", kind, "--out", tmp_path / kind)
        assert "No hidden tests were involved" in (tmp_path / kind).read_text()
    worker = script(tmp_path / "x", *adds("slug", "names"))
    fork = command("fork", folder, "--at", 1, "--seat", "same", "--seat", worker, "--json")
    assert json.loads(fork.out)["outcome"] == "pass"

    with pytest.raises(InputError, match="inside a clone that has it"):
        command("apply", "last")
    monkeypatch.chdir(moved)
    command("apply", "last", "--branch", "late")
    assert git(moved, "merge-base", "late", "main") == git(moved, "rev-parse", "main^")


@pytest.mark.slow
def test_a_detached_worktree_of_a_partial_clone_with_no_tests(pair, command, tmp_path):
    files = {".gitattributes": "*.bin filter=lfs\n", "big.bin": "a pointer\n", "far/away.txt": "far\n"}
    origin = make_user_repository(tmp_path, files)
    origin.git("config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--depth=1", "--filter=blob:none", "--sparse", origin.path.as_uri(), "clone")
    clone, linked = tmp_path / "clone", tmp_path / "linked tree"
    git(clone, "config", "user.name", "Someone")
    git(clone, "config", "user.email", "someone@example.org")
    git(clone, "worktree", "add", "--detach", str(linked))
    before = fingerprint(clone), fingerprint(linked)
    summary, told = pair([bash("echo a > a.txt")], [bash("echo b > b.txt")], linked, "--test", "")
    assert (fingerprint(clone), fingerprint(linked)) == before
    for words in ("a detached HEAD", "LFS are their pointers", "lacks the contents of far/away.txt"):
        assert words in told
    assert (summary["outcome"], summary["checked"]) == ("pass", False)
    assert "nothing was checked" in command("apply", "last", "--branch", "both").out
    assert git(clone, "diff", "--name-only", "HEAD", "both").split() == ["a.txt", "b.txt"]


@pytest.mark.slow
def test_a_later_repairer_does_not_hide_that_nothing_was_checked(repository, pair, command, tmp_path):
    sides = [bash("echo one > notes.txt")], [bash("echo two > notes.txt")]
    assert pair(*sides, repository.path, "--test", "false")[0]["outcome"] == "conflict"
    repairer = script(tmp_path / "x", bash("echo both > notes.txt"))
    said = " ".join(command("judge", "last", "--repair", repairer).out.split())
    assert "Nothing was checked" in said and "tests pass" not in said


def test_bad_input_is_refused_with_its_cause(repository, command, tmp_path, home):
    git(tmp_path, "init", "--quiet", "unborn")
    usual = [repository.path, "--goal", "Tax", "--seat"]
    seat = script(tmp_path / "x", bash("true"))
    for words, cause in (
        ([tmp_path, "--goal", "Tax", "--seat", seat], "not in a git repository"),
        ([tmp_path / "unborn", "--goal", "Tax", "--seat", seat], "no commit yet"),
        ([*usual, seat, "--seat", seat], "1 goal and 2 seats"),
        ([*usual, seat, "--goal", " "], "goal 2 is empty"),
        ([*usual, seat, "--goal", "@absent.md"], "absent.md"),
        ([*usual, seat, "--assign", "A=1,2"], "every goal and no other"),
        ([*usual, seat, "--rules", "cooperbench-union"], "drop --rules"),
        ([*usual, "bot:careful"], "a goal has none"),
    ):
        with pytest.raises(InputError, match=cause):
            command("pair", *words)
    with pytest.raises(InputError, match="is on a task"):
        command("apply", SAMPLES / "session-1")
    assert not list(home.glob("sessions/*"))


def test_no_prompt_speaks_of_hidden_tests_or_of_setting_tests_aside():
    settings = read_state(SAMPLES / "session-pair-1").origin.settings
    for seats in (settings.seats, settings.seats[:1]):
        team = settings.model_copy(update={"seats": seats})
        for name, prompts in (("A", load_prompts(None)), ("SV", load_prompts(None, "supervisor"))):
            seat = seats[0].model_copy(update={"name": name, "prompts": prompts})
            text = render("system", seat, team.brief(seat))
            assert "the repository's tests" in text
            assert "hidden" not in text
            assert "aside" not in text


def test_it_is_never_pooled_with_a_benchmark_and_runs_nothing_from_elsewhere(command, tmp_path):
    own = shutil.copytree(SAMPLES / "session-pair-1", tmp_path / "both" / "own")
    shutil.copytree(SAMPLES / "session-1", tmp_path / "both" / "benchmark")
    for folder, rules in ((own, "own-tests+repair:auto"), (own.parent, "strict")):
        corpus = select(load_corpus([folder]), ReportSettings(), print)
        assert [condition.rules for condition in corpus.conditions] == [rules]
    assert corpus.dropped == {"no_hidden_tests": 1}
    written = export_dataset([own], "sft", tmp_path / "data", DatasetOptions())
    assert ["no hidden tests" in why for why in written.left_out.values()] == [True]
    for words in (["judge", own, "--again"], ["fork", own, "--at", 1, "--sandbox", "none"]):
        with pytest.raises(InputError, match="made elsewhere"):
            command(*words)
