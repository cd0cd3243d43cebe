"""The Jinja environment of every web page, in which outside text stays text."""

from __future__ import annotations

from collections.abc import Mapping
from types import UnionType

import jinja2
from markupsafe import Markup

from pairlab.text.clean import visible


def page_environment(package: str, kinds: Mapping[str, type | UnionType]) -> jinja2.Environment:
    """For the templates in a package's own folder. Each of `kinds` is a test, as in `block is note`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    for name, kind in kinds.items():
        environment.tests[name] = lambda value, kind=kind: isinstance(value, kind)
    return environment


def _visible(value: object) -> object:
    """Every value passes through here on its way into the page, before it is escaped."""
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value
