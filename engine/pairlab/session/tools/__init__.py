"""The tools that every kind of seat acts through."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pairlab.record.settings import Brief
from pairlab.session.tool import Tool
from pairlab.session.tools.supervisor import SUPERVISOR_TOOLS
from pairlab.session.tools.team import PARTNER_DIFF, SEND_MESSAGE, SUBMIT, WAIT
from pairlab.session.tools.workspace import BASH, EDIT, VIEW, WRITE

if TYPE_CHECKING:
    from pairlab.session.seat_context import SeatTool

ALL_TOOLS: dict[str, SeatTool] = {
    tool.name: tool for tool in (VIEW, EDIT, WRITE, BASH, SEND_MESSAGE, WAIT, PARTNER_DIFF, SUBMIT)
}


def tools_for(brief: Brief) -> dict[str, Tool[Any, Any]]:
    """Without the tools that protocols add."""
    if brief.supervises:
        return dict(SUPERVISOR_TOOLS)
    terms = brief.terms
    withheld = {name for guide in terms.guides for name in guide.withholds}
    if len(brief.team) == 1:
        withheld |= {SEND_MESSAGE.name, WAIT.name, PARTNER_DIFF.name}
    if not terms.has_chat and not any(guide.tools for guide in terms.guides):
        withheld.add(WAIT.name)
    if "diff" not in terms.reveal:
        withheld.add(PARTNER_DIFF.name)
    return {name: tool for name, tool in ALL_TOOLS.items() if name not in withheld}
