"""The commands that write, check and run a study of people."""

from __future__ import annotations

import dataclasses
import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from pairlab.errors import InputError
from pairlab_tui.cli import batch_options, helping, options, study_export
from pairlab_tui.cli.output import has_terminal, progress, say, say_json

app = typer.Typer(
    name="study", help="Run a study of people, from one file.", cls=helping.Group, rich_markup_mode=None
)

File = Annotated[Path, Argument(metavar="FILE", help="The study file, or the study's folder or name.")]


@app.command(cls=helping.Command)
def new(
    file: Annotated[Path, Argument(metavar="FILE", help="The file to write. Nothing is overwritten.")],
    json: options.Json = False,
) -> None:
    """Write an example study file. It is complete, and needs no key."""
    from pairlab.study.start import write_example

    path = write_example(file)
    if json:
        say_json({"file": str(path.resolve())})
    else:
        say(f"Wrote {path}. Edit it, and then rehearse it with: pairlab study check {shlex.quote(str(path))}")


@app.command(cls=helping.Command)
def check(
    file: File, sandbox: batch_options.Sandbox = None, image: options.Image = None, json: options.Json = False
) -> None:
    """Rehearse a study with bots, and say what it can detect.

    It also tries the tasks and the editor, and looks for leaks.
    It calls no model, and keeps no data. It exits 1 if it finds a defect.
    """
    from pairlab.study.check import check_study, power_of
    from pairlab.study.design import choose_sandboxes, load_design
    from pairlab_tui.cli.loop import run_until_signalled
    from pairlab_tui.cli.study_text import describe_findings

    design = load_design(file)
    tasks = run_until_signalled(choose_sandboxes(design, sandbox, image))
    findings = run_until_signalled(check_study(design, tasks, progress))
    is_sound = all(finding.status != "defect" for finding in findings)
    if json:
        power = power_of(design)
        checks = [dataclasses.asdict(finding) for finding in findings]
        about = {"name": design.name, "hash": design.hash, "ok": is_sound}
        say_json(about | {"checks": checks, "power": power and dataclasses.asdict(power)})
    else:
        say(describe_findings(findings, file))
    raise typer.Exit(0 if is_sound else 1)


@app.command(cls=helping.Command)
def run(
    file: File,
    new_token: Annotated[
        str | None, Option(metavar="CODE", help="Replace this participant's token. Their progress stays.")
    ] = None,
    sandbox: batch_options.Sandbox = None,
    image: options.Image = None,
    json: options.Json = False,
) -> None:
    """Set a study up, and print each participant's code and token. Nothing has to stay running.

    Run it again to fill empty places, or to put an edited file in force.
    """
    from pairlab.study.check import obstacles_to_partners
    from pairlab.study.design import choose_sandboxes, load_design
    from pairlab.study.start import open_study
    from pairlab_tui.cli.loop import run_until_signalled
    from pairlab_tui.cli.study_text import describe_opening, summarise_opening

    design = load_design(file)
    tasks = run_until_signalled(choose_sandboxes(design, sandbox, image))
    obstacles = run_until_signalled(obstacles_to_partners(design, tasks))
    summary = summarise_opening(design, open_study(design, tasks, replace=new_token), obstacles)
    if json:
        say_json(summary)
    else:
        say(describe_opening(summary, design, file))


@app.command(cls=helping.Command)
def status(file: File, json: options.Json = False) -> None:
    """Show how far each participant has come. It also lists faults, and changes to the study file."""
    from pairlab.study.folder import find_study
    from pairlab.study.stages import status_of
    from pairlab_tui.cli.study_text import describe_status

    found = status_of(find_study(file))
    if json:
        say_json(found)
    else:
        say(describe_status(found, file))


app.command(cls=helping.Command)(study_export.export)


@app.command(cls=helping.Command)
def withdraw(
    file: File,
    code: Annotated[str, Argument(metavar="CODE", help="The participant's code.")],
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    json: options.Json = False,
) -> None:
    """Delete all of a participant's data, and empty their place."""
    from pairlab.study import withdraw as withdrawing
    from pairlab.study.folder import find_study
    from pairlab_tui.cli.loop import run_until_signalled
    from pairlab_tui.cli.study_text import describe_holdings, describe_withdrawal

    study = find_study(file)
    held = withdrawing.holdings_of(study, code)
    if not yes:
        if not has_terminal():
            raise InputError(f"this deletes {describe_holdings(held)}, for good; add --yes to go ahead")
        if not typer.confirm(f"Delete {describe_holdings(held)}, for good?", err=True):
            progress("Nothing was deleted.")
            raise typer.Exit(1)
    held = run_until_signalled(withdrawing.withdraw(study, code))
    if json:
        say_json(
            {
                "code": held.code,
                "place": held.place,
                "sessions": [str(folder) for folder in held.sessions],
                "shared_with": sorted({other for other, _ in held.shared}),
                "exports": [export.model_dump() for export in held.exports],
            }
        )
    else:
        say(describe_withdrawal(held, file))
