"""The tools that read and change a seat's own workspace."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from pydantic import Field

from pairlab.data import UserInput
from pairlab.judge.runners import read_report
from pairlab.record.events import Place
from pairlab.sandbox.base import OUTPUT_LIMIT, Completed, shorten
from pairlab.sandbox.workspace_files import FileRefused, WorkspaceFiles
from pairlab.session.tool import Done, Tool
from pairlab.session.tools.text_edits import (
    EditRefused,
    clipped_line,
    is_binary,
    replace_once,
    rewritten,
    shown_lines,
)
from pairlab.threads import in_thread

if TYPE_CHECKING:
    from pairlab.session.seat_context import SeatContext

VIEW_LINES = 200
_LINES_BEFORE = 10
_KEPT = " It keeps what view does not show, such as its line endings; use bash to change that."
_PATH = "A path, relative to the repository's root."


class ViewArguments(UserInput):
    path: str = Field(description=_PATH)
    line: int | None = Field(default=None, description="The line to show. By default, the first.")


class EditArguments(UserInput):
    path: str = Field(description=_PATH)
    old: str = Field(description="Text that occurs exactly once in the file, with its indentation.")
    new: str = Field(description="Its replacement.")


class WriteArguments(UserInput):
    path: str = Field(description=_PATH)
    content: str = Field(description="The whole of the file.")


class BashArguments(UserInput):
    command: str = Field(description="The command line.")


async def _view(context: SeatContext, arguments: ViewArguments, action: int) -> Done:
    return await in_thread(_look, context.files, arguments)


def _look(files: WorkspaceFiles, arguments: ViewArguments) -> Done:
    if (names := files.listing(arguments.path)) is not None:
        return Done(shorten("\n".join(names), OUTPUT_LIMIT) or "The folder is empty.")
    return show_file(files.resolve(arguments.path), files.read(arguments.path), arguments.line)


def show_file(path: str, content: bytes, line: int | None) -> Done:
    if is_binary(content):
        return Done(f"{path} is a binary file of {len(content):,} bytes.", ok=False)
    lines = shown_lines(content)
    line = min(max(1, line or 1), len(lines))
    first = max(1, line - _LINES_BEFORE)
    last = min(len(lines), first + VIEW_LINES - 1)
    heading = f"{path}, lines {first}-{last} of {len(lines)}"
    return Done(f"{heading}\n{_numbered(lines, first, last)}", place=Place(path=path, line=line))


async def _edit(context: SeatContext, arguments: EditArguments, action: int) -> Done:
    path, content = context.files.resolve(arguments.path), context.files.read(arguments.path)
    try:
        changed, line = replace_once(content, _encode(arguments.old), _encode(arguments.new))
    except EditRefused as error:
        return Done(str(error), ok=False)
    context.files.write(arguments.path, changed)
    lines = shown_lines(changed)
    last = min(len(lines), line + min(arguments.new.count("\n"), 40) + 3)
    return Done(f"Edited {path}.\n{_numbered(lines, max(1, line - 3), last)}")


async def _write(context: SeatContext, arguments: WriteArguments, action: int) -> Done:
    sent = _encode(arguments.content)
    try:
        content = await in_thread(rewritten, context.files.read(arguments.path), sent)
    except FileRefused:
        content = sent
    except EditRefused as error:
        return Done(str(error), ok=False)
    context.files.write(arguments.path, content)
    kept = "" if content == sent else _KEPT
    return Done(f"Wrote {context.files.resolve(arguments.path)}.{kept}")


async def _bash(context: SeatContext, arguments: BashArguments, action: int) -> Done:
    return await run_command(context, arguments.command)


async def run_command(
    context: SeatContext,
    command: str,
    *,
    limit: int = OUTPUT_LIMIT,
    on_output: Callable[[str], None] | None = None,
) -> Done:
    def stream(text: str) -> None:
        context.stream.add("output", text)
        if on_output:
            on_output(text)

    timeout = context.brief.terms.command_timeout
    done = await context.sandbox.run(command, timeout=timeout, limit=limit, on_output=stream)
    return outcome_of(context, done)


def outcome_of(context: SeatContext, done: Completed) -> Done:
    report = read_report(done.output)
    output = done.output.removesuffix("\n")
    if limit_met := context.sandbox.limit_met(done):
        output += f"\n[{limit_met}]"
    if done.timed_out:
        output += f"\n[stopped at the time limit of {context.brief.terms.command_timeout:g} seconds]"
    elif done.exit_code:
        output += f"\n[exit code {done.exit_code}]"
    return Done(
        output.removeprefix("\n") or "[no output]",
        ok=done.exit_code == 0,
        exit_code=done.exit_code,
        timed_out=done.timed_out,
        tests=report.tally if report else None,
    )


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")


def _numbered(lines: list[str], first: int, last: int) -> str:
    return "\n".join(f"{number:5}\t{clipped_line(lines[number - 1])}" for number in range(first, last + 1))


VIEW = Tool("view", f"Show {VIEW_LINES} numbered lines of a file, or list a folder.", ViewArguments, _view)
EDIT = Tool("edit", "Replace one piece of text in a file.", EditArguments, _edit)
WRITE = Tool("write", "Create a file, or replace all of one.", WriteArguments, _write)
BASH = Tool(
    "bash",
    "Run a command in a new shell at the repository's root. It gets no input, and its children end with it.",
    BashArguments,
    _bash,
)
