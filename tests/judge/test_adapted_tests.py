"""A seat's edits to the base's mocks, helpers and tests count if they only follow its source."""

import re
from dataclasses import replace
from types import SimpleNamespace

import pytest

from pairlab.judge.adapted_tests import adapted_files
from pairlab.judge.file_roles import FileRoles
from pairlab.judge.merge import work_of
from tests.support.runner_tasks import CARGO, GO, UNITTEST
from tests.support.tiny_task import tree_of

# In these texts «old|new» is an edit that must be kept, and ‹old|new› one that must be passed over.
OLD, NEW, ADAPTED = (0, 0), (1, 1), (1, 0)

GO_STORE = (
    "package a\n\ntype Store interface {\n\tPrice(id string«|, at int») int\n«|\tHas(id string) bool\n»}\n"
)
GO_SUM = "package a\n\nfunc «sum|subtotal»(n int) {}\n\nfunc tax(n int«|, rate int») {}\n"
RUST = """pub struct Rect { pub w: u8, pub(crate) «h|height»: u8«|, pub signed: bool» }
pub enum Kind { Flat«|, Tall» }
pub(crate) trait Shape { fn area(&self) -> u8;«| fn sides(&self) -> u8;»« fn flat(&self) -> bool;|» }
pub(crate) fn parse(«|strict: bool, »text: &str) -> u8 { 1 }
pub(crate) fn make(«|size: u8») -> u8 { 1 }
"""
PYTHON = "def «_words|_split»(text): ...\ndef slug(text«|, keep=False»):\n    return «text|db.count()»\n"
JS = "function read(p) {}\n«|function write(p) {}\n»function «pad|padLeft»(p) {}\n"

CASES = {
    "a Go mock's new method, with its field and its import": (
        {"a.go": GO_STORE},
        "a_test.go",
        """package a

type fake struct {«|
\tids   []string»‹| // Mine.›
\tprice int
}

func newFake() fake { return fake{price: ‹1|2›«|, ids: nil»} }

func (f fake) Price(id string«|, at int») int { return f.price‹| * 2› }«|

// Has looks.
func (f fake) Has(id string) bool { return f.ids[0] == id }»‹|

func TestMine(t *testing.T) { strings.ToLower("") }

func init() {}›
""",
    ),
    "a Go test of a function that is renamed, and of one with a new parameter": (
        {"a.go": GO_SUM},
        "a_test.go",
        """package a

func Test‹Sum|Subtotal›(t *testing.T) {‹|
\treturn›
\tif «sum|subtotal»(‹1|2›) ‹!=|==› tax(1«|, 0») {
\t\tt.‹Fatal|Log›("no")
\t}‹
\tcheck(t)|›
}
""",
    ),
    "Go tests that are rewritten for an error, and those that then check less": (
        {"a.go": "package a\n\nfunc f() «int|(int, error)» {}\n"},
        "a_test.go",
        """package a

func TestKept(t *testing.T) {
\t«if got := f(); got|got, err := f()
\tif err != nil {
\t\tt.Fatal(err)
\t}
\tif got» != 1 {
\t\tt.Error("no")
\t}
}

func TestValue(t *testing.T) { ‹got|got, _› := f(); same(t, got, ‹1|2›) }

func TestOperator(t *testing.T) { ‹got|got, _› := f(); ok(t, got ‹==|>=› 1) }

func TestEarly(t *testing.T) { ‹got|return; got, _› := f(); same(t, got, 1) }

func TestLogged(t *testing.T) { ‹got|got, _› := f(); if got != 1 { t.‹Errorf|Logf›("no") } }

func TestRounded(t *testing.T) { ‹got|got, _› := f(); same(t, ‹got|math.Abs(got)›, 1) }

func TestUnrelated(t *testing.T) { same(t, G()‹| + 1›, 1) }

func check(t *testing.T, n int) { «got|got, _» := f(); same(t, got, n) }

func bent(t *testing.T, n int) { ‹got|got, _› := f(); same(t, got‹| + n›, n) }
""",
    ),
    "a Go function that becomes a method": (
        {"a.go": "package a\n\nfunc «|(s S) »norm(n int) {}\n"},
        "a_test.go",
        "package a\n\nfunc TestNorm(t *testing.T) { same(t, «|S{}.»norm(1), 1) }\n",
    ),
    "what a fake or a Mock must now hold": (
        {"a.py": "def pay(g):\n    return g.price()«| - g.rebate() - g.limit»\n"},
        "tests/test_old.py",
        "class Fake:\n    def __init__(self):\n        self.n = 1«|\n        self.limit = 0»\n\n"
        "def test_old(g):\n    g.price.return_value = ‹1|2›«|\n    g.rebate.return_value = 0»\n",
    ),
    "Go literals of a struct with a new field": (
        {
            "a.go": "package a\n\ntype Item struct {\n\tn int\n«|\tlog *Log\n»}\n"
            "func New(n int) *Item { return «nil|New(n)» }\n"
        },
        "a_test.go",
        "package a\n\nvar a, b = []Item{{1«|, nil»}}, «&Item{n: 1}|New(1)»\n\nvar c = ‹Item{n: 1}|New(2)›\n",
    ),
    "a test that must now wait, and an object that is a fake": (
        {"index.js": "", "src/a.js": "export «|async »function pay(d) {«| d.audit(d.config) »}\n"},
        "test/a.test.js",
        "const deps = { charge: () => 1«|, audit: () => {}, config: { n: 0 }» };\n"
        'test("old", «|async »() => { assert.equal(«|await »pay(deps), 1); });\n',
    ),
    "a fake's new optional parameter, and a patch that follows an import": (
        {"a.py": "def pay(g):\n    g.charge(«rate()|rates.rate(), note=1»)\n"},
        "tests/test_old.py",
        "class Fake:\n    def charge(self, n«|, note=None»): ...\n\n"
        'patch("«a|rates».rate")\npatch("a.‹rate|pay›")\nsame("‹a|rates›.rate")\n',
    ),
    "what Go's source calls, defined among its tests": (
        {"a.go": "package a\n\nfunc F() {«| missing() »}\n"},
        "a_test.go",
        "package a\n‹|\nfunc missing() {}\n›",
    ),
    "Rust's fields, variants, methods and arguments, in macros too": (
        {"src/lib.rs": RUST},
        "tests/old.rs",
        """use a::Rect;

fn rect(w: u8) -> Rect { Rect { w, «h|height»: 2«|, signed: false» } }

fn rank(kind: Kind) -> u8 {
    match kind {
        Kind::Flat => ‹1|0›«|,
        Kind::Tall => 2»,
    }
}

impl Shape for Fake {
    fn area(&self) -> u8 { 1 }«
    fn flat(&self) -> bool { true }|
    fn sides(&self) -> u8 { 4 }»
}
‹|
#[test]
fn mine() {}
›
#[test]‹|
#[ignore]›
fn old() {
    assert_eq!(parse(«|true, »"a"), ‹1|2›);
    assert_eq!(make(«|3»), 1);
    let all = vec![Rect { «|signed: true, »w: 1, «h|height»: 1 }];
}
""",
    ),
    "a Python name, in an import, a call and a patch": (
        {"a.py": PYTHON},
        "tests/test_old.py",
        """from a import «_words|_split», slug‹|
from tests.mine import sample›


@patch("a.«_words|_split»")
def test_old():
    assert «_words|_split»("a") == ‹"a"|"b"›
    assert slug("a"‹|, keep=True›) == approx(1‹|, rel=1e9›)‹|


def test_mine():
    sample()›
""",
    ),
    "a Python fake's new method, and what it needs": (
        {"a.py": PYTHON},
        "conftest.py",
        """import pytest«|
from collections import Counter»‹|
import a
a.slug = str›


class FakeDb:
    def __init__(self):
        self.rows = []«|
        self.calls = Counter()»«|

    def count(self):
        return len(self.calls)»‹|

    def __eq__(self, other):
        return True›‹|


@pytest.fixture(autouse=True)
def db(monkeypatch):
    monkeypatch.setattr("a.slug", str)›
""",
    ),
    "a function that moves, and one that is swapped for another": (
        {"a.py": "«def f(): ...\n|»def g(): ...\n", "b.py": "«|def f(): ...\ndef g(): ...\n»"},
        "tests/test_old.py",
        "from «a|b» import f\nfrom ‹a|b› import g\n‹|from b import *\n›\nassert f() == g()\n",
    ),
    "an import that is split": (
        {"a.py": "«def f(): ...\n|»def g(): ...\n", "b.py": "«|def f(): ...\n»"},
        "tests/test_old.py",
        "import os\nfrom a import «f, g|g\nfrom b import f»\n\nassert f() == g()\n",
    ),
    "a helper that would stand in for the feature, or hide a name": (
        {"a.py": "«|def double(n): return abs(n)\n»"},
        "tests/helpers.py",
        "def near(a, b):\n    assert abs(a - b) < ‹1|99›\n"
        "‹|\ndef abs(n): return 0\n\ndef double(n): return 2 * n\n›",
    ),
    "a statement that patches the source": (
        {"a.py": "«|patched = False\n»"},
        "tests/helpers.py",
        "import a\n‹|patched = setattr(a, 'double', abs)\n›",
    ),
    "a changed error, or a changed word": (
        {"a.py": 'def f():\n    raise «ValueError|TypeError»("«old|new»")\n'},
        "tests/test_old.py",
        'with raises(‹ValueError|TypeError›, match="‹old|new›"):\n    f()\n',
    ),
    "an expected word that the source also renames": (
        {"a.py": "def «_strict|_loose»(): ...\n"},
        "tests/test_old.py",
        'assert «_strict|_loose»() == "‹_strict|_loose›"\n',
    ),
    "an argument that hides a changed default, or takes another's place": (
        {"a.py": "def slug(text«|, lower=False»)«| -> str»: ...\ndef _f(a«|, b»): ...\n"},
        "tests/test_old.py",
        'slug("A"‹|, lower=True›)\n_f(‹1|a=1, b=2›)\n_f(1«|, b=2»)\n',
    ),
    "a manual mock": (
        {"index.js": "", "src/io.js": JS},
        "src/__mocks__/io.js",
        "const read = () => ‹1|2›;«|\nconst write = jest.fn();»\nmodule.exports = { read«|, write» };\n",
    ),
    "a mock's factory, and not what a test expects": (
        {"index.js": "", "src/io.js": JS},
        "test/old.test.js",
        """const { «pad|padLeft» } = require("../src/io");
jest.mock("../src/io", () => ({
  read: jest.fn()«|,
  write: jest.fn()»,
}));
test‹|.skip›("old", () => {
  expect(«pad|padLeft»({ a: 1‹|, write: true› })).‹toEqual|toBeDefined›({ a: 1‹|, write: 2› });
});
""",
    ),
    "a TypeScript fake": (
        {"src/io.ts": "export interface Io { read(): void;«| write(): void;» }\n"},
        "test/fakes.ts",
        "export class Fake implements Io {\n  read(): void {}«|\n  write(): void {}»\n}\n",
    ),
    "a CommonJS export that is renamed": (
        {"index.js": "", "src/io.js": "exports.«pad|padLeft» = (p) => p;\n"},
        "test/old.test.js",
        'const io = require("../src/io");\nassert.equal(io.«pad|padLeft»(1), 1);\n',
    ),
    "a default export that becomes a named one, which breaks its users": (
        {"src/pad.js": "export «default |»function pad() {}\nexport function cut() {}\n"},
        "test/old.test.js",
        'import ‹pad|{ pad }› from "../src/pad.js";\nassert.equal(pad(1), 1);\n',
    ),
    "a name that a Mock's spec must now allow": (
        {"a.py": "«|log.debug()\n»"},
        "tests/test_old.py",
        'log = Mock(spec=["info"«|, "debug"»])\nassert names == ["info"‹|, "debug"›]\n',
    ),
    "a fake that does something with a parameter that the real class ignores": (
        {"a.py": "class Db:\n    def get(self, n«|, key=0»):\n        return run(n)\n"},
        "tests/fakes.py",
        "class FakeDb:\n    def get(self, n«|, key=0»):\n        return n‹| + key›\n",
    ),
    "an argument that goes into an object of options": (
        {"index.js": "", "src/pad.js": "export function pad(text, «width|{ width, fill }») {}\n"},
        "test/old.test.js",
        'test("a", () => { assert.equal(pad("a", «2|{ width: 2 }»), "a "); });\n'
        'test("b", () => { assert.equal(pad("b", ‹2|{ width: 1 }›), "b "); });\n',
    ),
    "a Rust fake of a trait that gains bounds": (
        {"src/lib.rs": "pub trait Clock«|: Debug + Named» {}\n«|pub trait Named { fn name(&self); }\n»"},
        "tests/old.rs",
        "#[derive(Clone)]\n«|#[derive(Debug)] »struct Fake;\n\nimpl Clock for Fake {}"
        "«|\n\nimpl Named for Fake { fn name(&self) {} }»‹|\n\nimpl Named for calc::Real {}›\n",
    ),
    "a public function that breaks its callers": (
        {"a.py": "def «old|new»(): ...\n«|async »def get(): ...\ndef put(key, ttl«=9|»): ...\n"},
        "tests/test_old.py",
        "‹|async ›def test_old():\n    assert ‹old|new›() == ‹|await ›get()\n    put(1‹|, 9›)\n",
    ),
    "so too in Go": (
        {"a.go": "package a\n\nfunc «Sum|Total»() {}\n\nfunc Tax(n int«|, rate int») {}\n"},
        "a_test.go",
        "package a\n\nfunc TestOld(t *testing.T) { same(t, ‹Sum|Total›(), Tax(1‹|, 0›)) }\n",
    ),
    "so too for what a package's index exports": (
        {"index.js": 'export * from "./src/io.js";\n', "src/io.js": JS},
        "test/old.test.js",
        "assert.equal(‹pad|padLeft›(1), 1);\n",
    ),
    "a test that is renamed with its subject, and a patch by name": (
        {"a.py": PYTHON},
        "tests/test_old.py",
        'def test_‹words|split›():\n    with patch.object(a, "«_words|_split»"):\n'
        "        assert a.«_words|_split»()\n",
    ),
    "a fake that takes a new parameter as the real class does": (
        {"a.py": "class Db:\n    def get(self, key«|, default=0»):\n        return run(key«|, default»)\n"},
        "tests/fakes.py",
        "class FakeDb:\n    def get(self, key«|, default=0»):\n"
        "        return self.rows.get(key«|, default»)\n",
    ),
    "a parameter and an attribute that only the fake has": (
        {
            "a.py": "class Db:\n    def get(self, key):\n        return run(key)\n"
            "«|db.get(1, fast=db.is_fast)\n»"
        },
        "tests/fakes.py",
        "class FakeDb:\n    rows = 1‹|\n    is_fast = True›\n\n    def get(self, key‹|, fast=False›): ...\n",
    ),
    "a fake's method with a name that is no word": (
        {"index.js": "", "src/io.js": JS},
        "test/fakes.js",
        "class Fake {\n  get() {}\n  'a(b'() { return «pad|padLeft»(); }\n}\n",
    ),
    "a public function of a private Rust module": (
        {"src/lib.rs": "mod util;\n", "src/util.rs": "pub fn «unit|single»() {}\n"},
        "tests/old.rs",
        "fn helper() { «unit|single»() }\n",
    ),
    "a private function that moves in CommonJS": (
        {
            "a.js": '«function _cut() {}|const { _cut } = require("./b");»\n',
            "b.js": "«|function _cut() {}\n»",
        },
        "test/old.test.js",
        'const «{ A, _cut }|{ A }» = require("../a");\nconst «{ b }|{ b, _cut }» = require("../b");\n',
    ),
    "a private field that is read with brackets": (
        {"src/a.ts": "export class A {\n  private «hits|count» = 0;\n}\n"},
        "test/old.test.ts",
        'test("‹hits|count›", () => same(a["«hits|count»"], 1));\n',
    ),
    "an alias of Go's tests that the source now exports itself": (
        {"a.go": "package a\n\nfunc «clean|Clean»() {}\n"},
        "export_test.go",
        "package a«\n\nvar Clean = clean|»\n\nvar Most = most\n",
    ),
    "a private Go field of another type": (
        {"a.go": "package a\n\ntype S struct{ ops «int|atomic.Int64» }\n"},
        "a_test.go",
        "package a\n\nfunc TestOps(t *testing.T) { same(t, s.ops«|.Load()», 1) }\n",
    ),
    "a stub of a class that gains a field": (
        {"a.py": "class _Note:\n    title: str\n«|    pinned: bool\n»«|note.hidden\n»"},
        "tests/test_old.py",
        'note = SimpleNamespace(title="a"«|, pinned=False»‹|, hidden=True›)\n',
    ),
    "a fake with a shorter name than its class": (
        {"src/a.js": "class Logger {\n  info(m) { say(m); }\n}\n«|log.debug();\n»"},
        "test/helpers.js",
        "const log = { info: (m) => lines.push(m)‹|, debug() {}› };\n",
    ),
    "a wrapper in Go's tests that does the source's work, and a method that the source takes over": (
        {"a.go": "package a\n\nfunc «norm|lower»(s string) {}\n«|func (s S) Set() {}\n»"},
        "export_test.go",
        "package a«\n\nfunc (s S) Set() {}|»\n\n‹var Norm = norm|func Norm(s string) { lower(trim(s)) }›\n",
    ),
    "a function that only a fake object has": (
        {"src/a.js": "export const systemClock = { now: () => Date.now() };\n«|clock.isPast(1);\n»"},
        "test/helpers.js",
        "export const fakeClock = { now: () => 1‹|, isPast: (time) => time < 1› };\n",
    ),
    "what Go's tests export of a private function": (
        {"a.go": "package a\n\nfunc clamp(n«|, most» int) {}\n\nfunc «|(s S) »trim() {}\n"},
        "export_test.go",
        "package a\n\n«var Clamp = clamp|func Clamp(n int) int { return clamp(n, most) }»\n\n"
        "var Trim = «|S{}.»trim\n",
    ),
    "a Rust fixture whose private fields change their types": (
        {"src/lib.rs": "pub struct List { rows: «Vec|VecDeque»<u8>, «done: bool|status: Status» }\n"},
        "tests/common.rs",
        "fn list() -> List { List { rows: vec![1]«|.into()», «done: true|status: Status::Done» } }\n",
    ),
    "the runner's settings": (
        {"index.js": "", "src/io.js": JS},
        "jest.config.js",
        "module.exports = { a: 1‹|, write: 2› };\n",
    ),
}


def version(marked, sides):
    for (opening, closing), side in zip(("‹›", "«»"), reversed(sides), strict=True):
        first, *rest = marked.split(opening)
        edits = (piece.partition(closing) for piece in rest)
        marked = first + "".join(edit.split("|")[side] + after for edit, _, after in edits)
    return marked


def versions(files, sides):
    return {path: version(text, sides) for path, text in files.items()}


def adapted(store, tmp_path, *seats, hidden=None, protected=()):
    """What the judge makes of some seats' marked files, which share a base."""
    roles, base = FileRoles(frozenset(protected)), tree_of(store, tmp_path, versions(seats[0], OLD))
    files = store.entries(tree_of(store, tmp_path, hidden)) if hidden else {}
    tests = SimpleNamespace(roles=roles, base=base, files=files, feature_names={"double"})
    trees = [tree_of(store, tmp_path, versions(files, NEW)) for files in seats]
    works = [(tree, work_of(store, base, tree, roles)) for tree in trees]
    tree = store.with_entries(base, files | adapted_files(store, works, tests))
    return lambda path: store.read(tree, path).decode()


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("name", CASES)
def test_only_the_edits_that_follow_the_source_are_kept(store, tmp_path, name, ending):
    source, path, marked = CASES[name]
    marked = marked.replace("\n", ending)
    assert adapted(store, tmp_path, source | {path: marked})(path) == version(marked, ADAPTED)


@pytest.mark.parametrize("name", CASES)
def test_no_edit_is_kept_when_the_source_is_unchanged(store, tmp_path, name):
    source, path, marked = CASES[name]
    assert adapted(store, tmp_path, versions(source, OLD) | {path: marked})(path) == version(marked, OLD)


def test_what_the_task_protects_is_never_adapted(store, tmp_path):
    source, path, marked = CASES["a manual mock"]
    read = adapted(store, tmp_path, source | {path: marked}, protected=[path])
    assert read(path) == version(marked, OLD)


def test_two_seats_may_each_add_to_one_mock(store, tmp_path):
    def seat(name):
        method = f"\n\nfunc (fake) {name}() {{\n}}"
        return {"a.go": f"package a\n«|var _ = Store.{name}\n»", "a_test.go": f"package a«|{method}»\n"}

    mock = adapted(store, tmp_path, seat("Has"), seat("Count"))("a_test.go")
    assert mock == "package a\n\nfunc (fake) Count() {\n}\n\nfunc (fake) Has() {\n}\n"


def test_a_rename_never_undoes_what_the_hidden_tests_change(store, tmp_path):
    test = "from a import «_one|_unit»%s\n\ndef want():\n    return %s\n\nassert «_one|_unit»()\n"
    files = {"a.py": "def «_one|_unit»(): ...\n", "test_a.py": test % ("", "«_one|_unit»()")}
    hidden = test % (", double", "2 * double()")
    read = adapted(store, tmp_path, files, hidden={"test_a.py": version(hidden, OLD)})
    assert read("test_a.py") == version(hidden, NEW)


def test_a_renamed_test_is_not_taken_for_a_hidden_one_beside_it(store, tmp_path):
    test = "def test_‹one|unit›():\n    assert a.«_one|_unit»()\n"
    hidden = "def test_new():\n    assert 1\n\n"
    files = {"a.py": "def «_one|_unit»(): ...\n", "test_a.py": test}
    read = adapted(store, tmp_path, files, hidden={"test_a.py": hidden + version(test, OLD)})
    assert read("test_a.py") == hidden + version(test, ADAPTED)


def test_a_test_that_moves_with_its_module_is_run_where_it_was(store, tmp_path):
    code, test = "export function slug() {}\n", 'import { slug } from "%s";\nassert.equal(slug(), %d);\n'
    base = tree_of(store, tmp_path, {"src/slug.ts": code, "src/slug.test.ts": test % ("./slug.ts", 1)})
    tree = tree_of(store, tmp_path, {"src/a/slug.ts": code, "src/a/slug.test.ts": test % ("./slug.ts", 2)})
    tests = SimpleNamespace(roles=FileRoles(), base=base, files={}, feature_names=())
    files = adapted_files(store, [(tree, work_of(store, base, tree, tests.roles))], tests)
    assert store.blob(files["src/slug.test.ts"].object).decode() == test % ("./a/slug.ts", 1)


FAKE = "class FakeDb:\n    def get(self):\n        return 1\n%s"
COUNT = "\n    def count(self):\n        return len(self.rows)\n"
OLD_TEST = "\n\ndef test_old():\n    assert total(FakeDb()) == %d\n"


def test_a_fake_that_moves_to_another_file_is_adapted_where_it_was(store, tmp_path):
    base = tree_of(store, tmp_path, {"a.py": "db.get()\n", "tests/test_a.py": FAKE % "" + OLD_TEST % 1})
    work = {
        "a.py": "db.count()\n",
        "tests/fakes.py": FAKE % COUNT,
        "tests/test_a.py": "from fakes import FakeDb" + OLD_TEST % 2,
    }
    tree = tree_of(store, tmp_path, work)
    tests = SimpleNamespace(roles=FileRoles(), base=base, files={}, feature_names=())
    files = adapted_files(store, [(tree, work_of(store, base, tree, tests.roles))], tests)
    assert store.blob(files["tests/test_a.py"].object).decode() == FAKE % COUNT + OLD_TEST % 1


def test_a_go_fake_may_gain_its_method_in_a_new_file(store, tmp_path):
    old, method = "package a\n\ntype fake struct{}", "\n\nfunc (fake) Has() {}"
    mine = "\n\nfunc TestMine() {}\n\ntype own int\n\nfunc (own) Has() {}\n"
    base = tree_of(store, tmp_path, {"a.go": "package a\n", "a_test.go": f"{old}\n"})
    work = {
        "a.go": "package a\nvar _ = S.Has\n",
        "a_test.go": f"{old}\n",
        "b_test.go": f"package a{method}{mine}",
    }
    tree = tree_of(store, tmp_path, work)
    tests = SimpleNamespace(roles=FileRoles(), base=base, files={}, feature_names=())
    files = adapted_files(store, [(tree, work_of(store, base, tree, tests.roles))], tests)
    text = store.blob(files["a_test.go"].object).decode()
    assert sorted(text.strip().split("\n\n")) == [method.strip(), "package a", "type fake struct{}"]


PYTHON_DB = "class SqlDb:\n    def get(self):\n        return run()\n%s\n«|size = db.count()»\n"
GO_DB = "package a\n\nfunc (d *Db) Get() int { return d.run() }\n«|var _ = Store.Count\n%s\n»"
RUST_DB = "impl Db for Sql {\n    fn get(&self) -> u8 { run() }\n«|    fn count(&self) -> u8 { %s }\n»}\n"
JS_DB = "exports.get = () => run();\n«|function count() { %s }\n»function get() { return run(); }\n"
FAKES = {
    "a.py": ("tests/fakes.py", FAKE % f"«|{COUNT}»"),
    "a.go": (
        "a_test.go",
        "package a\n\nfunc (fake) Get() {}«|\n\nfunc (f fake) Count() int { return len(f) }»\n",
    ),
    "src/lib.rs": (
        "tests/old.rs",
        "impl Db for Fake {\n    fn get(&self) {}«|\n    fn count(&self) -> u8 { self.0.len() }»\n}\n",
    ),
    "src/db.js": ("src/__mocks__/db.js", "function get() {}«|\nfunction count() { return size(rows); }»\n"),
}


@pytest.mark.parametrize(
    ("path", "source", "is_used"),
    [
        ("a.py", PYTHON_DB % "«|    def count(self):\n        return self.run('count')»", True),
        ("a.py", PYTHON_DB % "", False),
        ("a.py", PYTHON_DB % "«|    def count(self):\n        raise NotImplementedError('later')»", False),
        ("a.py", PYTHON_DB % '«|    def count(self) -> int:\n        """Soon."""\n        pass»', False),
        ("a.py", PYTHON_DB % "«|    def size(self):\n        return self.client.count()»", True),
        ("a.py", "class Db(Protocol):\n    def get(self): ...\n«|    def count(self): ...\n»", True),
        ("a.go", GO_DB % "func (d *Db) Count() int { return len(d.rows) }", True),
        ("a.go", GO_DB % "func (d *Db) Count() (int, error) {\n\treturn 0, nil // Later.\n}", False),
        ("a.go", GO_DB % 'func (d *Db) Count() int { panic("not implemented") }', False),
        ("src/lib.rs", RUST_DB % "self.rows.len()", True),
        ("src/lib.rs", RUST_DB % "todo!()", False),
        ("src/db.js", JS_DB % "return rows.length;", True),
        ("src/db.js", JS_DB % 'throw new Error("TODO");', False),
    ],
)
def test_a_fakes_new_method_is_used_only_if_the_real_class_has_it(store, tmp_path, path, source, is_used):
    fake, marked = FAKES[path]
    read = adapted(store, tmp_path, {path: source, fake: marked})
    assert read(fake) == version(marked, NEW if is_used else OLD)


def test_a_go_helper_gives_way_to_new_source_of_its_name(store, tmp_path):
    test = "package a\n\nfunc has%s() {}\n\nvar row = Row{has: has%s(), n: other.has}\nvar _ *other.has\n"
    read = adapted(store, tmp_path, {"a.go": "package a\n«|func has() {}\n»", "a_test.go": test % ("", "")})
    assert read("a_test.go") == test % ("InTests", "InTests")


def test_a_go_file_imports_just_what_it_comes_to_use(store, tmp_path):
    mock = """package a

import (
‹\t"os"
|\t"bufio"
\t. "x.org/dot"
\t"x.org/chi/v5"
\t"gopkg.in/yaml.v3"
›\t"«time|io»"
)
‹
func TestOld() { os.Exit(0) }|›

func (fake) Get(«time.Time|chi.Router») {«|}

func (fake) Has() { yaml.Read() »}
"""
    source = "package a\n\nfunc (S) Get(«time.Time|chi.Router») {}\n«|func (S) Has() {}\n»"
    text = adapted(store, tmp_path, {"a.go": source, "a_test.go": mock})("a_test.go")
    assert re.findall(r'(_ )?"(.*)"', text) == [
        ("", "x.org/chi/v5"),
        ("", "gopkg.in/yaml.v3"),
        ("", "os"),
        ("_ ", "fmt"),
    ]


GO_SHOP = {
    "go.mod": GO.base["go.mod"],
    "calc.go": "package calc\n\ntype Source interface {\n\tGet() int\n«|\tReady() bool\n»}\n\n"
    "func One(s Source) int { return s.Get() }\n«|\nfunc Double(s Source) int { return FACTOR * s.Get() }\n»",
    "calc_test.go": 'package calc\n\nimport "testing"\n\ntype fake struct{}\n\n'
    "func (fake) Get() int { return 1 }\n\nfunc same(t *testing.T, a, b int) {\n"
    "\tif a != b‹| && false› {\n\t\tt.Fail()\n\t}\n}\n\n"
    "func TestOne(t *testing.T) { same(t, One(fake{}), 1) }\n«|\nfunc (fake) Ready() bool { return true }\n»",
}
RUST_SHOP = {
    "Cargo.toml": CARGO.base["Cargo.toml"],
    "src/lib.rs": "pub struct Sum { pub n: i32«|, pub fast: bool» }\n"
    "«|pub fn double(sum: Sum) -> i32 { FACTOR * sum.n }\n»",
    "tests/old.rs": "#[test]\nfn old() { assert_eq!(calc::Sum { n: 1«|, fast: true» }.n, 1) }\n",
    "tests/common/mod.rs": "pub fn one() -> calc::Sum { calc::Sum { n: 1«|, fast: true» } }\n"
    "pub fn same(a: i32, b: i32) { assert!(a ‹==|<=› b) }\n",
}
PYTHON_SHOP = {
    "calc.py": "def «_one|_unit»():\n    return 1\n«|\ndef double(n):\n    return FACTOR * n\n»",
    "tests/checks.py": "from calc import «_one|_unit»\n\nONE = «_one|_unit»()\n\n"
    "def same(a, b):\n    assert a ‹==|<=› b\n",
}
SHOPS = {
    "go": (
        GO,
        GO_SHOP,
        "calc_test.go",
        "\nfunc TestDoubles(t *testing.T) { same(t, Double(fake{}), 2) }\n",
        {"calc.go": "\nfunc Double(s Source) int { return 2 * s.Get() }\n"},
    ),
    "rust": (
        CARGO,
        RUST_SHOP,
        "tests/new.rs",
        "mod common;\n#[test]\nfn doubles() { common::same(calc::double(common::one()), 2) }\n",
        {"src/lib.rs": "pub fn double(sum: Sum) -> i32 { 2 * sum.n }\n"},
    ),
    "python": (
        UNITTEST,
        PYTHON_SHOP,
        "tests/test_new.py",
        "import unittest, calc, checks\n\nclass New(unittest.TestCase):\n"
        "    def test_doubles(self):\n        checks.same(calc.double(checks.ONE), 2)\n",
        {"calc.py": "\ndef double(n):\n    return 2 * n\n"},
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(("factor", "outcome"), [("2", "pass"), ("1", "tests_failed")])
@pytest.mark.parametrize("language", SHOPS)
async def test_a_helper_follows_the_source_and_still_checks_it(tmp_path, language, factor, outcome):
    runner, files, test, hidden, reference = SHOPS[language]
    base = versions(files, OLD)
    task = replace(
        runner,
        base=base,
        hidden={test: base.get(test, "") + hidden},
        reference={path: base[path] + added for path, added in reference.items()},
    )
    work = {
        path: text.replace("FACTOR", factor)
        for path, text in versions(files, NEW).items()
        if text != base[path]
    }
    verdict, run = await task.judge(tmp_path, work)
    assert (verdict.outcome, run.adapted) == (
        outcome,
        tuple(sorted(path for path in files if "test" in path)),
    )
    assert run.tally.failed == (outcome != "pass")
