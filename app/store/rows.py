"""Changes to write. Each is a snapshot: one thread takes it, and another can write it."""

import sqlite3
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Protocol

from msgspec import msgpack

from app.chat.message import Message, Unsent
from app.chat.reply import Channel, Growth, Reply
from app.chat.tree import Chat, Node
from app.store import search


class Entry(NamedTuple):
    """A chat as a list shows it."""

    id: str
    title: str
    updated: datetime
    pinned: bool

    @classmethod
    def of(cls, chat: Chat) -> "Entry":
        return cls(chat.id, chat.title, chat.updated, chat.pinned)


@dataclass(frozen=True)
class Header:
    """The rest of a chat, apart from its turns."""

    started: datetime
    name: str
    system: str
    unsent: Unsent


@dataclass(frozen=True)
class Content:
    """A turn. It is either a message or a reply."""

    message: Message | None = None
    reply: Reply | None = None
    draft: Reply | None = None


class Row(Protocol):
    def write(self, database: sqlite3.Connection) -> None: ...


class ChatRow:
    def __init__(self, chat: Chat) -> None:
        self._root, self._entry = chat.root.id, Entry.of(chat)
        self._header = Header(chat.started, chat.name, chat.system, chat.unsent)

    def write(self, database: sqlite3.Connection) -> None:
        chat, title, updated, pinned = self._entry
        database.execute(
            """
            INSERT INTO chats VALUES (?, ?, ?, ?, ?, NULL, ?) ON CONFLICT (root) DO UPDATE SET
            (title, updated, pinned, header) =
            (excluded.title, excluded.updated, excluded.pinned, excluded.header)
            """,
            (self._root, chat, title, updated.isoformat(), pinned, msgpack.encode(self._header)),
        )
        search.index(database, self._root, "", self._header.name)


class NodeRow:
    """A node's place in the tree, and its open edit."""

    def __init__(self, chat: Chat, node: Node) -> None:
        parent, chosen = (other.id if other else None for other in (node.parent, node.chosen))
        self._place, self._edit = (node.id, chat.root.id, parent, chosen), node.edit

    def write(self, database: sqlite3.Connection) -> None:
        database.execute(
            """
            INSERT INTO nodes VALUES (?, ?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET (chosen, edit) = (excluded.chosen, excluded.edit)
            """,
            (*self._place, self._edit and msgpack.encode(self._edit)),
        )


class TurnRow:
    def __init__(self, node: Node) -> None:
        self._node, turn = node.id, node.turn
        self._turn = turn.copy() if isinstance(turn, Reply) else turn
        self._draft = node.draft

    def write(self, database: sqlite3.Connection) -> None:
        if isinstance(turn := self._turn, Reply):
            content = Content(reply=turn, draft=self._draft)
            texts = turn.text(Channel.REASONING), turn.text(Channel.ANSWER)
        else:
            content, texts = Content(message=turn), ("", turn.content)
        data, running = msgpack.encode(content), isinstance(turn, Reply) and turn.ending is None
        # Replacing the turn takes its growth along.
        database.execute(
            "INSERT OR REPLACE INTO turns VALUES (?, ?, ?, ?)",
            (self._node, running, zlib.crc32(data), data),
        )
        search.index(database, self._node, *texts)


class GrowthRow(NamedTuple):
    """What a running reply has gained, so that saving it costs no more as it gets longer."""

    node: int
    steps: list[Growth]

    def write(self, database: sqlite3.Connection) -> None:
        database.execute(
            "INSERT INTO growth VALUES (NULL, ?, ?)", (self.node, msgpack.encode(self.steps))
        )


class DeletionRow(NamedTuple):
    chat: str
    time: float | None
    """None brings the chat back."""

    def write(self, database: sqlite3.Connection) -> None:
        database.execute("UPDATE chats SET deleted = ? WHERE id = ?", (self.time, self.chat))


class FactRow(NamedTuple):
    name: str
    value: object

    def write(self, database: sqlite3.Connection) -> None:
        database.execute(
            "INSERT OR REPLACE INTO facts VALUES (?, ?)", (self.name, msgpack.encode(self.value))
        )


def whole(chat: Chat) -> Iterator[Row]:
    yield ChatRow(chat)
    yield NodeRow(chat, chat.root)
    for node in chat.root.descendants():
        yield NodeRow(chat, node)
        yield TurnRow(node)
