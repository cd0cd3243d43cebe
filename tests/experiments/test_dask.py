"""Experiments on a real scheduler whose workers share this process."""

import asyncio
import io
import socket
import tarfile

import pytest

from pairlab.catalog.find import find_session
from pairlab.catalog.listing import read_state
from pairlab.errors import HarnessError, InputError
from pairlab.experiments.dask import client as dask_client
from pairlab.experiments.dask import worker as dask_worker
from pairlab.experiments.dask.executor import connect
from pairlab.experiments.dask.worker import pack_session, unpack_session
from pairlab.experiments.job import ReferenceResult
from pairlab.experiments.local import LocalExecutor
from pairlab.experiments.run import start_experiment
from pairlab.record.experiment import read_experiment, retried_folders, trial_folders
from pairlab.record.later_verdicts import read_later_verdicts
from pairlab.record.log import STORE_NAME, is_session
from pairlab.scratch import scratch_folder
from pairlab.session.workspaces import claim_folder, orphaned_workspaces
from tests.support.dask_cluster import HOST, scheduler_here, worker_here
from tests.support.experiments import COOP, MODELS, SOLO, coder, design_of, run_design
from tests.support.model_server import Stall

pytestmark = pytest.mark.usefixtures("tests_always_pass")


@pytest.fixture
async def scheduler():
    async with scheduler_here() as started:
        yield started


@pytest.fixture
def references(monkeypatch):
    """They pass, except on the workers whose names are put in this set."""
    broken = set()

    async def check(_, check, tell):
        is_broken = dask_worker.get_worker().name in broken
        return ReferenceResult(
            sandbox="none", defects=dict.fromkeys(check.features if is_broken else (), "no go")
        )

    monkeypatch.setattr(LocalExecutor, "check", check)
    return broken


class Hanging:
    """The coder, but that it hangs after its first reply until it is let go."""

    is_hanging = True

    def __call__(self, body):
        has_replied = any(message["role"] == "assistant" for message in body["messages"])
        return Stall("thinking") if self.is_hanging and has_replied else coder(body)


def one_pair(task, *conditions, **fields):
    return design_of(task, *conditions, tasks=[{"task": task, "groups": [[1, 2]]}], **fields)


def one_model_session(task, **fields):
    return one_pair(task, {"name": "solo", "seats": ["steady"]}, seats=MODELS, **fields)


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


def noted(run, words):
    return any(words in note for note in run.progress.notes)


@pytest.mark.slow
async def test_a_run_waits_for_its_first_worker_and_gets_whole_sessions(task, scheduler, references):
    design = one_pair(task, COOP | {"also_judge": ["cooperbench-union"]})
    async with start_experiment(design, scheduler=scheduler.address) as run:
        await until(lambda: noted(run, "Waiting for a worker"))
        async with worker_here(scheduler):
            assert (await run.finished()).ending == "complete"
    [folder] = trial_folders(design.folder)
    state = read_state(folder)
    assert state.verdict.outcome == "pass"
    assert [later.verdict.rules for later in read_later_verdicts(folder, state)] == ["cooperbench-union"]
    assert find_session(state.origin.id).resolve() == folder


@pytest.mark.slow
async def test_a_worker_with_no_key_is_named_before_anything_runs(task, scheduler):
    design = one_model_session(task)
    async with worker_here(scheduler) as worker, start_experiment(design, scheduler=scheduler.address) as run:
        with pytest.raises(InputError, match=f"worker {worker.address}: .*set OPENAI_API_KEY"):
            await run.finished()
    assert not trial_folders(design.folder)


async def test_a_worker_with_no_sandbox_is_named_before_anything_runs(task, scheduler, monkeypatch):
    design = one_pair(task, SOLO, sandbox="docker")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{task}/no.sock")
    async with worker_here(scheduler) as worker, start_experiment(design, scheduler=scheduler.address) as run:
        with pytest.raises(InputError, match=f"worker {worker.address}: .*Docker"):
            await run.finished()


@pytest.mark.slow
async def test_a_broken_worker_gets_no_session_and_leaves_no_feature_out(task, scheduler, references):
    design = one_pair(task, SOLO, repeats=2)
    async with worker_here(scheduler, name="one") as one, worker_here(scheduler, name="two") as two:
        broken = min(one, two, key=lambda worker: worker.address)
        references.add(broken.name)
        async with start_experiment(design, scheduler=scheduler.address) as run:
            ended = await run.finished()
        assert not any("pairlab-session" in str(step) for step in broken.state.log)
    assert (ended.ending, ended.done, ended.left_out) == ("complete", 2, ())
    assert noted(run, f"Passed over worker {broken.address}: tiny feature 1 fails its reference there")


@pytest.mark.slow
async def test_what_a_lost_worker_spent_is_not_spent_again(task, scheduler, serve, references):
    serve(steady=Hanging())
    design = one_model_session(task, defaults={"max_cost": 1}, budget=2.05)
    async with worker_here(scheduler) as worker, start_experiment(design, scheduler=scheduler.address) as run:
        await until(lambda: run.progress.spent)
        await worker.close()
        ended = await run.finished()
    assert (ended.ending, ended.done) == ("budget", 0)
    assert ended.spent == read_experiment(design.folder).lost_cost == pytest.approx(0.1)
    assert noted(run, f"Lost worker {worker.address}")
    assert not dask_worker._at_work


@pytest.mark.slow
async def test_stopping_ends_a_remote_session_and_keeps_what_it_did(task, scheduler, serve, references, home):
    serve(steady=(model := Hanging()))
    design = one_model_session(task)
    async with worker_here(scheduler):
        async with start_experiment(design, scheduler=scheduler.address) as run:
            await until(lambda: run.progress.spent)
        assert not dask_worker._at_work
        assert not list(home.glob("workspaces/*"))
        [folder] = trial_folders(design.folder)
        assert read_state(folder).verdict is None
        model.is_hanging = False
        async with start_experiment(design, scheduler=scheduler.address) as run:
            ended = await run.finished()
    assert (ended.ending, len(retried_folders(design.folder))) == ("complete", 1)
    assert ended.spent == pytest.approx(0.4)


@pytest.mark.slow
async def test_a_worker_ends_the_session_of_a_client_that_has_died(task, scheduler, serve, references):
    serve(steady=Hanging())
    design = one_model_session(task)
    async with worker_here(scheduler), start_experiment(design, scheduler=scheduler.address) as run:
        await until(lambda: run.progress.spent)
        [client] = scheduler.client_comms
        scheduler.remove_client(client)
        await until(lambda: not dask_worker._at_work)


@pytest.mark.slow
async def test_losing_the_scheduler_ends_the_run_and_says_so(task, scheduler, serve, references):
    serve(steady=Hanging())
    design = one_model_session(task)
    async with worker_here(scheduler), start_experiment(design, scheduler=scheduler.address) as run:
        await until(lambda: run.progress.spent)
        await scheduler.close()
        ended = await run.finished()
    assert ended.ending == "errors"
    assert "was lost; start it and its workers again" in ended.reason
    assert ended.spent == pytest.approx(0.1)


async def test_a_scheduler_that_is_not_there_is_one_line(monkeypatch, tmp_path):
    monkeypatch.setattr(dask_client, "CONNECT_SECONDS", 0.1)
    (tmp_path / "empty.json").write_text("{}")
    with socket.socket() as deaf:
        deaf.bind((HOST, 0))
        for address, words in (
            (f"tcp://{HOST}:{deaf.getsockname()[1]}", "no Dask scheduler answers"),
            (f"carrier-pigeon://{HOST}:{deaf.getsockname()[1]}", "no Dask scheduler answers"),
            (HOST, "no host and port"),
            (" ", "no host and port"),
            (str(tmp_path / "empty.json"), "not a Dask scheduler file"),
            (str(tmp_path / "missing.json"), "missing.json"),
        ):
            with pytest.raises(InputError, match=words) as caught:
                async with connect(address, print):
                    pass
            assert "\n" not in str(caught.value)


def parcel_of(name, **fields):
    member, content = tarfile.TarInfo(name), io.BytesIO()
    for field, value in fields.items():
        setattr(member, field, value)
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO())
    return content.getvalue()


@pytest.mark.slow
async def test_only_a_whole_and_plain_session_is_unpacked(task, tmp_path):
    design = one_pair(task, SOLO)
    await run_design(design)
    [made] = trial_folders(design.folder)
    whole, folder = pack_session(made), tmp_path / "arrived"
    spoilt = next(path for path in (made / STORE_NAME).rglob("*") if path.is_file())
    spoilt.unlink()
    spoilt.write_text("not an object")
    for parcel in (
        whole[: len(whole) // 2],
        pack_session(made),
        parcel_of("objects/../../escaped"),
        parcel_of(str(tmp_path / "escaped")),
        parcel_of("objects", type=tarfile.SYMTYPE, linkname=str(tmp_path)),
        parcel_of("events.jsonl", type=tarfile.LNKTYPE, linkname=str(task / "task.toml")),
        parcel_of("objects/info/alternates"),
    ):
        with pytest.raises(HarnessError, match="cannot be used"):
            unpack_session(parcel, folder, "here")
        assert not is_session(folder)
    assert not list(tmp_path.parent.rglob("escaped"))
    unpack_session(whole, folder, "here")
    assert read_state(folder).origin.settings.task_source == "here"
    assert read_state(folder).verdict == read_state(made).verdict


def test_the_workspace_that_a_killed_worker_left_is_there_to_be_cleaned(home):
    with scratch_folder() as scratch:
        left = claim_folder(home / "workspaces" / "left-A", scratch / "session")
    assert orphaned_workspaces() == [left]
