"""The home screen: opens it, does what the user picks there, and opens it again."""

from __future__ import annotations

from pathlib import Path

import typer

from pairlab.catalog.library import Library
from pairlab.catalog.listing import read_listing, read_state
from pairlab.catalog.query import SortOrder
from pairlab.config import Config
from pairlab.errors import PairlabError
from pairlab.vcs.checkout import Checkout
from pairlab_tui.app import PairlabApp
from pairlab_tui.cli import host
from pairlab_tui.cli.compare import show_comparison
from pairlab_tui.cli.replay import replay_session
from pairlab_tui.cli.run import demo_plan
from pairlab_tui.cli.screen import screen_config
from pairlab_tui.cli.signals import run_until_signalled
from pairlab_tui.cli.watch import watch
from pairlab_tui.listing_text import standing_words
from pairlab_tui.screens.home import HomeScreen, Memory
from pairlab_tui.screens.results import OpenSession
from pairlab_tui.widgets.bars import Banner

DEMO = demo_plan()
_FIRST_SIGNAL_CODE = 128


def open_home() -> None:
    stay_home(Memory(DEMO, Library(), repository=_repository_here()))


def open_library(library: Library, filter_text: str, order: SortOrder) -> None:
    stay_home(
        Memory(DEMO, library, tab="sessions", filter=filter_text, order=order, repository=_repository_here())
    )


def _repository_here() -> Path | None:
    try:
        checkout = Checkout.around(Path.cwd())
    except OSError:
        return None
    return checkout.folder if checkout else None


def stay_home(memory: Memory) -> None:
    config = screen_config()
    while True:
        app = PairlabApp(HomeScreen(memory, config), config)
        request = run_until_signalled(app.run_async())
        if not isinstance(request, OpenSession):
            raise typer.Exit(app.return_code or 0)
        config = config.model_copy(update={"theme": app.theme})
        memory.banner, memory.selected = _try_to_open(request, config, memory.library), str(request.folder)


def _try_to_open(request: OpenSession, config: Config, library: Library) -> Banner:
    """Returns the banner that the home screen shows afterwards."""
    code = 0
    try:
        _open(request, config)
    except (PairlabError, OSError) as error:
        return Banner.failure(error)
    except typer.Exit as stop:
        if (code := stop.exit_code) >= _FIRST_SIGNAL_CODE:
            raise
    ending = _ending(request, library) if request.how in ("run", "resume") else Banner()
    if code and ending.tone != "bad":
        return Banner.failure(f"the {request.how} failed; quit, and the cause will be in the terminal")
    return ending


def _open(request: OpenSession, config: Config) -> None:
    match request.how:
        case "run":
            host.run_session(request.folder, config)
        case "resume":
            host.carry_on(request.folder, headless=False, as_json=False)
        case "watch":
            watch(str(request.folder))
        case "replay":
            replay_session(request.folder, request.at)
        case "compare" if request.marked:
            show_comparison(request.marked, request.folder, config)


def _ending(request: OpenSession, library: Library) -> Banner:
    try:
        listing = read_listing(request.folder)
    except OSError as error:
        return Banner.failure(error)
    if cause := listing.problem or (listing.outcome == "error" and listing.summary["reason"]):
        return Banner.failure(f"session {listing.id} ended in an error: {cause}")
    words, tone = standing_words(listing)
    command = "resume" if listing.is_resumable else "replay"
    is_listed = library.is_own or request.folder.is_relative_to(library.root)
    where = "under Sessions." if is_listed else f"with: pairlab {command} {listing.id}"
    is_mendable = listing.outcome == "conflict" and _is_worth_repairing(request.folder)
    repair = f"Repair the conflict with: pairlab judge {listing.id} --repair auto" * is_mendable
    text = f"{words}. {listing.task} is saved as {listing.id}; {command} it {where} {repair}".rstrip()
    if listing.summary.get("hidden_tests") is False and not listing.is_resumable:
        branch = f"Make a branch of the work with: pairlab apply {listing.id}"
        text = f"{words}, with no hidden tests. {' · '.join(filter(None, (repair, branch)))}"
    return Banner(text, "warn" if tone == "bad" else tone)


def _is_worth_repairing(folder: Path) -> bool:
    state = read_state(folder)
    return bool(state.verdict and not state.verdict.repair and state.forecast and state.forecast.auto_mends)
