"""Changes that git does not list: which are kept, which are named, and which are only a tool's output."""

import os
import shutil
import subprocess

import pytest

from pairlab.vcs import objects, unlisted_files
from pairlab.vcs.snapshots import IGNORED, PRODUCT, Snapshotter
from pairlab.vcs.store import Entry
from tests.support.tiny_task import tree_of, write_files

RULES = "lib/ build/ dist/ target/ node_modules/ *.egg-info/ .coverage *.log *.gen.py /app env/ *.so"
BASE = {"src/a.py": "a\n", "src/index.ts": "", ".gitignore": RULES.replace(" ", "\n")}
PRODUCTS = {"gen/table.py": "made\n", "lib/made.py": "made\n", "node_modules/dep/index.js": "made\n"}


class Workspace:
    def __init__(self, store, tmp_path):
        self.store, self.folder = store, tmp_path / "workspace"
        self.base = store.with_entries(
            tree_of(store, tmp_path, BASE), {"vendor/sub": Entry("160000", "1" * 40)}
        )
        self.snapshots = Snapshotter(store, self.folder, tmp_path / "index", self.base)
        self.snapshots.restore(self.base)
        store.give_repository(self.base, self.folder)
        self.snapshots.exclude_products(write_files(tmp_path / "products", PRODUCTS))
        shutil.copytree(tmp_path / "products", self.folder, dirs_exist_ok=True)

    def run(self, command):
        sealed = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull}
        subprocess.run(["sh", "-ec", command], cwd=self.folder, env=sealed, check=True)
        return self.take()

    def write(self, *paths):
        write_files(self.folder, dict.fromkeys(paths, "mine\n"))
        return self.take()

    def take(self):
        """The files that the work adds, and what is left out."""
        capture = self.snapshots.take()
        added = self.store.entries(capture.tree).keys() - self.store.entries(self.base).keys()
        return {path: self.store.read(capture.tree, path).decode() for path in added}, capture.left_out


@pytest.fixture
def workspace(store, tmp_path):
    return Workspace(store, tmp_path)


HIDDEN = ["lib/x.py", "lib/deep/er/data.json", "src/x.gen.py", "notes.bak", "build/helper.py"]


@pytest.mark.parametrize("path", HIDDEN)
def test_an_ignored_file_is_named_until_it_is_added_and_is_then_followed(workspace, path):
    assert workspace.write(path) == ({}, {path: IGNORED})
    assert workspace.run(f"git add -f {path}; git commit -qm x") == ({path: "mine\n"}, {})
    assert workspace.run(f"rm -rf .git; echo later > {path}") == ({path: "later\n"}, {})


@pytest.mark.parametrize("path", [*HIDDEN, *PRODUCTS, ".vscode/settings.json", "vendor/sub/x.py", "run.log"])
def test_a_file_that_is_meant_is_kept_and_is_followed_after_a_resume(workspace, path):
    workspace.snapshots.keep([path])
    assert workspace.write(path) == ({path: "mine\n"}, {})
    workspace.snapshots.carry_on(workspace.snapshots.take().tree)
    assert workspace.run(f"echo later > {path}") == ({path: "later\n"}, {})


def test_the_ordinary_output_of_tests_and_builds_is_not_named(workspace):
    write_files(workspace.folder, {"app": b"\x7fELF\0", "env/pyvenv.cfg": ""})
    (workspace.folder / "app").chmod(0o755)
    output = """
        src/__pycache__/a.pyc .pytest_cache/README.md target/debug/out.rs node_modules/new/index.js
        .coverage src/a.egg-info/PKG-INFO build/lib/src/a.py dist/a-1.tar.gz dist/index.js lib/index.js
        lib/index.d.ts run.log src/a.so src/a.py.bak src/.a.py.swp src/a.py~ .idea/x.xml
        .vscode/settings.json env/bin/x.py
    """
    assert workspace.write(*output.split()) == ({}, {})
    assert workspace.run("touch gen/table.py lib/made.py") == ({}, {})


def test_a_folder_with_a_tools_name_is_the_seats_when_it_lies_among_the_source(workspace):
    assert workspace.write("src/target/x.py", "target/x.py") == ({}, {"src/target/x.py": IGNORED})


def test_adding_whole_folders_takes_in_no_cache_and_no_untouched_product(workspace):
    workspace.write("lib/x.py", "lib/__pycache__/x.pyc")
    assert workspace.run("git add -A; git add -f lib") == ({"lib/x.py": "mine\n"}, {})


@pytest.mark.parametrize("path", ["gen/table.py", "lib/made.py"])
def test_a_change_to_a_product_is_named_until_it_is_added(workspace, path):
    assert workspace.write(path) == ({}, {path: PRODUCT})
    assert list(workspace.run(f"rm {path}")[1]) == [path]
    assert workspace.run(f"echo made > {path}") == ({}, {})
    assert workspace.run(f"echo mine > {path}; git add -f {path}") == ({path: "mine\n"}, {})


def test_undoing_a_change_to_a_product_puts_the_setups_version_back(workspace):
    workspace.snapshots.keep(["gen/table.py"])
    workspace.write("gen/table.py")
    workspace.snapshots.restore(workspace.base)
    assert (workspace.folder / "gen/table.py").read_text() == "made\n"
    assert workspace.take() == ({}, {})


def test_files_under_a_submodules_path_are_plain_files(workspace):
    assert workspace.write("vendor/sub/x.py") == ({"vendor/sub/x.py": "mine\n"}, {})
    assert set(workspace.write("vendor/sub/y/z.py")[0]) == {"vendor/sub/x.py", "vendor/sub/y/z.py"}


def test_a_seats_own_new_rule_hides_nothing_unsaid(workspace):
    added, left_out = workspace.run("echo '*' > src/.gitignore; echo x > src/new.py")
    assert (added, left_out) == ({}, {"src/.gitignore": IGNORED, "src/new.py": IGNORED})


def test_a_file_inside_git_cannot_be_kept(workspace):
    workspace.snapshots.keep([".git/hooks/x"])
    assert workspace.write(".git/hooks/x") == ({}, {".git/hooks/x": "it is inside .git"})


@pytest.mark.parametrize(
    "damage", ["echo x > .git/index", "rm .git/index; mkfifo .git/index", "git update-index --split-index"]
)
def test_an_index_that_cannot_be_read_costs_no_other_work(workspace, damage):
    assert workspace.run(f"{damage}; echo x > new.py") == ({"new.py": "x\n"}, {})


def test_the_workspaces_own_git_settings_are_not_obeyed(workspace):
    workspace.write("lib/x.py")
    added, _ = workspace.run("git add -f lib/x.py; git config core.fsmonitor 'touch obeyed'")
    assert list(added) == ["lib/x.py"]
    assert not (workspace.folder / "obeyed").exists()


def test_a_step_that_changed_nothing_runs_git_once_and_reads_no_folder(workspace, monkeypatch):
    monkeypatch.setattr(unlisted_files, "_COARSEST_CLOCK_NS", -1)
    workspace.write("lib/x.py", "vendor/sub/x.py")
    calls = []

    def counted(function):
        return lambda *words, **options: calls.append(words[0]) or function(*words, **options)

    monkeypatch.setattr(objects, "run_git", counted(objects.run_git))
    monkeypatch.setattr(os, "scandir", counted(os.scandir))
    assert list(workspace.snapshots.take().left_out) == ["lib/x.py"]
    assert calls == ["ls-files"]


def test_a_huge_ignored_folder_is_searched_only_in_part_and_hides_no_other(workspace, monkeypatch):
    monkeypatch.setattr(unlisted_files, "MOST_FOLDERS", 10)
    _, left_out = workspace.write(*(f"lib/{n}/x.py" for n in range(40)), "build/helper.py")
    assert "build/helper.py" in left_out
    assert 1 < len(left_out) < 10
