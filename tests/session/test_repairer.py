"""A script, a model, an agent or a person finishes a merge that conflicts."""

import base64
import json

import pytest

from pairlab.config import repairs_folder
from pairlab.diagnosis import diagnose
from pairlab.errors import InputError
from pairlab.experiments.history import cost_of
from pairlab.launch.fork import ForkOptions, create_fork
from pairlab.launch.host import host
from pairlab.launch.judge_again import JudgeOptions, rejudge
from pairlab.launch.options import SessionOptions
from pairlab.launch.repair_session import Repairer, repair_prefix
from pairlab.launch.resume import check_resumable
from pairlab.record import events as ev
from pairlab.record.fold import fold_all
from pairlab.record.later_verdicts import read_later_verdicts
from pairlab.record.log import open_store
from pairlab.record.settings import REPAIRER
from pairlab.record.view import view
from pairlab.session import commands as cmd
from pairlab.session.connection import Refused
from tests.support.agents import agent
from tests.support.experiments import COOP, MODELS, design_of
from tests.support.model_server import Fail
from tests.support.sessions import (
    Saved,
    bash,
    create,
    does,
    finish,
    pairlab,
    run,
    running,
    script,
    tell,
    until,
)
from tests.support.steering import save
from tests.support.tiny_task import SHAPES, solve

SUBMIT = {"tool": "submit"}
TEAM = ([solve(1), tell("I have one().")], [solve(2), solve(1, 9)])
MENDED = SHAPES.replace("None", "1", 1).replace("None", "2", 1)
MEND = {"tool": "write", "path": "shapes.py", "content": MENDED}
ADD_TEST = {"tool": "write", "path": "tests/test_more.py", "content": "raise SystemExit(1)\n"}
quick = pytest.mark.usefixtures("tests_always_pass")


@pytest.mark.slow
async def test_a_model_that_the_harness_fails_is_an_error_and_resumes_to_a_pass_unaware_of_the_tests(
    task, serve
):
    server = serve(
        **{"claude-sonnet-5-5": [does(bash("cat *.py tests/*")), Fail(401), does(MEND, ADD_TEST, SUBMIT)]}
    )
    fixer = "anthropic/claude-sonnet-5-5"
    saved = await run(task, *TEAM, repair=["AUTO", fixer], repair_steps=7, reveal="diff")
    assert saved.summary["outcome"] == "error" and saved.summary["reason"].startswith("the repairer: ")

    await check_resumable(saved.folder)
    summary = (await finish(saved.folder)).summary
    assert (summary["outcome"], summary["rescued_by"]) == ("pass", "repair")
    assert summary["merge"]["status"] == "conflict" and list(summary["seats"]) == ["A", "B"]
    assert [(one["by"], one["passed"]) for one in summary["rescues"]] == [("auto", False), (fixer, True)]
    assert summary["repairer"]["steps"] == 2
    assert cost_of(saved.state) == pytest.approx(summary["repairer"]["cost"], abs=1e-6) != 0
    assert open_store(saved.folder).read(saved.state.verdict.repaired.tree, ADD_TEST["path"]) is None

    sent = json.dumps(server.requests)
    for given in ("SECRET-SPEC-1", "SECRET-SPEC-2", "I have one().", "<<<<<<< seat A", "You have 7 steps"):
        assert given in sent
    assert "SECRET-TEST" not in sent and "SECRET-REFERENCE" not in sent and not server.refusals
    own = fold_all(view(saved.events, REPAIRER))
    assert (own.tested, own.verdict, list(own.seats)) == ((), None, [REPAIRER])
    before_the_verdict = [event for event in view(saved.events, "A") if not isinstance(event, ev.Judged)]
    assert not any(word in "".join(map(ev.to_json, before_the_verdict)) for word in (fixer, '"auto"', '"RP"'))
    assert saved.state.terms.repair == ("auto", fixer)
    diagnose(saved.folder)


@quick
@pytest.mark.parametrize(
    ("calls", "limits", "obstacle"),
    [
        ([ADD_TEST], {}, "the repairer changed nothing but what is set aside"),
        (
            [bash("sed -i '/^[<>]/d' shapes.py"), MEND],
            {"repair_steps": 1},
            "the repairer has run out of steps, and left conflict markers in shapes.py",
        ),
        (
            [bash("sleep 60"), MEND],
            {"repair_minutes": 0.002},
            "the repairer has run out of time, and changed nothing",
        ),
    ],
)
async def test_unfinished_work_is_no_repair(task, calls, limits, obstacle):
    summary = (await run(task, *TEAM, repair=script(task, *calls), **limits)).summary
    assert (summary["outcome"], summary["rescued_by"]) == ("conflict", None)
    assert [rescue["obstacle"] for rescue in summary["rescues"]] == [obstacle]


@quick
async def test_a_clean_merge_seats_no_repairer(task):
    saved = await run(task, [solve(1)], [solve(2)], repair=script(task, MEND))
    assert (saved.summary["outcome"], saved.summary["repairer"]) == ("pass", None)
    assert not list(view(saved.events, REPAIRER))


@quick
@pytest.mark.slow
async def test_a_fork_carries_a_repair_on_unless_it_changes_the_team(task):
    parent = await run(task, *TEAM, repair=script(task, bash("echo once >> log.txt"), MEND))
    midway = parent.of(ev.Result, REPAIRER)[0].seq

    async def fork(**changes):
        return await finish(
            await create_fork(ForkOptions(session=parent.folder, at=midway, **changes), print)
        )

    same = await fork()
    assert open_store(same.folder).read(same.state.verdict.repaired.tree, "log.txt") == b"once\n"
    assert same.state.repairer.steps == 2
    undo = {"tool": "edit", "path": "shapes.py", "old": "return 9", "new": "return None"}
    changed = await fork(seats=["same", script(task, undo)])
    assert (changed.summary["merge"]["status"], changed.summary["repairer"]) == ("clean", None)


@quick
async def test_a_person_is_waited_for_across_an_interruption_and_cannot_be_steered(task):
    def is_reading(state):
        return state.repairer and state.repairer.status == "reading"

    async with running(task, *TEAM, repair="human", approve="commands") as (hosted, saved):
        await until(hosted, is_reading)
        await hosted.connect(REPAIRER).send(cmd.Ready())
        await until(hosted, lambda state: state.repairer.status == "working")
        for viewer, command in ((None, cmd.Say(text="Feature 2 fails.")), ("A", cmd.Stop())):
            with pytest.raises(Refused, match="ended"):
                await hosted.runner.obey(viewer, command)
    async with host(saved.folder) as hosted:
        await until(hosted, is_reading)
        person = hosted.connect(REPAIRER)
        await person.send(cmd.Ready())
        await until(hosted, lambda state: state.repairer.status == "working")
        marked = await person.read_file(hosted.state.conflict.tree, "shapes.py")
        content = base64.b64encode(MENDED.encode()).decode()
        await person.send(cmd.SaveFile(path="shapes.py", content=content, replaces=cmd.digest(marked)))
        await person.send(cmd.Submit())
        await hosted.finished()
    assert (saved.summary["rescued_by"], len(saved.of(ev.Judging))) == ("repair", 2)


@quick
@pytest.mark.slow
async def test_an_outside_agent_repairs(task):
    saved = await run(
        task,
        *TEAM,
        repair=agent(task, [["run", "sed -i '/^[<=>]/d; /return 9/d' shapes.py"], ["use", "submit", {}]]),
    )
    assert saved.summary["rescued_by"] == "repair"
    assert "finishes a merge" in saved.of(ev.Prompted, REPAIRER)[0].text


@quick
@pytest.mark.slow
async def test_judge_keeps_a_verdict_for_each_repair_with_its_tree_and_a_session_to_replay(task):
    saved, fixer = await run(task, *TEAM), script(task, MEND)
    repairer = Repairer.load(SessionOptions(repair=fixer), print)
    label = f"script:{repairer.settings.label}"
    for repair, by in ((("auto",), None), ((label,), repairer)):
        request = JudgeOptions(repair=repair, repairer=by, sandbox="none")
        await rejudge(saved.folder, request, print, print)
    assert (await rejudge(saved.folder, request, print, print)).was_kept
    automatic, seated = (later.verdict for later in read_later_verdicts(saved.folder, saved.state))
    assert (automatic.outcome, seated.outcome, seated.repaired.by) == ("conflict", "pass", label)
    assert open_store(saved.folder).read(seated.repaired.tree, "shapes.py") == MENDED.encode()
    assert seated.repaired.session.startswith(repair_prefix(saved.state.origin.id))
    replayed = Saved(repairs_folder() / seated.repaired.session).state
    assert replayed.conflict.chat == ("A to B:\nI have one().",) and replayed.repairer.steps == 1


async def test_a_wrong_repairer_is_refused_before_the_start(task):
    for options, cause in (
        ({"repair": ["human", "openai/a"]}, "one repairer"),
        ({"repair": "bot:careful"}, "knows the reference"),
        ({"repair": "script:missing.jsonl"}, "--repair: .*missing.jsonl"),
        ({"repair": script(task, tell("Hello?"))}, "has no team"),
        ({"repair": "auto", "repair_cost": 1}, "give --repair SPEC"),
    ):
        with pytest.raises(InputError, match=cause):
            await create(task, *TEAM, **options)


@pytest.mark.slow
def test_an_experiment_budgets_for_its_repairer_and_notices_another(task):
    def arm(**options):
        return design_of(task, COOP | options, seats=MODELS).arms[0]

    plain, repaired = arm(), arm(repair=["Auto", "steady"], repair_cost=0.5)
    assert not any("repair" in key for key in plain.condition.settings)
    assert (plain.most_cost, repaired.most_cost) == (0, 0.5)
    assert repaired.condition.settings["repair"] == ["auto", "steady"]
    assert repaired.condition.settings["repairer's model"] == "openai/steady"
    assert arm(repair="openai/unheard-of").unpriced == ["openai/unheard-of"]
    with pytest.raises(InputError, match="no person"):
        arm(repair="human")


@quick
@pytest.mark.slow
async def test_the_copy_of_a_persons_work_in_a_repairers_session_is_not_exported(task, tmp_path):
    async with running(task, "human", [solve(1, 9)]) as (hosted, saved):
        person = hosted.connect("A")
        await until(hosted, lambda state: state.seats["A"].status == "reading")
        await person.send(cmd.Ready())
        await until(hosted, lambda state: state.seats["B"].submitted)
        await save(person, "shapes.py", MENDED)
        await person.send(cmd.Submit())
        await hosted.finished()
    repairer = Repairer.load(SessionOptions(repair=script(task, MEND)), print)
    request = JudgeOptions(repair=(f"script:{repairer.settings.label}",), repairer=repairer, sandbox="none")
    await rejudge(saved.folder, request, print, print)
    [copy] = repairs_folder().iterdir()
    done = pairlab("export", copy, "--format", "html", "--out", tmp_path / "page.html")
    assert done.returncode == 2 and "a copy of a person's work" in done.stderr
