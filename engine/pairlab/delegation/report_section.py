"""The delegation game of each condition whose seats have alternatives."""

from __future__ import annotations

from dataclasses import replace

from pairlab.delegation.analysis import analyse_estimated
from pairlab.delegation.decision import decide
from pairlab.delegation.factorials import find_factorials, find_proxy
from pairlab.delegation.json_output import as_json, as_rows
from pairlab.delegation.report import sections_of, title_of
from pairlab.delegation.selection import select
from pairlab.reports.comparisons import ReportInput
from pairlab.reports.document import Block, Figure, Note, Row, Section


def build(subject: ReportInput) -> Section | None:
    # Where only one seat has alternatives, the gaps between conditions already say all there is.
    games = [
        found
        for found in find_factorials(subject.corpus)
        if found.is_declared and sum(size > 1 for size in found.menu.shape) > 1
    ]
    blocks: list[Block] = []
    rows: list[Row] = []
    data = []
    for number, factorial in enumerate(games, 1):
        analysis = analyse_estimated(select(factorial, find_proxy(None)))
        decision = decide(analysis)
        blocks.append(Note(f"Which strategies should the owners adopt in {title_of(analysis)}?"))
        blocks += [
            replace(block, name=f"delegation-{number}-{block.name}") if isinstance(block, Figure) else block
            for section in sections_of(analysis, decision)
            for block in section.blocks
        ]
        rows += as_rows(analysis)
        data.append(as_json(analysis, decision))
    return Section("Delegation", blocks, {"delegation": data}, {"delegation": rows}) if games else None
