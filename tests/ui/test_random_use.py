"""Seeded random use of the window, without waiting for the engine between steps."""

import random

import pytest
from PySide6.QtWidgets import QApplication

import resources
from app.chat.reply import Reply
from app.store.profile import Colouring
from tests.store.chats import contents
from ui.state.edit import displayed
from ui.transcript.commands import Command
from ui.transcript.reply_view import ReplyView

WORDS = ["purple", " ", "\n", "注", "🤔", "</think>", "<|end|>", "I have n", ""]
SKIPPED = (Command.FOLD, Command.SAMPLE, Command.DETAILS, Command.COMPARE)


def actions(app, rng):
    session, views = app.session, app.window.transcript.views

    def type_somewhere(box):
        cursor = box.textCursor()
        cursor.setPosition(0)
        cursor.movePosition(cursor.MoveOperation.NextCharacter, n=rng.randrange(40))
        cursor.movePosition(cursor.MoveOperation.NextWord, cursor.MoveMode(rng.randrange(2)))
        box.setFocus()
        box.setTextCursor(cursor)
        box.insertPlainText(rng.choice(WORDS))

    yield lambda: app.composer.send_text(rng.choice(resources.SAMPLE_PROMPTS))
    yield lambda: type_somewhere(rng.choice([app.composer.reasoning, app.composer.answer]))
    yield rng.choice([app.composer.prefill_button, app.composer.think_first]).click
    yield session.models.stop
    yield session.chats.new_chat
    yield lambda: app.window.transcript.scroll_pages(rng.choice([-1, 1]))
    yield lambda: session.finder.find(rng.choice(WORDS))
    yield lambda: session.tokens.colour_by(rng.choice(list(Colouring)))
    yield lambda: app.window.toggle_page(rng.choice(["Tokens", "Prompt"]))
    yield lambda: session.tokens.step(rng.choice([-1, 1]))
    if (score := session.tokens.chosen) and score.likeliest:
        yield lambda: session.tokens.pick(rng.choice(score.likeliest).id)
    if stored := list(session.shelf.entries):
        yield lambda: session.shelf.show(rng.choice(stored))
        yield lambda: rng.choice([session.shelf.delete, session.shelf.toggle_pin])(stored[-1])
    if session.shelf.can_undelete:
        yield session.shelf.undelete
    if rng.random() < 0.2:
        yield session.models.unload
    yield lambda: session.models.open(
        rng.choice([resources.SAMPLE_THINK, resources.SAMPLE_HARMONY])
    )
    yield lambda: session.preferences.set(
        max_tokens=rng.choice([1, 9, 80]),
        reasoning_budget=rng.choice([None, None, 4]),
        context=rng.choice([None, None, None, 160]),
    )
    for view in views[-3:]:
        yield from (lambda c=c, v=view: v.run(c) for c in view.offers() if c not in SKIPPED)
        if isinstance(view, ReplyView):
            yield from (lambda p=p: type_somewhere(p.box) for p in view.panes.values())


@pytest.mark.parametrize("seed", range(2))
def test_nothing_breaks_and_the_panes_show_the_reply(empty, seed):
    app, rng = empty, random.Random(seed)
    app.open(resources.SAMPLE_THINK)
    app.set(seed=seed, max_tokens=80)
    app.menu("Prompt")
    app.menu("Read ahead while I type")
    for _ in range(400):
        rng.choice(list(actions(app, rng)))()
        app.qtbot.wait(rng.choice([0] * 20 + [1] * 10 + [10] * 9 + [100]))
        QApplication.processEvents()
        for view in app.window.transcript.views:
            if isinstance(view, ReplyView):
                reply = app.session.chats.as_shown(view.node)
                for channel, pane in view.panes.items():
                    assert pane.box.text == displayed(reply.text(channel))
    app.settle()
    chats = app.every_chat()
    assert all(n.reply.ending for c in chats for n in c.path if isinstance(n.turn, Reply))
    assert any(chat.path for chat in chats)
    assert list(map(contents, app.stored_chats())) == list(map(contents, chats))
