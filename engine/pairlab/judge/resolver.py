"""Has a model resolve each conflict of a merge, seeing only the conflict and the lines around it."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from pairlab.config import ModelOptions
from pairlab.errors import PairlabError
from pairlab.llm.client import ContextFull, ModelClient
from pairlab.text.fences import fenced, fenced_blocks, with_newline
from pairlab.threads import in_thread
from pairlab.vcs.merge import LONG_CONFLICT, merge_trees
from pairlab.vcs.store import Entry, Store

CONTEXT_LINES = 5
MOST_CONFLICTS = 100
"""Each is a request, and no seat's budget pays for it."""

_INSTRUCTIONS = (
    "You resolve a git merge conflict between two features that must both work. You are shown one conflict"
    " with the lines around it. Reply with one fenced code block that holds only the lines that replace the"
    " conflict, from its <<<<<<< line to its >>>>>>> line. Keep their indentation, and do not repeat the"
    " lines around it."
)


class Unresolved(PairlabError):
    """The conflicts are beyond the resolver, which is the team's loss and no fault of the harness."""


class Resolver:
    """Serves one verdict."""

    def __init__(self, label: str, options: ModelOptions, tell: Callable[[str], None]) -> None:
        self.label = label
        self.cost: float | None = 0.0
        self._client = ModelClient(options)
        self._tell = tell
        self._asked = 0

    async def resolve(self, store: Store, base: str, trees: Sequence[str]) -> str:
        """The merged tree. Each tree is merged into a resolved one, so that conflicts never nest."""
        tree = base
        for theirs in trees:
            merged = await in_thread(merge_trees, store, base, [tree, theirs], "long_markers")
            entries = await in_thread(store.entries, merged.tree)
            resolved = {
                path: await self._resolve_file(store, path, entries.get(path)) for path in merged.conflicts
            }
            tree = await in_thread(store.with_entries, merged.tree, resolved)
        return tree

    async def _resolve_file(self, store: Store, path: str, entry: Entry | None) -> Entry:
        content = await in_thread(store.content, entry)
        text, *rest = LONG_CONFLICT.split(content.decode(errors="surrogateescape"))
        if entry is None or not rest:
            raise Unresolved(f"the conflict in {path} is not one of lines")
        if self._asked + len(rest) // 4 > MOST_CONFLICTS:
            raise Unresolved(f"there are more than {MOST_CONFLICTS} conflicts")
        for start in range(0, len(rest), 4):
            ours, line_end, theirs, following = rest[start : start + 4]
            before, after = "".join(_lines(text)[-CONTEXT_LINES:]), "".join(_lines(following)[:CONTEXT_LINES])
            conflict = f"<<<<<<< ours\n{ours}=======\n{theirs}>>>>>>> theirs\n"
            answer = await self._ask(
                path, *(part.replace("\r\n", "\n") for part in (before, conflict, after))
            )
            text += answer.replace("\n", line_end) + following
        blob = text.encode(errors="surrogateescape")
        return Entry(entry.mode, await in_thread(store.add_blob, blob))

    async def _ask(self, path: str, before: str, conflict: str, after: str) -> str:
        self._asked += 1
        shown = before + conflict + after
        messages = [
            {"role": "system", "content": _INSTRUCTIONS},
            {"role": "user", "content": f"{path}\n\n{fenced(shown)}"},
        ]
        try:
            reply = await self._client.complete(
                messages, None, on_text=lambda *_: None, on_retry=self._note_retry
            )
        except ContextFull:
            raise Unresolved(f"a conflict in {path} is too long for the model") from None
        self.cost = None if self.cost is None or reply.cost is None else self.cost + reply.cost
        if reply.finish_reason == "length":
            raise Unresolved(f"the answer for {path} was cut off at the output limit")
        return _replacement(reply.text, before, with_newline(after))

    def _note_retry(self, reason: str, seconds: float) -> None:
        self._tell(f"Asking the resolver again in {seconds:.0f} s: {reason}")


def _replacement(reply: str, before: str, after: str) -> str:
    reply = reply.encode(errors="replace").decode().replace("\r\n", "\n")
    text = next(iter(fenced_blocks(reply)), with_newline(reply))
    # Whatever they are told, models often give back the whole excerpt.
    if text.startswith(before) and text[len(before) :].endswith(after):
        return text.removeprefix(before).removesuffix(after)
    return text


def _lines(text: str) -> list[str]:
    """As git counts them: str.splitlines also breaks at form feeds."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)
