"""What shapes a report: which sessions count, how they are grouped, and what is compared."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, model_validator

from pairlab.catalog.query import parse_terms, split_negation
from pairlab.catalog.search import compile_pattern
from pairlab.data import UserInput, Word, Words, validate
from pairlab.errors import InputError
from pairlab.files import check_format, read_toml, typed_path

FORMAT = 1


def _with_a_capture(pattern: str) -> str:
    try:
        captures = compile_pattern(pattern).groups
    except InputError as error:
        raise ValueError(str(error)) from None
    if not captures:
        raise ValueError(rf"'{pattern}' captures nothing; put the condition's name in brackets: '(.+)_\d+$'")
    return pattern


def _countable(term: str) -> str:
    """A plain word would look at the sessions' names, and so count nothing."""
    if not split_negation(term)[0].partition(":")[2]:
        raise ValueError(f"'{term}' is not a search; say where to look, as in chat:REGEX or search:REGEX")
    try:
        parse_terms([term])
    except InputError as error:
        raise ValueError(str(error)) from None
    return term


class ReportSettings(UserInput):
    format: int = Field(default=FORMAT, ge=1)
    rules: str | None = None
    group: Annotated[Word, AfterValidator(_with_a_capture)] | None = None
    """Its first capture in a run's name names the run's condition."""
    where: Words = ()
    exclude: Words = ()
    """Each is `TASK:1,2`, or a whole task."""
    errors_as_failures: bool = False
    baseline: str | None = None
    contrasts: Words = ()
    conditions: dict[Word, Word] = {}
    """The only conditions to show, in order, and the name to show for each."""
    searches: dict[Word, Annotated[str, AfterValidator(_countable)]] = {}
    """A column's name, and the filter term that it counts."""

    @model_validator(mode="after")
    def _is_consistent(self) -> ReportSettings:
        if self.baseline is not None and self.contrasts:
            raise ValueError("a baseline and contrasts both choose what is compared; give only one")
        for name, times in Counter(self.conditions.values()).items():
            if times > 1:
                raise ValueError(f"two conditions are named {name!r}; to pool them, use group")
        return self

    def as_toml(self) -> str:
        """A file that gives these settings. It is empty for the defaults."""
        import tomlkit
        from tomlkit.items import Array

        document = tomlkit.item(self.model_dump(mode="json", exclude_defaults=True))
        for value in document.values():
            if isinstance(value, Array):
                value.multiline(len(value) > 2)
        return tomlkit.dumps(document).strip()


def read_settings(file: str | Path | None = None, **given: object) -> ReportSettings:
    """The file's settings, under those `given` that are not None. Terms are added to its `where`."""
    over = {key: value for key, value in given.items() if value is not None}
    settings = validate(ReportSettings, over, "the report's options")
    if file is None:
        return settings
    path = typed_path(file)
    fields = read_toml(path)
    check_format(path, fields, FORMAT)
    saved = validate(ReportSettings, fields, str(path))
    changes = settings.model_dump(exclude_unset=True) | {"where": (*saved.where, *settings.where)}
    changes["searches"] = saved.searches | settings.searches
    if "baseline" in over or "contrasts" in over:
        changes |= {"baseline": settings.baseline, "contrasts": settings.contrasts}
    return saved.model_copy(update=changes)
