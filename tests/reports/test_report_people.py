"""The report's section on people."""

import json
import math

import pytest

from pairlab.errors import InputError
from pairlab.record import events as ev
from pairlab.record.log import LOG_NAME
from pairlab.reports.build import build_report
from pairlab.stats.rates import wilson
from pairlab_tui.reports.printing import lines_of
from tests.support.library import append
from tests.support.results import result, verdict

PARTNERS = {"model": "big", "bot": "bot:careful", "practice": "bot:careful", "together": "human"}


def sit(study, condition, outcome, *codes, position=1, version="1", **more):
    seats = ["human", PARTNERS[condition]] if condition in PARTNERS else ["human"]
    folder = result(study / "sessions", condition, outcome, seats=seats, **more)
    first, rest = (folder / LOG_NAME).read_text().split("\n", 1)
    started = json.loads(first)
    started["settings"]["trial"] |= {
        "experiment": "study",
        "participants": dict(zip("AB", codes, strict=False)),
        "factors": {"position": str(position), "study_hash": version},
    }
    (folder / LOG_NAME).write_text(f"{json.dumps(started)}\n{rest}")
    return folder


def rate(study, code, *points):
    sittings = [
        {
            "questionnaire": "after",
            "position": position,
            "finished_at": "then",
            "answers": {"trust": point, "why": "5"},
        }
        for position, point in enumerate(points, start=1)
    ]
    (study / "participants").mkdir(exist_ok=True)
    (study / f"participants/{code}.json").write_text(
        json.dumps({"format": 1, "code": code, "sittings": sittings})
    )


def text_of(document):
    return " ".join(
        str(block) for section in document.sections if section.title == "People" for block in section.blocks
    )


def test_a_session_that_lost_a_seat_or_was_stopped_is_flagged_and_success_is_also_given_without_it(tmp_path):
    sit(tmp_path, "model", "pass", "P1")
    assert "broke down" not in text_of(build_report([tmp_path]))
    carried_on, stopped = (sit(tmp_path, "model", None, code) for code in ("P2", "P3"))
    ends = [ev.StatusChanged(seat="B", status="ended", end=end) for end in ("failed", "submitted", "stopped")]
    lost = ev.Judged(verdict=verdict("conflict"))
    append(carried_on, ends[0], ev.Judged(verdict=verdict("error")), ev.Reopened(at=""), ends[1], lost)
    append(stopped, ends[2], lost)
    document = build_report([tmp_path])
    (whole,), (rest,) = document.data["people"], document.data["people_disturbed"]
    assert (whole["judged"], whole["passed"]) == (3, 1)
    assert [rest[key] for key in ("seat_failed", "stopped", "judged", "rate")] == [1, 1, 1, 1]
    assert "broke down" in text_of(document)


def test_conditions_are_paired_within_participants_and_a_pair_is_one_cluster(tmp_path):
    outcomes = {"1": "pass", "0": "conflict"}
    for pair, (together, alone) in enumerate([("1", "00"), ("1", "01"), ("0", "00"), ("1", "11")]):
        codes = [f"P{pair}{side}" for side in "AB"]
        sit(tmp_path, "together", outcomes[together], *codes)
        for code, own in zip(codes, alone, strict=True):
            sit(tmp_path, "model", outcomes[own], code, task="other", position=2)
    sit(tmp_path, "model", "pass", "PLATE")
    data = build_report([tmp_path]).data
    counts = [(row["team"], row["participants"], row["clusters"], row["judged"]) for row in data["people"]]
    assert counts == [("human-agent", 9, 5, 9), ("human-human", 8, 4, 4)]
    (gap,) = data["people_within"]
    assert (gap["first"], gap["participants"], gap["clusters"], gap["dropped"]) == ("model", 8, 4, 1)
    # The clusters' sums are -2, -1, 0 and 0, of two people each.
    assert (gap["gap"], gap["p"]) == (-3 / 8, 0.5)
    assert gap["se"] == pytest.approx((4 / 3 * (1.25**2 + 0.25**2 + 2 * 0.75**2)) ** 0.5 / 8)


def test_people_stand_beside_agents_only_on_the_same_features_and_rules(tmp_path):
    study, agents = tmp_path / "study", tmp_path / "agents"
    for number, (task, outcome) in enumerate(
        [("a", "pass"), ("a", "pass"), ("a", "conflict"), ("b", "pass"), ("c", "pass")]
    ):
        sit(study, "model", outcome, f"P{number}", task=task)
    for task, outcome in [("a", "pass"), ("a", "conflict"), ("b", "conflict"), ("d", "pass")]:
        result(agents, "team", outcome, task=task)
    result(agents, "solo", "pass", task="b")
    result(agents, "lenient", "pass", task="a", rules="cooperbench-union")
    rows = {row["second"]: row for row in build_report([study, agents]).data["people_beside"]}
    assert {name: row["second_team"] for name, row in rows.items()} == {
        "team": "agent-agent",
        "solo": "agent-solo",
    }
    team = rows["team"]
    assert (team["first_sessions"], team["second_sessions"], team["feature_sets"]) == (4, 3, 2)
    assert (team["first_rate"], team["second_rate"]) == (0.75, 0.375)
    assert team["low"] < 0 < team["gap"] < team["high"] and rows["solo"]["low"] is None


def test_the_interval_beside_agents_joins_the_uncertainty_of_both_rates(tmp_path):
    for number in range(10):
        sit(tmp_path / "study", "model", "pass" if number < 9 else "conflict", f"P{number}")
        result(tmp_path / "agents", "team", "pass" if number < 3 else "conflict")
    (row,) = build_report([tmp_path]).data["people_beside"]
    # Ten clusters with nine passes are worth nine trials.
    (own_low, own_high), (low, high) = wilson(0.9, 9), wilson(0.3, 10)
    assert row["low"] == pytest.approx(0.6 - math.hypot(0.9 - own_low, high - 0.3))
    assert row["high"] == pytest.approx(0.6 + math.hypot(own_high - 0.9, 0.3 - low))


def test_a_scripted_partner_is_labelled_and_practice_is_in_no_section(tmp_path):
    sit(tmp_path, "practice", "pass", "P1", task="warmup", position=0)
    with pytest.raises(InputError, match="only practice sessions"):
        build_report([tmp_path])
    sit(tmp_path, "bot", "pass", "P1")
    sit(tmp_path, "solo", "tests_failed", "P1", position=2, version="2")
    document = build_report([tmp_path])
    assert "warmup" not in json.dumps([document.data, document.rows])
    assert [(row["team"], row["scripted"]) for row in document.data["people"]] == [
        ("human-solo", False),
        ("human-scripted", True),
    ]
    assert document.data["people_within"][0]["scripted"] is True
    for words in (
        "bot (human, scripted)",
        "not a model",
        "Practice is in no section (1 session)",
        "mid-study",
    ):
        assert words in text_of(document)
    assert max(len(line) for line in lines_of(document, 80)) <= 80


def test_scales_are_given_by_condition_and_paired(tmp_path):
    for code, points in {"P1": (7, 2), "P2": (5, 4), "P3": (6,), "P4": ()}.items():
        sit(tmp_path, "model", "pass", code)
        sit(tmp_path, "bot", "pass", code, position=2)
        rate(tmp_path, code, *points)
    (tmp_path / "participants/P4.json").write_text("{")
    document = build_report([tmp_path])
    means = [
        (row["scale"], row["condition"], row["participants"], row["mean"]) for row in document.data["scales"]
    ]
    assert means == [("after.trust", "bot", 2, 3), ("after.trust", "model", 3, 6)]
    assert [(row["participants"], row["gap"]) for row in document.data["scale_gaps"]] == [(2, -3)]
    assert "P4.json cannot be read" in text_of(document)


def test_a_report_without_participants_has_no_such_section(tmp_path):
    result(tmp_path, "practice", seats=["human", "big"])
    assert "people" not in build_report([tmp_path]).data
