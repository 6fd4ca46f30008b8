"""The devices that the engine can see, and why a GPU is not among them."""

import os
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_void_p
from dataclasses import dataclass

import psutil
import regex

from app.engine import advice, nvidia
from app.engine.interface import Placement
from app.engine.native import CUDA_OBSTACLE, START_LOG, ggml
from app.errors import UserError
from app.settings import Settings

_GPU_TYPES = (1, 2)  # ggml_backend_dev_type: with memory of its own, and integrated


@dataclass(frozen=True)
class Device:
    name: str
    is_gpu: bool
    free_bytes: int
    total_bytes: int
    handle: int = 0
    """Its `ggml_backend_dev_t`."""


def list_devices() -> list[Device]:
    devices = []
    for index in range(ggml("ggml_backend_dev_count", c_size_t)()):
        device = ggml("ggml_backend_dev_get", c_void_p, c_size_t)(index)
        name = ggml("ggml_backend_dev_description", c_char_p, c_void_p)(device)
        is_gpu = ggml("ggml_backend_dev_type", c_int, c_void_p)(device) in _GPU_TYPES
        free, total = read_memory(device)
        available = free if is_gpu else psutil.virtual_memory().available
        devices.append(
            Device(name.decode(errors="replace").strip(), is_gpu, available, total, device)
        )
    return devices


def read_memory(handle: int) -> tuple[int, int]:
    """What a device has free at this moment, and in all."""
    free, total, size = c_size_t(), c_size_t(), POINTER(c_size_t)
    ggml("ggml_backend_dev_memory", None, c_void_p, size, size)(handle, byref(free), byref(total))
    return free.value, total.value


def list_gpus() -> list[Device]:
    """A GPU's place in this list is its number in the settings."""
    return [device for device in list_devices() if device.is_gpu]


def chosen_gpus(settings: Settings) -> list[Device]:
    if settings.gpu_layers == 0:
        return []
    gpus, numbers = list_gpus(), settings.gpu_numbers()
    if numbers and numbers[-1] >= len(gpus):
        known = ", ".join(f"{number} ({gpu.name})" for number, gpu in enumerate(gpus)) or "none"
        raise UserError(f"There is no GPU {numbers[-1]}. The engine sees {known}.")
    return [gpus[number] for number in numbers] or gpus


def has_cuda() -> bool:
    return bool(ggml("ggml_backend_reg_by_name", c_void_p, c_char_p)(b"CUDA"))


def thread_count() -> int:
    """Physical cores: a second thread on one core slows llama.cpp down."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(psutil.cpu_count(logical=False) or 4, allowed or 4)


def read_placement(load_log: str, layers: int) -> Placement:
    """llama.cpp has no call that says where the layers went, but it logs it."""
    gpus = tuple(regex.findall(r"using device \S+ \((.*)\) \(", load_log))
    offloaded = regex.search(r"offloaded (\d+)/(\d+) layers to GPU", load_log)
    if gpus and offloaded and int(offloaded[1]):
        moved = set(regex.findall(r"tensor blk\.(\d+)\..* buffer type overridden", load_log))
        return Placement(gpus, int(offloaded[1]), int(offloaded[2]), cpu_experts=len(moved))
    return Placement((), 0, layers, why_no_gpu())


def why_no_gpu() -> str:
    """Why the engine does not see this machine's NVIDIA GPU. Empty if none is expected."""
    if CUDA_OBSTACLE:
        return CUDA_OBSTACLE
    driver = nvidia.find_driver()
    if driver is None:
        missing = "An NVIDIA card is present, but its driver is not installed or not running."
        return missing if nvidia.card_present() else ""
    if not has_cuda():
        return (
            f"The engine was built without CUDA, so it cannot use the {driver.gpus[0]}. "
            + advice.to_get_cuda()
        )
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return f"CUDA_VISIBLE_DEVICES is {visible!r}, which leaves CUDA no GPU that it can use."
    return f"CUDA did not start with driver {driver.version}: {START_LOG.cause}."
