import subprocess

import pytest

from pairlab.errors import InputError
from pairlab.record import events as ev
from pairlab.tasks.find import find_task
from pairlab.tasks.trees import add_base
from tests.support.machine import dataset
from tests.support.sessions import bash, run
from tests.support.tiny_task import MANIFEST, write_files


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + MANIFEST.encode(),
        MANIFEST.replace("\n", "\r\n").encode(),
        MANIFEST.replace("\n", "\n\n").encode("utf-16"),
        MANIFEST.replace("name =", "Name =")
        .replace("[tests]", "[Tests]")
        .replace('"python"', '"Python"')
        .encode(),
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(task, saved):
    clean = find_task(str(task))
    (task / "task.toml").write_bytes(saved)
    assert find_task(str(task)) == clean


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("command =", "comand =", "unknown key tests.comand; did you mean command?"),
        ('name = "tiny"\n', "", "name is missing"),
        ("timeout = 60", 'timeout = "soon"', "tests.timeout: input should be a valid number"),
        ("format = 1", "format = 2", "upgrade pairlab"),
        ("[repo]", "[repo", "not valid TOML"),
        ('path = "repo"', 'path = "."', "holds the hidden tests too"),
        ('path = "repo"', 'url = "x"', "both a url and a commit"),
        ('path = "repo"', 'url = "x"\ncommit = "main"', "a branch or a tag can move"),
    ],
)
def test_a_broken_manifest_gets_one_line_with_the_file_and_the_cause(task, old, new, complaint):
    write_files(task, {"task.toml": MANIFEST.replace(old, new)})
    with pytest.raises(InputError, match=r"task\.toml") as error:
        find_task(str(task))
    assert complaint in str(error.value)
    assert "\n" not in str(error.value)


def test_features_are_in_numeric_order_and_0_is_a_feature_like_any_other(task):
    (task / "feature1").rename(task / "feature10")
    (task / "feature3").rename(task / "feature0")
    loaded = find_task(str(task))
    assert list(loaded.features) == [0, 2, 10]
    assert [feature.id for feature in loaded.choose([0])] == [0]


def test_a_cooperbench_folder_loads_as_it_is_even_with_id_0(task, tmp_path):
    folder = tmp_path / "some_lib_task/task0"
    folder.parent.mkdir()
    task.rename(folder)
    (folder / "task.toml").unlink()
    files = {
        "Dockerfile": f"RUN git clone https://example.invalid/b repo && \\\r\n git checkout {'a' * 40}\r\n",
        "runner.sh": "pip install -e .\npip install pytest\npython -m pytest tests/secret.py -v\n",
        "feature1/feature.md": "**Title**: Add a `thing`\n\nMore.",
    }
    loaded = find_task(str(write_files(folder, files)))
    assert (loaded.name, loaded.image) == ("cooperbench/some_lib/0", "akhatua/cooperbench-some-lib:task0")
    assert (loaded.repo.url, loaded.repo.commit) == ("https://example.invalid/b", "a" * 40)
    assert loaded.setup == "pip install -e .\npip install pytest"
    assert "\npython -m pytest tests/secret.py -v\n" in loaded.test_command
    assert "secret" not in loaded.visible_test_command
    assert loaded.features[1].spec().title == "Add a thing"


@pytest.fixture
def upstream(task, tmp_path):
    """The task's base as a commit of a repository in which a later, tagged commit holds the answer."""
    folder = tmp_path / "clones/owner/name"
    folder.parent.mkdir(parents=True)
    (task / "repo").rename(folder)

    def git(*arguments):
        identity = ["-c", "user.name=x", "-c", "user.email=x@localhost", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True).strip()

    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "base"]):
        git(*step)
    base = git("rev-parse", "HEAD")
    write_files(folder, {"shapes.py": "SECRET-FIX\n"})
    git("commit", "-qam", "fix")
    git("tag", "v2")

    def point_at(url, commit=base):
        write_files(
            task, {"task.toml": MANIFEST.replace('path = "repo"', f'url = "{url}"\ncommit = "{commit}"')}
        )
        return find_task(str(task))

    return folder, point_at


async def test_later_history_is_absent_from_the_workspace(task, upstream, monkeypatch):
    folder, point_at = upstream
    monkeypatch.setenv("PAIRLAB_REPOS", str(folder.parent.parent))
    point_at("https://example.invalid/owner/name.git")
    saved = await run(task, [bash("git cat-file --batch-all-objects --batch | tr -d '\\0'")])
    (result,) = saved.of(ev.Result)
    assert "def one()" in result.output
    assert "SECRET-FIX" not in result.output


def test_a_repository_is_fetched_once(upstream, store):
    folder, point_at = upstream
    told = []
    trees = [add_base(point_at(folder.as_uri()), store, told.append) for _ in range(2)]
    assert len(told) == 1
    assert store.read(trees[1], "shapes.py").startswith(b"def one")


def test_a_commit_that_cannot_be_had_names_the_way_to_supply_it(upstream, store):
    folder, point_at = upstream
    with pytest.raises(InputError, match=r"FOLDER/owner/name and set PAIRLAB_REPOS"):
        add_base(point_at(folder.as_uri(), "b" * 40), store, print)


def test_all_click_and_jinja_tasks_load():
    tasks = [find_task(str(folder)) for folder in dataset().glob("pallets_*/task*")]
    assert sorted(len(task.features) for task in tasks) == [7, 8, 10, 10, 10, 12]
