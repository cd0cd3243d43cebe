"""What the drivers of Claude Code and Codex share: each model request passes pairlab, and is one step."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from pairlab import clock
from pairlab.config import Price
from pairlab.errors import HarnessError
from pairlab.record import events as ev
from pairlab.record.view import tenure
from pairlab.sandbox.base import Sandbox
from pairlab.sandbox.workspace_files import FileRefused, WorkspaceFiles
from pairlab.scratch import remove_tree
from pairlab.seats.agents.driver import AgentDriver
from pairlab.seats.agents.gateway import Forward, ModelGateway, ModelReply, ModelRequest
from pairlab.seats.agents.inlet import open_inlet
from pairlab.seats.agents.known_agents import AgentChoice, choose_program
from pairlab.seats.agents.process import AgentFailed, Message
from pairlab.seats.agents.program import Program
from pairlab.seats.agents.recorder import CallBegan, TurnEnd
from pairlab.session.seat_context import LimitReached, SeatContext
from pairlab.session.tool import Done
from pairlab.threads import in_thread, to_completion

FOR_EVER = 7 * 24 * 3600
"""In seconds, for a program's own timeouts. A pause may hold a call or a request for any length of time."""
_EARLIER_CALL_SECONDS = 10
"""A command may have been left running on purpose, so the next call waits no longer for it."""
_LAST_RESULT_SECONDS = 0.3
"""A result and the next request come by different ways, so either may come first."""
_LOGIN_FAILURES = (401, 403)
_STATE_FOLDER = ".pairlab-agent"
_LARGEST_SESSION_FILE = 256 * 1024**2


class SavedContext:
    """A copy in the log of an agent's own session file, so that resuming and forking can carry it on."""

    def __init__(self, context: SeatContext, sandbox: Sandbox) -> None:
        self._context = context
        self._home = WorkspaceFiles(sandbox.layout.folder / "home", sandbox.inner_home)
        self._saving = asyncio.Lock()
        self._name = ""
        self._text = ""
        self.folder = f"{sandbox.inner_home}/{_STATE_FOLDER}"
        """Where the program is to keep all its state."""
        self.file = ""
        """The session file, once the program has named it or it has been restored."""

    async def restore(self) -> bool:
        """Whether there is a context to carry on. The folder holds nothing newer than the log does."""
        await self.forget()
        pieces: list[str] = []
        for event in tenure(self._context.history):
            if isinstance(event, ev.ContextSaved):
                self._name, pieces = event.file, [*pieces, event.text] if event.appended else [event.text]
        self._text = "".join(pieces)
        if self._text:
            self.file = f"{self.folder}/{self._name}"
            await in_thread(
                self._home.write, self.file, self._text.encode(errors="replace"), _LARGEST_SESSION_FILE
            )
        return bool(self._text)

    async def forget(self) -> None:
        self.file = self._name = self._text = ""
        folder = self._home.root / _STATE_FOLDER
        await in_thread(folder.unlink if folder.is_symlink() else lambda: remove_tree(folder))
        await in_thread(
            self._home.write, f"{_STATE_FOLDER}/README", b"pairlab empties this folder at each start.\n"
        )

    async def save(self) -> None:
        async with self._saving:
            with contextlib.suppress(FileRefused):
                content = await in_thread(self._home.read, self.file, _LARGEST_SESSION_FILE)
                # The program may be in the middle of a line.
                text = content[: content.rfind(b"\n") + 1].decode(errors="replace")
                name = self.file.removeprefix(f"{self.folder}/")
                appended = name == self._name and text.startswith(self._text)
                if new := text.removeprefix(self._text) if appended else text:
                    saved = ev.ContextSaved(seat=self._context.name, file=name, text=new, appended=appended)
                    self._context.log(saved)
                    self._name, self._text = name, text


class GatewayDriver(AgentDriver):
    PROTOCOL: ClassVar[str]
    CALLER: ClassVar[str]
    """How the program's User-Agent starts."""
    MODEL_PATHS: ClassVar[tuple[str, ...]]
    FREE_PATHS: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def command(self, program: Sequence[str], tools: Sequence[str]) -> tuple[list[str], Mapping[str, str]]:
        """The whole command line, and its variables."""

    @abstractmethod
    async def open(self) -> str:
        """Begin the conversation, from `self.saved` if `self.briefing.remembers`. Returns the version."""

    @abstractmethod
    async def begin_turn(self, text: str) -> None:
        """`handle` ends the turn, through `end_turn` or `fail_turn`."""

    @abstractmethod
    def handle(self, message: Message) -> None:
        """Take in a line from the program. Whatever has to wait goes into `self.tasks`."""

    @abstractmethod
    async def listed_cost(self, reply: ModelReply) -> float | None:
        """What a reply cost, for a seat that names no price."""

    def look_at(self, request: ModelRequest) -> None:
        """Tell the recorder whatever only the next request shows of the step before."""

    async def before_request(self, request: ModelRequest) -> bytes | None:
        """A stream of events to answer with, if the request must not go to the model."""
        return None

    async def find_program(self) -> Program:
        sandbox = self.context.brief.terms.sandbox
        assert sandbox
        return await choose_program(self.agent, sandbox, self.context.sandbox.layout)

    async def start(self, sandbox: Sandbox, program: Sequence[str], tools: Sequence[str]) -> None:
        context = self.context
        self.choice, self.sandbox, self.tools = AgentChoice.of(self.agent), sandbox, tools
        paths = (*self.MODEL_PATHS, *self.FREE_PATHS)
        self.gateway = ModelGateway(
            self.choice.base_url, self.choice.key, paths, self.CALLER, context.journal.mask, self._gate
        )
        await self.gateway.open(context.held)
        inlet = await open_inlet(sandbox, context.held, self.gateway.serve)
        self._ids = itertools.count(1)
        self._answers: dict[object, asyncio.Future[Any]] = {}
        self._is_in_turn = asyncio.Event()
        self._call_turn = asyncio.Lock()
        self._is_step_open = self.has_replied = False
        self._left_running: frozenset[str] = frozenset()
        self._spent = 0.0
        self._last_problem: str | None = None
        self.saved = SavedContext(context, sandbox)
        context.held.push_async_callback(self.saved.save)
        self.briefing.remembers = await self.saved.restore()
        try:
            await self._start_process(program, inlet)
        except AgentFailed as failure:
            if not self.briefing.remembers:
                raise
            self.recorder.warn(f"The agent starts afresh, as its context could not be carried on: {failure}")
            self.briefing.remembers = False
            await self.saved.forget()
            await self._start_process(program, inlet)
        self.recorder.spending.hear(0)

    async def _start_process(self, program: Sequence[str], inlet: Sequence[str]) -> None:
        argv, variables = self.command(program, self.tools)
        self.process = await self.spawn(
            self.sandbox, self.gateway.beside(argv, inlet), self.PROTOCOL, variables
        )
        self._reading = self.tasks.start(self._read())
        try:
            self._version = await self.process.watch(self.open())
        except AgentFailed:
            self._reading.cancel()
            raise

    async def _read(self) -> None:
        while message := await self.process.receive():
            self.handle(message)

    async def prompt(self, text: str) -> TurnEnd:
        async def take_turn() -> TurnEnd:
            await self.begin_turn(text.encode(errors="replace").decode())
            end: TurnEnd = await self._outcome_of(self._turn)
            return end

        self._turn: asyncio.Future[TurnEnd] = asyncio.get_running_loop().create_future()
        self._is_step_open = True
        self._is_in_turn.set()
        end = await self.process.watch(take_turn())
        self._is_in_turn.clear()
        await self.recorder.await_replies()
        await self.saved.save()
        return end

    def end_turn(self, stop_reason: str = "end_turn") -> None:
        if self._is_in_turn.is_set() and not self._turn.done():
            self._turn.set_result(TurnEnd(stop_reason))

    def fail_turn(self, reason: str, *, is_context_full: bool = False) -> None:
        if self.recorder.has_submitted:
            self.recorder.warn(f"After it had submitted, the agent failed: {reason}")
            self.end_turn()
        elif self._is_in_turn.is_set() and not self._turn.done():
            failure = AgentFailed(f"could not go on: {self._last_problem or reason}")
            self._turn.set_exception(LimitReached("context_limit") if is_context_full else failure)

    async def ask(self, message: Callable[[str], Message]) -> Any:
        """Send the message that is made from a new id, and wait until `answer` is given that id."""
        name = f"pairlab-{next(self._ids)}"
        answer = self._answers[name] = asyncio.get_running_loop().create_future()
        try:
            await self.process.send(message(name))
            return await self._outcome_of(answer)
        finally:
            del self._answers[name]

    def answer(self, name: object, result: object = None, error: object = None) -> None:
        if (answer := self._answers.get(name)) and not answer.done():
            if error is None:
                answer.set_result(result)
            else:
                answer.set_exception(AgentFailed(f"answered with an error ({error})"))

    async def _outcome_of(self, answer: asyncio.Future[Any]) -> Any:
        await asyncio.wait([answer, self._reading], return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise ConnectionError
        return answer.result()

    async def allow(self, began: CallBegan, *, beside: frozenset[str] = frozenset()) -> Done | None:
        """Return when a call may run: after those before it, so that each has a snapshot of its own.

        It does not wait for calls of the tools in `beside`. If the call is denied, this is its result.
        """
        recorder, journal = self.recorder, self.context.journal

        def is_free() -> bool:
            calls = recorder.open_calls.items()
            return all(
                name == began.id or name in self._left_running or call.tool in beside for name, call in calls
            )

        async with self._call_turn:
            await recorder.catch_up()
            await journal.until(is_free, journal.now() + _EARLIER_CALL_SECONDS)
            await recorder.await_replies()
            await self.context.pass_time(0)
            await self.saved.save()
            recorder.hear(began)
            return await recorder.clear(began.id, began.patch)

    async def await_step(self) -> None:
        """Return when the model may be asked again. Raises LimitReached if it never may."""
        context, recorder = self.context, self.recorder
        await recorder.catch_up()
        await context.journal.until(lambda: not context.state.held)
        recorder.end_step()
        if recorder.has_submitted and (context.limit_reached() or not context.rules.on_call):
            raise LimitReached("submitted")
        if not self._is_step_open:
            await context.begin_step()
            self._is_step_open = True
        elif end := context.limit_reached():
            raise LimitReached(end)
        await context.pass_time(0)

    def news(self) -> str:
        """After a submission a message stays unread, so that it calls the agent back."""
        return "" if self.recorder.has_submitted else self.briefing.news(*self.briefing.steps_left())

    def relative(self, path: object) -> str:
        try:
            return str(path) and self.context.files.resolve(str(path), follow_last=False)
        except FileRefused:
            return str(path)

    async def _gate(self, request: ModelRequest, forward: Forward) -> bytes | None:
        if request.path in self.FREE_PATHS:
            await forward()
            return None
        # As a task of the seat's, so that a limit or a fault ends the seat and not only the connection.
        return await self.tasks.start(self._take_step(request, forward))

    async def _take_step(self, request: ModelRequest, forward: Forward) -> bytes | None:
        recorder, journal = self.recorder, self.context.journal
        await self._is_in_turn.wait()
        await recorder.catch_up()
        with contextlib.suppress(TimeoutError):
            async with clock.timeout(_LAST_RESULT_SECONDS):
                await journal.until(lambda: recorder.open_calls.keys() <= self._left_running)
        self._left_running = frozenset(recorder.open_calls)
        self.look_at(request)
        if self._last_problem:
            recorder.forget_reply()
        await self.await_step()
        await self.saved.save()
        if (events := await self.before_request(request)) is not None:
            return events
        self._is_step_open = False
        recorder.begin_step()
        with recorder.replying():
            await to_completion(self._count(await forward()))
        return None

    async def _count(self, reply: ModelReply) -> None:
        recorder, self._last_problem = self.recorder, reply.problem
        if reply.problem:
            recorder.warn(f"A request to the model failed: {reply.problem}")
        if reply.status in _LOGIN_FAILURES:
            # The programs would try again for minutes.
            if recorder.has_submitted:
                raise LimitReached("submitted")
            raise HarnessError(f"the provider refused ${self.choice.key_variable}: {reply.problem}")
        if reply.problem:
            return
        if not self.has_replied:
            title = self.choice.program.title
            recorder.identify(ev.AgentIdentity(program=title, version=self._version, model=reply.model))
        self.has_replied = True
        price = self.choice.options.price
        cost = _cost_at(price, reply.usage) if price else await self.listed_cost(reply)
        if cost is None and recorder.spending.is_whole:
            recorder.warn(
                f"What a reply of {reply.model} cost is not known, so only the step limit holds for it."
            )
            recorder.spending.lose_track()
        self._spent += cost or 0
        recorder.count(reply.usage, None if cost is None else self._spent)


def _cost_at(price: Price, usage: ev.Usage) -> float | None:
    if usage.input_tokens is None or usage.output_tokens is None:
        return None
    return price.of(usage.input_tokens, usage.cached_tokens or 0, usage.output_tokens)
