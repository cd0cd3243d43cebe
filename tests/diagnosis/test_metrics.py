"""The social metrics, against sessions whose every event is known."""

import json
import re
from pathlib import Path

import pytest

from pairlab.diagnosis.metrics import METRICS, measure
from pairlab.record import events as ev
from pairlab.record.log import write_log
from tests.support.library import IMPORTED, append, write_session
from tests.tui.staging import StagedSession

FILES = {"store.py": "def get(key):\n    return key\n", "other.py": "def put(key):\n    return key\n"}


def step(session, seat, tokens):
    session.step(seat, usage=ev.Usage(output_tokens=tokens))


def tell(session, seat, text, at):
    step(session, seat, 10)
    session.time = at - 1
    message = session.say(seat, text)
    session.emit(ev.Read(seat="B" if seat == "A" else "A", message=message))


def change(session, seat, old, new):
    step(session, seat, 40)
    session.edit(seat, "store.py", old, new)


def measured(session):
    write_log(session.store.folder.parent, session.events)
    return measure(session.store.folder.parent)


@pytest.fixture
def quarrel(tmp_path):
    session = StagedSession(tmp_path, files=FILES)
    tell(session, "A", "I will change get() in store.py, lines 1-2. Which files are you changing?", at=10)
    change(session, "A", "get(key)", "get(key, ttl)")
    tell(session, "B", "I will leave store.py alone.", at=40)
    change(session, "B", "get(key)", "get(key, count)")
    change(session, "B", "get(key, count)", "get(key, ttl)")
    change(session, "A", "get(key, ttl)", "get(key, age)")
    tell(session, "B", "Nearly there.", at=70)
    tell(session, "B", "Still going.", at=80)
    for seat in "AB":
        session.emit(ev.StatusChanged(seat=seat, status="ended", end="submitted"))
    return session


def test_each_metric_has_the_value_that_its_definition_gives(quarrel):
    metrics = measured(quarrel)
    found = {
        name: (metrics.session[name], *(own.get(name) for own in metrics.seats.values())) for name in METRICS
    }
    assert found == {
        "messages": (4, 1, 3),
        "talk_steps": (0.5, 0.3333, 0.6),
        "talk_tokens": (0.2, 0.1111, 0.2727),
        "first_message_seconds": (10, 10, 40),
        "plan_before_edit": (True, True, True),
        "questions": (1, 1, 0),
        "questions_answered": (1, None, 1),
        "reply_seconds": (30, None, 30),
        "specific_messages": (0.5, 1, 0.3333),
        "files_per_message": (0.5, 1, 0.3333),
        "symbols_per_message": (0.25, 1, 0),
        "lines_per_message": (0.25, 1, 0),
        "promises": (1, 0, 1),
        "promises_kept": (0, None, 0),
        "conflicts_made": (2, 1, 1),
        "conflicts_mended": (1, 0, 1),
        "initiatives": (3, 1, 2),
        "initiative_balance": (0.5, None, None),
    }


def test_a_plan_may_list_its_places_and_must_come_before_the_edit(tmp_path):
    session = StagedSession(tmp_path, files=FILES)
    change(session, "A", "get(key)", "get(key, ttl)")
    tell(session, "A", "I will change store.py.", at=10)
    tell(session, "B", "I will change only these:\n- store.py: line 2", at=20)
    change(session, "B", "return key", "return None")
    metrics = measured(session)
    assert [own["plan_before_edit"] for own in (metrics.session, *metrics.seats.values())] == [
        False,
        False,
        True,
    ]


def test_what_an_import_lacks_is_null_and_never_zero(quarrel):
    started, *rest = quarrel.events
    bare = (event.model_copy(update={"time": None, "usage": None}) for event in rest)
    quarrel.events = [started.model_copy(update={"imported": IMPORTED}), *bare]
    metrics = measured(quarrel).session
    unknown = ("talk_tokens", "first_message_seconds", "reply_seconds", "conflicts_made", "conflicts_mended")
    assert [metrics[name] for name in unknown] == [None] * len(unknown)
    assert (metrics["messages"], metrics["questions_answered"]) == (4, 1)


def test_a_lone_seat_and_an_import_with_no_record_have_no_social_metrics(tmp_path):
    for folder in (
        write_session(tmp_path / "solo", seats=["vendor/big"]),
        write_session(tmp_path / "hollow", steps=0, imported=IMPORTED),
    ):
        assert set(measure(folder).session.values()) == {None}
    silent = measure(write_session(tmp_path / "silent")).session
    assert (silent["messages"], silent["talk_steps"], silent["first_message_seconds"]) == (0, 0, None)


def test_a_protocols_latest_numbers_appear_for_its_seat(tmp_path):
    def noted(seat, **data):
        return ev.ProtocolEvent(seat=seat, protocol="beliefs", label="scored", data=data)

    folder = write_session(tmp_path / "one")
    append(
        folder,
        noted("A", metrics={"accuracy": 0.1, "stale": 1}),
        noted("A", metrics={"accuracy": 0.5, "remark": "good", "messages": float("inf")}),
        noted("B", metrics={"accuracy": 1}),
        noted("B", other=3),
        noted(None, metrics={"rounds": 2}),
    )
    metrics = measure(folder)
    own = [
        {name: value for name, value in values.items() if name not in METRICS and value is not None}
        for values in (metrics.session, *metrics.seats.values())
    ]
    assert own == [
        {"beliefs.accuracy": 0.75, "beliefs.rounds": 2},
        {"beliefs.accuracy": 0.5},
        {"beliefs.accuracy": 1},
    ]
    assert ["beliefs.accuracy", "0.75", "0.50", "1"] in metrics.rows()
    assert json.loads(json.dumps(metrics.model_dump(), allow_nan=False))["session"]["messages"] == 0


def test_the_manual_defines_every_metric():
    manual = (Path(__file__).parents[2] / "docs/reference/metrics.md").read_text()
    assert set(METRICS) <= set(re.findall(r"`(\w+)`", manual))
