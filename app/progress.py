"""How far a long piece of work has come."""

from typing import NamedTuple


class Progress(NamedTuple):
    task: str
    fraction: float
