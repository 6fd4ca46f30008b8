"""Imports Qt and asyncio without two things that the app has no use for, and would wait for."""

import builtins
import sys


def import_toolkit() -> None:
    """Call it before anything else imports either."""
    original = builtins.__import__
    import PySide6.QtWidgets  # noqa: F401

    # For `from __feature__ import`, PySide hooks into every import and reads the module's source.
    builtins.__import__ = original

    if "ssl" not in sys.modules:
        # asyncio does without TLS if `ssl` seems to be missing. Downloads do not use asyncio's.
        sys.modules["ssl"] = None  # type: ignore[assignment]
        import asyncio  # noqa: F401

        del sys.modules["ssl"]
