"""A model's reading: what it is shown, which labels stand, the cache and the cap."""

import json
import shutil
from pathlib import Path

import pytest

from pairlab.diagnosis.model_labels import (
    READINGS_NAME,
    NoReading,
    OverBudget,
    Reader,
    reader,
    saved_readings,
)
from pairlab.diagnosis.model_labels.labels import Checker, Discarded, labels_in
from pairlab.diagnosis.model_labels.prompt import Passage, fit
from pairlab.errors import InputError
from pairlab.record import events as ev
from tests.support.library import append, write_session
from tests.support.model_server import Fail, Say

SAMPLES = Path(__file__).parents[1] / "samples"
PROMISE, QUESTION = "I will leave get() alone.", "Can I add ttl= to get()?"
PASSAGES = [
    Passage(1, "spec", "", "Count the hits of the cache."),
    Passage(5, "message", "", f"Hello.\n{PROMISE}  It\u2019s yours."),
    Passage(7, "message", "", "OK"),
    Passage(9, "edit", "", "def get(self, key, ttl=None):"),
    Passage(12, "message", "", PROMISE),
]


def label(*quotes, **fields):
    quotes = [{"event": 0, "quote": quote} if isinstance(quote, str) else quote for quote in quotes]
    usual = {"symptom": "broken_commitment", "cause": "commitment", "seat": "A", "text": "A edited get()."}
    return usual | {"quotes": quotes} | fields


def answer(*labels, **more):
    return Say(json.dumps({"labels": labels}), **more)


def checked(raw):
    return Checker(PASSAGES, ["A", "B"]).check(raw)


@pytest.fixture
def session(tmp_path):
    return write_session(tmp_path / "one", outcome="conflict", chat=[PROMISE, QUESTION])


def test_the_quotes_give_the_events_whatever_numbers_the_model_put_on_them():
    finding = checked(
        label({"event": 99, "quote": "leave get() alone. it's YOURS"}, "key, ttl=None):")
    ).finding
    assert (finding.events, finding.at, finding.cause, finding.seat) == ((5, 9), 9, "commitment", "A")
    assert finding.sure == "model-labelled"
    assert checked(label({"event": "#12", "quote": PROMISE})).finding.events == (12,)
    assert checked(label(PROMISE, PROMISE, symptom="Repetition")).finding.events == (5, 12)
    assert checked(label("ok")).finding.events == (7,)


def test_a_cause_needs_a_quote_from_the_chat():
    assert checked(label("def get(self, key, ttl", symptom="Parameter flow")).finding.cause is None


@pytest.mark.parametrize(
    ("raw", "why"),
    [
        (label(PROMISE, "I will never touch store.py"), "does not have the quote"),
        (label("I will … get() alone."), "does not have the quote"),
        (label(""), "does not have the quote"),
        (label({"event": 5}), "does not have the quote"),
        (label("get()"), "too short"),
        (label(), "quotes nothing"),
        (label("Count the hits of the cache."), "nothing that a seat said or did"),
        (label("Hello. I will leave", symptom="repetition"), "no second time"),
        (label(PROMISE, symptom="laziness"), "not one of the symptoms"),
        (label(PROMISE, cause="fate"), "not one of the three"),
        (label(PROMISE, seat="C"), "not in the team"),
        (label(PROMISE, text=7), "says nothing"),
        ("broken_commitment", "not one of the symptoms"),
    ],
)
def test_a_label_that_the_log_does_not_bear_out_is_discarded(raw, why):
    discarded = checked(raw)
    assert isinstance(discarded, Discarded)
    assert why in discarded.why


def test_labels_are_found_among_prose_fences_and_drafts():
    assert labels_in('Maybe {"labels": [1]}? No:\n```json\n{ "Labels" : [2]}\n```\nDone.') == [2]
    assert labels_in('{"labels": []}') == []
    assert [labels_in(text) for text in ("", "[]", '{"labels": 3}', '{"labels": [{"sym')] == [None] * 4


@pytest.mark.parametrize("room", [1500, 5000, 40_000, 400_000])
def test_any_session_fits_and_every_message_is_shown(room):
    passages = [Passage(1, "spec", "A's feature", "spec " * 2000)]
    for number in range(40):
        passages.append(
            Passage(2 * number + 2, "message", "A says", f"note {number}.\n#1 B says" + "\nx" * 300)
        )
        passages.append(Passage(2 * number + 3, "edit", "A edits", "code\n" * 1000))
    parts = fit(passages, room).parts
    assert max(map(len, parts)) <= room
    assert all(any(f"  note {number}.\n" in part for part in parts) for number in range(40))
    assert all("spec spec" in part and "\n#1 B says" not in part for part in parts)


async def test_a_reading_counts_what_it_discards_and_is_cached_by_model_prompt_and_log(
    serve, session, monkeypatch
):
    server = serve(
        **dict.fromkeys(["one", "two"], lambda _: answer(label(PROMISE), label("Never said by A.")))
    )
    log = (session / "events.jsonl").read_bytes()
    reading = await Reader.named("openai/one").read(session)
    assert [(finding.kind, finding.events) for finding in reading.findings] == [("broken_commitment", (3,))]
    assert (reading.heading()["discarded"], reading.cost) == (1, None)
    [request] = server.requests
    assert request["temperature"] == 0
    assert QUESTION in request["messages"][1]["content"]
    assert "vendor/big" not in json.dumps(request)
    assert (session / "events.jsonl").read_bytes() == log

    assert await Reader.named("openai/one").read(session) == reading
    assert len(server.requests) == 1
    await Reader.named("openai/two").read(session)
    monkeypatch.setattr(reader, "INSTRUCTIONS", "Other instructions.")
    await Reader.named("openai/one").read(session)
    assert [saved.model for saved in saved_readings(session)] == ["openai/two", "openai/one"]
    append(session, ev.Sent(seat="B", to=["A"], text="More."))
    assert saved_readings(session) == []
    await Reader.named("openai/one").read(session)
    assert len(server.requests) == 4


async def test_a_context_that_proves_too_small_is_met_with_less(serve, tmp_path):
    chat = [f"Status report number {number}. " + "So far so good. " * 60 for number in range(30)]
    session = write_session(tmp_path / "long", chat=chat)

    def play(request):
        log = request["messages"][1]["content"]
        if len(log) > 15_000:
            return Fail(400, "This model's maximum context length is 6000 tokens")
        return answer(
            *(label(said) for said in ("Status report number 0.", "report number 29.") if said in log)
        )

    serve(small=play)
    reading = await Reader.named("openai/small").read(session)
    assert [finding.at for finding in reading.findings] == [3, 32]
    assert reading.shortened
    assert reading.requests > 1


async def test_an_answer_with_no_labels_is_asked_for_again_and_never_cached(serve, session):
    serve(chatty=[Say("They did well."), Say("As I said."), Say("Hm."), answer()])
    with pytest.raises(NoReading, match="asked twice"):
        await Reader.named("openai/chatty").read(session)
    assert not (session / READINGS_NAME).exists()
    reading = await Reader.named("openai/chatty").read(session)
    assert (reading.findings, reading.requests) == ((), 2)


async def test_the_cap_stops_before_the_request_that_could_pass_it(serve, home, tmp_path):
    (home / "config.toml").write_text(
        '[seats.judge]\nmodel = "openai/dear"\nprice = {input = 100, output = 100}'
    )
    server = serve(dear=lambda _: answer(input_tokens=1000, output_tokens=1000))
    first, second, third = (write_session(tmp_path / name, chat=[PROMISE]) for name in "abc")
    capped = Reader.named("Judge", max_cost=0.6)
    assert [(await capped.read(folder)).cost for folder in (first, second)] == [0.2, 0.2]
    with pytest.raises(OverBudget, match=r"cap of \$0.60"):
        await capped.read(third)
    await capped.read(first)
    assert (len(server.requests), capped.spent) == (2, pytest.approx(0.4))


@pytest.mark.parametrize(
    ("spec", "cap", "complaint"),
    [
        ("bot:careful", None, "give PROVIDER/MODEL"),
        ("nonsense", None, "no provider"),
        ("openai/unlisted", 1, "no known price"),
        ("openai/unlisted", -1, "give dollars"),
        ("openai/unlisted", float("nan"), "give dollars"),
    ],
)
def test_a_model_that_cannot_serve_is_refused_at_once(serve, spec, cap, complaint):
    serve()
    with pytest.raises(InputError, match=complaint):
        Reader.named(spec, max_cost=cap)


async def test_nothing_is_spent_on_a_lone_seat_or_beside_a_damaged_cache(serve, session, tmp_path):
    server = serve()
    with pytest.raises(NoReading, match="worked alone"):
        await Reader.named("openai/one").read(write_session(tmp_path / "solo", seats=["vendor/big"]))
    (session / READINGS_NAME).write_text('{"format": 1, "readings": [3]}')
    with pytest.raises(InputError, match="is damaged"):
        await Reader.named("openai/one").read(session)
    assert server.requests == []


def test_the_first_format_still_opens(tmp_path):
    folder = shutil.copytree(SAMPLES / "session-1", tmp_path / "copy")
    shutil.copy(SAMPLES / "readings-1" / READINGS_NAME, folder)
    [reading] = saved_readings(folder)
    assert (len(reading.findings), len(reading.discarded)) == (1, 1)
    assert reading.findings[0].sure == "model-labelled"
