"""The merge view cuts every version of a file at the same places."""

import random

import pytest

from pairlab.record.fold import fold_all
from pairlab.session.local import LocalConnection
from pairlab_tui.drawing.hunks import BASE, RESULT, merge_hunks
from pairlab_tui.follower import FileCache
from tests.tui.staging import StagedSession

LINES = [f"line {number}\n" for number in range(30)]


async def hunks_of(session):
    state = fold_all(session.events)
    hunks, _ = await merge_hunks(
        FileCache(LocalConnection(session)), state, state.forecast, state.forecast.tree
    )
    return state, hunks


@pytest.mark.parametrize("seed", range(8))
async def test_putting_a_versions_side_of_every_hunk_into_the_base_gives_that_version(tmp_path, seed):
    chance, session = random.Random(seed), StagedSession(tmp_path, files={"f": "".join(LINES)})
    for seat in "AB":
        lines = LINES[:]
        for _ in range(3):
            start = chance.randrange(len(lines) + 1)
            lines[start : start + chance.randrange(3)] = [f"by {seat}\n"] * chance.randrange(3)
        session.write(seat, "f", "".join(lines))
    state, hunks = await hunks_of(session)
    assert any(hunk.is_conflict for hunk in hunks) == (state.forecast.status == "conflict")
    for version, tree in {**session.trees, RESULT: state.forecast.tree}.items():
        rebuilt = [line.rstrip() for line in LINES]
        for hunk in sorted(hunks, key=lambda hunk: -hunk.lines[BASE].start):
            base, own = hunk.lines[BASE], hunk.lines[version]
            rebuilt[base.start - 1 : base.stop - 1] = hunk.sources[version].lines[
                own.start - 1 : own.stop - 1
            ]
        assert rebuilt == session.store.read(tree, "f").decode().splitlines()


async def test_a_deleted_or_binary_file_is_a_conflict_without_markers(tmp_path):
    session = StagedSession(tmp_path, files={"gone": "".join(LINES)})
    session.edit("A", "gone", "line 3", "three")
    session.write("B", "gone", None)
    for seat in "AB":
        session.write(seat, "image", b"\0" + seat.encode())
    _, (gone, image) = await hunks_of(session)
    assert (gone.is_conflict, gone.changers, gone.sources["B"]) == (True, ("A", "B"), None)
    assert (image.is_conflict, image.lines) == (True, {})
