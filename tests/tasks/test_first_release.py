"""What pairlab 0.1.0 stored of a CooperBench task still finds that task unchanged."""

import json

import pytest

from pairlab.catalog.listing import read_state
from pairlab.errors import InputError
from pairlab.experiments.history import read_earlier_runs
from pairlab.launch.host import task_of
from pairlab.launch.judge_again import JudgeOptions, rejudge
from pairlab.record.settings import SeatSettings, Settings, Spec, Terms
from pairlab.tasks.cooperbench.first_release import fingerprints
from pairlab.tasks.find import find_task
from tests.support.cooperbench_dataset import APPLYING, dockerfile
from tests.support.experiments import design_of, run_design
from tests.support.tiny_task import write_files

BASE = "0" * 40
# By the fingerprint that the release gave each.
RUNNERS = {
    "09c75ce81bef584cbce464e0a2cb9f3b91249c840364f836d817b7cdc89f8107": (
        'export MODE=a\nuv sync\nif uv pip install --system -e ".[test]"; then\n  echo ok\nfi\n'
        'echo "Testing"\ntimeout 300 python -m pytest a.py\n'
        'if [[ -n "$FEATURE_PATCH" ]]; then pytest b.py; fi\n'
    ),
    "4755acf45b0b521fc677154ed691a70b85f474396c25ce4cc940dc4017b4c194": (
        'NAMES=$(grep -o "def test[a-z_]*" "/patches/$TEST_PATCH")\ntimeout 300 go test -run "$NAMES"\n'
    ),
    "3111d82947c6504215d68dd44a3c83b6d7cca13796640c7b10baf9d7d78e453d": "npx pnpm@8 test a.ts\n",
}


def session_on(task, runner, task_hash):
    (task / "task.toml").unlink(missing_ok=True)
    image = dockerfile(more="ENV LEVEL=2\nRUN apt-get install -y gcc && pip install uv && pip install extra")
    write_files(task, {"runner.sh": APPLYING + runner, "Dockerfile": image})
    terms = Terms(task="tiny", language="python", base=BASE, sandbox="none")
    specs = [Spec(feature=feature, title="", text="") for feature in (1, 2)]
    seat = SeatSettings(name="A", kind="bot", label="bot:careful", specs=specs)
    return Settings(terms=terms, seats=(seat,), task_source=str(task), task_hash=task_hash)


@pytest.mark.parametrize("task_hash", RUNNERS, ids=["pytest", "go", "pnpm"])
def test_its_sessions_find_their_task_until_the_runner_changes(task, task_hash):
    assert task_of(session_on(task, RUNNERS[task_hash], task_hash)).folder == task
    with pytest.raises(InputError, match="has changed since"):
        task_of(session_on(task, RUNNERS[task_hash] + "exit 1\n", task_hash))


def test_a_session_of_today_notices_a_change_that_the_release_overlooked(task):
    runner = "check() {\n  pytest a.py\n}\ncheck\n"
    session_on(task, runner, "")
    loaded = find_task(str(task))
    task_hash = loaded.fingerprint(BASE, loaded.choose([1, 2]))
    assert task_of(session_on(task, runner, task_hash)).folder == task
    with pytest.raises(InputError, match="has changed since"):
        task_of(session_on(task, runner.replace("a.py", "b.py"), task_hash))


@pytest.mark.slow
async def test_its_experiments_go_on_until_the_runner_changes(clone):
    folder = clone / "dataset/some_lib_task/task0"
    condition = {"name": "bots", "seats": ["bot:careful"] * 2}
    design = design_of(folder, condition, sample=1)
    await run_design(design)
    session = design.trials[0].folder
    request = JudgeOptions(rules="cooperbench-union", sandbox="none")
    verdicts, current = session / "verdicts.json", (await rejudge(session, request, print, print)).later
    settings = read_state(session).origin.settings
    _, first = fingerprints(task_of(settings), settings.terms.base, settings.features)
    verdicts.write_text(verdicts.read_text().replace(current.task_hash, first))
    assert first != current.task_hash and (await rejudge(session, request, print, print)).was_kept
    record = design.folder / "experiment.json"
    assert design.first_hashes != design.task_hashes
    record.write_text(json.dumps(json.loads(record.read_text()) | {"task_hashes": design.first_hashes}))
    assert len(read_earlier_runs(design_of(folder, condition, sample=1)).attempts) == 1
    write_files(folder, {"runner.sh": APPLYING + "python3 -m unittest\n"})
    with pytest.raises(InputError, match="has changed since"):
        read_earlier_runs(design_of(folder, condition, sample=1))
