"""A chat is a tree of turns. Edits add siblings, and one path through the tree is in view."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime

from app.chat.reply import Reply


@dataclass(frozen=True)
class Message:
    """A turn that is not the assistant's."""

    text: str
    role: str = "user"


Turn = Message | Reply


@dataclass(frozen=True)
class History:
    """What a reply replies to."""

    turns: tuple[Turn, ...]
    started: datetime = field(default_factory=datetime.now)
    """The time that templates print. It stays put, so that the cache still matches tomorrow."""


@dataclass(eq=False)
class Node:
    turn: Turn
    parent: Node | None = field(default=None, repr=False)
    draft: Reply | None = None
    """What generating this reply started from, and a retry starts from again."""
    children: list[Node] = field(default_factory=list, repr=False)
    chosen: Node | None = field(default=None, repr=False)

    def add(self, turn: Turn, draft: Reply | None = None) -> Node:
        self.chosen = Node(turn, self, draft)
        self.children.append(self.chosen)
        return self.chosen

    @property
    def reply(self) -> Reply:
        assert isinstance(self.turn, Reply)
        return self.turn

    @property
    def siblings(self) -> list[Node]:
        return self.parent.children if self.parent else [self]

    def choose(self) -> None:
        if self.parent:
            self.parent.chosen = self

    def ancestry(self) -> list[Node]:
        """The turns from the first one down to this one."""
        nodes, node = [], self
        while node.parent:
            nodes.append(node)
            node = node.parent
        return nodes[::-1]

    def descent(self) -> list[Node]:
        """The turns in view after this one."""
        nodes, node = [], self
        while node.chosen:
            node = node.chosen
            nodes.append(node)
        return nodes

    def branch_with(self, turn: Turn) -> Node:
        """Add a sibling that has another turn in this place, and the same turns after it."""
        assert self.parent is not None
        last = sibling = self.parent.add(turn, self.draft)
        for node in self.descent():
            last = last.add(_copy(node.turn), node.draft)
        return sibling


@dataclass(eq=False)
class Chat:
    root: Node = field(default_factory=lambda: Node(Message("")))
    """Holds the first turns. It is not a turn itself."""
    started: datetime = field(default_factory=datetime.now)

    @property
    def path(self) -> list[Node]:
        return self.root.descent()

    @property
    def last(self) -> Node:
        return (self.path or [self.root])[-1]

    @property
    def title(self) -> str:
        first = self.root.chosen
        words = first.turn.text[:200].split() if first and isinstance(first.turn, Message) else []
        return " ".join(words) or "New chat"

    def history(self, node: Node, *more: Turn) -> History:
        """A snapshot that another thread can read while a reply here still grows."""
        return History(
            (*(_copy(ancestor.turn) for ancestor in node.ancestry()), *more), self.started
        )


def _copy(turn: Turn) -> Turn:
    return turn.copy() if isinstance(turn, Reply) else turn
