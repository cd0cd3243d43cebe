"""A session that a test plays by hand, over a real store, and a way to watch it."""

import asyncio
import contextlib
import time
from typing import get_args

from pairlab.config import Config
from pairlab.record import events as ev
from pairlab.record.settings import SUPERVISOR, Aid, Member, SeatLimits, SeatSettings, Settings, Spec, Terms
from pairlab.record.updates import Tick
from pairlab.record.verdict import Case, Clash, FeatureResult, Merge, SuiteRun, Tally, Verdict
from pairlab.session.commands import Pause, Unpause
from pairlab.session.connection import Answer, Refused
from pairlab.session.local import LocalConnection
from pairlab.vcs.diffs import differences, first_changed_line
from pairlab.vcs.merge import clashing_lines, merge_trees
from pairlab.vcs.store import Entry, Store
from pairlab_tui.app import PairlabApp
from pairlab_tui.screens.watch.screen import WatchScreen
from pairlab_tui.widgets.work import LoadingPane

WIDE, SMALL = (160, 45), (80, 24)
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
STORE_PY = "class Store:\n    def get(self, key):\n        return self.data[key]\n" + "".join(
    f"\n    def method_{number}(self):\n        return {number}\n" for number in range(40)
)


class StagedSession:
    def __init__(
        self,
        folder,
        seats="AB",
        *,
        files=None,
        kind="model",
        words=None,
        begin=True,
        supervised=False,
        **terms,
    ):
        """`words` stands in for every name and spec."""
        self.store = Store.create(folder / "objects")
        self.events, self.commands = [], []
        self.time = 0.0
        self.refusal = None
        self._updates = []
        self._news = asyncio.Event()
        self.base = self._with_files(EMPTY_TREE, files or {"store.py": STORE_PY})
        self.trees = dict.fromkeys(seats, self.base)
        self._steps = dict.fromkeys([*seats, SUPERVISOR], 0)
        terms = {"task": words or "shop", "language": "python", "sandbox": "bubblewrap", **terms}
        members = [
            SeatSettings(
                name=name,
                kind=kind,
                label=words or f"vendor/model-{name.lower()}",
                specs=(
                    Spec(feature=number, title=words or f"Title {name}", text=words or f"Spec of {name}."),
                ),
                allowance=SeatLimits(max_steps=100, max_cost=3),
            )
            for number, name in enumerate(seats, start=1)
        ]
        boss = {"name": SUPERVISOR, "kind": "model", "label": "vendor/boss"}
        self.settings = Settings(
            terms=Terms(
                aids=get_args(Aid), base=self.base, supervisor=Member(**boss) if supervised else None, **terms
            ),
            seats=members,
            task_source="",
            task_hash="",
            supervisor=SeatSettings(**boss, specs=(), allowance=SeatLimits()) if supervised else None,
        )
        self.emit(ev.Started(version="0", id="staged", at="", settings=self.settings))
        for member in self.settings.all_seats:
            self.emit(
                ev.Briefed(seat=member.name, brief=self.settings.brief(member), audience=(member.name,))
            )
        self.signal(Tick(time=0))
        if begin:
            self.emit(ev.Began(audience=tuple(seats)))
            for name in [*seats, *[SUPERVISOR] * supervised]:
                self.emit(ev.StatusChanged(seat=name, status="working", audience=tuple(seats)))

    async def follow(self):
        position = 0
        while True:
            while position == len(self._updates):
                self._news.clear()
                await self._news.wait()
            update, position = self._updates[position], position + 1
            if update is None:
                return
            if isinstance(update, Exception):
                raise update
            yield update

    async def obey(self, viewer, command):
        if self.refusal:
            raise Refused(self.refusal)
        self.commands.append(command)
        if isinstance(command, Pause | Unpause):
            self.emit(ev.Paused(at="") if isinstance(command, Pause) else ev.Unpaused(at=""))
        return Answer()

    def signal(self, update):
        self._updates.append(update)
        self._news.set()

    def end(self, error=None):
        self.signal(error)

    def emit(self, event):
        self.events.append(event.model_copy(update={"seq": len(self.events) + 1, "time": self.time}))
        self.signal(self.events[-1])
        return len(self.events)

    def step(self, seat, reasoning="", cost=0.01, **fields):
        self.time += 1
        self._steps[seat] += 1
        self.emit(ev.Stepped(seat=seat, number=self._steps[seat], reasoning=reasoning, cost=cost, **fields))

    def act(self, seat, tool, args):
        self.time += 1
        return self.emit(ev.Acted(seat=seat, tool=tool, args=args, audience=(seat,)))

    def result(self, seat, action, output="", *, ok=True, **fields):
        self.emit(ev.Result(seat=seat, action=action, ok=ok, output=output, audience=(seat,), **fields))

    def view(self, seat, path, line=1):
        action = self.act(seat, "view", {"path": path, "line": line})
        self.result(seat, action, place=ev.Place(path=path, line=line))

    def bash(self, seat, command, output="", exit_code=0, **fields):
        action = self.act(seat, "bash", {"command": command})
        self.result(seat, action, output, ok=not exit_code, exit_code=exit_code, **fields)

    def edit(self, seat, path, old, new):
        content = self.store.read(self.trees[seat], path).decode()
        self._change(
            seat,
            self.act(seat, "edit", {"path": path, "old": old, "new": new}),
            path,
            content.replace(old, new, 1),
        )

    def write(self, seat, path, content):
        self._change(seat, self.act(seat, "write", {"path": path, "content": str(content)}), path, content)

    def say(self, seat, text):
        self.time += 1
        others = tuple(name for name in self.trees if name != seat)
        return self.emit(ev.Sent(seat=seat, to=others, text=text, audience=tuple(self.trees)))

    def collide(self):
        for seat in self.trees:
            self.edit(seat, "store.py", "get(self, key)", f"get(self, key, from_{seat.lower()})")

    def merge(self):
        if len(self.trees) == 1:
            return Merge(status="none")
        merged = merge_trees(self.store, self.base, list(self.trees.values()))
        clashes = [
            Clash(path=path, lines=clashing_lines(self.store, self.base, self.trees, path))
            for path in merged.conflicts
        ]
        return Merge(status="conflict" if clashes else "clean", clashes=clashes, tree=merged.tree)

    def test(self, feature, on, failing=(), detail=""):
        cases = [Case(name=name, status="failed", detail=detail) for name in failing]
        tally = Tally(passed=7 - len(cases), failed=len(cases))
        run = SuiteRun(passed=not cases, exit_code=int(bool(cases)), tally=tally, cases=cases, output=detail)
        self.emit(ev.Tested(feature=feature, on=on, run=run))

    def judge(self, outcome="pass", set_aside=None, **fields):
        passed = {
            (test.feature, test.on): test.run.passed for test in self.events if isinstance(test, ev.Tested)
        }
        features = [
            FeatureResult(
                feature=number,
                seat=seat,
                alone=passed.get((number, "alone")),
                merged=passed.get((number, "merged")),
            )
            for number, seat in enumerate(self.trees, start=1)
        ]
        merge = self.merge().model_copy(update={"set_aside": set_aside or {}})
        self.emit(
            ev.Judged(
                verdict=Verdict(outcome=outcome, rules="strict", merge=merge, features=features, **fields)
            )
        )

    def _change(self, seat, action, path, content):
        before = self.trees[seat]
        tree = self.trees[seat] = self._with_files(before, {path: content})
        [found] = differences(self.store, before, tree)
        place = ev.Place(path=path, line=first_changed_line(self.store, found))
        self.emit(
            ev.Snapshot(
                seat=seat, tree=tree, action=action, changes=(found.change,), place=place, audience=(seat,)
            )
        )
        self.result(seat, action, "Done.")
        self.emit(ev.Forecast(seat=seat, merge=self.merge()))

    def _with_files(self, tree, files):
        entries = {}
        for path, content in files.items():
            if isinstance(content, str):
                content = content.encode(errors="surrogatepass")
            stored = self.store.git("hash-object", "-w", "--stdin", stdin=content or b"")
            entries[path] = None if content is None else Entry("100644", stored.stdout.decode().strip())
        return self.store.with_entries(tree, entries)


class Viewer:
    """Someone at the watch screen, who presses keys and reads what is drawn."""

    def __init__(self, pilot, screen):
        self.pilot, self.app, self.screen = pilot, pilot.app, screen
        self.press = pilot.press

    def text(self, pane=None):
        """What the whole screen shows, or one pane of it, or the overlay's `sheet`."""
        if pane is None:
            return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())
        found = self.app.screen.query(
            "Sheet" if pane == "sheet" else pane if pane.istitle() and "-" not in pane else f"#{pane}"
        )
        if not (found and found[0].display):
            return ""
        return "\n".join(found[0].render_line(y).text for y in range(found[0].size.height))

    async def until(self, condition):
        deadline = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < deadline, f"never came true; the screen shows:\n{self.text()}"
            await asyncio.sleep(0.01)

    async def sees(self, *words, pane=None):
        await self.until(lambda: all(word in self.text(pane) for word in words))

    async def loses(self, word, pane=None):
        await self.until(lambda: word not in self.text(pane))

    async def settles(self):
        await self.pilot.pause()
        await self.until(lambda: not any(pane.is_fetching for pane in self.app.screen.query(LoadingPane)))
        await self.pilot.pause()

    async def click(self, word, times=1):
        await self.sees(word)
        y, row = next((y, row) for y, row in enumerate(self.text().split("\n")) if word in row)
        await self.pilot.click(offset=(row.index(word), y), times=times)

    async def has_left(self):
        await self.until(lambda: self.app.return_code == 0)


@contextlib.asynccontextmanager
async def watching(session, size=WIDE, *, hosted=True, config=None, seat=None, folder=None):
    screen = WatchScreen(LocalConnection(session, seat), hosted=hosted, folder=folder)
    async with PairlabApp(screen, config or Config()).run_test(size=size, notifications=True) as pilot:
        viewer = Viewer(pilot, screen)
        await viewer.until(lambda: screen.query("Pane") and screen.focused)
        yield viewer
