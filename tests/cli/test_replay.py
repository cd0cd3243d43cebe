"""`pairlab replay`, from a link to a screen."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pairlab.errors import InputError
from pairlab_tui.cli.replay import replay_session
from pairlab_tui.cli.session_names import find_moment
from pairlab_tui.screens.session.bookmarks import Bookmarks
from tests.support.sessions import pairlab

SAMPLE = Path(__file__).parents[1] / "samples" / "session-1"

WITHOUT_A_TERMINAL = """
import sys, types
from pathlib import Path
from pairlab_tui.app import PairlabApp
from pairlab_tui.cli import replay

async def drive(pilot):
    await pilot.press("x", "enter", "v", "escape", "p", "m", "escape", "f", "left", "enter")

run = PairlabApp.run_async
PairlabApp.run_async = lambda app: run(app, headless=True, auto_pilot=drive)
host = sys.modules["pairlab_tui.cli.host"] = types.ModuleType("host")
host.fork_if_asked = lambda folder, result: print(folder.name, result.at >= 30, result.seats)
replay.replay_session(Path(sys.argv[1]), 30)
print([name for name in ("litellm", "docker", "pairlab.session.runner") if name in sys.modules])
"""


def test_without_a_terminal_it_names_show():
    done = pairlab("replay", f"{SAMPLE}#3")
    assert (done.returncode, done.stdout) == (2, "")
    assert f"pairlab show {SAMPLE}\n" in done.stderr


def test_a_link_names_a_folder_or_an_id_and_a_folders_own_name_may_hold_a_hash(tmp_path, home):
    plain, hashed, saved = tmp_path / "run", tmp_path / "run#2", home / "sessions" / "ab12cd34"
    for folder in (plain, hashed, saved):
        shutil.copytree(SAMPLE, folder)
        assert find_moment(Bookmarks(folder).link(7)) == (folder, 7)
    assert Bookmarks(saved).link(7) == "ab12cd34#7"
    assert find_moment(str(hashed)) == (hashed, None)
    assert find_moment("last#3")[1] == 3


@pytest.mark.parametrize(
    ("link", "complaint"),
    [
        (f"{SAMPLE}#x", "'x' is not an event"),
        (f"{SAMPLE}#", "not an event"),
        ("nowhere#3", "no session 'nowhere'"),
    ],
)
def test_a_bad_link_is_named(link, complaint):
    with pytest.raises(InputError, match=complaint):
        find_moment(link)


def test_an_event_that_the_log_lacks_is_named():
    with pytest.raises(InputError, match="no event 600; give one from 1 to 59"):
        replay_session(SAMPLE, 600)


@pytest.mark.slow
def test_a_replay_loads_no_model_client_changes_nothing_and_hands_on_a_fork(tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "copy")

    def contents():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    before = contents()
    done = subprocess.run([sys.executable, "-c", WITHOUT_A_TERMINAL, folder], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["copy True ('human', 'same')", "[]"], done.stderr
    assert contents() == before
