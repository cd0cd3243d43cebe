"""What the user can ask for as an overlay closes. The screen beneath grants it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from pairlab_tui.errands import ForkHere


@dataclass(frozen=True)
class Jump:
    seq: int


Wish = Literal["leave", "merge", "stop", "abandon"] | Jump | ForkHere | None
