"""Writes chats in one of the export formats."""

import re
from collections.abc import Iterable, Iterator
from enum import StrEnum, auto

from app.chat.tree import Chat

_SURROGATE = re.compile("[\ud800-\udfff]")


class Format(StrEnum):
    MARKDOWN = auto()
    JSON = auto()
    OPENAI = auto()

    @property
    def label(self) -> str:
        return _LOOKS[self][0]

    @property
    def suffix(self) -> str:
        return _LOOKS[self][1]


_LOOKS = {
    Format.MARKDOWN: ("Markdown", ".md"),
    Format.JSON: ("Midthought JSON", ".json"),
    Format.OPENAI: ("OpenAI-style messages", ".jsonl"),
}


def export(chats: Iterable[Chat], format: Format) -> Iterator[str]:
    """The text of a file, a chat at a time. Save it as UTF-8, with its line breaks as they are."""
    # Each writer is imported late, so that naming the formats costs a program's start nothing.
    match format:
        case Format.MARKDOWN:
            from app.exchange.markdown import write
        case Format.JSON:
            from app.exchange.lossless import write
        case Format.OPENAI:
            from app.exchange.messages import write
    return (_SURROGATE.sub("\ufffd", text) for text in write(chats))
