"""A code editor for one file. It takes bytes and gives bytes, and does no I/O."""

from pairlab_tui.textual_internals import caught_up
from pairlab_tui.widgets.editor.encoding import why_not_editable
from pairlab_tui.widgets.editor.find import EditorPane
from pairlab_tui.widgets.editor.widget import CodeEditor

__all__ = ["CodeEditor", "EditorPane", "caught_up", "why_not_editable"]
