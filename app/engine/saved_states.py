"""Whole copies of recent sequences, so that going back to a branch or a chat rereads nothing."""

from dataclasses import dataclass
from pathlib import Path

import psutil
from rapidfuzz.distance import Prefix

from app.engine import state_files
from app.engine.context import State
from app.engine.track import Checkpoints, Track, reusable

MAX_BYTES = min(4 << 30, psutil.virtual_memory().total // 8)
_NEAR = 32
"""Tokens that are quicker to read again than to save a whole state for."""
_RESTORE_COST = 1 / 100
"""Of the time that reading the same tokens would take."""
_SHORTEST_ON_DISK = 256


@dataclass(eq=False)
class _Saved:
    tokens: list[int]
    positions: list[int]
    """Those of its checkpoints."""
    folder: Path | None
    contents: tuple[State, Checkpoints] | None = None
    """None while it is only on disk."""
    file: Path | None = None


class SavedStates:
    def __init__(self, key: str, forgets: bool) -> None:
        """`key` stands for all that a state depends on, apart from its tokens."""
        self._key, self._forgets = key, forgets
        self._saved: list[_Saved] = []
        """The one that was used last is last."""
        self._searched: set[Path] = set()

    def prepare(self, track: Track, wanted: list[int], folder: Path | None, hurry: bool) -> None:
        """Bring a track as near to the wanted tokens as a saved state can, and keep what it loses.

        In a hurry it is saved only if it would lose most of what it has.
        """
        self._search(folder)
        lost = len(track.tokens) - Prefix.similarity(track.tokens, wanted)
        best = max(self._saved, key=lambda saved: self._gain(saved, wanted), default=None)
        if best and self._gain(best, wanted) <= track.reusable(wanted) + _NEAR / 4:
            best = None
        if lost > max(_NEAR, len(track.tokens) // 2 if hurry else 0):
            self.save(track)
        if best and (contents := best.contents or self._load(best)):
            track.restore(best.tokens, *contents)
            self._use(best)
        # Until it is rewound it holds another chat's text, which must not go to this one's folder.
        track.rewind(Prefix.similarity(track.tokens, wanted))
        track.folder = folder

    def save(self, track: Track) -> None:
        tokens = track.tokens
        if len(tokens) <= _NEAR or any(_covers(saved.tokens, tokens) for saved in self._saved):
            return
        if track.state_size() > min(MAX_BYTES, psutil.virtual_memory().available // 2):
            return
        for outdated in [saved for saved in self._saved if _covers(tokens, saved.tokens)]:
            if outdated.folder == track.folder:
                self._saved.remove(outdated)
        contents = track.save(), dict(track.checkpoints)
        self._use(_Saved(tokens[:], list(track.checkpoints), track.folder, contents))

    def write(self) -> None:
        """Put the latest on disk, for the next time that this model is loaded."""
        room = state_files.MAX_BYTES
        latest = []
        for saved in reversed(self._saved):
            is_new = saved.file is None and len(saved.tokens) >= _SHORTEST_ON_DISK
            if is_new and saved.folder and saved.contents and len(saved.contents[0]) <= room:
                room -= len(saved.contents[0])
                latest.append((saved.folder, saved.tokens, *saved.contents))
        for folder, tokens, state, checkpoints in reversed(latest):
            state_files.write(folder, self._key, tokens, state, checkpoints)

    def _gain(self, saved: _Saved, wanted: list[int]) -> float:
        positions = saved.positions if self._forgets else None
        return reusable(saved.tokens, positions, wanted) - len(saved.tokens) * _RESTORE_COST

    def _search(self, folder: Path | None) -> None:
        if folder and folder not in self._searched:
            self._searched.add(folder)
            found = state_files.search(folder, self._key)
            self._saved[:0] = (_Saved(t, p, folder, file=file) for file, t, p in found)

    def _load(self, saved: _Saved) -> tuple[State, Checkpoints] | None:
        saved.contents = state_files.read(saved.file) if saved.file else None
        if saved.contents is None and saved in self._saved:
            self._saved.remove(saved)
        return saved.contents

    def _use(self, latest: _Saved) -> None:
        self._saved = [*(saved for saved in self._saved if saved is not latest), latest]
        for oldest in self._saved[:-1]:
            if self._size() <= MAX_BYTES:
                break
            oldest.contents = None
        self._saved = [saved for saved in self._saved if saved.contents or saved.file]

    def _size(self) -> int:
        """Branches share the checkpoints before their fork."""
        contents = (saved.contents for saved in self._saved if saved.contents)
        states = (each for state, points in contents for each in (state, *points.values()))
        return sum({id(state): len(state) for state in states}.values())


def _covers(longer: list[int], shorter: list[int]) -> bool:
    return bool(Prefix.similarity(longer, shorter) >= len(shorter) - _NEAR)
