"""The model-made labels of the diagnosis's findings on held-out sessions, and the table that they give."""

import csv
from pathlib import Path

from pairlab.diagnosis import KINDS

ROOT = Path(__file__).parents[2]
FROM_THE_CHAT = [kind for kind, about in KINDS.items() if about.cause or about.good]
FEWEST_TO_TELL = 5


def labels():
    with (ROOT / "tests/diagnosis/held_out_labels.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def score(kind):
    """How many were found, and how many of those are right."""
    marks = [label["label"] == "right" for label in labels() if label["kind"] == kind]
    return len(marks), sum(marks)


def cells(kind):
    found, right = score(kind)
    return [str(found), str(right), f"{right / found:.0%}" if found >= FEWEST_TO_TELL else "too few to tell"]


def documented():
    """The docs' table, as each kind's cells."""
    section = (ROOT / "docs/reference/measurements.md").read_text().partition("| Kind | Found in tuning")[2]
    rows = [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in section.splitlines()]
    return {row[0]: row[1:] for row in rows if row and row[0] in KINDS}
