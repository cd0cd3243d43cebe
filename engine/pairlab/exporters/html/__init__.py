"""One web page that asks for nothing, and that can be read without its script."""

from __future__ import annotations

import base64
import functools
import hashlib
from importlib import resources
from types import UnionType

import jinja2
from markupsafe import Markup

from pairlab.exporters import session_text
from pairlab.exporters.format import Format, Rendered
from pairlab.exporters.html import listings
from pairlab.exporters.html.outline import Outline
from pairlab.exporters.html.playhead import playhead_data
from pairlab.exporters.html.timeline import timeline_of
from pairlab.exporters.review import about, citations, review_of
from pairlab.exporters.session import ExportSession
from pairlab.exporters.turns import Heard, Turn, parts_of
from pairlab.record import events as ev
from pairlab.record.state import Message
from pairlab.text.clean import one_line
from pairlab.text.html import page_environment
from pairlab.text.verdicts import describe_try, explanation, headline_of
from pairlab.text.wording import count

_PAGE = "pairlab.exporters.html"
_SEAT_COLOURS = 4
_KINDS: dict[str, type | UnionType] = {
    "turn": Turn,
    "heard": Heard,
    "message": Message,
    "news": tuple,
    "prompt": ev.Prompted,
    "snapshot": ev.Snapshot,
    "notice": ev.Notice,
    "protocol": ev.ProtocolEvent,
    "steering": ev.Decided | ev.TookOver | ev.HandedBack,
    "forecast": ev.Forecast,
}


class Html(Format):
    suffix = ".html"

    def render(self, session: ExportSession) -> Rendered:
        path = self.place(session)
        parts = {seat.name: parts_of(session, seat) for seat in session.all_seats}
        review, timeline = review_of(session), timeline_of(session, parts)
        outline = Outline(session, parts, review)
        page = _template().render(
            session=session,
            verdict=session.verdict,
            headline=str(headline_of(session.verdict)),
            review=review,
            outline=outline,
            playhead=playhead_data(session, outline, timeline),
            colours={name: f"seat{position % _SEAT_COLOURS}" for position, name in enumerate(parts)},
            timeline=timeline,
            work={seat.name: listings.final_work(session, seat) for seat in session.seats},
            edits=listings.edits(session),
            conflicts=listings.conflicts(session),
            repaired=listings.repaired(session),
        )
        return Rendered(path, {path: page.encode()}, review.remarks)


@functools.cache
def _template() -> jinja2.Template:
    environment = page_environment(_PAGE, _KINDS)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    for name, file in (("style", "page.css"), ("script", "page.js")):
        text = resources.files(_PAGE).joinpath(file).read_text(encoding="utf-8")
        digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
        environment.globals |= {name: Markup(text), f"{name}_hash": digest}
    environment.globals |= {
        "words": session_text,
        "count": count,
        "one_line": one_line,
        "explanation": explanation,
        "describe_try": describe_try,
        "about": about,
        "citations": citations,
    }
    return environment.get_template("page.html")
