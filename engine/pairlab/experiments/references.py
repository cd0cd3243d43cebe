"""Tries a task's tests on its references and its base, in the sandbox that its sessions will use."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from pairlab.authoring.checking import check_base, check_reference
from pairlab.authoring.trials import open_trials
from pairlab.config import cache_folder
from pairlab.errors import PairlabError
from pairlab.experiments.job import Check, Checked
from pairlab.record.rulebook import find_rules
from pairlab.sandbox.environment import Environment
from pairlab.tasks.finding import find_task
from pairlab.threads import in_thread


async def check_references(check: Check, tell: Callable[[str], None]) -> Checked:
    """A failure is never remembered, so that a mended machine is noticed."""
    defects, rules = {}, [find_rules(name) for name in check.rules]
    try:
        task = await in_thread(lambda: find_task(check.task.locate()))
        opening = open_trials(task, check.features, sandbox=check.sandbox, image=check.image, tell=tell)
        async with opening as trials:
            marks = await _marks_folder(check, trials.environment)
            for feature in check.features:
                if (marks / str(feature)).exists():
                    continue
                defect = await check_reference(trials, feature) or await check_base(
                    trials, feature, rules=rules
                )
                if defect:
                    defects[feature] = defect.problem
                    continue
                with contextlib.suppress(OSError):
                    marks.mkdir(parents=True, exist_ok=True)
                    (marks / str(feature)).touch()
            return Checked(sandbox=trials.environment.recipe.kind, defects=defects)
    except PairlabError as error:
        return Checked(sandbox=None, defects=dict.fromkeys(check.features, str(error)))


async def _marks_folder(check: Check, environment: Environment) -> Path:
    parts = (version("pairlab"), check.task.digest, sorted(check.rules), await environment.identity())
    return cache_folder() / "references" / hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
