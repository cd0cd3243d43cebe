import itertools

import pytest

from pairlab.vcs import merge
from pairlab.vcs.git import git_version
from pairlab.vcs.objects import ObjectStore
from tests.support.tiny_task import tree_of

LINES = "".join(f"line {number}\n" for number in range(1, 21))


def changed(*pairs):
    text = LINES
    for number, new in pairs:
        text = text.replace(f"line {number}\n", new)
    return {"f": text}


@pytest.fixture(params=["in the store", "in a work tree, as before git 2.38"])
def merged(request, store, tmp_path, monkeypatch):
    if "work tree" in request.param:
        monkeypatch.setattr(merge, "git_version", lambda: (2, 34))
    elif git_version() < (2, 38):
        pytest.skip("git merge-tree --write-tree needs git 2.38")

    def run(*sides, base=None, style="plain"):
        trees = [tree_of(store, tmp_path, files) for files in (base or {"f": LINES}, *sides)]
        return merge.merge_trees(store, trees[0], trees[1:], style)

    return run


def test_changes_far_apart_merge_for_any_number_of_seats(merged, store):
    result = merged(changed((1, "a\n")), changed((10, "b\n")), changed((20, "c\n")))
    assert result.conflicts == ()
    assert store.read(result.tree, "f").decode() == changed((1, "a\n"), (10, "b\n"), (20, "c\n"))["f"]


def test_a_clash_between_the_first_and_the_last_seat_is_found(merged, store):
    result = merged(changed((1, "a\n")), changed((10, "b\n")), changed((2, "c\n")))
    assert result.conflicts == ("f",)
    assert store.read(result.tree, "f").startswith(b"<<<<<<< ")


@pytest.mark.parametrize(
    ("ours", "theirs", "conflicts"),
    [
        (changed((5, "same\n")), changed((5, "same\n"), (15, "b\n")), ()),
        ({"renamed": LINES}, changed((5, "b\n")), ()),
        ({"other": "x"}, changed((5, "b\n")), ("f",)),
        ({"f": LINES, "new": "a\n"}, {"f": LINES, "new": "b\n"}, ("new",)),
        ({"f": LINES, "new": b"\0a"}, {"f": LINES, "new": b"\0b"}, ("new",)),
        ({"f": LINES, "x": "a\n"}, {"f": LINES, "x/y": "b\n"}, ("x",)),
    ],
)
def test_conflicts_are_those_of_plain_git(merged, ours, theirs, conflicts):
    assert merged(ours, theirs).conflicts == conflicts


def test_a_seat_cannot_ask_for_a_union_merge(merged):
    union = {".gitattributes": "* merge=union\n"}
    assert merged(changed((5, "a\n")) | union, changed((5, "b\n")) | union).conflicts == ("f",)


def test_only_the_lines_that_clash_are_named_in_each_seats_own_numbering(store, tmp_path):
    sides = {
        "A": changed((1, "x\ny\nz\n"), (10, "a\n"), (18, "same\n")),
        "B": changed((11, "b\nb\n"), (18, "same\n")),
        "C": changed((15, "c\n")),
    }
    trees = {name: tree_of(store, tmp_path, files) for name, files in sides.items()}
    lines = merge.clashing_lines(store, tree_of(store, tmp_path, {"f": LINES}), trees, "f")
    assert lines == {"A": ((12, 12),), "B": ((11, 12),), "C": ()}


def test_a_union_keeps_every_side_in_order_and_leaves_the_plain_merge_alone(merged, store):
    sides = [changed((5, f"{word}\n")) for word in "abc"]
    union = merged(*sides, style="union")
    assert union.conflicts == ()
    assert store.read(union.tree, "f").decode() == changed((5, "a\nb\nc\n"))["f"]
    assert merged(*sides).conflicts == ("f",)


def test_a_union_still_conflicts_where_there_are_no_lines_to_keep(merged):
    assert merged({"new": b"\0a"}, {**changed((5, "b\n")), "new": b"\0b"}, style="union").conflicts == (
        "f",
        "new",
    )


@pytest.mark.parametrize("version", [(2, 39), (2, 38)])
def test_pairs_merged_together_come_out_as_each_does_alone(store, tmp_path, monkeypatch, version):
    if git_version() < version:
        pytest.skip("this git is too old")
    monkeypatch.setattr(merge, "git_version", lambda: version)
    folder = {"old/one": LINES.upper(), "old/two": LINES.title()}
    split = {"left/one": folder["old/one"], "right/two": folder["old/two"]}
    sides = [
        {"f": LINES, **folder},
        {**changed((5, "a\n")), **folder, "x": "a\n", "odd\nname": "a\n"},
        {**changed((5, "b\n")), **folder, "x/y": "b\n", "odd\nname": "b\n"},
        {"f": LINES, **split},
        {"f": LINES, **folder, "old/three": "new\n"},
    ]
    trees = [tree_of(store, tmp_path, files) for files in sides]
    pairs = list(itertools.combinations_with_replacement(trees, 2))
    together = merge.merge_pairs(store, trees[0], pairs)
    assert together == [merge.merge_trees(store, trees[0], pair) for pair in pairs]
    assert [merged.conflicts for merged in together if merged.conflicts] == [
        ("f", "odd\nname", "x"),
        ("old",),
    ]


def test_a_merge_that_is_asked_for_again_runs_no_git(store, tmp_path, monkeypatch):
    sides = ({"f": LINES}, changed((5, "a\n")), changed((5, "b\n")))
    base, *trees = (tree_of(store, tmp_path, files) for files in sides)
    first = merge.merge_trees(store, base, trees)
    assert merge.merge_trees(store, base, trees, "union").conflicts == ()
    monkeypatch.delattr(ObjectStore, "git")
    assert merge.merge_trees(store, base, trees) == first and first.conflicts == ("f",)
