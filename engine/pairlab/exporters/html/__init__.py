"""One web page that runs no script and asks for nothing."""

from __future__ import annotations

import base64
import functools
import hashlib
from importlib import resources

import jinja2
from markupsafe import Markup

from pairlab.exporters import session_text
from pairlab.exporters.format import Format, Rendered
from pairlab.exporters.html import listings
from pairlab.exporters.html.timeline import timeline_of
from pairlab.exporters.session import ExportSession
from pairlab.exporters.turns import Heard, Turn, parts_of
from pairlab.record import events as ev
from pairlab.record.state import Message
from pairlab.text.clean import one_line, visible
from pairlab.text.verdicts import HEADLINES, explanation
from pairlab.text.wording import count

_PAGE = "pairlab.exporters.html"
_SEAT_COLOURS = 4
_KINDS = {
    "turn": Turn,
    "heard": Heard,
    "message": Message,
    "prompt": ev.Prompted,
    "snapshot": ev.Snapshot,
    "notice": ev.Notice,
    "forecast": ev.Forecast,
}


class Html(Format):
    suffix = ".html"

    def render(self, session: ExportSession) -> Rendered:
        path = self.place(session)
        parts = {seat.name: parts_of(session, seat) for seat in session.seats}
        page = _template().render(
            session=session,
            verdict=session.verdict,
            headline=str(HEADLINES[session.verdict.outcome]),
            parts=parts,
            colours={name: f"seat{position % _SEAT_COLOURS}" for position, name in enumerate(parts)},
            timeline=timeline_of(session, parts),
            work={seat.name: listings.final_work(session, seat) for seat in session.seats},
            edits=listings.edits(session),
            conflicts=listings.conflicts(session),
        )
        return Rendered(path, {path: page.encode()})


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(_PAGE, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    for name, kind in _KINDS.items():
        environment.tests[name] = lambda value, kind=kind: isinstance(value, kind)
    style = resources.files(_PAGE).joinpath("page.css").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    environment.globals |= {
        "words": session_text,
        "count": count,
        "one_line": one_line,
        "explanation": explanation,
        "style": Markup(style),
        "style_hash": digest,
    }
    return environment.get_template("page.html")


def _visible(value: object) -> object:
    """Every value passes through here on its way into the page, before it is escaped."""
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value
