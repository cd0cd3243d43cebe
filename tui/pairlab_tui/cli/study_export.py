"""The command that turns a study into tables and sessions."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Annotated

import typer

from pairlab.errors import InputError
from pairlab_tui.cli import options
from pairlab_tui.cli.output import progress, say, say_json

PROGRESS_SECONDS = 2.0


def export(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="The study file, or the study's folder or name.")
    ],
    out: Annotated[
        str,
        typer.Option(
            metavar="DIR", help="The export's folder. An earlier export in it is replaced, and nothing else."
        ),
    ],
    remove: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="Take this out too, such as a name. Repeat it for more."),
    ] = None,
    remove_from: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take out each line of this file too.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Write a study's tables and sessions. Those that may be published are kept apart from the rest."""
    from pairlab.files import read_text, typed_path
    from pairlab.study.export import export_study
    from pairlab.study.folder import find_study
    from pairlab.text.wording import count

    if not out.strip():
        raise InputError("--out is empty; give it a folder")
    listed = [*(remove or ()), *(read_text(typed_path(remove_from)).split("\n") if remove_from else ())]
    told = time.monotonic()

    def tell(text: str) -> None:
        nonlocal told
        if time.monotonic() - told > PROGRESS_SECONDS:
            progress(text)
            told = time.monotonic()

    done = export_study(find_study(file), Path(out), listed, tell)
    for note in done.notes:
        progress(f"Note: {note}")
    parts = {"public": done.public, "private": done.private}
    if json:
        say_json(
            {name: vars(part) | {"path": str(part.path)} for name, part in parts.items()}
            | {"review": {"path": str(done.review), "texts": done.texts}}
            | {"withdrawn": done.withdrawn, "replaced": done.replaced, "notes": done.notes}
        )
        return
    say(f"Wrote {done.review.parent}")
    uses = {"public": "who agreed to publishing", "private": "everyone; do not share it"}
    for name, part in parts.items():
        sizes = f"{count(part.participants, 'participant')}, {count(part.sessions, 'session')}"
        say(f"  {name + '/':<11} {sizes}: {uses[name]}")
    say(f"  {done.review.name:<11} {count(done.texts, 'piece')} of free text in public/")
    if done.replaced:
        counts = ", ".join(f"{name} {times}" for name, times in sorted(done.replaced.items()))
        say(f"Replaced, not counting repeats of one text or file: {counts}")
    say(f"\nBefore you publish, read {done.review.name}. To take more out, add: --remove TEXT")
