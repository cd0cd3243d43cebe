import random
import re
import shutil
import subprocess

import pytest

from pairlab.vcs.store import PatchRejected, Store
from tests.support.tiny_task import tree_of, write_files

TEXT = "one\ntwo\nthree\n\nfive\nsix\n"
CHANGED = TEXT.replace("two", "TWO")
HUNK = "@@ -1,3 +1,3 @@\n one\n-two\n+TWO\n three\n"
NAMES = "--- a/pkg/f\n+++ b/pkg/f\n"
GIT = "diff --git a/pkg/f b/pkg/f\n"
TWICE = "a\nb\nc\nx\na\nb\nc\ny\n"
MADE = "@@ -0,0 +1 @@\n+new\n"
MAIL = f"From {'1' * 40}\nSubject: x\n\n+1 from me\n---\n pkg/f | 2 +-\n\n%s-- \n2.40\n\n"
BASE = {"pkg/f": TEXT, "twice": TWICE, "b/kept": TEXT, "dos": TEXT.replace("\n", "\r\n"), "q b/é": TEXT}


@pytest.fixture
def apply(store, tmp_path):
    base = tree_of(store, tmp_path, BASE)
    return lambda patch: store.apply(base, patch.encode(), like_git=False)


@pytest.mark.parametrize(
    ("patch", "changes"),
    [
        *(
            (f"--- {old}\n+++ {new}\n{HUNK}", {"pkg/f": CHANGED})
            for old, new in [
                ("pkg/f", "pkg/f"),
                ("pkg/f.orig\t2024-01-01 10:00:00", "pkg/f\t2024-01-01 10:00:00"),
                ("pkg/f", "pkg/f.new"),
                ("./pkg/f", "./pkg/f"),
                ("/tmp/f", "/workspace/repo/pkg/f"),
                ("pkg.orig/f", "pkg/f"),
                ("/home/ana/old/pkg/f", "/home/ana/new/pkg/f"),
            ]
        ),
        (f"--- b/kept\n+++ b/kept\n{HUNK}", {"b/kept": CHANGED}),
        (
            f"diff --git b/new b/new\nnew file mode 100644\n--- /dev/null\n+++ b/new\n{MADE}",
            {"b/new": "new\n"},
        ),
        (f"--- /dev/null\n+++ pkg/new\n{MADE}", {"pkg/new": "new\n"}),
        (f"{NAMES}{HUNK}--- /dev/null\n+++ b/new\n{MADE}+more\n", {"pkg/f": CHANGED, "new": "new\nmore\n"}),
        ('--- "a/q b/\\303\\251"\n+++ "b/q b/\\303\\251"\n@@\n-two\n+TWO\n', {"q b/é": CHANGED}),
        (f"{NAMES}@@ -5,2 +5,2 @@\n five\n-six\n+SIX\n+seven\n", {"pkg/f": TEXT[:-4] + "SIX\nseven\n"}),
        (f"{NAMES}@@ -2,0 +3 @@\n+new\n", {"pkg/f": TEXT.replace("three", "new\nthree")}),
        (f"{NAMES}{HUNK.replace(',3', ',4')}", {"pkg/f": CHANGED}),
        (f"{NAMES}{HUNK}\n- Renames two.\n", {"pkg/f": CHANGED}),
        (f"{NAMES}@@ -1,4 +1,4 @@\n one\n-two\n+TWO\n three\n stale\n", {"pkg/f": CHANGED}),
        (f"--- a/dos\n+++ b/dos\n{HUNK}", {"dos": CHANGED.replace("\n", "\r\n")}),
        ("--- a/twice\n+++ b/twice\n@@ -5,2 +5,2 @@\n a\n-b\n+B\n", {"twice": "a\nb\nc\nx\na\nB\nc\ny\n"}),
        (
            MAIL % (GIT + NAMES + HUNK)
            + MAIL % "diff --git a/pkg/f b/g\nsimilarity index 100%\nrename from pkg/f\nrename to g\n",
            {"pkg/f": None, "g": CHANGED},
        ),
    ],
)
def test_a_patch_applies_whole_and_in_its_place(store, tmp_path, apply, patch, changes):
    files = {path: text for path, text in (BASE | changes).items() if text is not None}
    assert apply(patch) == tree_of(store, tmp_path, files)


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        ("--- a/twice\n+++ b/twice\n@@ -4,3 +4,3 @@\n a\n-b\n+B\n c\n", "fits in 2 places"),
        ("--- a/twice\n+++ b/twice\n@@\n a\n-b\n+B\n c\n", "fits in 2 places"),
        (f"{NAMES}@@ -20,4 +20,4 @@\n other\n one\n-two\n+TWO\n three\n", "no line 'other'"),
        (f"{NAMES}@@\n+new\n", "has no context"),
        (f"{GIT}index 1234567..89abcde\n{NAMES}@@ -2,0 +3 @@\n+new\n", "has no context"),
        (f"{NAMES}@@ -1,3 +1,3 @@\n one\n-two\n", "cut off"),
        (f"{NAMES}{HUNK}diff --git a/dos b/dos\nindex 1234567..89abcde\n", "cut off"),
        (f"{NAMES}{HUNK}five\n-six\n+SIX\n", "in no hunk"),
        (f"{NAMES}{HUNK}{HUNK}", "same place"),
        (f"{NAMES}{HUNK}Binary files a/x and b/x differ\n", "--binary"),
        ("diff --git a/x b/x\nnew file mode 100644\nBinary files /dev/null and b/x differ\n", "--binary"),
        (f"{NAMES}{HUNK}Only in new: x\n", "does not hold it"),
        ("*** Begin Patch\n*** Update File: pkg/f\n@@\n-two\n+TWO\n*** End Patch\n", "Begin Patch` format"),
        ("*** pkg/f\n--- pkg/f\n***************\n", "context diff"),
        ("*** pkg/f\t2024\n--- pkg/f\t2024\n***************\n", "context diff"),
        (f"--- /dev/null\n+++ b/new\n{MADE}", "may be b/new or new"),
        (f"--- /dev/null\n+++ new\n{MADE}" * 2, "already exists"),
        (f"--- /dev/null\n+++ ../new\n{MADE}", "outside the repository"),
        (f"--- /dev/null\n+++ pkg\n{MADE}", "share a name"),
        (f"--- a/pkg/f\n+++ b/pkg/g\n{HUNK}", "for a rename"),
        (f"--- a/gone\n+++ b/gone\n{HUNK}", "gone does not exist"),
    ],
)
def test_a_patch_that_leaves_a_doubt_is_rejected_with_the_cause(apply, patch, cause):
    with pytest.raises(PatchRejected, match=cause):
        apply(patch)


def test_a_well_formed_patch_takes_one_run_of_git_apply(apply, monkeypatch):
    commands, git = [], Store.git
    monkeypatch.setattr(Store, "git", lambda *args, **more: commands.append(args[1]) or git(*args, **more))
    apply(GIT + NAMES + HUNK)
    assert commands == ["read-tree", "apply", "write-tree"]


def random_change(chance):
    def line():
        return chance.choice(
            ["", "}", "-- x", "++ y", "- ", *(f"  word {chance.random()}" for _ in range(9))]
        )

    old, new = {}, {}
    for path in ("top", "a/f", "b/f", "pkg/f", "pkg/with space", "pkg/é"):
        lines = [f"start of {path}", *(line() for _ in range(30))]
        ending = "\r\n" if path == "pkg/f" else "\n"
        old[path] = ending.join([*lines, "end"]) + chance.choice([ending, ending, ""])
        for _ in range(chance.randrange(3)):
            at = chance.randrange(1, len(lines))
            lines[at : at + chance.randrange(3)] = [line() for _ in range(chance.randrange(3))]
        new[path] = ending.join([*lines, "end"]) + ending * old[path].endswith("\n")
    old |= {"gone": "going\n", "pkg/moved": "stays\nthe\nsame\n"}
    return old, new | {"top": "first\n" + new["top"], "pkg/sub/made": "1\n\n2\n", "moved": old["pkg/moved"]}


def real_patches(folder, old, new):
    def output(command):
        variables = {"PATH": "/usr/bin:/bin:/usr/local/bin", "LC_ALL": "C", "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.run(command, shell=True, cwd=folder, env=variables, capture_output=True).stdout

    write_files(folder / "old", old)
    write_files(folder / "new", new)
    git = f"{shutil.which('git')} --git-dir=repo -c user.name=x -c user.email=x@localhost"
    output(f"{git} init")
    for side in ("old", "new"):
        output(f"{git} --work-tree={side} add -A && {git} --work-tree={side} commit -m {side}")
    options = ("", "--no-prefix", "--src-prefix=i/ --dst-prefix=w/", "-U0", "-U1", "--color=always")
    commands = [f"{git} diff HEAD~ HEAD {option}" for option in options]
    return [
        output(command) for command in (*commands, f"{git} format-patch -1 --stdout", "diff -ruN old/ new/")
    ]


def recounted(patch, chance):
    def count(found):
        return b",%d" % max(1, int(found[1]) + chance.randint(-2, 2))

    return re.sub(rb"(?m)^@@ .*? @@", lambda header: re.sub(rb",([1-9]\d*)", count, header[0]), patch)


MANGLINGS = {
    "counts": recounted,
    "bare headers": lambda patch, _: re.sub(rb"(?m)^@@ .*", b"@@", patch),
    "trimmed blanks": lambda patch, _: re.sub(rb"(?m)^ (\r?)$", rb"\1", patch),
    "no carriage returns": lambda patch, _: patch.replace(b"\r", b""),
    "saved on Windows": lambda patch, _: patch.replace(b"\n", b"\r\n"),
    "prose": lambda patch, _: (
        b"Here:\n```diff\n%b```\n- Done.\n" % patch.replace(b"\ndiff -", b"\n```\nNext:\n\n```diff\ndiff -")
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_real_diffs_however_mangled_give_the_exact_tree_or_a_rejection(store, tmp_path, seed):
    chance = random.Random(seed)
    old, new = random_change(chance)
    base, goal = tree_of(store, tmp_path, old), tree_of(store, tmp_path, new)
    applied = []
    with store.applying(base, like_git=False) as apply:
        for patch in real_patches(tmp_path, old, new):
            assert apply(patch) == goal, patch
            for names in (chance.sample(sorted(MANGLINGS), chance.randint(1, 2)) for _ in range(5)):
                mangled = patch
                for name in sorted(names, key=list(MANGLINGS).index):
                    mangled = MANGLINGS[name](mangled, chance)
                try:
                    assert apply(mangled) == goal, (names, mangled)
                    applied.append(True)
                except PatchRejected:
                    applied.append(False)
    assert sum(applied) > len(applied) / 2


def test_a_patch_cut_at_any_line_of_a_hunk_is_rejected(apply):
    lines = "@@ -1,6 +1,7 @@\n-one\n+1\n two\n three\n \n five\n+5\n six\n".splitlines(keepends=True)
    for count in range(len(lines)):
        with pytest.raises(PatchRejected, match="cut off"):
            apply(NAMES + "".join(lines[:count]))


def test_binary_data_and_modes_survive_a_patch_with_no_prefixes(store, tmp_path):
    base = tree_of(store, tmp_path, {"pkg/bin": b"\0\1" * 99, "pkg/run": "x\n"})
    folder = write_files(tmp_path / "new", {"pkg/bin": b"\0\1" * 98, "pkg/new bin": b"\0", "pkg/run": "x\n"})
    (folder / "pkg/run").chmod(0o755)
    goal = store.add_folder(folder)
    assert (
        store.apply(base, store.git("diff-tree", "-p", "--binary", "--no-prefix", base, goal).stdout) == goal
    )
