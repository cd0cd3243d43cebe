"""Opens the home screen, carries out what it asks for, and opens it again."""

from __future__ import annotations

import typer

from pairlab.catalog.library import Library
from pairlab.catalog.listing import read_listing
from pairlab.catalog.query import SortOrder
from pairlab.config import Config
from pairlab.errors import PairlabError
from pairlab.launch.options import SessionPlan
from pairlab.tasks.find import BUILTIN_FOLDER
from pairlab_tui.app import PairlabApp
from pairlab_tui.cli import running, sessions
from pairlab_tui.cli.loop import run_until_signalled
from pairlab_tui.cli.run import DEMO_PACE, DEMO_TASK
from pairlab_tui.listing_text import STANDINGS
from pairlab_tui.screens.home import HomeScreen, Memory
from pairlab_tui.screens.home.bar import Banner
from pairlab_tui.screens.results import OpenSession

DEMO = SessionPlan(
    task=DEMO_TASK,
    seats=[f"script:{BUILTIN_FOLDER / DEMO_TASK / 'demo' / seat}.jsonl" for seat in "AB"],
    pace=DEMO_PACE,
)
_SIGNALLED = 128


def open_home() -> None:
    stay_home(Memory(DEMO, Library()))


def open_library(library: Library, filter_text: str, order: SortOrder) -> None:
    stay_home(Memory(DEMO, library, tab="sessions", filter=filter_text, order=order))


def stay_home(memory: Memory) -> None:
    config = running.screen_config()
    while True:
        app = PairlabApp(HomeScreen(memory, config), config)
        errand = run_until_signalled(app.run_async())
        if not isinstance(errand, OpenSession):
            raise typer.Exit(app.return_code or 0)
        config = config.model_copy(update={"theme": app.theme})
        memory.banner, memory.selected = _attempt(errand, config, memory.library), str(errand.folder)


def _attempt(errand: OpenSession, config: Config, library: Library) -> Banner:
    """What there is to tell afterwards."""
    code = 0
    try:
        _carry_out(errand, config)
    except (PairlabError, OSError) as error:
        return Banner.failure(error)
    except typer.Exit as stop:
        if (code := stop.exit_code) >= _SIGNALLED:
            raise
    ending = _ending(errand, library) if errand.how in ("run", "resume") else Banner()
    if code and ending.tone != "bad":
        return Banner.failure(f"the {errand.how} failed; quit, and the cause will be in the terminal")
    return ending


def _carry_out(errand: OpenSession, config: Config) -> None:
    match errand.how:
        case "run":
            running.run_session(errand.folder, config)
        case "resume":
            running.carry_on(errand.folder, headless=False, as_json=False)
        case "watch":
            sessions.watch(str(errand.folder))
        case "replay":
            from pairlab_tui.cli.replay import replay_session

            replay_session(errand.folder)


def _ending(errand: OpenSession, library: Library) -> Banner:
    try:
        listing = read_listing(errand.folder)
    except OSError as error:
        return Banner.failure(error)
    if cause := listing.problem or (listing.outcome == "error" and listing.summary["reason"]):
        return Banner.failure(f"session {listing.id} ended in an error: {cause}")
    words, tone = STANDINGS[listing.standing]
    sequel = "resume" if listing.is_resumable else "replay"
    is_listed = library.is_own or errand.folder.is_relative_to(library.root)
    where = "under Sessions." if is_listed else f"with: pairlab {sequel} {listing.id}"
    text = f"{words}. {listing.task} is saved as {listing.id}; {sequel} it {where}"
    return Banner(text, "warn" if tone == "bad" else tone)
