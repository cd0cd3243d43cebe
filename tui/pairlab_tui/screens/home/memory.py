"""What the home screen keeps while another screen has the terminal, so that it comes back as it was."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field

from pairlab.catalog.library import Library
from pairlab.catalog.listing import Listing
from pairlab.catalog.query import SortOrder
from pairlab.diagnosis.cache import Digests
from pairlab.launch.options import SessionPlan
from pairlab_tui.screens.home.bar import Banner
from pairlab_tui.screens.home.draft import RunDraft


@dataclass
class Memory:
    demo: SessionPlan
    library: Library
    tab: str = "new"
    banner: Banner = field(default_factory=Banner)
    draft: RunDraft | None = None
    form_row: str = "start"
    browsed: str | None = None
    """The task under the cursor in the browser."""
    filter: str = ""
    order: SortOrder = field(default_factory=SortOrder)
    listings: dict[str, Listing] = field(default_factory=dict)
    selected: str | None = None
    """The folder of the session that the user picked."""

    @functools.cached_property
    def digests(self) -> Digests:
        return Digests(self.library.root)
