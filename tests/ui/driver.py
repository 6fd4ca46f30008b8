"""Works the real window as a user would: by keys, clicks and menus."""

import asyncio

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QAction, QGuiApplication, QKeySequence
from PySide6.QtWidgets import QAbstractButton, QApplication, QCheckBox

from app.chat.reply import Channel
from ui.state.session import Session
from ui.transcript.reply_view import ReplyView
from ui.window import Window

TIMEOUT = 120_000


class Driver:
    def __init__(self, qtbot):
        self.qtbot = qtbot
        self._start()

    def restart(self):
        self.close()
        self._start()

    def _start(self):
        self.session = Session()
        self.window = Window(self.session)
        self.composer = self.window.composer
        self.window.resize(1280, 840)
        with self.qtbot.waitActive(self.window):
            self.window.show()
            self.window.activateWindow()
        self.session.start()
        self.settle()

    def close(self):
        self.window.hide()
        self.finish(self.session.close())
        self.window.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=TIMEOUT)

    def settle(self):
        self.until(lambda: self.session.tasks.idle)

    def finish(self, work):
        task = asyncio.ensure_future(work)
        self.until(task.done)
        return task.result()

    def stored_chats(self):
        def read(store):
            return [store.load(id) for id in sorted(entry.id for entry in store.entries())]

        return self.finish(self.session.storage.use(read))

    def every_chat(self):
        """As the window has them."""
        chats = []
        for id in sorted(self.session.shelf.entries):
            self.session.shelf.show(id)
            self.settle()
            chats.append(self.session.chats.current)
        return chats

    def open(self, path):
        self.session.models.open(path)
        self.settle()

    def buttons(self, within=None):
        found = (within or self.window).findChildren(QAbstractButton)
        return {b.text(): b for b in found if b.isVisible() and b.isEnabled()}

    def click(self, text, within=None, wait=True):
        QApplication.processEvents()
        button = self.buttons(within)[text]
        if isinstance(button, QCheckBox):
            button.click()
        else:
            self.qtbot.mouseClick(button, Qt.MouseButton.LeftButton)
        if wait:
            self.settle()

    def menu(self, text):
        actions = self.window.findChildren(QAction)
        next(a for a in actions if a.text().replace("&", "") == text and a.isEnabled()).trigger()
        self.settle()

    def press(self, keys, wait=True):
        self.qtbot.keySequence(QApplication.focusWidget(), QKeySequence(keys))
        if wait:
            self.settle()

    def type(self, box, text):
        box.setFocus()
        if text.isascii() and text.isprintable():
            self.qtbot.keyClicks(box, text)
        else:
            QGuiApplication.clipboard().setText(text)
            box.paste()

    def select(self, box, text):
        box.setFocus()
        box.setTextCursor(box.document().find(text))
        assert box.textCursor().selectedText() == text

    def set(self, **values):
        form, focus = self.window.inspector.settings_form, QApplication.focusWidget()
        if not form.isVisible():
            self.click("Settings")
        for name, value in values.items():
            editor = form.system_prompt.box if name == "system" else form.editors[name]
            if isinstance(value, bool):
                editor.click() if editor.isChecked() != value else None
                continue
            editor.setFocus()
            editor.selectAll()
            self.press("Delete", wait=False)
            self.type(editor, str(value))
        focus.setFocus()
        self.settle()

    def send(self, message, wait=True, **prefill):
        self.type(self.composer.message, message)
        if prefill and not self.composer.prefill_button.isChecked():
            self.click("Prefill")
        for field, text in prefill.items():
            self.type(getattr(self.composer, field), text)
        self.press("Return", wait)

    @property
    def reply(self):
        return [view for view in self.window.transcript.views if isinstance(view, ReplyView)][-1]

    @property
    def reasoning(self):
        return self.reply.panes[Channel.REASONING].box

    @property
    def answer(self):
        return self.reply.panes[Channel.ANSWER].box

    @property
    def panes(self):
        return self.reasoning.toPlainText(), self.answer.toPlainText()

    @property
    def problem(self):
        return self.window.problems.text if self.window.problems.isVisible() else ""


def tinted(box):
    return [selection.cursor.selectedText() for selection in box.extraSelections()]
