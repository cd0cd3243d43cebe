"""Reports on many sessions: sections make data, and writers draw it."""

from pairlab.reports.corpus import ConditionSessions, Corpus, Session
from pairlab.reports.load import load_corpus

__all__ = ["ConditionSessions", "Corpus", "Session", "load_corpus"]
