"""A frozen program starts its child processes by running itself, with multiprocessing's options."""

import sys
from importlib import import_module


def divert() -> None:
    """In a child process, does the child's work and exits. Other starts import nothing."""
    if "--multiprocessing-fork" in sys.argv or "-c" in sys.argv:
        import multiprocessing

        # Python's own freeze_support covers neither Linux nor the resource tracker.
        import_module("pyi_rth_multiprocessing")
        multiprocessing.freeze_support()
