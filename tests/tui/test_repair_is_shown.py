"""A repair is never silent: in the verdict, the forecast, the merge view, the library and the exports."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from pairlab.automerge import auto_mends
from pairlab.catalog.library import Library
from pairlab.catalog.listing import read_listing, read_state
from pairlab.catalog.query import parse_filter
from pairlab.diagnosis import diagnose
from pairlab.exporters.rewards import team_reward
from pairlab.record import events as ev
from pairlab.record.log import open_store, write_log
from pairlab.record.verdict import Merge, Rescue, Verdict
from pairlab.record.view import trees_named, view
from pairlab.session.local import LocalConnection
from pairlab.text.events import describe
from pairlab.text.verdicts import explain, headline_of
from pairlab_tui.cli.home import _ending
from pairlab_tui.drawing.hunks import hunk_blocks
from pairlab_tui.drawing.merges import merge_blocks
from pairlab_tui.follower import FileCache
from pairlab_tui.listing_text import standing_words
from pairlab_tui.screens.results import OpenSession
from tests.support.exports import export
from tests.support.sessions import run
from tests.support.tiny_task import solve, tree_of
from tests.tui.staging import StagedSession

TREE = "1" * 40


@pytest.mark.parametrize(
    ("outcome", "fields", "words"),
    [
        ("pass", {"passed": True, "tree": TREE}, "The merge conflicted. It was repaired by auto, and every"),
        ("pass", {"passed": True, "tree": TREE, "caveat": "no test ran"}, "Note that no test ran."),
        ("conflict", {"obstacle": "it is binary"}, "by auto did not finish the merge: it is binary."),
        ("conflict", {"tree": TREE, "obstacle": "feature 2 fails on it"}, "by auto, but feature 2 fails"),
    ],
)
def test_a_verdict_says_what_came_of_the_repair(outcome, fields, words):
    rescue = Rescue(way="repair", by="auto", **fields)
    verdict = Verdict(outcome=outcome, rules="strict", merge=Merge(status="conflict"), rescues=[rescue])
    assert words in explain(verdict) and "rules" not in explain(verdict)
    assert ("repair" in str(headline_of(verdict))) == (outcome == "pass")


@pytest.mark.parametrize(
    ("sides", "expected"),
    [
        (["f(a, b)\n", "f(a, c)\n"], True),
        (["f(b)\n", "f(c)\n"], False),
        (["f(a, b)\n", "f(a, c)\n", "f(a, d)\n"], True),
        (["f(a, b)\n", None], False),
    ],
)
def test_the_forecast_knows_which_conflicts_auto_mends(store, tmp_path, sides, expected):
    files = [{"kept": "\n", **({"x.py": text} if text else {})} for text in ("f(a)\n", *sides)]
    base, *trees = (tree_of(store, tmp_path, own) for own in files)
    assert auto_mends(store, base, [(base, tree) for tree in trees]) is expected


def test_the_log_of_worktrees_says_on_its_one_line_that_auto_mends_a_conflict():
    state = read_state(Path(__file__).parents[1] / "samples" / "session-worktrees-1")
    lines = [describe(entry).text for entry in state.story if isinstance(entry.event, ev.Forecast)]
    assert lines == ["the merge conflicts in shapes.py:1, which auto mends"]


@pytest.mark.parametrize("hidden_tests", [True, False])
@pytest.mark.parametrize(
    ("mends", "tried", "is_suggested"), [(True, (), True), (False, (), False), (True, ("auto",), False)]
)
def test_home_suggests_a_repair_only_where_one_could_help(tmp_path, mends, tried, is_suggested, hidden_tests):
    session = StagedSession(tmp_path, hidden_tests=hidden_tests)
    session.collide()
    session.emit(ev.Forecast(merge=session.merge().model_copy(update={"auto_mends": mends})))
    session.judge("conflict", repair=tried, hidden_tests=hidden_tests)
    write_log(tmp_path, session.events)
    banner = _ending(OpenSession("run", tmp_path), Library()).text
    assert ("pairlab judge staged --repair auto" in banner) == is_suggested
    assert ("pairlab apply staged" in banner) != hidden_tests


def drawn(blocks):
    return "\n".join(row.plain for index in range(len(blocks)) for row in blocks[index].draw(120))


def importing(name):
    return {"tool": "edit", "path": "shapes.py", "old": "def one", "new": f"import {name}\n\n\ndef one"}


@pytest.mark.slow
async def test_a_repaired_pass_says_so_wherever_it_is_read_and_no_seat_sees_it_coming(task, tmp_path):
    seats = [solve(1), importing("os")], [solve(2), importing("re")]
    saved = await run(task, *seats, repair=["auto"], reveal=["forecast"])
    state, store = saved.state, open_store(saved.folder)
    assert (state.verdict.outcome, state.verdict.repaired_by) == ("pass", "auto")

    assert state.forecast.auto_mends is True
    seen = list(view(saved.events, "A"))
    assert {one.merge.auto_mends for one in seen if isinstance(one, ev.Forecast)} == {None}
    assert state.verdict.repaired.tree not in {tree for event in seen for tree in trees_named(event)}

    files = FileCache(LocalConnection(SimpleNamespace(events=saved.events, store=store)))
    repaired, as_git_left_it = drawn(await merge_blocks(files, state, state.verdict.merge)).split(
        "As git left"
    )
    assert all(words in repaired for words in ("As auto repaired it", "import os", "import re"))
    assert "<<<<<<<" in as_git_left_it and "<<<<<<<" not in repaired
    by_hunk = drawn(await hunk_blocks(files, state, state.verdict.merge, state.verdict.merge.tree, 120))
    assert "conflict: A and B, repaired" in by_hunk and "Repaired" in by_hunk

    listing = read_listing(saved.folder)
    assert standing_words(listing)[0] == "✓ repaired" and parse_filter("repaired:yes")(listing)
    [conflict] = [finding for finding in diagnose(saved.folder).findings if finding.kind == "conflict"]
    assert "until it was repaired" in conflict.text
    assert team_reward(state) == 0

    export(saved, "html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "Passed after repair" in page and 'id="repair"' in page
    export(saved, "cooperbench", tmp_path / "logs")
    scores, facts = (
        json.loads(next(tmp_path.rglob(name)).read_text()) for name in ("eval.json", "result.json")
    )
    assert not (scores["both_passed"] or scores["feature1"]["passed"] or scores["feature1"]["tests_passed"])
    assert [(one["by"], one["passed"]) for one in facts["pairlab"]["repairs"]] == [("auto", True)]
