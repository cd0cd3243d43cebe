"""Findings on the observer's screens, and never on a seat's."""

import asyncio
import os
import threading

import pytest

from pairlab.diagnosis import Finding
from pairlab.diagnosis.model_labels.labels import (
    Discarded,
    Key,
    QuotedFinding,
    Reading,
    log_digest,
    save_reading,
)
from pairlab_tui.screens.session import review, with_findings
from tests.support.quarrels import PROMISE, break_promise, broken_promise, finish, promising
from tests.support.sessions import PAIRLAB, WAIT, tell
from tests.support.tiny_task import solve
from tests.support.tmux import terminal
from tests.tui.play.seated import seated
from tests.tui.replaying import replaying
from tests.tui.staging import SMALL, watching

NEXT, EARLIER = "right_square_bracket", "less_than_sign"
TELLING = ("commitment", "broken promise", "lasting conflict", "finding", "Why it failed", "Promises kept")


@pytest.fixture
def reviews(monkeypatch):
    """The thread of each review. There is no rest between them."""
    threads = []

    def review_of(folder):
        threads.append(threading.current_thread())
        return review.review_of(folder)

    monkeypatch.setattr(with_findings, "review_of", review_of)
    monkeypatch.setattr(with_findings, "REST_SECONDS", 0)
    monkeypatch.setattr(with_findings, "REST_RATIO", 0)
    return threads


def lane(viewer, seat):
    return next(row for row in viewer.text("Timeline").split("\n") if row.startswith(f"│ {seat} "))


async def shows_nothing_of_them(viewer):
    for key in ("d", "M", NEXT, EARLIER):
        await viewer.press(key)
        assert viewer.screen.overlay is None
    viewer.app.clear_notifications()
    await viewer.until(lambda: not any(word in viewer.text() for word in TELLING))
    assert "!" not in viewer.text("Timeline")


@pytest.mark.slow
async def test_a_replay_marks_findings_and_steps_through_their_evidence(tmp_path):
    session = broken_promise(tmp_path)
    async with replaying(session) as viewer:
        await viewer.sees("Why it failed", "commitment")
        assert "!" in lane(viewer, "A")
        await viewer.press("d", "down", "down")
        await viewer.sees("broken promise · A · likely · commitment", PROMISE, pane="sheet")
        await viewer.press("enter")
        await viewer.until(lambda: viewer.player.seq == session.seqs["edit"])
        finding = viewer.screen.trail.picked
        visited = set()
        for _ in finding.events:
            await viewer.press(EARLIER)
            visited.add(viewer.player.seq)
        assert visited == set(finding.events) >= set(session.seqs.values())

        await viewer.press("p")
        await shows_nothing_of_them(viewer)
        assert viewer.player.seq == session.seqs["edit"]


@pytest.mark.slow
async def test_a_failure_opens_on_its_reason_with_the_evidence_a_key_away(tmp_path):
    session = broken_promise(tmp_path)
    async with replaying(session, SMALL, at=None) as viewer:
        await viewer.sees("Why it failed", "evidence")
        why = viewer.screen.trail.review.diagnosis.why
        assert viewer.player.seq == session.seqs["edit"]
        assert why.title in viewer.text()
        assert "".join(why.text.replace("`", "").split()) in "".join(viewer.text().split())
        await viewer.press(*[EARLIER] * why.events.index(viewer.player.seq))
        assert viewer.player.seq == why.events[0]
        await viewer.press("d")
        await viewer.sees(f"! {why.title}", pane="sheet")
        await viewer.press("escape", "T", EARLIER, "greater_than_sign")
        assert viewer.screen.overlay.sheet.picked.event.seq == why.events[0]


@pytest.mark.slow
@pytest.mark.parametrize(("at", "key"), [(1, "t"), (None, "home"), (None, "T"), (None, "p")])
async def test_the_reason_moves_no_one_who_has_chosen_a_place(tmp_path, monkeypatch, at, key):
    may_finish = threading.Event()
    monkeypatch.setattr(with_findings, "review_of", lambda path: may_finish.wait() and review.review_of(path))
    async with replaying(broken_promise(tmp_path), SMALL, at=at) as viewer:
        try:
            await viewer.press(key)
        finally:
            may_finish.set()
        await viewer.until(lambda: viewer.screen.trail.reason)
        assert viewer.player.seq == 1
        assert viewer.screen.finding_bar.display == (key != "p")


async def test_a_saved_reading_shows_as_text_with_the_metrics_one_key_away(tmp_path):
    session, seq = broken_promise(tmp_path), 1
    finding = Finding(
        kind="work_overlap",
        cause=None,
        seat=None,
        text="[red]Both[/] \x1b]0;x\x07 did it.",
        events=(seq,),
        at=seq,
        sure="model-labelled",
    )
    reading = Reading(
        model="vendor/reader",
        key=Key(model="", prompt="", log=log_digest(tmp_path)),
        at="",
        labels=[QuotedFinding(finding=finding, quotes=())],
        discarded=[Discarded(symptom="repetition", why="")],
    )
    save_reading(tmp_path, reading)
    async with replaying(session, SMALL) as viewer:
        await viewer.press("d")
        await viewer.sees("Why it failed", pane="sheet")
        await viewer.press("left_square_bracket")
        await viewer.sees("As vendor/reader read it", "1 label discarded", "work overlap · model-labelled")
        assert "[red]Both[/] ␛]0;x␇ did it." in viewer.text()
        await viewer.press("v")
        await viewer.sees("Promises kept", "0%")
        await viewer.press("escape")
        await viewer.until(lambda: viewer.screen.overlay is None)
        assert (viewer.player.seq, viewer.screen.trail.picked) == (1, None)


@pytest.mark.slow
async def test_the_observer_sees_findings_as_they_arise_and_a_seats_perspective_does_not(tmp_path, reviews):
    session = promising(tmp_path)
    async with watching(session, folder=tmp_path) as viewer:
        await viewer.until(lambda: viewer.screen.trail.review)
        assert "!" not in viewer.text("Timeline")
        break_promise(session)
        await viewer.sees("commitment")
        assert "!" in lane(viewer, "A")
        await viewer.press("p")
        await shows_nothing_of_them(viewer)
        await viewer.press("p", "p")
        finish(session, "conflict")
        await viewer.sees("FAILED", "d findings", pane="sheet")
        await viewer.press("d")
        await viewer.sees("broken promise", pane="sheet")
    assert threading.main_thread() not in reviews
    assert len(reviews) < 6


@pytest.mark.slow
async def test_a_seats_own_connection_is_never_diagnosed(tmp_path, reviews):
    session = break_promise(promising(tmp_path))
    async with watching(session, seat="B", folder=tmp_path) as viewer:
        await viewer.sees(PROMISE)
        await shows_nothing_of_them(viewer)
    assert reviews == []


@pytest.mark.slow
async def test_a_review_in_its_own_process_is_the_same(tmp_path):
    broken_promise(tmp_path)
    assert await review.review_apart(tmp_path) == review.review_of(tmp_path)


async def test_a_review_in_its_own_process_ends_with_the_screen(tmp_path, monkeypatch):
    mark = tmp_path / "pid"
    endless = f"import os, signal; os.symlink(str(os.getpid()), '{mark}'); signal.pause()"
    monkeypatch.setattr(review, "_APART", endless)
    task = asyncio.create_task(review.review_apart(tmp_path))
    while not mark.is_symlink():
        assert not task.done()
        await asyncio.sleep(0.01)
    task.cancel()
    await asyncio.wait([task])
    with pytest.raises(ProcessLookupError):
        os.kill(int(mark.readlink().name), 0)


def test_a_fault_in_the_analysis_is_told_and_ends_no_run(tmp_path, monkeypatch):
    broken_promise(tmp_path)
    (tmp_path / "readings.json").write_text("{")
    found = review.review_of(tmp_path)
    assert found.faults
    assert "readings.json is damaged" in found.problems[0]
    monkeypatch.setattr("pairlab.diagnosis.diagnose", lambda _: 1 / 0)
    assert "ZeroDivisionError" in review.review_of(tmp_path).problems[0]


@pytest.mark.slow
async def test_the_play_screen_shows_none_of_a_partners_faults(task, reviews):
    partner = [tell("I will leave shapes.py alone."), solve(2), tell("Over to you."), WAIT]
    async with seated(task, partner) as person:
        await person.sees("Over to you.")
        assert "commitment" in review.review_of(person.saved.folder).diagnosis.causes
        person.press("d", "M", NEXT)
        await person.settles()
        assert not any(word in person.text() for word in TELLING)
    assert reviews == []


@pytest.mark.slow
@pytest.mark.parametrize("size", [(160, 45), (80, 24)])
def test_the_first_cause_is_within_three_keys_of_the_library(tmp_path, size):
    session = broken_promise(tmp_path / "failed")
    with terminal([*PAIRLAB, "sessions", tmp_path], size) as screen:
        screen.sees("✗ conflict")
        screen.press("Enter")
        screen.sees("REPLAY", "Why it failed", "commitment")
        screen.press("]")
        screen.sees("evidence", f"{session.seqs['edit']}/{len(session.events)}")


@pytest.mark.slow
async def test_a_narrow_bar_drops_its_aside_before_the_way_to_the_finding(tmp_path):
    finding = Finding(
        kind="conflict", cause=None, seat="A", text="A clash.", events=(1,), at=1, sure="likely"
    )
    async with replaying(broken_promise(tmp_path), SMALL) as viewer:
        await viewer.sees("Why it failed")
        viewer.screen.finding_bar.tell(finding, "Why it failed", aside=" · also communication")
        await viewer.sees("A clash.", "] go there")
