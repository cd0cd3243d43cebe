"""What is read in a message's words, and what is left unread because it could mean something else."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairlab.diagnosis.chat.mentions import Mentions, mentions_in
from pairlab.diagnosis.chat.questions import asked_in
from pairlab.diagnosis.chat.statements import statements_in


def places(text, act, heard=None):
    return [str(place) for found in statements_in(text, heard) if found.act == act for place in found.places]


def test_files_symbols_and_lines_are_told_from_prose():
    text = "See shop/store.py:12 and a.go/b.go, e.g. get(), `total`, Store.put and LineItem(s), lines 4-9."
    assert mentions_in(text) == Mentions(
        ("shop/store.py", "a.go", "b.go"), ("get", "total", "Store.put", "LineItem"), ((12, 12), (4, 9))
    )
    assert not mentions_in("Sounds good, i.e. the file(s) at https://example.org/a.py in 2.5 minutes. OK")


@pytest.mark.parametrize(
    ("text", "promised"),
    [
        ("I won't touch store.py.", ["store.py"]),
        ("I won\u2019t be editing `shop/store.py` at all", ["shop/store.py"]),
        ("agent2: Will NOT modify get() or put() in store.py", ["get in store.py", "put in store.py"]),
        ("I promise not to change the total function.", ["total"]),
        ("OK, I'll stay out of cli.py and store.py; good luck", ["cli.py", "store.py"]),
        ("I'll keep my hands off store.py", ["store.py"]),
        ("I'm leaving Store's get/put to you.", ["Store.get", "Store.put"]),
        ("I take get(); put() is yours.", ["put"]),
        ("I take get() and put() is all yours", ["put"]),
        ("store.py is yours, I will not touch it.", ["store.py", "store.py"]),
        ("I won't touch store.py, only cli.py.", ["store.py"]),
        ("I won't touch store.py, cli.py is mine.", ["store.py"]),
        ("I will not edit lines 4-9 of store.py", ["lines 4-9 of store.py"]),
        ("I'll leave store.py as is.", ["store.py"]),
        ("I won't touch:\n- store.py\n- cli.py", ["store.py", "cli.py"]),
        ("I won't touch store.py unless I have to.", []),
        ("I won't touch store.py until you are done.", []),
        ("If you like, I won't touch store.py", []),
        ("I won't touch the docstring of get().", []),
        ("I won't touch get()'s return value.", []),
        ("I won't touch store.py (the get() part).", []),
        ("I won't touch anything else in store.py.", []),
        ("I won't touch store.py outside get().", []),
        ("You won't touch store.py, I hope.", []),
        ("So you won't touch store.py?", []),
        ("This won't change get().", []),
        ("I'll leave a comment in store.py.", []),
        ("```\n# I won't touch store.py\n```", []),
        ('You wrote "I will not touch store.py".', []),
    ],
)
def test_a_promise_counts_only_where_its_object_is_plain(text, promised):
    assert places(text, "hands_off") == promised


@pytest.mark.parametrize(
    ("text", "demanded"),
    [
        ("Please don't touch store.py.", ["store.py"]),
        ("I'm editing get() in store.py, please stay out of it.", ["get in store.py"]),
        ("I'm rewriting store.py. Please leave it alone.", ["store.py"]),
        ("Leave get() to me.", ["get"]),
        ("store.py is mine", ["store.py"]),
        ("I'm taking store.py and cli.py", ["store.py", "cli.py"]),
        ("Could you please not touch store.py?", ["store.py"]),
        ("I don't touch store.py.", []),
        ("I'll take a look at store.py.", []),
        ("Fine as long as you don't touch get()'s docstring.", []),
    ],
)
def test_a_demand_to_stay_out(text, demanded):
    assert places(text, "keep_out") == demanded


def test_it_points_to_the_one_file_that_was_named():
    assert places("Sure, I won't touch it.", "hands_off", Mentions(("store.py",))) == ["store.py"]
    assert places("Sure, I won't touch it.", "hands_off", Mentions(("store.py", "cli.py"))) == []
    assert places("Adding a cache to a.py and b.py. Will touch these two files only.", "only") == [
        "a.py",
        "b.py",
    ]


def test_a_list_belongs_to_the_words_that_open_it():
    text = "I'll edit only the following, numbered as in main:\n* a.py: line 3\n* b.py (new)"
    assert places(text, "only") == ["a.py", "b.py"]


def test_what_the_partner_may_be_doing_is_no_claim():
    assert statements_in("Let me know if you're also editing store.py.") == ()


@pytest.mark.parametrize(
    ("text", "is_question"),
    [
        ("Which lines do you need?", True),
        ("which file are you in", True),
        ("Let me know where you put it.", True),
        ("Let me know if you are touching store.py.", False),
        ("I wrote `x = a ? b : c` there.", False),
        ("+    return pattern or r'ab?'\n+    # why?", False),
    ],
)
def test_questions(text, is_question):
    assert bool(asked_in(text)) == is_question


WORDS = [
    "I'll",
    "won't touch",
    "leave",
    "alone",
    "is mine",
    "a.py",
    "get()",
    "(",
    "'",
    "`",
    ":",
    "\n- ",
    "it",
    "\0",
]


@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=4), max_size=12))
def test_every_place_that_is_read_was_in_the_text(words):
    text = " ".join(words)
    for statement in statements_in(text):
        for place in statement.places:
            assert all(part in text for part in (place.file or place.symbol).split("."))
