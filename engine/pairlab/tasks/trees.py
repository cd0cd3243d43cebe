"""Puts a task's base tree and its reference solutions in a store."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pairlab.config import cache_folder, path_from_variable
from pairlab.errors import InputError
from pairlab.files import locked, read_bytes
from pairlab.tasks.model import Task, Upstream
from pairlab.text.wording import first_few, listed
from pairlab.vcs.git import GitError, git_dir_of
from pairlab.vcs.merge import merge_trees
from pairlab.vcs.remote import RemoteError, run_users_git
from pairlab.vcs.store import PatchRejected, Store

_FETCH_TIME_LIMIT = 1800

_PATCHES_AT_ONCE = 4


def add_base(task: Task, store: Store, tell: Callable[[str], None]) -> str:
    if isinstance(task.repo, Path):
        return store.add_folder(task.repo)
    upstream = task.repo
    if tree := add_local_base(upstream, store, tell):
        return tree
    cached = _cached_clone(upstream)
    tell(f"Fetching {upstream.url}. This happens once.")
    cause = _fetch(upstream, cached)
    if tree := _copy_commit(store, cached, upstream.commit):
        return tree
    raise InputError(
        f"commit {upstream.commit[:12]} of {upstream.url} could not be fetched ({cause});"
        f" clone it to FOLDER/{owner_and_name(upstream)} and set PAIRLAB_REPOS=FOLDER"
    )


def add_local_base(
    upstream: Upstream, store: Store, tell: Callable[[str], None] = lambda _: None
) -> str | None:
    """The base tree from a local clone or the cache, or None. This never uses the network."""
    clones = [Path(upstream.url), _cached_clone(upstream)]
    if repos := path_from_variable("PAIRLAB_REPOS"):
        clones = [repos / owner_and_name(upstream), repos / f"{owner_and_name(upstream)}.git", *clones]
    for clone in clones:
        if tree := _copy_commit(store, clone, upstream.commit):
            return tree
    for clone in filter(Path.is_dir, clones):
        with contextlib.suppress(GitError):
            tree, absent = store.add_partial_commit(git_dir_of(clone).resolve(), upstream.commit)
            # A clone that lacks most of its files is no use, and a fetch may yet get them.
            if len(absent) < len(store.entries(tree)):
                names = first_few(absent)
                tell(f"The clone {clone} lacks the contents of {names}. The base goes without them.")
                return tree
    return None


def owner_and_name(upstream: Upstream) -> str:
    return "/".join(re.split(r"[/:]", upstream.url.rstrip("/").removesuffix(".git"))[-2:])


def _cached_clone(upstream: Upstream) -> Path:
    return cache_folder() / "repos" / hashlib.sha256(upstream.url.encode()).hexdigest()[:16]


def _copy_commit(store: Store, clone: Path, commit: str) -> str | None:
    if not clone.is_dir():
        return None
    try:
        return store.add_commit(git_dir_of(clone).resolve(), commit)
    except GitError:
        return None


def _fetch(upstream: Upstream, folder: Path) -> str:
    """Returns the reason to give if the commit is still missing afterwards."""
    run = functools.partial(run_users_git, seconds=_FETCH_TIME_LIMIT, cwd=folder)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder / "pairlab.lock"):
        # Where new repositories default to SHA-256, one could fetch nothing from a SHA-1 upstream.
        try:
            run("init", "--bare", "--object-format=sha1")
        except RemoteError as error:
            return str(error)
        one_commit = ("--depth=1", "--", upstream.url, f"{upstream.commit}:refs/pinned/{upstream.commit}")
        # Not every server gives out a commit by its hash, and none does by a short one.
        everything = (
            "--depth=2147483647",
            "--",
            upstream.url,
            "+refs/heads/*:refs/heads/*",
            "+refs/tags/*:refs/tags/*",
        )
        cause = "the repository has no such commit"
        for arguments in (one_commit, everything):
            try:
                run("fetch", "--quiet", *arguments)
            except RemoteError as error:
                cause = str(error)
            else:
                return "the repository has no such commit"
        return cause


def apply_patch_file(store: Store, base: str, path: Path) -> str:
    """One of a task's own patches. If it does not apply, the task is at fault."""
    return _apply_file(functools.partial(store.apply, base), path)


def apply_patch_files(store: Store, base: str, paths: Iterable[Path]) -> list[str]:
    """Each of them alone on the base."""
    with store.applying(base) as apply, ThreadPoolExecutor(_PATCHES_AT_ONCE) as threads:
        return list(threads.map(functools.partial(_apply_file, apply), paths))


def _apply_file(apply: Callable[[bytes], str], path: Path) -> str:
    try:
        return apply(read_bytes(path))
    except PatchRejected as error:
        raise InputError(
            f"{path} does not apply to the base ({error}); make it again with git diff"
        ) from None


def solution_tree(
    task: Task, feature_ids: Sequence[int], store: Store, base: str, *, is_solo: bool = True
) -> str:
    """Their references merged. Only a solo seat may get the solution to the whole pool."""
    if not task.hidden_tests:
        raise InputError(
            "a bot works from a task's reference solution, and a goal has none;"
            " seat a model, an agent, a script or yourself"
        )
    combined = task.folder / "combined.patch"
    if len(feature_ids) > 1 and is_solo and combined.is_file():
        return apply_patch_file(store, base, combined)
    references = apply_patch_files(
        store, base, (feature.reference_file for feature in task.choose(feature_ids))
    )
    merged = merge_trees(store, base, references)
    if merged.conflicts and not is_solo:
        raise InputError(
            f"the references of features {listed(feature_ids)} conflict; give a bot in a team others"
        )
    if merged.conflicts:
        raise InputError(f"these features' references conflict, and there is no {combined}; add one")
    return merged.tree
