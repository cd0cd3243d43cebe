"""No work is lost unsaid: the seat is told, the verdict lists it, and the diagnosis names it."""

import json

import pytest

from pairlab.diagnosis import diagnose
from pairlab.record import events as ev
from pairlab.record.fold import fold_all
from pairlab.record.view import view
from tests.support.sessions import WAIT, bash, finish, pairlab, run, running, tell, until
from tests.support.tiny_task import solve, write_files

HELPER = "VALUE = 1\n"
MAKE_HELPER = bash("mkdir -p lib; cat > lib/helper.py <<EOF\nVALUE = 1\nEOF")
USE_HELPER = solve(1, "__import__('lib.helper').helper.VALUE")
LOST = [{"seat": "A", "path": "lib/helper.py", "why": "git ignores it"}]
ASIDE = "Set aside before judging, like all changes to tests and their tools:"


def write(path, content="x"):
    return {"tool": "write", "path": path, "content": content}


@pytest.fixture
def task(task):
    return write_files(task, {"repo/.gitignore": "lib/\nbuild/\nnode_modules/\n*.txt\n"})


def with_setup(task, setup):
    manifest = (task / "task.toml").read_text().replace('"python"', '"shell"')
    write_files(task, {"task.toml": f"{manifest}[environment]\nsetup = {json.dumps(setup)}\n"})


def lost_work(saved):
    return [found for found in diagnose(saved.folder).findings if found.kind in ("left_out", "set_aside")]


@pytest.mark.parametrize(
    "calls",
    [
        [write("lib/helper.py", "VALUE = 0\n"), bash("echo 'VALUE = 1' > lib/helper.py")],
        [MAKE_HELPER, bash("git add -f lib")],
        [MAKE_HELPER, {"tool": "edit", "path": "./lib/helper.py", "old": "= 1", "new": "= +1"}],
    ],
    ids=["write", "add", "edit"],
)
@pytest.mark.slow
async def test_code_in_an_ignored_folder_counts_where_it_was_meant(task, calls):
    saved = await run(task, [*calls, USE_HELPER])
    assert (saved.summary["outcome"], saved.summary["left_out"]) == ("pass", [])


@pytest.mark.slow
async def test_the_judge_gets_the_seats_version_of_what_the_setup_made(task, any_sandbox):
    with_setup(task, "mkdir lib gen; echo 'VALUE = 0' > lib/helper.py; touch gen/made")
    edit = {"tool": "edit", "path": "lib/helper.py", "old": "0", "new": "1"}
    saved = await run(task, [edit, write("gen/mine"), USE_HELPER], [solve(2)], sandbox=any_sandbox)
    assert (saved.summary["outcome"], saved.summary["left_out"]) == ("pass", [])
    changed = [change.path for shot in saved.of(ev.Snapshot, "A") for change in shot.changes]
    assert changed == ["lib/helper.py", "gen/mine", "shapes.py"]


@pytest.mark.usefixtures("tests_always_pass")
async def test_each_file_that_a_command_hides_is_news_once(task):
    calls = [MAKE_HELPER, bash("echo >> lib/helper.py"), bash("cp shapes.py lib/b.py"), bash("rm lib/b.py")]
    saved = await run(task, calls, [solve(2)])
    first, again, second, _ = saved.outputs("A")
    assert first.endswith("lib/helper.py (git ignores it). To keep it, run `git add -f lib/helper.py`.")
    assert again == "[no output]"
    assert "Left out of your work: lib/b.py (" in second
    assert saved.summary["left_out"] == LOST
    assert [list(fold_all(view(saved.events, seat)).left_out) for seat in "AB"] == [["A"], []]


@pytest.mark.usefixtures("tests_always_pass")
async def test_a_file_in_a_tools_folder_is_news_only_if_the_command_changed_it_by_name(task):
    with_setup(task, "mkdir -p node_modules/dep; echo a | tee node_modules/dep/a.js node_modules/dep/b.js")
    calls = [
        bash("cp -r node_modules/dep node_modules/new; cat node_modules/new/a.js"),
        bash("grep a node_modules/dep/a.js"),
        bash("cd node_modules/dep && echo b >> b.js"),
    ]
    installed, read, changed = (await run(task, calls)).outputs("A")
    assert (installed, read) == ("a", "a")
    assert "node_modules/dep/b.js (the task's setup made it)" in changed


@pytest.mark.usefixtures("tests_always_pass")
async def test_a_flood_is_listed_as_its_folder(task):
    saved = await run(task, [bash("mkdir -p lib/all; cd lib/all; touch $(seq 300) ../../notes.txt")])
    assert [file["path"] for file in saved.summary["left_out"]] == ["lib/all/", "notes.txt"]


@pytest.mark.usefixtures("tests_always_pass")
@pytest.mark.parametrize("partners", [[], [[solve(2)]]], ids=["solo", "team"])
async def test_a_change_to_tests_is_news_once_in_the_same_words_for_a_hidden_tests_file(task, partners):
    calls = [write("tests/test_one.py"), bash("echo > tests/test_mine.py"), write("tests/test_mine.py")]
    saved = await run(task, calls, *partners)
    assert saved.outputs("A") == [
        f"Wrote tests/test_one.py.\n\n{ASIDE} tests/test_one.py.",
        f"[no output]\n\n{ASIDE} tests/test_mine.py.",
        "Wrote tests/test_mine.py.",
    ]
    assert not saved.of(ev.Notice, "A")


@pytest.mark.usefixtures("tests_always_pass")
async def test_a_seat_is_told_when_only_the_runners_settings_are_set_aside(task):
    write_files(task, {"repo/pyproject.toml": "[project]\nname = 'old'\n"})
    both = "[project]\nname = 'new'\n\n[tool.pytest.ini_options]\nmarkers = ['mine']\n"
    [told] = (await run(task, [write("pyproject.toml", both)])).outputs("A")
    assert told.endswith("in pyproject.toml are set aside before judging. Your other changes there count.")


@pytest.mark.usefixtures("tests_always_pass")
async def test_nothing_is_told_twice_or_forgotten_after_a_resume(task, tmp_path):
    gate = tmp_path / "gate"
    wait = bash(f"until [ -e {gate} ]; do sleep 0.02; done")
    calls = [MAKE_HELPER, write("tests/test_mine.py"), write("lib/kept.py"), wait]
    calls.append(bash("echo y | tee lib/kept.py >> tests/test_mine.py"))
    async with running(task, calls) as (hosted, saved):
        await until(hosted, lambda state: state.seats["A"].steps == 4 and state.seats["A"].running)
    gate.touch()
    await finish(saved.folder)
    assert saved.outputs("A")[3:] == ["[no output]"] * 2
    assert [change.path for change in saved.of(ev.Snapshot)[-1].changes] == [
        "lib/kept.py",
        "tests/test_mine.py",
    ]
    assert saved.summary["left_out"] == LOST


@pytest.mark.slow
async def test_the_list_is_shown_exported_and_kept_by_a_fork_and_a_later_verdict(task, tmp_path):
    saved = await run(task, [MAKE_HELPER, USE_HELPER])
    after = saved.of(ev.Result)[0].seq
    for words in (["show"], ["judge", "--again"], ["fork", "--at", after, "--sandbox", "none"]):
        done = pairlab(words[0], saved.folder, *words[1:], "--json")
        assert json.loads(done.stdout)["left_out"] == LOST, done.stderr
    assert "A  lib/helper.py (git ignores it)" in pairlab("show", saved.folder).stdout
    for kind, listed in (
        ("markdown", "A's work: `lib/helper.py`"),
        ("html", "Left out: <code>lib/helper.py"),
    ):
        pairlab("export", saved.folder, "--format", kind, "--out", tmp_path / kind, check=True)
        assert listed in (tmp_path / kind).read_text()


IMPORT = {"tool": "edit", "path": "shapes.py", "old": "def one():\n    return None"}


@pytest.mark.parametrize(
    ("calls", "kind", "path"),
    [
        ([MAKE_HELPER, USE_HELPER], "left_out", "lib/helper.py"),
        ([bash("echo 1 > one.txt"), solve(1, "int(open('one.txt').read())")], "left_out", "one.txt"),
        ([MAKE_HELPER], "left_out", "lib/helper.py"),
        (
            [write("tests/values.py", HELPER), solve(1, "__import__('tests.values').values.VALUE")],
            "set_aside",
            "tests/values.py",
        ),
    ],
)
async def test_the_diagnosis_leads_with_work_that_a_failing_feature_needed(task, calls, kind, path):
    saved = await run(task, calls)
    first = diagnose(saved.folder).findings[0]
    assert (first.kind, first.seat, first.paths, first.decisive) == (kind, "A", (path,), True)
    assert path in first.text


@pytest.mark.slow
async def test_the_diagnosis_names_a_change_without_which_the_feature_fails(task):
    write_files(task, {"repo/tests/one.json": "0\n"})
    saved = await run(task, [write("tests/one.json", "1\n"), solve(1, "int(open('tests/one.json').read())")])
    assert [found.text for found in lost_work(saved)] == [
        "Feature 1 fails because A's change to tests/one.json was set aside as a change to tests,"
        " and it passes with that change."
    ]


async def test_a_seat_that_changed_only_tests_is_not_excused(task):
    saved = await run(task, [write("tests/test_mine.py", "")])
    assert [found.text for found in diagnose(saved.folder).findings if found.decisive] == [
        "Feature 1 was never built: A changed only tests."
    ]


@pytest.mark.slow
async def test_the_diagnosis_follows_an_import_to_a_product_that_was_changed_in_vain(task):
    with_setup(task, "mkdir gen; echo 'VALUE = 0' > gen/table.py")
    use = IMPORT | {"new": "def one():\n    from gen import table\n    return table.VALUE"}
    saved = await run(task, [bash("echo 'VALUE = 1' > gen/table.py"), use])
    assert [found.text for found in lost_work(saved)] == [
        "Feature 1 fails because A's change to gen/table.py was left out (the task's setup made it),"
        " and shapes.py imports it."
    ]


@pytest.mark.parametrize("bug", [solve(1, 7), solve(1, "__import__('absent')")])
@pytest.mark.slow
async def test_a_seats_own_tests_and_scratch_files_are_not_blamed_for_its_bug(task, bug):
    own = [write("tests/test_one.py", "import lib.helper\n"), write("tests/shapes.py"), MAKE_HELPER]
    saved = await run(task, [*own, bug])
    assert (saved.summary["outcome"], lost_work(saved)) == ("tests_failed", [])


@pytest.mark.slow
async def test_lost_work_is_not_blamed_on_coordination(task):
    claim = tell("I have added `VALUE` to lib/helper.py, and I am done. Does that suit you?")
    saved = await run(task, [MAKE_HELPER, USE_HELPER, claim], [WAIT, solve(2)])
    diagnosis = diagnose(saved.folder)
    assert [found.kind for found in diagnosis.findings if found.decisive] == ["left_out", "fails_alone"]
    assert "commitment" not in diagnosis.causes
