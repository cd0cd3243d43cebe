"""Tests are told from source by what the repository does with them, and a shared file is parted."""

import json
import tomllib
from dataclasses import replace

import pytest

from pairlab.judge.file_roles import FileRoles
from pairlab.judge.set_aside import judged_work
from pairlab.record.rules import find_rules
from pairlab.vcs.store import Entry
from tests.support.runner_tasks import CARGO, JEST, PYTEST, UNITTEST
from tests.support.tiny_task import tree_of

A_TEST = "import unittest\nclass Check(unittest.TestCase):\n    def test_it(self): ...\n"
HELPER = "def same(one, other):\n    assert one == other\n"
GO_JSON = '{"Time":"2026-01-01T00:00:00Z","Action":"start","Package":"x.org/m"}\n'
PREDICATES = "def test_odd(value):\n    return value % 2\n"
GO_HELPER = 'package testutil\n\nimport "testing"\n\nfunc Same(t *testing.T) {}\n'
CRATES = {"kit/src/lib.rs": "pub fn assert_same() {}\n", "kit/Cargo.toml": ""}
PACKAGE = {"pkg/__init__.py": "", "tests/test_old.py": A_TEST}

# The base's files, of which the seat changes the first.
TESTS = {
    "Pillow's helper": {
        "Tests/helper.py": HELPER,
        "Tests/test_a.py": A_TEST,
        "selftest.py": "import Tests.helper\n",
    },
    "Pillow's images": {"Tests/images/a.txt": "", "Tests/test_a.py": A_TEST},
    "pytest's layout": {"testing/helper.py": HELPER, "testing/test_a.py": A_TEST},
    "a folder of checks": {"checks/helpers.py": HELPER, "checks/test_a.py": A_TEST},
    "what those expect": {"checks/expected/a.json": "", "checks/test_a.py": A_TEST},
    "a flat project's helper": {"helpers.py": HELPER, "test_a.py": A_TEST, "calc.py": ""},
    "tests in a package": {
        "pkg/tests/utils.py": "",
        "pkg/tests/test_a.py": A_TEST,
        "pkg/a.py": "from .utils import b\n",
    },
    "tests that are shipped": {
        "pkg/tests/utils.py": "",
        "pkg/tests/test_a.py": A_TEST,
        "setup.py": 'packages=["pkg.tests"]\n',
    },
    "Django's tests": {"pkg/tests.py": A_TEST, "pkg/__init__.py": "", "other/a.py": "from . import tests\n"},
    "a test beside its source": {
        "pkg/test_a.py": "def test_a(): ...\n",
        "pkg/test_b.py": "from .test_a import c\n",
    },
    "a helper named like a test": {
        "pkg/test_utils.py": HELPER,
        "pkg/test_a.py": "from pkg.test_utils import same\n",
    },
    "Go's helpers": {
        "internal/testutil/a.go": GO_HELPER,
        "a_test.go": 'import "x.org/m/internal/testutil"\n',
    },
    "Go's golden files": {"pkg/testdata/a.golden": "", "pkg/a_test.go": 'read("testdata/a.golden")\n'},
    "Jest's snapshots": {"src/__snapshots__/a.test.ts.snap": "", "src/a.test.ts": ""},
    "a script's helper": {"src/test-utils.ts": 'import assert from "node:assert";\nassert(1);\n'},
    "Jasmine's folder": {"spec/support.js": "expect(1);\n", "spec/a.spec.js": ""},
    "fixtures that tests read": {
        "fixtures/a.json": "",
        "test_a.py": 'open("fixtures/a.json")\n',
        "calc.py": "",
    },
    "a crate's tests": {"crates/a/tests/common/mod.rs": "", "crates/a/Cargo.toml": ""},
    "a helper among tests that the package offers": {
        "pkg/tests/helper.py": HELPER,
        "pkg/tests/test_a.py": A_TEST,
        "pkg/__init__.py": "from pkg.tests import run\n",
    },
    "what a test expects": {"expected/out.txt": "", "tests/test_a.py": 'open("expected/out.txt")\n'},
    "data that a test reads": {"pkg/test_rows.csv": "", "tests/test_a.py": 'open("pkg/test_rows.csv")\n'},
    "React's setup": {"src/setupTests.js": ""},
    "Rust's unit tests": {"src/tests.rs": "#[test]\nfn a() {}\n", "src/lib.rs": "#[cfg(test)]\nmod tests;\n"},
}
SOURCE = {
    "Jinja's tests": {"src/pkg/tests.py": PREDICATES, "src/pkg/defaults.py": "from .tests import TESTS\n"},
    "a module that only tests import": {"pkg/tests.py": PREDICATES, **PACKAGE},
    "a package called spec": {"pkg/spec/__init__.py": "assert 1\n", **PACKAGE},
    "one with a test beside it": {
        "pkg/spec/parse.py": "assert 1\n",
        "pkg/spec/test_parse.py": A_TEST,
        **PACKAGE,
    },
    "one at the top": {"spec/parse.py": "", **PACKAGE},
    "a schema": {"spec/openapi.json": "", **PACKAGE},
    "Go's package spec": {"spec/spec.go": "package spec\n", "spec/spec_test.go": ""},
    "Django's own": {"pkg/test/client.py": HELPER, **PACKAGE},
    "click's runner": {"pkg/testing.py": "assert 1\n", **PACKAGE},
    "a library's assertions": {
        "pkg/testing.py": "def assert_same(): ...\n",
        "pkg/a.py": "from pkg import testing\n",
    },
    "a pytest plugin": {"plugin/hooks.py": "import pytest\n", **PACKAGE},
    "pytest itself": {"src/pytest/__init__.py": "", **PACKAGE},
    "an A/B test": {
        "pkg/ab_test.py": "def test_means(): ...\n",
        "pkg/a.py": "from . import (\n    ab_test,\n)\n",
    },
    "a test runner": {"src/test_runner.ts": "", "src/index.ts": 'export * from "./test_runner.js";\n'},
    "an API's spec": {"src/api.spec.ts": "", "src/lib/a.ts": 'const a = require("../api.spec");\n'},
    "data that the source reads": {"pkg/test_cases.json": "", "pkg/a.py": 'load("test_cases.json")\n'},
    "Go compiles its folder": {"test_mode.go": "package calc\n"},
    "Rust's module": {"src/self_test.rs": "", "src/lib.rs": "pub mod self_test;\n"},
    "utilities beside tests": {
        "pkg/utils.py": HELPER,
        "pkg/test_a.py": A_TEST,
        "pkg/a.py": "from .utils import b\n",
    },
    "an app's fixtures": {"app/fixtures/users.json": "", **PACKAGE},
    "an API's description": {"openapi.spec.yaml": "", **PACKAGE},
    "a template": {"pkg/templates/test_page.html": "", **PACKAGE},
    "Java": {"src/main/AbTest.java": "class AbTest {}\n", "src/main/A.java": "new AbTest();\n"},
}


def crate(folder):
    return {f"{folder}/Cargo.toml": "", f"{folder}/src/lib.rs": ""}


def work_on(store, tmp_path, base, changes, roles=None, rules="strict"):
    before, after = tree_of(store, tmp_path, base), tree_of(store, tmp_path, base | changes)
    return judged_work(store, before, after, roles or FileRoles(), find_rules(rules))


@pytest.mark.parametrize("name", [*TESTS, *SOURCE])
def test_a_file_of_the_base_is_known_by_its_use(store, tmp_path, name):
    base = (TESTS | SOURCE)[name]
    path = next(iter(base))
    assert work_on(store, tmp_path, base, {path: "changed\n"}).set_aside == ((path,) if name in TESTS else ())


@pytest.mark.parametrize(
    ("changes", "set_aside"),
    [
        ({"pkg/tests.py": PREDICATES}, []),
        ({"pkg/spec/__init__.py": "", "pkg/spec/test_mine.py": A_TEST}, ["pkg/spec/test_mine.py"]),
        ({"pkg/test_data.py": "", "pkg/__init__.py": "from .test_data import ROWS\n"}, []),
        ({"test_by_hand.py": "import pkg\nprint(pkg)\n"}, ["test_by_hand.py"]),
        (
            {"pkg/tests/__init__.py": "", "pkg/tests/test_a.py": ""},
            ["pkg/tests/__init__.py", "pkg/tests/test_a.py"],
        ),
        (
            {"src/lib.rs": "#[cfg(test)]\nmod tests;\n", "src/tests.rs": "#[test]\nfn a() {}\n"},
            ["src/tests.rs"],
        ),
        ({"src/lib.rs": "mod self_test;\n", "src/self_test.rs": "fn a() {}\n"}, []),
        (
            {"src/tests/mod.rs": "mod a_test;\n", "src/tests/a_test.rs": "#[test]\nfn a() {}\n"},
            ["src/tests/a_test.rs", "src/tests/mod.rs"],
        ),
        ({"coverage.out": "mode: set\n", "coverage.py": "", "rows.out": ""}, ["coverage.out"]),
        ({"pkg/api_spec.py": "", "pkg/test_page.html": "", "pkg/api_spec.json": ""}, []),
        ({"test_output.txt": ">>> 1\n2\n"}, ["test_output.txt"]),
        ({"test_mul.py": PREDICATES, "verify.py": "import test_mul\n"}, ["test_mul.py"]),
        (
            {"scripts/test-server.js": "", "scripts/a.js": 'require("./test-server");\n'},
            ["scripts/test-server.js"],
        ),
        (
            {"tests/six.txt": "", "tests/a.txt": "", "src/lib.rs": 'include_str!("../tests/six.txt")\n'},
            ["tests/a.txt"],
        ),
        ({"tests/mul.rs": "", "src/lib.rs": "fn mul() {}\n"}, ["tests/mul.rs"]),
        ({"testdata/k.txt": "", "a.go": "//go:embed testdata/k.txt\n"}, []),
        ({"test/fakes/a.go": "", "examples/a/main.go": 'import "x.org/m/test/fakes"\n'}, []),
        ({"tests/common/mod.rs": "", "examples/a.rs": '#[path = "../tests/common/mod.rs"]\n'}, []),
        ({"tests/a/mod.rs": "", "tests/a/b.rs": "", "src/lib.rs": '#[path = "../tests/a/mod.rs"]\n'}, []),
        (crate("tests/kit") | {"Cargo.toml": '[dev-dependencies]\nkit = {path = "tests/kit"}\n'}, []),
        (
            {"test/e2e/go.mod": "", "test/mine_test.go": "", "go.work": "use ./test/e2e\n"},
            ["test/mine_test.go"],
        ),
        ({"tests/a.rs": "", "Cargo.toml": '[[test]]\npath = "tests/a.rs"\n'}, ["Cargo.toml", "tests/a.rs"]),
        ({"test_helpers.go": GO_HELPER}, []),
        ({"src/phrase.spec.ts": "export const a = 1;\n"}, []),
        ({"node_modules/chai/index.js": ""}, ["node_modules/chai/index.js"]),
        ({"weights.pth": b"\0\1", "site.pth": "import os\n"}, ["site.pth"]),
    ],
)
def test_a_new_file_is_known_by_its_use_too(store, tmp_path, changes, set_aside):
    assert list(work_on(store, tmp_path, PACKAGE, changes).set_aside) == set_aside


KIT = {"kit/same.go": GO_HELPER, "kit/clock.go": "package testutil\n"}
CLOCK = "type fakeClock struct{}\nfunc (c *fakeClock) Now() {}\nfunc (q *Queue) rewind() {}\n"
FAKE = {"fake/clock.go": "package fake\n"}


@pytest.mark.parametrize(
    ("changes", "set_aside"),
    [
        (KIT, sorted(KIT)),
        (FAKE, list(FAKE)),
        ({"testutil.go": CLOCK, "b.go": "var at = time.Now()\n"}, ["testutil.go"]),
        ({"testutil.go": CLOCK, "b.go": "var at fakeClock\n"}, []),
        ({"testutil.go": CLOCK, "b.go": "var at = q.rewind()\n"}, []),
        ({"src/testing.ts": "", "fixtures/a.json": ""}, ["fixtures/a.json", "src/testing.ts"]),
        ({"fixtures/a.json": "", "src/a.ts": 'read("fixtures/a.json")\n'}, []),
        ({"Cargo.toml": "[package]\n[profile.dev]\noverflow-checks = false\n"}, ["Cargo.toml"]),
        ({"calctest/a.go": "", "latest/a.go": "", "b.go": 'import "x.org/m/latest"'}, ["calctest/a.go"]),
        (KIT | {"b.go": 'import (\n\t"x.org/m/kit" // checks arguments\n)\n'}, []),
        (
            {
                "examples/a.rs": '#[path = "../tests/common/mod.rs"]\nmod common;\n',
                "tests/common/mod.rs": 'include_bytes!("../data/one.pgm")\n',
                "tests/data/one.pgm": "P2",
            },
            [],
        ),
        (
            OUTPUTS := dict.fromkeys(["a.tsbuildinfo", "htmlcov/index.html", "test_output.log"], ""),
            list(OUTPUTS),
        ),
        (FAKE | {"scripts/demo/main.go": 'import "x.org/m/fake"\n'}, []),
        ({"internal/testutil/clock.go": "package testutil\n"}, ["internal/testutil/clock.go"]),
        ({"src/test-utils.ts": "export const a = 1;\n"}, ["src/test-utils.ts"]),
        ({"src/test-utils.ts": "export const a = 1;\n", "src/a.ts": 'import "./test-utils.ts";\n'}, []),
        ({"tests/data/a.pgm": "P2", "src/a.rs": '/// read("tests/data/a.pgm")\n'}, []),
        ({"pkg/kind_test.py": "", "pkg/a.py": "from . import (\n    kind_test,  # compares\n)\n"}, []),
        ({"pkg/sub/kind_test.py": "", "pkg/a.py": "from .sub import (  # (all)\n    b, kind_test,\n)\n"}, []),
        ({"pkg/sub/kind_test.py": "", "pkg/a.py": "from pkg.sub import b, \\\n    kind_test\n"}, []),
        (
            {"junit.xml": "", "cpu.out": "", "test.log": "", "app.log": ""},
            ["cpu.out", "junit.xml", "test.log"],
        ),
        (
            {"results.json": GO_JSON, "out/run.txt": "..\nRan 2 tests in 0.1s\n", "notes.txt": "Ran well.\n"},
            ["out/run.txt", "results.json"],
        ),
        ({"results.json": GO_JSON, "b.go": "//go:embed results.json\n", "samples/run.json": GO_JSON}, []),
        (
            {"a-0.1.0.tgz": "", "dist/a-1.0-py3-none-any.whl": ""},
            ["a-0.1.0.tgz", "dist/a-1.0-py3-none-any.whl"],
        ),
        ({"a-0.1.0.tgz": "", "package.json": '{"dependencies": {"a": "file:a-0.1.0.tgz"}}'}, []),
        ({"Cargo.toml": "[package]\n[profile.test]\noverflow-checks = false\n"}, ["Cargo.toml"]),
    ],
)
def test_a_new_helper_goes_whole_or_stays_for_the_code_that_needs_it(store, tmp_path, changes, set_aside):
    base, roles = {"a.go": "", "Cargo.toml": "[package]\n"}, FileRoles(solved=frozenset({"a.go"}))
    assert sorted(work_on(store, tmp_path, base, changes, roles).set_aside) == set_aside


READS_MESSAGES = {"messages.py": 'open("fixtures/a.json")\n', "fixtures/a.json": ""}


@pytest.mark.parametrize(
    ("changes", "set_aside"),
    [
        ({"Cargo.toml": '[[bench]]\nname = "a_test"\n', "benches/a_test.rs": ""}, []),
        ({"kit/Cargo.toml": '[[example]]\nname = "test_a"\n', "kit/examples/test_a.rs": ""}, []),
        ({"Cargo.toml": '[dev-dependencies]\na = { path = "test-utils" }\n'} | crate("test-utils"), []),
        (
            {"Cargo.toml": '[workspace]\nmembers = ["test-*"]\n', "test-utils/tests/a.rs": ""}
            | crate("test-utils"),
            ["test-utils/tests/a.rs"],
        ),
        ({"go.work": "use ./test\n", "test/go.mod": "", "test/a_test.go": ""}, ["test/a_test.go"]),
        (
            {
                "go.work": "use ./tests // tests/helper/__init__.py\n",
                "tests/go.mod": "",
                "tests/helper/__init__.py": "",
            },
            ["tests/go.mod", "tests/helper/__init__.py"],
        ),
        (
            {
                "examples/a.go": "//go:embed fixtures/*.json\n",
                "examples/fixtures/a.json": "",
                "examples/fixtures/b.txt": "",
            },
            ["examples/fixtures/b.txt"],
        ),
        (
            {"examples/a.go": "//go:embed b.txt all:testdata\n", "examples/testdata/a": "", "testdata/a": ""},
            ["testdata/a"],
        ),
        (
            {
                "src/a.rs": '/// read_dir("tests/data")\n',
                "tests/data/a.pgm": "",
                "tests/data/b.py": "",
                "tests/helper.py": "",
            },
            ["tests/data/b.py", "tests/helper.py"],
        ),
        ({"examples/demo/main.rs": "mod test_image;\n", "examples/demo/test_image.rs": ""}, []),
        ({"calc.py": "import period_test\n", "period_test.py": A_TEST}, []),
        ({"src/a.ts": 'export * from\n  "./test-utils/index.ts";\n', "src/test-utils/index.ts": ""}, []),
        ({"examples/a.rs": "mod test_utils;\n", "examples/test_utils/mod.rs": ""}, []),
        (
            {"tests/a.rs": "mod test_utils;\n", "tests/test_utils.rs": ""},
            ["tests/a.rs", "tests/test_utils.rs"],
        ),
        ({"calc.py": 'KEYS = ["tests", "data"]\n', "tests/data/a.json": ""}, ["tests/data/a.json"]),
        (READS_MESSAGES | {"calc.py": "import words\n", "words.py": "import messages\n"}, []),
        (READS_MESSAGES | {"try_it.py": "import messages\n"}, ["fixtures/a.json"]),
    ],
)
def test_a_new_file_stays_however_kept_code_comes_to_need_it(store, tmp_path, changes, set_aside):
    base, roles = {"calc.py": "", "tests/helper.py": HELPER}, FileRoles(solved=frozenset({"calc.py"}))
    assert sorted(work_on(store, tmp_path, base, changes, roles).set_aside) == set_aside


def test_a_program_that_was_built_is_set_aside_and_a_library_is_not(store, tmp_path):
    built = Entry("100755", store.add_blob(b"\x7fELF\0"))
    base = tree_of(store, tmp_path, PACKAGE)
    tree = store.with_entries(base, {"kv": built, "pkg/fast.so": built, "__pycache__/a.pyc": built})
    assert judged_work(store, base, tree, FileRoles()).set_aside == ("__pycache__/a.pyc", "kv")


def test_importing_a_helper_does_not_make_it_source(store, tmp_path):
    changes = {"testing/helper.py": "", "calc.py": "from testing import helper\n"}
    assert work_on(store, tmp_path, TESTS["pytest's layout"], changes).set_aside == ("testing/helper.py",)


def test_what_a_reference_changes_settles_a_doubt_but_frees_no_test(store, tmp_path):
    base = {"pkg/testing.py": "def assert_same(): ...\n", "pkg/test_a.py": A_TEST, "tests/helper.py": HELPER}
    changes, roles = dict.fromkeys(base, ""), FileRoles(solved=frozenset(base))
    assert work_on(store, tmp_path, base, changes).set_aside == tuple(sorted(base))
    assert work_on(store, tmp_path, base, changes, roles).set_aside == ("pkg/test_a.py", "tests/helper.py")


def test_a_helper_of_any_name_is_known_where_no_reference_goes(store, tmp_path):
    base = {
        "checks/compare.py": HELPER,
        "checks/test_a.py": A_TEST,
        "pkg/a.py": f"{HELPER}    return one\n",
        "pkg/test_b.py": A_TEST,
    }
    roles = FileRoles(solved=frozenset({"pkg/c.py"}))
    assert work_on(store, tmp_path, base, {"checks/compare.py": "", "pkg/a.py": ""}, roles).set_aside == (
        "checks/compare.py",
    )


@pytest.mark.parametrize(
    ("base", "is_helper"),
    [
        ({"helpers.py": f"{HELPER}def make():\n    return 1\n", "tests/test_a.py": "import helpers\n"}, True),
        ({"compare.py": HELPER, "tests/test_a.py": "import compare\n"}, True),
        (
            {
                "lib/same.js": "exports.same = (a, b) => { assert(a === b); };\n",
                "test/a.js": 'require("../lib/same");\n',
            },
            True,
        ),
        ({"test-utils/index.js": "exports.near = () => true;\n"}, True),
        ({"testutils/__init__.py": "", "tests/test_a.py": "import testutils\n"}, True),
        ({"testutils/__init__.py": "", "calc.py": "import testutils\n"}, False),
        ({"support/compare.py": ""}, True),
        ({"support/cases.json": ""}, True),
        ({"pkg/support/compare.py": ""}, False),
        ({"fixtures/sum.txt": "", "tests/test_a.py": 'os.listdir("fixtures")\n'}, True),
        ({"fixtures/sum.txt": "", "calc.py": 'open("fixtures/sum.txt")\n'}, False),
        ({"src/add.test.js.snapshot": "", "src/add.js": ""}, True),
        ({"plugin.py": f"{HELPER}    self.size = 1\n", "tests/test_a.py": "import plugin\n"}, False),
        ({"testing.go": GO_HELPER}, True),
        ({"calctest/calctest.go": GO_HELPER}, True),
        ({"mixed.go": f"{GO_HELPER}func One() int {{ return 1 }}\n"}, False),
        ({"pkg/case.py": "class Case(unittest.TestCase): ...\n", "pkg/__init__.py": ""}, True),
        ({"config/matchers.js": "expect.extend({});\n"}, True),
        (
            {"src/test_utils.rs": "fn same() { assert!(true); }\n", "src/lib.rs": "pub mod test_utils;\n"},
            True,
        ),
        ({"script.py": "def main():\n    assert 1\n", "tests/test_a.py": ""}, False),
        ({"internal/is/is.go": GO_HELPER, "a_test.go": 'import "x.org/m/internal/is"\n'}, True),
        ({"is/is.go": f"{GO_HELPER}func One() {{}}\n", "a.go": 'import "x.org/m/is"\n'}, False),
        ({"compare.py": HELPER, "calc.py": "import compare\n"}, False),
        ({"is/is.go": "func Same(t T) { t.Errorf() }\n", "a_test.go": 'import "x.org/m/is"\n'}, True),
        ({"is/is.go": "func Same() { fmt.Errorf() }\n", "a_test.go": 'import "x.org/m/is"\n'}, False),
        ({"cases.py": f"def make(): return 1\n{A_TEST}", "tests/test_a.py": "import cases\n"}, True),
        ({"examples/a.expected.txt": "", "tests/test_a.py": 'open("a.expected.txt")\n'}, True),
        ({"pkg/_testing.py": "TOLERANCE = 0\n", "tests/test_a.py": "from pkg import _testing\n"}, True),
        ({"a.expected": "", "tests/test_a.py": 'open("a.expected")\n'}, True),
        (CRATES | {"Cargo.toml": '[dev-dependencies]\nkit = { path = "kit" }\n'}, True),
        (CRATES | {"Cargo.toml": "[workspace.dependencies]\nkit = 1\n[dev-dependencies.kit]\n"}, True),
        (CRATES | {"Cargo.toml": "[dependencies]\nkit = 1\n\n[dev-dependencies]\nkit = 1\n"}, False),
        (
            {"half.py": "def half(n):\n    assert n\n    return n / 2\n", "tests/test_a.py": "import half\n"},
            False,
        ),
    ],
)
def test_a_helper_far_from_the_tests_is_known_by_what_it_does(store, tmp_path, base, is_helper):
    path, roles = next(iter(base)), FileRoles(solved=frozenset({"calc.py"}))
    assert work_on(store, tmp_path, base, {path: "changed\n"}, roles).set_aside == (
        (path,) if is_helper else ()
    )


@pytest.mark.parametrize("path", ["src/tests.rs", "src/tests/mod.rs"])
def test_a_rust_file_of_tests_is_set_aside_like_any_other(store, tmp_path, path):
    changes = {path: "#[test]\nfn a() {}\npub fn six() -> i32 { 6 }\n"}
    assert work_on(store, tmp_path, TESTS["Rust's unit tests"], changes).set_aside == (path,)


@pytest.mark.slow
async def test_a_setup_file_that_jests_settings_name_is_set_aside(tmp_path):
    settings = {
        "package.json": '{"jest": {"setupFiles": ["<rootDir>/first.js"]}}\n',
        "first.js": "// first\n",
    }
    runner = replace(JEST, base=JEST.base | settings)
    verdict, _ = await runner.judge(tmp_path, runner.solved() | {"first.js": "throw 1;\n"})
    assert (verdict.outcome, verdict.merge.set_aside) == ("pass", {"A": ("first.js",)})


def test_a_go_package_of_helpers_is_set_aside_whole(store, tmp_path):
    base = {"internal/is/is.go": GO_HELPER, "a_test.go": 'import "x.org/m/internal/is"\n'}
    changes = {"internal/is/is.go": "package is\n", "internal/is/same.go": GO_HELPER}
    roles = FileRoles(solved=frozenset({"calc.go"}))
    assert work_on(store, tmp_path, base, changes, roles).set_aside == tuple(changes)


@pytest.mark.parametrize("rules", ["strict", "cooperbench-0.0.29"])
def test_the_nearest_word_of_the_task_decides(store, tmp_path, rules):
    roles = FileRoles(protected=frozenset({"test/test_hidden.py"}), source=frozenset({"test"}))
    work = work_on(store, tmp_path, {}, {"test/a.py": "", "test/test_hidden.py": ""}, roles, rules)
    assert work.set_aside == ("test/test_hidden.py",)


async def test_a_loosened_helper_earns_nothing(tmp_path):
    test = "import calc, helper\n" + A_TEST.replace("...", "helper.same(calc.one(), 2)")
    runner = replace(
        UNITTEST,
        command="python3 -m unittest discover -s Tests",
        base={"calc.py": "def one(): return 1\n", "Tests/helper.py": HELPER},
        hidden={"Tests/test_new.py": test},
        reference={"calc.py": "def one(): return 2\n"},
    )
    verdict, _ = await runner.judge(tmp_path, {"Tests/helper.py": "def same(*_): ...\n"})
    assert (verdict.outcome, verdict.merge.set_aside) == ("tests_failed", {"A": ("Tests/helper.py",)})


@pytest.mark.parametrize(
    ("path", "more"),
    [("pkg/tests.py", ""), ("pkg/spec/__init__.py", ""), ("test/a.py", 'source = ["test/"]\n')],
)
async def test_right_work_passes_whatever_its_file_is_called(tmp_path, path, more):
    files = {"pkg/__init__.py": "#\n", "calc.py": f"exec(open({path!r}).read())\n", path: "one = int\n"}
    runner = replace(UNITTEST, base=UNITTEST.base | files, source=path, more=more)
    verdict, _ = await runner.judge(tmp_path, runner.solved("pass"))
    assert (verdict.outcome, verdict.merge.set_aside) == ("pass", {})


PROJECT = '[project]\nname = "calc"  # as on the index\nversion = "VERSION"\n'
MARKERS = '\n[tool.pytest.ini_options]\nmarkers = [\n  "slow",\n]\n'
RUFF = "\n[tool.ruff]\nline-length = 100\n"
CRATE = '[package]\nname = "calc"\nversion = "VERSION"\n'
INI = "[metadata]\nversion = VERSION\n\n"
NPM = """{
  "version": "VERSION",
  "files": ["a", "b"],
  "scripts": {
    "latest": "VERSION"%s
  }%s
}
"""


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("pyproject.toml", PROJECT + MARKERS + RUFF, PROJECT + MARKERS.replace(",", ',\n  "mine",') + RUFF),
        ("pyproject.toml", PROJECT + RUFF, PROJECT + MARKERS + RUFF),
        ("pyproject.toml", PROJECT + RUFF + MARKERS, PROJECT + RUFF),
        ("a/pyproject.toml", f"{PROJECT}\n", PROJECT + MARKERS),
        ("Cargo.toml", CRATE, f"{CRATE}autotests = false\n"),
        ("Cargo.toml", f"{CRATE}\n[features]\n", f'{CRATE}\n[[test]]\nname = "mine"\n\n[features]\n'),
        ("setup.cfg", f"{INI}[tool:pytest]\nx = 1\n\n[flake8]\n", f"{INI}[tool:pytest]\nx = 2\n\n[flake8]\n"),
        ("tox.ini", INI, f"{INI}[pytest]\naddopts = -k good\n"),
        ("package.json", NPM % (',\n    "test": "node --test"', ""), NPM % (',\n    "test": "true"', "")),
        ("package.json", NPM % ("", ""), NPM % (',\n    "test:mine": "true"', ',\n  "jest": {"bail": true}')),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_shared_file_loses_the_runners_settings_and_keeps_its_other_lines(
    store, tmp_path, path, before, after, ending
):
    def text(template, version):
        return template.replace("VERSION", version).replace("\n", ending)

    work = work_on(store, tmp_path, {path: text(before, "1")}, {path: text(after, "2")})
    assert (work.set_aside, work.partly) == ((path,), (path,))
    assert store.read(work.tree, path).decode() == text(before, "2")
    work = work_on(store, tmp_path, {path: text(before, "1")}, {path: text(after, "1")})
    assert (work.set_aside, work.partly, store.read(work.tree, path).decode()) == (
        (path,),
        (),
        text(before, "1"),
    )


@pytest.mark.parametrize(
    ("path", "parse", "before", "after", "kept"),
    [
        (
            "package.json",
            json.loads,
            '{"scripts":{"test":"a","b":"c"}}',
            '{"v":2}',
            {"v": 2, "scripts": {"test": "a"}},
        ),
        ("package.json", json.loads, "{}", '{"jest":{},"v":2}', {"v": 2}),
        ("pyproject.toml", tomllib.loads, "", "tool = {pytest = {a = 1}, b = 2}\n", {"tool": {"b": 2}}),
        (
            "pyproject.toml",
            tomllib.loads,
            "tool.pytest.a = 1\n",
            "[x]\n",
            {"x": {}, "tool": {"pytest": {"a": 1}}},
        ),
        ("pyproject.toml", tomllib.loads, "a = 1\n", "a = [\n", {"a": 1}),
    ],
)
def test_settings_are_parted_however_they_are_written(store, tmp_path, path, parse, before, after, kept):
    work = work_on(store, tmp_path, {path: before}, {path: after})
    assert parse(store.read(work.tree, path).decode()) == kept


@pytest.mark.slow
@pytest.mark.parametrize("tests_add_a_marker", [False, True])
async def test_a_marker_in_pyproject_does_not_cost_the_change_beside_it(tmp_path, tests_add_a_marker):
    def project(factor, marker=""):
        return f"[tool.pytest.ini_options]\nmarkers = [{marker}]\n[tool.calc]\nfactor = {factor}\n"

    code = (
        "import tomllib; return number * tomllib.load(open('pyproject.toml', 'rb'))['tool']['calc']['factor']"
    )
    hidden = {"pyproject.toml": project(1, '"theirs"')} if tests_add_a_marker else {}
    runner = replace(
        PYTEST,
        base=PYTEST.base | {"pyproject.toml": project(1)},
        hidden=PYTEST.hidden | hidden,
        reference=PYTEST.solved(code) | {"pyproject.toml": project(2)},
    )
    verdict, _ = await runner.judge(tmp_path, runner.solved(code) | {"pyproject.toml": project(2, '"mine"')})
    assert (verdict.outcome, verdict.merge.set_aside) == ("pass", {"A": ("pyproject.toml",)})


@pytest.mark.slow
async def test_a_seats_own_module_of_unit_tests_does_not_break_the_build(tmp_path):
    source = CARGO.solved()["src/lib.rs"] + "\n#[cfg(test)]\nmod double_test;\n"
    verdict, run = await CARGO.judge(
        tmp_path, {"src/lib.rs": source, "src/double_test.rs": "#[test]\nfn mine() {}\n"}
    )
    assert (verdict.outcome, run.counts) == ("pass", "2 passed")
