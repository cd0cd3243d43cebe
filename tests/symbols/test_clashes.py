import pytest

from pairlab.symbols.changes import changed_definitions, unreadable_files
from pairlab.symbols.clashes import Location, breaks, broken_uses, built_twice
from pairlab.symbols.parse import language_of, outline
from tests.support.tiny_task import tree_of

GET = "def get(key): ...\n"
NEEDS_MORE = "def get(key, n): ...\n"
CALL = "from pkg.a import get\nget(1)\n"
STORE = "class Store:\n    def fetch(self): ...\n"
NO_FETCH = "class Store:\n    pass\n"
GO = "package a\n"
GO_STORE = GO + "type Store struct{ Size int }\nfunc (s *Store) Get(k int) {}\n"
ENUM = "pub enum Step { A, B(u8) }\n"
MATCH = "use crate::a::Step;\nfn f(s: Step) { match s { Step::A => {}, %s => {} } }\n"
TS_GET = "export function get(key: string) {}\n"
PY, GO_FILES, RS, TS = (
    (f"{folder}a.{suffix}", f"{folder}b.{suffix}")
    for folder, suffix in (("pkg/", "py"), ("", "go"), ("src/", "rs"), ("src/", "ts"))
)

# The files, the first one's text in the base, the same after one change, and the other change's new file.
BROKEN = {
    "a new required parameter": (PY, GET, NEEDS_MORE, CALL),
    "a relative import under another name": (PY, GET, NEEDS_MORE, "from .a import get as g\ng(1)\n"),
    "through its module": (PY, GET, "", "from . import a\na.get(1)\n"),
    "through a dotted module": (PY, GET, "", "import pkg.a\npkg.a.get(1)\n"),
    "through its package": (PY, GET, NEEDS_MORE, "from pkg import get\nget(1)\n"),
    "a deleted file": (PY, GET, None, CALL),
    "an annotated receiver": (PY, STORE, NO_FETCH, "def f(x: Store): x.fetch()\n"),
    "the only method of that name": (PY, STORE, NO_FETCH, "def f(x): x.fetch()\n"),
    "an inherited method": (PY, STORE, NO_FETCH, "class B(Store):\n def f(self): self.fetch()\n"),
    "a renamed attribute": (
        PY,
        "class A:\n def __init__(self): self.rows = []\n",
        "class A:\n def __init__(self): self.lines = []\n",
        "class B(A):\n def f(self): return self.rows\n",
    ),
    "a dataclass's new field": (
        PY,
        "@dataclass\nclass A:\n x: int\n",
        "@dataclass\nclass A:\n x: int\n y: int\n",
        "from .a import A\nA(1)\n",
    ),
    "a Go method": (
        GO_FILES,
        GO_STORE,
        GO_STORE.replace("k int", "k, n int"),
        GO + "func f(s *Store) { s.Get(1) }",
    ),
    "a Go field": (GO_FILES, GO_STORE, GO_STORE.replace("Size", "Len"), GO + "var s = Store{Size: 1}"),
    "a match that lacks a new variant": (RS, ENUM, ENUM.replace("A,", "A, C,"), MATCH % "Step::B(_)"),
    "a removed variant": (RS, ENUM, ENUM.replace("A,", ""), MATCH % "_"),
    "a literal that lacks a new field": (
        RS,
        "pub struct P { x: u8 }",
        "pub struct P { x: u8, y: u8 }",
        "use crate::a::P;\nfn f(x: u8) -> P { P { x } }",
    ),
    "an impl that lacks a new method": (
        RS,
        "pub trait T { fn a(&self); }",
        "pub trait T { fn a(&self); fn b(&self); }",
        "use crate::a::T;\nimpl T for u8 { fn a(&self) {} }",
    ),
    "a call in a macro": (RS, "pub fn g() {}", "pub fn g(n: u8) {}", "fn f() { dbg!(a::g()); }"),
    "a namespace import": (TS, TS_GET, "", 'import * as a from "./a.js";\na.get("k");'),
    "an import of a removed name": (TS, TS_GET, "", 'export { get } from "./a";'),
}
SOUND = {
    "an optional parameter": (PY, GET, "def get(key, n=1): ...\n", CALL),
    "a half-written change": (PY, GET, "def get(key, n:\n", CALL),
    "a half-written use": (PY, GET, "", CALL + "def f(:\n"),
    "a word in a comment or string": (PY, GET, "", "# get(1)\nx = 'get(1)'\n"),
    "another module's name": (PY, GET, "", "from requests import get\nget(1)\n"),
    "a library's module of the same name": (PY, GET, "", "import a_lib as a\na.get(1)\n"),
    "a dictionary's method": (PY, STORE.replace("fetch", "get"), NO_FETCH, "def f(x): x.get(1)\n"),
    "a local of that name": (PY, GET, "", "from .a import *\ndef f(get): get(1)\n"),
    "a name that is imported back": (PY, GET, "from .c import get\n", CALL),
    "a decorated function": (PY, "@command\n" + GET, "@command\n" + NEEDS_MORE, CALL),
    "another class's method": (PY, STORE, NO_FETCH, STORE.replace("Store", "B") + "def f(x): x.fetch()\n"),
    "a method moved to a base": (
        PY,
        STORE,
        STORE.replace("Store", "Base") + "class Store(Base): ...\n",
        "def f(x: Store): x.fetch()\n",
    ),
    "a variadic Go parameter": (
        GO_FILES,
        GO_STORE,
        GO_STORE.replace("k int", "k int, more ...int"),
        GO + "func f(s *Store) { s.Get(1) }",
    ),
    "another Go package": (("a.go", "b/b.go"), GO + "func G() {}", GO, "package b\nfunc f() { G() }"),
    "another crate's function": (RS, "pub fn g() {}", "", "use serde::g;\nfn f() { g(); rand::g(); }"),
    "a match with a wildcard": (RS, ENUM, ENUM.replace("A,", "A, C,"), MATCH % "_"),
    "a trait's default method": (
        RS,
        "pub trait T { fn a(&self); }",
        "pub trait T { fn a(&self); fn b(&self) {} }",
        "use crate::a::T;\nimpl T for u8 { fn a(&self) {} }",
    ),
    "a package of the same name": (TS, TS_GET, "", 'import { get } from "a";\nget("k");'),
}


@pytest.fixture
def trees(store, tmp_path):
    """A base, and a tree for each set of changes to it. None deletes a file."""

    def make(base, *changes):
        versions = (
            {path: text for path, text in (base | change).items() if text is not None}
            for change in ({}, *changes)
        )
        return [tree_of(store, tmp_path, files) for files in versions]

    return make


def broken_in(store, trees, case):
    (defining, using), before, after, use = case
    return broken_uses(store, *trees({defining: before}, {defining: after}, {using: use}))


@pytest.mark.parametrize("case", BROKEN.values(), ids=BROKEN)
def test_new_code_that_relies_on_what_changed_is_found(store, trees, case):
    assert {use.path for found in broken_in(store, trees, case) for use in found.uses} == {case[0][1]}


@pytest.mark.parametrize("case", SOUND.values(), ids=SOUND)
def test_there_is_no_false_alarm_for(store, trees, case):
    assert broken_in(store, trees, case) == ()


def test_only_new_lines_count_and_each_is_placed_in_its_function(store, trees):
    old = GET + "def old(): get(1)\n"
    base, one, other = trees(
        {"a.py": old}, {"a.py": old.replace(GET, NEEDS_MORE)}, {"a.py": old + "def new(): get(2)\n"}
    )
    (found,) = broken_uses(store, base, one, other)
    assert (found.change.new.label, found.uses) == ("get(key, n)", (Location("a.py", 3, "new"),))
    assert broken_uses(store, base, other, one) == ()


def test_an_import_that_one_drops_as_the_other_starts_to_use_it_is_found(store, trees):
    made = trees({"a.py": "import os\n" + GET}, {"a.py": GET}, {"a.py": f"import os\n{GET}x = os.sep\n"})
    assert [(found.change.name, found.uses[0].line) for found in broken_uses(store, *made)] == [("os", 3)]


def test_making_the_same_change_clears_it(store, trees):
    same = {"pkg/a.py": NEEDS_MORE}
    assert broken_uses(store, *trees({"pkg/a.py": GET}, same, same | {"pkg/b.py": CALL})) == ()


@pytest.mark.parametrize(("module", "count"), [("example.com/a", 1), ("example.com/other/a", 0)])
def test_a_go_import_leads_here_only_from_this_module(store, trees, module, count):
    base = {"go.mod": "module example.com/a\n", "a.go": GO + "func G() {}\n"}
    use = f'package b\nimport "{module}"\nfunc f() {{ a.G() }}\n'
    assert len(broken_uses(store, *trees(base, {"a.go": GO}, {"b/b.go": use}))) == count


def test_the_assignment_that_makes_an_attribute_does_not_use_it(store, trees):
    old = "class A:\n def __init__(self):\n  self.rows = []\n"
    one, other = old.replace("rows", "lines"), old.replace("rows", "rows: list")
    assert broken_uses(store, *trees({"a.py": old}, {"a.py": one}, {"a.py": other})) == ()


def test_moving_within_a_go_package_removes_nothing(store, trees):
    function = GO + "func G() {}\n"
    made = trees({"a.go": function}, {"a.go": GO, "c.go": function}, {"b.go": GO + "func f() { G() }\n"})
    assert broken_uses(store, *made) == ()


@pytest.mark.parametrize(
    ("path", "old", "new", "call", "is_broken"),
    [
        ("a.py", "(a, b)", "(b, a)", "f(1, 2)", True),
        ("a.py", "(a, b)", "(b, a)", "f(a=1, b=2)", False),
        ("a.py", "(a)", "(renamed)", "f(1)", False),
        ("a.py", "(a)", "(renamed)", "f(a=1)", True),
        ("a.py", "(a, c=1)", "(a, b=0, c=1)", "f(1, 2)", True),
        ("a.py", "(a, c=1)", "(a, b=0, c=1)", "f(1, c=2)", False),
        ("a.py", "(a, b)", "(a, *, b)", "f(1, 2)", True),
        ("a.py", "(a)", "(a, b)", "f(*more)", False),
        ("a.py", "(a)", "(a, b)", "x = f", False),
        ("a.py", "(a)", "(a: int) -> int", "x = f(1)", False),
        ("a.py", "(a: list[int])", "(a: Sequence[int] | None)", "f(x)", False),
        ("a.py", "(a: int)", "(a: Money)", "f(1)", True),
        ("a.py", "() -> int", "() -> tuple[int, int]", "x = f()", True),
        ("a.py", "() -> int", "() -> tuple[int, int]", "f()", False),
        ("a.go", "() int", "() (int, error)", "x := f()", True),
        ("a.go", "(a int)", "(a int64)", "f(x)", True),
        ("a.go", "(a int)", "(a any)", "f(x)", False),
        ("a.go", "(a *bytes.Buffer)", "(a io.Writer)", "f(x)", False),
        ("a.rs", "(a: &String)", "(a: &str)", "f(x);", False),
        ("a.rs", "(a: &Image)", "(a: &mut Image)", "f(x);", True),
        ("a.rs", "(a: &str)", "(a: impl AsRef<str>)", "f(x);", False),
        ("a.rs", "() -> u8", "() -> Option<u8>", "let x = f();", True),
        ("a.ts", "(a: string)", "(a: string | number, b?: number)", "f(x)", False),
        ("a.ts", "(a: string)", "(a: string, b: number)", "f(x)", True),
    ],
)
def test_a_change_of_signature_breaks_only_the_calls_that_no_longer_fit(path, old, new, call, is_broken):
    frame = {
        "a.py": "def f%s:\n %s",
        "a.go": "package a\nfunc f%s {\n%s\n}",
        "a.rs": "fn f%s { %s }",
        "a.ts": "function f%s { %s }",
    }[path]
    before, after = (outline(path, (frame % (signature, call)).encode()) for signature in (old, new))
    (use,) = (use for use in before.uses if use.name == "f")
    signatures = before.definitions[0].signature, after.definitions[0].signature
    assert breaks(use.call, *signatures, language_of(path)) == is_broken


def test_a_change_is_told_by_definition_and_not_by_comments_or_spacing(store, trees):
    old = "class A:\n def kept(self, a): 0\n def edited(self): 0\n def signed(self): 0\ndef gone(): 0\n"
    new = "class A:\n def kept(\n  self,\n  a,\n ): 0  # so\n"
    new += " def edited(self): 1\n def signed(self, a=1): 0\nX = 1\n"
    base, tree = trees({"a.py": old, "b.py": GET}, {"a.py": new, "b.py": "def get(", "c.txt": GET})
    assert {change.name: change.status for change in changed_definitions(store, base, tree)} == {
        "A.edited": "edited",
        "A.signed": "re-signed",
        "gone": "removed",
        "X": "added",
    }
    assert unreadable_files(store, base, tree) == {"b.py"}


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ({"a.py": GET}, {"a.py": NEEDS_MORE}, [("get", "different", True)]),
        ({"a.py": STORE}, {"a.py": STORE}, [("Store", "identical", True)]),
        ({"a.py": GET}, {"b.py": GET.replace("...", "pass")}, [("get", "same_signature", False)]),
        ({"a.go": GO + "var X = 1"}, {"b.go": GO + "var X = 1"}, [("X", "identical", True)]),
        ({"a.go": GO + "func init() {}"}, {"b.go": GO + "func init() {}"}, []),
        ({"a.py": "log = 1\ndef _own(): ...\n"}, {"b.py": "log = 1\ndef _own(): ...\n"}, []),
        ({"a.py": "def run(): ...\n"}, {"b.py": "def run(): ...\n"}, []),
    ],
)
def test_what_both_built_under_one_name(store, trees, one, other, expected):
    found = built_twice(store, *trees({"command.py": "def run(): ...\n"}, one, other))
    assert [(twins.name, twins.likeness, twins.collides) for twins in found] == expected
