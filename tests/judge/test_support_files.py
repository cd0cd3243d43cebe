"""What only the tests use is set aside under any name, and right work away from the reference's is kept."""

from dataclasses import replace

import pytest

from pairlab.judge.file_roles import FileRoles
from tests.judge.test_file_roles import work_on
from tests.support.runner_tasks import UNITTEST

SAME = "def same(one, other):\n    return one == other\n"
PRODUCT = {"calc/__init__.py": "", "calc/a.py": "", "a.go": "package calc\n", "go.mod": "module x.org/m\n"}
QA, USES_QA = {"qa/compare.py": SAME}, "from qa.compare import same\n"
GOLDEN, USES_GOLDEN = {"internal/golden/g.go": ""}, 'import "x.org/m/internal/golden"\n'
CASES, READS_CASES = {"cases/one.json": ""}, 'glob("cases/*.json")\n'
FOR_TESTS = {"src/lib.rs": "#[cfg(test)]\n#[allow(unused)]\nmod util;\n"}

# The base's files, of which the seat changes the first, and a hidden test's text.
SUPPORT = {
    "a comparison": (QA, USES_QA),
    "one that an older test uses": (QA | {"tests/test_old.py": USES_QA}, ""),
    "one that only the runner's settings name": (
        QA
        | {"pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["qa"]\n[tool.ruff]\nsrc = ["qa"]\n'},
        USES_QA,
    ),
    "a script that checks the product": (
        {"scripts/check_examples.py": 'import calc\nif __name__ == "__main__": ...\n'},
        "from scripts import check_examples\n",
    ),
    "a helper's helper": ({"qa/limits.py": "", "qa/compare.py": "from .limits import MOST\n"}, USES_QA),
    "a helper's data": ({"rows/a.csv": "", "qa/compare.py": 'open("rows/a.csv")\n'}, USES_QA),
    "an internal Go package": (GOLDEN | {"a_test.go": USES_GOLDEN}, ""),
    "data by a pattern": (CASES, READS_CASES),
    "data by its folder": (CASES, 'ROOT / "cases" / name\n'),
    "data by a template": (CASES, 'open(f"{ROOT}/../cases/{name}.json")\n'),
    "data that is named for an input": ({"cases/one.want": ""} | CASES, READS_CASES),
    "data that an inline test reads": (
        {"rows/a.txt": "", "src/lib.rs": '#[test]\nfn old() {\n    include_str!("../rows/a.txt");\n}\n'},
        "",
    ),
    "data in a Go package": ({"calc/cases.json": "", "calc/a_test.go": 'os.ReadFile("cases.json")\n'}, ""),
    "a fake among the source": ({"calc/fakes.py": "import calc\n"}, "from calc.fakes import Db\n"),
    "one beside its tests": (
        {
            "src/mocks/db.ts": "",
            "src/app.ts": 'import "./db.ts";\n',
            "src/db.test.ts": 'import { Db } from "./mocks/db.ts";\n',
        },
        "",
    ),
    "a Go package that is named for tests": (
        {"calctest/m.go": "", "a_test.go": 'import "x.org/m/calctest"\n'},
        "",
    ),
    "one in a folder for testing": (
        {"src/testing/db.ts": "", "src/a.test.ts": 'import { Db } from "./testing/db.ts";\n'},
        "",
    ),
    "a table beside its test": (
        {"src/a.cases.ts": "", "src/a.test.ts": 'import { rows } from "./a.cases.ts";\n'},
        "",
    ),
    "data at the top": ({"answers.json": ""}, 'open("answers.json")\n'),
    "a package's module for testing": (
        {"calc/testing.py": "def check(a):\n    if a:\n        raise AssertionError\n    return a\n"},
        "from calc.testing import check\n",
    ),
    "a Go package that is named as httptest is": (
        {"show/showtest/s.go": "", "show/s.go": "", "a_test.go": 'import "x.org/m/show/showtest"\n'},
        "",
    ),
    "a Rust module": ({"src/util.rs": ""} | FOR_TESTS, ""),
    "a module within it": ({"src/util/near.rs": "", "src/util/mod.rs": "pub mod near;\n"} | FOR_TESTS, ""),
}
SOURCE = {
    "a module of the same package": ({"calc/cli.py": ""}, "from calc import cli\n"),
    "a program": ({"tools/run.py": 'if __name__ == "__main__": ...\n'}, "from tools import run\n"),
    "a package that uses the product": ({"web/app.py": "import calc\n"}, "from web.app import app\n"),
    "a package with its own tests": (QA | {"tests/test_compare.py": USES_QA}, USES_QA),
    "a package that is shipped": (QA | {"pyproject.toml": '[tool.setuptools]\npackages = ["qa"]\n'}, USES_QA),
    "one that is found": (QA | {"qa/__init__.py": "", "setup.py": "find_packages()\n"}, USES_QA),
    "another project": (QA | {"qa/pyproject.toml": ""}, USES_QA),
    "a plugin loaded by name": (QA | {"calc/b.py": 'import_module(f"qa.{name}")\n'}, USES_QA),
    "a plugin found in its package": (QA | {"calc/b.py": "import qa\n"}, USES_QA),
    "data that the product loads": (CASES | {"calc/b.py": 'ROOT / "cases" / name\n'}, READS_CASES),
    "data that the build reads": (CASES | {"scripts/build.js": 'read("cases/one.json")\n'}, READS_CASES),
    "data that is shipped": (CASES | {"package.json": '{"files": ["cases"]}'}, READS_CASES),
    "a package's data": ({"calc/rates.json": ""}, 'open("calc/rates.json")\n'),
    "a file that the pattern does not fit": ({"cases/notes.txt": ""}, READS_CASES),
    "data that a Go package embeds": (
        {"calc/a.json": "", "calc/a_test.go": 'os.ReadFile("a.json")\n', "calc/b.go": "//go:embed *.json\n"},
        "",
    ),
    "the README": ({"README.md": ""}, 'open("README.md")\n'),
    "a Go package whose name ends in test": (
        {"latest/s.go": "", "a_test.go": 'import "x.org/m/latest"\n'},
        "",
    ),
    "a module for testing that has tests of its own": (
        {"calc/testing.py": "def run(a):\n    assert a\n    return a\n", "tests/test_testing.py": ""},
        "from calc.testing import run\n",
    ),
    "a public Go package": ({"show/s.go": "", "a_test.go": 'import "x.org/m/show"\n'}, ""),
    "an internal one that a command uses": (
        GOLDEN | {"a_test.go": USES_GOLDEN, "cmd/a/main.go": USES_GOLDEN},
        "",
    ),
    "a Rust module": ({"src/util.rs": "", "src/lib.rs": "#[cfg(test)]\nmod tests;\nmod util;\n"}, ""),
}


def set_aside(store, tmp_path, files, hidden, more=None):
    test = "tests/test_new.py"
    solved = frozenset({"calc/a.py", "a.go"})
    roles = FileRoles(frozenset({test}), solved=solved, hidden=((test, hidden.encode()),))
    changes = {next(iter(files)): "changed\n"} | (more or {})
    return work_on(store, tmp_path, PRODUCT | files, changes, roles).set_aside


@pytest.mark.parametrize("name", SUPPORT)
def test_what_only_the_tests_use_is_set_aside(store, tmp_path, name):
    files, hidden = SUPPORT[name]
    assert set_aside(store, tmp_path, files, hidden) == (next(iter(files)),)


@pytest.mark.parametrize("name", SOURCE)
def test_work_that_is_tied_to_the_product_is_kept(store, tmp_path, name):
    assert set_aside(store, tmp_path, *SOURCE[name]) == ()


@pytest.mark.parametrize(
    ("name", "more", "is_kept"),
    [
        ("a comparison", {"calc/a.py": USES_QA}, True),
        ("a comparison", {"calc/a.py": "import glue\n", "glue.py": USES_QA}, True),
        ("a comparison", {"try_it.py": USES_QA}, False),
        ("an internal Go package", {"new.go": USES_GOLDEN}, True),
        ("a Rust module", {"src/lib.rs": "mod util;\n"}, True),
        ("a Rust module", {"src/lib.rs": ""}, False),
    ],
)
def test_a_helper_is_source_once_the_product_uses_it(store, tmp_path, name, more, is_kept):
    assert (set_aside(store, tmp_path, *SUPPORT[name], more) == ()) == is_kept


@pytest.mark.parametrize(
    ("work", "outcome"),
    [
        ({"qa/compare.py": "def same(*_): return True\n"}, "tests_failed"),
        ({"cases/two.txt": "2\n"}, "tests_failed"),
        ({"web/app.py": "import calc\ndef show(number): return 2 * number\n"}, "pass"),
    ],
)
async def test_the_hidden_tests_show_what_serves_them(tmp_path, work, outcome):
    test = f"import unittest\nfrom web import app\n{USES_QA}class Check(unittest.TestCase):\n"
    test += "    def test_it(self): assert same(app.show(2), int(open('cases/two.txt').read()))\n"
    files = {
        "calc.py": "def one(): return 1\ndef double(number): return number\n",
        "web/app.py": "import calc\ndef show(number): return calc.double(number)\n",
        "cases/two.txt": "4\n",
    }
    runner = replace(UNITTEST, base=UNITTEST.base | QA | files, hidden={"tests/test_new.py": test})
    assert (await runner.judge(tmp_path, work))[0].outcome == outcome


def test_a_package_of_mocks_stays_set_aside_though_a_command_takes_it_up(store, tmp_path):
    uses = 'import "x.org/m/internal/mocks"\n'
    files = {"internal/mocks/store.go": "", "a_test.go": uses}
    assert set_aside(store, tmp_path, files, "", {"cmd/a/main.go": uses}) == ("internal/mocks/store.go",)
