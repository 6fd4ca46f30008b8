"""Builds chats and entries from their rows."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property
from typing import TypeVar

from msgspec import DecodeError, msgpack

from app.chat.message import Attachment, Message
from app.chat.notices import INTERRUPTED
from app.chat.reply import Growth, Reply
from app.chat.tree import Chat, Mark, Node, Turn
from app.errors import UserError
from app.store.rows import Content, Entry, Header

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


def read_entries(database: sqlite3.Connection, limit: int) -> list[Entry]:
    rows = database.execute(
        "SELECT id, title, updated, pinned FROM chats WHERE deleted IS NULL "
        "ORDER BY pinned DESC, updated DESC LIMIT ?",
        (limit,),
    )
    with _decoding():
        return [Entry(id, title, datetime.fromisoformat(at), bool(p)) for id, title, at, p in rows]


def read_chat(
    database: sqlite3.Connection, chat: str, garbled: list[Node] | None = None
) -> Chat | None:
    """A reply that was never finished comes back as far as it got, marked as interrupted.

    A turn that fails its checksum is an error, unless there is a list to put its node in.
    """
    query = "SELECT root, updated, pinned, header, files FROM chats LEFT JOIN unsent_files "
    if (row := database.execute(f"{query} USING (root) WHERE id = ?", (chat,)).fetchone()) is None:
        return None
    root, updated, pinned, header, files = row
    with _decoding():
        loaded = Chat(
            _read_tree(database, root, garbled),
            id=chat,
            updated=datetime.fromisoformat(updated),
            pinned=bool(pinned),
            **vars(msgpack.decode(header, type=Header)),
        )
        if files:
            loaded.unsent = loaded.unsent.with_files(msgpack.decode(files, type=list[Attachment]))
    return loaded


def read_fact(database: sqlite3.Connection, name: str, default: _Fact) -> _Fact:
    row = database.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
    with _decoding():
        return msgpack.decode(row[0], type=type(default)) if row else default


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, UserError) as error:
        raise DecodeError(f"a row is missing or garbled ({error})") from error


def _read_tree(database: sqlite3.Connection, root: int, garbled: list[Node] | None) -> Node:
    rows = database.execute(
        """
        SELECT id, parent, chosen, edit, running, checksum, content
        FROM nodes LEFT JOIN turns ON node = id WHERE root = ? ORDER BY id
        """,
        (root,),
    ).fetchall()
    nodes: dict[int, Node] = {root: Node(Message(""), id=root)}
    for id, _, _, _, running, checksum, content in rows:
        if id == root:
            continue
        if content and zlib.crc32(content) == checksum:
            nodes[id] = _StoredNode(id, content)
            if running:
                _catch_up(database, nodes[id])
        elif garbled is not None:
            garbled.append(nodes.setdefault(id, Node(Message(""), id=id)))
        else:
            raise ValueError("a turn does not match its checksum")
    for id, parent, chosen, edit, *_ in rows:
        node = nodes[id]
        if id != root:
            node.parent = nodes[parent]
            node.parent.children.append(node)
        node.chosen = chosen and nodes[chosen]
        node.edit = edit and msgpack.decode(edit, type=tuple[str, ...])
    # A chat that is being salvaged is worth more than its marks.
    with suppress(*() if garbled is None else (sqlite3.DatabaseError,)):
        query = "SELECT id, starred, note FROM nodes JOIN marks ON node = id WHERE root = ?"
        for id, starred, note in database.execute(query, (root,)):
            nodes[id].mark = Mark(bool(starred), note)
    return nodes[root]


def _catch_up(database: sqlite3.Connection, node: Node) -> None:
    query = "SELECT steps FROM growth WHERE node = ? ORDER BY number"
    for (steps,) in database.execute(query, (node.id,)):
        for step in msgpack.decode(steps, type=list[Growth]):
            node.reply.grow(step)
    node.reply.ending = INTERRUPTED
