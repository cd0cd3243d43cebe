"""The key registry: every action, under the id by which the config file remaps its keys."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from textual.binding import Binding, BindingType
from textual.dom import DOMNode
from textual.keys import format_key

from pairlab.errors import InputError, suggest
from pairlab.record.settings import Aid

Keymap = Mapping[str, str]
"""The user's keys, by binding id."""

PANE_KEYS = range(1, 10)


class Action(NamedTuple):
    id: str
    keys: str
    runs: str
    """The Textual action that the keys run."""
    title: str
    priority: bool = False
    """Textual finishes a priority binding before it routes the next key, which keeps type-ahead in order."""
    letter: str = ""
    """On the play screen, the key to press after `play_go`, for terminals that swallow the other keys."""

    @property
    def name(self) -> str:
        """What the play screen calls it."""
        return self.id.removeprefix("play_")


def _screen(*rows: tuple[str, str, str, str], priority: bool = False) -> tuple[Action, ...]:
    return tuple(Action(*row, priority=priority) for row in rows)


def _play(name: str, title: str, keys: str, letter: str = "") -> Action:
    return Action(f"play_{name}", keys, f"key({name!r})", title, priority=True, letter=letter)


def _editor(*rows: tuple[str, str, str], priority: bool = False) -> tuple[Action, ...]:
    return tuple(
        Action(f"editor_{name}", keys, f"perform('editor_{name}')", title, priority)
        for name, title, keys in rows
    )


# These move the focus or the playhead, or open a prompt, which must happen before the next key is routed.
_PRIORITY_ACTIONS = _screen(
    *((f"pane_{digit}", str(digit), f"pane({digit})", "go to a seat or the chat") for digit in PANE_KEYS),
    ("next_pane", "tab", "next_pane(1)", "next pane"),
    ("previous_pane", "shift+tab", "next_pane(-1)", "previous pane"),
    ("view", "v", "next_view", "next tab of this pane"),
    ("zoom", "z", "zoom", "zoom this pane"),
    ("search", "slash", "search", "search"),
    ("next_match", "n", "match(1)", "next match"),
    ("previous_match", "N", "match(-1)", "previous match"),
    ("perspective", "p", "perspective", "see as each seat"),
    ("read", "T", "read", "read the transcript"),
    ("browse", "F", "browse", "open any file"),
    ("bookmark", "b", "bookmark", "bookmark this event"),
    ("annotate", "a", "annotate", "write a note on it"),
    ("bookmarks", "B", "bookmarks", "list bookmarks and notes"),
    ("copy_link", "y", "copy_link", "copy SESSION#EVENT"),
    ("fork", "f", "fork", "fork from here"),
    ("say", "i", "say", "say something"),
    ("say_quoting", "I", "say(True)", "say something about what is picked"),
    ("hold", "h", "hold", "choose what is held"),
    ("approve", "A", "approve", "approve what is held"),
    ("deny", "D", "deny", "deny it, with a reason"),
    ("approve_rest", "R", "approve_rest", "approve a seat's later ones"),
    ("view_held", "V", "view_held", "view all of what is held"),
    ("step_seat", "S", "step_seat", "let one seat take one action"),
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
    ("label_choose", "l", "choose_code", "label this session"),
    ("label_next", "s", "next_session(1)", "skip to the next session"),
    ("label_previous", "S", "next_session(-1)", "back to the previous one"),
    priority=True,
)
_OTHER_ACTIONS = _screen(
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
    ("home_pair", "i", "on_tab('pair')", "pair in this repository"),
    ("home_start", "g", "on_tab('start')", "start the run in the form"),
    ("home_tick", "space", "on_tab('tick')", "tick a feature"),
    ("home_spec", "v", "on_tab('spec')", "read a feature's spec"),
    ("home_filter", "slash", "on_tab('filter')", "filter"),
    ("home_search", "f", "on_tab('search')", "search what was said and done"),
    ("home_outcome", "o", "on_tab('outcome')", "show one outcome, and then the next"),
    ("home_why", "w", "on_tab('why')", "show one reason for failing, and then the next"),
    ("home_cause", "c", "on_tab('cause')", "show one cause, and then the next"),
    ("home_sort", "s", "on_tab('sort')", "sort by the next column"),
    ("home_reverse", "S", "on_tab('reverse')", "sort the other way"),
    ("home_resume", "r", "on_tab('resume')", "resume an interrupted session"),
    ("home_compare", "m", "on_tab('compare')", "mark a session, or compare with it"),
    ("next_tab", "v,tab,right", "turn(1)", "next tab of a sheet"),
    ("previous_tab", "shift+tab,left", "turn(-1)", "previous tab of a sheet"),
    ("next_part", "right_square_bracket", "part(1)", "next part of a sheet"),
    ("previous_part", "left_square_bracket", "part(-1)", "previous part of a sheet"),
    ("fold", "space", "fold", "fold or unfold an entry"),
    ("fold_all", "z", "fold_all", "unfold or fold them all"),
    ("delete_note", "d,delete", "delete_note", "delete a bookmark or note"),
)

PLAY_GROUPS = {
    "Panes": (
        _play("chat", "chat", "f2,ctrl+t", "c"),
        _play("spec", "your spec", "f3", "v"),
        _play("team", "team boards", "f10", "@"),
        _play("code", "code editor", "f4", "e"),
        _play("files", "file tree", "f7", "f"),
        _play("shell", "shell", "f8", "s"),
        _play("diff", "your diff", "f9", "d"),
        _play("partner_diff", "teammate's diff", "", "b"),
        _play("clashes", "your clashing lines", "", "m"),
        _play("next_pane", "next pane", "f6", ";"),
        _play("split", "split the editor", "alt+v", "|"),
        _play("other_side", "go to the other side", "alt+x", "-"),
        _play("widen", "widen the chat", "alt+c", "+"),
        _play("zoom", "zoom this pane", "", "z"),
        _play("theme", "light or dark", "", "t"),
    ),
    "Files": (
        _play("open", "open a file", "ctrl+o", "o"),
        _play("definition", "go to definition", "f12", "]"),
        _play("references", "find references", "shift+f12", "*"),
        _play("outline", "outline this file", "alt+o", "#"),
        _play("go_back", "go back", "alt+z", "<"),
        _play("go_forward", "go forward", "alt+y", ">"),
        _play("search", "search the project", "", "/"),
        _play("line", "go to line", "", "l"),
        _play("jump", "go to a quoted line", "", "j"),
        _play("save", "save now", "ctrl+s", "="),
        _play("new", "new file", "", "n"),
        _play("rename", "rename this file", "", "r"),
        _play("delete", "delete this file", "", "k"),
        _play("next_tab", "next tab", "ctrl+pagedown", "."),
        _play("previous_tab", "previous tab", "ctrl+pageup", ","),
        _play("close_tab", "close this tab", "", "w"),
    ),
    "Work": (
        _play("test", "save and run tests", "f5,ctrl+r", "g"),
        _play("test_here", "run this test", "alt+t", "3"),
        _play("test_failed", "run the failed tests", "shift+f5", "4"),
        _play("quote", "quote code in chat", "", "q"),
        _play("send_diff", "send your diff", "alt+s", "1"),
        _play("apply_diff", "apply their diff", "alt+a", "2"),
        _play("tools", "use a team tool", "", "!"),
        _play("copy", "copy a message", "", "y"),
        _play("own_editor", "your own editor", "", "x"),
        _play("terminal", "full shell", "", "h"),
        _play("workspace", "path for an IDE", "", "i"),
        _play("submit", "submit", "", "u"),
        _play("hand_back", "hand the seat back", "ctrl+backslash", "0"),
        _play("watch", "watch; keep the seat", "", "9"),
        _play("pause", "pause or resume", "", "p"),
        _play("menu", "pause, leave or stop", "ctrl+q", "a"),
        _play("palette", "all commands", "ctrl+p", ":"),
        _play("help", "help and rules", "f1", "?"),
    ),
}
PLAY_ACTIONS = {
    action.name: action
    for group in (*PLAY_GROUPS.values(), [_play("go", "more keys", "ctrl+g")])
    for action in group
}

_MOTIONS = (
    ("left", "left", "left"),
    ("right", "right", "right"),
    ("up", "up", "up"),
    ("down", "down", "down"),
    ("word_left", "a word left", "ctrl+left,alt+left"),
    ("word_right", "a word right", "ctrl+right,alt+right"),
    ("line_start", "to the start of the line", "home"),
    ("line_end", "to the end of the line", "end"),
    ("page_up", "a page up", "pageup"),
    ("page_down", "a page down", "pagedown"),
    ("file_start", "to the start of the file", "ctrl+home"),
    ("file_end", "to the end of the file", "ctrl+end"),
)


def _with_shift(keys: str) -> str:
    parts = (key.rpartition("+") for key in keys.split(","))
    return ",".join(f"{modifier}{plus}shift+{key}" for modifier, plus, key in parts)


CURSOR_ACTIONS = _editor(
    *((f"go_{name}", f"go {where}", keys) for name, where, keys in _MOTIONS),
    *((f"extend_{name}", f"select {where}", _with_shift(keys)) for name, where, keys in _MOTIONS),
    ("scroll_up", "scroll up", "ctrl+up"),
    ("scroll_down", "scroll down", "ctrl+down"),
    ("new_line", "new line", "enter,shift+enter,ctrl+j"),
    ("delete_left", "delete to the left", "backspace,shift+backspace"),
    ("delete_right", "delete to the right", "delete"),
)
EDIT_ACTIONS = _editor(
    ("undo", "undo", "ctrl+z,super+z"),
    ("redo", "redo", "ctrl+y,ctrl+shift+z"),
    ("copy", "copy the selection or the line", "ctrl+c,super+c"),
    ("cut", "cut the selection or the line", "ctrl+x,super+x"),
    ("paste", "paste", "ctrl+v"),
    ("select_all", "select all", "ctrl+a"),
    ("select_line", "select the line, or one more", "ctrl+l"),
    ("indent", "indent", "tab"),
    ("outdent", "outdent", "shift+tab"),
    # Most terminals send ctrl+/ as ctrl+underscore.
    ("toggle_comment", "comment or uncomment", "ctrl+slash,ctrl+underscore"),
    ("duplicate_lines", "duplicate the line", "ctrl+d"),
    ("delete_lines", "delete the line", "ctrl+k"),
    ("move_lines_up", "move the line up", "alt+up"),
    ("move_lines_down", "move the line down", "alt+down"),
    ("delete_word_left", "delete the word to the left", "ctrl+w,ctrl+backspace,alt+backspace"),
    ("delete_word_right", "delete the word to the right", "ctrl+delete,alt+delete,alt+d"),
    ("delete_to_line_start", "delete to the start of the line", "ctrl+u"),
    ("bracket", "go to the matching bracket", "ctrl+right_square_bracket"),
    # Most terminals send ctrl+space as ctrl+@.
    ("complete", "complete the name", "ctrl+space,ctrl+@"),
    ("next_error", "go to the next syntax error", "alt+e"),
    ("revert", "revert this change", "alt+u"),
)
OPEN_FIND_ACTIONS = _editor(
    ("find", "find in this file", "ctrl+f"), ("replace", "find and replace", "alt+r"), priority=True
)
FIND_AGAIN_ACTIONS = _editor(
    ("find_next", "next match", "ctrl+n"), ("find_previous", "previous match", "alt+n"), priority=True
)
FIELD_ACTIONS = _editor(
    ("find_accept", "find bar: next match, or replace this one", "enter"),
    ("find_down", "find bar: next match", "down"),
    ("find_up", "find bar: previous match", "up"),
    ("replace_all", "find bar: replace every match", "ctrl+l"),
    ("find_word", "find bar: whole words in exact case, or not", "alt+w"),
    ("find_undo", "find bar: undo in the file", "ctrl+z"),
)
SWITCH_ACTIONS = _editor(
    ("find_switch", "find bar: between find and replace", "tab,shift+tab"),
    ("find_close", "find bar: back to the code", "escape"),
    priority=True,
)

AID_OF_ACTION: dict[str, Aid] = {
    **dict.fromkeys(("definition", "references", "outline", "go_back", "go_forward"), "navigation"),
    **dict.fromkeys(("split", "other_side"), "split"),
    "editor_complete": "completion",
    "editor_next_error": "syntax",
    "editor_revert": "revert",
}

PALETTE_ACTIONS = (*OPEN_FIND_ACTIONS, *FIND_AGAIN_ACTIONS, *EDIT_ACTIONS)
EDITOR_ACTIONS = (*PALETTE_ACTIONS, *FIELD_ACTIONS, *SWITCH_ACTIONS, *CURSOR_ACTIONS)

ACTIONS = {
    action.id: action
    for action in (*_PRIORITY_ACTIONS, *_OTHER_ACTIONS, *PLAY_ACTIONS.values(), *EDITOR_ACTIONS)
}

_SCROLLING = ("up", "down", "page_up", "page_down", "top")

_SPELLINGS = {"enter": "enter", "escape": "esc", "pageup": "pgup", "pagedown": "pgdn"}
_SPELLINGS |= {"shift+left": "⇧←", "shift+right": "⇧→", "underscore": "_"}


def bindings(*actions: str | Action, priority: bool = False) -> list[BindingType]:
    """Bindings for some actions or their ids. `priority` makes them all priority bindings."""
    found = (ACTIONS[action] if isinstance(action, str) else action for action in actions)
    # An action with no key is bound to one that no terminal sends, so that the user can give it one.
    return [
        Binding(
            action.keys or action.id,
            action.runs,
            action.title,
            priority=priority or action.priority,
            id=action.id,
        )
        for action in found
    ]


def giving_way(keymap: Keymap) -> dict[str, str]:
    """A priority binding would take its key from one that the user gave it to, so it goes without."""
    watching = [action.id for action in _OTHER_ACTIONS if not action.id.startswith("home_")]
    playing = [*(action.id for action in (*PLAY_ACTIONS.values(), *EDITOR_ACTIONS)), *_SCROLLING]
    return {
        **_without_keys_of(watching, _PRIORITY_ACTIONS, keymap),
        **_without_keys_of(playing, PLAY_ACTIONS.values(), keymap),
        **keymap,
    }


def _without_keys_of(others: Iterable[str], actions: Iterable[Action], keymap: Keymap) -> dict[str, str]:
    taken = {key for name in others if name in keymap for key in keys_of(name, keymap)}
    return {
        action.id: ",".join(key for key in keys if key not in taken) or action.id
        for action in actions
        if taken.intersection(keys := action.keys.split(","))
    }


def keymap_of(node: DOMNode) -> Keymap:
    return getattr(node.app, "keymap", {})


def keys_of(binding: str, keymap: Keymap) -> list[str]:
    """A binding's keys, once the user's keymap is applied."""
    return [key.strip() for key in (keymap.get(binding) or ACTIONS[binding].keys).split(",")]


def key_label(binding: str, keymap: Keymap) -> str:
    key = keys_of(binding, keymap)[0]
    if key and not (key == binding and ACTIONS[binding].letter):
        return spell(key)
    return f"{key_label('play_go', keymap)} {ACTIONS[binding].letter}"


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


def check_keymap(keymap: Keymap) -> None:
    for name, keys in keymap.items():
        if name not in ACTIONS:
            raise InputError(f"the config file's keys has no binding {name!r}; {suggest(name, ACTIONS)}")
        if not all(key.strip() for key in keys.split(",")):
            raise InputError(f"the config file's keys.{name} names an empty key; give one such as ctrl+o")
