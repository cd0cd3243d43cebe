"""Finds, indexes and queries saved sessions."""
