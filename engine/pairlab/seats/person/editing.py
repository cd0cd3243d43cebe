"""A person's work on files. Nothing that was changed outside the editor is ever overwritten unasked."""

from __future__ import annotations

import asyncio
import base64

from pairlab.record.events import Place
from pairlab.record.settings import Call
from pairlab.sandbox.files import FileRefused, NoSuchFile
from pairlab.session import commands as cmd
from pairlab.session.connection import Answer, Refused
from pairlab.session.desk import Desk
from pairlab.session.tools.base import Done


class Editing:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        # So that a save is recorded as that, and not noticed first as a change from outside.
        self._turn = asyncio.Lock()

    async def notice_changes(self) -> None:
        async with self._turn:
            await self._desk.snapshot()

    async def obey(self, command: cmd.FileCommand) -> Answer:
        try:
            async with self._turn:
                return await self._carry_out(command)
        except FileRefused as error:
            raise Refused(str(error)) from None

    async def _carry_out(self, command: cmd.FileCommand) -> Answer:
        desk, files = self._desk, self._desk.files
        match command:
            case cmd.LocateFile():
                return Answer(paths=(str(desk.sandbox.workspace / files.resolve(command.path)),))
            case cmd.OpenFile():
                content = self._read(command.path)
                if content is not None and not command.quietly:
                    place = Place(path=files.resolve(command.path), line=command.line)
                    await self._record("view", Done(f"Opened {place.path}.", place=place), path=place.path)
                return Answer(content=None if content is None else base64.b64encode(content).decode())
            case cmd.SaveFile():
                return await self._save(command)
            case cmd.MoveFile():
                await desk.snapshot()
                files.move(command.path, command.to)
                await self._record("move", Done(f"Moved to {command.to}."), path=command.path, to=command.to)
            case cmd.DeleteFile():
                # What is deleted can then be had back from the record.
                await desk.snapshot()
                files.delete(command.path)
                await self._record("delete", Done(f"Deleted {command.path}."), path=command.path)
        return Answer()

    async def _save(self, command: cmd.SaveFile) -> Answer:
        desk = self._desk
        # An outside edit that the person chose to overwrite is in the record all the same.
        await desk.snapshot()
        found, content = self._read(command.path), base64.b64decode(command.content)
        if found == content:
            return Answer()
        if (None if found is None else cmd.digest(found)) != command.replaces:
            desk.files.write(command.path + cmd.UNSAVED_SUFFIX, content)
            return Answer(stale=True)
        desk.files.write(command.path, content)
        await self._record("save", Done(f"Saved {command.path}."), path=command.path)
        return Answer()

    def _read(self, path: str) -> bytes | None:
        try:
            return self._desk.files.read(path)
        except NoSuchFile:
            return None

    async def _record(self, tool: str, done: Done, **args: str) -> None:
        await self._desk.conclude(self._desk.begin_action(Call(tool=tool, args=dict(args))), done)
