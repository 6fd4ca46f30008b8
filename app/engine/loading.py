"""Brings a model's weights and a context into memory, or says why they do not fit."""

import hashlib
import os
from collections.abc import Callable
from threading import Event

import psutil
import regex

from app.engine import devices
from app.engine.context import Context
from app.engine.interface import Placement, Progress
from app.engine.local import LocalEngine
from app.engine.model_file import ModelFile, explain_failure
from app.engine.native import VERSION, Log, listen, llama
from app.errors import StoppedError, UserError
from app.models.fit import AUTOMATIC_CONTEXT, CPU_BATCH, GPU_BATCH, SMALLEST_AUTOMATIC_CONTEXT
from app.models.names import parts, size_text
from app.settings import Settings

_PROBE_CONTEXT = 256
_OUT_OF_MEMORY = regex.compile(r"(?i)out of memory|(?:failed|unable) to allocate|mmap failed")


def load_engine(
    file: ModelFile,
    settings: Settings,
    report: Callable[[Progress], None],
    stop: Event,
    sequences: int = 1,
) -> LocalEngine:
    model, placement = _load_weights(file, settings.gpu_layers, report, stop)
    try:
        context, size = _create_context(model, placement, settings, sequences)
    except BaseException:
        llama.llama_model_free(model)
        raise
    return LocalEngine(model, Context(model, context), file.vocabulary, size, placement)


def state_key(file: ModelFile, settings: Settings) -> str:
    """Engines with the same key can read each other's saved sequences."""
    files = [(part.resolve(), part.stat()) for part in parts(file.path) if part.exists()]
    weights = [(str(path), status.st_size, status.st_mtime_ns) for path, status in files]
    return hashlib.sha256(ascii((weights, VERSION)).encode()).hexdigest()[:16]


def _load_weights(
    file: ModelFile, gpu_layers: int | None, report: Callable[[Progress], None], stop: Event
) -> tuple[object, Placement]:
    gpus = [device for device in devices.list_devices() if device.is_gpu and gpu_layers != 0]
    size = sum(part.stat().st_size for part in parts(file.path) if part.exists())
    memory = psutil.virtual_memory().total + sum(gpu.total_bytes for gpu in gpus)
    if size > memory:
        raise UserError(
            f"Too little memory: {file.path.name} needs {size_text(size)}, "
            f"and this computer has {size_text(memory)}."
        )

    def on_progress(fraction: float, _: object) -> bool:
        report(Progress("Loading the model", fraction))
        return not stop.is_set()

    parameters = llama.llama_model_default_params()
    parameters.n_gpu_layers = -1 if gpu_layers is None else gpu_layers
    parameters.progress_callback = llama.llama_progress_callback(on_progress)
    with listen() as log:
        model = llama.llama_model_load_from_file(os.fsencode(file.path), parameters)
    if model:
        return model, devices.read_placement(log.text, llama.llama_model_n_layer(model) + 1)
    if stop.is_set():
        raise StoppedError
    if _OUT_OF_MEMORY.search("".join(log.errors)):
        way_out = "Lower GPU layers, or choose" if gpus else "Close other programs, or choose"
        raise UserError(
            f"Too little free {'GPU ' if gpus else ''}memory for {file.path.name} "
            f"({size_text(size)}). {way_out} a smaller model."
        )
    raise explain_failure(file.path, log)


def _create_context(
    model: object, placement: Placement, settings: Settings, sequences: int
) -> tuple[object, int]:
    """An automatic size steps down until it fits. One that the user chose is never changed."""
    wanted, threads = settings.context, settings.threads or devices.thread_count()
    size = wanted or min(llama.llama_model_n_ctx_train(model) or 4096, AUTOMATIC_CONTEXT)
    batch = GPU_BATCH if placement.gpus else CPU_BATCH
    fitting = _tokens_that_fit(model, placement)
    while True:
        if size <= fitting:
            context, log = _try_context(model, size, batch, threads, sequences)
            if context:
                return context, size
            if not _OUT_OF_MEMORY.search("".join(log.errors)):
                raise UserError(f"The engine could not create a context: {log.cause}.")
        if wanted or size <= SMALLEST_AUTOMATIC_CONTEXT:
            raise UserError(
                f"Too little free memory for a context of {size:,} tokens. "
                "Choose a smaller context size or a smaller model."
            )
        size //= 2


def _tokens_that_fit(model: object, placement: Placement) -> float:
    """Linux grants more memory than it has and kills whoever uses it, so ask before trying.

    What a token costs depends on the architecture. A tiny context shows it: the first cache that
    llama.cpp reports is the one that grows.
    """
    if placement.gpu_layers == placement.layers:
        return float("inf")
    context, log = _try_context(model, _PROBE_CONTEXT, batch=1, threads=1)
    if context:
        llama.llama_free(context)
    cache = regex.search(r"llama_kv_cache: size = +([\d.]+) MiB \( *(\d+) cells", log.text)
    if cache is None or not float(cache[1]):
        return float("inf")
    on_cpu = 1 - placement.gpu_layers / placement.layers
    available = psutil.virtual_memory().available
    # Mapped weights count as available, though evicting them would make the model crawl.
    spare = max(available - llama.llama_model_size(model) * on_cpu, available / 4)
    return float(spare / (float(cache[1]) * 2**20 / int(cache[2]) * on_cpu))


def _try_context(
    model: object, size: int, batch: int, threads: int, sequences: int = 1
) -> tuple[object, Log]:
    parameters = llama.llama_context_default_params()
    parameters.n_ctx = size
    parameters.n_batch = parameters.n_ubatch = batch
    parameters.n_threads = parameters.n_threads_batch = threads
    parameters.n_seq_max, parameters.kv_unified = sequences, True
    parameters.swa_full = False
    with listen() as log:
        return llama.llama_init_from_model(model, parameters), log
