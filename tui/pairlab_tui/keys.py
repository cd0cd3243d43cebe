"""Every key binding, under the id by which the config file remaps it."""

from __future__ import annotations

from collections.abc import Mapping

from textual.binding import Binding, BindingType
from textual.keys import format_key

from pairlab.errors import InputError, suggest

PANE_KEYS = range(1, 10)

# These are handled as they arrive, so that keys typed ahead reach the pane that they were meant for.
_MOVE_FOCUS = ("pane(", "next_pane(", "next_view", "zoom")

# So are these, which may open a line to type in, or move the playhead to where that line will act.
_IN_ORDER = (
    ("search", "slash", "search", "search"),
    ("next_match", "n", "match(1)", "next match"),
    ("previous_match", "N", "match(-1)", "previous match"),
    ("perspective", "p", "perspective", "see as each seat"),
    ("bookmark", "b", "bookmark", "bookmark this event"),
    ("annotate", "a", "annotate", "write a note on it"),
    ("bookmarks", "B", "bookmarks", "list bookmarks and notes"),
    ("copy_link", "y", "copy_link", "copy SESSION#EVENT"),
    ("fork", "f", "fork", "fork from here"),
    ("findings", "d", "findings", "list the findings"),
    ("metrics", "M", "metrics", "the metrics"),
    ("next_finding", "right_square_bracket", "finding(1)", "next finding"),
    ("previous_finding", "left_square_bracket", "finding(-1)", "previous finding"),
    ("next_evidence", "greater_than_sign", "evidence(1)", "its next event"),
    ("previous_evidence", "less_than_sign", "evidence(-1)", "its previous event"),
    ("play", "space", "play", "play or pause"),
    ("next_event", "full_stop", "step(1)", "next event"),
    ("previous_event", "comma", "step(-1)", "previous event"),
    ("forward", "right", "skip(5)", "5 seconds on"),
    ("rewind", "left", "skip(-5)", "5 seconds back"),
    ("far_forward", "shift+right", "skip(30)", "30 seconds on"),
    ("far_rewind", "shift+left", "skip(-30)", "30 seconds back"),
    ("beginning", "home", "beginning", "go to the start"),
    ("ending", "end", "ending", "go to the end"),
    ("go_to_moment", "g", "go_to", "go to a time or event"),
    ("faster", "plus,equals_sign", "speed(1)", "faster"),
    ("slower", "minus", "speed(-1)", "slower"),
    ("skip_idle", "i", "skip_idle", "skip idle time"),
    ("next_landmark", "right_curly_bracket", "landmark(1)", "next landmark"),
    ("previous_landmark", "left_curly_bracket", "landmark(-1)", "previous landmark"),
    ("next_message", "c", "landmark(1, 'message')", "next message"),
    ("previous_message", "C", "landmark(-1, 'message')", "previous message"),
    ("next_edit", "e", "landmark(1, 'edit')", "next edit"),
    ("previous_edit", "E", "landmark(-1, 'edit')", "previous edit"),
    ("next_test", "u", "landmark(1, 'test')", "next test run"),
    ("previous_test", "U", "landmark(-1, 'test')", "previous test run"),
    ("next_conflict", "x", "landmark(1, 'conflict')", "next new conflict"),
    ("previous_conflict", "X", "landmark(-1, 'conflict')", "previous new conflict"),
)

_BINDINGS = {
    name: Binding(key, action, description, id=name, priority=action.startswith(_MOVE_FOCUS))
    for name, key, action, description in (
        *((f"pane_{digit}", str(digit), f"pane({digit})", "go to a seat or the chat") for digit in PANE_KEYS),
        ("next_pane", "tab", "next_pane(1)", "next pane"),
        ("previous_pane", "shift+tab", "next_pane(-1)", "previous pane"),
        ("view", "v", "next_view", "next tab of this pane"),
        ("zoom", "z", "zoom", "zoom this pane"),
        ("up", "up,k", "move(-1)", "move up"),
        ("down", "down,j", "move(1)", "move down"),
        ("page_up", "pageup", "page(-1)", "a page up"),
        ("page_down", "pagedown", "page(1)", "a page down"),
        ("top", "home", "top", "go to the start"),
        ("live", "end", "live", "follow live again"),
        ("details", "enter", "details", "open an entry's details"),
        ("back", "escape", "back", "close, or zoom out"),
        ("merge", "m", "merge", "preview the merge"),
        ("boards", "o", "boards", "the protocols' boards"),
        ("verdict", "r", "verdict", "reopen the verdict"),
        ("freeze", "space", "freeze", "freeze the view only"),
        ("pause", "P", "pause", "pause or resume the run"),
        ("stop", "s", "stop", "stop and judge now"),
        ("theme", "t", "app.switch_theme", "light or dark"),
        ("help", "question_mark,f1", "help", "this help"),
        ("leave", "q,ctrl+c", "leave", "quit; asks if running"),
        ("home_new", "1", "show_tab('new')", "set up a new run"),
        ("home_sessions", "2", "show_tab('sessions')", "list the sessions"),
        ("home_tasks", "3", "show_tab('tasks')", "browse the tasks"),
        ("home_bottom", "end", "bottom", "go to the end"),
        ("home_into", "right,l", "on_tab('into')", "go to the pane beside"),
        ("home_out", "left,h", "on_tab('out')", "come back from it"),
        ("home_copy", "y", "on_tab('copy')", "copy the command, path or name"),
        ("home_demo", "d", "on_tab('demo')", "watch the demo"),
        ("home_practice", "p", "on_tab('practice')", "practise beside a bot"),
        ("home_start", "g", "on_tab('start')", "start the run in the form"),
        ("home_tick", "space", "on_tab('tick')", "tick a feature"),
        ("home_spec", "v", "on_tab('spec')", "read a feature's spec"),
        ("home_filter", "slash", "on_tab('filter')", "filter"),
        ("home_outcome", "o", "on_tab('outcome')", "show one outcome, and then the next"),
        ("home_cause", "c", "on_tab('cause')", "show one cause, and then the next"),
        ("home_sort", "s", "on_tab('sort')", "sort by the next column"),
        ("home_reverse", "S", "on_tab('reverse')", "sort the other way"),
        ("home_resume", "r", "on_tab('resume')", "resume an interrupted session"),
        ("next_tab", "v,tab,right", "turn(1)", "next tab of a sheet"),
        ("previous_tab", "shift+tab,left", "turn(-1)", "previous tab of a sheet"),
        ("next_part", "right_square_bracket", "part(1)", "next part of a sheet"),
        ("previous_part", "left_square_bracket", "part(-1)", "previous part of a sheet"),
        ("delete_note", "d,delete", "delete_note", "delete a bookmark or note"),
    )
} | {name: Binding(key, action, words, id=name, priority=True) for name, key, action, words in _IN_ORDER}
_SPELLINGS = {"enter": "enter", "escape": "esc", "pageup": "pgup", "pagedown": "pgdn"}
_SPELLINGS |= {"shift+left": "⇧←", "shift+right": "⇧→", "underscore": "_"}


def bindings(*names: str) -> list[BindingType]:
    return [_BINDINGS[name] for name in names]


def purpose(name: str) -> str:
    return _BINDINGS[name].description


def keys_of(name: str, keymap: Mapping[str, str]) -> list[str]:
    """A binding's keys, once the user's keymap is applied."""
    return [key.strip() for key in (keymap.get(name) or _BINDINGS[name].key).split(",")]


def key_label(name: str, keymap: Mapping[str, str]) -> str:
    return spell(keys_of(name, keymap)[0])


def spell(keys: str) -> str:
    """The first of some keys, as every screen writes it."""
    first = keys.split(",")[0].strip()
    if first in _SPELLINGS:
        return _SPELLINGS[first]
    modifiers, plus, key = first.rpartition("+")
    key = _SPELLINGS.get(key) or format_key(key)
    if key[:1] == "f" and key[1:].isdigit():
        key = key.upper()
    return f"^{key.upper() if len(key) == 1 else key}" if modifiers == "ctrl" else f"{modifiers}{plus}{key}"


def check_keymap(keymap: Mapping[str, str]) -> None:
    # The play screen's widgets import this module.
    from pairlab_tui.screens.play.actions import BINDING_IDS

    known = [*_BINDINGS, *BINDING_IDS]
    for name, keys in keymap.items():
        if name not in known:
            raise InputError(f"the config file's keys has no binding {name!r}; {suggest(name, known)}")
        if not all(key.strip() for key in keys.split(",")):
            raise InputError(f"the config file's keys.{name} names an empty key; give one such as ctrl+o")
