"""Builds a chat from its rows."""

import sqlite3
import zlib
from datetime import datetime
from functools import cached_property
from typing import TypeVar

from msgspec import DecodeError, msgpack

from app.chat.message import Message
from app.chat.notices import INTERRUPTED
from app.chat.reply import Growth, Reply
from app.chat.tree import Chat, Node, Turn
from app.store.rows import Content, Header

_Fact = TypeVar("_Fact")
_CONTENT = msgpack.Decoder(Content)


class _StoredNode(Node):
    """Its turn is decoded when it is first looked at, so a long chat opens like a short one."""

    def __init__(self, id: int, content: bytes) -> None:
        self.id, self.children, self._encoded = id, [], content

    @cached_property
    def _content(self) -> Content:
        return _CONTENT.decode(self._encoded)

    @cached_property
    def turn(self) -> Turn:  # type: ignore[override]
        return self._content.reply or self._content.message or Message("")

    @cached_property
    def draft(self) -> Reply | None:  # type: ignore[override]
        return self._content.draft


def read_chat(database: sqlite3.Connection, chat: str) -> Chat | None:
    """A reply that was never finished comes back as far as it got, marked as interrupted."""
    query = "SELECT root, updated, pinned, header FROM chats WHERE id = ?"
    if (row := database.execute(query, (chat,)).fetchone()) is None:
        return None
    root, updated, pinned, header = row
    try:
        return Chat(
            _read_tree(database, root),
            id=chat,
            updated=datetime.fromisoformat(updated),
            pinned=bool(pinned),
            **vars(msgpack.decode(header, type=Header)),
        )
    except (KeyError, TypeError, ValueError) as error:
        raise DecodeError(f"a chat has parts that are missing or garbled ({error})") from error


def read_fact(database: sqlite3.Connection, name: str, default: _Fact) -> _Fact:
    row = database.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
    return msgpack.decode(row[0], type=type(default)) if row else default


def check_turns(database: sqlite3.Connection) -> None:
    """SQLite checks its own structure, but not what the rows hold."""
    for content, checksum in database.execute("SELECT content, checksum FROM turns"):
        _checked(content, checksum)


def _read_tree(database: sqlite3.Connection, root: int) -> Node:
    rows = database.execute(
        """
        SELECT id, parent, chosen, edit, running, checksum, content
        FROM nodes LEFT JOIN turns ON node = id WHERE root = ? ORDER BY id
        """,
        (root,),
    ).fetchall()
    nodes: dict[int, Node] = {root: Node(Message(""), id=root)}
    for id, _, _, _, _, checksum, content in rows:
        if id != root:
            nodes[id] = _StoredNode(id, _checked(content, checksum))
    for id, parent, chosen, edit, running, _, _ in rows:
        node = nodes[id]
        if id != root:
            node.parent = nodes[parent]
            node.parent.children.append(node)
        node.chosen = chosen and nodes[chosen]
        node.edit = edit and msgpack.decode(edit, type=tuple[str, ...])
        if running:
            _catch_up(database, node)
    return nodes[root]


def _catch_up(database: sqlite3.Connection, node: Node) -> None:
    query = "SELECT steps FROM growth WHERE node = ? ORDER BY number"
    for (steps,) in database.execute(query, (node.id,)):
        for step in msgpack.decode(steps, type=list[Growth]):
            node.reply.grow(step)
    node.reply.ending = INTERRUPTED


def _checked(content: bytes, checksum: int) -> bytes:
    if not isinstance(content, bytes) or zlib.crc32(content) != checksum:
        raise DecodeError("a turn does not match its checksum")
    return content
