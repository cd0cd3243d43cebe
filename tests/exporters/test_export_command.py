import json
import shutil
from pathlib import Path

import pytest

from pairlab.errors import InputError
from pairlab.exporters import FORMATS, export_sessions
from pairlab.exporters.privacy import MachineMask
from pairlab.exporters.session_text import clipped
from pairlab.record.log import LOG_NAME, STORE_NAME
from tests.support.exports import SHAPES, export, samples
from tests.support.sessions import Saved, pairlab

sample = pytest.fixture(samples)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def text_of(exported):
    return "".join(path.read_bytes().decode() for path in exported.files if path.suffix != ".patch")


def copy_of(saved, folder):
    return Saved(shutil.copytree(saved.folder, folder))


@pytest.mark.parametrize("shape", SHAPES)
def test_every_format_takes_every_session_and_tells_nothing_of_the_machine(sample, shape, tmp_path):
    saved = sample(shape)
    before = contents(saved.folder)
    is_scripted = any(seat.member.scripted for seat in saved.state.seats.values())
    for name in FORMATS:
        exported = export(saved, name, tmp_path / name)
        assert all(path.resolve().is_relative_to(tmp_path / name) for path in exported.files)
        text = text_of(exported)
        assert ("(scripted)" in text) == is_scripted
        for unwanted in (str(tmp_path.parent), "127.0.0.1", "SECRET-KEY", "\0", "\x1b", "$0.00"):
            assert unwanted not in text, name
    assert contents(saved.folder) == before


def test_the_samples_do_hold_what_exports_must_leave_out(sample, tmp_path):
    assert str(tmp_path.parent) in sample("nasty").outputs("A")[1]
    reason = sample("error").state.verdict.reason
    assert "127.0.0.1" in reason and str(tmp_path.parent) in reason


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("cannot read /srv/team/keys/a.toml: denied", "cannot read …/a.toml: denied"),
        ("acp:/opt/bin/agent --fast", "acp:…/agent --fast"),
        ("hosted_vllm//models/ours/seven", "hosted_vllm/…/seven"),
        ("no answer from https://llm.example/v1", "no answer from [address]"),
        ("openrouter/qwen/coder changed src/a/b.py", "openrouter/qwen/coder changed src/a/b.py"),
    ],
)
def test_the_harness_s_own_words_lose_every_path_and_address(text, masked, tmp_path):
    assert MachineMask(tmp_path, []).harness_text(text) == masked


def test_a_seat_s_words_lose_only_this_machine_s_paths(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    text = "\x1b[1m/home/me/a.py /home/men /x/home/me /usr/lib/a.py http://localhost:80/a"
    assert MachineMask(tmp_path, []).text(text) == text.replace("/home/me/a.py", "~/a.py")


def test_a_shell_s_cursor_codes_do_not_clutter_its_output():
    assert clipped("\x1b[?2004h$ ls\x1b[K\n") == "$ ls"


def test_the_command_reports_its_files_and_notes_as_json(sample, tmp_path):
    done = pairlab("export", sample("three").folder, "--format", "CooperBench", "--out", tmp_path, "--json")
    (entry,) = json.loads(done.stdout)["sessions"]
    assert entry["id"] == sample("three").state.origin.id
    assert {Path(name) for name in entry["files"]} == set(Path(entry["path"]).iterdir())
    assert any("only features 1 and 2" in note for note in entry["notes"])


def test_an_unknown_format_gets_one_line_and_writes_nothing(sample, tmp_path):
    done = pairlab("export", sample("pass").folder, "--format", "htm", "--out", tmp_path / "a.html")
    assert (done.returncode, done.stderr) == (
        2,
        "pairlab: there is no format named 'htm'; did you mean html?\n",
    )
    assert not contents(tmp_path)


@pytest.mark.parametrize("name", FORMATS)
def test_two_sessions_with_one_id_do_not_overwrite_each_other(sample, name, tmp_path):
    folders = [sample("conflict").folder, sample("unfinished").folder]
    first, second = export_sessions([*folders, folders[0]], name, tmp_path / "out")
    assert first.id == second.id
    assert not set(first.files) & set(second.files)
    assert {*first.files, *second.files} == {path for path, data in contents(tmp_path).items() if data}


@pytest.mark.parametrize("name", FORMATS)
def test_an_existing_file_is_replaced_only_by_force(sample, name, tmp_path):
    last = export(sample("pass"), name, tmp_path / "out").files[-1]
    whole = contents(tmp_path)
    last.write_text("mine")
    with pytest.raises(InputError, match="--force"):
        export(sample("pass"), name, tmp_path / "out")
    assert last.read_text() == "mine"
    export(sample("pass"), name, tmp_path / "out", force=True)
    assert contents(tmp_path) == whole


def test_a_page_goes_inside_a_folder_that_is_named(sample, tmp_path):
    name = f"tiny-{sample('pass').state.origin.id}.md"
    assert export(sample("pass"), "markdown", tmp_path).path == tmp_path / name
    assert (
        export(sample("pass"), "markdown", tmp_path / "new", as_folder=True).path == tmp_path / "new" / name
    )


def test_force_replaces_no_link_and_no_part_of_a_session(sample, tmp_path):
    saved = copy_of(sample("pass"), tmp_path / "session")
    (tmp_path / "link").symlink_to("elsewhere")
    (tmp_path / "file").write_text("mine")
    before = contents(tmp_path)
    for name, out, cause in (
        ("html", tmp_path / "link", "not a plain file"),
        ("html", saved.folder / LOG_NAME, "part of a session"),
        ("patch", saved.folder / STORE_NAME, "part of a session"),
        ("patch", tmp_path / "file", "not a folder"),
    ):
        with pytest.raises(InputError, match=cause):
            export(saved, name, out, force=True)
    assert contents(tmp_path) == before


def test_one_damaged_session_leaves_nothing_of_the_others(sample, tmp_path):
    damaged = copy_of(sample("conflict"), tmp_path / "damaged")
    tree = damaged.state.seats["B"].tree
    (damaged.folder / STORE_NAME / tree[:2] / tree[2:]).unlink()
    with pytest.raises(InputError, match="damaged has lost some of its files"):
        export_sessions([sample("pass").folder, damaged.folder], "patch", tmp_path / "new" / "out")
    assert list(tmp_path.iterdir()) == [damaged.folder]


def test_a_failure_while_files_are_put_in_place_brings_the_old_ones_back(sample, tmp_path, monkeypatch):
    folders = [sample("pass").folder, sample("conflict").folder]
    (first,) = export_sessions(folders[:1] * 2, "patch", tmp_path)
    first.files[0].write_text("mine")
    before, rename = contents(tmp_path), Path.rename

    def failing(source, target):
        if target.name == "B.patch" and target.parent != first.path:
            raise OSError(28, "No space left on device")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", failing)
    with pytest.raises(InputError, match="No space left"):
        export_sessions(folders, "patch", tmp_path, force=True)
    assert contents(tmp_path) == before
