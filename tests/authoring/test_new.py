"""`tasks new` makes tasks from real git histories."""

import json
import re
import subprocess

import pytest

from pairlab.authoring.draft import DRAFT_NOTE, DraftOptions, check_draft, draft_spec, draft_task
from pairlab.authoring.guess import TreeFiles, guess_environment
from pairlab.errors import InputError
from pairlab.tasks.model import Upstream
from tests.support.sessions import pairlab
from tests.support.tiny_task import NAMES, SHAPES, write_files


class Repo:
    def __init__(self, folder):
        self.folder = write_files(folder, {"shapes.py": SHAPES, "CHANGES.md": "Changes\n"})
        self.git("init", "-q", "--initial-branch=main")
        self.root = self.commit("Start")

    def git(self, *args):
        who = ("-c", "user.name=Test Author", "-c", "user.email=author@example.com", "-c", "commit.gpgsign=0")
        return subprocess.run(
            ["git", *who, *args], cwd=self.folder, capture_output=True, text=True
        ).stdout.strip()

    def commit(self, message, files=None):
        write_files(self.folder, files or {})
        self.git("add", "-Af")
        self.git("commit", "-qm", message)
        return self.git("rev-parse", "HEAD")

    def build(self, number, branch=None, **more):
        if branch:
            self.git("switch", "-qc", branch, self.root)
        name = NAMES[number]
        code = (self.folder / "shapes.py").read_text()
        test = "import unittest, shapes\nclass T(unittest.TestCase):\n"
        test += f"    def test(self): assert shapes.{name}()\n"
        files = {
            "shapes.py": code.replace(f"{name}():\n    return None", f"{name}():\n    return {number}"),
            "CHANGES.md": (self.folder / "CHANGES.md").read_text() + f"- {name}\n",
            f"tests/test_{name}.py": test,
        }
        return self.commit(f"Make {name} count", files | more)

    def state(self):
        return {path: path.stat().st_mtime_ns for path in self.folder.rglob("*")}

    def draft(self, *changes, source=None, **options):
        request = DraftOptions(source or str(self.folder), changes, self.folder.parent / "made", **options)
        return draft_task(request, print)


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "my repo")


def changed(patch_file):
    return [line.split(" b/")[1] for line in patch_file.read_text().splitlines() if line.startswith("diff ")]


@pytest.mark.slow
def test_branches_become_a_sound_task_and_the_repository_is_only_read(repo, tmp_path):
    repo.build(1, "first")
    repo.commit("Explain it", {"notes.py": "# More.\n"})
    repo.build(2, "second")
    before, out = repo.state(), tmp_path / "made"
    options = ("--out", out, "--sandbox", "none", "--repeat", "1", "--json")
    done = pairlab("tasks", "new", repo.folder, "first", "second", *options)
    result = json.loads(done.stdout)
    assert (done.returncode, result["ok"], result["combined"], result["base"]) == (0, True, True, repo.root)
    assert result["pairs"] == [{"features": [1, 2], "status": "conflict", "files": ["CHANGES.md"]}]
    assert changed(out / "feature1/feature.patch") == ["CHANGES.md", "notes.py", "shapes.py"]
    assert changed(out / "feature1/tests.patch") == ["tests/test_one.py"]
    assert (out / "feature1/feature.md").read_text().startswith("# Make one count\n\nExplain it\n")
    assert repo.state() == before and not (out / "repo/.git").exists()
    again = pairlab("tasks", "new", repo.folder, "second", *options)
    assert again.returncode == 2 and "never overwritten" in again.stderr and (out / "feature2").is_dir()


def test_a_later_commit_is_moved_onto_the_base_without_what_came_between(repo):
    first = repo.build(1)
    repo.commit("Unrelated", {"other.py": ""})
    draft = repo.draft(repo.build(3), first, source=repo.folder.as_uri())
    assert draft.task.repo == Upstream(repo.folder.as_uri(), repo.root)
    reference = draft.task.features[1].reference_file
    assert changed(reference) == ["shapes.py"] and "return 1" not in reference.read_text()


@pytest.mark.slow
async def test_a_conflict_is_resolved_as_the_history_resolved_it(repo):
    repo.build(1, "first", **{"version.py": "A = 1\n"})
    repo.build(2, "second", **{"version.py": "B = 2\n"})
    repo.git("switch", "-q", "main")
    repo.git("merge", "--no-ff", "-m", "Merge first", "first")
    repo.git("merge", "second")
    repo.commit("Merge second", {"version.py": "A = 1\nB = 2\n", "CHANGES.md": "Both\n"})
    draft = repo.draft("first", "second")
    checkup = await check_draft(draft, sandbox="none", repeat=1, tell=print)
    assert draft.base == repo.root and checkup.has_combined and not checkup.defects
    assert "+A = 1\n+B = 2\n" in (draft.task.folder / "combined.patch").read_text()


@pytest.mark.slow
async def test_a_merge_that_fails_the_tests_is_not_kept_as_the_combined_solution(repo):
    repo.build(1, "first")
    repo.build(2, "second", **{"shapes.py": SHAPES + "\n\none, two = int, lambda: 2\n"})
    checkup = await check_draft(repo.draft("first", "second"), sandbox="none", repeat=1, tell=print)
    assert not checkup.has_combined and not checkup.defects


def test_a_range_is_one_feature_and_a_base_that_a_copy_would_spoil_is_pinned(repo):
    start = repo.commit("Ignore", {".gitignore": "*.log\n", "kept.log": "tracked\n"})
    repo.build(1)
    task = repo.draft(f"{start}..{repo.build(2)}", command='echo "a\\b"', setup="", name="mine").task
    assert changed(task.features[1].tests_file) == ["tests/test_one.py", "tests/test_two.py"]
    assert task.repo == Upstream(str(repo.folder), start)
    assert (task.name, task.test_command, task.setup) == ("mine", 'echo "a\\b"', None)


def test_every_change_that_cannot_be_a_feature_is_named_and_nothing_is_written(repo, tmp_path):
    first = repo.build(1)
    dependent = repo.commit("Rework", {"shapes.py": SHAPES.replace("None", "11", 1), "tests/a.py": ""})
    untested = repo.commit("No tests", {"other.py": ""})
    only_tests = repo.commit("Only tests", {"tests/b.py": ""})
    with pytest.raises(InputError) as raised:
        repo.draft(first, dependent, untested, only_tests)
    for words in (
        f"{dependent} cannot be moved",
        f"{untested} changes no test",
        f"{only_tests} changes only",
    ):
        assert words in str(raised.value)
    assert first not in str(raised.value) and not (tmp_path / "made").exists()


def test_bad_names_are_explained(repo, tmp_path):
    first = repo.build(1)
    for changes, options, words in [
        (["nowhere"], {}, "no commit or branch named 'nowhere'"),
        (["--all"], {}, "no commit or branch"),
        ([first, first[:10]], {}, "name each change once"),
        ([repo.root], {}, "no earlier commit"),
        ([first], {"source": str(tmp_path)}, "not a git repository"),
        ([first], {"source": (tmp_path / "gone").as_uri()}, "could not be cloned"),
        ([first], {"language": "cobol"}, "give --test-command"),
    ]:
        with pytest.raises(InputError, match=words):
            repo.draft(*changes, **options)


def test_a_spec_keeps_the_message_and_loses_the_people():
    message = (
        "Add @cached (#12)\n\nIt keeps results, as Test Author <author@example.com> asked."
        " Thanks to @handle.\n\nNote: it is used by @memo.\n"
        "Signed-off-by: Other Author <other@example.com>\nCo-authored-by: x <x@example.com>"
    )
    assert draft_spec([message], {"Test Author"}) == (
        "# Add @cached\n\nIt keeps results, as someone asked. Thanks to someone.\n\n"
        f"Note: it is used by @memo.\n\n{DRAFT_NOTE}\n"
    )


@pytest.mark.parametrize(
    ("language", "files", "setup", "command"),
    [
        ("go", {"go.mod": "module x\nrequire y v1\n"}, "go mod download", "go test -v ./..."),
        ("rust", {"Cargo.toml": "[package]\n"}, None, "cargo test --offline --no-fail-fast"),
        ("javascript", {"package.json": "[broken"}, None, "node --test"),
        (
            "typescript",
            {"package.json": '{"scripts": {"test": "jest"}, "devDependencies": {"jest": "29"}}'},
            "npm install --no-package-lock",
            "npm test",
        ),
        (
            "python",
            {"pyproject.toml": "[project.optional-dependencies]\ntest = []\n", "tests/test_a.py": ""},
            "pip install -e '.[test]' pytest",
            "python -m pytest tests/test_a.py",
        ),
    ],
)
def test_the_setup_and_the_command_are_guessed_from_the_files(language, files, setup, command):
    base = TreeFiles(files, lambda path: files.get(path, ""))
    guess = guess_environment(language, base, [{"tests/test_a.py": "def test_a(): ..."}])
    assert (guess.setup, guess.command) == (setup, command)


def test_a_test_file_that_only_another_feature_adds_is_not_asked_for(tmp_path):
    tests = [{"test_a b.py": "def test(): ..."}, {"test_c.py": "def test(): ..."}]
    command = guess_environment("python", TreeFiles((), lambda _: ""), tests).command
    write_files(tmp_path, tests[0])
    shown = command.replace("python -m pytest", "printf '[%s]'")
    assert subprocess.check_output(["sh", "-c", shown], cwd=tmp_path, text=True) == "[test_a b.py]"


def changed_by(patch_file):
    return re.findall(r"(?m)^\+\+\+ b/(.*)", patch_file.read_text())


def test_source_that_is_named_like_tests_stays_in_the_solution(repo):
    package = {"pkg/__init__.py": "from . import tests\n", "pkg/tests.py": "", "pkg/spec/__init__.py": ""}
    repo.commit("Add a package", package | {"test/client.py": ""})
    source = dict.fromkeys(
        ("pkg/spec/__init__.py", "pkg/tests.py", "test/client.py"), "def test_odd(): ...\n"
    )
    task = repo.draft(repo.build(1, **source), source_paths=["test/"]).task
    assert changed_by(task.features[1].reference_file) == [
        "CHANGES.md",
        "pkg/spec/__init__.py",
        "pkg/tests.py",
        "shapes.py",
        "test/client.py",
    ]
    assert (changed_by(task.features[1].tests_file), task.source_paths) == (["tests/test_one.py"], ("test",))


def test_the_runners_settings_go_with_the_tests_and_the_rest_of_their_file_with_the_solution(repo):
    project = "[tool.shapes]\nsides = {}\n\n[tool.pytest.ini_options]\nmarkers = [{}]\n"
    repo.commit("Add settings", {"pyproject.toml": project.format(3, "")})
    feature = repo.draft(repo.build(1, **{"pyproject.toml": project.format(4, '"slow"')})).task.features[1]
    solution, tests = feature.reference_file.read_text(), feature.tests_file.read_text()
    assert "+sides = 4" in solution and "slow" not in solution
    assert '+markers = ["slow"]' in tests and "sides = 4" not in tests
