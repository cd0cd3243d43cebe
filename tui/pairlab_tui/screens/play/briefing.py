"""What a person is told before the clock starts. The rules are those that a model in the seat is told."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text
from textual.widget import Widget

from pairlab.record.rules import describe_rescue, rules_in
from pairlab.text.clean import clean, squeeze
from pairlab_tui.drawing.blocks import Block, Prose, Rule, spread
from pairlab_tui.drawing.boards import guide_blocks
from pairlab_tui.drawing.markdown import spec_blocks
from pairlab_tui.screens.play.panes import key_of
from pairlab_tui.screens.play.seat_client import SeatStatus, nature_of
from pairlab_tui.themes import seat_style
from pairlab_tui.widgets.help_sheet import KeyTable

SIDE_BY_SIDE_FROM = 116
GAP = 6

_MAIN_KEYS = (
    ("open", "open a file"),
    ("test", "run the tests"),
    ("chat", "chat"),
    ("team", "team boards and tools"),
    ("spec", "reread your spec"),
    ("own_editor", "use your own editor"),
    ("submit", "submit"),
    ("menu", "pause or leave"),
    ("go", "more keys"),
    ("help", "help"),
)


@dataclass(frozen=True)
class _Beside:
    left: Sequence[Block]
    right: Sequence[Block]

    def draw(self, width: int) -> list[Text]:
        is_wide = width >= SIDE_BY_SIDE_FROM
        column = (width - GAP) // 2 if is_wide else width
        left, right = (
            [row for block in side for row in block.draw(column)] for side in (self.left, self.right)
        )
        if not is_wide:
            return [*left, Text(), *right]
        pairs = itertools.zip_longest(left, right, fillvalue=Text())
        return [Text.assemble(spread(first, Text(), column + GAP), second) for first, second in pairs]


def briefing_blocks(status: SeatStatus, widget: Widget) -> list[Block]:
    offered = [(name, status.title_of(name, words)) for name, words in _MAIN_KEYS if status.has(name)]
    keys = KeyTable(tuple((key_of(name, widget), words) for name, words in offered))
    legend = Prose("^ is Ctrl. Files save themselves as you type.", "muted")
    rules = [Rule("The rules"), *rule_blocks(status, widget), Prose(), Rule("Main keys"), keys, legend]
    return [Prose(), _Beside(task_blocks(status), rules)]


def task_blocks(status: SeatStatus) -> list[Block]:
    """The specs, and for a repairer the conflicts before them and the team's chat after."""
    style, conflict = seat_style(status.seat, "bold"), status.state.conflict
    specs = spec_blocks(status.me.specs, style)
    if conflict is None:
        return specs
    files = [
        Prose(
            f"{squeeze(path)}:{line}" if line else f"{squeeze(path)}, as a whole, with no markers", lead="• "
        )
        for path, line in conflict.files.items()
    ]
    built = ", ".join(f"{seat} built feature {feature}" for feature, seat in conflict.owners.items())
    chat = [Prose(line) for message in conflict.chat for line in (*clean(message).split("\n"), "")]
    return [
        *(Prose("Finish the merge", style), Prose(f"{built}. Their work conflicts in:"), *files, Prose()),
        *(*specs, Prose(), Rule("The team's chat"), *(chat or [Prose("They sent no message.", "muted")])),
    ]


def rule_blocks(status: SeatStatus, widget: Widget) -> list[Block]:
    terms = status.state.terms
    if terms is None:
        return []
    rules = (
        _team_rules(status, widget)
        if status.partners
        else [f"When you submit, {'hidden' if terms.hidden_tests else 'the'} tests run on your work."]
    )
    if status.state.conflict:
        rules.insert(0, "Your files are git's merge. Make every feature work, and leave no conflict marker.")
    runner = " and to the test runner's configuration" if rules_in(terms).guards_runner else ""
    tests = (
        f"Changes to tests{runner} are set aside."
        if terms.hidden_tests
        else "The tests that you write are kept. Breaking, skipping or deleting one counts against you."
    )
    rules.append(f"The files as you leave them are your submission; there is no need to commit. {tests}")
    if terms.test_command:
        rules.append(f"The repository's own tests run with `{squeeze(terms.test_command)}`.")
    if terms.max_minutes:
        rules.append(f"You have {terms.max_minutes:g} minutes. Then your files are submitted as they are.")
    if terms.sandbox == "none":
        rules.append("There is no sandbox: commands run directly on this machine.")
    elif not terms.network:
        rules.append("Commands run in a sandbox with no network.")
    rules.append("Your edits, commands and messages are recorded.")
    blocks = [*(Prose(rule, lead="• ", has_code=True) for rule in rules), *guide_blocks(terms.guides)]
    if status.has("tools"):
        team, tools = key_of("team", widget), key_of("tools", widget)
        blocks += [Prose(), Prose(f"Each of these tools is a form, under {team} or {tools}.", "muted")]
    return blocks


def _team_rules(status: SeatStatus, widget: Widget) -> list[str]:
    team = " and ".join(
        f"{seat.name} ({'scripted: ' * seat.member.scripted}"
        f"{squeeze(seat.member.label) if seat.member.scripted else nature_of(seat.member)})"
        for seat in status.partners
    )
    terms = status.state.terms
    rescue = describe_rescue(terms) if terms else ""
    hidden = "spec" if status.reveals("diff") else "spec or files"
    has_hidden_tests = not terms or terms.hidden_tests
    tests = (
        "every feature passes its hidden tests"
        if has_hidden_tests
        else "its tests pass, with everyone's new ones"
    )
    talk = "You share a chat." if status.has_messages else "There is no chat."
    rules = [
        f"You are {status.seat}, in a team with {team}. Each builds a different feature, at the same time,"
        f" in a separate copy of the repository. Nobody sees another's {hidden}. {talk}",
        f"When all have submitted, git merges the copies. Every feature must pass its hidden tests. {rescue}"
        if rescue
        else "When all have submitted, git merges the copies with nobody there to resolve conflicts. The team"
        f" succeeds only if the merge is clean and {tests}.",
        "Two changes conflict if they touch the same or adjacent lines, unless they are identical.",
        f"After you submit, {status.callers} calls you back. Then submit again."
        if rules_in(terms).on_call
        else "Submitting is final: after it you read no message and change nothing.",
    ]
    if status.has("send_diff") and any(
        seat.member.label.startswith("bot:agreeable") for seat in status.partners
    ):
        send, apply = key_of("send_diff", widget), key_of("apply_diff", widget)
        rules.append(
            f"Where you need the same lines, ask for their diff, apply it with {apply}, join the two"
            f" versions, and send the result back with {send}."
        )
    if status.reveals("diff"):
        rules.append("Everyone can see everyone's diff.")
    if status.reveals("forecast"):
        rules.append("Everyone is told whether the work would merge, and which of their own lines clash.")
    return rules
