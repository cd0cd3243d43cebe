"""A context or news that is kept up step by step must be what the whole log would give."""

import random

import pytest

from pairlab.record import events as ev
from pairlab.record.settings import Call
from pairlab.record.verdict import Clash, Merge
from pairlab.seats.context import ConversationBuilder, build_context, gather_news, make_room
from tests.support.library import settings_of

SETTINGS = settings_of("shop", ("vendor/big", "vendor/small"))
BRIEF = SETTINGS.brief(SETTINGS.seats[0])
CONFLICT = Merge(status="conflict", clashes=[Clash(path="store.py", lines={})])


def add(history, *events):
    for event in filter(None, events):
        history.append(event.model_copy(update={"seq": len(history) + 1}))


def opening(chance):
    tools = chance.choice([(), ({"name": "bash"},)])
    yield ev.Prompted(seat="A", role="system", text="You are A.", tools=tools)
    yield ev.Prompted(seat="A", role="user", text="The task.")


def happenings(chance, history):
    seq, draw = len(history) + 1, chance.random()
    if draw < 0.5:
        call = Call(tool="bash", args={"command": "ls"}, id=f"id{seq}")
        yield ev.Stepped(seat="A", number=seq, text=f"Step {seq}.", calls=(call, call), extra={"kept": seq})
        yield from (ev.Result(seat="A", action=seq, ok=True, output=f"Output {seq}.") for _ in range(2))
    elif draw < 0.7:
        sender, reader = chance.sample("AB", 2)
        yield ev.Sent(seat=sender, to=[reader], text=f"Message {seq}.")
        yield ev.Read(seat=reader, message=seq)
    elif draw < 0.85:
        yield ev.Forecast(merge=chance.choice([CONFLICT, Merge(status="clean")]))
    elif draw < 0.95:
        yield make_room("A", history)
    else:
        yield ev.Briefed(seat="A", brief=BRIEF, takeover=chance.choice(["workspace", "context"]))
        yield from opening(chance)


@pytest.mark.parametrize("seed", range(4))
def test_a_context_built_event_by_event_is_the_one_rebuilt_from_the_log(seed):
    chance, history, builder, given = random.Random(seed), [], ConversationBuilder(), []
    add(history, *opening(chance))
    for _ in range(30):
        add(history, *happenings(chance, history), ev.Prompted(seat="A", role="user", text="News."))
    for length in range(len(history)):
        given.append(builder.after(history[:length]))
    assert given == [build_context(history[:length]) for length in range(len(history))]


@pytest.mark.parametrize("seed", range(4))
def test_news_since_the_last_look_is_the_news_found_in_the_whole_log(seed):
    chance, history, told, given = random.Random(seed), [], 0, []
    add(history, *opening(chance))
    for _ in range(60):
        add(history, *happenings(chance, history))
        news = gather_news("A", history, told)
        assert news == gather_news("A", history)
        add(history, news and ev.Prompted(seat="A", role="user", text="\n".join(news)))
        told, given = len(history), given + news
    assert "[The merge would now conflict at store.py.]" in given
