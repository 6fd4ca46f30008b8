"""A llama.cpp context, and the tokens that it holds."""

from collections.abc import Callable
from threading import Event

import numpy as np
from rapidfuzz.distance import Prefix

from app.engine.checkpoints import Checkpoints
from app.engine.interface import Progress
from app.engine.native import listen, llama
from app.engine.sampling import Logits
from app.errors import StoppedError, UserError

_CHECKPOINT_INTERVAL = 64
_REWRITTEN_TAIL = 8
"""Templates rewrite the last few tokens of a prompt in the next turn, so checkpoint before them."""
_ABORTED = 2


class Context:
    def __init__(self, model: object, context: object) -> None:
        """Takes over the context. The model has to outlive it."""
        self._context = context
        self._memory = llama.llama_get_memory(context)
        self._vocabulary_size = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))
        self._batch_size: int = llama.llama_n_batch(context)
        self._batch = llama.llama_batch_init(self._batch_size, 0, 1)
        for index in range(self._batch_size):
            self._batch.n_seq_id[index], self._batch.seq_id[index][0] = 1, 0
        self._window: int = llama.llama_model_n_swa(model)
        recurrent = llama.llama_model_is_recurrent(model) or llama.llama_model_is_hybrid(model)
        self._checkpoints = Checkpoints(context) if recurrent or self._window else None
        self.tokens: list[int] = []
        self.decoded = 0
        """How many tokens have gone through the model. The less, the better the reuse."""

    def close(self) -> None:
        llama.llama_batch_free(self._batch)
        llama.llama_free(self._context)

    def read(
        self, prompt: list[int], outputs: int, report: Callable[[Progress], None], stop: Event
    ) -> list[Logits]:
        """Come to hold exactly a prompt. Returns the logits after each of its last few tokens."""
        self._rewind(min(Prefix.similarity(self.tokens, prompt), len(prompt) - outputs))
        first = len(self.tokens)
        if self._checkpoints:
            tail = max(first, len(prompt) - max(outputs, _REWRITTEN_TAIL))
        else:
            batches = (len(prompt) - first - outputs) // self._batch_size
            tail = max(first + batches * self._batch_size, len(prompt) - self._batch_size)
        for start in range(first, tail, self._batch_size):
            if len(prompt) - first > self._batch_size:
                report(Progress("Reading the prompt", (start - first) / (len(prompt) - first)))
            self._decode(prompt[start : min(start + self._batch_size, tail)], 0, stop)
            self._save_checkpoint()
        self._save_checkpoint()
        return self._decode(prompt[tail:], outputs, stop)

    def step(self, token: int, stop: Event) -> Logits:
        if (
            self._checkpoints
            and len(self.tokens) - self._checkpoints.latest >= _CHECKPOINT_INTERVAL
        ):
            self._save_checkpoint()
        return self._decode([token], 1, stop)[0]

    def _save_checkpoint(self) -> None:
        if self._checkpoints:
            self._checkpoints.save(len(self.tokens))

    def _rewind(self, position: int, damaged: bool = False) -> None:
        """Keep the tokens before a position, or as many of them as can be kept for certain."""
        if position == len(self.tokens) and not damaged:
            return
        if self._checkpoints is None:
            kept = self._trim(position)
        else:
            self._checkpoints.forget_after(position)
            kept = not damaged and self._trim(position)
            if not kept:
                position = self._checkpoints.latest
                kept = self._checkpoints.restore_latest() and self._trim(position)
            if not kept:
                self._checkpoints.forget_after(0)
        if not kept:
            llama.llama_memory_clear(self._memory, False)
        del self.tokens[position if kept else 0 :]

    def _trim(self, position: int) -> bool:
        if not llama.llama_memory_seq_rm(self._memory, 0, position, -1):
            return False
        if llama.llama_memory_seq_pos_max(self._memory, 0) != position - 1:
            return False
        # Trimming succeeds even if the window has already dropped what the next token looks at.
        oldest = llama.llama_memory_seq_pos_min(self._memory, 0)
        return not self._window or bool(oldest <= max(0, position - self._window + 1))

    def _decode(self, tokens: list[int], outputs: int, stop: Event) -> list[Logits]:
        """The logits are views of llama.cpp's buffer, and last until the next decode."""
        if stop.is_set():
            raise StoppedError
        batch, start, quiet = self._batch, len(self.tokens), len(tokens) - outputs
        batch.n_tokens = len(tokens)
        for index, token in enumerate(tokens):
            batch.token[index], batch.pos[index] = token, start + index
            batch.logits[index] = index >= quiet
        with listen() as log:
            status = self._run(stop if len(tokens) > _REWRITTEN_TAIL else None)
        if status:
            self._rewind(start, damaged=True)
            raise (
                StoppedError
                if status == _ABORTED
                else UserError(f"The engine failed: {log.cause}.")
            )
        self.tokens += tokens
        self.decoded += len(tokens)
        return [
            np.ctypeslib.as_array(
                llama.llama_get_logits_ith(self._context, index), (self._vocabulary_size,)
            )
            for index in range(quiet, len(tokens))
        ]

    def _run(self, stop: Event | None) -> int:
        """The abort callback takes the GIL at every graph node, too dear for a short batch."""
        if stop is None:
            return int(llama.llama_decode(self._context, self._batch))
        abort = llama.ggml_abort_callback(lambda _: stop.is_set())
        llama.llama_set_abort_callback(self._context, abort, None)
        try:
            return int(llama.llama_decode(self._context, self._batch))
        finally:
            llama.llama_set_abort_callback(self._context, llama.ggml_abort_callback(), None)
