"""Draws the library's listings as the rows of a table."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from pairlab.catalog.listing import Listing
from pairlab.catalog.query import SortOrder
from pairlab.record.settings import Member
from pairlab.text.clean import squeeze
from pairlab.text.wording import count
from pairlab_tui.drawing.blocks import Lazy, clickable, cut
from pairlab_tui.listing_text import cost_words, origin_words, standing_words
from pairlab_tui.themes import seat_style
from pairlab_tui.widgets.table import Table, across, spare

ROOMY = 90
LEAST_NAME = 6


class _Needs(NamedTuple):
    """The cells that the table's longest task takes, written at its shortest and in full."""

    least: int = 0
    most: int = 0


def _widths(width: int, needs: _Needs) -> dict[str, int]:
    widths = {"date": 12 if width >= ROOMY else 7, "outcome": 14, "task": 0, "seats": 0, "cost": 7}
    rest = spare(widths, width)
    task = min(40, rest * (45 if width >= ROOMY else 38) // 100)
    task = min(max(task, min(needs.least, rest * 55 // 100)), max(LEAST_NAME, needs.most))
    return widths | {"task": task, "seats": rest - task}


@functools.lru_cache(maxsize=4096)
def _task_forms(task: str, features: tuple[int, ...], origin: str) -> tuple[tuple[str, str, str], ...]:
    """A name, its features and its origin, from the longest way of writing them to the shortest."""
    name = squeeze(task)
    # cooperbench/pallets_click/2068 becomes click/2068.
    short = re.sub(r"^.*/(?:[^/_]*_)?([^/]+/[^/]+)$", r"\1", name)
    numbers = f" {'+'.join(map(str, features))}".rstrip()
    origin = f" {origin}".rstrip()
    mark = origin.replace("imported", "imp.").replace("supervised", "sup.")
    return (name, numbers, origin), (short, numbers, origin), (short, numbers, mark)


def _forms_of(listing: Listing) -> tuple[tuple[str, str, str], ...]:
    task = listing.task or Path(listing.folder).name
    return _task_forms(task, tuple(listing.features), origin_words(listing))


@dataclass(frozen=True)
class ListingRow:
    listing: Listing
    task_needs: _Needs
    is_marked: bool = False

    def draw(self, width: int) -> list[Text]:
        listing, widths = self.listing, _widths(width, self.task_needs)
        cells = {
            "date": Text.assemble((_when(listing, is_roomy=width >= ROOMY), "muted")),
            "outcome": Text.assemble(standing_words(listing)),
            "task": self._task(widths["task"]),
            "seats": self._seats(widths["seats"]),
            "cost": Text.assemble((cost_words(listing), "" if listing.cost else "muted")),
        }
        if self.is_marked:
            cells["date"] = Text.assemble(("marked", "warn.chip"))
        return [across(cells, widths)]

    def _task(self, room: int) -> Text:
        """The name is cut first, since the features tell sessions on one task apart."""
        forms = _forms_of(self.listing)
        name, features, origin = next((form for form in forms if cell_len("".join(form)) <= room), forms[-1])
        shown = cut(Text(name), max(LEAST_NAME, room - cell_len(features + origin)))
        return Text.assemble(shown, (features, "muted"), (origin, "code.keyword"))

    def _seats(self, room: int) -> Text:
        """Long names are cut, but the "scripted" label always shows."""
        team = self.listing.team
        if not team:
            cause = (self.listing.problem or "").replace(f"{self.listing.folder}/", "")
            return Text.assemble((squeeze(cause), "muted"))
        last_scripted = next((member for member in reversed(team) if member.scripted), None)
        label = (" scripted" if last_scripted else "", "muted")

        def names(*, is_short: bool, each: int) -> Text:
            return Text.assemble((" + ", "muted")).join(
                Text.assemble(
                    cut(Text(_label(member, is_short), seat_style(member.name)), each),
                    label if member is last_scripted else "",
                )
                for member in team
            )

        for is_short in (False, True):
            if (text := names(is_short=is_short, each=room)).cell_len <= room:
                return text
        for_names = room - len(label[0])
        if len({member.label for member in team}) == 1:
            times = f"{len(team)} × " * (len(team) > 1)
            return Text.assemble(cut(Text(times + _label(team[0], is_short=True)), for_names), label)
        if (each := (for_names + 3) // len(team) - 3) > 3:
            return names(is_short=True, each=each)
        scripted = sum(member.scripted for member in team)
        seats = f"{scripted} of {len(team)}" if 0 < scripted < len(team) else count(len(team), "seat")
        return Text.assemble(cut(Text(seats), for_names), label)


def _when(listing: Listing, *, is_roomy: bool) -> str:
    if listing.date is None:
        return "no date"
    local, today = listing.date.astimezone(), date.today()
    if local.date() == today:
        return f"today  {local:%H:%M}" if is_roomy else f"{local:%H:%M}"
    if local.year == today.year:
        return f"{local:%b %d %H:%M}" if is_roomy else f"{local:%b %d}"
    return f"{local:%Y-%m-%d}" if is_roomy else f"{local:%Y-%m}"


def _label(member: Member, is_short: bool) -> str:
    label = squeeze(member.label, 80)
    return label.rpartition("/")[2].removeprefix("bot:").removesuffix(".jsonl") if is_short else label


class SessionTable(Table):
    order = SortOrder()
    total = 0
    marked: str | None = None
    _task_needs = _Needs()
    is_reading = False
    undiagnosed = 0
    """How many sessions a filter by cause has yet to look at."""
    unsearched = 0

    def show_listings(self, listings: list[Listing], cursor: int, filter_text: str) -> None:
        tasks = {(_forms_of(listing), bool(listing.team)) for listing in listings}
        needs = self._task_needs = _Needs(
            max((cell_len("".join(forms[-1])) for forms, is_read in tasks if is_read), default=0),
            max((cell_len("".join(forms[0])) for forms, _ in tasks), default=0),
        )
        rows = Lazy(
            len(listings), lambda at: ListingRow(listings[at], needs, listings[at].folder == self.marked)
        )
        self.offer(
            f"Sessions: {filter_text}" if filter_text else "Sessions", rows, range(len(listings)), cursor
        )

    def note(self, room: int) -> Text:
        shown = len(self.stops)
        words = count(self.total, "session") if shown == self.total else f"{shown} of {self.total}"
        work = f"diagnosing {self.undiagnosed}… " if self.undiagnosed else "reading… " * self.is_reading
        work = f"searching {self.unsearched}… " if self.unsearched else work
        return Text.assemble((work, "warn"), (words, "muted"))

    def footnote(self) -> Text:
        return Text(f"{self.cursor + 1}/{len(self.stops)}" if self.stops else "", "muted")

    def headings(self, width: int) -> Text:
        arrow = " ▾" if self.order.is_descending else " ▴"
        widths = _widths(width, self._task_needs)
        cells = {
            name: clickable(
                Text.assemble((name.capitalize() + arrow * is_sorted, "strong" if is_sorted else "muted")),
                f"screen.on_tab('sort_by', '{name}')",
            )
            for name in widths
            for is_sorted in [name == self.order.by]
        }
        return across(cells, widths)
