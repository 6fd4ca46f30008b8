"""Where a model's layers would go on a machine, and with how long a context."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

from app.engine import trial
from app.errors import UserError
from app.models.footprint import Footprint
from app.models.names import size_text

AUTOMATIC_CONTEXT = 32_768
SMALLEST_AUTOMATIC_CONTEXT = 2_048
GPU_BATCH, CPU_BATCH = 512, 256
ROOM_TO_REASON = 8_192
"""Down to here the context gives way to keep layers on the GPU. Then the layers give way."""
_VIDEO_MARGIN = 512 * 2**20
"""For CUDA's own buffers. On Windows, too much does not fail: it spills, and crawls."""
_DESKTOP_VIDEO, _DESKTOP_SYSTEM = 512 * 2**20, 3 * 2**30


class Verdict(StrEnum):
    GPU = "Fits the GPU"
    EXPERTS_ON_CPU = "Experts on the CPU"
    PARTLY_GPU = "Partly on the GPU"
    CPU = "Fits, on the CPU"
    TOO_LARGE = "Too large"


@dataclass(frozen=True)
class Memory:
    """The bytes that a model may take."""

    system: int
    video: int = 0
    """Over all GPUs."""

    def __str__(self) -> str:
        video = f"{size_text(self.video)} of video memory and " if self.video else ""
        return f"{video}{size_text(self.system)} of system memory"


@dataclass(frozen=True)
class Plan:
    verdict: Verdict
    context: int
    gpu_layers: int
    """As llama.cpp counts them: the output layer first, then the others from the last."""
    cpu_experts: int
    """The first this many layers leave their experts in system memory."""
    needs: Memory

    def __str__(self) -> str:
        text = f"Needs {self.needs} with a context of {self.context:,} tokens."
        if self.verdict is Verdict.PARTLY_GPU:
            text += f" Set GPU layers to {self.gpu_layers}."
        return text


def usable_memory() -> Memory:
    """What a model could have if only the desktop ran, so a loaded model does not change it."""
    import psutil

    system, video = psutil.virtual_memory().total, 0
    with suppress(UserError):  # A broken engine is reported elsewhere. Models can still be listed.
        video = sum(max(size - _DESKTOP_VIDEO, 0) for size in trial.gpu_sizes())
    return Memory(system - min(_DESKTOP_SYSTEM, system // 3), video)


def plan(
    model: Footprint, memory: Memory, context: int | None = None, *, move_experts: bool = False
) -> Plan:
    """The fastest placement that fits. A given context is never changed.

    `move_experts` is for a loader that can keep a layer's experts apart from the rest of it.
    """
    for candidate in _candidates(model, context, move_experts, has_gpu=memory.video > 0):
        if candidate.needs.video <= memory.video and candidate.needs.system <= memory.system:
            return candidate
    return Plan(Verdict.TOO_LARGE, candidate.context, 0, 0, candidate.needs)


def place(model: Footprint, context: int, gpu_layers: int, cpu_experts: int = 0) -> Plan:
    """What one placement needs."""
    if not gpu_layers:
        system = model.weights + model.cache(context, CPU_BATCH) + model.compute(context, CPU_BATCH)
        return Plan(Verdict.CPU, context, 0, 0, Memory(system))
    first = max(len(model.layers) + 1 - gpu_layers, 0)
    video = model.output + model.shared_output + model.compute(context, GPU_BATCH) + _VIDEO_MARGIN
    system = model.embeddings + model.compute(context, GPU_BATCH)
    for index, layer in enumerate(model.layers):
        size = layer.weights + layer.experts + layer.cache(context, GPU_BATCH)
        on_cpu = size if index < first else layer.experts if index < cpu_experts else 0
        video, system = video + size - on_cpu, system + on_cpu
    verdict = Verdict.EXPERTS_ON_CPU if cpu_experts else Verdict.GPU
    needs = Memory(system, video)
    return Plan(Verdict.PARTLY_GPU if first else verdict, context, gpu_layers, cpu_experts, needs)


def _candidates(
    model: Footprint, context: int | None, move_experts: bool, has_gpu: bool
) -> Iterator[Plan]:
    """From the best to the worst."""
    sizes = [context or min(model.trained_context or 4096, AUTOMATIC_CONTEXT)]
    while not context and sizes[-1] > SMALLEST_AUTOMATIC_CONTEXT:
        sizes.append(sizes[-1] // 2)
    roomy = [size for size in sizes if size >= ROOM_TO_REASON] or sizes[:1]
    count = len(model.layers)
    moved = count if move_experts and any(layer.experts for layer in model.layers) else 0
    for group in (roomy, *([size] for size in sizes[len(roomy) :])):
        if has_gpu:
            yield from (place(model, size, count + 1) for size in group)
            yield from (place(model, group[-1], count + 1, n + 1) for n in range(moved))
            yield from (place(model, group[-1], n, moved) for n in range(count, 0, -1))
        yield from (place(model, size, 0) for size in group)
