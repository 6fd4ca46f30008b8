"""Loads llama.cpp and listens to its log, the only place where it says why something failed.

Importing this module raises `UserError` if the library cannot be loaded. Whatever has to work
without an engine, such as the window, imports it late.
"""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import regex

from app.engine import nvidia
from app.errors import UserError

nvidia.preload_runtime()
try:
    import llama_cpp
except (ImportError, OSError, RuntimeError, AttributeError) as error:
    _needs_driver = regex.search(r"libcuda\.so|nvcuda", str(error))
    raise UserError(
        f"The llama.cpp engine could not be loaded: {' '.join(str(error).split())}. "
        + ("It needs the NVIDIA driver. " if _needs_driver else "")
        + "To install one that suits this machine, run: python start.py --setup"
    ) from error

VERSION = llama_cpp.__version__
llama: Any = llama_cpp.llama_cpp
"""The low-level bindings. Their annotations do not describe what ctypes takes and returns."""

_ERROR_LEVEL = 4


@dataclass
class Log:
    lines: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.lines)

    @property
    def cause(self) -> str:
        """The first error, without the name of the C function that reports it."""
        first = self.errors[0] if self.errors else "no reason was given"
        return regex.sub(r"^\w+: (error loading model: )?", "", " ".join(first.split()))[:300]


_listening: ContextVar[Log | None] = ContextVar("listening", default=None)


def _on_log(level: int, text: bytes, _: object) -> None:
    if log := _listening.get():
        log.lines.append(text.decode(errors="replace"))
        if level == _ERROR_LEVEL:
            log.errors.append(log.lines[-1])


@contextmanager
def listen() -> Iterator[Log]:
    """What llama.cpp logs on this thread."""
    token = _listening.set(log := Log())
    try:
        yield log
    finally:
        _listening.reset(token)


def ggml(name: str, result: Any, *arguments: Any) -> Any:
    """A function of ggml that the bindings leave out."""
    # On Linux, a lookup in libllama reaches the very copy of ggml that it runs on.
    libraries = [llama._lib]
    if sys.platform == "win32":
        libraries = [llama.load_shared_library(n, llama._base_path) for n in ("ggml", "ggml-base")]
    library = next(library for library in libraries if hasattr(library, name))
    return ctypes.CFUNCTYPE(result, *arguments)((name, library))


_log_callback = llama.llama_log_callback(_on_log)
llama.llama_log_set(_log_callback, None)
with listen() as START_LOG:
    # With no back end built in, llama.cpp would look for one in the current directory.
    if not ggml("ggml_backend_reg_count", ctypes.c_size_t)():
        _load_from = ggml("ggml_backend_load_all_from_path", None, ctypes.c_char_p)
        _load_from(os.fsencode(llama._base_path))
    if not ggml("ggml_backend_reg_count", ctypes.c_size_t)():
        raise UserError(f"The llama.cpp engine has no back end in {llama._base_path}.")
    llama.llama_backend_init()
