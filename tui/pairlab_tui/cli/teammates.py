"""`pairlab teammates`: chooses teammates, and says whether choosing is worth it.

`pairlab.teammates` loads numpy and scipy, so it is imported only once a command runs.
"""

from __future__ import annotations

import asyncio
import contextlib
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pairlab.config import Config, load_config
from pairlab.errors import InputError, suggest
from pairlab.files import typed_path
from pairlab.reports.document import Note, Section
from pairlab.text.wording import count, money
from pairlab.threads import to_completion
from pairlab_tui.cli import completion, options
from pairlab_tui.cli.help import Command, Group
from pairlab_tui.cli.output import INTERRUPTED, has_terminal, progress, say, say_json
from pairlab_tui.cli.screen import screen_config, show_screen
from pairlab_tui.cli.sections import present, print_sections, say_findings
from pairlab_tui.cli.signals import run_until_signalled

if TYPE_CHECKING:
    from pairlab.experiments.batch import BatchEnd
    from pairlab.teammates.pool import ChoiceLog
    from pairlab.teammates.run import LiveRun
    from pairlab.teammates.run_file import TaskStream

app = typer.Typer(
    name="teammates",
    help="Learn which teammate suits which task.",
    no_args_is_help=False,
    cls=Group,
    rich_markup_mode=None,
)
Alpha = Annotated[float, typer.Option(metavar="X", help="How much the linucb policy explores. 0 is greedy.")]


@app.command(cls=Command)
def run(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A TOML file of tasks, a lead and a pool.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The run's folder.  [default: under $PAIRLAB_HOME]"),
    ] = None,
    policy: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="How to choose: linucb, greedy, uniform or model.  [default: the file's, or linucb]",
            autocompletion=completion.policies,
        ),
    ] = None,
    budget: options.Budget = None,
    concurrency: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="The most sessions at once.  [default: the file's, or 1]"),
    ] = None,
    sandbox: options.FileSandbox = None,
    image: options.Image = None,
    headless: options.Headless = False,
    json: options.Json = False,
) -> None:
    """Choose a teammate for each task, and run the pair. Running it again carries on where it stopped."""
    from pairlab.teammates.run_file import load_stream

    stream = load_stream(
        file, out=out, policy=policy, budget=budget, concurrency=concurrency, sandbox=sandbox, image=image
    )
    _run_stream(stream, headless=headless, as_json=json)


@app.command(cls=Command)
def show(
    pool: Annotated[
        str, typer.Argument(metavar="POOL|DIR", help="A pool named in the config file, or a run's folder.")
    ],
    headless: options.Headless = False,
    json: options.Json = False,
) -> None:
    """Show what a pool has learned."""
    _show_pool(pool, headless=headless, as_json=json)


@app.command(cls=Command)
def replay(
    folder: Annotated[
        str,
        typer.Argument(
            metavar="DIR", help="The folder of an experiment whose conditions differ in one seat."
        ),
    ],
    types: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="What sorts tasks into types: language, repository or task.",
            autocompletion=completion.task_types,
        ),
    ] = "language",
    alpha: Alpha = 1,
    chooser: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Also let this model choose. It makes three requests a round."),
    ] = None,
    headless: options.Headless = False,
    json: options.Json = False,
) -> None:
    """Compare the policies on a finished experiment. Every candidate must have run on every task."""
    from pairlab.teammates.choice import SORTINGS
    from pairlab.teammates.pool_seat import load_chooser
    from pairlab.teammates.replay import Replay, contests_to_replay

    _check_alpha(alpha)
    if types.strip().lower() not in SORTINGS:
        raise InputError(f"--types is {types!r}; {suggest(types, SORTINGS)}")
    model = None if chooser is None else load_chooser(chooser)
    replays = [Replay(contest, types, alpha) for contest in contests_to_replay(folder, progress)]
    for own in replays if model else ():
        assert model
        progress(f"Asking {model.model} for {own.questions:,} choices.")
        run_until_signalled(own.let_choose(model))
    sections = [own.section() for own in replays]
    present(folder, sections, {"teammates": [one.data for one in sections]}, headless=headless, as_json=json)


@app.command(cls=Command)
def simulate(
    candidate: Annotated[
        list[str] | None,
        typer.Option(
            metavar="0.6,0.3",
            help="A candidate's chance on each type of task. Repeat it for each candidate."
            "  [default: a built-in pool]",
        ),
    ] = None,
    diversity: Annotated[
        float | None,
        typer.Option(
            metavar="X",
            help="How far the best candidate leads the mean, in the built-in pool.  [default: 0.2]",
        ),
    ] = None,
    tasks: Annotated[int, typer.Option(metavar="N", min=1, help="How many tasks a stream has.")] = 1000,
    runs: Annotated[int, typer.Option(metavar="N", min=1, help="How many streams to average.")] = 300,
    alpha: Alpha = 1,
    seed: Annotated[
        int, typer.Option(metavar="N", min=0, help="The seed of the tasks and their outcomes.")
    ] = 0,
    headless: options.Headless = False,
    json: options.Json = False,
) -> None:
    """Say how many tasks a pool needs. It plays the policies against candidates of known chances."""
    from pairlab.teammates.simulate import read_pool, simulation_section

    _check_alpha(alpha)
    truth = read_pool(candidate or (), diversity)
    progress(f"Simulating {runs:,} runs of {tasks:,} tasks.")
    section = simulation_section(truth, tasks=tasks, runs=runs, alpha=alpha, seed=seed)
    present("a simulated pool", [section], section.data, headless=headless, as_json=json)


def _check_alpha(alpha: float) -> None:
    if not 0 <= alpha <= 1000:
        raise InputError(f"--alpha is {alpha:g}; give a number from 0 to 1000")


class _SectionCache:
    """The report on a pool's log, which is rebuilt only when the log has changed."""

    def __init__(self) -> None:
        self._cached: tuple[ChoiceLog, Sequence[Section]] | None = None

    def of(self, ledger: ChoiceLog) -> Sequence[Section]:
        from pairlab.teammates.pool_report import live_sections

        if self._cached is None or self._cached[0] != ledger:
            blank = Section(f"The pool {ledger.name}", [Note("It has chosen nobody yet.")])
            self._cached = ledger, live_sections(ledger) or [blank]
        return self._cached[1]


def _run_stream(stream: TaskStream, *, headless: bool, as_json: bool) -> None:
    from pairlab.teammates.run import LiveRun

    config = screen_config() if has_terminal() and not (headless or as_json) else None
    notes, sections, ended = [""], _SectionCache(), _stopped()
    run = LiveRun(stream, notes.append if config else progress)
    try:
        ended = run_until_signalled(_watch(run, config, notes, sections) if config else run.run())
    except typer.Exit:
        _report(run, ended, sections, was_shown=True, as_json=as_json)
        raise
    if ended.ending == "budget" and not run.ledger.choices:
        raise InputError(
            f"the budget is too small for a session, which could cost {money(stream.reserve)};"
            " raise it, or lower max_cost"
        )
    _report(run, ended, sections, was_shown=bool(config), as_json=as_json)
    if ended.ending == "errors":
        raise typer.Exit(1)
    if ended.ending == "stopped":
        raise typer.Exit(INTERRUPTED)


def _stopped() -> BatchEnd:
    from pairlab.experiments.batch import BatchEnd

    return BatchEnd("stopped", "it was stopped; run the same command to carry on")


async def _watch(run: LiveRun, config: Config, notes: Sequence[str], sections: _SectionCache) -> BatchEnd:
    from pairlab_tui.screens.report.screen import Page, SectionScreen

    work = asyncio.create_task(run.run())

    def page() -> Page:
        is_live = not work.done()
        news = notes[-1].partition("  ")[2] or notes[-1]
        if not is_live and not work.cancelled():
            news = str(work.exception() or work.result().reason or "Complete.")
        standing = f"{len(run.done)} of {len(run.slots)} tasks · {money(run.ledger.spent)} · {news}"
        return Page(sections.of(run.ledger), standing, is_live)

    screen = SectionScreen(run.stream.pool.name, page, stops_a_run=True)

    def close_if_broken(_: object) -> None:
        # The command prints the error once the screen has closed.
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
    return _stopped() if work.cancelled() else work.result()


def _report(
    run: LiveRun, ended: BatchEnd, sections: _SectionCache, *, was_shown: bool, as_json: bool
) -> None:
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
        say(f"\n{len(run.done)} of {count(len(run.slots), 'task')}, for {money(ledger.spent)}. {ending}")
        if ledger.choices:
            say(f"See it again with: pairlab teammates show {shlex.quote(str(folder))}")


def _summary(ledger: ChoiceLog, folder: Path, sections: Sequence[Section]) -> dict[str, Any]:
    found = [section.data for section in sections if section.data]
    return {"name": ledger.name, "out": str(folder), "spent": round(ledger.spent, 6), "teammates": found}


def _show_pool(name: str, *, headless: bool, as_json: bool) -> None:
    folder, read = _find_log(name)
    ledger, sections = read(), _SectionCache()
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


def _find_log(name: str) -> tuple[Path, Callable[[], ChoiceLog]]:
    from pairlab.teammates.pool import has_choice_log, read_choice_log
    from pairlab.teammates.pool_seat import find_pool

    folder = typed_path(name).absolute()
    if has_choice_log(folder):
        return folder, lambda: read_choice_log(folder)
    config, plain = load_config(), name.strip().lower().removeprefix("pool:")
    if "/" in name and plain not in map(str.lower, config.pools):
        raise InputError(f"{name} holds no pool.json; name the folder of a run, or a pool of the config file")
    pool = find_pool(plain, config)
    if has_choice_log(pool.folder):
        # Saving keeps the results of sessions that are deleted later.
        pool.record_results()
    return pool.folder, pool.read
