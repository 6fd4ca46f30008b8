"""The branch in view as OpenAI-style messages: one request body on a line for each chat."""

import json
from collections.abc import Iterable, Iterator

from app.chat.message import Message
from app.chat.reply import Channel
from app.chat.tree import Chat, Turn


def write(chats: Iterable[Chat]) -> Iterator[str]:
    for chat in chats:
        system = [Message(chat.system, "system")] if chat.system else []
        body = {
            "messages": [_message(turn) for turn in (*system, *(n.turn for n in chat.path))],
            "metadata": {
                "midthought_id": chat.id,
                "title": chat.title,
                "started": chat.started.isoformat(),
                "updated": chat.updated.isoformat(),
            },
        }
        yield json.dumps(body, ensure_ascii=False) + "\n"


def _message(turn: Turn) -> dict[str, object]:
    if isinstance(turn, Message):
        return {"role": turn.role, "content": turn.content}
    ending = turn.ending
    where_set = {
        "reasoning_content": turn.text(Channel.REASONING),
        "stop": ending and ending.stop,
        "stopped_in": ending and turn.open_channel,
        "limit": ending and ending.limit,
        "error": ending and ending.cause,
        "tool_call": turn.tool_call,
        "reasoning_capped": turn.reasoning_cap is not None,
    }
    message = {"role": "assistant", "content": turn.text(Channel.ANSWER)}
    return message | {name: value for name, value in where_set.items() if value}
