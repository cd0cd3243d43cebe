"""Messages that were sent as fields, such as `type: DEFER` above `files: store.py`.

The `files` of a DEFER, and the `your_files` of an ACCEPT, are a promise to leave them alone. The `files` of a
SPEC, DRAFT or AGREE, and any `your_files`, are an invitation to edit. Those of a DONE mean nothing, and those
of any other type are an announcement. Where the prose contradicts the type, the prose counts.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from pairlab.diagnosis.chat.mentions import mentions_in

_TYPE = re.compile(r"\s*type: *([A-Za-z_]+) *(?:\n|\Z)")
# The names are listed, since a line of a spec or of code can look like a field.
_FIELD = re.compile(r"^(files|my_files|your_files|spec|region|code|note|summary): ?", re.MULTILINE)


@dataclass(frozen=True)
class TypedMessage:
    type: str
    """In capitals."""
    files: str
    """Those that it is about, or that its sender takes, as they were written."""
    your_files: tuple[str, ...]
    spec: str
    """What the partner is to build."""
    prose: str


def typed_in(text: str) -> TypedMessage | None:
    if not (head := _TYPE.match(text)):
        return None
    rest, *parts = _FIELD.split(text[head.end() :])
    fields: dict[str, str] = {}
    for name, value in zip(parts[::2], parts[1::2], strict=True):
        fields[name] = fields.get(name, "") + value
    files, _, more = fields.get("files", fields.get("my_files", "")).partition("\n")
    return TypedMessage(
        type=head[1].upper(),
        files=files.strip(),
        your_files=mentions_in(fields.get("your_files", "")).files,
        spec=fields.get("spec", ""),
        prose="\n".join((rest, more, fields.get("note", ""), fields.get("summary", ""))),
    )
