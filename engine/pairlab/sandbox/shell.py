"""An interactive shell in a sandbox, which marks in its output where each command begins and ends."""

from __future__ import annotations

import re
import secrets
import shlex
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from pairlab.sandbox.base import FILE_LIMIT, Process, Sandbox, TerminalSize

# The first prompt runs the setup, so that no file has to be put in the sandbox. PS0 came with bash 4.4.
_START = """ulimit -f "$1" 2>/dev/null
if bash -c '((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 404))' 2>/dev/null; then
  _pairlab_setup=$2 PROMPT_COMMAND='eval "$_pairlab_setup"' exec bash --norc -i
fi
exec sh -c "$3" sh"""
_BASH = r"""
export -n PROMPT_COMMAND PS0 PS1; unset _pairlab_setup HISTFILE
readonly HISTCONTROL= HISTIGNORE=; shopt -s lithist checkwinsize; history -c
_pairlab_begin() {
  local status=$? line=$(HISTTIMEFORMAT= builtin history 1)
  line=${line#*[0-9][ *] }
  builtin printf '@MARK@begin;%s;%s\a' "$status" "${line//$'\a'}"
}
_pairlab_prompt() { builtin printf '@MARK@prompt;%s;%s\a' "$?" "$PWD"; }
PS0='$(_pairlab_begin)' PS1='\[\e[34m\]\W\[\e[0m\] $ ' PROMPT_COMMAND=_pairlab_prompt
if ls --color=auto / >/dev/null 2>&1; then alias ls='ls --color=auto' grep='grep --color=auto'; fi
_pairlab_prompt
"""
# A plain sh has no hook before a command, so this reads the commands for it.
_SH = r"""
set -m; trap : QUIT TSTP; _status=0
_read() {
  trap '_line=; echo; return 0' INT
  IFS= read -r _line || exit
  while case $(sh -n -c "$_line" 2>&1) in *"end of file"*|*nterminated*) ;; *) false; esac; do
    printf '> '; IFS= read -r _more || return; _line="$_line
$_more"
  done
}
_last() { return "$_status"; }
_run() { trap 'echo; return 130' INT; _last; command eval "$_line"; }
while :; do
  printf '@MARK@prompt;%s;%s\a\033[34m%s\033[0m $ ' "$_status" "$PWD" "${PWD##*/}"
  _read
  if [ -n "$_line" ]; then printf '@MARK@begin;%s;%s\a' "$_status" "$_line"; _run; _status=$?; fi
done
"""
_LONGEST_MARK = 200_000
_LONGEST_HISTORY = 20_000
_FIELDS = re.compile(r"(begin|prompt);(\d{1,3});(.*)", re.DOTALL)


@dataclass(frozen=True)
class CommandBegan:
    command: str
    last_exit_code: int
    """Pasted commands follow one another with no prompt between them."""


@dataclass(frozen=True)
class PromptShown:
    folder: str
    last_exit_code: int


class MarkedShell:
    def __init__(self, process: Process, mark: bytes) -> None:
        self.process = process
        self._mark = mark

    @classmethod
    async def start(
        cls, sandbox: Sandbox, size: TerminalSize, term: str, history: Sequence[str] = ()
    ) -> MarkedShell:
        # No output holds this by chance, not even that of another session.
        key = secrets.token_hex(8)
        bash, plain = (script.replace("@MARK@", rf"\033]133;{key};") for script in (_BASH, _SH))
        argv = ["/bin/sh", "-c", _START, "sh", str(FILE_LIMIT // 512), bash + _recalling(history), plain]
        process = await sandbox.spawn(argv, terminal=size, variables={"TERM": term})
        return cls(process, f"\x1b]133;{key};".encode())

    async def output(self) -> AsyncIterator[bytes | CommandBegan | PromptShown]:
        held = b""
        while data := await self.process.read():
            data = held + data
            while True:
                before, mark, after = data.partition(self._mark)
                fields, bell, rest = after.partition(b"\a")
                if not bell:
                    break
                if before:
                    yield before
                if found := _FIELDS.fullmatch(fields.decode(errors="replace").replace("\r\n", "\n")):
                    yield (CommandBegan if found[1] == "begin" else PromptShown)(found[3], int(found[2]))
                data = rest
            cut = len(before) if mark and len(after) < _LONGEST_MARK else self._start_of_a_mark(data)
            held = data[cut:]
            if cut:
                yield data[:cut]

    def _start_of_a_mark(self, data: bytes) -> int:
        """Where the data ends in what may become a mark, or else its length."""
        start = data.rfind(b"\x1b", -len(self._mark))
        return start if start >= 0 and self._mark.startswith(data[start:]) else len(data)


def _recalling(history: Sequence[str]) -> str:
    """Puts as many of the latest commands in bash's history as an argument has room for."""
    script = ""
    for command in reversed(history):
        line = f"history -s -- {shlex.quote(command)}\n"
        if "\0" not in line and len(script) + len(line) <= _LONGEST_HISTORY:
            script = line + script
    return script.encode(errors="replace").decode()
