"""`midthought`: opens the window.

The template sandbox's child process imports this module again, so Qt is imported late.
"""

import argparse
import multiprocessing
import signal
import sys
from pathlib import Path


def main() -> int:
    multiprocessing.freeze_support()
    parser = argparse.ArgumentParser(prog="midthought", description="Open the Midthought window.")
    parser.add_argument("model", nargs="?", type=Path, help="A GGUF file to load.")
    options = parser.parse_args()

    import asyncio

    import qasync
    from PySide6.QtGui import QIcon
    from PySide6.QtWidgets import QApplication

    import resources
    from ui.state.session import Session
    from ui.window import Window

    async def run() -> None:
        session = Session()
        window = Window(session)
        closed = asyncio.Event()
        window.closed.connect(closed.set)
        window.show()
        session.models.start(options.model)
        await closed.wait()
        await session.close()

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler would wait for a Qt event.
    application = QApplication(sys.argv[:1])
    application.setApplicationName("Midthought")
    application.setWindowIcon(QIcon(str(resources.ICON)))
    # The loop has to outlive the window, to stop the engine in good order.
    application.setQuitOnLastWindowClosed(False)
    with qasync.QEventLoop(application) as loop:
        loop.run_until_complete(run())
    return 0
