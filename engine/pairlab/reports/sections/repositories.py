"""Success in each repository."""

from __future__ import annotations

from collections import defaultdict

from pairlab.reports.comparisons import ReportInput
from pairlab.reports.document import HeatMap, Section


def build(subject: ReportInput) -> Section:
    conditions = [condition for condition in subject.corpus.conditions if condition.judged]
    results: dict[tuple[str, str], list[bool]] = defaultdict(list)
    for condition in conditions:
        for session in condition.judged:
            results[session.facts.repository, condition.name].append(session.passed)
    repositories = sorted({repository for repository, _ in results})
    grid = [[results[repository, condition.name] for condition in conditions] for repository in repositories]
    rows = [
        {**condition.heading(), "repository": repository}
        | {"judged": len(cell), "passed": sum(cell), "rate": sum(cell) / len(cell)}
        for repository, line in zip(repositories, grid, strict=True)
        for condition, cell in zip(conditions, line, strict=True)
        if cell
    ]
    figure = HeatMap(
        name="repositories",
        caption="Passed and judged sessions in each repository. A cell has too few tasks for an interval.",
        axis="Success",
        rows=repositories,
        columns=[condition.label for condition in conditions],
        values=[[sum(cell) / len(cell) if cell else None for cell in line] for line in grid],
        texts=[[f"{sum(cell)}/{len(cell)}" if cell else "" for cell in line] for line in grid],
    )
    blocks = [figure] if len(repositories) > 1 else []
    return Section("By repository", blocks, {"repositories": rows}, {"repositories": rows})
