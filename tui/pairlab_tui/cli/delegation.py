"""`pairlab delegation`: analyses a delegation game."""

from __future__ import annotations

from typing import Annotated

from typer import Argument, Option

from pairlab.config import load_config
from pairlab_tui.cli import completion, options
from pairlab_tui.cli.output import has_terminal, progress, say_json
from pairlab_tui.cli.screen import show_screen
from pairlab_tui.cli.sections import print_sections
from pairlab_tui.cli.signals import run_until_signalled


def delegation(
    source: Annotated[
        str,
        Argument(
            metavar="FILE|DIR",
            help="A game in JSON, or the folder of an experiment whose seats have alternatives.",
        ),
    ],
    play: Annotated[
        list[str] | None,
        Option(
            metavar="STRATEGY",
            help="The strategy that is played. Repeat it for each player, in order."
            "  [default: the file's play, or the equilibrium that is worst for the owners]",
        ),
    ] = None,
    proxy: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="What an agent is taken to want: alone or merged (its feature passes there), or team"
            " (every feature passes).  [default: alone]",
            autocompletion=completion.proxies,
        ),
    ] = None,
    condition: Annotated[
        str | None, Option(metavar="NAME", help="The condition to analyse, if the experiment has several.")
    ] = None,
    rules: options.Verdicts = None,
    headless: options.Headless = False,
    json: options.Json = False,
) -> None:
    """Choose how agents should work together for their owners.

    It finds the agreement that is best for the owners, and says whether an agent gains by leaving it.
    """
    from pairlab.delegation.decision import decide
    from pairlab.delegation.json_output import as_json
    from pairlab.delegation.load import analyse
    from pairlab.delegation.report import sections_of, title_of

    analysis = analyse(source, play=play or (), proxy=proxy, condition=condition, rules=rules, tell=progress)
    decision = decide(analysis)
    if json:
        say_json(as_json(analysis, decision))
        return
    title, sections = title_of(analysis), sections_of(analysis, decision)
    if headless or not has_terminal():
        print_sections(f"delegation in {title}", sections)
        return
    from pairlab_tui.screens.report.screen import Page, SectionScreen

    status = f"{title} · proxy: {analysis.selection.proxy.name}" if analysis.selection else title
    run_until_signalled(
        show_screen(SectionScreen("Delegation", lambda: Page(sections, status)), load_config())
    )
