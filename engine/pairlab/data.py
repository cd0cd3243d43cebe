"""Base classes for validated data, and one-line reports of what failed validation."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any, TypeVar, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from pairlab.errors import InputError, suggest


def as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


_ONE_LINE = r"^[^\x00-\x1f]*$"
Word = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=_ONE_LINE)]
Words = Annotated[tuple[Word, ...], BeforeValidator(as_list)]
"""One word stands for a list of one."""
Count = Annotated[int, Field(ge=1)]
Amount = Annotated[float, Field(gt=0)]
_NUMBER_FIXES = {
    "greater_than": "a number above {gt:g}",
    "greater_than_equal": "{ge:g} or more",
    "less_than": "a number below {lt:g}",
    "less_than_equal": "{le:g} or less",
    "finite_number": "a finite number",
}


class Data(BaseModel):
    """Data that pairlab writes. Keys added by a later version are skipped."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class UserInput(BaseModel):
    """Data that a person or a model types. Keys may be in any case, and an unknown one is an error."""

    model_config = ConfigDict(frozen=True, defer_build=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _normalise_keys(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        normal = {str(key).strip().lower().replace("-", "_"): item for key, item in value.items()}
        if len(normal) < len(value):
            raise ValueError("a key is given twice, in different spellings")
        return normal


TypedT = TypeVar("TypedT", bound=UserInput)


def validate(shape: type[TypedT], value: object, where: str) -> TypedT:
    """Check typed-in data, or raise an InputError that starts with `where`."""
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        raise InputError(f"{where}: {describe(shape, error)}") from None


def describe(shape: type[BaseModel], error: ValidationError, spell: Callable[[str], str] = str) -> str:
    """The first thing wrong. `spell` gives a key as it was typed."""
    # A misspelt key also shows as a missing one; the misspelling is the cause.
    problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    path = [str(part) for part in problem["loc"]]
    # People count tables from 1.
    key = spell(".".join(f"#{part + 1}" if isinstance(part, int) else part for part in problem["loc"]))
    if problem["type"] == "extra_forbidden":
        known = _keys_under(shape, path[:-1])
        return f"unknown key {key}; {suggest(path[-1], known) if known else 'remove it'}"
    if problem["type"] == "missing":
        return f"{key} is missing; add it"
    if fix := _NUMBER_FIXES.get(problem["type"]):
        return f"{key} is {problem['input']}; give {fix.format_map(problem.get('ctx', {}))}"
    if problem["type"] == "string_pattern_mismatch" and problem.get("ctx") == {"pattern": _ONE_LINE}:
        return f"{key} holds a line break or control character; write a backslash in 'single quotes'"
    message = problem["msg"].removeprefix("Value error, ").replace("a valid tuple", "a list, in [ ]")
    message = message[0].lower() + message[1:]
    return f"{key}: {message}" if key else message


def _keys_under(shape: type[BaseModel], path: list[str]) -> list[str]:
    for part in path:
        if field := shape.model_fields.get(part):
            shape = _model_in(field.annotation) or shape
    return list(shape.model_fields)


def _model_in(annotation: object) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
