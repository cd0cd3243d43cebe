"""Judges patches that were made outside any session."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path

from pairlab.judge.rules import Submission, judge_merge
from pairlab.judge.set_aside import without_test_files
from pairlab.judge.suites import Suites
from pairlab.launch.isolation import choose_sandbox
from pairlab.launch.plan import seat_name, share_out
from pairlab.launch.scoring import Scoring, settle_resolver
from pairlab.record.events import Tested
from pairlab.record.rulebook import Rules, find_rules
from pairlab.record.verdict import Verdict
from pairlab.scratch import scratch_folder
from pairlab.tasks.base import add_base
from pairlab.tasks.model import Task
from pairlab.textfile import read_bytes
from pairlab.threads import in_thread
from pairlab.vcs.store import PatchRejected, Store


async def judge_patches(
    task: Task,
    feature_ids: Sequence[int],
    patch_files: Sequence[Path],
    *,
    rules: str = "strict",
    resolver: str | None = None,
    sandbox: str | None = None,
    image: str | None = None,
    merge_only: bool = False,
    tell: Callable[[str], None],
    on_tested: Callable[[Tested], object],
) -> Verdict:
    features = task.choose(feature_ids)
    shares = share_out(feature_ids, len(patch_files), "patch")
    ruling = find_rules(rules)
    model = await in_thread(settle_resolver, resolver, ruling, merge_only=merge_only)
    patches = [read_bytes(path) for path in patch_files]
    with scratch_folder() as scratch:
        store = Store.create(scratch / "objects")
        base = await in_thread(add_base, task, store, tell)
        suites = await in_thread(Suites.load, task, features, store, base)
        submissions = {}
        for position, (share, path, patch) in enumerate(zip(shares, patch_files, patches, strict=True)):
            seat = seat_name(position)
            called = f"seat {seat}'s patch, {path},"
            submissions[seat] = await in_thread(submit_patch, store, base, patch, share, ruling, called)
        is_lost = "first_seat" not in ruling.rescues and any(not given.tree for given in submissions.values())
        if merge_only or is_lost or not any(given.tree for given in submissions.values()):
            return await judge_merge(store, base, submissions, suites.roles, ruling)
        is_own = all(path.resolve().is_relative_to(task.folder) for path in patch_files)
        kind = await choose_sandbox(sandbox, task, image, trusted=is_own)
        scoring = Scoring(rules=ruling, resolver=model, image=image, tell=tell, on_tested=on_tested)
        return await scoring.score(task, store, (base, base), submissions, suites, kind)


def submit_patch(
    store: Store, base: str, patch: bytes, features: tuple[int, ...], rules: Rules, called: str
) -> Submission:
    try:
        return Submission(store.apply(base, patch, like_git=not rules.guards_runner), features)
    except PatchRejected as error:
        rejected = Submission(None, features, f"{called} does not apply: {error}")
    if not rules.guards_runner:
        # CooperBench drops test files before it applies a patch, and undoes an escape that shells leave.
        filtered = without_test_files(patch)
        for mended in (filtered, filtered.replace(b"'\\''", b"'")):
            with contextlib.suppress(PatchRejected):
                return Submission(store.apply(base, mended), features)
    return rejected
