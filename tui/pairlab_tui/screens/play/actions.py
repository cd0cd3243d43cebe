"""Everything that a person can do on the play screen, with its title and its keys."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widget import Widget

from pairlab_tui.drawing.blocks import clickable
from pairlab_tui.keys import spell
from pairlab_tui.widgets import editor


class Action(NamedTuple):
    name: str
    title: str
    keys: str = ""
    letter: str = ""
    """What follows the key of `go`, for terminals that keep the other keys to themselves."""

    @property
    def id(self) -> str:
        return f"play_{self.name}"


GROUPS = {
    "Panes": (
        Action("chat", "chat", "f2,ctrl+t", "c"),
        Action("spec", "your spec", "f3", "v"),
        Action("team", "team boards", "f10", "@"),
        Action("code", "code editor", "f4", "e"),
        Action("files", "file tree", "f7", "f"),
        Action("shell", "shell", "f8", "s"),
        Action("diff", "your diff", "f9", "d"),
        Action("partner_diff", "teammate's diff", "", "b"),
        Action("clashes", "your clashing lines", "", "m"),
        Action("next_pane", "next pane", "f6", ";"),
        Action("zoom", "zoom this pane", "", "z"),
        Action("theme", "light or dark", "", "t"),
    ),
    "Files": (
        Action("open", "open a file", "ctrl+o", "o"),
        Action("search", "search the project", "", "/"),
        Action("line", "go to line", "", "l"),
        Action("jump", "go to a quoted line", "", "j"),
        Action("save", "save now", "ctrl+s", "="),
        Action("new", "new file", "", "n"),
        Action("rename", "rename this file", "", "r"),
        Action("delete", "delete this file", "", "k"),
        Action("next_tab", "next tab", "ctrl+pagedown", "."),
        Action("previous_tab", "previous tab", "ctrl+pageup", ","),
        Action("close_tab", "close this tab", "", "w"),
    ),
    "Work": (
        Action("test", "save and run tests", "f5,ctrl+r", "g"),
        Action("quote", "quote code in chat", "", "q"),
        Action("tools", "use a team tool", "", "!"),
        Action("copy", "copy a message", "", "y"),
        Action("own_editor", "your own editor", "", "x"),
        Action("terminal", "full shell", "", "h"),
        Action("workspace", "path for an IDE", "", "i"),
        Action("submit", "submit", "", "u"),
        Action("pause", "pause or resume", "", "p"),
        Action("menu", "pause, leave or stop", "ctrl+q", "a"),
        Action("palette", "all commands", "ctrl+p", ":"),
        Action("help", "help and rules", "f1", "?"),
    ),
}
ACTIONS = {action.name: action for group in GROUPS.values() for action in group} | {
    "go": Action("go", "more keys", "ctrl+g")
}
BINDING_IDS = (*(action.id for action in ACTIONS.values()), *(action.name for action in editor.ACTIONS))

_EDITOR_KEYS = {action.name: action.keys for action in editor.ACTIONS}


def bindings() -> list[BindingType]:
    """An action with no key is bound to one that no terminal sends, so that the user can give it one."""
    return [
        Binding(action.keys or action.id, f"key({action.name!r})", priority=True, id=action.id)
        for action in ACTIONS.values()
    ]


def key_of(name: str, widget: Widget) -> str:
    """The first key of an action, the screen's or the editor's, once the user's keymap is applied."""
    keymap: Mapping[str, str] = getattr(widget.app, "keymap", {})
    action = ACTIONS.get(name)
    keys = keymap.get(action.id, action.keys) if action else keymap.get(name, _EDITOR_KEYS[name])
    if action and not keys:
        return f"{key_of('go', widget)} {action.letter}"
    return spell(keys)


def button(text: Text, name: str) -> Text:
    return clickable(text, f"screen.click({name!r})")


def hint(name: str, words: str, widget: Widget) -> Text:
    """A key and what it does, which a click does too."""
    return button(Text.assemble((key_of(name, widget), "strong"), (f" {words}", "muted")), name)
