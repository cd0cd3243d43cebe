"""The command that runs an experiment."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pairlab.errors import InputError
from pairlab_tui.cli import batch_options, options
from pairlab_tui.cli.output import INTERRUPTED, has_terminal, say, say_json

if TYPE_CHECKING:
    from pairlab.config import Config
    from pairlab.experiments.design import Design
    from pairlab.experiments.progress import Progress


def experiment(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A TOML file of tasks and conditions.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The experiment's folder.  [default: under $PAIRLAB_HOME]"),
    ] = None,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Count the sessions and the most that they can cost, and run none."),
    ] = False,
    budget: batch_options.Budget = None,
    concurrency: Annotated[
        int | None, typer.Option(metavar="N", help="The most sessions at once.  [default: the file's, or 8]")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the sessions on this Dask scheduler's workers.")
    ] = None,
    sandbox: batch_options.Sandbox = None,
    image: options.Image = None,
    headless: options.Headless = False,
    json: options.Json = False,
) -> None:
    """Run every session that an experiment file names. Running it again carries on where it stopped."""
    from pairlab.experiments.design import load_design
    from pairlab.experiments.run import estimate
    from pairlab_tui.cli.experiment_text import describe_estimate
    from pairlab_tui.cli.loop import run_until_signalled

    design = load_design(file, out=out, budget=budget, concurrency=concurrency, sandbox=sandbox, image=image)
    if dry_run and json:
        say_json(estimate(design))
    elif dry_run:
        say(describe_estimate(estimate(design)))
    else:
        config = None
        if has_terminal() and not (headless or json):
            from pairlab_tui.cli.running import screen_config

            config = screen_config()
        ended = run_until_signalled(_run(design, scheduler, config, as_json=json))
        if ended.ending == "errors":
            raise typer.Exit(1)
        if ended.ending == "stopped":
            raise typer.Exit(INTERRUPTED)
        if ended.ending == "budget" and not ended.spent and not ended.done:
            raise InputError("the budget is too small to start a session; raise it, or lower max_cost")


async def _run(design: Design, scheduler: str | None, config: Config | None, *, as_json: bool) -> Progress:
    """With no config there is no screen."""
    import contextlib

    from pairlab.experiments.run import start_experiment
    from pairlab_tui.cli.experiment_bar import show_bar
    from pairlab_tui.cli.experiment_text import describe_ending, summarise_ending

    run = None
    try:
        async with start_experiment(design, scheduler=scheduler) as run:
            if config is None:
                await show_bar(run)
            else:
                from pairlab_tui.cli.dashboard import show_dashboard

                await show_dashboard(run, config)
            run.stop(now=True)
            return await run.finished()
    except Exception:
        # Its one line says all that there is to say.
        run = None
        raise
    finally:
        if run:
            with contextlib.suppress(OSError):
                if as_json:
                    say_json(summarise_ending(run.progress))
                else:
                    say(describe_ending(run.progress))
