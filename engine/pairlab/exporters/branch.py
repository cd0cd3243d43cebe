"""Puts the work of a `pair` session in its repository: new objects and new branches, and nothing else."""

from __future__ import annotations

import os
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pairlab.catalog.listing import read_attempt
from pairlab.errors import InputError
from pairlab.launch.judge_again import copy_store
from pairlab.record.later_verdicts import read_later_verdicts
from pairlab.record.log import STORE_NAME, is_running, read_started
from pairlab.record.state import SeatState, State
from pairlab.record.verdict import Verdict
from pairlab.scratch import scratch_folder
from pairlab.text.clean import clean, squeeze
from pairlab.text.verdicts import explain, headline_of
from pairlab.text.wording import listed
from pairlab.vcs.checkout import Checkout
from pairlab.vcs.diffs import differences
from pairlab.vcs.git import GitError
from pairlab.vcs.objects import SUBMODULE_MODE
from pairlab.vcs.remote import RemoteError, run_users_git
from pairlab.vcs.store import Store

_WIDTH = 72


@dataclass(frozen=True)
class Applied:
    repository: Path
    base: str
    verdict: Verdict
    branch: str | None
    """None for a conflict that nothing repaired, where each seat has a branch."""
    branches: Mapping[str, str]
    """Each new branch's commit."""
    commits: Sequence[tuple[str, str]]
    """Each with its subject, oldest first."""
    left_out: Sequence[str]
    """Changes at or inside submodules."""


def is_from_pair(folder: Path) -> bool:
    try:
        return read_started(folder).settings.repository is not None
    except InputError:
        return False


def apply_session(folder: Path, branch: str | None = None) -> Applied:
    state = read_attempt(folder)
    settings = state.origin.settings
    if settings.repository is None:
        raise InputError(
            f"{folder} is on a task, and not from `pairlab pair`;"
            " get its work with: pairlab export SESSION --format patch --out DIR"
        )
    verdict, base = _verdict(folder, state), settings.repository.commit
    checkout = _checkout_with(base, Path(settings.task_source))
    name = f"pairlab/{state.origin.id}" if branch is None else branch
    workers = [seat for seat in state.seats.values() if seat.tree != state.base]
    if not workers and state.base == settings.terms.base:
        raise InputError("no seat changed anything, so there is nothing to make a branch of")
    is_open = verdict.merge.status == "conflict" and not verdict.repaired
    names = [f"{name}-{seat.name.lower()}" for seat in workers] if is_open else [name]
    _check_names(checkout, name, names)
    with scratch_folder() as scratch:
        store = _PartialStore(copy_store(folder, scratch / STORE_NAME).folder)
        writer = _Writer(checkout, store, base, state)
        start = base
        if state.base != settings.terms.base:
            start = writer.commit(state.base, [base], "Add what the seats shared as they worked")
        tips = [writer.commit(seat.tree, [start], *_seat_message(seat)) for seat in workers]
        if not is_open and len(tips) > 1:
            merged = (verdict.repaired or verdict.merge).tree
            assert merged
            tips = [writer.commit(merged, tips, *_merge_message(workers, verdict))]
    branches = dict(zip(names, tips or [start], strict=True))
    requests = "".join(f"create refs/heads/{name} {commit}\n" for name, commit in branches.items())
    try:
        creating = ("update-ref", "--no-deref", "-m", "pairlab apply", "--stdin")
        checkout.git(*creating, stdin=os.fsencode(requests), identity=writer.identity)
    except GitError as error:
        raise InputError(f"no branch was made ({error.detail}); give --branch another name") from None
    made = None if is_open else name
    return Applied(checkout.folder, base, verdict, made, branches, writer.commits, sorted(writer.left_out))


def _verdict(folder: Path, state: State) -> Verdict:
    """The latest that repaired the merge, or else the latest that ran the tests."""
    if is_running(folder):
        raise InputError(f"{folder} is still running; apply it when it has ended")
    later = [one.verdict for one in read_later_verdicts(folder, state) if not one.merge_only]
    verdicts = [one for one in (state.verdict, *later) if one and one.merge.tree]
    if not verdicts:
        raise InputError(f"this session has no verdict yet; finish it with: pairlab resume {state.origin.id}")
    return max(reversed(verdicts), key=lambda one: (bool(one.repaired), one.outcome != "error"))


def _checkout_with(commit: str, recorded: Path) -> Checkout:
    """The repository may have been moved since, or the session made on another clone."""
    for checkout in (Checkout(recorded) if recorded.is_absolute() else None, Checkout.around(Path.cwd())):
        if checkout and checkout.find(f"{commit}^{{commit}}"):
            return checkout
    raise InputError(
        f"the session began at commit {commit[:10]}, which {recorded} does not have;"
        " run this inside a clone that has it"
    )


def _check_names(checkout: Checkout, typed: str, new: Sequence[str]) -> None:
    reference = f"refs/heads/{typed}"
    is_valid = checkout.git("check-ref-format", "--normalize", reference, accept=(0, 1)) == reference
    if not is_valid or typed in ("HEAD", "@") or typed.startswith("-"):
        raise InputError(f"git allows no branch named {typed!r}; give --branch another name")
    # A work tree may be on a branch that has no commit yet.
    in_use = checkout.git("worktree", "list", "--porcelain").split("\n")
    for name in new:
        if checkout.find(f"refs/heads/{name}") or f"branch refs/heads/{name}" in in_use:
            raise InputError(f"{checkout.folder} has a branch {name} already; give --branch another name")


class _PartialStore(Store):
    """The commit of a partial clone may name blobs that were never fetched."""

    def write_tree(self, index: Path) -> str:
        return self.git("write-tree", "--missing-ok", index=index).stdout.decode().strip()


class _Writer:
    """Commits a session's trees as changes to the real commit, so all that no seat touched stays."""

    def __init__(self, checkout: Checkout, store: Store, base: str, state: State) -> None:
        self._checkout, self._store, self._state = checkout, store, state
        self._base_tree = checkout.git("rev-parse", f"{base}^{{tree}}")
        self.identity = _identity(checkout)
        self.commits: list[tuple[str, str]] = []
        self.left_out: set[str] = set()

    def commit(self, tree: str, parents: Sequence[str], subject: str, *paragraphs: str) -> str:
        subject = squeeze(subject, _WIDTH)
        message = "\n\n".join([subject, *paragraphs, f"Pairlab-Session: {squeeze(self._state.origin.id)}\n"])
        flags = [word for parent in parents for word in ("-p", parent)]
        writing = ("commit-tree", "--no-gpg-sign", *flags, self._add_tree(tree))
        commit = self._checkout.git(*writing, stdin=message.encode(errors="replace"), identity=self.identity)
        self.commits.append((commit, subject))
        return commit

    def _add_tree(self, tree: str) -> str:
        store = self._store
        changes = {
            found.change.path: found
            for found in differences(store, self._state.origin.settings.terms.base, tree)
        }
        # A seat saw a submodule as an empty folder. Only one that also edits .gitmodules means to change it.
        submodules = tuple(
            f"{path}/"
            for path, found in changes.items()
            if found.old and found.old.mode == SUBMODULE_MODE and ".gitmodules" not in changes
        )
        kept = {path: found.new for path, found in changes.items() if not f"{path}/".startswith(submodules)}
        self.left_out |= changes.keys() - kept.keys()
        own = store.with_entries(self._base_tree, kept)
        new = f"{own}\n^{self._base_tree}\n".encode()
        pack = store.git("pack-objects", "--revs", "--stdout", "-q", "--window=0", stdin=new).stdout
        self._checkout.git("unpack-objects", "-q", stdin=pack)
        return own


def _identity(checkout: Checkout) -> dict[str, str]:
    """The user's own, as variables for a git that reads none of their settings."""
    variables: dict[str, str] = {}
    for role in ("AUTHOR", "COMMITTER"):
        try:
            found = run_users_git("var", f"GIT_{role}_IDENT", seconds=30, cwd=checkout.folder)
        except RemoteError as error:
            raise InputError(
                f"git does not know who you are ({error}); set user.name and user.email with git config"
            ) from None
        name, email, date = re.split(r" <|> ", found, maxsplit=2)
        variables |= {f"GIT_{role}_NAME": name, f"GIT_{role}_EMAIL": email, f"GIT_{role}_DATE": f"@{date}"}
    return variables


def _seat_message(seat: SeatState) -> list[str]:
    subject = "; ".join(spec.title for spec in seat.specs)
    goals = [clean(spec.text) for spec in seat.specs if spec.text != squeeze(subject, _WIDTH)]
    member = seat.displaced or seat.member
    who = squeeze(member.label) + ", scripted" * member.scripted + ", and the observer" * bool(seat.takeovers)
    return [subject, *goals, textwrap.fill(f"Written by seat {seat.name} ({who}).", _WIDTH)]


def _merge_message(workers: Sequence[SeatState], verdict: Verdict) -> list[str]:
    subject = f"Merge the work of seats {listed([seat.name for seat in workers], None)}"
    paragraphs = [f"{headline_of(verdict)}. {explain(verdict)}"]
    if repair := verdict.repaired:
        subject += ", with a repair"
        paragraphs.insert(
            0,
            f"git's merge conflicts in {squeeze(listed(verdict.merge.files))}."
            f" This is the merge as {squeeze(repair.by or '')} repaired it.",
        )
    return [subject, *(textwrap.fill(text, _WIDTH, break_long_words=False) for text in paragraphs)]
