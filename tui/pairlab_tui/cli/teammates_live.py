"""Follows a pool's live run, and shows a pool's log."""

from __future__ import annotations

import asyncio
import contextlib
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import typer

from pairlab.config import Config, load_config
from pairlab.errors import InputError
from pairlab.files import typed_path
from pairlab.reports.document import Note, Section
from pairlab.reports.numbers import dollars
from pairlab.teammates.pool import ChoiceLog, has_ledger, read_ledger
from pairlab.teammates.pool_report import live_sections
from pairlab.teammates.pool_seat import find_pool
from pairlab.teammates.run import Ended, LiveRun
from pairlab.teammates.run_file import TaskStream
from pairlab.text.wording import count
from pairlab.threads import to_completion
from pairlab_tui.cli.loop import run_until_signalled
from pairlab_tui.cli.output import INTERRUPTED, has_terminal, progress, say, say_json
from pairlab_tui.cli.running import screen_config
from pairlab_tui.cli.screening import show_screen
from pairlab_tui.cli.sections import print_sections, say_findings

_STOPPED = Ended("stopped", "it was stopped; run the same command to carry on")


class _Sections:
    """A log's sections, made again only when it has changed."""

    def __init__(self) -> None:
        self._made: tuple[ChoiceLog, Sequence[Section]] | None = None

    def of(self, ledger: ChoiceLog) -> Sequence[Section]:
        if self._made is None or self._made[0] != ledger:
            blank = Section(f"The pool {ledger.name}", [Note("It has chosen nobody yet.")])
            self._made = ledger, live_sections(ledger) or [blank]
        return self._made[1]


def run_stream(stream: TaskStream, *, headless: bool, as_json: bool) -> None:
    config = screen_config() if has_terminal() and not (headless or as_json) else None
    notes, sections, ended = [""], _Sections(), _STOPPED
    run = LiveRun(stream, notes.append if config else progress)
    try:
        ended = run_until_signalled(_watch(run, config, notes, sections) if config else run.run())
    except typer.Exit:
        _report(run, ended, sections, was_shown=True, as_json=as_json)
        raise
    if ended.ending == "budget" and not run.ledger.choices:
        raise InputError(
            f"the budget is too small for a session, which could cost {dollars(stream.reserve)};"
            " raise it, or lower max_cost"
        )
    _report(run, ended, sections, was_shown=bool(config), as_json=as_json)
    if ended.ending == "errors":
        raise typer.Exit(1)
    if ended.ending == "stopped":
        raise typer.Exit(INTERRUPTED)


async def _watch(run: LiveRun, config: Config, notes: Sequence[str], sections: _Sections) -> Ended:
    from pairlab_tui.screens.report.screen import Page, SectionScreen

    work = asyncio.create_task(run.run())

    def page() -> Page:
        is_live = not work.done()
        news = notes[-1].partition("  ")[2] or notes[-1]
        if not is_live and not work.cancelled():
            news = str(work.exception() or work.result().reason or "Complete.")
        standing = f"{len(run.done)} of {len(run.slots)} tasks · {dollars(run.ledger.spent)} · {news}"
        return Page(sections.of(run.ledger), standing, is_live)

    screen = SectionScreen(run.stream.pool.name, page, stops_a_run=True)

    def close_if_broken(_: object) -> None:
        # There is nothing to look at, and the command tells the error.
        if not work.cancelled() and work.exception() and screen.is_attached:
            screen.app.exit()

    try:
        # Most bad input is found at once, and needs no screen.
        await asyncio.wait([work], timeout=0.3)
        work.add_done_callback(close_if_broken)
        if not (work.done() and work.exception()):
            await show_screen(screen, config)
    finally:
        work.cancel()
        await to_completion(asyncio.wait([work]))
    return _STOPPED if work.cancelled() else work.result()


def _report(run: LiveRun, ended: Ended, sections: _Sections, *, was_shown: bool, as_json: bool) -> None:
    ledger, folder = run.ledger, run.stream.pool.folder
    with contextlib.suppress(OSError):
        if as_json:
            standing = {"ending": ended.ending, "reason": ended.reason or None}
            counts = {"tasks": len(run.slots), "done": len(run.done), "budget": run.stream.design.file.budget}
            left_out = [one.model_dump() for one in run.left_out]
            say_json(
                _summary(ledger, folder, sections.of(ledger)) | standing | counts | {"left_out": left_out}
            )
            return
        if was_shown:
            say_findings(sections.of(ledger))
        else:
            print_sections(ledger.name, sections.of(ledger))
        ending = f"Not complete: {ended.reason}." if ended.reason else "Complete."
        say(f"\n{len(run.done)} of {count(len(run.slots), 'task')}, for {dollars(ledger.spent)}. {ending}")
        if ledger.choices:
            say(f"See it again with: pairlab teammates show {shlex.quote(str(folder))}")


def _summary(ledger: ChoiceLog, folder: Path, sections: Sequence[Section]) -> dict[str, Any]:
    found = [section.data for section in sections if section.data]
    return {"name": ledger.name, "out": str(folder), "spent": round(ledger.spent, 6), "teammates": found}


def show_pool(name: str, *, headless: bool, as_json: bool) -> None:
    folder, read = _find(name)
    ledger, sections = read(), _Sections()
    if as_json:
        say_json(_summary(ledger, folder, sections.of(ledger)))
    elif headless or not has_terminal():
        print_sections(ledger.name, sections.of(ledger))
    else:
        from pairlab_tui.screens.report.screen import Page, SectionScreen

        def page() -> Page:
            now = read()
            return Page(sections.of(now), f"{count(len(now.choices), 'choice')} · {folder}", is_live=True)

        run_until_signalled(show_screen(SectionScreen(ledger.name, page), screen_config()))


def _find(name: str) -> tuple[Path, Callable[[], ChoiceLog]]:
    folder = typed_path(name).absolute()
    if has_ledger(folder):
        return folder, lambda: read_ledger(folder)
    config, plain = load_config(), name.strip().lower().removeprefix("pool:")
    if "/" in name and plain not in map(str.lower, config.pools):
        raise InputError(f"{name} holds no pool.json; name the folder of a run, or a pool of the config file")
    pool = find_pool(plain, config)
    if has_ledger(pool.folder):
        # Saving keeps the results of sessions that are deleted later.
        pool.settle()
    return pool.folder, pool.read
