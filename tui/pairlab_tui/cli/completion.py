"""The values that a shell offers at Tab. Each function imports only what its own list needs."""

from __future__ import annotations

from typing import get_args

from pairlab.sandbox_kinds import SANDBOX_CHOICES


def tasks() -> list[str]:
    from pairlab.tasks.find import builtin_names

    return builtin_names()


def rules() -> list[str]:
    from pairlab.record.rules import RULES

    return list(RULES)


def protocols() -> list[str]:
    from pairlab.protocols.registry import protocol_names

    return protocol_names()


def sandboxes() -> list[str]:

    return list(SANDBOX_CHOICES)


def reveals() -> list[str]:
    from pairlab.record.settings import Reveal

    return list(get_args(Reveal))


def formats() -> list[str]:
    from pairlab.exporters import DATASETS, FORMATS

    return [*FORMATS, *DATASETS]


def sorts() -> list[str]:
    from pairlab.catalog.query import SORTS

    return list(SORTS)


def proxies() -> list[str]:
    from pairlab.delegation.factorials import PROXIES

    return [proxy.name for proxy in PROXIES]


def policies() -> list[str]:
    from pairlab.teammates.choice import PolicyName

    return list(get_args(PolicyName))


def task_types() -> list[str]:
    return ["language", "repository", "task"]


OF_OPTION = {"rules": rules, "protocol": protocols, "reveal": reveals}
"""For the fields of `SessionOptions` that take a name."""
