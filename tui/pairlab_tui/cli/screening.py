"""Shows one screen until it closes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import typer

from pairlab.config import Config
from pairlab_tui.screens.results import ScreenResult

if TYPE_CHECKING:
    from textual.screen import Screen


async def show_screen(screen: Screen[Any], config: Config, *, discreet: bool = False) -> ScreenResult | None:
    from pairlab_tui.app import PairlabApp

    app = PairlabApp(screen, config, discreet=discreet)
    errand = await app.run_async()
    if app.return_code:
        raise typer.Exit(1)
    return errand
