"""Turns CooperBench's logs into sessions."""

from pairlab.importers.batch import ImportResult, import_logs

__all__ = ["ImportResult", "import_logs"]
