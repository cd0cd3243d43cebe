"""The clock by itself. What a suspension does to a session is in reliability/test_suspension.py."""

import asyncio
import subprocess
import sys
import textwrap

import pytest

from pairlab import clock

PRELUDE = """
import os, signal, subprocess, threading, time
from pairlab import clock

def suspend(seconds):
    waking = f"sleep {seconds}; while kill -CONT {os.getpid()}; do sleep 0.1; done"
    waker = subprocess.Popen(["sh", "-c", waking])
    os.kill(os.getpid(), signal.SIGSTOP)
    waker.kill()
"""


def printed_by(program):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(program)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=120).stdout.split()


def test_importing_it_starts_no_thread():
    assert printed_by("print(threading.active_count())") == ["1"]


async def test_a_timeout_ends_a_wait_and_leaves_finished_work_alone():
    async with clock.timeout(0.01):
        pass
    with pytest.raises(TimeoutError):
        async with clock.timeout(0.05):
            await asyncio.Event().wait()


def test_a_program_that_runs_out_of_time_is_ended_with_its_children():
    with pytest.raises(subprocess.TimeoutExpired):
        clock.run_program(["sh", "-c", "sleep 100000 & sleep 100000"], seconds=0.1, cwd="/")


@pytest.mark.slow
def test_a_suspension_is_left_out_by_whichever_thread_reads_first():
    program = """
        def read(readings):
            while not is_over.is_set():
                readings.append(clock.now())

        is_over, theirs = threading.Event(), []
        reader = threading.Thread(target=read, args=(theirs,))
        reader.start()
        before = clock.now()
        suspend(3)
        after = clock.now()
        is_over.set()
        reader.join()
        print(before <= after < before + clock.suspended(), theirs == sorted(theirs))
    """
    assert printed_by(program) == ["True", "True"]


@pytest.mark.slow
def test_a_call_that_holds_the_interpreter_is_no_suspension():
    program = """
        before, computed = clock.now(), time.process_time()
        sum(range(100_000_000))
        computed = time.process_time() - computed
        print(clock.now() - before > 0.9 * computed)
    """
    assert printed_by(program) == ["True"]


@pytest.mark.slow
def test_it_goes_on_in_a_forked_process():
    program = """
        before = clock.now()
        if os.fork() == 0:
            print(clock.now() >= before, *(thread.name for thread in threading.enumerate()), flush=True)
            os._exit(0)
        os.wait()
    """
    assert printed_by(program) == ["True", "MainThread", "pairlab-clock"]


@pytest.mark.slow
def test_git_is_given_all_of_its_input_after_a_suspension_longer_than_its_limit():
    program = """
        from pairlab.vcs.git import run_git

        pid = os.getpid()
        alias = f"alias.count=!kill -STOP {pid}; sleep 4; kill -CONT {pid}; wc -c"
        print(run_git("-c", alias, "count", stdin=bytes(1_000_000), seconds=3).stdout.decode())
    """
    assert printed_by(program) == ["1000000"]
