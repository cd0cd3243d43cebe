"""Finds, lists and filters saved sessions, and caches what is read from them in one SQLite catalogue."""
