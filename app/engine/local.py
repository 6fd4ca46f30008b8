"""The `Engine` that runs a model in this process."""

from collections.abc import Callable, Generator
from threading import Event

import numpy as np

from app.engine.context import Context
from app.engine.healing import Healer
from app.engine.interface import Placement, Progress, Request, Sampled
from app.engine.native import llama
from app.engine.sampling import Logits, choose, draw, penalise
from app.engine.vocabulary import Vocabulary


class LocalEngine:
    def __init__(
        self,
        model: object,
        context: Context,
        vocabulary: Vocabulary,
        context_size: int,
        placement: Placement,
    ) -> None:
        self._model = model
        self._vocabulary = vocabulary
        self.context = context
        self.context_size = context_size
        self.trained_context: int = llama.llama_model_n_ctx_train(model) or context_size
        self.placement = placement

    def close(self) -> None:
        self.context.close()
        llama.llama_model_free(self._model)

    def generate(
        self, request: Request, report: Callable[[Progress], None], stop: Event
    ) -> Generator[Sampled, None, None]:
        prompt, context = request.prompt, self.context
        if len(prompt) >= self.context_size:
            return
        healer = Healer(self._vocabulary, prompt[max(1, len(prompt) - request.loose) :])
        *before, logits = context.read(prompt, healer.depth + 1, report, stop)
        if before:
            chance = draw(request.seed, len(prompt) - healer.depth)
            healed = healer.choose(before, request.sampling, chance)
            data = self._vocabulary.piece(healed.token)[healed.covered :]
            yield Sampled(healed.token, data, healed.covered)
            if (mended := [*prompt[: -healed.replaced], healed.token]) != prompt:
                [logits] = context.read(mended, 1, report, stop)
        while True:
            token = self._sample(logits, request)
            yield Sampled(
                token, self._vocabulary.piece(token), ends=self._vocabulary.ends_turn(token)
            )
            if len(context.tokens) + 1 >= self.context_size:
                return
            logits = context.step(token, stop)

    def _sample(self, logits: Logits, request: Request) -> int:
        tokens = self.context.tokens
        logits[self._vocabulary.suppressed] = -np.inf
        logits = penalise(logits, tokens, request.sampling)
        return choose(logits, request.sampling, draw(request.seed, len(tokens)))
