"""Writes a task's folder from commits and branches of a git repository.

Each change is moved onto the base by a three-way merge, and split into its tests and the rest. combined.patch
is the first of these to pass every feature: the references merged, the files that they touch as a later
commit has them, or all of that commit. With --no-check it is untried.
"""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from pairlab.authoring.check import (
    COMBINED,
    TaskCheck,
    check_combined,
    check_features,
    check_reference,
    open_tester,
)
from pairlab.authoring.git_history import CommitChange, GitHistory
from pairlab.authoring.guess import GuessedEnvironment, TreeFiles, guess_environment, guess_language
from pairlab.errors import InputError
from pairlab.judge.file_roles import FileRoles
from pairlab.judge.set_aside import judged_work, runner_scripts, with_settings_of
from pairlab.scratch import remove_tree, scratch_folder
from pairlab.tasks.manifest import FORMAT, MANIFEST, load_manifest
from pairlab.tasks.model import Task
from pairlab.vcs.diffs import differences, patch
from pairlab.vcs.git import GitError
from pairlab.vcs.merge import merge_trees
from pairlab.vcs.store import Store

_PROSE = re.compile(r"(?i).*\.(md|rst|adoc)|(.*/)?(changes|changelog|history|news|authors|readme)(\.txt)?")

DRAFT_NOTE = (
    "<!-- This is a draft, made from commit messages. Edit it until it says all that the hidden tests ask,"
    " with every name that they use, and then delete this note. -->"
)

_TRAILER = re.compile(
    r"(?im)^[ \t]*(?:[a-z-]+-(?:by|to|with)|cc|from|authors?|reviewers?|thanks|credits?|change-id)"
    r"[ \t]*:(.*)$|^\(cherry picked from commit \w+\)$"
)
_ADDRESS = re.compile(r" ?<?(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,}>?")
_THANKED = re.compile(
    r"(?i)\b(thanks(?: to)?|cc|(?:reported|suggested|found) by),? @[\w-]+(?:(?:,| and) @[\w-]+)*"
)
_REQUEST_NUMBER = re.compile(r" \(#\d+\)$")


@dataclass(frozen=True)
class Rebased:
    tree: str
    conflicts: tuple[str, ...]
    left_out: tuple[str, ...]
    """Documents that conflicted, and so are as on the base. Nearly every changelog does."""


@dataclass(frozen=True)
class Split:
    """Two trees: the base with the solution, and the base with the tests."""

    solution: str
    tests: str


def rebase(store: Store, start: str, end: str, base: str) -> Rebased:
    merged = merge_trees(store, start, [base, end])
    prose = tuple(filter(_PROSE.fullmatch, merged.conflicts))
    conflicts = tuple(path for path in merged.conflicts if path not in prose)
    return Rebased(_with_files_of(store, merged.tree, base, prose), conflicts, prose)


def split(store: Store, base: str, tree: str, roles: FileRoles) -> Split:
    """The tests are whatever the judge would set aside from a seat's work."""
    work = judged_work(store, base, tree, roles)
    tests = {
        path: with_settings_of(store, path, found.old, found.new) if path in work.partly else found.new
        for found in differences(store, base, tree)
        if (path := found.change.path) in work.set_aside
    }
    return Split(work.tree, store.with_entries(base, tests))


def combinations(
    store: Store, base: str, solutions: Sequence[str], later: str | None, roles: FileRoles
) -> list[str]:
    """Trees that may solve every feature, those with the least else in them first.

    `later` is a tree from the history that has all of the changes, and perhaps others.
    """
    merged = merge_trees(store, base, solutions)
    tree = merged.tree
    if prose := list(filter(_PROSE.fullmatch, merged.conflicts)):
        tree = _with_files_of(store, tree, merge_trees(store, base, solutions, "union").tree, prose)
    found = [tree] if len(prose) == len(merged.conflicts) else []
    if later:
        touched = {
            change.change.path for solution in solutions for change in differences(store, base, solution)
        }
        found += [
            _with_files_of(store, base, later, touched),
            judged_work(store, base, later, roles).tree,
        ]
    return list(dict.fromkeys(found))


def _with_files_of(store: Store, tree: str, source: str, paths: Collection[str]) -> str:
    entries = store.entries(source) if paths else {}
    return store.with_entries(tree, {path: entries.get(path) for path in paths})


def draft_spec(messages: Sequence[str], people: Collection[str]) -> str:
    """The first message gives the title."""
    credited = {_ADDRESS.sub("", name).strip() for message in messages for name in _TRAILER.findall(message)}
    # A name of one word is too often a word as well.
    names = sorted((name for name in {*people, *credited} if " " in name), key=len, reverse=True)
    parts = []
    for message in messages:
        text = _THANKED.sub(r"\1 someone", _ADDRESS.sub("", _TRAILER.sub("", message)))
        for name in names:
            text = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "someone", text)
        subject, _, body = text.strip().partition("\n")
        parts += [_REQUEST_NUMBER.sub("", subject.strip()), re.sub(r"\n{3,}", "\n\n", body.strip("\n"))]
    title, *rest = [part for part in parts if part.strip()] or ["A feature with no description"]
    return "\n\n".join([f"# {title}", *rest, DRAFT_NOTE]) + "\n"


@dataclass(frozen=True)
class DraftOptions:
    """What is None is worked out from the repository."""

    source: str
    changes: Sequence[str]
    out: Path
    base: str | None = None
    name: str | None = None
    language: str | None = None
    setup: str | None = None
    command: str | None = None
    junit: str | None = None
    image: str | None = None
    test_paths: Sequence[str] = ()
    """Further files and folders that hold tests."""
    source_paths: Sequence[str] = ()
    """Files and folders that are source, whatever they look like."""


@dataclass(frozen=True)
class DraftTask:
    task: Task
    base: str
    """The commit."""
    combined: tuple[bytes, ...]
    """Patches that may solve every feature. The first has been written as combined.patch."""


def draft_task(request: DraftOptions, tell: Callable[[str], None]) -> DraftTask:
    """Nothing is left at `out` unless all of the task is."""
    out = request.out.absolute()
    if out.is_symlink() or out.exists():
        raise InputError(f"{out} already exists, and is never overwritten; name a new folder with --out")
    with scratch_folder() as scratch:
        drafter = _Drafter(request, GitHistory.open(request.source, scratch, tell), scratch, tell)
        files = drafter.files()
        try:
            out.mkdir(parents=True)
        except OSError as error:
            raise InputError(f"{out} cannot be made ({error.strerror}); name another --out") from None
        try:
            files[MANIFEST] = drafter.manifest(drafter.place_base(out / "repo")).encode(errors="replace")
            for name, content in files.items():
                (out / name).parent.mkdir(exist_ok=True)
                (out / name).write_bytes(content)
            return DraftTask(load_manifest(out.resolve()), drafter.base_commit, drafter.combined)
        except BaseException:
            remove_tree(out)
            raise


class _Drafter:
    def __init__(
        self, request: DraftOptions, history: GitHistory, scratch: Path, tell: Callable[[str], None]
    ) -> None:
        self._request, self._history, self._scratch, self._tell = request, history, scratch, tell
        self._store = Store.create(scratch / "objects")
        self._trees: dict[str, str] = {}
        asked = None if request.base is None else history.commit(request.base)
        self._changes = history.changes(request.changes, asked)
        self.base_commit = asked or history.common_base(self._changes)
        self._base = self._tree(self.base_commit)
        self._test_paths = [posixpath.normpath(path) for path in request.test_paths]
        self._source_paths = [posixpath.normpath(path) for path in request.source_paths]
        protected = runner_scripts(request.command or "").union(self._test_paths)
        self._roles = FileRoles(frozenset(protected), frozenset(self._source_paths))
        self._splits = self._split_all()
        changed = [
            path
            for part in self._splits
            for tree in (part.solution, part.tests)
            for path in self._added(tree)
        ]
        self._language = (request.language or guess_language(changed)).strip().lower()
        self._guess = self._guess_environment()
        self.combined = self._combine()

    def files(self) -> dict[str, bytes]:
        files = {COMBINED: self.combined[0]} if self.combined else {}
        for number, (change, part) in enumerate(zip(self._changes, self._splits, strict=True), start=1):
            spec = draft_spec(self._history.messages(change), self._history.people(change))
            files[f"feature{number}/feature.md"] = spec.encode()
            files[f"feature{number}/feature.patch"] = patch(self._store, self._base, part.solution)
            files[f"feature{number}/tests.patch"] = patch(self._store, self._base, part.tests)
        return files

    def place_base(self, folder: Path) -> dict[str, object]:
        """The manifest's [repo]. A local repository's base is copied, so that the task stands alone."""
        if not self._history.is_remote:
            self._store.checkout(self._base, folder, self._scratch / "index")
            if self._store.add_folder(folder) == self._base:
                return {"path": folder.name}
            remove_tree(folder)
            self._tell(
                "The base has submodules or ignored files that a copy would lose,"
                f" so the task points to {self._history.location} and needs it to stay."
            )
        return {"url": self._history.location, "commit": self.base_commit}

    def manifest(self, repo: dict[str, object]) -> str:
        request, guess = self._request, self._guess
        sections: dict[str, dict[str, object]] = {
            "": {
                "format": FORMAT,
                "name": request.name or request.out.resolve().name,
                "language": self._language,
                "description": f"From the history of {self._history.name}, at {self.base_commit[:12]}.",
            },
            "[repo]\n": repo,
            "[environment]\n": {
                "image": request.image or guess.image,
                "setup": guess.setup if request.setup is None else request.setup,
            },
            "[tests]\n": {
                "command": request.command or guess.command,
                "visible_command": None if request.command else guess.visible_command,
                "junit": request.junit,
                "protect": self._test_paths,
                "source": self._source_paths,
                "timeout": 300,
            },
        }
        return "\n".join(
            heading + "".join(f"{key} = {_toml(value)}\n" for key, value in keys.items() if value)
            for heading, keys in sections.items()
            if any(keys.values())
        )

    def _split_all(self) -> list[Split]:
        splits, problems = [], []
        for change in self._changes:
            try:
                splits.append(self._split(change))
            except InputError as error:
                problems.append(str(error))
        if problems:
            raise InputError(". ".join(problems))
        return splits

    def _split(self, change: CommitChange) -> Split:
        moved = rebase(self._store, self._tree(change.start), self._tree(change.end), self._base)
        if moved.conflicts:
            raise InputError(
                f"{change.name} cannot be moved onto the base, {self.base_commit[:12]}, since it conflicts in"
                f" {', '.join(moved.conflicts[:5])}; leave it out, or choose another --base"
            )
        if moved.tree == self._base:
            raise InputError(
                f"{change.name} changes nothing on the base; leave it out, or give another --base"
            )
        part = split(self._store, self._base, moved.tree, self._roles)
        if part.tests == self._base:
            raise InputError(
                f"{change.name} changes no test file, so it has no hidden tests;"
                " leave it out, or say where the tests are with --test-path"
            )
        if part.solution == self._base:
            raise InputError(
                f"{change.name} changes only tests, so there is nothing to build;"
                " leave it out, or say what is source with --source-path"
            )
        if moved.left_out:
            self._tell(f"{change.name}: edits to {', '.join(moved.left_out)} conflict, and are left out.")
        return part

    def _guess_environment(self) -> GuessedEnvironment:
        base = TreeFiles(self._store.entries(self._base), lambda path: self._text(self._base, path))
        tests = [
            {path: self._text(part.tests, path) for path in self._added(part.tests)} for part in self._splits
        ]
        guess = guess_environment(self._language, base, tests)
        if not (self._request.command or guess.command):
            raise InputError(
                f"pairlab cannot guess how to test {self._history.name} (language: {self._language});"
                " give --test-command, with --junit if it writes JUnit XML"
            )
        return guess

    def _combine(self) -> tuple[bytes, ...]:
        if len(self._splits) < 2:
            return ()
        commit = self._history.first_with_all(self._changes)
        solutions = [part.solution for part in self._splits]
        trees = combinations(self._store, self._base, solutions, commit and self._tree(commit), self._roles)
        return tuple(patch(self._store, self._base, tree) for tree in trees)

    def _added(self, tree: str) -> list[str]:
        """The files that a tree adds to the base or changes."""
        return [found.change.path for found in differences(self._store, self._base, tree) if found.new]

    def _text(self, tree: str, path: str) -> str:
        return (self._store.read(tree, path) or b"").decode("utf-8-sig", errors="replace")

    def _tree(self, commit: str) -> str:
        if commit not in self._trees:
            try:
                self._trees[commit] = self._store.add_commit(self._history.git_dir, commit)
            except GitError as error:
                raise InputError(
                    f"the files of {commit[:12]} cannot be read from {self._history.location}"
                    f" ({error.detail}); use a full clone"
                ) from None
        return self._trees[commit]


def _toml(value: object) -> str:
    """JSON's strings, numbers and lists are TOML's too, but for one character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


async def check_draft(
    draft: DraftTask, *, sandbox: str | None, repeat: int, tell: Callable[[str], None]
) -> TaskCheck:
    ids, path = tuple(draft.task.features), draft.task.folder / COMBINED
    async with open_tester(draft.task, ids, sandbox=sandbox, tell=tell) as trials:
        solvable = [feature for feature in ids if not await check_reference(trials, feature, repeat=repeat)]
        for candidate in draft.combined:
            path.write_bytes(candidate)
            if not await check_combined(trials, solvable, path):
                break
        else:
            path.unlink(missing_ok=True)
            if len(ids) > 1:
                tell(
                    "Neither a merge nor the history solves every feature. Merge them yourself, and save"
                    f" their `git diff` from the base as {path}."
                )
        return await check_features(trials, ids, repeat=repeat, tell=tell)
