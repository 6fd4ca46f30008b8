"""Patterns that need Unicode properties, for modules that the window's start waits for."""

from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from regex import Pattern


@lru_cache(maxsize=64)
def compiled(source: str) -> "Pattern[str]":
    import regex

    return regex.compile(source)
