"""Midthought through the window: from a key press until the first token has been painted."""

import asyncio
import os
import sys
import tempfile
import time
from functools import partial
from statistics import median

import qasync
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from contenders.core import index_of_token
from contenders.work import PROMPT, STRETCH, TYPED
from ui.state.session import Session
from ui.window import Window

_KEY_SECONDS, _PAUSE_SECONDS = 0.06, 0.4


class User:
    def __init__(self, work):
        self.work, self.session = work, Session()
        self.window = Window(self.session)
        self.window.show()
        self.window.activateWindow()

    async def idle(self):
        while not (self.session.tasks.idle and self.session.read_ahead.caught_up):
            await asyncio.sleep(0.05)

    async def type(self, box, text):
        for key in text:
            QTest.keyClicks(box, key)
            await asyncio.sleep(_KEY_SECONDS)
        await asyncio.sleep(_PAUSE_SECONDS)

    def allow(self, count=8, budget=None):
        self.session.preferences.set(max_tokens=count, reasoning_budget=budget)

    async def press(self, keys):
        """Seconds to the first token."""
        session, first = self.session, asyncio.Event()

        def notice(node):
            if session.replies.running_tokens > node.reply.record.prompt_tokens:
                first.set()

        session.replies.grew.connect(notice)
        started = time.perf_counter()
        press = partial(QTest.keySequence, QApplication.focusWidget(), QKeySequence(keys))
        asyncio.get_running_loop().call_soon(press)
        await first.wait()
        self.window.transcript.viewport().repaint()
        seconds = time.perf_counter() - started
        session.replies.grew.disconnect(notice)
        await self.idle()
        return seconds

    async def paste(self, tokens, wait=True):
        self.session.shelf.new_chat()
        self.window.composer.focus_message()
        self.window.composer.message.insertPlainText(self.work.text(tokens))
        if wait:
            await self.idle()
            await asyncio.sleep(_PAUSE_SECONDS)

    async def time_all(self):
        session, work, times = self.session, self.work, {}
        session.preferences.set(threads=work.threads, context=work.context, seed=1)
        self.window.start(work.path)
        await self.idle()
        work.endless(session.models.model)

        self.allow(STRETCH)
        await self.paste(PROMPT)
        await self.press("Return")
        times["step with odds"] = 1 / session.chats.current.last.reply.record.tokens_per_second

        self.allow()
        await self.paste(work.length, wait=False)
        times["paste"] = await self.press("Return")
        self.allow(400, budget=200)
        await self.paste(work.length)
        times["paste, pause"] = await self.press("Return")
        self.allow()
        await self.type(self.window.composer.message, "And then?")
        await self.idle()
        times["next turn"] = await self.press("Return")

        self.allow(work.length)
        await self.paste(PROMPT)
        await self.press("Return")
        self.allow()
        original, edits = session.chats.current.last, []
        for point in work.edit_points:
            session.chats.show_node(original)
            box = self.window.transcript.views[-1].boxes[original.reply.open_channel]
            box.setFocus()
            caret = box.textCursor()
            caret.setPosition(box.position_of(index_of_token(original.reply, point)))
            box.setTextCursor(caret)
            await self.type(box, TYPED)
            edits.append(await self.press("Ctrl+Return"))
        await session.close()
        self.window.hide()
        return times | {"edit, pause": median(edits)}


def time_window(work):
    async def run():
        return await User(work).time_all()

    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    application = QApplication([])
    with tempfile.TemporaryDirectory() as home, qasync.QEventLoop(application) as loop:
        os.environ["MIDTHOUGHT_HOME"] = home
        return loop.run_until_complete(run())
