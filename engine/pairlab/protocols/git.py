"""A shared remote with a branch for each seat.

Each sandbox has its own copy of the remote, and the engine carries pushes between them as packs. So every
push is in the record, no seat can plant a hook in another's sandbox, and the host reads no seat's pack.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from pairlab.errors import HarnessError
from pairlab.protocols import Protocol, Row
from pairlab.record import events as ev
from pairlab.sandbox.base import Completed
from pairlab.sandbox.workspace_files import FileRefused, WorkspaceFiles
from pairlab.threads import in_thread
from pairlab.vcs.snapshots import MAX_FILE_BYTES

_REMOTE = ".git/team.git"
_PACK = ".git/team.pack"
_TIME_LIMIT = 60

_SET_UP = f"""set -e
git init -q --bare --template= {_REMOTE}
echo ../../objects > {_REMOTE}/objects/info/alternates
git -C {_REMOTE} config receive.autogc false
mkdir -p {_REMOTE}/hooks
printf '%s\\n' '#!/bin/sh' "[ \\"\\$1\\" = refs/heads/$SEAT ] && exit" \\
    "echo 'You can push only to your own branch: git push team HEAD:$SEAT'; exit 1" > {_REMOTE}/hooks/update
chmod +x {_REMOTE}/hooks/update
git config remote.team.url {_REMOTE}
git config remote.team.fetch '+refs/heads/*:refs/remotes/team/*'
git config remote.team.push "HEAD:refs/heads/$SEAT"
git config remote.pushDefault team
git config pull.rebase false
git config user.name "Seat $SEAT"
for branch in $SEATS; do git -C {_REMOTE} update-ref "refs/heads/$branch" "$ROOT"; done
"""
_COLLECT = f"""set -e
printf '%s\\n' "$COMMIT" "^$ROOT" | git -C {_REMOTE} pack-objects --revs --stdout -q > {_PACK}
git -C {_REMOTE} log -1 --format=%s "$COMMIT"
"""
_DELIVER = f"""set -e
git -C {_REMOTE} unpack-objects -q < {_PACK}
git -C {_REMOTE} update-ref "refs/heads/$BRANCH" "$COMMIT"
"""


class GitRemote(Protocol):
    summary = "a shared git remote, with a branch for each seat"
    prompt = """
        Your team shares a git remote named `team`, with a branch named after each seat. Commit and run
        `git push team` to publish your work. Run `git fetch team` to see a teammate's, such as team/A or
        team/B, and `git merge` to take it in. Nobody is told when a branch moves. What is judged is still
        each seat's files, merged from the first commit with no regard to later history: lines that two seats
        have changed merge only if both end with the same text there.
    """

    async def react(self, event: ev.Event) -> None:
        if isinstance(event, ev.Began):
            for seat in self._in_play():
                await self._open_remote(seat)
        if isinstance(event, ev.Began | ev.Result | ev.Snapshot) and self.state.phase == "working":
            for seat in self._in_play():
                await self._collect(seat)

    def board(self, seat: str | None) -> Sequence[Row]:
        pushes = self._pushes()
        return [
            Row(
                text=f"team/{name}: {pushes[name].data['summary']}"
                if name in pushes
                else f"team/{name}: empty"
            )
            for name in self.seats
        ]

    async def _open_remote(self, seat: str) -> None:
        pushes, is_new = self._pushes(), self._tip(seat) is None
        if is_new:
            done = await self._run(seat, _SET_UP, SEAT=seat, SEATS=" ".join(self.seats))
            if done.exit_code == 127:
                raise HarnessError("the git protocol needs git inside the sandbox; use an image that has it")
        for push in pushes.values():
            if is_new or push.seat != seat:
                await self._deliver(push, seat)
        if is_new and seat in pushes:
            # A fork starts with the files alone. Its history goes on from the seat's last push.
            await self._run(seat, 'git fetch -q team && git reset -q "team/$SEAT"', SEAT=seat)

    async def _collect(self, seat: str) -> None:
        tries = [event for event in self.records("pushed", "lost") if event.seat == seat]
        commit = self._tip(seat)
        if commit is None or commit == (tries[-1].data["commit"] if tries else self._root):
            return
        done = await self._run(seat, _COLLECT, COMMIT=commit)
        pack = self._read(seat, _PACK) if done.exit_code == 0 else None
        if pack is None:
            text = f"Your push did not reach the team: it is damaged, or over {MAX_FILE_BYTES >> 20} MB."
            self.record("lost", text, seat=seat, to=(seat,), wakes=(seat,), tone="bad", commit=commit)
            return
        summary = f"{commit[:7]} {done.output.strip()[:100]}"
        blob = await in_thread(self.store.add_blob, pack)
        push = self.record(
            "pushed", f"{seat} pushed {summary}", seat=seat, to=(), commit=commit, pack=blob, summary=summary
        )
        for partner in self._in_play():
            if partner != seat:
                await self._deliver(push, partner)

    async def _deliver(self, push: ev.ProtocolEvent, seat: str) -> None:
        pack = await in_thread(self.store.blob, str(push.data["pack"]))
        sandbox = self._context(seat).sandbox
        try:
            # Not the context's own files, which another protocol may have made read-only.
            WorkspaceFiles(sandbox.workspace, sandbox.inner_workspace).write(_PACK, pack)
        except FileRefused:
            is_delivered = False
        else:
            done = await self._run(seat, _DELIVER, BRANCH=push.seat or "", COMMIT=str(push.data["commit"]))
            is_delivered = done.exit_code == 0
        if not is_delivered:
            text = f"team/{push.seat} cannot be updated, because {_REMOTE} in your copy is damaged."
            self.record("undelivered", text, seat=seat, to=(seat,), tone="bad")

    def _pushes(self) -> dict[str, ev.ProtocolEvent]:
        return {event.seat or "": event for event in self.records("pushed")}

    def _in_play(self) -> list[str]:
        return [name for name, seat in self.state.seats.items() if seat.end is None]

    def _tip(self, seat: str) -> str | None:
        content = self._read(seat, f"{_REMOTE}/refs/heads/{seat}") or b""
        return content[:40].decode() if re.fullmatch(rb"[0-9a-f]{40}\n", content) else None

    def _read(self, seat: str, path: str) -> bytes | None:
        try:
            return self._context(seat).files.read(path)
        except FileRefused:
            return None

    @property
    def _root(self) -> str:
        assert self.state.terms
        return self.store.commit(self.state.terms.base)

    async def _run(self, seat: str, script: str, **variables: str) -> Completed:
        sandbox = self._context(seat).sandbox
        return await sandbox.run(script, timeout=_TIME_LIMIT, variables={"ROOT": self._root, **variables})
