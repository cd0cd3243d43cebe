"""The real programs take seats. Only their model is scripted, and their sandboxes have no network."""

import asyncio
import shutil
import threading
import uuid

import docker
import pytest

from pairlab.config import data_folder
from pairlab.errors import InputError
from pairlab.launch.fork import ForkOptions, create_fork
from pairlab.record import events as ev
from pairlab.record.updates import Draft
from pairlab.seats.agents.codex import CodexDriver
from pairlab.seats.agents.known_agents import KnownAgent
from pairlab.session.commands import Pause, Unpause
from pairlab.tasks.find import find_task
from tests.support.agents import name_seat, tools_used
from tests.support.machine import IMAGE, containers_of, eventually, processes_with, require_sandbox
from tests.support.model_server import Cut, Fail, Raw, Say
from tests.support.real_agents import CLAUDE, CODEX, KEY, Play, install, provide
from tests.support.sessions import WAIT, Saved, create, finish, run, running, tell, until
from tests.support.tiny_task import SHAPES, unified

pytestmark = pytest.mark.slow
quick = pytest.mark.usefixtures("tests_always_pass")
BOXED = {"sandbox": "bubblewrap"}


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    require_sandbox("bubblewrap")
    return install(tmp_path, monkeypatch)


@pytest.fixture(params=[CLAUDE, CODEX], ids=lambda agent: agent.title)
def agent(request):
    return request.param


@pytest.fixture
def plays(agent, serve, monkeypatch):
    def start(*turns):
        play = Play(*turns)
        play.server = provide(serve, monkeypatch, {agent: play})
        return play

    return start


async def test_the_two_edit_hear_each_other_in_mid_turn_and_pass(isolated, serve, monkeypatch, home):
    first, second = (find_task("ledger").features[number].reference_file.read_text() for number in (1, 5))
    asked = {CLAUDE: threading.Event(), CODEX: threading.Event()}
    sent = {CLAUDE: threading.Event(), CODEX: threading.Event()}

    def after(event, call, sets=None):
        def turn():
            if sets:
                sets.set()
            assert event.wait(120)
            return call

        return turn

    # Each message is sent while the other is waiting for a reply that uses only a tool of its own.
    claude = Play(
        Say("I will start.", "Where does it go?", CLAUDE.edits(first), input_tokens=900, cached_tokens=800),
        after(sent[CODEX], CLAUDE.bash("env; echo $USER >&2; exit 3"), asked[CLAUDE]),
        after(asked[CODEX], CLAUDE.team("send_message", text="Claude has feature 1.")),
        after(sent[CLAUDE], CLAUDE.team("submit"), sent[CLAUDE]),
    )
    codex = Play(
        Say("I will start.", "Where does it go?", CODEX.edits(second), input_tokens=900, cached_tokens=800),
        after(asked[CLAUDE], CODEX.team("send_message", text="Codex has feature 5.")),
        lambda: sent[CODEX].set() or after(sent[CLAUDE], CODEX.bash("env; exit 3"), asked[CODEX])(),
        CODEX.team("submit"),
    )
    server = provide(serve, monkeypatch, {CLAUDE: claude, CODEX: codex})
    saved = await run("ledger", CLAUDE.spec, CODEX.spec, features=(1, 5), sandbox=isolated)

    assert saved.summary["outcome"] == "pass", saved.state.verdict.reason
    assert ["Codex has feature 5." in request for request in claude.heard] == [False] * 2 + [True] * 3
    assert ["Claude has feature 1." in request for request in codex.heard] == [False] * 3 + [True] * 2
    assert not server.refusals
    for name, agent in (("A", CLAUDE), ("B", CODEX)):
        seat, step = saved.summary["seats"][name], saved.of(ev.Stepped, name)[0]
        assert (seat["end"], seat["steps"], seat["malformed"]) == ("submitted", 5, 0)
        assert (seat["input_tokens"], seat["output_tokens"]) == (1300, 100)
        assert (seat["agent"]["program"], seat["agent"]["model"]) == (agent.title, agent.model)
        assert seat["agent"]["version"][0].isdigit() and seat["cost"] > 0
        assert (step.reasoning, step.text, step.usage.cached_tokens) == (
            "Where does it go?",
            "I will start.",
            800,
        )
        actions = [saved.state.activity(action.seq) for action in saved.of(ev.Acted, name)]
        assert all(one.snapshot for one in actions if one.event.tool in ("edit", "write"))
        [command] = [one for one in actions if one.event.tool == "bash"]
        assert command.event.args["command"].startswith("env; ")
        assert (command.result.exit_code, command.result.ok) == (3, False)
        assert "PATH=/opt/pairlab/env/bin:" in command.result.output or ":/opt/pairlab/env/bin:" in (
            command.result.output
        )
    assert all(KEY in str(headers) for headers in server.headers)
    assert not any(KEY in request for request in (*claude.heard, *codex.heard))
    assert not saved.holds(KEY) and not saved.holds("_API_KEY]")
    assert not processes_with(str(home))
    assert not (isolated == "docker" and containers_of(home))


@quick
async def test_the_cost_limit_stops_it_in_mid_turn(task, agent, plays, isolated):
    costly = [Say(calls=[agent.bash(f"touch file{number}")], input_tokens=100_000) for number in range(40)]
    play = plays(*costly)
    saved = await run(task, agent.spec, sandbox=isolated, max_cost=0.5)
    seat, costs = saved.state.seats["A"], [step.cost for step in saved.of(ev.Stepped)]
    assert (seat.end, saved.state.verdict.outcome) == ("cost_limit", "pass")
    assert sum(costs[:-1]) < 0.5 <= sum(costs) == pytest.approx(seat.cost)
    assert len(play.heard) == seat.steps == len(saved.of(ev.Snapshot)) > 1


@quick
async def test_a_step_is_a_reply_and_each_call_has_its_own_snapshot(task, agent, plays):
    wrong = agent.edits(unified("shapes.py", "absent\n", "other\n"))
    play = plays([agent.bash("sleep 0.3; touch one"), agent.bash("touch two")], wrong, agent.bash("true"))
    saved = await run(task, agent.spec, max_steps=2, **BOXED)
    assert (saved.state.seats["A"].end, len(play.heard)) == ("step_limit", 2)
    for action in saved.of(ev.Acted)[:2]:
        [change] = saved.state.activity(action.seq).snapshot.changes
        assert action.args["command"].endswith(f"touch {change.path}")
    assert not saved.of(ev.Result)[-1].ok and "absent" in saved.outputs("A")[-1]


@quick
async def test_a_pause_holds_the_next_call_and_the_next_request_which_then_has_the_news(task, agent, plays):
    answer = threading.Event()
    wait = "until test -e go; do sleep 0.05; done"
    play = plays(lambda: answer.wait(120) and agent.bash(wait), agent.team("submit"))
    async with running(task, agent.spec, [WAIT], **BOXED) as (hosted, saved):
        journal, runner = hosted.runner.journal, hosted.runner

        async def stays(condition):
            for _ in range(10):
                await asyncio.sleep(0.05)
                assert condition()

        await asyncio.to_thread(eventually, lambda: play.heard)
        await runner.obey(None, Pause())
        answer.set()
        await stays(lambda: not saved.of(ev.Acted, "A"))
        await runner.obey(None, Unpause())
        await until(hosted, lambda state: state.seats["A"].running)
        await runner.obey(None, Pause())
        (runner._seats["A"].context.sandbox.workspace / "go").touch()
        await until(hosted, lambda state: not state.seats["A"].running)
        await stays(lambda: len(play.heard) == 1)
        journal.log(ev.Sent(seat="B", to=("A",), text="While you were paused.", audience=("A", "B")))
        await runner.obey(None, Unpause())
        await hosted.finished()
    assert "While you were paused." in play.heard[1]


@quick
async def test_a_message_calls_it_back_with_its_context(task, agent, plays):
    play = plays(agent.team("submit"), Say("Submitted at last."), Say("Nothing to add."))
    saved = await run(task, agent.spec, [WAIT, tell("One more thing.")], **BOXED)
    assert (saved.state.seats["A"].end, len(play.heard)) == ("submitted", 3)
    assert "One more thing." in play.heard[2] and "Submitted at last." in play.heard[2]


def has_written(words):
    files = data_folder().glob("workspaces/*/home/.pairlab-agent/**/*.jsonl")
    return any(words.encode() in file.read_bytes() for file in files)


@quick
async def test_resuming_and_forking_carry_its_context_on(task, agent, plays):
    stuck = threading.Event()
    edit = agent.edits(unified("shapes.py", SHAPES, SHAPES.replace("None", "1", 1)))
    turns = [
        Say(f"Remember {word}.", "A thought.", edit if word == "this" else [agent.bash("true")])
        for word in ("this", "that")
    ]
    play = plays(*turns, lambda: stuck.wait(120) and Say())
    async with running(task, agent.spec, **BOXED) as (_, saved):
        await asyncio.to_thread(eventually, lambda: len(play.heard) == 3 and has_written("Remember that."))
    stuck.set()
    fork = await create_fork(ForkOptions(session=saved.folder, at=saved.of(ev.Result)[-2].seq), print)
    # The agent writes its session file in its own time, so the step just before the fork may not be in it.
    was_saved = any("Remember this." in ev.to_json(lines) for lines in Saved(fork).of(ev.ContextSaved))
    for folder, steps, remembered in ((saved.folder, 4, [True, True]), (fork, 3, [was_saved, False])):
        play = plays(agent.team("submit"))
        again = await finish(folder)
        assert (again.state.seats["A"].end, again.state.seats["A"].steps) == ("submitted", steps)
        assert [f"Remember {word}." in play.heard[0] for word in ("this", "that")] == remembered
        assert play.heard[0].count("SECRET-SPEC-1") == 1
        assert again.state.seats["A"].cost == pytest.approx(steps * saved.of(ev.Stepped)[0].cost)
        assert not play.server.refusals


@pytest.mark.parametrize(
    ("failure", "reason"),
    [
        (Fail(401, f"Incorrect key: {KEY}"), "the provider refused $"),
        (Fail(404, "No such model"), "HTTP 404: No such model"),
        (None, "no reply from http://127.0.0.1:"),
    ],
    ids=["key", "model", "address"],
)
async def test_trouble_with_its_model_is_an_error_and_not_the_teams(task, agent, plays, failure, reason):
    server = plays(*[failure] * 20).server
    url = server.anthropic_url if agent is CLAUDE else server.url
    key = "ANTHROPIC_API_KEY" if agent is CLAUDE else "OPENAI_API_KEY"
    seat = name_seat("mine", model=f"{agent.spec}/{agent.model}", retries=0, base_url=url, api_key_env=key)
    if failure is None:
        server.http.shutdown()
        server.http.server_close()
    saved = await run(task, seat, **BOXED)
    assert (saved.state.verdict.outcome, saved.state.seats["A"].end) == ("error", "failed")
    assert reason in saved.state.verdict.reason
    assert not saved.holds(KEY)


def fails_in_its_stream(agent):
    error = {"type": "overloaded_error", "code": "server_error", "message": "Overloaded"}
    failed = {"type": "response.failed", "response": {"id": "one", "status": "failed", "error": error}}
    return Raw([{"type": "error", "error": error} if agent is CLAUDE else failed])


@quick
@pytest.mark.parametrize("how", ["error", "cut"])
async def test_a_stream_that_fails_is_no_step_and_the_cost_limit_still_holds(task, agent, plays, how):
    costly = [Say(calls=[agent.bash(f"touch file{number}")], input_tokens=100_000) for number in range(40)]
    play = plays(fails_in_its_stream(agent) if how == "error" else Cut("Half of it", clean=True), *costly)
    seat = (await run(task, agent.spec, max_cost=0.5, **BOXED)).state.seats["A"]
    assert (seat.end, seat.steps) == ("cost_limit", len(play.heard) - 1)
    assert seat.cost >= 0.5


@quick
async def test_a_key_that_is_refused_after_the_submission_leaves_the_work_judged(task, agent, plays):
    plays(agent.team("submit"), *[Fail(403, "Key limit exceeded")] * 9)
    saved = await run(task, agent.spec, **BOXED)
    assert (saved.state.verdict.outcome, saved.state.seats["A"].end) == ("pass", "submitted")


async def test_a_codex_that_cannot_run_commands_is_an_error(task, serve, monkeypatch):
    request = CodexDriver._request

    def with_a_broken_shell(driver, method, **params):
        broken = {"command": ["/bin/sh", "-c", "echo no shell >&2; exit 1"]} if "command" in params else {}
        return request(driver, method, **params | broken)

    monkeypatch.setattr(CodexDriver, "_request", with_a_broken_shell)
    provide(serve, monkeypatch, {CODEX: Play()})
    verdict = (await run(task, CODEX.spec, **BOXED)).state.verdict
    assert verdict.outcome == "error" and "cannot run commands (no shell)" in verdict.reason


@quick
async def test_a_failed_request_is_tried_again_and_is_no_step(task, agent, plays):
    plays(Fail(500), agent.team("submit"))
    saved = await run(task, agent.spec, **BOXED)
    assert (saved.state.seats["A"].end, saved.state.seats["A"].steps) == ("submitted", 2)


@quick
async def test_a_model_with_no_known_price_has_no_cost_unless_its_seat_gives_one(
    task, agent, serve, monkeypatch
):
    play = Play(*[agent.team("submit"), Say("Done.")] * 2)
    server = provide(serve, monkeypatch, {})
    server.plays["unheard-of"] = play
    unpriced = await run(task, f"{agent.spec}/unheard-of", **BOXED)
    assert unpriced.summary["seats"]["A"]["cost"] is None
    assert any("only the step limit holds" in notice.text for notice in unpriced.of(ev.Notice))
    priced = name_seat("mine", model=f"{agent.spec}/unheard-of", price={"input": 10, "output": 50})
    assert (await run(task, priced, **BOXED)).summary["seats"]["A"]["cost"] == 0.004


@quick
async def test_the_extras_copy_is_used_when_none_is_on_path(task, agent, plays, installed, monkeypatch):
    which = shutil.which
    monkeypatch.setattr(
        shutil, "which", lambda name, **more: None if name in ("claude", "codex") else which(name, **more)
    )
    plays(agent.bash("true"), agent.team("submit"))
    with monkeypatch.context() as without_the_extra:
        without_the_extra.setattr(KnownAgent, "bundled", lambda _: None)
        with pytest.raises(InputError, match=r"not installed; put \w+ on PATH, or: pip install 'pairlab\["):
            await create(task, agent.spec, **BOXED)
    monkeypatch.syspath_prepend(installed)
    assert tools_used(await run(task, agent.spec, **BOXED)) == ["bash", "submit"]


@pytest.fixture
def image_without(monkeypatch):
    """Makes the sessions of a test use an image that lacks these files."""
    require_sandbox("docker")
    api, name = docker.from_env().api, f"pairlab-test-{uuid.uuid4().hex[:8]}"

    def make(files):
        container = api.create_container(IMAGE, ["/bin/sh", "-c", f"rm {files}"])
        api.start(container)
        assert api.wait(container)["StatusCode"] == 0
        api.commit(container, name)
        api.remove_container(container)
        monkeypatch.setattr("tests.support.machine.IMAGE", name)

    yield make
    api.remove_image(name, force=True)


@quick
async def test_an_image_with_perl_and_no_python_will_do(task, agent, plays, image_without):
    image_without("/usr/bin/python3*")
    plays(agent.bash("command -v python3 || echo none"), agent.team("submit"))
    assert (await run(task, agent.spec, sandbox="docker")).outputs("A")[0] == "none"


@pytest.mark.parametrize(
    ("files", "cause"), [("/bin/bash", "needs bash"), ("/usr/bin/python3* /usr/bin/perl", "python3 or perl")]
)
async def test_an_image_that_it_cannot_work_in_is_refused(
    task, monkeypatch, home, image_without, files, cause
):
    image_without(files)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    with pytest.raises(InputError, match=rf"cannot run in the image .*{cause}\); use --sandbox bubblewrap"):
        await create(task, CLAUDE.spec, sandbox="docker")
    assert not any(home.glob("sessions/*"))


@quick
async def test_reading_part_of_a_file_moves_codex_to_that_line(task, serve, monkeypatch):
    provide(serve, monkeypatch, {CODEX: Play(CODEX.bash("sed -n '5,6p' shapes.py"), CODEX.team("submit"))})
    saved = await run(task, CODEX.spec, **BOXED)
    assert saved.of(ev.Result)[0].place == ev.Place(path="shapes.py", line=5)


@quick
async def test_claude_codes_write_streams_as_pairlabs_own_does(task, serve, monkeypatch):
    code = "value = 1\n" * 40
    write = Say(calls=[("Write", {"file_path": "long.py", "content": code})], delay=1)
    provide(serve, monkeypatch, {CLAUDE: Play(write, CLAUDE.team("submit"))})
    async with running(task, CLAUDE.spec, **BOXED) as (hosted, _):
        drafts = [update async for update in hosted.runner.follow() if isinstance(update, Draft)]
    written = [draft.text for draft in drafts if (draft.tool, draft.path) == ("write", "long.py")]
    assert all(map(code.startswith, written)) and any(0 < len(text) < len(code) for text in written)
