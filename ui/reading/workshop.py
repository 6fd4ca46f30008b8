"""Runs slow jobs in a child process, and delivers their results on the GUI thread.

A thread would not do: it would hold Python's lock against every paint event, and could not be
stopped when some input sends a lexer's regular expressions astray.
"""

import atexit
import multiprocessing
from collections.abc import Callable
from functools import cache, partial
from multiprocessing.pool import Pool
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

import shiboken6
from PySide6.QtCore import QObject, Signal

_Result = TypeVar("_Result")

MAX_SECONDS = 3.0
_SECONDS_TO_START = 60


class Workshop(QObject):
    _finished = Signal(object, object)

    def __init__(self) -> None:
        super().__init__()
        self._orders = SimpleQueue[tuple[Callable[[], Any], QObject, Callable[[Any], None]]]()
        self._pool: Pool | None = None
        self._finished.connect(self._deliver)
        Thread(target=self._work, name="workshop", daemon=True).start()

    def order(
        self, job: Callable[[], _Result], owner: QObject, deliver: Callable[[_Result | None], None]
    ) -> None:
        """A job that fails or overruns delivers None. Nothing is delivered once `owner` is gone."""
        self._orders.put((job, owner, deliver))

    def _work(self) -> None:
        while True:
            job, owner, deliver = self._orders.get()
            if shiboken6.isValid(owner):
                self._finished.emit(owner, partial(deliver, self._run(job)))
            del job, owner, deliver

    def _run(self, job: Callable[[], _Result]) -> _Result | None:
        try:
            if self._pool is None:
                # Forking is unsafe beside Qt's and CUDA's threads.
                self._pool = multiprocessing.get_context("spawn").Pool(1)
                atexit.register(self._pool.terminate)
                self._pool.apply_async(int).get(_SECONDS_TO_START)  # No job's fault.
            return self._pool.apply_async(job).get(MAX_SECONDS)
        except multiprocessing.TimeoutError:
            assert self._pool is not None
            self._pool.terminate()
            self._pool = None
        except Exception:  # The libraries raise all sorts for input that they cannot read.
            pass
        return None

    def _deliver(self, owner: QObject, delivery: Callable[[], None]) -> None:
        if shiboken6.isValid(owner):
            delivery()


@cache
def workshop() -> Workshop:
    return Workshop()
