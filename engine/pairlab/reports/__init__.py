"""Reports on many sessions. This module exports the loading of them: `load_corpus` and what it returns.

`build.build_report` turns a corpus into a `document.Document`, with one section from each file of
`sections/`. `save.save_report` writes that as HTML, CSV, JSON and figures.
"""

from pairlab.reports.corpus import ConditionSessions, Corpus, Session
from pairlab.reports.load import load_corpus
from pairlab.reports.participants import team_kind

__all__ = ["ConditionSessions", "Corpus", "Session", "load_corpus", "team_kind"]
