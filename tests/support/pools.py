"""Pools for tests: their files, and choices whose results are given rather than played."""

import shutil

from pairlab.teammates.choice import Candidate, ChoiceContext, ChoiceResult, PoolOptions
from pairlab.teammates.choose import choose
from pairlab.teammates.pool import Pool
from pairlab.teammates.run import LiveRun
from pairlab.teammates.run_file import load_stream
from tests.support.experiments import Unchecked, as_toml

ANN, BOB = (Candidate(id=name, label=name) for name in ("ann", "bob"))
BOTS = ["bot:silent", "bot:silent@0"]


def pool_at(folder, **options):
    return Pool(folder, "crew", PoolOptions(candidates=["ann", "bob"], **options))


async def pick(pool, language="go", candidates=(ANN, BOB), setting="s", task=None, chooser=None):
    occasion = ChoiceContext(
        task=task or language,
        language=language,
        features=(1, 2),
        seat="B",
        beside="lead",
        setting=setting,
        rules="strict",
    )
    return await choose(pool, occasion, candidates, str, chooser)


def conclude(pool, choice, passed, standing="judged", **more):
    return pool.record_results({choice.id: ChoiceResult(standing=standing, passed=passed, **more)})


def write_stream_file(task, pool=None, **fields):
    path = task.parent / "crew.toml"
    pool = {"candidates": BOTS} | (pool or {})
    fields = {"tasks": [task], "sandbox": "none", "lead": "bot:silent", "pool": pool} | fields
    path.write_text("".join(f"{key} = {as_toml(value)}\n" for key, value in fields.items()))
    return path


async def run_stream(file, executor=None, **options):
    run = LiveRun(load_stream(file, out=file.parent / "out", **options), print, executor or Unchecked())
    return await run.run(), run.ledger


def renamed(task, name):
    copy = shutil.copytree(task, task.parent / name)
    (copy / "task.toml").write_text((task / "task.toml").read_text().replace('"tiny"', f'"{name}"'))
    return copy
