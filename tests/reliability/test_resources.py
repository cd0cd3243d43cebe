"""What the machine runs out of is never taken for the team's fault, and one seat cannot use it all up."""

import errno
import os
from types import SimpleNamespace

import pytest

from pairlab.errors import InputError
from pairlab.launch.doctor import check_machine
from pairlab.sandbox import base, disk
from pairlab.sandbox.kinds import SANDBOXES
from pairlab.scratch import brief_folder
from pairlab.vcs.store import Store
from tests.support.machine import IMAGE, processes_with, require_sandbox
from tests.support.sessions import bash, create, finish, run
from tests.support.tiny_task import solve, write_files

MEGABYTE = 1024**2


@pytest.fixture
def room(monkeypatch, tmp_path):
    """A file that says how many megabytes are free. Without it, plenty are."""
    gauge = tmp_path / "room"

    def statvfs(folder):
        free = int(gauge.read_text() or 0) if gauge.exists() else 10_000
        return SimpleNamespace(f_files=0, f_favail=0, f_blocks=1, f_frsize=MEGABYTE, f_bavail=free)

    monkeypatch.setattr(disk, "os", SimpleNamespace(statvfs=statvfs))
    return gauge


@pytest.mark.parametrize(
    "mishap",
    [
        "echo 0 > ROOM",
        "echo 0 > ROOM; sleep 1; rm ROOM",
        "echo 100 > ROOM; echo 'cp: No space left on device'",
    ],
)
@pytest.mark.slow
async def test_a_full_disk_is_an_error_and_resuming_repeats_the_step_that_met_it(task, room, mishap):
    once = f"if mkdir {room}.met; then {mishap.replace('ROOM', str(room))}; else "
    saved = await run(task, [bash(once + "sed -i 2s/None/1/ shapes.py; fi")])
    assert saved.summary["outcome"] == "error" and "is full" in saved.state.verdict.reason
    room.unlink(missing_ok=True)
    assert (await finish(saved.folder)).summary["outcome"] == "pass"


async def test_a_full_disk_is_never_taken_for_a_sandbox_that_does_not_work(task, room, isolated):
    room.write_text("5")
    with pytest.raises(disk.DiskFull):
        await SANDBOXES[isolated].obstacle(base.ImageSource(IMAGE))
    assert [check.status for check in await check_machine() if check.name == "folders"] == ["broken"]


async def test_a_seat_that_only_says_the_disk_is_full_is_judged_as_usual(task, room):
    saved = await run(
        task, [bash("echo No space left on device"), solve(1, "open('/dev/full', 'wb', 0).write(b'x')")]
    )
    assert saved.summary["outcome"] == "tests_failed"


@pytest.mark.slow
async def test_hidden_tests_that_find_no_space_even_on_the_reference_give_an_error(task):
    manifest = task / "task.toml"
    manifest.write_text(manifest.read_text().replace('-v"', '-v && cat shapes.py > /dev/full"'))
    saved = await run(task, [solve(1)])
    assert saved.summary["outcome"] == "error" and "no space left" in saved.state.verdict.reason


async def test_a_start_that_fails_or_is_killed_leaves_its_folder_free_for_the_next(
    task, tmp_path, monkeypatch
):
    def fail(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    out = tmp_path / "out"
    with monkeypatch.context() as patch, pytest.raises(InputError, match="No space left"):
        patch.setattr(Store, "copy_to", fail)
        await create(task, [solve(1)], out=out)
    assert not list(out.iterdir())
    write_files(out, {"objects/mine": "kept"})
    with pytest.raises(InputError, match="already holds something"):
        await create(task, [solve(1)], out=out)
    write_files(out, {".events.jsonl": "{"})
    assert await create(task, [solve(1)], out=out) == out
    assert sorted(path.name for path in out.iterdir()) == ["events.jsonl", "objects"]


def test_a_brief_folder_that_a_kill_left_goes_when_the_next_is_made():
    with brief_folder() as held:
        left = write_files(held.with_name(f"{held.name}-killed"), {"index": ""})
        with brief_folder():
            assert held.exists() and not left.exists()


@pytest.mark.slow
async def test_a_file_that_grows_without_end_meets_a_limit(task, any_sandbox, monkeypatch):
    monkeypatch.setattr(base, "FILE_LIMIT", MEGABYTE)
    growing = [bash("yes | head -c 5000000 > log"), bash("wc -c < log"), solve(1)]
    saved = await run(task, growing, sandbox=any_sandbox)
    assert "[a file can be at most" in saved.outputs("A")[0] and saved.outputs("A")[1] == str(MEGABYTE)
    assert saved.summary["outcome"] == "pass"


@pytest.mark.slow
@pytest.mark.parametrize(
    "burst",
    [
        "sh -c 'for n in $(seq 2000); do sleep 600.4321 & done'",
        """python3 -c "import subprocess; [subprocess.Popen(['sleep', '600.4321']) for _ in range(2000)]" """,
    ],
)
async def test_a_burst_of_processes_meets_dockers_limit_and_both_seats_carry_on(task, burst):
    word = f"600.{os.getpid()}"
    seats = (
        [bash(burst.replace("600.4321", word)), bash("echo alive"), solve(1)],
        [bash("echo alive"), solve(2)],
    )
    saved = await run(task, *seats, sandbox=require_sandbox("docker"))
    assert "[this sandbox allows 1,024 processes and threads at once]" in saved.outputs("A")[0]
    assert saved.outputs("A")[1] == saved.outputs("B")[0] == "alive"
    assert saved.summary["outcome"] == "pass" and not processes_with(f"sleep\0{word}")
