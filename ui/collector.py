"""Runs Python's cycle collector on the GUI thread, and only there.

Left alone it runs on whichever thread allocates, and a Qt object that is destroyed on another
thread than its own can take the process down.
"""

import gc
from itertools import takewhile
from operator import gt

from PySide6.QtCore import QObject, QTimer

_MILLISECONDS = 1_000


def collect_on_this_thread(owner: QObject) -> None:
    gc.disable()
    timer = QTimer(owner, interval=_MILLISECONDS)
    timer.timeout.connect(_collect)
    timer.start()


def _collect() -> None:
    if due := list(takewhile(bool, map(gt, gc.get_count(), gc.get_threshold()))):
        gc.collect(len(due) - 1)
