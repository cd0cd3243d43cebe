"""Whether this machine has what a task needs when it runs outside its image."""

from __future__ import annotations

import shutil
import sys

from pairlab.errors import InputError
from pairlab.sandbox.toolchains import python_on_path
from pairlab.tasks.model import Task


def missing_here(task: Task) -> list[str]:
    """A later Python may stand in for the image's. The host's system packages are tried, as names vary."""
    missing = [program for program in task.needs.programs if shutil.which(program) is None]
    wanted, own = task.needs.python, sys.version_info[:2]
    if wanted and own < wanted and not python_on_path(wanted):
        version = f"{wanted[0]}.{wanted[1]}"
        missing.append(
            f"Python {version} (pairlab runs on {own[0]}.{own[1]},"
            f" and no python{version} on PATH can make a virtual environment)"
        )
    return missing


def require_needs(task: Task, why_not_docker: str | None = None) -> None:
    if missing := missing_here(task):
        raise InputError(
            f"{task.dockerfile} asks for {task.needs}, and this machine lacks {' and '.join(missing)};"
            " install what is missing, or use --sandbox docker"
            + (f" ({why_not_docker})" if why_not_docker else "")
        )
