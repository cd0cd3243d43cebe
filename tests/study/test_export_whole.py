"""A whole study, from consent to a release that names nobody."""

import asyncio
import contextlib
import datetime
import getpass
import json
import re
import socket

import pytest
from typer.testing import CliRunner

from pairlab.record import events as ev
from pairlab.record.log import open_store
from pairlab.reports.build import build_report
from pairlab.session import commands as cmd
from pairlab.session.connection import Refused
from pairlab.session.local import LocalConnection, SavedSession
from pairlab.study.participation import Participation
from pairlab.study.stages import Asking, Working
from pairlab.study.withdraw import withdraw
from pairlab_tui.cli import app
from tests.support import studies
from tests.support.sessions import Saved
from tests.support.study_exports import everything_in, table

KEY = "plantedkey0123456789"
OTHER_KEY = "sk-ant-" + "somebodyelses" * 2
WITH_A_BOT = '[[conditions]]\nname = "bot"\npartner = "bot:careful"\nprotocol = ["chat", "git"]\n'


def careless_commands(folder):
    return [
        f"whoami; hostname; id; date; date -I; ls -l; pwd; echo {folder}; echo {KEY} {OTHER_KEY}",
        "echo zfitzwilliam@labhost-77; python3 -c 'import json; json.loads(\"\")'; cat /home/zf/secret-plans",
        "echo Quintessa | grep --color=always intes",
        "echo '# by Quintessa, on' $(date) > quintessa-notes.txt; gzip -c quintessa-notes.txt > notes.gz",
        "git add -A; git -c user.name=Quintessa commit -qm 'From Quintessa'; git push -q team; git log",
        "rm quintessa-notes.txt",
    ]


async def type_in(connection, commands):
    """Runs each, and then drops the connection."""
    left, is_running = list(commands), False
    async for update in connection.updates():
        if isinstance(update, ev.Result) and update.seat == connection.viewer:
            left.pop(0)
            if not left:
                break
            is_running = False
        # Whatever comes too early is tried again at the next news.
        with contextlib.suppress(Refused):
            if not is_running:
                await connection.send(cmd.Ready())
                await connection.send(cmd.RunCommand(command=left[0]))
                is_running = True
    await connection.close()


async def be_careless(token, folder):
    person = Participation(token)
    await studies.take_part(
        person, until=lambda stage: isinstance(stage, Working) and stage.setting.name == "bot"
    )
    await type_in(await studies.take_seat(person), careless_commands(folder))
    session = Saved(person.course().session(person.stage().assignment))
    async with asyncio.timeout(60):
        while not session.of(ev.Paused):
            await asyncio.sleep(0.05)
    person = Participation(token)
    await studies.take_part(
        person,
        say="=1+1",
        until=lambda stage: isinstance(stage, Asking) and stage.questionnaire.when == "end",
    )
    studies.fill_in(person, "Thanks! Quintessa (q.t@example.org)")
    person.debrief()
    return session


async def take_part(tokens, folder):
    session, *_ = await asyncio.gather(
        be_careless(tokens[0], folder),
        studies.take_part(Participation(tokens[1]), publish=False, say="SHY-WORDS"),
        studies.take_part(Participation(tokens[2]), say=f"my token is {tokens[2]}"),
        studies.take_part(Participation(tokens[3]), say="LEAVERS-WORDS"),
    )
    return session


def pairlab(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)))
    assert done.exit_code == 0, (done.output, done.exception)
    return json.loads(done.stdout) if "--json" in arguments else done.output


@pytest.mark.slow
def test_four_participants_are_exported_with_nothing_that_names_them(tmp_path, home, monkeypatch):
    monkeypatch.setenv("USER", "zfitzwilliam")
    monkeypatch.setenv("LAB_API_KEY", KEY)
    tables = (studies.PRACTICE, WITH_A_BOT, studies.WITH_EACH_OTHER, studies.QUESTIONNAIRES)
    path = studies.write_study(
        tmp_path, *tables, participants=4, top='ssh = "ssh -t study@labhost-77.example.org"'
    )
    opened = asyncio.run(studies.set_up(path))
    (careless, shy, stayer, leaver), tokens = opened.tokens, list(opened.tokens.values())
    source = asyncio.run(take_part(tokens, tmp_path))
    out = tmp_path / "release"
    export = ("study", "export", path, "--out", out, "--remove", "quintessa", "--json")
    assert pairlab(*export)["public"] | {"path": ""} == {"path": "", "participants": 3, "sessions": 7}
    assert "leavers-words" in everything_in(out / "public")
    for session in (out / "public" / "sessions").glob(f"*{leaver}*"):
        pairlab("diagnose", session)

    asyncio.run(withdraw(opened.study, leaver))
    told = pairlab(*export)
    assert (told["public"]["participants"], told["private"]["participants"], told["withdrawn"]) == (2, 3, 1)
    public, private, whole = out / "public", out / "private", everything_in(out)
    today = datetime.datetime.now(datetime.UTC)
    planted = [
        "zfitzwilliam",
        "labhost-77",
        "Quintessa",
        KEY,
        OTHER_KEY,
        "secret-plans",
        str(tmp_path),
        str(home),
    ]
    planted += [r"Qu\u001b[", today.strftime("%Y-%m-%d"), today.strftime("%b %e ")]
    raw = json.dumps([event.model_dump() for event in source.events])
    assert [text for text in planted if text not in raw] == []
    own = {getpass.getuser(), socket.gethostname()} - {"root", "user", "localhost", "pairlab"}
    gone = [*planted, *tokens, "q.t@example.org", leaver, "leavers-words"]
    assert [text for text in gone if text.lower() in whole] == []
    assert [name for name in own if re.search(rf"\b{re.escape(name.lower())}\b", whole)] == []
    assert shy.lower() not in everything_in(public) and "shy-words" not in everything_in(public)
    assert "shy-words" in everything_in(private) and "SHY-WORDS" not in (out / "review.csv").read_text()

    assert "'=1+1" in [row["text"] for row in table(public, "messages")]
    (pause,) = [row for row in table(public, "pauses") if row["session"] == source.folder.name]
    assert (pause["cause"], pause["participants"], pause["ended_by"]) == ("disconnect", careless, "resumed")
    assert float(pause["seconds"]) > 0
    tasks = {(row["participant"], row["condition"]): row for row in table(public, "tasks")}
    assert (tasks[careless, "bot"]["passed"], tasks[careless, "bot"]["team"]) == ("True", "human-scripted")
    assert (tasks[careless, "together"]["withheld"], tasks[careless, "together"]["outcome"]) == ("True", "")
    assert tasks[stayer, "together"]["ending"] == "partner_withdrew"
    review = {(row["kind"], row["where"]): row["text"] for row in table(out, "review")}
    assert "Thanks! [removed-1] ([email])" in [row["text"] for row in table(out, "review")]
    assert review["code", "[removed-1]-notes.txt"] == "# by [removed-1], on [date]"
    assert "rm [removed-1]-notes.txt" in [
        row["text"] for row in table(out, "review") if row["kind"] == "command"
    ]

    copy = Saved(public / "sessions" / source.folder.name)
    assert [(event.seq, event.kind, event.time) for event in copy.events] == [
        (event.seq, event.kind, event.time) for event in source.events
    ]
    assert any(event.label == "pushed" for event in copy.of(ev.ProtocolEvent))
    assert b"return 1" in open_store(copy.folder).read(copy.state.verdict.merge.tree, "shapes.py")
    replayed = LocalConnection(SavedSession(copy.folder))
    for snapshot in copy.of(ev.Snapshot):
        paths = asyncio.run(replayed.list_files(snapshot.tree))
        assert all((change.path in paths) == (change.status != "deleted") for change in snapshot.changes)
    assert pairlab("show", copy.folder, "--json")["outcome"] == "pass"
    assert pairlab("diagnose", copy.folder, "--json")["metrics"]["session"]["messages"] > 0

    reports = [
        build_report(folders).data for folders in ([opened.study.folder], [out], [opened.study.folder, out])
    ]
    for key in ("conditions", "people", "people_within", "scales", "scale_gaps"):
        assert reports[0][key] == reports[1][key] == reports[2][key] != []
    assert {row["condition"]: row["participants"] for row in reports[0]["people"]} == {
        "bot": 3,
        "together": 2,
    }
    assert [row["participants"] for row in pairlab("report", public, "--json")["people"]] == [2]
    assert {export.path for export in opened.study.roster().exports} == {str(out)}
