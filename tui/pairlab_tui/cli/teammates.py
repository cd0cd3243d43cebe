"""The commands that choose teammates, and that say whether choosing is worth it."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from pairlab.errors import InputError
from pairlab_tui.cli import batch_options, completing, helping, options
from pairlab_tui.cli.output import progress

app = typer.Typer(
    name="teammates",
    help="Learn which teammate suits which task.",
    no_args_is_help=False,
    cls=helping.Group,
    rich_markup_mode=None,
)
Alpha = Annotated[float, typer.Option(metavar="X", help="How much the linucb policy explores. 0 is greedy.")]


@app.command(cls=helping.Command)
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
            autocompletion=completing.policies,
        ),
    ] = None,
    budget: batch_options.Budget = None,
    concurrency: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="The most sessions at once.  [default: the file's, or 1]"),
    ] = None,
    sandbox: batch_options.Sandbox = None,
    image: options.Image = None,
    headless: options.Headless = False,
    json: options.Json = False,
) -> None:
    """Choose a teammate for each task, and run the pair. Running it again carries on where it stopped."""
    from pairlab.teammates.run_file import load_stream
    from pairlab_tui.cli.teammates_live import run_stream

    stream = load_stream(
        file, out=out, policy=policy, budget=budget, concurrency=concurrency, sandbox=sandbox, image=image
    )
    run_stream(stream, headless=headless, as_json=json)


@app.command(cls=helping.Command)
def show(
    pool: Annotated[
        str, typer.Argument(metavar="POOL|DIR", help="A pool named in the config file, or a run's folder.")
    ],
    headless: options.Headless = False,
    json: options.Json = False,
) -> None:
    """Show what a pool has learned."""
    from pairlab_tui.cli.teammates_live import show_pool

    show_pool(pool, headless=headless, as_json=json)


@app.command(cls=helping.Command)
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
            autocompletion=completing.task_types,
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
    from pairlab.errors import suggest
    from pairlab.teammates.choice import SORTINGS
    from pairlab.teammates.pool_seat import load_chooser
    from pairlab.teammates.replay import Replay, contests_to_replay
    from pairlab_tui.cli.loop import run_until_signalled
    from pairlab_tui.cli.output import progress
    from pairlab_tui.cli.sections import present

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


@app.command(cls=helping.Command)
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
    from pairlab_tui.cli.sections import present

    _check_alpha(alpha)
    truth = read_pool(candidate or (), diversity)
    progress(f"Simulating {runs:,} runs of {tasks:,} tasks.")
    section = simulation_section(truth, tasks=tasks, runs=runs, alpha=alpha, seed=seed)
    present("a simulated pool", [section], section.data, headless=headless, as_json=json)


def _check_alpha(alpha: float) -> None:
    if not 0 <= alpha <= 1000:
        raise InputError(f"--alpha is {alpha:g}; give a number from 0 to 1000")
