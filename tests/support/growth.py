"""Measures of what some work costs, for benchmarks of how that grows with its size."""

import contextlib
import gc
import resource
import tracemalloc
from dataclasses import dataclass


@dataclass
class Figure:
    value: float = 0


@contextlib.contextmanager
def cpu_seconds():
    """Of every thread and of the programs that were run. The machine's load moves it less than the clock."""

    def so_far():
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in usages)

    gc.collect()
    figure, began = Figure(), so_far()
    yield figure
    figure.value = so_far() - began


@contextlib.contextmanager
def peak_megabytes():
    """Only what Python allocates meanwhile, since the interpreter and its modules would hide any growth."""
    gc.collect()
    figure = Figure()
    tracemalloc.start()
    try:
        yield figure
        figure.value = tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def cost_of(deed, measure):
    with measure() as figure:
        deed()
    return figure.value


def seconds_of_both(large, usual, rounds=21):
    """Of the turn with the median ratio. The usual deed runs ten times in it, to meet as much other load."""

    def ten_times():
        for _ in range(10):
            usual()

    turns = [(cost_of(large, cpu_seconds), cost_of(ten_times, cpu_seconds) / 10) for _ in range(rounds)]
    return sorted(turns, key=lambda turn: turn[0] / turn[1])[rounds // 2]


def megabytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6
