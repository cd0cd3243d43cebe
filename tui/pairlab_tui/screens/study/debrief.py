"""The last page: the researcher's words, each task's result, and who each partner really was."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pairlab.record.settings import Member
from pairlab.study.results import Result
from pairlab.study.stages import Debriefing
from pairlab_tui.clean import squeeze
from pairlab_tui.outcomes import explain
from pairlab_tui.screens.study.page import Line, Page, paragraphs

_UNJUDGED = {
    "error": "A fault of the study's software stopped it, so it has no result.",
    "skipped": "You went on without it, so it has no result.",
    "partner_skipped": "Your teammate did not finish it, so it has no result.",
    "partner_withdrew": "The teammate for it left the study, so nothing of it is kept.",
}


def debrief_page(stage: Debriefing, results: Sequence[Result], code: str) -> Page:
    lines = [*paragraphs(stage.text), *(line for result in results for line in _lines(result)), Line()]
    lines.append(
        Line(f"Please keep your participant code, {code}. It is needed to find your data, or to delete it.")
    )
    return Page("Thank you", lines, ("Finish",), 0)


def _lines(result: Result) -> Iterator[Line]:
    one, verdict = result.assignment, result.verdict
    title = f"Task {one.position}: {squeeze(one.task)}" if one.position else "Practice"
    yield from (Line(), Line(title, "strong"))
    if verdict:
        has_passed = verdict.outcome == "pass"
        words = f"{'✓ Passed' if has_passed else '✗ Did not pass'}. {explain(verdict)}"
        yield Line(words, "good" if has_passed else "plain", 2)
    else:
        yield Line(_UNJUDGED.get(result.ending or "", "It has no result."), "plain", 2)
    if result.solo:
        yield Line("You worked on your own.", "muted", 2)
    elif result.partner:
        yield Line(f"You had feature {one.feature}. Your teammate was {_nature(result.partner)}.", "plain", 2)


def _nature(partner: Member) -> str:
    label = squeeze(partner.label)
    if partner.scripted:
        return f"a scripted program ({label}), and neither a person nor an AI model"
    if partner.kind == "acp":
        # Its label may be a command line on the researcher's machine.
        return f"an AI coding agent{'' if '/' in label or ' ' in label else f' ({label})'}"
    return "another participant" if partner.kind == "human" else f"an AI model ({label})"
