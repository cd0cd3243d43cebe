"""Calls and readings that the tests of contracts, beliefs and plan-first share."""

import json

from pairlab.launch.fork import ForkOptions, create_fork
from pairlab.record import events as ev
from pairlab.record.view import view
from tests.support.sessions import WAIT, does, finish

SUBMIT = {"tool": "submit"}


def call(tool, **arguments):
    return {"tool": tool, **arguments}


def write(path, content):
    return call("write", path=path, content=content)


def edit(old, new, path="shapes.py"):
    return call("edit", path=path, old=old, new=new)


def on_cue(*turns):
    """A model that plays each (words, turn) in order, waiting until it has been sent the words."""
    pending = list(turns)

    def play(body):
        if not pending:
            return does(SUBMIT)
        is_cued = pending[0][0] in json.dumps(body["messages"][1:])
        return pending.pop(0)[1] if is_cued else does(WAIT)

    return play


def recorded(saved, label):
    return [event for event in saved.of(ev.ProtocolEvent) if event.label == label]


def metrics(saved, seat):
    return [event.data["metrics"] for event in saved.of(ev.ProtocolEvent) if _measures(event, seat)][-1]


def _measures(event, seat):
    return event.seat == seat and "metrics" in event.data


def seen_by(saved, seat):
    """All that a seat could see before the verdict."""
    events = [event for event in saved.events if event.seq < saved.of(ev.Judging)[0].seq]
    return "".join(map(ev.to_json, view(events, seat)))


def sent_to(server, model):
    return json.dumps(server.requests_for(model)[-1]["messages"])


def refusals(saved, seat):
    return [result.output for result in saved.of(ev.Result, seat) if not result.ok]


async def fork(saved, at, **options):
    return await finish(await create_fork(ForkOptions(session=saved.folder, at=at, **options), print))
