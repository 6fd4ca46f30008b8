"""Choosing a token from logits, in llama.cpp's order: penalties, top k, top p, min p, heat."""

import hashlib
import struct
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from app.engine.interface import Odds
from app.errors import UserError
from app.settings import Sampling

Logits = NDArray[np.float32]

_BLOCK = 256


def draw(seed: int, position: int) -> float:
    """A number in [0, 1) that depends on nothing else.

    With no generator state to carry, a reply that is cut off and continued draws the same numbers
    as one that ran through.
    """
    digest = hashlib.blake2b(struct.pack("<QQ", seed, position), digest_size=8).digest()
    return (int.from_bytes(digest) >> 11) / 2**53


def penalise(logits: Logits, context: Sequence[int], sampling: Sampling) -> Logits:
    neutral = (sampling.repeat_penalty, sampling.presence_penalty, sampling.frequency_penalty)
    if neutral == (1, 0, 0) or sampling.repeat_last_n == 0:
        return logits
    recent = context if sampling.repeat_last_n < 0 else context[-sampling.repeat_last_n :]
    tokens, counts = np.unique(recent, return_counts=True)
    logits = logits.copy()
    logits[tokens] *= sampling.repeat_penalty ** np.where(logits[tokens] > 0, -1.0, 1.0)
    logits[tokens] -= counts * sampling.frequency_penalty + sampling.presence_penalty
    return logits


def choose(logits: Logits, sampling: Sampling, chance: float) -> int:
    best = int(logits.argmax())
    if not np.isfinite(logits[best]):
        raise UserError("The model's output is not a number. Its file may be damaged.")
    if sampling.temperature == 0:
        return best
    tokens = _top(logits, sampling.top_k)
    scores = logits[tokens].astype(np.float64) - logits[best]
    weights = np.exp(scores)
    # Top p keeps nothing below this floor. Applying it first leaves little to sort.
    total = weights.sum()
    floor = min(1.0, max(sampling.min_p, (1 - sampling.top_p) * total / len(tokens)))
    kept = np.flatnonzero(weights >= floor)
    if sampling.top_p < 1:
        kept = kept[np.argsort(-weights[kept], kind="stable")]
        kept = kept[: np.searchsorted(weights[kept].cumsum(), sampling.top_p * total) + 1]
    with np.errstate(over="ignore"):
        shares = np.exp(scores[kept] / sampling.temperature).cumsum()
    return int(tokens[kept[np.searchsorted(shares, chance * shares[-1], side="right")]])


def log_probabilities(logits: Logits) -> Logits:
    shifted: Logits = logits - logits.max()
    shifted -= np.log(np.exp(shifted).sum())
    return shifted


def odds(logits: Logits, token: int, count: int) -> Odds | None:
    if not count:
        return None
    likeliest = _top(logits, count)
    likeliest = likeliest[np.argsort(-logits[likeliest], kind="stable")]
    shifted = logits - (best := logits[likeliest[0]])
    total = best + np.log(np.exp(shifted, out=shifted).sum())
    pairs = zip(likeliest.tolist(), (logits[likeliest] - total).tolist(), strict=True)
    return Odds(token, float(logits[token] - total), list(pairs))


def _top(logits: Logits, count: int) -> NDArray[np.intp]:
    """The `count` largest, in the order of their ids."""
    if not 0 < count < len(logits):
        return np.arange(len(logits))
    # The k-th largest block maximum is a floor for the k largest logits, and is cheap to find.
    maxima = np.maximum.reduceat(logits, np.arange(0, len(logits), _BLOCK))
    floor = np.partition(maxima, -count)[-count] if count <= len(maxima) else -np.inf
    tokens = np.flatnonzero(logits >= floor)
    return np.sort(tokens[np.argpartition(logits[tokens], -count)[-count:]])
