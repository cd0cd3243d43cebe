import pytest

from pairlab.judge.file_roles import FileRoles
from pairlab.judge.set_aside import judged_work, runner_scripts
from tests.support.tiny_task import tree_of

BASE = {
    "pyproject.toml": "[project]\nname = 'x'\n",
    "setup.cfg": "[metadata]\nname = x\n",
    "tests/old.py": "1",
}


@pytest.mark.parametrize(
    ("path", "content", "is_set_aside"),
    [
        *(
            (path, "x", True)
            for path in ("metrics_test.go", "a/test_b.py", "src/__tests__/a.ts", "a.spec.ts")
        ),
        *((path, "x", True) for path in ("conftest.py", "src/conftest.py", "pytest.ini", "sitecustomize.py")),
        *(
            (path, "x", True)
            for path in ("pytest.py", "unittest/__main__.py", "x-1.dist-info/entry_points.txt")
        ),
        *((path, "x", True) for path in ("tests/old.py", "checks/hidden.py", "checks")),
        *(
            (path, "x", False)
            for path in ("latest.py", "contest.py", "attests/a.py", "testing.py", "checks/b.py")
        ),
        ("pyproject.toml", "[project]\nname = 'y'\n", False),
        ("pyproject.toml", BASE["pyproject.toml"] + "[tool.pytest.ini_options]\naddopts = '-k good'\n", True),
        ("setup.cfg", "[metadata]\nname = y\n", False),
        ("setup.cfg", BASE["setup.cfg"] + "[tool:pytest]\naddopts = -k good\n", True),
        ("Cargo.toml", "[package]\nname = 'y'\n", False),
        ("Cargo.toml", "[package]\nautotests = false\n", True),
        *((path, "x", True) for path in (".cargo/config.toml", ".npmrc", "Conftest.py", "x.DIST-INFO/a")),
    ],
)
def test_tests_and_their_configuration_are_undone_and_listed(store, tmp_path, path, content, is_set_aside):
    base, tree = tree_of(store, tmp_path, BASE), tree_of(store, tmp_path, BASE | {path: content})
    work = judged_work(store, base, tree, FileRoles(frozenset({"checks/hidden.py"})))
    assert (work.tree, work.set_aside) == ((base, (path,)) if is_set_aside else (tree, ()))


def test_the_script_that_runs_the_tests_is_protected_but_the_code_that_it_names_is_not():
    assert runner_scripts("CI=1 sh ./run.sh lib.py && bin/check") == {"run.sh", "bin/check"}
    assert runner_scripts("bash -eo pipefail a.sh; cd sub && timeout 60 ./b.sh") == {"a.sh", "sub/b.sh"}
    assert "lib.py" not in runner_scripts("python -m pytest --doctest-modules lib.py")
