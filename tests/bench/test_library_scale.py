"""With its index, the library's cost must follow the number of sessions, and a key's must not."""

import gc
import statistics
import time
from functools import partial

import pytest

from pairlab.catalog.database import catalog_file
from pairlab.catalog.library import Library
from pairlab.catalog.query import SortOrder, parse_filter, to_diagnose
from pairlab.diagnosis import CAUSES, KINDS
from pairlab.diagnosis.cache import Digest, Digests
from pairlab.diagnosis.metrics import METRICS
from tests.support.growth import cost_of, cpu_seconds, peak_megabytes, seconds_of_both
from tests.support.library import write_session
from tests.support.timing import tell as report
from tests.tui.home.visiting import at_home, remembering

SAMPLE = Digest(checked_causes=tuple(CAUSES), checked=tuple(KINDS), metrics=dict.fromkeys(METRICS, 0.5))


def shelve(root, size, steps=20):
    for number in range(size):
        outcome = None if number % 10 == 0 else "pass"
        write_session(root / f"run{number % 20}" / f"{number:08x}", outcome=outcome, steps=steps)
    return root


def list_all(root, size):
    assert len(SortOrder().sort(Library(root).listings())) == size


def seconds_to_list(root, size):
    return cost_of(partial(list_all, root, size), cpu_seconds)


def seconds_to_filter(root, size):
    """From a new process's start, as the command does it."""
    gc.collect()
    start = time.process_time()
    listings, digests = Library(root).listings(), Digests(root)
    for listing in to_diagnose("cause:any,none", listings):
        digests.read(listing.folder)
    digests.save()
    assert len(list(filter(parse_filter("cause:any,none", digests), listings))) == size
    return time.process_time() - start


async def seconds_a_page(root, size):
    async with at_home(remembering(root, tab="sessions")) as visitor:
        await visitor.sees(f"─ {size:,} sessions")
        times = []
        for _ in range(10):
            start = time.thread_time()
            visitor.screen.action_page(1)
            visitor.text()
            times.append(time.thread_time() - start)
        assert visitor.screen.tab.main.cursor > 300
        return statistics.median(times)


@pytest.mark.bench
@pytest.mark.timeout(900)
async def test_a_library_ten_times_as_large_costs_at_most_eleven_times_as_much(tmp_path):
    large, small = shelve(tmp_path / "large", 5000), shelve(tmp_path / "small", 500)
    listings = partial(list_all, large, 5000), partial(list_all, small, 500)
    megabytes = {}

    def with_no_index(root, size):
        catalog_file().unlink(missing_ok=True)
        seconds = seconds_to_list(root, size)
        megabytes[root] = catalog_file().stat().st_size / 1e6
        return seconds

    before, cold, after = with_no_index(small, 500), with_no_index(large, 5000), with_no_index(small, 500)
    list_all(large, 5000)
    warm, warm_small = seconds_of_both(*listings)
    work = "a library of 5,000 against 500"
    ratios = [
        report(f"{work}, time to list with no index", cold, statistics.mean([before, after])),
        report(f"{work}, time to list", warm, warm_small),
        report(f"{work}, memory to list", *(cost_of(deed, peak_megabytes) for deed in listings), "MB"),
        report(f"{work}, disk", megabytes[large], megabytes[small], "MB"),
    ]
    pages = [1000 * await seconds_a_page(large, 5000), 1000 * await seconds_a_page(small, 500)]
    paging = report(f"{work}, a page down", *pages, "ms")
    assert report("a library of 5,000, with no index against with one", cold, warm) > 10
    assert paging < 2
    assert max(ratios) <= 11


@pytest.mark.bench
def test_a_filter_by_cause_costs_little_once_each_session_is_diagnosed(tmp_path, capsys, monkeypatch):
    # What is timed is the second pass, which must diagnose nothing, so the first need not either.
    monkeypatch.setattr("pairlab.diagnosis.cache._digest", lambda _: SAMPLE)
    root = shelve(tmp_path, 5000, steps=1)
    seconds_to_filter(root, 5000)
    monkeypatch.delattr("pairlab.diagnosis.cache._digest")
    by_cause, plain = seconds_to_filter(root, 5000), seconds_to_list(root, 5000)
    with capsys.disabled():
        print(f"\nlibrary: by cause costs {by_cause / plain:.1f} listings ({by_cause:.2f} s, {plain:.2f} s)")
    assert by_cause / plain < 5
