"""`pairlab search`: finds a regular expression in many sessions."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from typing import Annotated

from typer import Argument, Option

from pairlab.catalog.library import Library
from pairlab.catalog.listing import Listing
from pairlab.catalog.passages import SOURCES
from pairlab.catalog.query import SortOrder, parse_terms, to_diagnose
from pairlab.catalog.search import Match, NotSearchable, Search, match_json
from pairlab.diagnosis.cache import Digests
from pairlab.errors import InputError
from pairlab.files import typed_path
from pairlab.text.clean import clean_line, squeeze
from pairlab.text.progress import occasionally
from pairlab.text.wording import count, percent
from pairlab_tui.cli import options
from pairlab_tui.cli.output import has_terminal, progress, say, say_json
from pairlab_tui.cli.session_names import refuse_an_empty_folder, refuse_an_experiments_name
from pairlab_tui.cli.sessions import diagnose_each
from pairlab_tui.cli.text_table import table

Found = tuple[Listing, list[Match]]


def search(
    folder: Annotated[str, Argument(metavar="DIR", help="A folder of sessions, at any depth.")],
    pattern: Annotated[
        str,
        Argument(metavar="REGEX", help="A regular expression, as in Python. Start with (?i) to ignore case."),
    ],
    sources: Annotated[
        list[str] | None,
        Option("--in", metavar="PART,…", help=f"Search only these: {', '.join(SOURCES)}.  [default: all]"),
    ] = None,
    where: Annotated[
        list[str] | None,
        Option(
            metavar="TERM",
            help="Only sessions that fit this filter term, such as outcome:failed or not:task:click."
            " Repeat it for more.",
        ),
    ] = None,
    only_counts: Annotated[
        bool, Option("--count", help="Print only how the sessions with and without a match ended.")
    ] = False,
    browse: Annotated[
        bool, Option("--browse", help="Open the matches in the library, where each leads to its replay.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Find words in the chat, commands and diffs of many sessions."""
    asked, terms = Search.of(pattern, ",".join(sources or SOURCES)), where or []
    if only_counts + browse + json > 1:
        raise InputError("--count, --browse and --json each show the result another way; give one of them")
    refuse_an_experiments_name(folder)
    library = Library(typed_path(folder))
    digests = Digests(library.root)
    is_wanted = parse_terms(terms, digests)
    if browse:
        _browse(library, [*terms, asked.term])
        return
    if not (listings := _list(library)):
        refuse_an_empty_folder(library.root)
    diagnose_each(digests, to_diagnose(terms, listings))
    wanted = sorted(filter(is_wanted, listings), key=lambda listing: listing.folder)
    searched = []
    for listing, matches in _search_each(asked, wanted):
        searched.append((listing, matches))
        if matches and not (json or only_counts):
            say("\n".join(_lines(listing, matches)))
    if json:
        say_json({"matches": [match_json(listing, match) for listing, found in searched for match in found]})
    elif wanted:
        say("\n".join(_counts(searched)))
    if not wanted:
        progress(f"None of the {count(len(listings), 'session')} in {library.root} fits --where.")


def _browse(library: Library, terms: Sequence[str]) -> None:
    if not has_terminal():
        raise InputError("--browse needs a terminal; leave it out to print the matches")
    from pairlab_tui.cli.home import open_library

    open_library(library, shlex.join(terms), SortOrder())


def _list(library: Library) -> list[Listing]:
    tell, listings = occasionally(progress), []
    try:
        for batch in library.batches():
            listings += batch
            tell(f"Listed {count(len(listings), 'session')}.")
    finally:
        library.save()
    return listings


def _search_each(asked: Search, listings: Sequence[Listing]) -> Iterator[Found]:
    tell = occasionally(progress)
    for done, listing in enumerate(listings):
        tell(f"Searched {done:,} of {len(listings):,} sessions.")
        try:
            yield listing, asked.matches(listing)
        except NotSearchable as error:
            progress(f"{squeeze(listing.id)} is left out: {squeeze(str(error))}")


def _lines(listing: Listing, matches: Sequence[Match]) -> Iterator[str]:
    yield f"{clean_line(listing.folder)}  {listing.standing}"
    for match in matches:
        yield f"  #{match.event:<5} {squeeze(match.seat)}  {match.source:<9}  {squeeze(match.text)}"
    yield ""


def _counts(searched: Sequence[Found]) -> Iterator[str]:
    hit = [listing for listing, matches in searched if matches]
    missed = [listing for listing, matches in searched if not matches]
    events = sum(len(matches) for _, matches in searched)
    if not events:
        yield f"No match in {count(len(searched), 'session')}."
        return
    yield f"{count(events, 'event')} matched, in {len(hit):,} of {count(len(searched), 'session')}.\n"
    rows = [("With a match", *_endings(hit)), ("Without", *_endings(missed))]
    headings = ("", "Sessions", "Passed", "Failed by conflict", "Merge conflicted")
    yield from table([headings, *rows], figures=True)
    if repaired := sum(listing.repaired for listing in (*hit, *missed)):
        yield f"\nOf the passes, {repaired:,} needed a repair."


def _endings(listings: Sequence[Listing]) -> tuple[str, ...]:
    """Shares of the judged sessions. Under some rules, one whose merge conflicts can still pass."""
    judged = [listing for listing in listings if listing.is_judged]
    merges = [listing.summary["merge"]["status"] for listing in judged]
    ends = (_share([listing.outcome == name for listing in judged]) for name in ("pass", "conflict"))
    conflicts = [status == "conflict" for status in merges if status != "none"]
    return f"{len(listings):,}", *ends, _share(conflicts)


def _share(flags: Sequence[bool]) -> str:
    return f"{sum(flags):,} of {len(flags):,} ({percent(sum(flags) / len(flags))})" if flags else "–"
