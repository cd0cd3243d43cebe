"""Settles a resolver, and tests work that no runner is there to judge."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pairlab.config import Config, ModelOptions, load_config
from pairlab.data import Data
from pairlab.errors import HarnessError, InputError
from pairlab.judge.resolver import Resolver
from pairlab.judge.rules import Submission, judge, judge_merge
from pairlab.judge.suites import Suites
from pairlab.launch.isolation import recipe_for
from pairlab.llm.catalog import check_model
from pairlab.record.events import Tested
from pairlab.record.rulebook import RULES, Rules
from pairlab.record.settings import SandboxKind
from pairlab.record.verdict import Verdict
from pairlab.sandbox.environment import Environment
from pairlab.tasks.model import Task
from pairlab.vcs.store import Store


class ResolverSettings(Data):
    label: str
    model: ModelOptions


def settle_resolver(
    spec: str | None, rules: Rules, config: Config | None = None, *, merge_only: bool = False
) -> ResolverSettings | None:
    """This blocks while litellm loads."""
    if spec is None:
        return None
    if "resolver" not in rules.rescues:
        taking = " or ".join(name for name, other in RULES.items() if "resolver" in other.rescues)
        raise InputError(
            f"the {rules.name} rules have no resolver; drop --resolver, or give --rules {taking}"
        )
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


@dataclass(frozen=True, kw_only=True)
class Scoring:
    rules: Rules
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
        return await judge(
            store,
            base,
            submissions,
            suites,
            environment,
            rules=self.rules.name,
            on_tested=self.on_tested,
            resolver=Resolver(self.resolver.label, self.resolver.model, self.tell) if self.resolver else None,
        )
