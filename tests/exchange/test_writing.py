import json
from dataclasses import replace
from datetime import datetime

import pytest
from markdown_it import MarkdownIt

from app.chat.message import Attachment, Message
from app.chat.prefill import Prefill
from app.chat.reply import Ending, Stop
from app.exchange.writing import Format, export
from tests.exchange.chats import chat_of, exported, read, said

CUT_OFF = replace(Prefill("So the").draft(), ending=Ending(Stop.BUDGET, 8))


@pytest.fixture
def chat():
    question = Message("Sum it up.", attachments=(Attachment("a.py", "x = 1\n"),))
    turns = question, Prefill("One line.\n\nShort.", "It sets `x`."), "Why?", CUT_OFF
    chat = chat_of(*turns, name="A *short* file", system="Be brief.", started=datetime(2026, 1, 1))
    shown = chat.path[1]
    chat.path[0].add(Prefill(answer="Out of view.").draft())
    shown.choose()
    return chat


def test_markdown_shows_the_branch_in_view(chat):
    assert exported(Format.MARKDOWN, chat).split("\n\n") == [
        r"# A \*short\* file",
        "2026-01-01 00:00",
        "## System",
        "Be brief.",
        "## User",
        "a.py:\n```\nx = 1\n```",
        "Sum it up.",
        "## Assistant",
        "> **Reasoning**\n>\n> One line.\n>\n> Short.",
        "It sets `x`.",
        "## User",
        "Why?",
        "## Assistant",
        "> **Reasoning**\n>\n> So the",
        "*[Cut off while reasoning. The budget of 8 tokens ran out.]*\n",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "```python\nx = 1",
        "````\n```\nx\n```",
        "~~~\n```",
        "a\r```\rb",
        "```\nclosed\n```",
        "- item\n  ```\n  x",
        "> ```\n> x",
        "    ```",
        "<!-- note",
        "<SCRIPT>\nlet x",
        "<?php",
        "<![CDATA[",
        "<!DOCTYPE",
        "<div>",
    ],
)
def test_nothing_left_open_swallows_the_next_turn(text):
    markdown = exported(Format.MARKDOWN, chat_of(text, Prefill(text, text), "End"))
    page = MarkdownIt().render(markdown)
    assert page.count("<h2>") == 3
    assert page.endswith("<h2>User</h2>\n<p>End</p>\n")


def test_messages_keep_the_marker_out_of_the_text(chat):
    assert json.loads(exported(Format.OPENAI, chat))["messages"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "a.py:\n```\nx = 1\n```\n\nSum it up."},
        {
            "role": "assistant",
            "content": "It sets `x`.",
            "reasoning_content": "One line.\n\nShort.",
        },
        {"role": "user", "content": "Why?"},
        {"role": "assistant", "content": "", "reasoning_content": "So the"}
        | {"stop": "budget", "stopped_in": "reasoning", "limit": 8},
    ]


def test_messages_import_back(chat, tmp_path):
    back, other = read(tmp_path, exported(Format.OPENAI, chat, chat_of("Hi"))).chats
    assert (back.title, back.system, back.started) == (chat.title, chat.system, chat.started)
    assert said(back.path)[1:] == said(chat.path)[1:]
    assert (back.last.reply.ending, said(other.path)) == (CUT_OFF.ending, ["Hi"])


@pytest.mark.parametrize("format", Format)
def test_chats_are_written_one_at_a_time(format):
    waiting = iter([chat_of("First"), chat_of("Second")])
    assert any("First" in text for text in export(waiting, format))
    assert next(waiting).title == "Second"
