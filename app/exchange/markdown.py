"""The branch in view as Markdown, for people to read."""

from collections.abc import Iterable, Iterator

import regex
from markdown_it import MarkdownIt

from app.chat.message import Message
from app.chat.notices import Notice, cap_notice, ending_notice
from app.chat.reply import Channel, Reply
from app.chat.tree import Chat, Mark

_BLOCKS = MarkdownIt("commonmark").disable("inline")
_MAY_STAY_OPEN = regex.compile(r"(?m)(?:^|\r) {0,3}(?:```|~~~|<)")
_HTML_OPENER = regex.compile(r"(?i)\s*<(?:(script|pre|style|textarea)|(!--|\?|!\[CDATA\[))?")
_HTML_CLOSERS = {"!--": "-->", "?": "?>", "![CDATA[": "]]>"}
_LINE_BREAK = regex.compile(r"\r\n?|\n")
_MARKUP = regex.compile(r"[\\`*_\[\]<>&#~$]")


def write(chats: Iterable[Chat]) -> Iterator[str]:
    for number, chat in enumerate(chats):
        blocks = [f"# {_plain(chat.title)}", f"{chat.started:%Y-%m-%d %H:%M}"]
        system = [(Message(chat.system, "system"), Mark())] if chat.system else []
        for turn, mark in (*system, *((node.turn, node.mark) for node in chat.path)):
            if isinstance(turn, Message):
                blocks += f"## {turn.role.capitalize()}", _closed(turn.content)
            else:
                blocks += _reply(turn)
            if mark:
                note = f"Note: {mark.note}" * bool(mark.note)
                blocks.append(_marker(Notice("Starred." * mark.starred, note)))
        yield "\n" * bool(number) + "\n\n".join(filter(None, blocks)) + "\n"


def _reply(reply: Reply) -> Iterator[str]:
    yield "## Assistant"
    if reasoning := reply.text(Channel.REASONING).strip("\n"):
        # The end of a quotation closes whatever is open in it.
        lines = ["**Reasoning**", "", *_LINE_BREAK.split(reasoning)]
        yield "\n".join(f"> {line}" if line else ">" for line in lines)
    yield _marker(cap_notice(reply))
    yield _closed(reply.text(Channel.ANSWER))
    yield _marker(ending_notice(reply))


def _marker(notice: Notice | None) -> str:
    return f"*[{_plain(' '.join(notice))}]*" if notice else ""


def _plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _closed(text: str) -> str:
    """A code fence or an HTML block that stays open would swallow all the turns after it."""
    text = text.strip("\n")
    if not _MAY_STAY_OPEN.search(text):
        return text
    last = _BLOCKS.parse(f"{text}\n\n# Next\n")[-1]
    if last.type == "fence":
        return f"{text}\n{last.markup}"
    if last.type == "html_block" and (opener := _HTML_OPENER.match(last.content)):
        return f"{text}\n" + (f"</{opener[1]}>" if opener[1] else _HTML_CLOSERS.get(opener[2], ">"))
    return text
