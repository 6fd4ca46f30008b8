"""Saved copies of the part of a context that cannot be trimmed.

A recurrent layer keeps one state for all the tokens so far, and a sliding window forgets. Going
back means restoring that part as it was at an earlier position, and reading on from there.
"""

import ctypes
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.engine.native import llama

MAX_BYTES = 1 << 30
_PARTIAL = llama.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY


@dataclass(frozen=True)
class _Checkpoint:
    position: int
    state: NDArray[np.uint8]

    @property
    def buffer(self) -> tuple[Any, int]:
        return self.state.ctypes.data_as(ctypes.POINTER(ctypes.c_uint8)), len(self.state)


class Checkpoints:
    def __init__(self, context: object) -> None:
        self._context = context
        self._saved: list[_Checkpoint] = []

    @property
    def latest(self) -> int:
        return self._saved[-1].position if self._saved else 0

    def save(self, position: int) -> None:
        if position <= self.latest:
            return
        size = llama.llama_state_seq_get_size_ext(self._context, 0, _PARTIAL)
        checkpoint = _Checkpoint(position, np.empty(size, np.uint8))
        if llama.llama_state_seq_get_data_ext(self._context, *checkpoint.buffer, 0, _PARTIAL):
            self._saved.append(checkpoint)
        while len(self._saved) > 1 and sum(len(saved.state) for saved in self._saved) > MAX_BYTES:
            self._thin()

    def forget_after(self, position: int) -> None:
        self._saved = [saved for saved in self._saved if saved.position <= position]

    def restore_latest(self) -> bool:
        return bool(self._saved) and bool(
            llama.llama_state_seq_set_data_ext(self._context, *self._saved[-1].buffer, 0, _PARTIAL)
        )

    def _thin(self) -> None:
        """Drop the one that leaves the shortest gap."""
        positions = [0, *(saved.position for saved in self._saved)]
        del self._saved[int(np.argmin(np.subtract(positions[2:], positions[:-2])))]
