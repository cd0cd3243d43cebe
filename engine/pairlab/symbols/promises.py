"""Reads a signature as a model or a person types it, and compares it with a real definition."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pairlab.errors import InputError
from pairlab.symbols.outline import Definition, Language, Outline, Parameter, Signature, alternatives
from pairlab.symbols.parse import language_of, outline

_LONGEST = 2000
_MODIFIERS = (
    r"(?:(?:export|default|pub(?:\([^)]*\))?|public|private|protected|static|unsafe|const|let|async)\s+)*"
)
_HEAD = re.compile(
    rf"""(?P<modifiers>{_MODIFIERS}) (?:(?:def|func|fn|function|class)\b\s*)?
    (?:\(\s*(?:\w+\s+)?\*?(?P<receiver>\w+)(?:\[[^\]]*\])?\s*\)\s*\.?)?
    (?P<name>[\w$]+(?:(?:\.|::|\#)[\w$]+)*) \s* (?:=\s*(?P<later>async\s*)?)? (?P<rest>[(<\[].*)""",
    re.VERBOSE | re.DOTALL,
)
_FRAMES: dict[Language, tuple[str, str]] = {
    "python": ("promise.py", "{prefix}def promised{rest}: ..."),
    "go": ("promise.go", "package promise\nfunc promised{rest} {{}}"),
    "rust": ("promise.rs", "{prefix}fn promised{rest} {{}}"),
    "typescript": ("promise.ts", "{prefix}function promised{rest} {{}}"),
}
_EXAMPLES: dict[Language, str] = {
    "python": "Store.get(key: str, default=None) -> int",
    "go": "func (s *Store) Get(key string) (int, error)",
    "rust": "Store::get(&self, key: &str) -> Option<i32>",
    "typescript": "Store.get(key: string, fallback?: number): number",
}


@dataclass(frozen=True)
class PromisedSignature:
    name: str
    """Qualified as far as it was typed."""
    signature: Signature
    language: Language

    @property
    def label(self) -> str:
        return ("async " if self.signature.is_async else "") + self.name + self.signature.text


def parse_promise(text: str, path: str) -> PromisedSignature:
    """Read a signature for the file at `path`. Its keyword, receiver, types and body may be left out."""
    language = language_of(path)
    if language is None:
        raise InputError("signatures are checked only in Python, Go, Rust, TypeScript and JavaScript files")
    typed = re.sub(r"^```\w*\r?\n|^@.*\n", "", text.lstrip("\ufeff").strip(), flags=re.MULTILINE).strip(
        "` \r\n"
    )
    head = _HEAD.fullmatch(typed) if len(typed) <= _LONGEST else None
    if head:
        name = re.sub(
            r"::|#", ".", f"{head['receiver']}.{head['name']}" if head["receiver"] else head["name"]
        )
        prefix = "async " if "async" in head["modifiers"] or head["later"] else ""
        file, frame = _FRAMES[language]
        for rest in _readings(head["rest"], language):
            found = outline(file, frame.format(prefix=prefix, rest=rest).encode())
            if (
                found.is_whole
                and len(found.definitions) == 1
                and (signature := found.definitions[0].signature)
            ):
                return PromisedSignature(name, _without_receiver(signature, language), language)
    raise InputError(f"that is not a signature; write it like {_EXAMPLES[language]}")


def _readings(rest: str, language: Language) -> Iterator[str]:
    """The text up to each place at which a body could start, shortest first."""
    if language == "python":
        rest = re.sub(r"(?<=[(,])\s*\.\.\.\s*(?=\))", "*_, **__", rest)
    elif language != "rust":
        rest = re.sub(r"\)\s*(->|=>(?=\s*\w[^)]*$))", ") " if language == "go" else "): ", rest)
    elif ":" not in rest:
        listed, closing, returns = rest.partition(")")
        rest = re.sub(r"\b(?!self\b|mut\b)\w+", r"\g<0>: _", listed) + closing + returns
    ends = r":" if language == "python" else r"\s\{|\)\{|;|=>"
    for found in re.finditer(ends, rest):
        yield rest[: found.start() + found[0].startswith(")")]
    yield rest


def _without_receiver(signature: Signature, language: Language) -> Signature:
    parameters, shown = signature.parameters, signature.text.removeprefix("promised")
    if language == "python" and parameters and parameters[0].name in ("self", "cls"):
        parameters, shown = parameters[1:], re.sub(r"^\((self|cls)(, )?", "(", shown)
    return Signature(parameters, signature.returns, signature.is_async, shown.replace("*_, **__", "..."))


def candidates(promise: PromisedSignature, found: Outline) -> tuple[Definition, ...]:
    """The definitions that a promise could mean. It may name the module too, as in `store.Store.get`."""
    words = promise.name.split(".")
    for start, word in enumerate(words):
        if named := found.named(".".join(words[start:])):
            return (
                named if start == 0 else tuple(each for each in named if each.name == ".".join(words[start:]))
            )
        if word[:1].isupper():
            break
    return ()


def shortfall(promise: PromisedSignature, real: Definition) -> str | None:
    """How a definition fails a promise, or None if every call that the promise allows would work.

    What the promise leaves out, such as types, is not compared, and further optional parameters are fine.
    """
    promised, actual = promise.signature, real.signature
    if actual is None:
        return "it has no signature"
    if promised.is_async != actual.is_async:
        return "it is async" if actual.is_async else "it is not async"
    is_open = any(found.name == "__" for found in promised.parameters)
    matched: list[Parameter] = []
    for position, wanted in enumerate(promised.parameters):
        if is_open and wanted.name in ("_", "__"):
            continue
        given = _counterpart(wanted, position, actual)
        if given is None:
            return f"it has no parameter {wanted.name or wanted.type} in that place"
        if problem := _difference(wanted, given, promise.language):
            return problem
        matched.append(given)
    for extra in actual.parameters:
        if not (is_open or extra.is_optional or extra in matched):
            return f"it also needs {extra.name or extra.type}"
    if promised.returns and not _may_be(actual.returns, promised.returns, promise.language):
        return f"it returns {actual.returns or 'nothing'}, not {promised.returns}"
    return None


def _counterpart(wanted: Parameter, position: int, actual: Signature) -> Parameter | None:
    if wanted.passing in ("rest", "keywords"):
        return next((found for found in actual.parameters if found.passing == wanted.passing), None)
    if wanted.passing == "keyword":
        named = (found for found in actual.parameters if found.passing in ("either", "keyword"))
        return next((found for found in named if found.name == wanted.name), None)
    given = actual.positional[position] if position < len(actual.positional) else None
    if given is None or given.name == wanted.name:
        return given
    is_elsewhere = bool(wanted.name) and any(found.name == wanted.name for found in actual.parameters)
    return None if wanted.passing == "either" or is_elsewhere else given


def _difference(wanted: Parameter, given: Parameter, language: Language) -> str | None:
    name = given.name or given.type
    if wanted.is_optional and not given.is_optional:
        return f"{name} is not optional"
    defaults = [re.sub(r"\s", "", found.default).replace("'", '"') for found in (wanted, given)]
    if defaults[0] not in ("", "...", defaults[1]):
        return f"{name} defaults to {given.default or 'nothing'}, not {wanted.default}"
    # Go reads the lone word of `Get(key)` as a type.
    is_untyped = wanted.type in ("", "_") or (not wanted.name and wanted.type == given.name)
    if not is_untyped and not _may_be(wanted.type, given.type, language):
        return f"{name} is {given.type}, not {wanted.type}"
    return None


def _may_be(given: str, taken: str, language: Language) -> bool:
    if not (given and taken):
        return language in ("python", "typescript")
    accepted = alternatives(taken)
    # A bare `list` stands for any list.
    bare = {re.split(r"[\[<]", name)[0] for name in accepted}
    return all(
        name in accepted or name in bare or re.split(r"[\[<]", name)[0] in accepted
        for name in alternatives(given)
    )
