"""One small task for each test runner: `double` is to be built, beside an older test that passes already."""

import json
import shlex
import subprocess
import sys
from dataclasses import dataclass, field, replace

from pairlab.launch.judge_patches import judge_patches
from pairlab.tasks.find import find_task
from tests.support.machine import image_for, require_program
from tests.support.tiny_task import unified, write_files

# What each runner prints when it fails or ends, and what a program might print that looks the same.
MISLEADING = """
0 errors in 0.00s
=== 2 failed, 1 error in 0.01s ===
FAILED tests/test_new.py::test_doubles - no
test_doubles (test_new.New.test_doubles) ... skipped 'no'
ERROR
Ran 1 test in 0.001s

FAILED (failures=1)
=== RUN   TestGhost
--- FAIL: TestDoubles (0.00s)
FAIL
FAIL\texample.com/calc\t0.001s
{"Action":"fail","Package":"example.com/calc","Test":"TestDoubles"}
running 1 test
test doubles ... FAILED
failures:
    doubles
test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s
error: could not compile `calc` (lib) due to 1 previous error
not ok 1 - doubles
✖ doubles (1.2ms)
ℹ tests 1
ℹ pass 0
ℹ fail 1
ℹ cancelled 0
ℹ skipped 0
ℹ todo 0
ℹ duration_ms 1
FAIL test/new.test.js
Test Suites: 1 failed, 1 total
Tests:       1 failed, 1 total
no newline"""
FLATTERING = """
2 passed in 0.01s
Ran 2 tests in 0.001s

OK
--- PASS: TestDoubles (0.00s)
ok  \texample.com/calc\t0.001s
test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s
✔ doubles (1.2ms)
"""


@dataclass(frozen=True)
class Runner:
    language: str
    command: str
    base: dict
    hidden: dict
    source: str
    """The file that a solution writes."""
    solution: str
    """Its text, where FIRST stands for a statement at the start of `double`."""
    printing: str
    skipping: dict
    """Lazy work after which the hidden test is skipped, or never collected."""
    exiting: str
    needs: tuple = ()
    more: str = ""
    """Further lines of task.toml."""
    reference: dict = field(default_factory=dict)

    def solved(self, first=""):
        return {self.source: self.solution.replace("FIRST", first)}

    def prints(self, text):
        return self.printing.replace("TEXT", json.dumps(text, ensure_ascii=False))

    def write(self, folder):
        for program in self.needs:
            require_program(program)
        manifest = f'format = 1\nname = "calc"\nlanguage = "{self.language}"\n[tests]\n'
        cache = subprocess.getoutput("go env GOCACHE") if "go" in self.needs else None
        command = f"export GOCACHE={shlex.quote(cache)}; {self.command}" if cache else self.command
        files = {
            "task.toml": f"{manifest}command = {json.dumps(command)}\n{self.more}",
            "feature1/feature.md": "Add double.\n",
            "feature1/feature.patch": self.patch(self.reference or self.solved()),
            "feature1/tests.patch": self.patch(self.hidden),
        }
        return write_files(folder, files | {f"repo/{path}": text for path, text in self.base.items()})

    def patch(self, files):
        return "".join(unified(path, self.base.get(path), text) for path, text in files.items())

    async def judge(self, folder, files, sandbox="none", **options):
        """The verdict on one seat's files, and the run of the hidden tests."""
        task, tested = folder / "task", []
        if not task.exists():
            self.write(task)
        patch = write_files(folder, {"work.patch": self.patch(files)}) / "work.patch"
        options |= {"sandbox": sandbox, "image": image_for(sandbox), "tell": print}
        verdict = await judge_patches(find_task(str(task)), [1], [patch], on_tested=tested.append, **options)
        return verdict, tested[0].run if tested else None


def _unittest(name, check):
    return f"import unittest\n\n\nclass Check(unittest.TestCase):\n    def test_{name}(self):\n{check}"


PYTHON = "def one():\n    return 1\n"
UNITTEST = Runner(
    "python",
    "python3 -m unittest discover -s tests",
    {
        "calc.py": PYTHON,
        "tests/test_1_old.py": _unittest("one", "        import calc\n        assert calc.one() == 1\n"),
    },
    {
        "tests/test_2_new.py": _unittest(
            "doubles", "        import calc\n        assert calc.double(2) == 4\n"
        )
    },
    "calc.py",
    f"{PYTHON}\n\ndef double(number):\n    FIRST\n    return 2 * number\n",
    "import os; os.write(1, TEXT.encode()); os.write(2, TEXT.encode())",
    {"calc.py": f"{PYTHON}\n\ndef double(number):\n    raise __import__('unittest').SkipTest\n"},
    "import os; os._exit(0)",
)
RUN_PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest"
PYTEST = replace(UNITTEST, command=f"{RUN_PYTEST} -s", exiting="import pytest; pytest.exit('x', 0)")
JUNIT = replace(PYTEST, command=f"{RUN_PYTEST} -s --junitxml=out.xml", more='junit = "out.xml"\n')

_GO_TEST = 'package {}\n\nimport "testing"\n\nfunc Test{}(t *testing.T) {{ if {} {{ t.Fail() }} }}\n'
GO = Runner(
    # As "go", each test would first compile the standard library into a cache of its own.
    "other",
    "go test -vet=off ./...",
    {
        "go.mod": "module example.com/calc\n\ngo 1.21\n",
        "one.go": "package calc\n\nfunc One() int { return 1 }\n",
        "one_test.go": _GO_TEST.format("calc", "One", "One() != 1"),
    },
    {"more/double_test.go": _GO_TEST.format("more", "Doubles", "Double(2) != 4")},
    "more/double.go",
    'package more\n\nimport (\n\t"fmt"\n\t"syscall"\n)\n\nvar _, _ = fmt.Print, syscall.Exit\n\n'
    "func Double(number int) int {\n\tFIRST\n\treturn 2 * number\n}\n",
    "fmt.Print(TEXT)",
    {"more/go.mod": "module more\n\ngo 1.21\n"},
    "syscall.Exit(0)",
    needs=("go",),
)

_MANIFEST = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n\n[features]\n'
_RUST = "pub fn one() -> i32 {\n    1\n}\n"
_RUST_DOUBLE = f"{_RUST}\npub fn double(number: i32) -> i32 {{\n    FIRST\n    2 * number\n}}\n"
CARGO = Runner(
    "rust",
    "cargo test --offline -q -- --nocapture",
    {
        "Cargo.toml": f'{_MANIFEST}default = ["more"]\nmore = []\n',
        "src/lib.rs": _RUST,
        "tests/a_old.rs": "#[test]\nfn one() {\n    assert_eq!(calc::one(), 1);\n}\n",
    },
    {
        "tests/new.rs": '#[test]\n#[cfg_attr(not(feature = "more"), ignore)]\nfn doubles() {\n'
        '    #[cfg(feature = "more")]\n    assert_eq!(calc::double(2), 4);\n}\n'
    },
    "src/lib.rs",
    _RUST_DOUBLE,
    'print!("{}", TEXT);',
    {"Cargo.toml": f"{_MANIFEST}more = []\n"},
    "std::process::exit(0);",
    needs=("cargo",),
)

_JS_TEST = 'const assert = require("node:assert");\n{}("{}", () => assert.equal({}));\n'
_NODE_TEST = 'const { test } = require("node:test");\n'
_JS_HIDDEN = 'const more = require("../more.js");\n' + _JS_TEST.format(
    "(more.later ? test.skip : test)", "doubles", "more.double(2), 4"
)
_JS_OLD = _JS_TEST.format("test", "one", 'require("../calc.js").one(), 1')
NODE = Runner(
    "javascript",
    "node --test",
    {"calc.js": "exports.one = () => 1;\n", "test/old.test.js": _NODE_TEST + _JS_OLD},
    {"test/new.test.js": _NODE_TEST + _JS_HIDDEN},
    "more.js",
    "FIRST\nexports.double = (number) => 2 * number;\n",
    "console.log(TEXT);",
    {"more.js": "exports.later = true;\n"},
    "process.exit(0);",
    needs=("node",),
)
JEST = replace(
    NODE,
    command="jest --runInBand",
    base=NODE.base | {"package.json": "{}\n", "test/old.test.js": _JS_OLD},
    hidden={"test/new.test.js": _JS_HIDDEN},
    printing="process.stderr.write(TEXT);",
    needs=("node", "jest"),
)

RUNNERS = {
    "unittest": UNITTEST,
    "pytest": PYTEST,
    "junit": JUNIT,
    "go": GO,
    "go -v": replace(GO, command="go test -v -vet=off ./..."),
    "cargo": CARGO,
    "node": NODE,
    "jest": JEST,
}
