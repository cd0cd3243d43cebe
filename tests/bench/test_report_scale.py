import time

import pytest

from pairlab.reports.build import build_report
from tests.support.results import result

pytestmark = pytest.mark.bench


def seconds_for(folder):
    began = time.process_time()
    build_report([folder])
    return time.process_time() - began


def test_a_report_grows_linearly_and_is_quicker_the_second_time(tmp_path):
    for size in (500, 5000):
        for number in range(size):
            condition, task = ("solo", "team")[number % 2], str(number // 2 % 50)
            outcome = "pass" if number % 3 else "tests_failed"
            result(tmp_path / str(size) / task, condition, outcome, task=task)
    small, large, again = (seconds_for(tmp_path / name) for name in ("500", "5000", "5000"))
    print(f"500 sessions: {small:.1f} s; 5,000: {large:.1f} s; again: {again:.1f} s")
    assert large < 25 * small
    assert again < large / 2
