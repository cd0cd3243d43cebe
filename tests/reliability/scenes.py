"""What the sessions of the fault run are doing when their fault comes."""

import asyncio
import contextlib
import json
import threading

from pairlab.errors import PairlabError
from pairlab.record import events as ev
from pairlab.record.log import is_session, open_store
from pairlab.record.settings import REPAIRER
from pairlab.session import commands as cmd
from pairlab.session.sockets import SocketConnection, socket_path
from tests.support.model_server import ModelServer, Say
from tests.support.real_agents import KEY
from tests.support.sessions import WAIT, Saved, bash, script, tell
from tests.support.steering import save
from tests.support.tiny_task import NAMES, SHAPES, solve


def calls_of(case, feature):
    """Work that shows in the tree if a step is lost or doubled, and whose tests need the disk."""
    name = NAMES[feature]
    value = 0 if (case.outcome, feature) == ("tests_failed", 2) else feature
    spill = f"open('spill', 'wb', 0).write(bytes(200_000)) // 200_000 * {value}"
    notes = "both.txt" if case.outcome == "conflict" else f"{name}.md"
    return [
        bash(f"sleep {case.child} & echo first >> {name}.txt; sleep 0.1; echo second >> {name}.txt"),
        solve(feature, spill),
        tell(f"I have {name}."),
        {"tool": "write", "path": notes, "content": name},
        bash(f"sleep 0.1; seq 30000 >> {name}.txt"),
    ]


def has_file(saved, path):
    return open_store(saved.folder).read(saved.state.seats["A"].tree, path) is not None


class Scene:
    """Two scripts, and nobody else."""

    outcomes = ("pass", "pass", "tests_failed", "conflict")

    def options(self, case):
        first = script(case.task, *self.calls_of_a(case), WAIT)
        return ["--seat", first, "--seat", script(case.task, *calls_of(case, 2))]

    def calls_of_a(self, case):
        return calls_of(case, 1)

    def around(self, case):
        """Whatever must run beside the session. It gives more environment variables."""
        return contextlib.nullcontext({})

    def moments(self, events):
        """The lengths of the log at which a fault may come."""
        return range(len(events) - 3)

    def check(self, saved):
        assert saved.of(ev.Sent)


class Observed(Scene):
    """An observer does what the log calls for, and connects again whenever the session is back."""

    @contextlib.contextmanager
    def around(self, case):
        is_over = threading.Event()
        observer = threading.Thread(target=lambda: asyncio.run(self._observe(case, is_over)))
        observer.start()
        try:
            yield {}
        finally:
            is_over.set()
            observer.join()

    async def _observe(self, case, is_over):
        while not is_over.is_set():
            await asyncio.sleep(0.1)
            with contextlib.suppress(OSError, PairlabError, TimeoutError):
                if is_session(case.session):
                    await asyncio.wait_for(self.act(case, Saved(case.session)), 30)


@contextlib.asynccontextmanager
async def connected(saved, viewer=None):
    connection = await SocketConnection.open(socket_path(saved.folder), viewer)
    try:
        yield connection
    finally:
        await connection.close()


class HeldActions(Observed):
    FORBIDDEN = bash("touch forbidden")

    def options(self, case):
        return [*super().options(case), "--approve", "edits,commands,messages"]

    def calls_of_a(self, case):
        first, *rest = calls_of(case, 1)
        return [first, self.FORBIDDEN, *rest]

    async def act(self, case, saved):
        for held in saved.state.pending:
            is_allowed = held.event.args.get("command") != self.FORBIDDEN["command"]
            async with connected(saved) as observer:
                await observer.send(
                    cmd.Decide(seat=held.event.seat, approved=is_allowed, action=held.event.seq)
                )

    def check(self, saved):
        decided = {decision.action: decision.seq for decision in saved.of(ev.Decided)}
        assert len(decided) == len(saved.of(ev.Decided)) == 11
        assert all(decided.get(result.action, 0) < result.seq for result in saved.of(ev.Result))
        assert not has_file(saved, "forbidden")


class TakeOver(Observed):
    """Seat A waits for a file that only the person makes."""

    FILE = "by-hand.txt"
    STUCK = bash(f"until test -e {FILE}; do sleep 0.1; done")

    def __init__(self):
        self.confirmed, self.lost = set(), set()
        """The sessions that have told the person that their work is done, and those that then lacked it."""

    def calls_of_a(self, case):
        first, *rest = calls_of(case, 1)
        return [first, self.STUCK, *rest]

    def moments(self, events):
        kinds = [type(event) for event in events]
        return range(kinds.index(ev.TookOver) - 2, kinds.index(ev.HandedBack) + 4)

    async def act(self, case, saved):
        state = saved.state
        running = state.activity(state.seats["A"].running or 0)
        is_stuck = running and running.event.args.get("command") == self.STUCK["command"]
        if not (state.seats["A"].displaced or (is_stuck and not has_file(saved, self.FILE))):
            return
        async with connected(saved) as observer:
            await observer.send(cmd.TakeOver(seat="A"))
            async with connected(saved, "A") as person:
                if (await person.send(cmd.OpenFile(path=self.FILE))).data != b"by hand\n":
                    if saved.folder in self.confirmed:
                        self.lost.add(saved.folder)
                    await self.work(case, saved, person)
                    self.confirmed.add(saved.folder)
                await person.send(cmd.HandBack(seat="A"))

    async def work(self, case, saved, person):
        await save(person, self.FILE, "by hand\n")

    def check(self, saved):
        assert saved.of(ev.TookOver) and saved.state.seats["A"].displaced is None
        assert saved.folder not in self.lost


class TerminalPane(TakeOver):
    async def work(self, case, saved, person):
        earlier = saved.state.seq
        await person.send(cmd.OpenTerminal(columns=80, rows=24))
        line = f"sleep {case.child} & seq 5000; sleep 0.2; echo by hand > {self.FILE}"
        await person.send(cmd.TypeCommand(command=line))
        while not any(result.seq > earlier and result.exit_code == 0 for result in saved.of(ev.Result, "A")):
            await asyncio.sleep(0.1)
            await person.send(cmd.ResizeTerminal(columns=80, rows=24))


class Repair(Scene):
    """Both seats change one line, so `auto` gives up, and a repairer finishes the merge."""

    outcomes = ("pass",)
    MENDED = SHAPES.replace("None", "1", 1).replace("None", "2", 1)

    def options(self, case):
        first, *_, last = calls_of(case, 3)
        repairer = script(
            case.task, first, {"tool": "write", "path": "shapes.py", "content": self.MENDED}, last
        )
        return [*super().options(case), "--repair", "auto", "--repair", repairer]

    def calls_of_a(self, case):
        return [*calls_of(case, 1), solve(2, 9)]

    def moments(self, events):
        first = next(event.seq for event in events if getattr(event, "seat", None) == REPAIRER)
        return range(first - 6, len(events) - 1)

    def check(self, saved):
        assert (saved.summary["rescued_by"], saved.summary["repairer"]["steps"]) == ("repair", 3)


class OutsideAgent(Scene):
    """The real program has seat A. Its model skips each command whose output is in the agent's context."""

    outcomes = ("pass", "pass", "tests_failed")

    def __init__(self, agent):
        self.agent = agent

    def options(self, case):
        return ["--seat", self.agent.spec, "--seat", script(case.task, *calls_of(case, 2))]

    @contextlib.contextmanager
    def around(self, case):
        commands = [
            f"setsid sleep {case.child} >/dev/null 2>&1 & echo first > one.txt",
            "sed -i '2s/None/1/' shapes.py",
            "sleep 0.1; seq 30000 > many.txt",
        ]

        def reply(body):
            for number, command in enumerate(commands):
                if f"DONE-{number}" not in json.dumps(body):
                    return Say(calls=[self.agent.bash(f"({command}) && echo DONE-$(({number}))")])
            return Say(calls=[self.agent.team("submit")])

        with ModelServer({self.agent.model: reply}) as server:
            urls = {"ANTHROPIC_BASE_URL": server.anthropic_url, "OPENAI_BASE_URL": server.url}
            models = dict.fromkeys(("ANTHROPIC_MODEL", "OPENAI_MODEL"), self.agent.model)
            yield urls | models | dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY"), KEY)

    def check(self, saved):
        assert saved.state.seats["A"].agent.program == self.agent.title
        assert not saved.holds(KEY)
