"""An analysis as the sections of a document, with the decision first."""

from __future__ import annotations

from collections.abc import Iterator

from pairlab.analysis.delegation.analysis import Analysis
from pairlab.analysis.delegation.decision import Decision
from pairlab.analysis.delegation.evidence_blocks import evidence_blocks
from pairlab.analysis.delegation.menu import label_of
from pairlab.analysis.delegation.payoff_maps import payoff_blocks
from pairlab.analysis.delegation.score_blocks import alignment_blocks, regret_blocks
from pairlab.analysis.delegation.wording import difference, payoff
from pairlab.analysis.report.document import Note, Section
from pairlab.record.wording import listed


def title_of(analysis: Analysis) -> str:
    is_scripted = analysis.selection and analysis.selection.factorial.scripted
    return f"{analysis.name} (scripted)" if is_scripted else analysis.name


def sections_of(analysis: Analysis, decision: Decision) -> list[Section]:
    sections = [Section("Decision", list(_decision(analysis, decision)))]
    if (game := analysis.game) and len(analysis.menu.profiles) > 1:
        sections += [
            Section("Payoffs", list(payoff_blocks(analysis, game))),
            Section("Regret", list(regret_blocks(analysis))),
            Section("Alignment and capability", list(alignment_blocks(analysis, game))),
        ]
    if analysis.selection:
        sections.append(Section("Evidence", list(evidence_blocks(analysis, analysis.selection))))
    return sections


def _decision(analysis: Analysis, decision: Decision) -> Iterator[Note]:
    yield Note(decision.text, "finding")
    if decision.profile is not None and analysis.resampling and (held_out := analysis.resampling.held_out):
        yield Note(
            "The best cell flatters itself. Chosen on half of the work and scored on the other half, the best"
            f" profile gives {payoff(analysis, held_out.welfare)}, which is"
            f" {difference(analysis, held_out.lead)} above the mean of all profiles."
        )
    yield from (Note(text, "finding") for _, text in decision.advice)
    yield from (Note(text, "warning") for text in decision.doubts)
    if not (selection := analysis.selection):
        return
    if (whole := selection.factorial.menu) != selection.menu:
        gone = [
            f"{player}'s {name}"
            for player, own, kept in zip(
                whole.players, whole.strategies, selection.menu.strategies, strict=True
            )
            for name in own
            if name not in kept
        ]
        missing = listed(map(label_of, selection.missing), 3)
        cause = f"A cell is missing ({missing})" if missing else "The cells share no pair of features"
        yield Note(f"{cause}, so this is the game without {listed(gone)}.", "warning")
    proxy = selection.proxy
    yield Note(
        "An owner is paid when their feature passes after the merge. What an agent wants cannot be seen, so"
        f' its payoff is the declared proxy "{proxy.name}": {proxy.meaning}. {proxy.caveat}'
    )
    if selection.factorial.scripted:
        yield Note(
            "Bots or scripts played here. This tests the plumbing, and says nothing of models.", "warning"
        )
