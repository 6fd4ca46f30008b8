"""What a user changed in a text, in whole words, so that `red` to `purple` is one change."""

from itertools import accumulate
from typing import NamedTuple

from app.patterns import compiled

# Scripts that are written without spaces have no words to speak of: each character stands alone.
_LETTER = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
_WORD = rf"(?V1s){_LETTER}+|."


class Change(NamedTuple):
    """Replace the characters from `start` to `end` of the old text."""

    start: int
    end: int
    text: str


def find_changes(old: str, new: str) -> list[Change]:
    from rapidfuzz.distance import Levenshtein, Postfix, Prefix  # Too slow for the window's start.

    # Splitting into words is the slow part, and this runs at each key press.
    skipped = old.rfind("\n", 0, Prefix.similarity(old, new)) + 1
    old, new = old[skipped:], new[skipped:]
    old_words, new_words = map(compiled(_WORD).findall, (old, new))
    old_at = list(accumulate(map(len, old_words), initial=0))
    new_at = list(accumulate(map(len, new_words), initial=0))

    stretches: list[list[int]] = []
    for step in Levenshtein.opcodes(old_words, new_words, score_hint=64):
        if step.tag == "equal":
            continue
        # Spaces that happen to line up do not make a rewritten sentence the model's.
        if not stretches or old[stretches[-1][1] : old_at[step.src_start]].strip(" "):
            stretches.append([old_at[step.src_start], 0, new_at[step.dest_start], 0])
        stretches[-1][1::2] = old_at[step.src_end], new_at[step.dest_end]

    changes = []
    for old_start, old_end, new_start, new_end in stretches:
        was, now = old[old_start:old_end], new[new_start:new_end]
        head = Prefix.similarity(was, now)
        tail = Postfix.similarity(was[head:], now[head:])
        if head + tail < min(len(was), len(now)):  # More than a pure insertion or deletion.
            head = tail = 0
        start, end = skipped + old_start + head, skipped + old_end - tail
        changes.append(Change(start, end, now[head : len(now) - tail]))
    return changes
