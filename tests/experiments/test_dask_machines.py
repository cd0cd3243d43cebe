"""The command against a real scheduler and worker processes that cannot see its folders."""

import json
import os
import threading

import pytest

from pairlab.record.experiment import read_experiment, trial_folders
from tests.support.dask_cluster import HOST, KEY, cluster_of_processes, hosts_listened_on
from tests.support.experiments import (
    Troubled,
    coder,
    expected_outcome,
    experiment_process,
    finish_experiment,
    verdicts,
    write_model_experiment,
)
from tests.support.machine import eventually
from tests.support.model_server import ModelServer, Stall
from tests.support.sessions import Saved
from tests.support.tiny_task import write_files

COUNT = int(os.environ.get("PAIRLAB_TEST_SESSIONS", "8"))
THREADS = min(8, COUNT // 4)


@pytest.fixture
def cluster(tmp_path, tmp_path_factory, home):
    with cluster_of_processes(tmp_path_factory.mktemp("cluster"), [tmp_path, home]) as started:
        yield started


@pytest.mark.slow
@pytest.mark.timeout(400 + 10 * COUNT)
def test_two_workers_give_the_verdicts_of_a_local_run_though_one_is_killed(task, tmp_path, cluster):
    file = write_model_experiment(task, COUNT, concurrency=2 * THREADS)
    with ModelServer({"steady": coder, "shaky": coder}) as calm:
        keys = {"OPENAI_API_BASE": calm.url, "OPENAI_API_KEY": "LOCAL-KEY-0123456789"}
        finish_experiment(file, tmp_path / "local", env=keys)

    out, troubled, is_stuck = tmp_path / "remote", Troubled(), threading.Event()

    def doomed_model(body):
        """Once about half are done, a session that has spent something hangs until its worker is killed."""
        has_spent = any(message["role"] == "assistant" for message in body["messages"])
        if has_spent and len(trial_folders(out)) >= COUNT // 2 - 4:
            is_stuck.set()
            return Stall("thinking")
        return troubled(body)

    with (
        ModelServer({"steady": troubled, "shaky": troubled}) as server,
        ModelServer({"steady": doomed_model, "shaky": doomed_model}) as doomed_server,
    ):
        doomed = cluster.add_worker("doomed", doomed_server, THREADS)
        survivor = cluster.add_worker("survivor", server, THREADS)
        cluster.addresses(2)
        assert not any(cluster.client.run(os.listdir, str(tmp_path)).values())
        assert all(hosts_listened_on(one) == {HOST} for one in (cluster.scheduler, doomed, survivor))
        with experiment_process(file, out, "--scheduler", cluster.address) as process:
            eventually(lambda: is_stuck.is_set() or process.poll() is not None, 200 + 6 * COUNT)
            eventually(lambda: _has_told_a_cost(cluster))
            doomed.kill()
            printed = json.loads(process.communicate()[0])

    assert (process.returncode, printed["ending"], printed["judged"]) == (0, "complete", COUNT)
    found = verdicts(out)
    assert len(found) == COUNT
    assert found == verdicts(tmp_path / "local")
    assert all(outcome == expected_outcome(key) for key, (outcome, *_) in found.items())
    assert set(troubled.thrown) == set(Troubled.FAULTS)
    lost = read_experiment(out).lost_cost
    kept = sum(
        seat["cost"] for place in trial_folders(out) for seat in Saved(place).summary["seats"].values()
    )
    assert lost >= 0.1
    assert printed["spent"] == pytest.approx(kept + lost)
    assert {headers["authorization"] for headers in server.headers} == {f"Bearer {KEY}-survivor"}
    assert not any(KEY.encode() in path.read_bytes() for path in out.rglob("*") if path.is_file())
    print(f"{COUNT} sessions, {len(troubled.thrown)} faults, ${lost:.2f} lost, ${kept:.2f} kept")


def _has_told_a_cost(cluster):
    doomed = cluster.addresses(2)["doomed"]
    running = cluster.client.processing([doomed])[doomed]
    topics = [events for topic, events in cluster.client.get_events().items() if topic.startswith("pairlab-")]
    news = [json.loads(text) for events in topics for _, text in events]
    return any(one["key"] in running and one["progress"] and one["progress"]["cost"] for one in news)


@pytest.mark.slow
def test_a_worker_with_another_pairlab_is_refused_before_a_model_is_asked(task, tmp_path, cluster, capfd):
    metadata = {"pairlab-0.0.1.dist-info/METADATA": "Metadata-Version: 2.1\nName: pairlab\nVersion: 0.0.1\n"}
    with ModelServer({"steady": coder, "shaky": coder}) as server:
        worker = cluster.add_worker("old", server, PYTHONPATH=str(cluster.folder / "old" / "site"))
        write_files(cluster.folder / "old" / "site", metadata)
        address = cluster.addresses(1)["old"]
        file = write_model_experiment(task, 8)
        with experiment_process(file, tmp_path / "out", "--scheduler", cluster.file) as process:
            assert process.wait() == 2
        assert f"worker {address}: it has pairlab 0.0.1" in capfd.readouterr().err
        assert not server.requests
        assert worker.poll() is None
