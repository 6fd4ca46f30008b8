"""A model's weights in memory, with a context that can be exchanged for a wider one."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import psutil

from app.engine import devices
from app.engine.allocation import AllocationError, create_context
from app.engine.context import Context
from app.engine.devices import Device
from app.engine.interface import Placement
from app.engine.native import llama
from app.errors import UserError
from app.models.fit import VIDEO_MARGIN, Plan
from app.settings import Settings


@dataclass
class Loaded:
    model: object
    context: Context
    plan: Plan
    settings: Settings
    gpus: Sequence[Device]
    placement: Placement
    build: str

    @property
    def context_size(self) -> int:
        return self.plan.context

    @property
    def trained_context(self) -> int:
        return llama.llama_model_n_ctx_train(self.model) or self.context_size

    def close(self) -> None:
        self.context.close()
        llama.llama_model_free(self.model)

    def room_for(self, sequences: int) -> int:
        """Asked first, since Linux and Windows drivers grant memory that they do not have."""
        cards = (devices.read_memory(gpu.handle)[0] - VIDEO_MARGIN for gpu in self.gpus)
        free = min([psutil.virtual_memory().available // 2, *cards])
        more = max(free, 0) // self.plan.per_sequence if self.plan.per_sequence else sequences
        return max(1, min(sequences, self.context.sequences + more))

    def widen(self, sequences: int) -> None:
        """The old context has to go first. If no other can be had, it stays closed."""
        self.context.close()
        while sequences:
            work = replace(self.plan.work, sequences=sequences)
            with suppress(AllocationError):
                self.context = Context(self.model, create_context(self.model, work, self.settings))
                if sequences == 1 or has_headroom(self.gpus):
                    return
                self.context.close()
            sequences //= 2
        raise UserError("Too little free memory for the model's context. Close other programs.")


def has_headroom(gpus: Sequence[Device]) -> bool:
    """CUDA allocates more once it computes, and a failure then ends the process."""
    return all(devices.read_memory(gpu.handle)[0] >= VIDEO_MARGIN // 2 for gpu in gpus)
