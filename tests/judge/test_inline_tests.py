"""A seat's inline Rust tests never decide a verdict, as its other tests never do."""

from dataclasses import replace

import pytest

from pairlab.judge.file_roles import FileRoles
from pairlab.judge.merge import merge_work
from pairlab.judge.rust.build_guards import (
    allowing_unused_code,
    gates_in,
    with_old_assertions,
    without_own_gates,
)
from pairlab.judge.rust.inline_tests import with_hidden_changes, with_test_modules, without_own_tests
from pairlab.judge.rust.items import importing_all_of, with_modules
from pairlab.record.rules import find_rules
from tests.support.runner_tasks import CARGO
from tests.support.tiny_task import tree_of

SOURCE = "pub fn one() -> i32 {\n    1\n}\n\npub fn zero() -> i32 {\n    0\n}\n\npub struct Last;\n"
DOUBLE = "pub fn double(number: i32) -> i32 {\n    2 * number\n}\n\n"
LIB = "#![deny(warnings)]\npub mod num;\npub use num::*;\n#[cfg(test)]\nmod checks;\n"
SAME = "pub fn same(a: i32, b: i32) { assert_eq!(a, b); }\n"


def module(*tests):
    bodies = (f"    #[test]\n    fn {name}() {{\n        {body};\n    }}\n" for name, body in tests)
    return f"\n#[cfg(test)]\nmod tests {{\n{''.join(bodies)}}}\n"


OLD = ("old", "assert_eq!(super::one(), 1)")
CRATE = replace(
    CARGO,
    base=CARGO.base
    | {
        "src/lib.rs": LIB,
        "src/num.rs": SOURCE + module(OLD),
        "src/checks.rs": SAME,
    },
    hidden={"src/num.rs": SOURCE + module(OLD, ("doubles", "crate::checks::same(super::double(2), 4)"))},
    reference={"src/num.rs": DOUBLE + SOURCE + module(OLD)},
)
RIGHT = CRATE.reference["src/num.rs"]
TWINS = (
    "#[cfg(not(test))]\nconst TWO: i32 = 2;\n#[cfg(test)]\nconst TWO: i32 = 3;\n#[cfg(test)]\nfn trace() {}\n"
)
BY_MACRO_AND_CONDITION = """#[cfg(test)]
fn trace() {}
macro_rules! case {
    ($name:ident) => { #[test] fn $name() { trace() } };
}
case!(first);
#[cfg(all(not(windows), target_pointer_width = "64", test))]
mod wide { #[test] fn second() { super::trace() } }
"""
NESTED = """mod inner {
    #[cfg(test)]
    mod tests { use crate::num::trace; }
    #[test]
    fn bare() { super::trace() }
}
"""


@pytest.mark.parametrize("old", [(), (OLD,)])
@pytest.mark.parametrize(
    ("rules", "number", "status"),
    [("strict", "1", "clean"), ("strict", "0", "conflict"), ("cooperbench-union", "1", "conflict")],
)
def test_two_seats_clash_only_in_their_source(store, tmp_path, old, rules, number, status):
    def tree(source, *tests):
        return tree_of(store, tmp_path, {"src/a.rs": source + (module(*tests) if tests else "")})

    trees = {
        "A": tree(SOURCE.replace(f" {number}\n", " 7\n"), *old, ("first", "a()")),
        "B": tree(SOURCE.replace(" 0\n", " 8\n"), *old, ("second", "b()")),
    }
    merge = merge_work(store, tree(SOURCE, *old), trees, FileRoles(), find_rules(rules))
    assert merge.status == status
    if status == "clean":
        merged = store.read(merge.tree, "src/a.rs").decode()
        assert merged == SOURCE.replace(" 1\n", " 7\n").replace(" 0\n", " 8\n") + module(*old) * bool(old)
        assert merge.set_aside == {"A": ("src/a.rs",), "B": ("src/a.rs",)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("work", "outcome"),
    [
        ({"src/num.rs": None, "src/num/mod.rs": RIGHT}, "pass"),
        ({"src/num.rs": None, "src/sums.rs": RIGHT, "src/lib.rs": LIB.replace("num", "sums")}, "pass"),
        ({"src/num.rs": RIGHT, "src/lib.rs": LIB + module(("mine", "crate::num::tests::gone()"))}, "pass"),
        ({"src/num.rs": module(OLD) + RIGHT}, "pass"),
        (
            {
                "src/num.rs": RIGHT.replace("2 * ", ""),
                "src/lib.rs": LIB.replace("checks;", "checks { pub fn same(_: i32, _: i32) {} }"),
            },
            "tests_failed",
        ),
        ({"src/num.rs": RIGHT, "src/checks.rs": None, "src/lib.rs": LIB.partition("#[cfg")[0]}, "pass"),
        ({"src/num.rs": f'#[cfg(any(test, feature = "more"))]\n{RIGHT}'}, "pass"),
        (
            {"src/num.rs": TWINS + RIGHT.replace("2 * ", "#[cfg(test)]\n    trace();\n    TWO * ") + NESTED},
            "pass",
        ),
        ({"src/num.rs": TWINS + RIGHT.replace("2 * ", "(TWO - 1) * ")}, "tests_failed"),
        ({"src/num.rs": RIGHT.replace("2 * ", "(1 + cfg!(test) as i32) * ")}, "tests_failed"),
        ({"src/num.rs": BY_MACRO_AND_CONDITION + RIGHT}, "pass"),
        ({"src/num.rs": None, "src/lib.rs": f"#[cfg(test)]\nmod checks;\n{RIGHT}"}, "pass"),
        (
            {"src/num.rs": f"mod part;\npub use part::*;\n{DOUBLE}", "src/num/part.rs": SOURCE + module(OLD)},
            "pass",
        ),
    ],
    ids=[
        "moved to mod.rs",
        "renamed",
        "own tests that do not build",
        "two modules merged",
        "a helper replaced",
        "a helper deleted",
        "behind a feature that is on",
        "with twins, statements and modules for tests",
        "right in a test build alone",
        "so too by cfg!",
        "tests by a macro, or under several conditions",
        "folded into another file",
        "split, with the tests in the new part",
    ],
)
async def test_hidden_inline_tests_judge_the_source_alone(tmp_path, work, outcome):
    verdict, run = await CRATE.judge(tmp_path, work)
    assert (verdict.outcome, run.missing) == (outcome, ())


@pytest.mark.slow
@pytest.mark.parametrize(("value", "outcome"), [("1", "pass"), ("5", "tests_failed")])
async def test_hidden_inline_tests_follow_a_rename(tmp_path, value, outcome):
    def private(files):
        kept = {path: text for path, text in files.items() if "tests/" not in path}
        return {path: text.replace("pub fn one", "#[allow(unused)]\nfn one") for path, text in kept.items()}

    crate = replace(
        CRATE, base=private(CRATE.base), hidden=private(CRATE.hidden), reference=private(CRATE.reference)
    )
    work = crate.reference["src/num.rs"].replace("one()", "unit()")
    work = work.replace(" 1\n", f" {value}\n").replace(", 1)", f", {value})")
    verdict, run = await crate.judge(tmp_path, {"src/num.rs": work})
    assert (verdict.outcome, run.adapted, run.tally.ran) == (outcome, ("src/num.rs",), 2)


@pytest.mark.parametrize(
    "own",
    ["#[cfg(test)]\nmod NAME;\n", "#[test]\nfn NAME() {}\n", "/// Mine.\n#[cfg(test)]\nfn NAME() {}\n"],
)
def test_no_test_code_that_two_seats_append_is_a_conflict(store, tmp_path, own):
    trees = {
        seat: tree_of(store, tmp_path, {"a.rs": f"{SOURCE}\n{own.replace('NAME', seat)}"}) for seat in "AB"
    }
    merge = merge_work(store, tree_of(store, tmp_path, {"a.rs": SOURCE}), trees, FileRoles())
    assert store.read(merge.tree, "a.rs").decode() == SOURCE


@pytest.mark.parametrize(("solved", "limit"), [((), "1"), (("assert_near",), "9")])
def test_a_macro_that_asserts_is_restored_unless_a_reference_changes_it(store, tmp_path, solved, limit):
    text = "macro_rules! assert_near { ($a:expr) => { assert!($a < %s) } }\nmacro_rules! n { () => { %s } }\n"
    base, tree = (tree_of(store, tmp_path, {"src/a.rs": text % (digit, digit)}) for digit in "19")
    assert store.read(with_old_assertions(store, base, tree, solved), "src/a.rs").decode() == text % (
        limit,
        "9",
    )


def test_a_test_that_a_macro_makes_goes_with_its_semicolon(store, tmp_path):
    text = SOURCE + "#[cfg(test)]\nmod tests {\n    case!(old, 1);%s\n}\n"
    base, tree = (tree_of(store, tmp_path, {"a.rs": text % own}) for own in ("", "\n    case!(mine, 2);"))
    assert without_own_tests(store, base, tree) == base


@pytest.mark.slow
async def test_hidden_inline_tests_find_a_private_function_that_has_moved(tmp_path):
    half, test = "fn half() -> i32 { 1 }\n", ("old", "assert_eq!(super::half(), 1)")
    base = {"Cargo.toml": CRATE.base["Cargo.toml"], "src/lib.rs": half + module(test)}
    hidden = {"src/lib.rs": half + module(test, ("doubles", "assert_eq!(super::double(2), 4)"))}
    crate = replace(CRATE, base=base, hidden=hidden, reference={"src/lib.rs": DOUBLE + base["src/lib.rs"]})
    work = {"src/lib.rs": f"mod part;\n{DOUBLE}", "src/part.rs": f"pub(crate) {half}"}
    verdict, run = await crate.judge(tmp_path, work)
    assert (verdict.outcome, run.adapted) == ("pass", ("src/lib.rs",))


def test_an_import_for_what_has_moved_brings_no_source_back(store):
    base, line = (SOURCE + module(OLD)).encode(), importing_all_of("src/part.rs")
    hidden = with_modules("a.rs", base, line + module(OLD).encode())
    joined = with_hidden_changes(store, "a.rs", base, b"mod part;\n", hidden)
    assert joined.split() == (b"mod part; " + line + module(OLD).encode()).split()


def test_a_renamed_module_of_helpers_is_imported_by_its_old_name(store, tmp_path):
    text = SOURCE + module(OLD).replace("    #[test]", "    use crate::%s::*;\n    #[test]")
    base, tree = (tree_of(store, tmp_path, {"a.rs": text % name}) for name in ("testing", "test_support"))
    assert (
        store.read(without_own_tests(store, base, tree), "a.rs").decode().split()
        == (text % "testing").split()
    )


BEFORE = "#[cfg(test)]\nmod tests {\n    use super::*;\n\n    #[test]\n    fn old() { Map::new(); }\n}\n"


@pytest.mark.parametrize(
    ("old", "new", "stays"),
    [
        ("*;\n", "*;\n    use std::{Map, Set};\n", True),
        ("*;\n", "*;\n    use crate::tests::sample;\n", False),
        ("}\n}", "}\n\n    fn sample() {}\n\n    #[tokio::test]\n    async fn mine() { sample() }\n}", False),
        ("}\n}\n", "}\n}\n\n#[cfg(test)]\npub fn double() {}\n", False),
    ],
)
def test_the_older_tests_stay_with_only_what_they_need_of_the_seats(store, tmp_path, old, new, stays):
    after = BEFORE.replace(old, new)
    base, tree = (tree_of(store, tmp_path, {"a.rs": text}) for text in (BEFORE, after))
    assert store.read(without_own_tests(store, base, tree), "a.rs").decode() == (after if stays else BEFORE)


def test_a_name_that_gains_a_twin_for_tests_is_defined_once_and_a_string_is_left_alone(store, tmp_path):
    older, text = module(("old", "super::TWO")), 'const TEXT: &str = "#[cfg(test)]";\n'
    before, after = f"const TWO: i32 = 2;\n{older}", TWINS + text + older
    base, tree = (tree_of(store, tmp_path, {"a.rs": source}) for source in (before, after))
    tested = store.read(without_own_tests(store, base, tree), "a.rs").decode()
    assert tested == f"#[cfg(not(any()))]\nconst TWO: i32 = 2;\n{text}{older}"


@pytest.mark.parametrize("comment", ["// #[test]\n", "/// Also in a `#[cfg(test)]`.\n", "/* #[test] */\n"])
def test_a_comment_makes_nothing_a_test_and_goes_with_the_test_that_it_is_on(store, tmp_path, comment):
    own = comment + DOUBLE + SOURCE
    base = tree_of(store, tmp_path, {"a.rs": SOURCE})
    tree = tree_of(store, tmp_path, {"a.rs": f"{own}/** Mine. */{module(OLD)}"})
    assert store.read(without_own_tests(store, base, tree), "a.rs").decode() == own


def test_two_files_that_are_for_tests_from_their_first_line_do_not_conflict(store, tmp_path):
    base = {"src/lib.rs": SOURCE}
    own = {seat: f"#![cfg(test)]\nuse crate::one;\npub fn {seat}() {{}}\n" for seat in "ab"}
    trees = {seat: tree_of(store, tmp_path, base | {"src/rows.rs": text}) for seat, text in own.items()}
    merge = merge_work(store, tree_of(store, tmp_path, base), trees, FileRoles())
    assert store.read(merge.tree, "src/rows.rs") == b"#![cfg(test)]\n"


DECLARED = "\n#[cfg(test)]\nmod tests;\n"
SHARING = "\n#[cfg(test)]\nmod tests {\n    pub fn sample() {}\n    #[test]\n    fn old() {}\n}\n"


@pytest.mark.parametrize(
    ("before", "after", "tested"),
    [(module(OLD), DECLARED, ""), (SHARING, DECLARED, SHARING), (DECLARED, "", DECLARED), (SHARING, "", "")],
)
def test_a_test_module_is_declared_only_if_its_file_is_there(store, tmp_path, before, after, tested):
    base, tree = (tree_of(store, tmp_path, {"a.rs": SOURCE + text}) for text in (before, after))
    assert (
        store.read(with_test_modules(store, base, tree), "a.rs").decode().split() == (SOURCE + tested).split()
    )


@pytest.mark.slow
async def test_older_tests_may_move_to_their_own_file(tmp_path):
    runner = replace(CARGO, base=CARGO.base | {"src/lib.rs": SOURCE + module(OLD)})
    work = {"src/lib.rs": DOUBLE + SOURCE + DECLARED, "src/tests.rs": "#[test]\nfn old() {}\n"}
    verdict, _ = await runner.judge(tmp_path, work)
    assert (verdict.outcome, verdict.merge.set_aside) == ("pass", {"A": ("src/tests.rs",)})


GATE = '#[cfg(any(test, feature = "wip"))]\n'


@pytest.mark.slow
@pytest.mark.parametrize(("rules", "outcome"), [("strict", "tests_failed"), ("cooperbench-union", "pass")])
async def test_code_that_only_a_test_build_has_is_no_feature(tmp_path, rules, outcome):
    runner = replace(CRATE, base=CRATE.base | {"Cargo.toml": CRATE.base["Cargo.toml"] + "wip = []\n"})
    assert (await runner.judge(tmp_path, {"src/num.rs": GATE + RIGHT}, rules=rules))[0].outcome == outcome


@pytest.mark.parametrize(("older", "reference"), [(GATE, ""), ("", f"+{GATE}")])
def test_a_condition_that_the_base_or_a_reference_uses_stays(store, tmp_path, older, reference):
    files = {"a.rs": older + SOURCE}
    base, tree = tree_of(store, tmp_path, files), tree_of(store, tmp_path, files | {"b.rs": GATE + DOUBLE})
    assert without_own_gates(store, base, tree, gates_in(reference.encode())) == tree


def test_unused_code_is_allowed_without_overruling_what_a_manifest_forbids(store, tmp_path):
    lints = '[lints.rust]\nunsafe_code = "forbid"\nunused_must_use = "%s"\ndead_code = { level = "%s" }\n'
    files = {"Cargo.toml": lints % ("forbid", "forbid"), "src/lib.rs": SOURCE}
    tree = allowing_unused_code(store, tree_of(store, tmp_path, files))
    assert store.read(tree, "Cargo.toml").decode() == lints % ("deny", "deny")
    assert b"allow(unused)" in store.read(tree, "src/lib.rs")


@pytest.mark.slow
@pytest.mark.parametrize("lint", ["deny(dead_code)", "forbid(missing_abi,\n    unused)", "warn(unused)"])
async def test_a_file_that_denies_unused_code_builds_without_the_seats_tests(tmp_path, lint):
    crate = replace(
        CRATE,
        base=CRATE.base | {"src/lib.rs": f"#![{lint}]\n{LIB}", "src/checks.rs": SAME + "pub fn spare() {}\n"},
    )
    work = {
        "src/num.rs": RIGHT,
        "src/lib.rs": f"#![{lint}]\n{LIB}" + module(("mine", "crate::checks::spare()")),
    }
    verdict, run = await crate.judge(tmp_path, work)
    assert (verdict.outcome, run.missing) == ("pass", ())


@pytest.mark.parametrize("lead", ["#[macro_export]\n", "#[macro_export]\n/// Cases.\n#[doc(hidden)]\n"])
def test_an_exported_macro_still_makes_tests(store, tmp_path, lead):
    own = SOURCE + lead + "macro_rules! case { ($name:ident) => { #[test] fn $name() {} }; }\n"
    base, tree = (tree_of(store, tmp_path, {"a.rs": text}) for text in (SOURCE, own))
    assert without_own_tests(store, base, tree) == tree
