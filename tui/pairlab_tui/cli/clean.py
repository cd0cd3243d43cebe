"""`pairlab clean`: frees disk space."""

from __future__ import annotations

from typing import Annotated

import typer

from pairlab.launch.clean import clean as free_space
from pairlab_tui.cli import options
from pairlab_tui.cli.output import say, say_json
from pairlab_tui.cli.signals import run_until_signalled


def clean(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List what would go, and delete nothing.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Free caches and leftovers. Sessions, experiments, studies and datasets stay."""
    freed = run_until_signalled(free_space(dry_run=dry_run))
    total = sum(item.bytes for item in freed)
    if json:
        say_json({"dry_run": dry_run, "bytes": total, "freed": [item.model_dump() for item in freed]})
        return
    for item in freed:
        say(f"  {item.name:<13}{item.count:>6}{item.bytes / 1e6:>10.1f} MB")
    say(
        f"{'Would free' if dry_run else 'Freed'} {total / 1e6:.1f} MB."
        if freed
        else "There is nothing to free."
    )
