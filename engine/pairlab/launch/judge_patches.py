"""Judges work that no running session holds, such as patches."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pairlab.config import Config, ModelOptions, load_config
from pairlab.data import Data
from pairlab.errors import HarnessError, InputError
from pairlab.files import read_bytes
from pairlab.judge.repair import Repair, repair_automatically
from pairlab.judge.resolver import Resolver
from pairlab.judge.scoring import Submission, judge, judge_merge
from pairlab.judge.set_aside import without_test_files
from pairlab.judge.suite_runs import sharing_test_runs
from pairlab.judge.suites import Suites
from pairlab.launch.options import seat_name, share_out
from pairlab.launch.sandbox_choice import choose_sandbox, recipe_for
from pairlab.llm.checks import check_model
from pairlab.record.events import Tested
from pairlab.record.rules import RULES, Rules, find_rules
from pairlab.record.settings import SandboxKind, repair_label
from pairlab.record.state import State
from pairlab.record.verdict import Verdict
from pairlab.sandbox.environment import Environment
from pairlab.scratch import scratch_folder
from pairlab.tasks.model import Task
from pairlab.tasks.trees import add_base
from pairlab.threads import in_thread
from pairlab.vcs.store import PatchRejected, Store

if TYPE_CHECKING:
    from pairlab.launch.repair_session import Repairer


class ResolverSettings(Data):
    label: str
    model: ModelOptions


def check_resolver(spec: str | None, rules: Rules) -> None:
    if spec is not None and "resolver" not in rules.rescues:
        taking = " or ".join(name for name, other in RULES.items() if "resolver" in other.rescues)
        raise InputError(
            f"the {rules.name} rules have no resolver; drop --resolver, or give --rules {taking}"
        )


def load_resolver(
    spec: str | None, rules: Rules, config: Config | None = None, *, merge_only: bool = False
) -> ResolverSettings | None:
    """This blocks while litellm loads."""
    if spec is None:
        return None
    check_resolver(spec, rules)
    if merge_only:
        raise InputError("a resolver is asked only after tests have failed; drop --resolver or --merge-only")
    spec = spec.strip()
    given = (config or load_config()).model(spec, "--resolver")
    check_model(given)
    model = given.model_copy(update={"sampling": given.sampling | {"temperature": 0}})
    try:
        check_model(model)
    except InputError:
        raise InputError(f"{spec} cannot run at temperature 0, as a resolver must; name another") from None
    return ResolverSettings(label=spec, model=model)


def check_repair(repair: Sequence[str], *, merge_only: bool) -> None:
    if repair and merge_only:
        raise InputError("a repair is checked by running tests; drop --repair or --merge-only")


@dataclass(frozen=True, kw_only=True)
class Scoring:
    rules: Rules
    repair: tuple[str, ...] = ()
    """By label. Any but auto is the `repairer`'s."""
    repairer: Repairer | None = None
    state: State | None = None
    """Of the session whose work it is, for the chat."""
    resolver: ResolverSettings | None
    image: str | None
    tell: Callable[[str], None]
    on_tested: Callable[[Tested], object]

    async def score(
        self,
        task: Task,
        store: Store,
        bases: tuple[str, str],
        submissions: Mapping[str, Submission],
        suites: Suites,
        sandbox: SandboxKind,
        session: Path | None = None,
    ) -> Verdict:
        """`bases` are the task's own tree, and the one that the work is merged from."""
        task_base, base = bases
        if sandbox == "none":
            self.tell("The tests run with no sandbox.")
        recipe = recipe_for(task, sandbox, self.image, network=False, session=session)
        try:
            environment = await Environment.prepare(recipe, store, task_base, self.tell)
        except HarnessError as error:
            merged = await judge_merge(store, base, submissions, suites.roles, self.rules)
            return merged.model_copy(update={"outcome": "error", "reason": str(error)})
        repairs = dict[str, Repair].fromkeys(self.repair, repair_automatically)
        if self.repairer:
            # That module starts sessions, which needs this one.
            from pairlab.launch.repair_session import ConflictedWork

            work = ConflictedWork(
                task=task,
                submissions=submissions,
                roles=suites.roles,
                rules=self.rules,
                sandbox=sandbox,
                image=self.image,
                state=self.state,
            )
            repairs[repair_label(self.repairer.settings)] = partial(self.repairer.repair, work, self.tell)
        judging = judge(
            store,
            base,
            submissions,
            suites,
            environment,
            rules=self.rules.name,
            on_tested=self.on_tested,
            resolver=Resolver(self.resolver.label, self.resolver.model, self.tell) if self.resolver else None,
            repairs=repairs,
        )
        # The repairer's session is judged too, and must not come to another verdict. A repository's own
        # tests are not shared: what they leave unchecked is known only to the verdict that ran them.
        with sharing_test_runs() if self.repairer and self.rules.hidden_tests else contextlib.nullcontext():
            return await judging


async def judge_patches(
    task: Task,
    feature_ids: Sequence[int],
    patch_files: Sequence[Path],
    *,
    rules: str = "strict",
    resolver: str | None = None,
    repair: tuple[str, ...] = (),
    repairer: Repairer | None = None,
    sandbox: str | None = None,
    image: str | None = None,
    merge_only: bool = False,
    tell: Callable[[str], None],
    on_tested: Callable[[Tested], object],
) -> Verdict:
    features = task.choose(feature_ids)
    shares = share_out(feature_ids, len(patch_files), "patch")
    ruling = find_rules(rules)
    model = await in_thread(load_resolver, resolver, ruling, merge_only=merge_only)
    check_repair(repair, merge_only=merge_only)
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
        kind = await choose_sandbox(sandbox, task, image, trusted=is_own and not repairer)
        scoring = Scoring(
            rules=ruling,
            repair=repair,
            repairer=repairer,
            resolver=model,
            image=image,
            tell=tell,
            on_tested=on_tested,
        )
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
