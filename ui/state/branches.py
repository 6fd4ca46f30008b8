"""The tree of the chat in view: moving about in it, marking turns, and deleting branches."""

from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from app.chat.tree import Mark, Node
from app.store.rows import MarkRow, NodeRow
from ui.state.models import Models
from ui.state.replies import Replies
from ui.state.shelf import Shelf


class Branches(QObject):
    switched = Signal()
    """Another branch is in view, or one has gone."""
    visited = Signal(Node)
    marked = Signal(Node)

    def __init__(self, shelf: Shelf, replies: Replies, models: Models) -> None:
        super().__init__()
        self._shelf, self._replies, self._models = shelf, replies, models

    def switch_to(self, node: Node) -> None:
        chat = self._shelf.current
        if chat.holds(node) and (forks := node.bring_into_view()):
            self._shelf.save(chat, *(NodeRow(chat, fork) for fork in forks))
            self.switched.emit()

    def visit(self, node: Node) -> None:
        """Switch to its branch, and scroll to it."""
        self.switch_to(node)
        self.visited.emit(node)

    def toggle_star(self, node: Node) -> None:
        self._mark(node, replace(node.mark, starred=not node.mark.starred))

    def set_note(self, node: Node, note: str) -> None:
        self._mark(node, replace(node.mark, note=note))

    def can_delete(self, node: Node) -> bool:
        """Not the whole chat, which has a Delete of its own."""
        return self._shelf.current.root.children != [node]

    def delete(self, node: Node) -> None:
        """The turn, and all that follows it."""
        if self._shelf.current.holds(node) and self.can_delete(node):
            if (running := self._replies.running) and node in running.ancestry():
                self._models.stop()
            self._shelf.delete_branch(node)
            self.switched.emit()

    def _mark(self, node: Node, mark: Mark) -> None:
        if self._shelf.current.holds(node):
            node.mark = mark
            self._shelf.save(self._shelf.current, MarkRow(node))
            self.marked.emit(node)
