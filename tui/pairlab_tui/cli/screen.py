"""Loads the config for a screen, and shows one screen until it closes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import typer

from pairlab.config import Config, load_config
from pairlab_tui.screens.results import ScreenResult

if TYPE_CHECKING:
    from textual.screen import Screen


def screen_config() -> Config:
    """The config, with its theme and keys checked before any work starts."""
    config = load_config()
    if config.theme is not None or config.keys:
        from pairlab_tui.app import check_config

        check_config(config)
    return config


async def show_screen(screen: Screen[Any], config: Config, *, discreet: bool = False) -> ScreenResult | None:
    from pairlab_tui.app import PairlabApp

    app = PairlabApp(screen, config, discreet=discreet)
    result = await app.run_async()
    if app.return_code:
        raise typer.Exit(1)
    return result
