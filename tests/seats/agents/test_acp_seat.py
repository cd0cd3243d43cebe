import asyncio
import json
import socket

import pytest

from pairlab.launch.fork import ForkOptions, create_fork
from pairlab.launch.resume import check_resumable
from pairlab.launch.trust import Untrusted
from pairlab.record import events as ev
from pairlab.record.updates import Delta
from pairlab.session.commands import Pause, Stop, Unpause
from tests.support.agents import SUBMIT, agent, builds, tools_used, words
from tests.support.machine import containers_of, eventually, processes_with
from tests.support.sessions import WAIT, bash, create, finish, pairlab, run, running, tell, until
from tests.support.tiny_task import solve, write_files

KEY = "sk-SECRET-0123456789"
LISTEN = ["use", "wait", {}]
STEERS = {"_meta": {"steering": {"supported": True}}}
NEWS = "Message from B:\nHi."
quick = pytest.mark.usefixtures("tests_always_pass")


def is_running(command):
    def holds(state):
        activity = state.activity(state.seats["A"].running or 0)
        return activity and activity.event.args.get("command") == command

    return holds


async def run_with_news(task, first, *turns, before=(), **options):
    """B writes to an agent that can be steered, while that runs a command between `before` and `first`."""
    began, sent = task.parent / "began", task.parent / "sent"
    slow = ["run", f"touch {began}; until test -e {sent}; do sleep 0.02; done"]
    partner = [bash(f"until test -e {began}; do sleep 0.02; done"), tell("Hi."), bash(f"touch {sent}"), WAIT]
    seat = agent(task, [*before, slow, *first], *turns, offers=STEERS, reply_timeout=20)
    return await run(task, seat, partner, **options)


@pytest.mark.slow
async def test_an_agent_edits_chats_and_submits_in_a_sandbox_with_no_network(task, isolated, home):
    first = [["think", "Start "], ["think", "with one()."], builds(1), ["connect"], ["list_tools"]]
    second = [["connect"], ["use", "send_message", {"text": "I take one()."}], LISTEN, ["repeat"], SUBMIT]
    partner = [WAIT, solve(2), tell("I take two().")]
    saved = await run(task, agent(task, first, second), partner, sandbox=isolated)

    assert saved.summary["outcome"] == "pass"
    seat = saved.summary["seats"]["A"]
    assert (seat["kind"], seat["end"], seat["steps"], seat["cost"]) == ("acp", "submitted", 2, None)
    assert tools_used(saved) == ["edit", "send_message", "wait", "submit"]
    assert saved.of(ev.Stepped, "A")[0].reasoning == "Start with one()."
    edit = saved.state.activity(saved.of(ev.Acted, "A")[0].seq)
    assert (edit.event.args["path"], edit.snapshot.changes[0].path) == ("shapes.py", "shapes.py")
    assert words(saved)[0] == "send_message wait submit"
    told = "\n".join([*saved.outputs("A"), *(prompt.text for prompt in saved.of(ev.Prompted, "A"))])
    assert told.count("Message from B:\nI take two().") == 1
    assert "you have not submitted" in told
    assert "SECRET-SPEC-1" in told
    assert "SECRET-SPEC-2" not in told
    assert not processes_with(str(task.parent))
    assert not (isolated == "docker" and containers_of(home))


@pytest.mark.slow
@quick
async def test_the_network_variables_and_folders_go_to_the_agent_alone(task, isolated, tmp_path, monkeypatch):
    monkeypatch.setenv("AGENT_KEY", KEY)
    monkeypatch.setenv("OTHER_KEY", "not-for-anyone")
    (folder := tmp_path / "program").mkdir()
    (folder / "notes").write_text("its own")
    look = f"""echo "$AGENT_KEY,$OTHER_KEY,$MODE"; cat {folder}/notes"""
    look += f"; touch {folder}/new; cat {task}/task.toml"
    with socket.create_server(("127.0.0.1", 0)) as server:
        # Docker's network is a bridge, from which the host's loopback cannot be reached.
        reach = f"python3 -c 'import socket; socket.create_connection({json.dumps(server.getsockname())})'"
        reach = "test -e /sys/class/net/eth0" if isolated == "docker" else reach
        options = {
            "network": True,
            "variables": ["AGENT_KEY"],
            "env": {"MODE": "x"},
            "folders": [str(folder)],
        }
        moves = [["run", look], ["run", reach], SUBMIT]
        saved = await run(task, agent(task, moves, **options), agent(task, moves), sandbox=isolated)
    mine, theirs = saved.of(ev.Result, "A"), saved.of(ev.Result, "B")
    assert mine[0].output.startswith("[$AGENT_KEY],,x\nits own")
    assert "Read-only file system" in mine[0].output
    assert "format = 1" not in mine[0].output
    assert theirs[0].output.startswith(",,\n")
    assert "its own" not in theirs[0].output
    assert (mine[1].ok, theirs[1].ok) == (True, False)


@quick
async def test_a_variable_is_masked_in_events_streams_and_chat_and_a_file_with_it_is_left_out(
    task, monkeypatch
):
    monkeypatch.setenv("AGENT_PAT", KEY)
    moves = [
        ["spell", "AGENT_PAT"],
        ["run", "printf '%4990s' ''; echo $AGENT_PAT; seq 5000; echo $AGENT_PAT >leak.txt"],
        ["use", "send_message", {"text": "Use $AGENT_PAT"}],
        ["write", "stderr", "bad key $AGENT_PAT"],
        ["exit", 1],
    ]
    async with running(task, agent(task, moves, variables=["AGENT_PAT"]), [WAIT]) as (hosted, saved):
        deltas = [update.text async for update in hosted.runner.follow() if isinstance(update, Delta)]
    assert "".join(deltas) == "It is [$AGENT_PAT]."
    assert KEY[:8] not in "".join(map(ev.to_json, saved.events))
    assert saved.outputs("B")[0] == "Message from A:\nUse [$AGENT_PAT]"
    assert "bad key [$AGENT_PAT]" in saved.state.verdict.reason
    assert saved.summary["left_out"] == [{"seat": "A", "path": "leak.txt", "why": "it holds an API key"}]
    assert not saved.holds(KEY)


@pytest.mark.parametrize(
    ("when", "move", "reason"),
    [
        ("turn", ["exit", 3], "exited with code 3"),
        ("turn", ["write", "stdout", "Welcome!"], "wrote something other than ACP to stdout: 'Welcome!'"),
        ("start", ["need_login"], "asks to log in"),
        pytest.param("turn", ["hang"], "was silent for 3 seconds", marks=pytest.mark.slow),
        pytest.param("start", ["exit", 0], "exited with code 0", marks=pytest.mark.slow),
        pytest.param("turn", ["refuse", "no credit"], "an error (no credit)", marks=pytest.mark.slow),
        pytest.param("turn", ["respond", {"stopReason": 1}], "not ACP (stopReason", marks=pytest.mark.slow),
    ],
)
async def test_a_broken_agent_ends_its_seat_with_the_reason_and_its_stderr(task, when, move, reason):
    moves = [["write", "stderr", "last words"], move]
    stray = ["run", f"python3 -c 'import time; time.sleep(999)' {task.parent} >/dev/null 2>&1 &"]
    patience = 3 if move == ["hang"] else 60
    seat = agent(task, [stray, builds(1), *moves], start=moves * (when == "start"), reply_timeout=patience)
    saved = await run(task, seat, [WAIT])
    verdict, seats = saved.state.verdict, saved.state.seats
    assert (verdict.outcome, seats["A"].end, seats["B"].end) == ("error", "failed", "submitted")
    assert reason in verdict.reason
    assert verdict.reason.endswith("last words")
    assert seats["A"].cost is None
    assert (seats["A"].tree != saved.state.base) == (when == "turn")
    assert not processes_with(str(task.parent))


@pytest.mark.slow
@quick
async def test_a_command_that_the_agent_hands_to_pairlab_runs_in_its_sandbox_without_its_keys(
    task, isolated, monkeypatch
):
    monkeypatch.setenv("AGENT_KEY", KEY)
    options = {
        "env": [{"name": "WORD", "value": "a b"}],
        "cwd": "/workspace/repo/tests",
        "outputByteLimit": 20,
    }
    moves = [["delegate", 'seq 99; echo "<$AGENT_KEY>$WORD"; touch ../new; exit 3', options], ["repeat"]]
    moves += [["delegate", "sleep 999", {}], SUBMIT]
    saved = await run(task, agent(task, moves, variables=["AGENT_KEY"]), sandbox=isolated, command_timeout=3)
    first, second, _ = saved.of(ev.Result, "A")
    assert (first.output[-9:], first.exit_code, second.timed_out) == ("99\n<>a b\n", 3, True)
    assert json.loads(words(saved)[0]) == {
        "output": first.output,
        "truncated": True,
        "exitStatus": {"exitCode": 3},
    }
    assert saved.state.activity(first.action).snapshot.changes[0].path == "new"


@quick
async def test_an_agent_that_only_idles_is_stopped_and_judged(task):
    saved = await run(task, agent(task, [builds(1)], *[[["say", "All done!"]]] * 9))
    seat = saved.state.seats["A"]
    assert (seat.end, seat.steps, seat.malformed, saved.state.verdict.outcome) == ("step_limit", 4, 3, "pass")


@pytest.mark.slow
@quick
async def test_a_turn_that_never_ends_is_cut(task, monkeypatch):
    monkeypatch.setattr("pairlab.seats.agents.recorder.MOST_CALLS_IN_A_STEP", 2)
    saved = await run(task, agent(task, [*[["run", "true"]] * 3, ["hang"]]))
    assert (saved.state.seats["A"].end, len(saved.of(ev.Result))) == ("step_limit", 3)


@pytest.mark.slow
@quick
async def test_an_export_holds_the_agents_thoughts_and_calls(task, tmp_path):
    saved = await run(task, agent(task, [["think", "Only one()."], builds(1), ["run", "echo done"], SUBMIT]))
    assert pairlab("export", saved.folder, "--format", "atif", "--out", tmp_path / "out").returncode == 0
    [file] = (tmp_path / "out").rglob("*.json")
    steps = [step for step in json.loads(file.read_text())["steps"] if step.get("tool_calls")]
    assert [step["tool_calls"][0]["function_name"] for step in steps] == ["edit", "bash", "submit"]
    assert steps[0]["reasoning_content"] == "Only one()."


@quick
async def test_cost_and_tokens_are_as_reported_and_the_cost_limit_cuts_a_turn(task):
    usage = {"usage": {"totalTokens": 30, "inputTokens": 20, "outputTokens": 10}}
    first = [builds(1), ["spend", 0.25], ["respond", usage]]
    saved = await run(task, agent(task, first, [["spend", 1.5], ["run", "true"], ["hang"]]), max_cost=1)
    seat = saved.state.seats["A"]
    assert (seat.end, seat.cost, seat.input_tokens, seat.output_tokens) == ("cost_limit", 1.5, 20, 10)


@pytest.mark.slow
@quick
@pytest.mark.parametrize("turns", [[[["spend", 0], SUBMIT]], [[["spend", 0.5]], [SUBMIT]]])
async def test_a_cost_of_nothing_or_an_old_one_is_unknown(task, turns):
    assert (await run(task, agent(task, *turns))).summary["seats"]["A"]["cost"] is None


@quick
async def test_a_message_calls_a_submitted_agent_back(task):
    async with running(task, agent(task, [SUBMIT], [["repeat"]]), [WAIT, tell("One more thing.")]) as (
        hosted,
        saved,
    ):
        await hosted.finished()
    assert words(saved)[-1].startswith("Message from B:\nOne more thing.")
    assert (saved.state.seats["A"].end, saved.state.seats["A"].steps) == ("submitted", 2)


@pytest.mark.slow
@quick
async def test_any_tool_result_carries_the_news_and_a_final_submission_ends_the_tools(task):
    slow = ["run", f"until test -e {task.parent}/sent; do sleep 0.05; done"]
    hello = ["use", "send_message", {"text": "Hello."}]
    moves = [slow, hello, ["repeat"], SUBMIT, hello, ["repeat"]]
    partner = [tell("Hi."), bash(f"touch {task.parent}/sent"), WAIT]
    saved = await run(task, agent(task, moves), partner, rules="cooperbench-union")
    assert "Message from B:\nHi." in words(saved)[0]
    assert "submitting is final" in words(saved)[1]
    assert saved.state.messages == 2


@pytest.mark.slow
@quick
async def test_a_wait_that_the_agent_gives_up_on_is_closed(task):
    seats = agent(task, [["abandon", "wait"], ["run", "sleep 999"]]), [bash("sleep 999")]
    async with running(task, *seats) as (hosted, saved):
        await until(hosted, lambda state: state.seats["A"].status in ("waiting", "ended"))
        (hosted.runner._seats["A"].context.sandbox.workspace / "give-up").touch()
        await until(hosted, lambda _: any("did not wait" in output for output in saved.outputs("A")))
        assert hosted.state.seats["A"].status == "working"
        await hosted.runner.obey(None, Stop())
        await hosted.finished()
    assert saved.state.seats["A"].end == "stopped"
    assert len(saved.of(ev.Result, "A")) == len(saved.of(ev.Acted, "A"))
    assert not processes_with(str(task.parent))


@pytest.mark.slow
@quick
async def test_a_pause_holds_up_the_next_call_that_asks_permission(task):
    gate = f"until test -e {task.parent}/go; do sleep 0.05; done"
    async with running(task, agent(task, [["run", gate], builds(1), SUBMIT])) as (hosted, saved):
        await until(hosted, is_running(gate))
        await asyncio.to_thread(eventually, lambda: processes_with(gate))
        await hosted.runner.obey(None, Pause())
        (task.parent / "go").touch()
        await until(hosted, lambda state: not state.seats["A"].running)
        await asyncio.sleep(0.2)
        await hosted.runner.obey(None, Unpause())
        await hosted.finished()
    assert saved.of(ev.Snapshot)[0].seq > saved.of(ev.Unpaused)[0].seq


@pytest.mark.slow
@quick
async def test_protocol_tools_are_offered_and_a_lock_undoes_the_agents_own_edit(task):
    moves = [["list_tools"], builds(1), ["use", "wait", {"seconds": 0}], ["repeat"]]
    saved = await run(task, agent(task, moves), [WAIT], protocol=("plan-first",), max_steps=1)
    offered = [tool["function"]["name"] for guide in saved.state.terms.guides for tool in guide.tools]
    assert offered
    assert set(offered) <= set(words(saved)[0].split())
    assert "Your changes to files were undone" in words(saved)[1]
    assert saved.state.seats["A"].tree == saved.state.base


@pytest.mark.slow
@quick
async def test_resuming_and_forking_start_it_afresh_with_the_handover(task):
    stall = f"test -e {task.parent}/again || sleep 999"
    moves = [["repeat"], builds(1), ["use", "send_message", {"text": "Mine."}], ["run", stall], SUBMIT]
    async with running(task, agent(task, moves), [WAIT]) as (hosted, saved):
        await until(hosted, is_running(stall))
    assert not processes_with(str(task.parent))
    (task.parent / "again").touch()
    # Just after an action began, as a kill would leave it.
    fork = await create_fork(ForkOptions(session=saved.folder, at=saved.of(ev.Acted, "A")[-1].seq), print)
    for folder in (saved.folder, fork):
        again = await finish(folder)
        assert "These files have been changed: shapes.py" in words(again)[-1]
        assert "You wrote to B:\nMine." in words(again)[-1]
        assert (again.state.seats["A"].end, again.state.seats["A"].steps) == ("submitted", 2)
        assert len(again.of(ev.Result, "A")) == len(again.of(ev.Acted, "A"))


@pytest.mark.slow
@quick
async def test_an_agent_takes_over_in_a_fork_with_limits_and_logs_in_by_key(task, monkeypatch):
    monkeypatch.setenv("AGENT_KEY", KEY)
    parent = await run(task, [solve(1)])
    seat = agent(task, [["repeat"], SUBMIT], start=[["need_login"]], variables=["AGENT_KEY"])
    plan = ForkOptions(session=parent.folder, at=parent.of(ev.Result)[0].seq, seats=[seat])
    saved = await finish(await create_fork(plan, print))
    assert "These files have been changed: shapes.py" in words(saved)[-1]
    assert (saved.state.seats["A"].end, saved.state.seats["A"].allowance.max_steps) == ("submitted", 100)


async def test_a_session_from_elsewhere_gets_nothing_unasked(task, tmp_path, monkeypatch):
    monkeypatch.setenv("AGENT_KEY", KEY)
    options = {"network": True, "variables": ["AGENT_KEY"], "env": {"MODE": "x"}, "folders": ["/usr/share"]}
    folder = await create(task, agent(task, **options))
    monkeypatch.setenv("PAIRLAB_HOME", str(tmp_path / "elsewhere"))
    for go_on in (check_resumable(folder), create_fork(ForkOptions(session=folder, at=1), print)):
        with pytest.raises(Untrusted) as refusal:
            await go_on
        for risk in ("command 'MODE=x python3 ", "have the network", "your $AGENT_KEY", "read /usr/share"):
            assert risk in str(refusal.value)
    await check_resumable(folder, trust=True)


@quick
async def test_an_agent_hears_what_will_not_count_even_as_it_submits(task):
    write_files(task, {"repo/.gitignore": "lib/\n"})
    moves = [["run", "mkdir lib; touch lib/lost.py tests/test_mine.py"], SUBMIT]
    saved = await run(task, agent(task, moves))
    told = saved.of(ev.Prompted, "A")[-1].text
    assert "[Left out of your work: lib/lost.py" in told
    assert "changes to tests and their tools: tests/test_mine.py.]" in told


@quick
async def test_news_steers_an_agent_once_its_last_running_call_has_ended(task):
    moves = [["run", "true"], ["end_call", {}], ["take_steer", "injected"], ["repeat"]]
    moves += [["use", "wait", {"seconds": 0}], ["repeat"], SUBMIT]
    saved = await run_with_news(task, moves, before=[["begin_call", "make"]])
    assert [NEWS in text for text in words(saved)] == [True, False]
    assert saved.of(ev.Read, "A")[0].seq > saved.of(ev.Result, "A")[2].seq
    assert (saved.state.seats["A"].end, saved.state.seats["A"].steps) == ("submitted", 1)


@quick
@pytest.mark.parametrize(
    "turns",
    [
        [[["take_steer", "promptRequired", True]], [["repeat"], SUBMIT]],
        [[["take_steer", "failed"], ["use", "wait", {"seconds": 0}], ["repeat"], SUBMIT]],
        [[["take_steer", None], ["run", "true"], ["take_steer", "injected"], ["repeat"], SUBMIT]],
    ],
)
@pytest.mark.slow
async def test_news_that_a_steer_did_not_deliver_is_told_once_at_the_next_chance(task, turns):
    saved = await run_with_news(task, *turns)
    assert "".join(words(saved)).count(NEWS) == 1
    assert "".join(prompt.text for prompt in saved.of(ev.Prompted, "A")).count(NEWS) == 1
    assert (saved.state.seats["A"].end, saved.state.seats["A"].steps) == ("submitted", len(turns))


@quick
async def test_a_turn_that_a_late_steer_starts_is_cancelled_and_its_news_is_not_repeated(task):
    saved = await run_with_news(task, [["take_steer", "startedNewTurn", True]], [["repeat"], SUBMIT])
    said = "".join(words(saved))
    assert "Got session/cancel." in said
    assert "Deal with the news above" in said
    assert NEWS not in said


@quick
async def test_no_steer_follows_a_submission_so_that_the_message_calls_the_agent_back(task):
    saved = await run_with_news(task, [["run", "true"]], [["repeat"]], before=[SUBMIT])
    assert words(saved)[-1].startswith(NEWS)
    assert saved.state.seats["A"].steps == 2


@quick
async def test_a_failed_steer_starts_no_turn_after_a_final_submission(task):
    saved = await run_with_news(task, [["take_steer", "failed"], SUBMIT], rules="cooperbench-union")
    assert (saved.state.seats["A"].end, saved.state.seats["A"].steps) == ("submitted", 1)
    assert any("before it took in its latest news" in notice.text for notice in saved.of(ev.Notice, "A"))


@quick
async def test_a_protocol_steers_an_agent_whose_edit_it_undid(task):
    seat = agent(task, [builds(1), ["take_steer", "injected"], ["repeat"]], offers=STEERS, reply_timeout=20)
    saved = await run(task, seat, [WAIT], protocol=("plan-first",), max_steps=1)
    assert "Your changes to files were undone" in words(saved)[0]


def on_model(name):
    option = {"id": "m", "name": "M", "type": "select", "category": "model", "options": []}
    return {"configOptions": [option | {"currentValue": name}]}


@quick
@pytest.mark.parametrize(
    ("offers", "moves"),
    [
        (on_model("opus"), []),
        ({"models": {"currentModelId": "opus", "availableModels": []}}, []),
        (on_model("haiku"), [["report", "config_option_update", on_model("opus")]]),
    ],
)
async def test_the_model_is_recorded_as_the_session_reports_it(task, offers, moves):
    saved = await run(task, agent(task, [*moves, SUBMIT], offers=offers))
    assert saved.summary["seats"]["A"]["agent"] == {"program": "scripted", "version": "1", "model": "opus"}


@quick
@pytest.mark.parametrize("reported_input", [20, 1000])
async def test_cached_tokens_count_once_whether_or_not_the_agent_has_them_in_its_input(task, reported_input):
    usage = {"totalTokens": 1010, "inputTokens": reported_input, "outputTokens": 10}
    usage |= {"cachedReadTokens": 900, "cachedWriteTokens": 80}
    saved = await run(task, agent(task, [["respond", {"usage": usage}], SUBMIT]))
    counted = saved.of(ev.Stepped, "A")[-1].usage
    assert (counted.input_tokens, counted.cached_tokens, counted.output_tokens) == (1000, 900, 10)


@quick
async def test_a_result_in_the_form_of_codex_shows_as_output_and_an_exit_code(task):
    raw = {"formatted_output": 'one\n"two"\n', "exit_code": 3}
    its_own = {"type": "terminal", "terminalId": "call1"}
    ending = ["end_call", {"status": "failed", "rawOutput": raw, "content": [its_own]}]
    result = (await run(task, agent(task, [["begin_call", "make"], ending, SUBMIT]))).of(ev.Result, "A")[0]
    assert (result.output, result.exit_code, result.ok) == ('one\n"two"\n', 3, False)
