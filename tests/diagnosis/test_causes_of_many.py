"""Causes across sessions: the library's filter, and the report's section."""

import json
import re

import pytest

from pairlab.catalog.library import Library
from pairlab.catalog.query import parse_filter, to_diagnose
from pairlab.diagnosis import cache
from pairlab.diagnosis.cache import Digests
from pairlab.errors import InputError
from pairlab.reports import load_corpus
from pairlab.reports.comparisons import ReportInput
from pairlab.reports.document import Table
from pairlab.reports.sections import SECTIONS, causes
from pairlab_tui.cli.sessions import sessions
from tests.support.library import IMPORTED, write_session
from tests.support.quarrels import break_promise, broken_promise, finish, kept_promise, promising
from tests.tui.home.visiting import at_home, remembering


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    root = tmp_path_factory.mktemp("shelf")
    broken_promise(root / "broken")
    kept_promise(root / "kept")
    write_session(root / "solo", seats=["vendor/big"])
    write_session(root / "hollow", steps=0, imported=IMPORTED, outcome="conflict")
    return root


def kept_by(text, root):
    listings, found = Library(root).listings(), Digests(root)
    for listing in to_diagnose(text, listings):
        found.read(listing.folder)
    found.save()
    return {listing.id for listing in filter(parse_filter(text, found), listings)}


def test_the_filter_keeps_a_cause_and_never_calls_an_unchecked_session_clean(shelf):
    assert kept_by("cause:Commitment", shelf) == kept_by("cause:any", shelf) == {"broken"}
    assert kept_by("cause:expectation,none", shelf) == {"kept"}
    assert kept_by("cause:commitment outcome:pass", shelf) == set()
    with pytest.raises(InputError, match="did you mean commitment"):
        kept_by("cause:comitment", shelf)


def test_a_session_is_diagnosed_only_when_asked_and_again_only_when_it_changes(tmp_path, monkeypatch):
    session, read, diagnose = promising(tmp_path / "one"), [], cache.diagnose
    monkeypatch.setattr(
        cache, "diagnose", lambda folder, **given: read.append(folder) or diagnose(folder, **given)
    )
    kept_by("task:shop cause:", tmp_path)
    kept_by("task:other cause:any", tmp_path)
    assert read == []
    assert kept_by("cause:commitment", tmp_path) == kept_by("cause:any", tmp_path) == set()
    assert len(read) == 1
    finish(break_promise(session), "conflict")
    assert kept_by("cause:commitment", tmp_path) == {"one"}


def test_the_command_filters_by_cause(shelf, capsys):
    sessions(shelf, cause="commitment", json=True)
    [listed] = json.loads(capsys.readouterr().out)["sessions"]
    assert (listed["id"], listed["causes"][0]) == ("broken", "commitment")
    sessions(shelf, cause="any")
    assert re.search(r"\n +broken .* conflict +commitment", capsys.readouterr().out)


@pytest.mark.slow
async def test_the_home_screen_filters_and_previews_but_not_a_session_that_a_person_is_still_in(tmp_path):
    broken_promise(tmp_path / "broken")
    break_promise(promising(tmp_path / "played", kind="human"))
    async with at_home(remembering(tmp_path, tab="sessions", selected=str(tmp_path / "played"))) as visitor:
        await visitor.sees("2 sessions", "It crashed or was interrupted", "Seats")
        await visitor.settles()
        assert "promise" not in visitor.text()
        await visitor.press("c", "c")
        await visitor.sees("cause:commitment", "1 of 2", "Why it failed", "broken promise · A")
        assert [listing.id for listing in visitor.screen.tab.shown] == ["broken"]


def test_the_report_gives_causes_and_metrics_with_the_sessions_that_could_be_checked(shelf):
    section = causes.build(ReportInput(load_corpus([shelf])))
    found = {
        (row["condition"] == "old-run", row["among"]): (
            row["sessions"],
            row["checked"],
            row["found"],
            row["rate"],
        )
        for row in section.data["causes"]
        if row["cause"] == "commitment"
    }
    assert found == {
        (False, "failed"): (1, 1, 1, 1),
        (False, "passed"): (1, 1, 0, 0),
        (True, "failed"): (1, 0, None, None),
        (True, "passed"): (0, 0, None, None),
    }
    kept = {
        (row["checked"], row["mean"])
        for row in section.data["social_metrics"]
        if row["metric"] == "promises_kept"
    }
    assert kept == {(2, 0.5), (0, None)}
    cells = [
        cell for block in section.blocks if isinstance(block, Table) for row in block.rows for cell in row
    ]
    assert {"1 of 1", "50.0% (2)"} <= set(cells)
    assert causes.build in SECTIONS
    assert causes.build(ReportInput(load_corpus([shelf / "solo"]))) is None


def test_a_slow_search_for_causes_says_how_far_it_is(shelf, monkeypatch):
    monkeypatch.setattr("pairlab.text.progress.PROGRESS_SECONDS", -1)
    told = []
    causes.build(ReportInput(load_corpus([shelf]), tell=told.append))
    assert [line.partition(" sessions")[0] for line in told] == [
        f"Finding causes: {done} of 3" for done in range(3)
    ]
