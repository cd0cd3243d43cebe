"""`study check` finds what would spoil a study, and keeps nothing."""

import json

import pytest

from pairlab.errors import InputError
from pairlab.record.view import view
from pairlab.study.check import _check_reach, check_study, obstacles_to_partners, power_of
from pairlab.study.design import choose_sandboxes, load_design
from pairlab.study.rehearsal import leaks_in_view
from pairlab.tasks.find import find_task
from tests.support.machine import require_sandbox
from tests.support.sessions import pairlab, run
from tests.support.studies import WITH_EACH_OTHER, files_under, write_study


@pytest.mark.slow
def test_the_example_passes_with_no_key_and_leaves_no_data(tmp_path, home):
    path = tmp_path / "study.toml"
    assert json.loads(pairlab("study", "new", path, "--json").stdout) == {"file": str(path)}
    done = pairlab("study", "check", path, "--json")
    found = json.loads(done.stdout)
    assert done.returncode == 0 and found["ok"], found
    assert {one["name"] for one in found["checks"]} == {"tasks", "leaks", "rehearsal", "schedule", "power"}
    assert found["power"]["effect"] == pytest.approx(1.156, abs=0.001)
    assert {file.relative_to(home).parts[:2] for file in files_under(home)} <= {("cache", "references")}
    assert not list(home.glob("sessions/*"))


@pytest.mark.slow
async def test_a_broken_reference_a_leaked_spec_and_a_missing_editor_are_defects(tmp_path):
    path = write_study(tmp_path, sandbox=require_sandbox("bubblewrap"), top='editor = "no-such-editor -w"')
    (tmp_path / "red/repo/NOTES.md").write_text((tmp_path / "red/feature2/feature.md").read_text())
    patch = tmp_path / "blue/feature3/feature.patch"
    patch.write_text(patch.read_text().replace("return 3", "return 4"))
    design = load_design(path)
    found = await check_study(design, await choose_sandboxes(design, None, None), print)
    defects = {one.name: one.detail for one in found if one.status == "defect"}
    assert defects["tasks"].startswith("blue, feature 3")
    assert defects["leaks"] == "red: /workspace/repo/NOTES.md in the sandbox holds feature 2's spec"
    assert "has no no-such-editor" in defects["editor"]


async def test_the_leak_test_passes_a_seats_view_and_fails_the_observers(task, tests_always_pass):
    saved = await run(task, "bot:silent", "bot:careful", hide=("partner", "verdict"))
    about = ("A", saved.state.origin.settings, find_task(str(task)))
    assert leaks_in_view(list(view(saved.events, "A")), *about) == []
    told = " ".join(leaks_in_view(saved.events, *about))
    assert all(words in told for words in ("feature 2's spec", "a result", "who its partner is"))
    assert "feature 1's spec" not in told


@pytest.mark.slow
async def test_a_partner_that_could_not_be_seated_is_found_without_starting_it(tmp_path, home, monkeypatch):
    condition = '[[conditions]]\nname = "ai"\npartner = "ours"\n'
    agent = '[seats.ours]\ncommand = "cat"\nvariables = ["OUR_KEY"]'
    design = load_design(write_study(tmp_path, condition, agent))
    tasks = await choose_sandboxes(design, None, None)
    (obstacle,) = await obstacles_to_partners(design, tasks)
    assert "OUR_KEY" in obstacle.problem
    monkeypatch.setenv("OUR_KEY", "0123456789")
    assert await obstacles_to_partners(design, tasks) == [] and not files_under(home)


def test_a_remote_study_is_warned_of_the_network_and_of_an_agents_keys(tmp_path):
    online = '[[conditions]]\nname = "online"\nsolo = true\nnetwork = true\n'
    agent = '[[conditions]]\nname = "ai"\npartner = "acp:claude-code"\n'
    assert not list(_check_reach(load_design(write_study(tmp_path, online, agent))))
    network, keys = _check_reach(load_design(write_study(tmp_path, online, agent, top="remote = true")))
    assert network.detail.startswith("online has the network") and keys.detail.startswith("ai: ")


def test_a_pool_is_no_partner_in_a_balanced_study(tmp_path):
    with pytest.raises(InputError, match="give each of its candidates a condition"):
        load_design(write_study(tmp_path, '[[conditions]]\nname = "any"\npartner = "Pool:crew"\n'))


def test_people_who_work_together_count_as_one(tmp_path):
    alone = '[[conditions]]\nname = "alone"\nsolo = true\n'
    assert power_of(load_design(write_study(tmp_path, WITH_EACH_OTHER, alone, participants=20))).units == 10
