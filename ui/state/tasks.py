"""Runs coroutines for slots, and makes sure that the user hears of any that fails."""

import asyncio
import logging
from collections.abc import Callable, Coroutine

from PySide6.QtCore import QObject, Signal

from app.errors import StoppedError, UserError


class Tasks(QObject):
    failed = Signal(UserError)

    def __init__(self) -> None:
        super().__init__()
        self._running: set[asyncio.Task[None]] = set()  # The loop holds them only weakly.

    @property
    def idle(self) -> bool:
        return not self._running

    def start(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(self._guarded(work))
        self._running.add(task)
        task.add_done_callback(self._running.discard)

    async def finish(self, hurry: Callable[[], None]) -> None:
        while self._running:
            hurry()  # Again and again, since a task can still be on its way to where it can stop.
            await asyncio.wait(self._running, timeout=0.05)

    async def _guarded(self, work: Coroutine[None, None, None]) -> None:
        try:
            await work
        except StoppedError:
            pass
        except UserError as error:
            self.failed.emit(error)
        except Exception as error:
            logging.exception("Unexpected failure")
            self.failed.emit(UserError(f"Midthought hit a fault of its own: {error!r}"))
