"""The scrolling list of the turns in view."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QApplication, QScrollArea

from app.chat.message import Message
from app.chat.tree import Node
from ui.scrolling import EndFollower
from ui.state.session import Session
from ui.text_box import TextBox
from ui.transcript.commands import Command
from ui.transcript.message_view import MessageView
from ui.transcript.reply_view import ReplyView
from ui.transcript.turn_view import TurnView
from ui.widgets import STRETCH, column, panel

_CARET_MARGIN = 64
"""Enough to keep the caret clear of an edit bar."""


class Transcript(QScrollArea):
    caret_moved = Signal()
    focus_released = Signal()
    """The turn that had the focus is about to go."""

    def __init__(self, session: Session) -> None:
        super().__init__(widgetResizable=True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAccessibleName("Chat")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._session = session
        self.views: list[TurnView] = []
        self._layout = column(STRETCH, spacing=12, margins=(22, 16, 22, 16))
        self._content = panel(self._layout)
        self.setWidget(self._content)
        self._end = EndFollower(self.verticalScrollBar())
        session.chats.path_changed.connect(self._show_path)
        session.chats.node_changed.connect(self._refresh)
        session.chats.started.connect(self._go_to_end)
        session.models.dialect_changed.connect(self._refresh)

    @property
    def focused_view(self) -> TurnView | None:
        focus = QApplication.focusWidget() or self.window().focusWidget()
        return next((view for view in self.views if focus and view.isAncestorOf(focus)), None)

    def view_for(self, command: Command) -> TurnView | None:
        """The turn that a menu command acts on: the one with the caret, or else the last."""
        if not self.views:
            return None
        view = self.focused_view or self.views[-1]
        if command in (Command.PREVIOUS_BRANCH, Command.NEXT_BRANCH):  # The nearest fork above.
            above = reversed(self.views[: self.views.index(view) + 1])
            view = next((fork for fork in above if len(fork.node.siblings) > 1), view)
        return view if command in view.offers() else None

    def _show_path(self) -> None:
        path = self._session.chats.current.path
        kept = sum(view.node is node for view, node in zip(self.views, path, strict=False))
        if self.focused_view in self.views[kept:]:
            self.focus_released.emit()
        for view in self.views[kept:]:
            view.hide()
            self._layout.removeWidget(view)
            view.deleteLater()
        self.views[kept:] = [self._add_view(node) for node in path[kept:]]
        if not kept:
            self._end.follow()
        self._refresh()

    def _add_view(self, node: Node) -> TurnView:
        view = (MessageView if isinstance(node.turn, Message) else ReplyView)(node, self._session)
        self._layout.insertWidget(self._layout.count() - 1, view)
        view.refresh()
        view.show()
        for box in view.findChildren(TextBox):
            box.cursorPositionChanged.connect(self._reveal_caret)
        return view

    def _refresh(self, node: Node | None = None) -> None:
        for view in self.views:
            if node in (None, view.node):
                view.refresh()

    def _go_to_end(self, node: Node) -> None:
        if self.views and self.views[-1].node is node:
            self._end.follow()

    def _reveal_caret(self) -> None:
        box = QApplication.focusWidget()
        if isinstance(box, TextBox) and self._content.isAncestorOf(box):
            self._end.follow(False)  # The text must not move from under the caret.
            caret = box.viewport().mapTo(self._content, box.cursorRect().center())
            self.ensureVisible(0, caret.y(), 0, _CARET_MARGIN)
            self.caret_moved.emit()
