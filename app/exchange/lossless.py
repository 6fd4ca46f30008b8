"""Midthought's own JSON, out and back in."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import regex
from msgspec import Raw

from app.chat.message import Message
from app.chat.reply import Reply, to_bytes, to_text
from app.chat.scores import Score, pack
from app.chat.tree import Chat, Mark, Node
from app.exchange.outline import Skipped
from app.exchange.records import located, parse
from app.exchange.schema import (
    VERSION,
    Document,
    SavedCandidate,
    SavedChat,
    SavedReply,
    SavedScore,
    SavedSpan,
    SavedTurn,
    Text,
    Version,
)

_STRAY_BYTE_OR_TEXT = regex.compile("([\udc80-\udcff])|([^\udc80-\udcff]+)")
_LONGEST = 2**16 - 1
_VOCABULARY_SIZE = regex.compile(r"([0-9]{1,9})-")


def write(chats: Iterable[Chat]) -> Iterator[str]:
    """One JSON document with a turn on each line, which suits `grep` and `diff`."""
    yield f'{{"midthought":{VERSION},"chats":['
    for number, chat in enumerate(chats):
        head = _json(SavedChat(**_details(chat), turns=[])).removesuffix("]}")
        turns = ",".join(f"\n  {_json(turn)}" for turn in _saved_turns(chat))
        yield f"{',' if number else ''}\n{head}{turns}\n]}}"
    yield "\n]}\n"


def read(records: list[Raw], _: Skipped) -> Iterator[Chat]:
    for record in records:
        version = msgspec.json.decode(record, type=Version).midthought
        if version > VERSION:
            raise ValueError(f"it has format {version}, which needs a newer Midthought")
        document = msgspec.json.decode(record, type=Document)
        for number, saved in enumerate(parse(document.chats, SavedChat, "chat"), start=1):
            with located(f"chat {number}"):
                chat = _chat(saved)
            yield chat


def _json(value: object) -> str:
    return json.dumps(msgspec.to_builtins(value), ensure_ascii=False, separators=(",", ":"))


def _details(chat: Chat | SavedChat) -> dict[str, Any]:
    return {name: getattr(chat, name) for name in SavedChat.__struct_fields__ if name != "turns"}


def _state(reply: Reply | SavedReply) -> dict[str, Any]:
    alike = (name for name in SavedReply.__struct_fields__ if name not in ("spans", "scores"))
    return {name: getattr(reply, name) for name in alike}


def _saved_turns(chat: Chat) -> Iterator[SavedTurn]:
    numbers: dict[Node | None, int] = {}
    for number, node in enumerate(chat.root.descendants()):
        numbers[node] = number
        yield SavedTurn(
            parent=numbers.get(node.parent),
            chosen=node.parent is not None and node.parent.chosen is node,
            message=node.turn if isinstance(node.turn, Message) else None,
            reply=_saved_reply(node.turn) if isinstance(node.turn, Reply) else None,
            draft=_saved_reply(node.draft) if node.draft else None,
            edit=node.edit,
            starred=node.mark.starred,
            note=node.mark.note,
        )


def _chat(saved: SavedChat) -> Chat:
    chat = Chat(**_details(saved))
    nodes: list[Node] = []
    for number, turn in enumerate(saved.turns):
        if turn.parent is not None and turn.parent >= number:
            raise ValueError(f"the parent of turn {number} does not come before it")
        parent = chat.root if turn.parent is None else nodes[turn.parent]
        content = _reply(turn.reply, number) if turn.reply else turn.message
        assert content is not None
        nodes.append(parent.add(content, _reply(turn.draft, number) if turn.draft else None))
        nodes[-1].edit, nodes[-1].mark = turn.edit, Mark(turn.starred, turn.note)
    for node, turn in zip(nodes, saved.turns, strict=True):
        if turn.chosen:
            node.choose()
    return chat


def _saved_reply(reply: Reply) -> SavedReply:
    spans = [
        SavedSpan(s.author, s.channel, _text(reply.data[s.start : s.end])) for s in reply.spans
    ]
    return SavedReply(**_state(reply), spans=spans, scores=list(map(_saved_score, reply.scores)))


def _saved_score(score: Score) -> SavedScore:
    likeliest = [SavedCandidate(id, _text(piece), value) for id, piece, value in score.likeliest]
    return SavedScore(score.id, score.start, score.end, score.logprob, likeliest)


def _score(saved: SavedScore) -> Score:
    likeliest = [(each.id, _bytes(each.text)[:_LONGEST], each.logprob) for each in saved.likeliest]
    return Score(saved.id, saved.start, saved.end, saved.logprob, pack(likeliest))


def _reply(saved: SavedReply, number: int) -> Reply:
    reply = Reply(**_state(saved), scores=list(map(_score, saved.scores)))
    for span in saved.spans:
        reply.append(_bytes(span.text), span.author, span.channel)
    # Tokens go to a model only if it has this very fingerprint, which starts with its vocabulary's
    # size. An id beyond that would abort llama.cpp.
    match = _VOCABULARY_SIZE.match(reply.vocabulary)
    ids = [reply.picked_token or 0, *(token.id for token in reply.tokens)]
    ids += (score.id for score in reply.scores)
    ids += (candidate.id for score in saved.scores for candidate in score.likeliest)
    if not 0 <= min(ids) <= max(ids) < (int(match[1]) if match else 2**31):
        raise ValueError(f"turn {number} has a token that is not in its vocabulary")
    for tokens in (reply.tokens, reply.scores):
        offsets = [0, *(offset for token in tokens for offset in token[1:3]), len(reply.data)]
        if offsets != sorted(offsets):
            raise ValueError(f"turn {number} has tokens out of order or outside its text")
    return reply


def _text(data: bytes | bytearray) -> Text:
    try:
        return data.decode()
    except UnicodeError:
        pieces = _STRAY_BYTE_OR_TEXT.findall(to_text(data))
        return [text or to_bytes(stray)[0] for stray, text in pieces]


def _bytes(text: Text) -> bytes:
    if isinstance(text, str):
        return text.encode()
    return b"".join(piece.encode() if isinstance(piece, str) else bytes([piece]) for piece in text)
