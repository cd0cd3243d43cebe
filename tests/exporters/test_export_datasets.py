"""Exports for supervised and preference training."""

import asyncio
import json
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from pairlab.exporters.datasets import DatasetOptions, export_dataset
from pairlab.exporters.datasets.rows import split_of
from pairlab.launch.fork import ForkOptions, create_fork
from pairlab.record import events as ev
from pairlab.record.consent import write_consent
from pairlab.record.log import STORE_NAME, write_log
from pairlab.record.settings import Trial
from pairlab.session import commands as cmd
from pairlab.training import TeamEnv
from tests.support.exports import other_python
from tests.support.sessions import WAIT, Saved, bash, finish, pairlab, run, running, script, tell, until
from tests.support.tiny_task import solve, write_tiny_task
from tests.support.training import Played, native, reply

LOOK = {"tool": "view", "path": "shapes.py"}
KEY = "sk-0123456789abcdef"


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    """A team that failed, and a fork in which seat A, held by another, does better."""
    folder = tmp_path_factory.mktemp("family")
    task = write_tiny_task(folder / "tiny")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PAIRLAB_HOME", str(folder / "home"))
        first, second = (TeamEnv(task, name=name, tool_calls="native", sandbox="none") for name in "xy")
        opening = native(tell("I take one(). \ud83d"), bash(f"echo {KEY}; pwd"))
        parent = Played(first, form=native, A=[opening, solve(1, 0)], B=[LOOK, solve(2)])
        start = {"session": parent.folder, "at": min(step.seq for step in parent.of(ev.Stepped)[2:]) - 1}
        fork = Played(second, start, form=native, A=[solve(1)], B=[solve(2)])
    return SimpleNamespace(task=task, parent=parent, fork=fork)


@pytest.fixture
def export(tmp_path):
    def export(name, *sessions, **choices):
        folders = [session.folder for session in sessions]
        written = export_dataset(folders, name, tmp_path / name, DatasetOptions(**choices), force=True)
        return [json.loads(line) for path in written.files for line in path.open()], written

    return export


def said(messages):
    """The tools that the assistant calls."""
    replies = [message for message in messages if message["role"] == "assistant"]
    return [call["function"]["name"] for message in replies for call in message["tool_calls"]]


@pytest.mark.slow
def test_a_row_is_one_seats_view_and_holds_no_secret(family, export, monkeypatch):
    monkeypatch.setenv("SOME_PASSWORD", KEY)
    (first, second), _ = export("sft", family.parent, failed=True)
    assert said(first["messages"]) == ["send_message", "bash", "edit", "submit"]
    assert said(second["messages"]) == ["view", "edit", "submit"]
    sent = family.parent.seen["B"][-1]
    assert [(one["role"], one["content"]) for one in second["messages"][:-1]] == [
        (one["role"], one["content"] or "") for one in sent["messages"]
    ]
    assert second["tools"] == sent["tools"] and first["group_id"] == second["group_id"]
    labels = [(row["agent_id"], row["model"], row["outcome"], row["team_reward"]) for row in (first, second)]
    assert labels == [("A", "trainer:x", "tests_failed", 0), ("B", "trainer:x", "tests_failed", 0)]
    assert (first["own_reward"], second["own_reward"]) == (0, 1)
    text = json.dumps(first)
    assert text.count("SECRET") == text.count("SECRET-SPEC-1") == 1
    assert KEY not in text and "workspaces" not in text and "\\ud83d" not in text


def test_a_failed_team_is_left_out_unless_asked_for(family, export):
    rows, written = export("sft", family.parent, family.fork, family.fork)
    assert [row["episode_id"] for row in rows] == [family.fork.state.origin.id] * 2
    assert written.left_out == {family.parent.state.origin.id: "the team failed (--include-failed keeps it)"}


def test_a_predecessors_turns_are_never_the_assistants(family, export):
    (row, _), _ = export("sft", family.fork)
    assert said(row["messages"]) == ["edit", "submit"] and row["model"] == "trainer:y"
    assert "I take one()" in row["messages"][1]["content"] and row["first_new"] == 2


def test_across_compaction_each_reply_is_new_once_after_exactly_what_was_sent(
    task, export, tests_always_pass
):
    turns = [f"Turn {number}. {'word ' * 400}\n{reply(LOOK)}" for number in range(7)]
    played = Played(TeamEnv(task, "trainer", context_size=4000, sandbox="none"), A=turns)
    rows, _ = export("sft", played)
    learnt = [
        (row["messages"][:position], message["content"])
        for row in rows
        for position, message in enumerate(row["messages"])
        if message["role"] == "assistant" and position >= row["first_new"]
    ]
    assert len(rows) == rows[0]["parts"] > 1
    assert [prompt for prompt, _ in learnt] == [seen["messages"] for seen in played.seen["A"]]
    assert [text for _, text in learnt[:-1]] == turns


@pytest.mark.slow
def test_a_fork_by_the_same_holder_stays_one_conversation(task, export, tests_always_pass):
    env = TeamEnv(task, "trainer", tool_calls="native", sandbox="none")
    parent = Played(env, form=native, A=[LOOK, LOOK])
    start = {"session": parent.folder, "at": parent.of(ev.Result)[0].seq}
    (row,), _ = export("sft", Played(env, start, form=native, A=[solve(1)]))
    assert said(row["messages"]) == ["view", "edit", "submit"]


def test_scripts_leave_only_when_asked_for_and_are_labelled(task, export, tests_always_pass, tmp_path):
    saved = asyncio.run(run(task, [solve(1), tell("Mine is done.")], [WAIT, solve(2)]))
    rows, written = export("sft", saved)
    assert not rows and not (tmp_path / "sft").exists() and list(written.dropped.values()) == [2]
    (_, row), _ = export("sft", saved, scripted=True)
    assert row["is_scripted"] and row["partner_is_scripted"] and said(row["messages"]) == ["wait", "edit"]
    assert json.dumps(row).count("Mine is done.") == 1 and "SECRET-SPEC-2" in row["messages"][1]["content"]


def test_a_session_with_no_reward_gives_no_row(family, export, tmp_path):
    shutil.copytree(family.fork.folder / STORE_NAME, tmp_path / "cut" / STORE_NAME)
    write_log(tmp_path / "cut", family.fork.events[:-1])
    rows, written = export("sft", Saved(tmp_path / "cut"), failed=True)
    assert not rows and list(written.left_out.values()) == ["it is unfinished, so it has no reward"]


def test_the_split_depends_on_the_tasks_name_alone():
    held_out = {
        percent: {n for n in range(1000) if split_of(f"t{n}", percent) == "test"} for percent in (20, 50)
    }
    assert 150 < len(held_out[20]) < 250 and held_out[20] < held_out[50]
    assert [split_of(name, 50) for name in ("ledger", "tiny", "a", "b")] == [
        "train",
        "train",
        "train",
        "test",
    ]


def test_a_pair_is_one_turn_each_after_an_identical_prompt(family, export):
    for order in ((family.parent, family.fork), (family.fork, family.parent)):
        (pair,), written = export("preferences", *order)
        (chosen,), (rejected,) = pair["chosen"], pair["rejected"]
        assert chosen["tool_calls"][0]["function"]["arguments"]["new"] == solve(1)["new"]
        assert rejected["tool_calls"][0]["function"]["arguments"]["new"] == solve(1, 0)["new"]
        assert said(pair["prompt"]) == ["send_message", "bash"]
        assert (pair["chosen_team_reward"], pair["rejected_team_reward"]) == (1, 0)
        assert written.dropped == {"the replies never differed": 1}


@pytest.mark.slow
def test_pairs_that_would_mislead_are_dropped_and_counted(task, export):
    env = TeamEnv(task, sandbox="none")
    parent = Played(env, A=[solve(1)], B=[solve(2, 0)])
    start = {"session": parent.folder, "at": parent.of(ev.Stepped)[0].seq - 1}

    def dropped(fork):
        rows, written = export("preferences", parent, fork)
        return len(rows), written.dropped

    assert dropped(Played(env, start, A=[LOOK])) == (0, {"both teams had the same reward": 2})
    told = TeamEnv(task, instructions="Be right.", sandbox="none")
    differing = {"the prompts differed before the replies did": 2}
    assert dropped(Played(told, start, A=[solve(1)], B=[solve(2)])) == (0, differing)
    helped = Played(TeamEnv(task, ["trainer", "bot:silent"], sandbox="none"), start, A=[LOOK, solve(1)])
    assert dropped(helped)[1]["it was the partner that the fork replaced"] == 1
    assert "no fork" in export("preferences", parent)[1].left_out[parent.state.origin.id]


async def with_a_person(task, **options):
    async with running(task, "human", [WAIT, solve(2)], **options) as (hosted, saved):
        person = hosted.connect("A")
        await until(hosted, lambda state: state.seats["A"].status == "reading")
        await person.send(cmd.Ready())
        await until(hosted, lambda state: state.seats["A"].status == "working")
        await person.send(cmd.SendMessage(text="PRIVATE-WORDS"))
        await person.send(cmd.SaveFile(path="mine.py", content="eCA9IDEK", replaces=None))
        await person.send(cmd.Submit())
        await hosted.finished()
    return saved


@pytest.mark.slow
async def test_a_persons_words_leave_only_with_consent(task, export, tests_always_pass):
    saved = await with_a_person(task)
    plan = ForkOptions(session=saved.folder, at=saved.of(ev.Sent)[0].seq, seats=[script(task, LOOK)])
    fork = await finish(await create_fork(plan, print))
    for session in (saved, fork):
        rows, written = export("sft", session, scripted=True)
        assert not rows and "--consented" in written.left_out[session.state.origin.id]
        assert "PRIVATE-WORDS" in json.dumps(export("sft", session, scripted=True, consented=True)[0])
    write_consent(saved.folder, {"A": True})
    (row,), _ = export("sft", saved)
    assert row["is_human"] and said(row["messages"]) == ["send_message", "write", "submit"]
    assert '"content": "x = 1\\n"' in json.dumps(row) and export("sft", fork, scripted=True)[0]
    write_consent(saved.folder, {"A": False})
    for session in (saved, fork):
        rows, written = export("sft", session, scripted=True, consented=True)
        assert not rows and list(written.left_out.values()) == ["the person in seat A refused publication"]
    later = await finish(await create_fork(plan, print))
    shutil.rmtree(saved.folder)
    assert not export("sft", later, scripted=True, consented=True)[0]


@pytest.mark.slow
async def test_nobody_can_affirm_consent_for_a_participant(task, export, tests_always_pass):
    saved = await with_a_person(task, trial=Trial(experiment="s", condition="c", participants={"A": "P1"}))
    assert not export("sft", saved, consented=True)[0]
    write_consent(saved.folder, {"A": True})
    assert export("sft", saved)[0]


@pytest.mark.slow
def test_the_command_says_what_it_wrote_and_dropped(family, tmp_path):
    both = ["export", family.parent.folder, family.fork.folder, "--out", tmp_path / "out", "--format"]
    done = pairlab(*both, "preferences", "--test-percent", 100, "--json")
    assert json.loads(done.stdout)["files"] == [
        {"split": "test", "path": f"{tmp_path}/out/test.jsonl", "rows": 1}
    ]
    assert "Dropped 1 pair: the replies never differed." in done.stderr
    assert "--force" in pairlab(*both, "sft").stderr
    assert "Wrote 2 rows" in pairlab(*both, "SFT", "--test-percent", 0, "--force").stdout
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["train.jsonl"]
    refused = pairlab(*both, "html", "--consented")
    assert refused.returncode == 2 and "only for sft and preferences" in refused.stderr


@pytest.mark.slow
def test_trls_own_helpers_accept_both_exports(family, task, export, tmp_path, tests_always_pass, monkeypatch):
    python = other_python("PAIRLAB_TEST_TRL_PYTHON", "trl, transformers and datasets")
    monkeypatch.setenv("HF_DATASETS_CACHE", str(tmp_path / "cache"))
    broken = {"tool_calls": [{"function": {"name": "view", "arguments": {"path": 7, "line": "x"}}}]}
    others = [
        Played(TeamEnv(task, "trainer", sandbox="none"), A=[LOOK, ""]),
        Played(TeamEnv(task, "trainer", tool_calls="native", sandbox="none"), form=native, A=[broken, LOOK]),
    ]
    exports = [
        export("sft", *others, family.parent, family.fork, failed=True)[0],
        export("preferences", family.parent, family.fork)[0],
    ]
    program = Path(__file__).parents[1] / "support" / "trl_check.py"
    done = subprocess.run(
        [python, "-I", program, tmp_path / "sft", tmp_path / "preferences"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    checks = json.loads(done.stdout)
    for rows, checked in zip(exports, checks, strict=True):
        for row, check in zip(rows, checked, strict=True):
            assert check["conversational"]
            assert check["turns"] == {key: row[key] for key in check["turns"]}
            assert all("SECRET-SPEC" in texts.get("text", texts.get("prompt")) for texts in check["texts"])
    pair = checks[1][0]["texts"][1]
    assert "return 1" in pair["chosen"] and "return 0" in pair["rejected"]
