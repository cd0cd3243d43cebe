"""Running an experiment, and running it again."""

import asyncio
import json
from pathlib import Path

import pytest

from pairlab.catalog.find import find_session
from pairlab.errors import HarnessError, InputError
from pairlab.experiments import local
from pairlab.experiments.history import read_earlier_runs
from pairlab.experiments.job import JobProgress, WorkerLost
from pairlab.experiments.run import start_experiment
from pairlab.judge.suites import Suites
from pairlab.launch.fork import ForkOptions, create_fork
from pairlab.record import events as ev
from pairlab.record.experiment import read_experiment, retried_folders, trial_folders
from pairlab.record.later_verdicts import read_later_verdicts
from pairlab.session.commands import Stop
from pairlab.session.sockets import SocketConnection, socket_path
from tests.support.experiments import (
    MODELS,
    SOLO,
    Unchecked,
    coder,
    design_of,
    judged_logs,
    run_design,
    verdicts,
)
from tests.support.model_server import Fail, Say, Stall
from tests.support.sessions import Saved, pairlab, script
from tests.support.tiny_task import SHAPES, solve, unified, write_files

MODEL = {"name": "model", "seats": ["steady"], "max_cost": 1}
SUBMIT = {"tool": "submit"}


@pytest.fixture
def run(task, tests_always_pass):
    async def run(*conditions, executor=None, **fields):
        design = design_of(task, *conditions, **{"seats": MODELS, "sample": 1} | fields)
        return await run_design(design, executor or Unchecked())

    return run


@pytest.fixture
def idle(task):
    return {"name": "idle", "seats": [script(task, SUBMIT)]}


@pytest.mark.slow
async def test_a_resolver_may_be_a_seat_of_the_experiments_own_file(task, run, idle, serve):
    serve()
    await run(idle | {"rules": "cooperbench-union", "resolver": "steady"})
    [folder] = trial_folders(task.parent / "out")
    assert Saved(folder).state.origin.settings.resolver.price.input == 1000


@pytest.mark.slow
async def test_breaking_only_the_last_of_four_seats_fails_the_team(task):
    shapes = f"{SHAPES}\n\ndef four():\n    return None\n"
    test = "import unittest, shapes\nclass T(unittest.TestCase):\n def test(_): assert shapes.four() == 4\n"
    write_files(
        task,
        {
            "repo/shapes.py": shapes,
            "feature4/feature.md": "# Four\n",
            "feature4/tests.patch": unified("tests/test_four.py", None, test),
        },
    )

    def team(name, value):
        last = solve(1) | {"old": "def four():\n    return None", "new": f"def four():\n    return {value}"}
        return {"name": name, "seats": [script(task, call) for call in (*map(solve, (1, 2, 3)), last)]}

    ended = await run_design(design_of(task, team("sound", 4), team("broken", 5)), Unchecked())
    found = {key[0]: value for key, value in verdicts(ended.folder).items()}
    assert (found["sound"][0], found["broken"][0]) == ("pass", "tests_failed")
    assert [result["merged"] for result in found["broken"][1].values()] == [True, True, True, False]


@pytest.mark.slow
async def test_a_feature_whose_reference_fails_is_left_out_until_it_is_mended(task, idle, monkeypatch):
    reference = task / "feature3/feature.patch"
    sound = reference.read_text()
    reference.write_text(sound.replace("return 3", "return 0"))
    ended = await run_design(design_of(task, idle))
    assert [trial.features for trial in ended.trials] == [(1, 2)]
    record = read_experiment(ended.folder)
    assert (record.planned, [one.feature for one in record.left_out]) == (1, [3])
    assert "the tests fail with" in record.left_out[0].reason

    asked, check = [], local.check_reference
    monkeypatch.setattr(local, "check_reference", lambda *given: asked.append(given[1]) or check(*given))
    await run_design(design_of(task, idle))
    assert asked == [3]
    reference.write_text(sound)
    ended = await run_design(design_of(task, idle, tasks=[{"task": task, "features": [1, 3]}]))
    assert (ended.left_out, read_experiment(ended.folder).planned) == ((), 2)


@pytest.mark.parametrize(
    ("check", "rules", "left_out"),
    [
        ("pass", "strict", [3]),
        ("shapes.three() or self.skipTest('not built')", "strict", []),
        ("shapes.three() or self.skipTest('not built')", "cooperbench-union", [3]),
    ],
)
@pytest.mark.slow
async def test_a_feature_that_passes_with_no_work_is_left_out(task, idle, check, rules, left_out):
    test = "import unittest, shapes\nclass T(unittest.TestCase):\n    def test_old(self): ...\n"
    patch = unified("tests/test_three.py", None, f"{test}    def test_new(self): {check}\n")
    write_files(task, {"feature3/tests.patch": patch})
    ended = await run_design(
        design_of(task, idle | {"rules": rules}, tasks=[{"task": task, "groups": [[1, 2], [1, 3]]}])
    )
    assert [one.feature for one in read_experiment(ended.folder).left_out] == left_out
    assert all("pass on the base" in one.reason for one in ended.left_out)
    assert [trial.outcome for trial in ended.trials] == ["tests_failed"] * (2 - len(left_out))


async def test_no_model_is_called_when_the_environment_is_broken_or_a_key_is_missing(
    task, serve, monkeypatch
):
    server = serve(steady=coder)
    manifest = task / "task.toml"
    manifest.write_text(manifest.read_text().replace("python3", "no-such-python"))
    with pytest.raises(HarnessError, match=r"left out.*no-such-python"):
        await run_design(design_of(task, MODEL, seats=MODELS))
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(InputError, match=r"condition model: .* set OPENAI_API_KEY"):
        await run_design(design_of(task, MODEL, seats=MODELS))
    assert server.requests == []


async def test_a_budget_ends_on_a_whole_pair_and_a_higher_one_repeats_nothing(run, serve):
    server = serve(steady=lambda _: Say(calls=[("submit", {})], input_tokens=900))
    both = (MODEL, MODEL | {"name": "twin"})
    ended = await run(*both, sample=2, budget=3.5)
    assert (ended.ending, ended.spent) == ("budget", pytest.approx(1.8))
    assert [condition.judged for condition in ended.conditions] == [1, 1]
    before = judged_logs(ended.folder)
    ended = await run(*both, sample=2, budget=3.8)
    assert (ended.ending, ended.spent, len(server.requests)) == ("complete", pytest.approx(3.6), 4)
    assert before.items() < judged_logs(ended.folder).items()


@pytest.mark.slow
async def test_a_harness_error_is_run_again_from_scratch_and_its_cost_counts(run, serve):
    serve(steady=[Say(calls=[("view", {"path": "shapes.py"})]), Fail(400)])
    ended = await run(MODEL)
    [trial], [retried] = ended.trials, retried_folders(ended.folder)
    assert (ended.ending, trial.retried, trial.steps, ended.spent) == ("complete", 1, 1, pytest.approx(0.2))
    assert Saved(retried).state.verdict.outcome == "error"
    assert find_session(Saved(retried).state.origin.id).resolve() == retried
    assert (await run(MODEL)).spent == pytest.approx(0.2)


@pytest.mark.slow
async def test_a_dead_key_ends_the_run_early_and_the_next_run_retries(run, serve):
    server = serve(steady=lambda _: Fail(401, "bad key"))
    ended = await run(MODEL, repeats=50, retries=0, concurrency=1)
    assert (ended.ending, len(server.requests)) == ("errors", 3)
    assert "bad key" in ended.reason
    serve(steady=[])
    ended = await run(MODEL, repeats=3)
    assert (ended.ending, ended.done, len(retried_folders(ended.folder))) == ("complete", 3, 3)


async def test_a_partner_stops_spending_once_a_seat_has_failed(run, serve):
    serve(steady=[Stall()], shaky=[Fail(400)])
    ended = await run({"name": "team", "seats": ["steady", "shaky"]}, retries=0)
    assert (ended.ending, ended.trials[0].standing) == ("errors", "error")


async def test_an_interrupted_session_is_resumed_and_a_second_run_is_kept_out(task, run, serve):
    server = serve(steady=[Say(calls=[("view", {"path": "shapes.py"})]), Stall()])
    design = design_of(task, MODEL, seats=MODELS, sample=1)
    async with start_experiment(design, executor=Unchecked()) as first:
        with pytest.raises(InputError, match="already running"):
            await run_design(design)
        async for progress in first.updates():
            if len(server.requests) == 2 and progress.running:
                assert progress.spent == pytest.approx(0.1)
                first.stop(now=True)
    assert (progress.ending, progress.trials[0].standing) == ("stopped", "waiting")
    ended = await run(MODEL)
    assert (ended.trials[0].steps, ended.spent, retried_folders(ended.folder)) == (2, pytest.approx(0.2), [])
    assert Saved(ended.trials[0].folder).of(ev.Reopened)


@pytest.mark.slow
async def test_a_session_that_someone_stops_is_run_again_and_is_no_failure_of_the_team(task, serve):
    server = serve(steady=[Stall()])
    design = design_of(task, MODEL, seats=MODELS, sample=1)
    async with start_experiment(design, executor=Unchecked()) as run:
        async for _ in run.updates():
            if server.requests:
                break
        watcher = await SocketConnection.open(socket_path(design.trials[0].folder))
        await watcher.exchange(Stop())
        ended = await run.finished()
        await watcher.close()
    [stopped] = retried_folders(design.folder)
    assert Saved(stopped).state.seats["A"].end == "stopped"
    assert (ended.ending, Saved(ended.trials[0].folder).state.seats["A"].end) == ("complete", "submitted")


@pytest.mark.slow
async def test_what_running_remote_sessions_have_spent_outlives_a_killed_client(task, idle):
    class Remote(Unchecked):
        resumes = False

        async def run(self, job, folder, on_progress):
            on_progress(JobProgress(cost=0.25))
            await may_end.wait()
            await super().run(job, folder, on_progress)

    may_end, design = asyncio.Event(), design_of(task, idle, idle | {"name": "twin"}, sample=1)
    async with start_experiment(design, executor=Remote()) as run:
        # This is all that the next run would find.
        async for _ in run.updates():
            if read_earlier_runs(design).spent == 0.5:
                may_end.set()
    assert read_earlier_runs(design).spent == read_experiment(design.folder).lost_cost == 0


async def test_stopping_finishes_the_pair_that_has_begun(task, idle, tests_always_pass):
    class Stopping(Unchecked):
        async def run(self, *given):
            running.stop()
            await super().run(*given)

    design = design_of(task, idle, idle | {"name": "twin"}, concurrency=1)
    async with start_experiment(design, executor=Stopping()) as running:
        ended = await running.finished()
    assert (ended.ending, [condition.judged for condition in ended.conditions]) == ("stopped", [1, 1])


async def test_a_lost_job_is_run_again_and_what_it_spent_is_remembered(run, idle):
    class Losing(Unchecked):
        lost = False

        async def run(self, job, folder, on_progress):
            if not self.lost:
                self.lost = True
                on_progress(JobProgress(cost=0.5))
                raise WorkerLost("the worker is gone")
            await super().run(job, folder, on_progress)

    ended = await run(idle, executor=Losing(), retries=0)
    assert (ended.ending, ended.spent, (await run(idle)).spent) == ("complete", 0.5, 0.5)


async def test_changed_settings_are_named_and_never_mixed_in(task, run, idle, serve):
    serve(steady=[])
    (task.parent / "system.md").write_text("Be brief.")
    steady = MODELS["steady"] | {"prompt": "system.md"}

    async def again(model=MODEL, seat=steady, **fields):
        return await run(model, idle, seats={"steady": seat}, **fields)

    before = judged_logs((await again()).folder)
    for change, words in [
        (
            {"model": MODEL | {"max_steps": 7}},
            "max_steps was 200 and is 7; put that back, give the condition",
        ),
        ({"model": MODEL | {"protocol": "no-chat"}}, r'protocols was \["chat"\]'),
        ({"seat": steady | {"sampling": {"temperature": 1}}}, "seat A's sampling was not set"),
        ({"seat": steady | {"instructions": "Hurry."}}, "seat A's instructions has changed"),
        ({"seed": 4}, "set seed = 0"),
    ]:
        with pytest.raises(InputError, match=words):
            await again(**change)
    for path, more, words in [
        (task.parent / "system.md", "!", "system prompt has changed"),
        (Path(idle["seats"][0].removeprefix("script:")), json.dumps(SUBMIT), "script has changed"),
        (task / "repo/shapes.py", "# More.\n", "tiny has changed"),
    ]:
        text = path.read_text()
        path.write_text(text + more)
        with pytest.raises(InputError, match=words):
            await again()
        path.write_text(text)
    ended = await again(seat=steady | {"retries": 1}, concurrency=2, budget=9)
    assert judged_logs(ended.folder) == before
    ended = await run(idle)
    assert [condition.name for condition in read_experiment(ended.folder).conditions] == ["idle", "model"]


async def test_a_fork_among_the_trials_or_a_folder_of_other_things_is_refused(task, run, idle):
    [trial] = (await run(idle)).trials
    await create_fork(ForkOptions(session=trial.folder, at=1, out=trial.folder.with_name("mine")), print)
    with pytest.raises(InputError, match="mine is a fork"):
        await run(idle)
    (task.parent / "out/experiment.json").unlink()
    with pytest.raises(InputError, match="no experiment; give --out"):
        await run(idle)


@pytest.mark.slow
async def test_further_rules_cost_no_test_run_and_can_be_added_later(task, monkeypatch):
    runs, run_once = [], Suites.run_once
    monkeypatch.setattr(Suites, "run_once", lambda *given: runs.append(given[2:4]) or run_once(*given))
    appending = (f"\n\ndef {name}():\n    return {number}\n" for number, name in ((1, "one"), (2, "two")))
    seats = [
        script(task, {"tool": "write", "path": "shapes.py", "content": SHAPES + end}) for end in appending
    ]
    paper = {"name": "paper", "seats": seats, "rules": "cooperbench-union"}
    tasks = [{"task": task, "groups": [[1, 2]]}]
    await run_design(design_of(task, paper | {"also_judge": "strict"}, tasks=tasks), Unchecked())
    # Each feature alone, on the union and on its reference.
    assert len(runs) == len(set(runs)) == 6
    more = paper | {"also_judge": ["strict", "cooperbench-0.0.29"]}
    [trial] = (await run_design(design_of(task, more, tasks=tasks), Unchecked())).trials
    later = read_later_verdicts(trial.folder, Saved(trial.folder).state)
    assert (trial.outcome, [one.verdict.outcome for one in later]) == ("pass", ["conflict", "conflict"])


def test_the_stored_sample_opens():
    record = read_experiment(Path(__file__).parents[1] / "samples/experiment-1")
    assert [(one.name, one.planned, one.scripted) for one in record.conditions][:2] == [
        ("solo", 8, True),
        ("coop", 8, True),
    ]


@pytest.mark.slow
def test_the_command_prints_json_alone_and_a_table_without_it(task):
    design = design_of(task, SOLO, sample=1)
    command = ("experiment", design.path, "--out", design.folder)
    printed = json.loads(pairlab(*command, "--json", check=True).stdout)
    assert (printed["ending"], printed["conditions"][0]["passed"]) == ("complete", 1)
    assert "solo (scripted)" in pairlab(*command, check=True).stdout
    assert len(trial_folders(design.folder)) == 1
