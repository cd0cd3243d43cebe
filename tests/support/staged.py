"""Writes a session's log by hand over a real store, so that a test chooses the order of events."""

from pairlab.judge.file_roles import FileRoles
from pairlab.judge.merge import merge_work
from pairlab.record import events as ev
from pairlab.record.log import STORE_NAME, write_log
from pairlab.record.settings import SeatSettings, Settings, Spec, Terms
from pairlab.record.verdict import FeatureResult, Verdict
from pairlab.vcs.diffs import differences
from pairlab.vcs.store import Entry, Store

EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
STORE = """\
class Store:
    def get(self, key):
        return self.items[key]

    def put(self, key, value):
        self.items[key] = value


def open_store(path):
    return Store()
"""
FILES = {
    "shop/store.py": STORE,
    "shop/cli.py": "from shop.store import open_store\n\n\ndef main():\n    pass\n",
}
GET, PUT, MAIN = "return self.items[key]", "self.items[key] = value", "    pass"


class Stage:
    def __init__(self, folder, seats="AB", files=FILES, **terms):
        self.folder, self.events, self.unread = folder, [], {seat: [] for seat in seats}
        self.store = Store.create(folder / STORE_NAME)
        self.base = self._with(EMPTY_TREE, files)
        self.trees = dict.fromkeys(seats, self.base)
        self.files = {seat: dict(files) for seat in seats}
        self.merge = merge_work(self.store, self.base, self.trees, FileRoles())
        team = tuple(
            SeatSettings(
                name=seat, kind="script", label="staged", specs=(Spec(feature=n, title="", text=""),)
            )
            for n, seat in enumerate(seats, start=1)
        )
        terms = Terms(task="shop", language="python", base=self.base, sandbox="none", **terms)
        settings = Settings(terms=terms, seats=team, task_source="shop", task_hash="")
        self.log(ev.Started(version="0", id="staged", at="", settings=settings))
        self.log(ev.Began())

    def log(self, event):
        seq = len(self.events) + 1
        self.events.append(event.model_copy(update={"seq": seq, "time": float(seq)}))
        return seq

    def say(self, seat, text, *, to=None, read=True, inserted=False):
        to = tuple(to or (other for other in self.trees if other != seat))
        seq = self.log(ev.Sent(seat=seat, to=to, text=text, inserted=inserted))
        for other in to:
            self.unread[other].append(seq)
            if read:
                self.read(other)
        return seq

    def read(self, seat):
        while self.unread[seat]:
            self.log(ev.Read(seat=seat, message=self.unread[seat].pop(0)))

    def edit(self, seat, old, new, path=None, tool="edit"):
        """Returns the snapshot's seq. With `old` None, `new` is the whole file."""
        files = self.files[seat]
        path = path or next(name for name, text in files.items() if old in text)
        files[path] = new if old is None else files[path].replace(old, new, 1)
        action = self.log(ev.Acted(seat=seat, tool=tool, args={"path": path, "old": old, "new": new}))
        before, self.trees[seat] = self.trees[seat], self._with(self.trees[seat], {path: files[path]})
        changes = tuple(found.change for found in differences(self.store, before, self.trees[seat]))
        seq = self.log(ev.Snapshot(seat=seat, tree=self.trees[seat], action=action, changes=changes))
        self.forecast(seat)
        self.log(ev.Result(seat=seat, action=action, ok=True, output=""))
        return seq

    def forecast(self, seat):
        self.merge = merge_work(self.store, self.base, self.trees, FileRoles())
        self.log(ev.Forecast(seat=seat, merge=self.merge))

    def save(self):
        write_log(self.folder, self.events)
        return self.folder

    def finish(self, *, merged=True, ends=None, **verdict):
        is_conflict = self.merge.status == "conflict"
        for seat in self.trees:
            self.log(ev.StatusChanged(seat=seat, status="ended", end=(ends or {}).get(seat, "submitted")))
        features = tuple(
            FeatureResult(feature=n, seat=seat, alone=True, merged=None if is_conflict else merged)
            for n, seat in enumerate(self.trees, start=1)
        )
        verdict.setdefault("outcome", "conflict" if is_conflict else "pass" if merged else "tests_failed")
        self.log(ev.Judged(verdict=Verdict(rules="strict", merge=self.merge, features=features, **verdict)))
        return self.save()

    def _with(self, tree, files):
        def blob(text):
            return self.store.git("hash-object", "-w", "--stdin", stdin=text.encode()).stdout.decode().strip()

        return self.store.with_entries(
            tree, {path: Entry("100644", blob(text)) for path, text in files.items()}
        )
