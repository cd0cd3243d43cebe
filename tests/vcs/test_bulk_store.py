import contextlib

import pytest

from pairlab.vcs.bulk_store import BulkStore
from pairlab.vcs.diffs import diff
from pairlab.vcs.git import GitError
from pairlab.vcs.store import Entry, Store

MISSING = "1" * 40


@pytest.fixture
def stores(tmp_path):
    """Both hold the same tree, which comes last."""
    (tmp_path / "files/a").mkdir(parents=True)
    for name in ("a/x.py", "a.py", "a0"):
        (tmp_path / "files" / name).write_text("def one():\n    pass\n" * 9)
    plain = Store.create(tmp_path / "plain")
    with contextlib.closing(BulkStore(tmp_path / "bulk", tmp_path / "commits")) as bulk:
        bulk.add_folder(tmp_path / "files")
        yield plain, bulk, plain.add_folder(tmp_path / "files")


def objects_in(store):
    return sorted(path.name for path in store.folder.glob("??/*"))


@pytest.mark.parametrize("path", ["a/x.py", "a-b", "a/y", "new/z", "a", "a0/z", ".git/x", "é b", "a/../b"])
def test_it_makes_the_trees_and_diffs_that_git_does_and_no_other_objects(stores, path):
    *both, base = stores
    answers = []
    for store in both:
        blob = store.add_blob(b"def one():\n    pass\n" * 8 + b"\xff\r\nno end")
        tree = store.with_entries(base, {path: Entry("100755", blob)})
        answers.append((tree, diff(store, base, tree), store.blob(blob)))
    both[1].close()
    assert answers[0] == answers[1]
    assert objects_in(both[0]) == objects_in(both[1])


def test_several_files_at_once_make_the_tree_that_git_does(stores):
    *both, base = stores
    paths = ("a/x.py", "a0/z", "new/one", "new/deep/two")
    trees = {
        store.with_entries(base, dict.fromkeys(paths, Entry("100644", store.add_blob(b"x\n"))))
        for store in both
    }
    assert len(trees) == 1 and objects_in(both[0]) == objects_in(both[1])


def test_a_missing_object_is_an_error_and_later_answers_are_right(stores):
    plain, bulk, base = stores
    with pytest.raises(GitError):
        bulk.blob(MISSING)
    with pytest.raises(GitError):
        bulk.changes(base, MISSING)
    blob = plain.entries(base)["a0"].object
    assert (bulk.blob(blob), bulk.changes(base, base)) == (plain.blob(blob), b"")
