import os
import shutil

import pytest

from pairlab.errors import InputError
from pairlab.importers import import_logs
from pairlab.record.experiment import Condition, Experiment, write_experiment
from pairlab.record.verdict import Rescue
from pairlab.reports import load, load_corpus
from pairlab.reports.build import build_report
from pairlab.reports.document import Note
from tests.support.library import fork
from tests.support.results import judge_again, result

UNION = "cooperbench-union"


def data(*folders, **options):
    return build_report(folders, **options).data


def pick(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def notes(*folders, **options):
    blocks = [block for section in build_report(folders, **options).sections for block in section.blocks]
    return " ".join(f"{block.text} {block.command}" for block in blocks if isinstance(block, Note))


def test_errors_retries_forks_and_copies_are_counted_and_kept_out_of_the_rates(tmp_path):
    plans = [Condition(name=name, family=name, seats=("big", "big"), planned=5) for name in ("z", "a")]
    write_experiment(tmp_path, Experiment(name="trial", version="0", conditions=plans))
    for outcome in ("pass", "conflict", "error", None):
        last = result(tmp_path / "sessions" / "z", "z", outcome)
    result(tmp_path / "retried" / "z", "z", "error")
    fork(tmp_path / "fork", "parent")
    shutil.copytree(last, tmp_path / "zz-copy")
    (result(tmp_path / "torn", "z") / "events.jsonl").write_text("nonsense\n")
    found = data(tmp_path)
    keys = ("name", "sessions", "judged", "passed", "errors", "unfinished", "retried")
    assert pick(found["conditions"], *keys) == [("z", 4, 2, 1, 1, 1, 1), ("a", 0, 0, 0, 0, 0, 0)]
    assert found["left_out"] == {"forks": 1, "duplicates": 1, "features": []}
    assert len(found["problems"]) == 1
    assert found["effort"][0]["spent"] == 2.5
    assert "6 planned sessions yet to begin" in notes(tmp_path)


def test_causes_under_unlike_rules_come_with_a_warning(tmp_path):
    result(tmp_path / "stays", "stays", "conflict")
    assert "a seat leaves once it submits" not in notes(tmp_path)
    result(tmp_path / "leaves", "leaves", "conflict", rules=UNION)
    assert "In leaves, a seat leaves once it submits" in notes(tmp_path)


def test_the_gap_averages_repeats_first_and_drops_what_is_not_paired(tmp_path):
    for task, outcomes in {
        "a": ["pass", "conflict", "conflict", "conflict"],
        "b": ["pass"],
        "c": ["error"],
    }.items():
        result(tmp_path, "solo", task=task)
        for outcome in outcomes:
            result(tmp_path, "team", outcome, task=task, features=(2, 1))
    gaps = data(tmp_path)["comparisons"]
    assert pick(gaps, "first", "second", "pairs", "dropped", "gap") == [("solo", "team", 2, 1, 0.375)]


@pytest.mark.parametrize(
    "other", [{"seats": ["bot:careful", "big"]}, {"seats": ["human", "big"]}, {"rules": UNION}]
)
def test_other_seats_and_rules_are_neither_pooled_nor_compared_unasked(tmp_path, other):
    result(tmp_path, "solo")
    result(tmp_path, "team")
    result(tmp_path, "team", **other)
    found = data(tmp_path)
    assert [row["sessions"] for row in found["conditions"]] == [1, 1, 1]
    assert len({row["name"] for row in found["conditions"]}) == 3
    assert len(found["comparisons"]) == 1
    assert len(data(tmp_path, baseline="Solo")["comparisons"]) == 2
    assert "differ in their" in notes(tmp_path, baseline="solo")


def test_seats_that_a_pool_chose_are_not_compared_with_balanced_ones_unasked(tmp_path):
    result(tmp_path, "solo")
    result(tmp_path, "chosen", factors={"pool choice": "1"})
    assert data(tmp_path)["comparisons"] == []
    assert "way of choosing seats" in notes(tmp_path, baseline="solo")


def test_loose_sessions_are_named_for_their_seats_in_either_order(tmp_path):
    for seats in (["big", "small"], ["small", "big"], ["big", "big"], ["big"]):
        result(tmp_path, "", seats=seats)
    expected = [("big solo", 1), ("2 × big", 1), ("big + small", 2)]
    assert pick(data(tmp_path)["conditions"], "name", "sessions") == expected


def test_failures_are_sorted_and_a_later_verdict_supplies_what_was_not_known(tmp_path):
    result(tmp_path, "team", "conflict", alone=(None, False))
    result(tmp_path, "team", "conflict")
    result(tmp_path, "team", "tests_failed")
    untested = result(tmp_path, "team", "conflict", alone=(True, None))
    kinds = ("bad_work_alone", "conflict", "broken_merge", "conflict_unknown")
    assert pick(data(tmp_path)["failures"], *kinds) == [(1, 1, 1, 1)]
    assert f"pairlab judge {tmp_path} --rules strict" in notes(tmp_path)
    judge_again(untested, "conflict", alone=(True, False))
    assert pick(data(tmp_path)["failures"], *kinds) == [(2, 1, 1, 0)]
    assert "pairlab judge" not in notes(tmp_path)


def test_later_rules_stand_beside_the_first_and_can_be_picked(tmp_path):
    judge_again(result(tmp_path, "team", "pass", rules=UNION), "conflict")
    result(tmp_path, "team", "pass", rules=UNION, task="other")
    assert pick(data(tmp_path)["by_rules"], "rules", "judged", "passed") == [(UNION, 2, 2), ("strict", 1, 0)]
    strict = data(tmp_path, rules="Strict")["conditions"]
    assert pick(strict, "rules", "judged", "passed", "unscored", "unfinished") == [("strict", 1, 0, 1, 0)]
    with pytest.raises(InputError, match="first run: pairlab judge"):
        data(tmp_path, rules="cooperbench-0.0.29")


def patch(*lines, path="shop.py"):
    return f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -0,0 +1 @@\n" + "\n".join(lines)


@pytest.mark.parametrize(
    ("more", "seat"),
    [
        ({"patches": [patch("+a"), patch("+b")]}, None),
        ({"patches": [patch("+a"), patch("+a", path="other.py")]}, None),
        ({"patches": ["", patch("+b")]}, "B"),
        ({"patches": [patch("+a", "+b"), patch("+b")]}, "A"),
        ({"patches": [patch("+a"), patch("+b", path="tests/test_shop.py")]}, "A"),
        ({"rescues": [Rescue(way="first_seat", passed=True, by="B")]}, "B"),
    ],
)
def test_a_pass_by_one_seat_is_told_from_a_joint_one(tmp_path, more, seat):
    result(tmp_path, "team", **more)
    assert load_corpus([tmp_path]).sessions[0].verdict.carried_by == seat


def test_auc_is_withheld_until_other_runs_say_what_is_hard(tmp_path):
    own, other = tmp_path / "own", tmp_path / "other"
    for task, easy in (("a", "pass"), ("b", "tests_failed")):
        result(own, "solo", task=task)
        result(own, "team", easy, task=task)
        result(other, "solo small", easy, task=task, seats=["small"])
    for found in (data(own), data(own, difficulty=[own])):
        assert pick(found["difficulty"], "solo_auc", "retention") == [(None, None)]
        assert "only from the runs being plotted" in found["difficulty"][0]["withheld"]
    for found in (data(own, other), data(own, difficulty=[other])):
        assert pick(found["comparisons"], "first", "second") == [("solo", "team")]
        row = next(row for row in found["difficulty"] if row["solo"] == "solo")
        assert (row["solo_auc"], row["team_auc"], row["retention"]) == pytest.approx((0.9, 0.45, 0.5))


def test_team_sizes_are_set_side_by_side_and_not_paired(tmp_path):
    result(tmp_path, "two")
    result(tmp_path, "two", task="other")
    result(tmp_path, "four", "conflict", features=(1, 2, 3, 4), alone=(True, False))
    found = data(tmp_path)
    assert found["comparisons"] == []
    assert pick(found["team_sizes"], "seats", "alone_rate", "common_judged") == [(2, 1, 1), (4, 0.75, 1)]


def test_a_log_is_read_again_only_when_it_has_changed(tmp_path, monkeypatch):
    result(tmp_path, "team")
    changed = result(tmp_path, "team")
    load_corpus([tmp_path])
    judge_again(changed, "conflict")
    read, real = [], load.read_facts
    monkeypatch.setattr(load, "read_facts", lambda folder: read.append(folder) or real(folder))
    assert len(load_corpus([tmp_path]).sessions) == 2
    assert read == [changed]


def test_a_folder_with_no_sessions_gets_the_fix(tmp_path):
    with pytest.raises(InputError, match="there is no session under"):
        data(tmp_path)
    (tmp_path / "result.json").write_text("{}")
    with pytest.raises(InputError, match="first run: pairlab import"):
        data(tmp_path)


@pytest.mark.slow
def test_the_published_logs_give_their_known_figures(tmp_path, monkeypatch):
    if not (logs := os.environ.get("PAIRLAB_TEST_LOGS")):
        pytest.skip("set PAIRLAB_TEST_LOGS to CooperBench's published logs")
    monkeypatch.delenv("PAIRLAB_REPOS", raising=False)
    list(import_logs(tmp_path / logs, tmp_path, dataset=None, tell=print))
    found = data(tmp_path)
    assert pick(found["conditions"][:2], "name", "sessions", "judged", "passed", "errors", "unfinished") == [
        ("flash_solo_1", 50, 48, 21, 0, 2),
        ("flash_msg_1", 50, 44, 6, 3, 3),
    ]
    gap = pick(found["comparisons"], "pairs", "gap", "low", "high")[0]
    assert gap == pytest.approx((44, 12 / 44, 0.0636, 0.4818), abs=1e-4)
