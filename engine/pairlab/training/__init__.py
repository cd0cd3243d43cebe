"""Sessions as an environment for a trainer. docs/guides/training.md is the manual."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pairlab.errors import install_command
from pairlab.training.shaping import Shaping

if TYPE_CHECKING:
    from pairlab.training.environment import TeamEnv

__all__ = ["Shaping", "TeamEnv"]


def __getattr__(name: str) -> object:
    if name != "TeamEnv":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        from pairlab.training.environment import TeamEnv
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in ("pettingzoo", "gymnasium"):
            raise
        raise ImportError(f"TeamEnv needs PettingZoo; install it with: {install_command('rl')}") from None
    return TeamEnv


def __dir__() -> list[str]:
    return list(__all__)
