"""The prompt templates: the built-in ones, a user's replacements, and filling them in."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import JsonValue

from pairlab.errors import InputError, suggest
from pairlab.files import read_text
from pairlab.record.boards import Guide
from pairlab.record.rules import describe_rescue, rules_in
from pairlab.record.settings import Brief, Role, SeatSettings
from pairlab.session.tools import tools_for

if TYPE_CHECKING:
    from jinja2 import Template

_BUILTIN_FOLDER = Path(__file__).parent / "prompts"


@functools.cache
def _builtin_prompts(role: Role) -> Mapping[str, str]:
    """A role's own folder holds the templates that differ from a builder's."""
    folders = (_BUILTIN_FOLDER,) if role == "builder" else (_BUILTIN_FOLDER, _BUILTIN_FOLDER / role)
    return {path.stem: read_text(path) for folder in folders for path in sorted(folder.glob("*.md"))}


def load_prompts(replacement: Path | None, role: Role = "builder") -> dict[str, str]:
    """A file replaces the system prompt. A folder replaces each template that it has a file for."""
    prompts = dict(_builtin_prompts(role))
    if replacement is None:
        return prompts
    if not replacement.is_dir():
        return prompts | {"system": read_text(replacement)}
    files = [path for path in sorted(replacement.iterdir()) if path.suffix.lower() == ".md"]
    names = [f"{name}.md" for name in prompts]
    if not files:
        raise InputError(f"{replacement} holds no template; add one of {', '.join(names)}")
    for path in files:
        if path.name.lower() not in names:
            raise InputError(f"{path} replaces no template; {suggest(path.name, names)}")
    return prompts | {path.stem.lower(): read_text(path) for path in files}


def render(name: str, seat: SeatSettings, brief: Brief) -> str:
    """A template is given the brief and nothing else, so none can show a seat what it may not know."""
    try:
        text = _compiled(seat.prompts[name]).render(
            seat=seat.name,
            partners=[member.name for member in brief.team if member.name != seat.name],
            specs=brief.specs,
            owners=brief.owners,
            conflict=brief.conflict,
            terms=brief.terms,
            rules=rules_in(brief.terms),
            rescue=describe_rescue(brief.terms),
            allowance=brief.allowance,
            tools=[schema["function"] for schema in tool_schemas(brief)],
            text_form=seat.model is not None and seat.model.tool_calls == "text",
            agent=seat.agent,
        )
    except Exception as error:
        raise InputError(
            f"seat {seat.name}'s {name} prompt cannot be filled in: {error}; fix the template"
        ) from None
    # These are added to any system prompt, a user's own too, since a condition depends on them.
    added = [*(guide.text for guide in _guides_for(brief)), seat.instructions] if name == "system" else []
    return "\n\n".join(filter(None, [text.strip(), *added]))


@functools.lru_cache(maxsize=64)
def _compiled(text: str) -> Template:
    from jinja2 import StrictUndefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    jinja = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return jinja.from_string(text)


def tool_schemas(brief: Brief) -> tuple[dict[str, JsonValue], ...]:
    own = [tool.schema() for tool in tools_for(brief).values()]
    return (*own, *(schema for guide in _guides_for(brief) for schema in guide.tools))


def _guides_for(brief: Brief) -> tuple[Guide, ...]:
    return () if brief.supervises else brief.terms.guides
