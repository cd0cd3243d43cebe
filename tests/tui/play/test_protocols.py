"""Protocols on the play screen: guides, boards, forms, news, locks and a base that moves."""

from types import SimpleNamespace
from typing import Literal

import pytest
from textual import events

from pairlab.protocols import Arguments, Field, Offer, Protocol, Refused, Row, registry, tool
from pairlab.record import events as ev
from pairlab.session.commands import Submit, UseTool
from pairlab_tui.screens.play import documents
from pairlab_tui.screens.play.presence import Presence
from tests.support.deals import call, recorded
from tests.support.sessions import WAIT, Saved, script
from tests.support.tiny_task import SHAPES, solve
from tests.support.tmux import terminal
from tests.tui.play.seated import SMALL, STAY, seated
from tests.tui.play.test_terminal import begin, play, submit_and_pass

HOSTILE = "[/] [@click=app.quit]x \x1b[2J"
THREE = call(
    "propose_edit", path="shapes.py", old="def three():\n    return None", new="def three():\n    return 3"
)


class Order(Arguments):
    dish: Literal["soup", "pie"] = Field(description="What to eat.")
    portions: int
    tip: float | None = None
    is_hot: bool | None = None
    tables: list[int] = []
    code: str = "unset"
    remark: str = "unset"


class Canteen(Protocol):
    prompt = f"Order lunch\nbefore you work.\n{HOSTILE}"

    @tool
    async def order(self, seat: str, order: Order) -> str:
        """Order lunch."""
        if order.portions > 9:
            raise Refused(f"Too many portions. {HOSTILE}")
        self.record("ordered", f"{seat} ordered.", seat=seat, order=order.model_dump())
        return "It is on its way."

    @tool
    async def nudge(self, seat: str, _: Arguments) -> str:
        """Wake the others without a word."""
        self.record("nudged", seat=seat, wakes=self.partners(seat))
        return "Nudged."

    def board(self, seat):
        offer = Offer(label=HOSTILE, tool="order", args={"dish": "pie"})
        return [Row(text=f"Menu {HOSTILE}", tone="open", detail=HOSTILE, offers=(offer,))]


@pytest.fixture
def canteen(monkeypatch):
    point = SimpleNamespace(name="canteen", value="canteen:Canteen", load=lambda: Canteen)
    monkeypatch.setattr(registry, "metadata", SimpleNamespace(entry_points=lambda group: [point]))
    return ["canteen"]


def use(person, title):
    person.press("ctrl+p")
    person.type(f"{title}\n")


def calls_of(person, name):
    return [event.args for event in person.saved.of(ev.Acted, "A") if event.tool == name]


@pytest.mark.slow
async def test_a_users_own_protocol_gets_a_guide_a_board_and_a_form_of_every_kind_of_field(task, canteen):
    async with seated(task, [STAY], protocol=canteen, begin=False) as person:
        await person.sees("Protocol: canteen", "Order lunch before you work. [/] [@click=app.quit]x ␛[2J")
        await person.begin()
        use(person, "order")
        person.press("p", "enter", "x", "ctrl+s")
        await person.sees("portions must be a whole number.")

        person.press("backspace", "1", "2", "tab", "tab", "n", "tab", "4", "enter", "5", "tab")
        person.paste("if x:\r\tgo()\r")
        person.press("tab", "y", "ctrl+s")
        await person.sees("Too many portions. [/] [@click=app.quit]x")
        person.press("escape")
        use(person, "order")
        await person.sees("12", "go()")
        person.press("shift+tab", "backspace", "ctrl+s")
        await person.sees("It is on its way.")
        typed = {
            "dish": "pie",
            "portions": 1,
            "is_hot": False,
            "tables": [4, 5],
            "code": "if x:\n\tgo()\n\ty",
        }
        assert calls_of(person, "order") == [typed | {"portions": 12}, typed]

        person.press("f10", "1")
        await person.sees("Order lunch.", "Menu [/]")
        assert "What to eat" not in person.text()
        person.press("2", "ctrl+s")
        await person.until(lambda: calls_of(person, "order")[2:] == [{"dish": "pie", "portions": 2}])


@pytest.mark.slow
async def test_news_is_unread_until_shown_rings_the_bell_and_does_not_call_back_for_ever(task, monkeypatch):
    written = []
    monkeypatch.setattr(Presence, "_write", lambda _, codes: written.append(codes))
    partner = [WAIT, THREE, STAY]
    async with seated(task, partner, protocol=["shared-edit"], size=SMALL) as person:
        person.app.post_message(events.AppBlur())
        await person.until(lambda: not person.app.app_focus)
        line = person.hosted.connect("A")
        await line.send(UseTool(tool="propose_edit", args={"path": "new.py", "new": "x = 1\n"}))
        await person.sees("shared-edit: B proposes edit 2", "Chat  1")
        assert written[0] == "\a"
        assert person.me.alerts

        person.app.post_message(events.AppFocus())
        person.press("f2")
        await person.sees("-     return None", "+     return 3")
        await person.until(lambda: not person.me.alerts)
        await line.send(Submit())
        await person.sees("Submitted. Stay here")


@pytest.mark.slow
async def test_a_call_without_words_is_read_too(task, canteen):
    async with seated(task, [call("nudge"), STAY], protocol=canteen) as person:
        await person.until(lambda: person.saved.of(ev.Noted, "A"))
        assert not person.me.alerts


@pytest.mark.slow
async def test_a_shared_edit_joins_unsaved_typing_and_the_marks_follow_the_base(task, monkeypatch):
    monkeypatch.setattr(documents, "AUTOSAVE_SECONDS", 600)
    async with seated(task, [THREE, STAY], protocol=["shared-edit"]) as person:
        await person.open()
        await person.sees("B proposes edit 1")
        person.type("#")
        await person.sees("#def one")
        await person.hosted.connect("A").send(UseTool(tool="accept_edit", args={"id": 1}))
        landed = SHAPES.replace(THREE["old"], THREE["new"])
        await person.until(lambda: person.editor.content.decode() == f"#{landed}")
        assert person.read() == landed

        person.press("f9")
        await person.sees("1 file +1 −1")
        person.editor.buffer.marks.recompute()
        assert "".join(person.editor.buffer.marks.rows) == "~"
        assert person.read() == f"#{landed}"


@pytest.mark.slow
async def test_a_proposal_starts_from_the_selection_and_is_made_after_a_save(task, monkeypatch):
    monkeypatch.setattr(documents, "AUTOSAVE_SECONDS", 600)
    async with seated(task, [STAY], protocol=["shared-edit"]) as person:
        await person.open()
        person.press("down", "end", *["backspace"] * 4, "1", "shift+up")
        use(person, "propose")
        person.press("enter", "#", "ctrl+s")
        await person.sees("Proposed as edit 1")
        old, new = "def one():\n    return None", "def one():\n    return 1\n    #"
        assert calls_of(person, "propose_edit") == [{"path": "shapes.py", "old": old, "new": new}]
        assert [event.tool for event in person.saved.of(ev.Acted, "A")] == ["view", "save", "propose_edit"]
        person.press("f10")
        await person.click(" 1 withdraw")
        await person.until(lambda: recorded(person.saved, "rejected"))


@pytest.mark.slow
async def test_a_lock_makes_the_editor_read_only_and_no_chat_has_no_input(task):
    partner = [call("need_files", files=["b.py"]), WAIT, WAIT, call("accept_plan", id=1), STAY]
    async with seated(task, partner, protocol=["plan-first", "no-chat"], begin=False) as person:
        await person.sees("There is no chat.", "Protocol: plan-first")
        assert "share a chat" not in person.text()
        await person.begin()
        await person.open()
        await person.sees("read-only until the team", "read-only, line 1", "News")
        assert "need_files" not in person.text()
        person.press("x", "enter", "ctrl+z", "f2", "h", "i", "enter")
        await person.sees("Nothing was changed.")
        await person.settles()
        assert person.editor.content.decode() == SHAPES
        assert "Message B" not in person.text()
        assert not calls_of(person, "send_message")

        use(person, "need files")
        person.type("shapes.py")
        person.press("ctrl+s")
        await person.until(lambda: len(person.saved.of(ev.Acted, "B")) == 3)
        use(person, "propose plan")
        person.type("Each its own.")
        person.press("ctrl+s")
        await person.until(lambda: calls_of(person, "propose_plan"))
        await person.loses("read-only, line 1")
        person.press("f4", "x")
        await person.until(lambda: person.read() == f"x{SHAPES}")


@pytest.mark.slow
@pytest.mark.parametrize("size", [(160, 45), (80, 24)])
def test_a_person_passes_with_contracts_and_shared_edit_in_a_real_terminal(task, tmp_path, size):
    saved = Saved(tmp_path / "session")
    partner = script(
        task,
        WAIT,
        call("accept_contract", id=1),
        call("promise", path="shapes.py", signature="two()"),
        THREE,
        *(WAIT, WAIT),
        call("accept_edit", id=2),
        solve(2),
    )
    options = ("--protocol", "contracts,shared-edit", "--pace", "0")
    with terminal(play(task, partner, saved, *options), size) as term:
        begin(term)
        term.press("C-o")
        term.type("shapes\n")
        term.sees("spaces:4")
        term.press("C-p")
        term.type("claim\none\n")
        term.until(lambda: recorded(saved, "proposed") and saved.state.seats["B"].status == "waiting")
        term.press("F10")
        term.sees("+     return 3")
        # The cursor goes to what is new only while the pane is not in use, and the screen may have lagged.
        term.press("F4")
        term.sees("def three")
        term.press("F10")
        term.sees("1 accept", "2 reject")
        term.press("1")
        term.until(lambda: recorded(saved, "landed"))
        term.press("F4")
        term.sees("return 3")

        term.press("Down", "End", *["BSpace"] * 4, "1", "S-Up", "C-p")
        term.type("propose edit\n")
        term.press("Tab")
        term.type("For us both.\n")
        term.until(lambda: saved.state.seats["B"].end)
        term.press("F10")
        term.sees("Contract 1, kept", "Contract 2, kept", "✓ Edit 2")
        submit_and_pass(term, saved)
    used = [event.tool for event in saved.of(ev.Acted, "A") if event.tool not in ("view", "save")]
    assert used == ["claim", "accept_edit", "propose_edit", "submit"]
    assert len(saved.of(ev.BaseMoved)) == 2


@pytest.mark.slow
async def test_a_person_accepts_a_typed_proposal_and_sends_a_typed_message(task):
    proposal = call("send_typed", type="PROPOSE", text="Split?", files=["a.py"], your_files=["b.py"])
    async with seated(task, [proposal, STAY, STAY, STAY], protocol=["typed-chat"]) as person:
        await person.sees("type: PROPOSE")
        person.press("f10")
        await person.sees("B proposes that you take b.py")
        person.press("1")
        await person.sees("type: ACCEPT")
        use(person, "send typed")
        person.press("d", "tab")
        person.type("Yours.")
        person.press("tab")
        person.type("a.py")
        person.press("ctrl+s")
        await person.sees("type: DEFER")
        assert person.saved.of(ev.Sent, "A")[-1].text == "type: DEFER\nYours.\nfiles: a.py"


@pytest.mark.slow
async def test_keys_stay_whole_beside_a_long_lock_and_below_a_long_board(task):
    edits = [call("propose_edit", path=f"{name}.py", new="x = 1\n" * 9) for name in "abc"]
    async with seated(task, [*edits, STAY], protocol=["shared-edit"], size=(160, 45)) as person:
        await person.sees("3 open")
        person.press("f10", "home")
        await person.sees("↓ more  ↑ ↓ pick  enter open ─")
    async with seated(task, [STAY], protocol=["plan-first"], size=SMALL) as person:
        await person.sees("…  F10 team")
