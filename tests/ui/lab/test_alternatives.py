from PySide6.QtCore import Qt

from app.chat.reply import Channel, Stop
from tests.support import EXPLAIN, PICK
from ui.lab.alternatives import AlternativesDialog


def answers(dialog):
    return [card.boxes[Channel.ANSWER].text for card in dialog.cards]


def stored_answers(app):
    [chat] = app.stored_chats()
    return [node.reply.text(Channel.ANSWER) for node in chat.last.siblings]


def test_some_of_eight_are_kept_and_each_is_what_its_seed_gives_alone(app):
    app.send(PICK)
    first = app.panes[1]
    app.set(temperature=1, seed=10)
    app.click("Sample 8")
    dialog = app.dialog(AlternativesDialog)
    sampled = answers(dialog)
    assert (len(sampled), len(set(sampled)) > 1) == (8, True)
    assert app.session.models.model.engine.sequences == 8
    assert stored_answers(app) == [first]

    dialog.cards[1].tick.click()
    dialog.cards[6].tick.click()
    app.click("Keep 2", within=dialog)
    app.activate()
    assert stored_answers(app) == [first, sampled[1], sampled[6]]
    assert (app.reply.position.text(), app.reply.node.reply.record.seed) == ("2 / 3", 11)
    app.menu("Replay")
    assert app.window.strips.news.text.startswith("Replayed.")


def test_they_start_at_the_caret_with_what_was_typed(app):
    app.send(PICK)
    app.select(app.reasoning, "red.")
    app.type(app.reasoning, "pur")
    app.click("Sample 8")
    dialog = app.dialog(AlternativesDialog)
    app.click("Sample more", within=dialog)
    assert answers(dialog) == ["My pick is purple 🟣."] * 16
    app.click("Keep all", within=dialog)
    app.activate()
    assert app.reply.position.text() == "2 / 17"
    assert not app.session.chats.reply_edits


def test_discarding_leaves_the_chat_and_an_open_edit_as_they_were(app):
    app.send(PICK)
    app.type(app.answer, " Also")
    typed = app.panes
    app.click("Sample 8")
    app.click("Discard", within=app.dialog(AlternativesDialog))
    app.activate()
    assert (app.panes, app.reply.editing, len(stored_answers(app))) == (typed, True, 1)


def test_they_stream_together_and_escape_stops_them_without_closing(streaming):
    app = streaming
    app.press("Esc")
    app.click("Sample 8", wait=False)
    dialog = app.dialog(AlternativesDialog)
    app.until(lambda: [r for r in dialog.state.replies if len(r.tokens) > 3][7:])
    assert not any(reply.ending for reply in dialog.state.replies)
    app.qtbot.keyClick(dialog, Qt.Key.Key_Escape)
    app.settle()
    assert {reply.ending.stop for reply in dialog.state.replies} == {Stop.USER}
    assert dialog.cards[0].notice.text().startswith("Stopped while reasoning")
    app.click("Keep all", within=dialog)
    assert len(stored_answers(app)) == 9


def test_cut_off_ones_are_marked_and_a_bad_setting_is_named(app):
    app.set(max_tokens=5)
    app.send(EXPLAIN)
    app.click("Sample 8")
    dialog = app.dialog(AlternativesDialog)
    assert all(card.notice.text().startswith("✂") for card in dialog.cards)
    app.session.preferences.set(top_p=7)
    app.click("Sample more", within=dialog)
    assert ("Top p" in dialog.problem.text(), len(dialog.cards)) == (True, 8)
    dialog.close()
