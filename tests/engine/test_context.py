"""Reusing the cache never changes what the model sees."""

import random
from contextlib import closing
from threading import Event

import numpy as np
import pytest

from app.chat.reply import Stop
from app.engine import checkpoints
from app.engine.native import llama
from app.errors import StoppedError, UserError
from tests.support import EXPLAIN, generate, ignore, load, texts

DRIFT = 0.05
"""Batch shapes differ between a warm and a cold read. A wrong cache is off by whole logits."""


@pytest.fixture
def contexts(sample_path):
    warm, cold = load(sample_path, context=2048), load(sample_path, context=2048)
    with closing(warm.engine), closing(cold.engine):
        yield warm.engine.context, cold.engine.context


def read(context, prompt, stop=None, report=ignore):
    return context.read(prompt, 1, report, stop or Event())[0].copy()


def cold_read(context, prompt):
    read(context, [prompt[0] + 1])
    return read(context, prompt)


def noise(rng, length):
    return [rng.randrange(300) for _ in range(length)]


def walk(warm, cold, steps):
    rng = random.Random(1)
    prompt = noise(rng, 700)
    for _ in range(steps):
        logits = read(warm, prompt)
        np.testing.assert_allclose(logits, cold_read(cold, prompt), atol=DRIFT)
        for token in noise(rng, rng.choice([0, 3, 150])):
            warm.step(token, Event())
        back = rng.choice([0, 1, 5, 100, 400])
        prompt = warm.tokens[: max(1, min(1200, len(warm.tokens) - back))]
        prompt += noise(rng, rng.choice([0, 1, 20, 300]))


def test_a_walk_of_edits_matches_a_cold_context(contexts):
    walk(*contexts, steps=20)


def test_few_checkpoints_are_still_right(contexts, monkeypatch):
    monkeypatch.setattr(checkpoints, "MAX_BYTES", 300_000)
    walk(*contexts, steps=8)


@pytest.mark.parametrize("failing", ["llama_memory_seq_rm", "llama_state_seq_set_data_ext"])
def test_a_failed_trim_or_restore_falls_back_to_reading_afresh(contexts, monkeypatch, failing):
    monkeypatch.setattr(llama, failing, lambda *_: 0)
    walk(*contexts, steps=6)


def test_the_walk_notices_a_trim_that_is_trusted_blindly(contexts, monkeypatch):
    warm, _ = contexts

    def trim(position):
        return llama.llama_memory_seq_rm(warm._memory, 0, position, -1) or True

    monkeypatch.setattr(warm, "_trim", trim)
    with pytest.raises((AssertionError, UserError), match=r"Not equal|engine failed"):
        walk(*contexts, steps=20)


def test_an_edit_rereads_only_a_little(contexts):
    warm, _ = contexts
    rng = random.Random(2)
    read(warm, noise(rng, 100))
    for token in noise(rng, 900):
        warm.step(token, Event())
    before = warm.decoded
    read(warm, [*warm.tokens[:500], 7])
    assert warm.decoded - before <= 65


def test_reading_reports_progress_and_can_be_stopped_inside_a_batch(contexts):
    warm, cold = contexts
    prompt, seen = noise(random.Random(3), 1500), []

    class StopsLate(Event):
        looks = 0

        def is_set(self):
            self.looks += len(seen) > 2
            return self.looks > 20

    with pytest.raises(StoppedError):
        read(warm, prompt, StopsLate(), lambda progress: seen.append(progress.fraction))
    assert 0 == seen[0] < seen[1] < seen[-1] < 1
    assert 0 < len(warm.tokens) < len(prompt)
    np.testing.assert_allclose(read(warm, prompt), cold_read(cold, prompt), atol=DRIFT)


def test_an_engine_failure_keeps_the_text_and_continue_recovers(sample, monkeypatch):
    whole = generate(sample, EXPLAIN)
    decode, calls = llama.llama_decode, iter(range(20))
    with monkeypatch.context() as patch:
        patch.setattr(
            llama, "llama_decode", lambda *a: decode(*a) if next(calls, None) is not None else -3
        )
        failed = generate(sample, EXPLAIN)
    assert failed.ending.stop is Stop.ERROR
    assert failed.ending.cause.startswith("The engine failed")
    assert texts(failed)[0].startswith("Step one")
    assert texts(generate(sample, EXPLAIN, failed)) == texts(whole)
