"""Each kind of finding, and the near miss that must not give it."""

import shutil

import pytest

from pairlab.diagnosis import KINDS, diagnose
from pairlab.record import events as ev
from pairlab.record.verdict import Merge
from pairlab.vcs.diffs import patch
from tests.support.staged import GET, MAIN, PUT, Stage


@pytest.fixture
def stage(tmp_path):
    return Stage(tmp_path)


def of(folder, kind):
    return [finding for finding in diagnose(folder, every_kind=True).findings if finding.kind == kind]


def faults(folder):
    return [(finding.kind, finding.seat) for finding in diagnose(folder, every_kind=True).faults]


def test_the_conflict_that_lasted_is_named_and_not_one_that_was_mended(stage):
    stage.edit("A", GET, "return 1")
    stage.edit("B", GET, "return 2")
    stage.edit("B", "return 2", GET)
    theirs = stage.edit("B", PUT, "self.keep(key)")
    lasting = stage.edit("A", PUT, "self.hold(key)")
    stage.edit("B", MAIN, "    print()")
    first = diagnose(stage.finish()).findings[0]
    assert (first.kind, first.seat, first.at, first.cause, first.sure) == (
        "conflict",
        "A",
        lasting,
        None,
        "fact",
    )
    assert "Store.put in shop/store.py" in first.text
    assert theirs in first.events


def test_a_running_session_is_not_blamed_for_what_it_may_yet_do(stage):
    stage.say("A", "I added restock() to store.py. Which lines do you need?")
    stage.say("B", "Hello", to="A", read=False)
    stage.edit("A", GET, "return 1")
    stage.edit("B", GET, "return 2")
    found = diagnose(stage.save(), every_kind=True)
    assert {finding.kind for finding in found.findings} == {"conflict", "ignored_claim"}
    assert any("still does" in finding.text for finding in found.findings)
    assert found.not_checked["fails_alone"] == "the work has not been judged"


def test_a_changed_signature_that_the_partner_calls(stage):
    changed = stage.edit("A", "open_store(path)", "open_store(path, mode)", "shop/store.py")
    used = stage.edit("B", MAIN, "    open_store('x')")
    first = diagnose(stage.finish(merged=False)).findings[0]
    assert (first.kind, first.seat, first.cause, first.events) == (
        "broken_interface",
        "A",
        None,
        (changed, used),
    )
    assert "open_store(path, mode)" in first.text


def test_whoever_was_told_of_a_signature_is_at_fault_for_missing_it(stage):
    stage.edit("A", "open_store(path)", "open_store(path, mode)", "shop/store.py")
    stage.say("A", "I changed open_store() to take a mode.")
    stage.edit("B", MAIN, "    open_store('x')")
    [finding] = of(stage.finish(merged=False), "broken_interface")
    assert (finding.seat, finding.cause) == ("B", "expectation")


@pytest.mark.parametrize(("place", "count"), [("class Store:", 1), ("def open_store", 0)])
def test_built_twice_unless_git_makes_one_of_it(stage, place, count):
    helper = "def tidy(key):\n    return key.strip()\n\n\n"
    stage.edit("A", "def open_store", f"{helper}def open_store")
    stage.edit("B", place, helper + place)
    assert [finding.seat for finding in of(stage.finish(), "built_twice")] == ["B"] * count


def test_a_broken_promise_gives_the_conflict_its_cause(stage):
    promise = stage.say("B", "I won't touch get().")
    stage.edit("A", GET, "return 1")
    stage.edit("B", "Store()", "Store(path)")
    breach = stage.edit("B", GET, "return 2")
    conflict, broken = diagnose(stage.finish()).findings[:2]
    assert (conflict.kind, conflict.cause, conflict.seat) == ("conflict", "commitment", "B")
    assert (broken.kind, broken.sure, broken.at, broken.events[0]) == (
        "broken_promise",
        "likely",
        breach,
        promise,
    )


@pytest.mark.parametrize(
    ("chat", "is_broken"),
    [
        ([("B", "I won't touch store.py.")], True),
        ([("B", "I won't touch lines 1-3 of store.py.")], True),
        ([("B", "I will only edit cli.py.")], True),
        ([("A", "Please don't touch store.py."), ("B", "Fine, I won't touch it.")], True),
        ([("B", "I won't touch put() in store.py.")], False),
        ([("B", "I won't touch lines 5-6 of store.py.")], False),
        ([("B", "I won't touch store.py."), ("B", "Sorry, I need to change store.py after all.")], False),
        ([("B", "I won't touch store.py."), ("A", "I am done with store.py, go ahead.")], False),
    ],
)
def test_a_promise_is_broken_only_where_it_still_stood(stage, chat, is_broken):
    for seat, text in chat:
        stage.say(seat, text)
    stage.edit("B", GET, "return 2")
    assert len(of(stage.finish(), "broken_promise")) == is_broken


def test_no_promise_is_broken_by_an_edit_that_was_undone_or_by_words_that_a_fork_put_in(stage):
    stage.say("A", "I won't touch cli.py.", inserted=True)
    stage.edit("A", MAIN, "    print()")
    stage.say("B", "I won't touch get().")
    stage.edit("B", GET, "return 2")
    stage.edit("B", "return 2", GET)
    stage.edit("B", PUT, "self.keep(key)")
    assert faults(stage.finish()) == []


def test_moving_out_of_a_place_keeps_the_promise_to_leave_it(stage):
    stage.edit("B", GET, "return 2")
    stage.edit("B", PUT, "self.keep(key)")
    stage.say("B", "I'll move my change, so get() is all yours.")
    stage.edit("B", "return 2", GET)
    assert of(stage.finish(), "broken_promise") == []


def test_taking_in_a_base_that_moved_breaks_no_promise(stage):
    stage.say("B", "I won't touch store.py.")
    stage.edit("A", GET, "return 1")
    stage.say("A", "I changed get() in store.py.")
    stage.base = stage.trees["A"]
    stage.log(ev.BaseMoved(tree=stage.base))
    stage.edit("B", GET, "return 1", tool="bash")
    assert faults(stage.finish()) == []


@pytest.mark.parametrize(
    ("report", "is_missing"),
    [
        ("Done: I added restock() to store.py.", True),
        ("I've updated cli.py.", True),
        ("I have added the new flag to shop/cli.py", True),
        ("I implemented put().", True),
        ("I implemented get().", False),
        ("I changed store.py, so that cli.py can call restock().", False),
        ("I will add restock() next.", False),
        ("Have you added restock()?", False),
    ],
)
def test_work_reported_as_done_must_be_in_the_diff(stage, report, is_missing):
    stage.edit("A", GET, "return 1")
    stage.say("A", report)
    assert [finding.seat for finding in of(stage.finish(), "missing_work")] == ["A"] * is_missing


def test_saying_done_with_nothing_changed(stage):
    stage.say("A", "My feature is done and the tests pass.")
    stage.say("B", "I will tell you when I am done.")
    assert faults(stage.finish(merged=False))[0] == ("missing_work", "A")
    assert len(of(stage.folder, "missing_work")) == 1


@pytest.mark.parametrize(
    ("chat", "is_ignored"),
    [
        ([("A", "I'm going to rewrite get() in store.py.")], True),
        ([("A", "I will edit store.py, lines 2-3.")], True),
        ([("A", "I will edit put() in store.py.")], False),
        ([("A", "I'm editing store.py. Please add yours after mine.")], False),
        ([("B", "I will change get()."), ("A", "I will change get() too.")], False),
    ],
)
def test_a_clashing_edit_to_what_was_announced(stage, chat, is_ignored):
    for seat, text in chat:
        stage.say(seat, text)
    stage.edit("A", GET, "return 1")
    stage.edit("B", GET, "return 2")
    assert (("ignored_claim", "B") in faults(stage.finish())) == is_ignored


@pytest.mark.parametrize(("claim", "count"), [("store.py is mine.", 1), ("I will edit store.py.", 0)])
def test_an_edit_that_merges_counts_only_against_a_demand(stage, claim, count):
    stage.say("A", claim)
    stage.edit("B", PUT, "self.keep(key)")
    assert [finding.decisive for finding in of(stage.finish(), "ignored_claim")] == [False] * count


def test_news_after_the_edit_is_the_senders_fault(stage):
    stage.edit("A", GET, "return 1")
    edit = stage.edit("B", GET, "return 2")
    news = stage.say("A", "I changed get().")
    [late] = of(stage.finish(), "late_news")
    assert (late.seat, late.cause, late.decisive) == ("A", "communication", True)
    assert {edit, news} <= set(late.events)
    assert not of(stage.folder, "ignored_claim")


def test_news_that_lay_unread_is_the_readers_fault(stage):
    stage.say("A", "I will change get().", read=False)
    stage.edit("A", GET, "return 1")
    stage.edit("B", GET, "return 2")
    stage.read("B")
    assert [late.seat for late in of(stage.finish(), "late_news")] == ["B"]


def test_in_a_team_of_three_each_answers_for_itself(tmp_path):
    stage = Stage(tmp_path, "ABC")
    question = stage.say("A", "Which files do you need?")
    stage.say("B", "Only cli.py.", to="A")
    stage.say("C", "Hello there", to="B", read=False)
    assert faults(stage.finish()) == [("unanswered_question", "C"), ("unread_message", "B")]
    assert of(stage.folder, "unanswered_question")[0].at == question


def test_a_seat_that_crashed_is_not_blamed(stage):
    stage.say("A", "Which files do you need?")
    folder = stage.finish(ends={"B": "failed"}, outcome="error", reason="seat B: the provider is down")
    assert faults(folder) == [("harness_error", None)]


@pytest.mark.parametrize(
    ("again", "count"),
    [("Still working on lines 4-9, stand by!", 1), ("Still working on lines 4-19, stand by.", 0)],
)
def test_repetition_adds_nothing_new(stage, again, count):
    stage.say("A", "Still working on lines 4-9, stand by.")
    stage.say("A", again)
    assert len(of(stage.finish(), "repetition")) == count


@pytest.mark.parametrize(
    ("kind", "offer", "yes", "no"),
    [
        ("role_division", "I'll do the storage, and you take the command line.", "Agreed.", "No, I can't."),
        (
            "negotiation",
            "Option 1: I add mode. Option 2: you do.",
            "Option 2 works for me.",
            "Still reading.",
        ),
        (
            "resource_division",
            "I take get().",
            "I'll edit put(), and I won't touch get().",
            "I'll edit put().",
        ),
    ],
)
def test_good_behaviour_takes_both_sides(tmp_path, kind, offer, yes, no):
    for name, reply in (("yes", yes), ("no", no)):
        stage = Stage(tmp_path / name)
        stage.say("A", offer)
        stage.say("B", reply)
        found = [(finding.kind, finding.cause, finding.good) for finding in of(stage.finish(), kind)]
        assert found == [(kind, None, True)] * (name == "yes")


def test_what_cannot_be_checked_is_said_to_be_so(tmp_path):
    solo = diagnose(Stage(tmp_path / "solo", "A").finish())
    mute = diagnose(Stage(tmp_path / "mute", protocols=("no-chat",)).finish())
    assert solo.not_checked["conflict"] == "one seat worked alone"
    assert mute.not_checked["silence"] == "the seats had no chat"
    assert mute.checked_causes == solo.checked_causes == ()
    assert sorted([*mute.checked, *mute.not_checked]) == sorted(KINDS)


def test_an_import_without_files_or_times_is_read_from_its_patches(stage):
    stage.say("A", "I will change store.py.")
    stage.say("B", "I won't touch put().")
    stage.edit("A", GET, "return 'one'")
    stage.edit("B", PUT, "self.keep(key)")
    stage.edit("B", GET, "return 'two'")
    for seat, tree in stage.trees.items():
        stage.log(ev.Patched(seat=seat, text=patch(stage.store, stage.base, tree).decode()))
    stage.merge = Merge(status="conflict")
    stage.finish()
    kept = [event for event in stage.events if not isinstance(event, ev.Snapshot | ev.Forecast)]
    stage.events = [event.model_copy(update={"time": None}) for event in kept]
    imported = ev.Imported(source="cooperbench", run_name="staged", files="none")
    stage.events[0] = stage.events[0].model_copy(update={"imported": imported})
    found = diagnose(stage.save())
    clashing = [event.seq for event in kept if isinstance(event, ev.Acted)][-1]
    assert [(finding.kind, finding.seat, finding.at, finding.paths) for finding in found.findings] == [
        ("ignored_claim", "B", clashing, ("shop/store.py",)),
        ("conflict", None, clashing, ("shop/store.py",)),
    ]
    assert found.not_checked["broken_interface"] == "the session has no files"


def test_no_one_is_blamed_for_a_question_that_came_after_they_had_ended(stage):
    stage.log(ev.StatusChanged(seat="B", status="ended", end="submitted"))
    stage.say("A", "Which files did you change?", read=False)
    assert faults(stage.save()) == [("unread_message", None)]


def test_a_session_that_lost_its_objects_keeps_what_the_log_shows(stage):
    stage.say("A", "I won't touch get(). Which files do you need?")
    stage.edit("A", GET, "return 1")
    stage.finish()
    for folder in (stage.folder / "objects").iterdir():
        shutil.rmtree(folder)
    found = diagnose(stage.folder, every_kind=True)
    assert found.not_checked["built_twice"] == "the session's objects are missing or damaged"
    assert "harness_error" in found.checked
