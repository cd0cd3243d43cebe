import shutil

import pytest

from pairlab.errors import InputError
from pairlab.launch.clean import clean
from tests.support.sessions import bash, finish, running, until
from tests.support.tiny_task import solve, write_files

pytestmark = pytest.mark.usefixtures("tests_always_pass")


async def interrupted(task, cue):
    async with running(task, [solve(1), bash(f"test -e {cue} || sleep 600")]) as (hosted, saved):
        await until(hosted, lambda state: state.seats["A"].steps == 2)
        with pytest.raises(InputError, match="another pairlab is at work"):
            await clean()
    return saved.folder


async def test_caches_and_leftovers_go_and_whatever_can_be_resumed_stays(task, home, tmp_path):
    kept, deleted = [await interrupted(task, tmp_path / "cue") for _ in range(2)]
    shutil.rmtree(deleted)
    ours = {
        "cache/conflicts/a.json": "x" * 1000,
        "cache/scratch/killed/file": "x",
        "cache/repos/one/HEAD": "x",
        "sessions/killed/.events.jsonl": "",
        "sessions/killed/objects/pack/a": "x",
    }
    theirs = {"datasets/file": "x", "experiments/one/experiment.json": "x", "cache/other/file": "x"}
    write_files(home, ours | theirs)
    (home / "cache/repos/link").symlink_to(kept)

    def counts(freed):
        return {item.name: item.count for item in freed if item.name != "sockets"}

    expected = {"conflicts": 1, "repos": 2, "scratch": 1, "workspaces": 1, "false starts": 1}
    assert counts(await clean(dry_run=True)) == counts(await clean()) == expected
    assert [name for name in ours | theirs if (home / name).exists()] == list(theirs)
    assert len(list(home.glob("workspaces/*"))) == 1 and counts(await clean()) == {}
    (tmp_path / "cue").touch()
    assert (await finish(kept)).summary["outcome"] == "pass"
