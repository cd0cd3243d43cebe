"""The names that a task answers to, where tasks are sorted into types."""

from __future__ import annotations


def repository_of(task: str) -> str:
    """A task that is not CooperBench's stands for its own."""
    parts = task.split("/")
    return parts[1] if len(parts) == 3 and parts[0] == "cooperbench" else task


def names_of(task: str, language: str) -> tuple[str, str, str]:
    """Its own name, its repository's and its language's, in lower case. The narrowest comes first."""
    return task.lower(), repository_of(task.lower()), language.lower() or "unknown"
