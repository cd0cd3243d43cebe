"""`pairlab sessions`: lists saved sessions, or opens them in the home screen."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pairlab.catalog.library import Library
from pairlab.catalog.listing import Listing
from pairlab.catalog.query import SortOrder, parse_filter, to_diagnose
from pairlab.diagnosis.cache import Digests
from pairlab.text.clean import clean_line, squeeze
from pairlab.text.progress import occasionally
from pairlab_tui.cli import completion, options
from pairlab_tui.cli.output import has_terminal, progress, say, say_json
from pairlab_tui.cli.text_table import table
from pairlab_tui.listing_text import cost_words, date_words, origin_words


def sessions(
    folder: Annotated[
        Path | None,
        Argument(metavar="[DIR]", help="A folder of sessions, at any depth.  [default: your own sessions]"),
    ] = None,
    task: Annotated[str, Option(metavar="TEXT", help="Only tasks whose name holds this.")] = "",
    seat: Annotated[str, Option(metavar="TEXT", help="Only teams with this in a seat's SPEC or kind.")] = "",
    outcome: Annotated[
        str,
        Option(
            metavar="NAME,…",
            help="Only these outcomes, such as pass or conflict;"
            " or failed, running, interrupted or unreadable.",
        ),
    ] = "",
    cause: Annotated[
        str,
        Option(
            metavar="NAME,…",
            help="Only these causes: expectation, commitment or communication; or any, or none.",
        ),
    ] = "",
    min_cost: Annotated[str, Option(metavar="USD", help="Only teams that cost at least this.")] = "",
    max_cost: Annotated[str, Option(metavar="USD", help="Only teams that cost at most this.")] = "",
    since: Annotated[
        str, Option(metavar="DATE", help="Only from this date on: 2026-01-31, today, 12h or 7d.")
    ] = "",
    until: Annotated[str, Option(metavar="DATE", help="Only up to this date.")] = "",
    steered: Annotated[
        bool | None,
        Option(
            "--steered/--no-steered",
            help="Only those that an observer steered, or only the others.",
            show_default=False,
        ),
    ] = None,
    supervised: Annotated[
        bool | None,
        Option(
            "--supervised/--no-supervised",
            help="Only those with a supervisor, or only the others.",
            show_default=False,
        ),
    ] = None,
    sort: Annotated[
        str,
        Option(
            metavar="NAME",
            help="What to sort by: date, task, seats, outcome or cost.",
            autocompletion=completion.sorts,
        ),
    ] = "date",
    reverse: Annotated[bool, Option("--reverse", help="Sort the other way.")] = False,
    headless: options.Headless = False,
    json: options.Json = False,
    why: Annotated[
        str | None,
        Option(metavar="NAME", help="Only failures with these reasons, such as wrong_setting; or any."),
    ] = None,
) -> None:
    """Browse, sort and filter saved sessions."""
    terms = {"task": task, "seat": seat, "outcome": outcome, "min-cost": min_cost, "max-cost": max_cost}
    terms |= {"since": since, "until": until, "cause": cause, "why": why or ""}
    answers = {True: "yes", False: "no", None: ""}
    terms |= {"steered": answers[steered], "supervised": answers[supervised]}
    filter_text = shlex.join(f"{name}:{value}" for name, value in terms.items() if value)
    order, library = SortOrder(sort.strip().lower(), reverse), Library(folder)
    digests = Digests(library.root)
    is_wanted = parse_filter(filter_text, digests)
    if has_terminal() and not (headless or json):
        from pairlab_tui.cli.home import open_library

        open_library(library, filter_text, order)
        return
    found = library.listings()
    diagnose_each(digests, to_diagnose(filter_text, found))
    listings = order.sort(filter(is_wanted, found))
    extras: list[dict[str, Any]] = [
        ({"why": digests.reason_of(listing.folder)} if why else {})
        | ({"causes": list(digests.causes_of(listing.folder) or ())} if cause else {})
        for listing in listings
    ]
    if json:
        say_json(
            {"sessions": [found.as_json() | extra for found, extra in zip(listings, extras, strict=True)]}
        )
    elif listings:
        headings = ("id", "date", "outcome", *extras[0], "task", "seats", "cost", "origin", "folder")
        words = [
            [own if isinstance(own, str) else ",".join(own) or "none" for own in extra.values()]
            for extra in extras
        ]
        rows = [(*row[:3], *own, *row[3:]) for row, own in zip(map(_cells, listings), words, strict=True)]
        say("\n".join(table([headings, *rows])))
    else:
        progress(f"There is no session{' that matches' * bool(found)} in {library.root}.")


def diagnose_each(digests: Digests, listings: list[Listing]) -> None:
    tell = occasionally(progress)
    try:
        for done, listing in enumerate(listings):
            tell(f"Diagnosed {done:,} of {len(listings):,} sessions.")
            if problem := digests.read(listing.folder).problem:
                progress(f"{squeeze(listing.id)} is left out: {squeeze(problem)}")
    finally:
        digests.save()


def _cells(listing: Listing) -> tuple[str, ...]:
    seats = " + ".join(member.label + " (scripted)" * member.scripted for member in listing.team)
    task = f"{listing.task} {'+'.join(map(str, listing.features))}"
    standing = listing.standing + " (repaired)" * listing.repaired
    cells = (listing.id, date_words(listing), standing, task, seats, cost_words(listing))
    place = listing.folder + (f"  ({listing.problem})" if listing.problem else "")
    return (*(squeeze(cell, 100) for cell in cells), origin_words(listing), clean_line(place))
