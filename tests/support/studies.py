"""A study of tiny tasks, and participants who go through it with no screen."""

import asyncio
import base64
import contextlib

from pairlab.record import events as ev
from pairlab.record.updates import Tick
from pairlab.session import commands as cmd
from pairlab.session.connection import Refused
from pairlab.study.design import choose_sandboxes, load_design
from pairlab.study.stages import Asking, Consenting, Debriefing, Working
from pairlab.study.start import open_study
from tests.support.tiny_task import MANIFEST, solve, write_tiny_task

CONDITIONS = """
[[conditions]]
name = "talkative"
partner = "bot:careful"

[[conditions]]
name = "quiet"
partner = "bot:silent"
hide_partner = true
"""
WITH_EACH_OTHER = '[[conditions]]\nname = "together"\npartner = "participant"\n'
PRACTICE = '[practice]\ntask = "./warmup"\npartner = "bot:silent"\n'
QUESTIONNAIRES = """
[[questionnaires]]
name = "background"
when = "before"
questions = [
    { id = "years", kind = "choice", text = "For how long have you coded?", options = ["Not long", "Long"] },
    { id = "sleep", kind = "scale", text = "How rested are you?", points = 5, low = "Not", high = "Fully" },
]

[[questionnaires]]
name = "experience"
when = "after_task"
questions = [
    { id = "effort", kind = "scale", text = "How hard was it?", low = "Easy", high = "Hard" },
    { id = "trust", kind = "scale", text = "Trust them?", low = "No", high = "Yes", needs_partner = true },
]

[[questionnaires]]
name = "closing"
when = "end"
questions = [{ id = "comments", kind = "text", text = "Anything else?", optional = true }]
"""


def write_study(folder, *tables, participants=2, sandbox="none", top=""):
    """Its tasks are red and blue, and with PRACTICE, warmup."""
    for name in ("red", "blue", "warmup"):
        write_tiny_task(folder / name).joinpath("task.toml").write_text(MANIFEST.replace("tiny", name))
    path = folder / "trial.toml"
    path.write_text(
        f'participants = {participants}\nsandbox = "{sandbox}"\n{top}\n'
        'tasks = [{ task = "./red", groups = [[1, 2]] }, { task = "./blue", groups = [[1, 3]] }]\n'
        '[consent]\ntext = "We record what you do."\n[defaults]\npace = 0\n' + "".join(tables or [CONDITIONS])
    )
    return path


async def set_up(path, **options):
    """What `study run` does. The answer has `study`, and `tokens` by code."""
    design = load_design(path)
    return open_study(design, await choose_sandboxes(design, None, None), **options)


def fill_in(person, text="Nothing."):
    for question in person.stage().questions:
        person.answer(question.id, text if question.kind == "text" else question.choices[-1])
    person.finish_questionnaire()


async def take_seat(person):
    while (connection := await person.open_task()) is None:
        await asyncio.sleep(0.02)
    return connection


async def work(connection, *, say=None, submit=True):
    """Build the seat's features. Without `submit`, the connection drops once they are saved."""
    specs, has_worked = (), False
    try:
        async for update in connection.updates():
            if isinstance(update, ev.Briefed):
                specs = update.brief.specs
            if not isinstance(update, Tick | ev.StatusChanged | ev.Unpaused | ev.Sent):
                continue
            # Whatever comes too early is tried again at the next news.
            with contextlib.suppress(Refused):
                await connection.send(cmd.Ready())
                if not has_worked:
                    await _build(connection, specs)
                    if say:
                        await connection.send(cmd.SendMessage(text=say))
                    has_worked = True
                if not submit:
                    return
                await connection.send(cmd.MarkRead(up_to=2**31))
                is_own = isinstance(update, ev.StatusChanged) and update.seat == connection.viewer
                if not (is_own and update.status == "on_call"):
                    await connection.send(cmd.Submit())
    finally:
        await connection.close()


async def _build(connection, specs):
    old = new = (await connection.send(cmd.OpenFile(path="shapes.py"))).data
    for call in (solve(spec.feature) for spec in specs):
        new = new.replace(call["old"].encode(), call["new"].encode())
    content = base64.b64encode(new).decode()
    await connection.send(cmd.SaveFile(path="shapes.py", content=content, replaces=cmd.digest(old)))


async def take_part(person, *, publish=True, say=None, until=lambda stage: False):
    """Go on to the debrief, or to the first stage of which `until` holds, and return that stage."""
    while not (isinstance(stage := person.stage(), Debriefing) or until(stage)):
        match stage:
            case Consenting():
                person.consent(publish=publish)
            case Asking():
                fill_in(person)
            case Working(standing="lost"):
                await person.skip_task()
            case Working():
                assert stage.standing != "error", person.course().verdict(stage.assignment)
                await work(await take_seat(person), say=say)
    return stage


def at_a_task(stage):
    return isinstance(stage, Working)


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
