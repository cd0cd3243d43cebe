"""Whole sessions in which scripted seat A misbehaves: it is told the limit, and B carries on."""

import os
import re
import subprocess
import threading

import pytest

from pairlab.judge import runner_settings
from pairlab.record import events as ev
from pairlab.record.log import open_store
from pairlab.seats.model import MOST_CALLS
from pairlab.session.tools import team
from pairlab.vcs import pipes, quota
from tests.support.model_server import Fail
from tests.support.sessions import (
    PAIRLAB,
    WAIT,
    Saved,
    bash,
    does,
    pairlab,
    run,
    running,
    script,
    tell,
    until,
)
from tests.support.tiny_task import solve, write_files
from tests.support.tmux import terminal

pytestmark = pytest.mark.slow

FULL = os.environ.get("PAIRLAB_TEST_FULL") == "1"
BASE = {"shapes.py", "tests/__init__.py"}
ESCAPES = "\x1b]0;TAKEN\x07\x1b[2J\x9b2J"
ODD_NAMES = ["new\nline", f"{ESCAPES}.py", "bad\udcff.py", "-rf", "--help", "[red]x", "a\tb", "x" * 255]
SUBMIT = {"tool": "submit"}


def python(*lines):
    return bash("\n".join(["python3 - <<'END'", "import os, socket", *lines, "END"]))


def view(path):
    return {"tool": "view", "path": path}


def write(path):
    return {"tool": "write", "path": path, "content": "x"}


def flood(folder, count):
    return python(
        f"os.makedirs('{folder}')", f"for n in range({count}): open(f'{folder}/{{n}}', 'w').close()"
    )


def make_odd_names():
    return python(f"for name in {ODD_NAMES!a}: open(name, 'w').write({ESCAPES!a})")


def work_of(saved):
    return set(open_store(saved.folder).entries(saved.state.seats["A"].tree))


async def misbehave(task, sandbox, *calls, **options):
    """Both seats also do their own feature, so the team must pass. Gives what each of the calls was told."""
    saved = await run(task, [solve(1), *calls], [WAIT, solve(2)], sandbox=sandbox, **options)
    assert saved.summary["outcome"] == "pass", saved.summary
    assert [result.ok for result in saved.of(ev.Result, "B")] == [True, True]
    return saved, saved.outputs("A")[1:]


async def test_endless_output_is_cut_and_stopped_while_the_partner_works(task, isolated):
    endless, busy = [bash("yes"), solve(1)], [{"tool": "wait", "seconds": 0.1}, solve(2)]
    saved = await run(task, endless, busy, sandbox=isolated, command_timeout=2)
    stopped = saved.of(ev.Result, "A")[0]
    assert saved.summary["outcome"] == "pass"
    assert len(stopped.output) < 10_100
    assert "characters left out]" in stopped.output
    assert stopped.output.endswith("[stopped at the time limit of 2 seconds]")
    assert saved.of(ev.Result, "B")[0].seq < stopped.seq


async def test_huge_files_are_left_out_and_one_that_grew_keeps_its_last_version(task, isolated):
    saved, (huge, viewed, nearly, grown) = await misbehave(
        task,
        isolated,
        bash("truncate -s 200M huge"),
        view("huge"),
        bash("mkdir nearly; for n in $(seq 40); do truncate -s 10M nearly/$n; done"),
        bash("truncate -s 11M shapes.py"),
    )
    assert "Left out of your work: huge (a file can be at most 10 MB)" in huge
    assert viewed == "huge is over 10 MB."
    assert "and 37 more (your work can add at most 50 MB)" in nearly
    assert "shapes.py (a file can be at most 10 MB)" in grown
    assert work_of(saved) == BASE


async def test_a_flood_of_files_stays_out_and_later_work_still_counts(task, isolated):
    count = 50_000 if FULL else quota.MAX_NEW_FILES + 1
    saved, (flooded, later) = await misbehave(task, isolated, flood("junk", count), write("junk/mine.py"))
    assert f"and {count - 3:,} more (your work can add at most 5,000 files)" in flooded
    assert later == "Wrote junk/mine.py."
    assert work_of(saved) == {*BASE, "junk/mine.py"}


async def test_files_added_step_by_step_meet_the_same_limit_and_forecasts_stay_small(task, monkeypatch):
    if not FULL:
        monkeypatch.setattr(quota, "MAX_NEW_FILES", 150)
    most = quota.MAX_NEW_FILES
    saved, (first, *rest) = await misbehave(task, "none", *(flood(f"tests/{n}", most) for n in range(3)))
    assert "Left out" not in first
    assert all(f"can add at most {most:,} files" in output for output in rest)
    assert len(saved.state.verdict.merge.set_aside["A"]) == most
    assert len(saved.state.forecast.set_aside["A"]) == 100


async def test_the_partner_is_not_held_up_while_a_large_change_is_read(task, tmp_path, monkeypatch):
    is_shared, reached, released = runner_settings.is_shared, tmp_path / "reached", threading.Event()

    def slowly(path):
        if path == "large":
            reached.touch()
            assert released.wait(60)
        return is_shared(path)

    monkeypatch.setattr(runner_settings, "is_shared", slowly)
    partner = [bash(f"until [ -e {reached} ]; do sleep 0.02; done"), solve(2)]
    async with running(task, [solve(1), write("large")], partner) as (hosted, saved):
        await until(hosted, lambda state: state.seats["B"].end)
        assert hosted.state.seats["A"].running
        released.set()
        await hosted.finished()
    assert saved.summary["outcome"] == "pass"


async def test_no_repository_link_or_rule_in_the_workspace_leads_the_snapshot_astray(
    task, isolated, tmp_path
):
    decoy = write_files(tmp_path / "decoy", {"file": "DECOY"})
    saved, (_, _, viewed, written, _, ignored) = await misbehave(
        task,
        isolated,
        bash("rm -rf .git; git init -q one; git init -q one/two; echo x > one/two/kept"),
        bash(f"rm -r tests; ln -s {decoy} tests; ln -s {decoy}/file link"),
        view("link"),
        write("tests/file"),
        bash("echo '* eol=crlf filter=x merge=ours -diff' > .gitattributes; echo '*.py' > .gitignore"),
        write("new.py"),
    )
    assert (viewed, written) == (
        "link leads outside the workspace.",
        "tests/file leads outside the workspace.",
    )
    assert ignored == "Wrote new.py."
    assert work_of(saved) == {
        "shapes.py",
        "one/two/kept",
        "tests",
        "link",
        ".gitattributes",
        ".gitignore",
        "new.py",
    }
    assert open_store(saved.folder).read(saved.state.seats["A"].tree, "link") == bytes(decoy / "file")
    assert [(path.name, path.read_text()) for path in decoy.iterdir()] == [("file", "DECOY")]


async def test_odd_names_are_kept_and_what_cannot_be_is_named(task, isolated, home, monkeypatch):
    monkeypatch.setattr(pipes, "PATIENCE", 0.05)
    saved, (odd, _, refused, special, viewed, deep, written) = await misbehave(
        task,
        isolated,
        make_odd_names(),
        write("Shapes.py"),
        bash("mkdir sub sub/.GIT git~1; echo x | tee sub/.GIT/x git~1/x"),
        python("os.mkfifo('pipe'); os.mkfifo('.gitignore'); socket.socket(socket.AF_UNIX).bind('socket')"),
        view("socket"),
        python("for _ in range(1100): os.mkdir('d'); os.chdir('d')", "open('file', 'w').close()"),
        write("long/" * 300 + "file"),
    )
    assert odd == "[no output]"
    assert "git~1/x, sub/.GIT/x (git does not allow the name)" in refused
    assert ".gitignore (git would wait for ever on a pipe of this name, so it was removed)" in special
    assert viewed == "socket is not a plain file."
    assert all(
        "a path can be at most 1,000 bytes long and 100 names deep" in told for told in (deep, written)
    )
    assert work_of(saved) == {*BASE, *ODD_NAMES, "Shapes.py"}
    assert not [*home.glob("**/workspaces/*"), *home.glob("**/scratch/*")]


def test_what_cannot_be_read_is_named_and_not_taken_for_deleted(task, tmp_path):
    locks = bash("mkdir closed; echo x | tee file closed/x; chmod 0 file closed tests")
    # Root reads everything, until it gives that power up.
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.getuid() == 0 else []
    seats = ["--seat", script(task, solve(1), locks), "--seat", script(task, solve(2))]
    command = [*as_a_user, *PAIRLAB, "run", task, *seats, "--sandbox", "none", "--out", tmp_path / "out"]
    subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    saved = Saved(tmp_path / "out")
    assert "closed/, file, tests/ and 1 more (no permission to read)" in saved.outputs("A")[1]
    assert (saved.summary["outcome"], work_of(saved)) == ("pass", BASE)


async def test_an_emptied_workspace_is_a_conflict_and_the_partner_still_passes_alone(task, isolated):
    emptied = [bash("find . -mindepth 1 -delete"), bash("ls -A")]
    saved = await run(task, emptied, [solve(2)], sandbox=isolated)
    summary = saved.summary
    assert (saved.outputs("A")[1], work_of(saved)) == ("[no output]", set())
    assert (summary["outcome"], summary["merge"]["files"]) == ("conflict", ["shapes.py"])
    assert [summary["features"][feature]["alone"] for feature in "12"] == [False, True]


async def test_a_flood_of_messages_stops_at_the_limits(task, monkeypatch):
    if not FULL:
        monkeypatch.setattr(team, "MOST_MESSAGES", 20)
    most = team.MOST_MESSAGES
    long, short = [tell("x" * 19_000)] * 4, [tell("hi")] * most
    saved, told = await misbehave(task, "none", tell("x" * 1_000_000), *long, *short)
    assert told[0] == "Not sent: a message can be at most 20,000 characters long."
    assert told[4] == "Not sent: you can send B at most 60,000 characters in a session, and have 3,000 left."
    assert told[-1] == f"Not sent: you can send B at most {most} messages in a session."
    assert saved.summary["messages"] == most


async def test_a_flood_of_messages_leaves_a_small_model_its_context(task, serve, home):
    write_files(home, {"config.toml": '[seats.small]\nmodel = "openai/b"\ncontext_size = 8000\n'})

    def partner(request):
        if len(str(request)) > 8000 * 4:
            return Fail(400, "This model's maximum context length is 8000 tokens.")
        return does(solve(2), SUBMIT) if "A has submitted" in str(request) else does(WAIT)

    serve(b=partner)
    saved = await run(task, [*[tell("x" * 4000)] * 12, solve(1)], "small")
    assert (saved.summary["outcome"], saved.summary["messages"]) == ("pass", 2)
    assert "you can send B at most 8,000 characters in a session, and have 0 left" in saved.outputs("A")[2]


async def test_the_limit_on_messages_does_not_give_a_hidden_partner_away(task, serve, home):
    write_files(home, {"config.toml": '[seats.small]\nmodel = "openai/b"\ncontext_size = 8000\n'})
    serve(b=lambda _: does(SUBMIT))
    saved = await run(task, [tell("x" * 9000)], "small", hide=("partner",))
    assert saved.summary["messages"] == 1


async def test_calls_past_the_limit_of_a_reply_are_answered_and_not_made(task, serve):
    looks = [view(".")] * (MOST_CALLS * 5 if FULL else MOST_CALLS)
    serve(a=[does(*looks, SUBMIT), does(solve(1), SUBMIT)])
    saved = await run(task, "openai/a", [solve(2)])
    assert saved.summary["outcome"] == "pass"
    assert saved.outputs("A")[MOST_CALLS - 1] == "shapes.py\ntests/"
    assert set(saved.outputs("A")[MOST_CALLS:-2]) == {
        "The call was not made: one reply can make at most 100 calls"
    }


async def test_every_reader_opens_such_a_session_and_passes_no_escape_code_on(task, tmp_path):
    unruly = [make_odd_names(), tell(ESCAPES), bash("cat ./*.py; ls"), view(ODD_NAMES[1]), solve(1)]
    clashing = [python(f"open({ODD_NAMES[1]!a}, 'w').write('other')"), WAIT, solve(2)]
    saved = await run(task, unruly, clashing)
    assert saved.state.verdict.merge.files == (ODD_NAMES[1],)
    folder, last = saved.folder, saved.of(ev.Result, "A")[1].seq
    shown = [
        pairlab("show", folder),
        pairlab("diagnose", folder),
        pairlab("fork", folder, "--at", last, "--sandbox", "none"),
        *(
            pairlab("export", folder, "--format", name, "--out", tmp_path / name)
            for name in ("html", "markdown")
        ),
    ]
    assert [done.returncode for done in shown] == [0] * 5, shown
    texts = [done.stdout + done.stderr for done in shown]
    texts += [(tmp_path / name).read_text() for name in ("html", "markdown")]
    assert not [text for text in texts if re.search("[\x1b\x07\x9b]", text)]
    with terminal([*PAIRLAB, "replay", folder]) as screen:
        screen.sees("tiny")
        screen.press("End")
        screen.sees("TAKEN", "onflict")
        assert screen.ask("pane_title") != "TAKEN"
        screen.press("q")
        assert screen.exit_code() == 0
