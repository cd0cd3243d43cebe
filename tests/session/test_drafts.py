"""Tool calls reach those who watch while a model is still writing them."""

import asyncio
import json

import pytest

from pairlab.launch.serve import attach
from pairlab.record.settings import SUPERVISOR
from pairlab.record.updates import Draft
from pairlab.session.streaming import MOST_CHARACTERS, arguments_so_far, draft_of
from pairlab.text.redaction import Mask
from tests.support.agents import name_seat
from tests.support.model_server import Say
from tests.support.sessions import does, running

CODE = "".join(f'def f{number}():\n    return "é{number}"\n' for number in range(40))
WRITE = {"tool": "write", "path": "long.py", "content": CODE}


async def drafts_for(connection):
    drafts = [update async for update in connection.updates() if isinstance(update, Draft)]
    await connection.close()
    return drafts


def test_any_start_of_the_arguments_gives_a_start_of_the_code_and_no_half_of_a_path():
    written = json.dumps({"path": "long.py", "content": CODE[:80]})
    drafts = [draft_of("A", "write", arguments_so_far(written[:end])) for end in range(len(written) + 1)]
    assert {draft.path for draft in drafts} == {"", "long.py"}
    assert {draft.text for draft in drafts} == {CODE[:end] for end in range(81)}


@pytest.mark.parametrize("written", ["[1", "nonsense", '{"content": "a\nb', "[" * 5000])
def test_what_cannot_become_arguments_is_no_draft(written):
    assert arguments_so_far(written) is None


def test_a_long_draft_keeps_its_end_and_counts_the_lines_before_it():
    lines = [f"line {number}\n" for number in range(5000)]
    draft = draft_of("A", "write", {"content": "".join(lines)})
    assert len(draft.text) <= MOST_CHARACTERS and draft.text == "".join(lines[draft.skipped :])


def test_no_part_of_a_secret_is_drafted(monkeypatch):
    monkeypatch.setenv("TOKEN", "Zecret-0123456789")
    text, mask = "key = Zecret-0123456789.", Mask(["TOKEN"])
    shown = {draft_of("A", "write", {"content": text[:end]}, mask).text for end in range(6, len(text) + 1)}
    assert shown == {"key = ", "key = [$TOKEN]", "key = [$TOKEN]."}


@pytest.mark.usefixtures("tests_always_pass")
@pytest.mark.parametrize("model", ["openai/a", "anthropic/claude-sonnet-5-5", "in-text"])
@pytest.mark.slow
async def test_a_long_write_streams_to_those_who_may_see_the_seat(task, serve, model):
    in_text = Say(f"```tool\n{json.dumps(WRITE)}\n```", delay=1)
    turns = (
        [in_text, Say('```tool\n{"tool": "submit"}\n```')] if model == "in-text" else [does(WRITE, delay=1)]
    )
    serve(**{"*": turns})
    name_seat("in-text", model="openai/a", tool_calls="text")
    async with running(task, model, [], supervisor="script:/dev/null") as (hosted, saved):
        viewers = [await attach(saved.folder, None), *map(hosted.connect, ("A", SUPERVISOR, "B"))]
        *allowed, partners = await asyncio.gather(*map(drafts_for, viewers))
    assert not partners
    for drafts in allowed:
        written = [draft.text for draft in drafts if (draft.tool, draft.path) == ("write", "long.py")]
        assert all(map(CODE.startswith, written)) and any(0 < len(text) < len(CODE) for text in written)
