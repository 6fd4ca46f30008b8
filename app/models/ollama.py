"""Ollama's store: manifests that give names to blobs."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from app.models.records import read_record

_WEIGHTS = "application/vnd.ollama.image.model"


class _Layer(msgspec.Struct, rename="camel"):
    media_type: str = ""
    digest: str = ""


class _Manifest(msgspec.Struct):
    layers: list[_Layer] = []


def is_store(folder: Path) -> bool:
    with suppress(OSError):
        return (folder / "manifests").is_dir() and (folder / "blobs").is_dir()
    return False


def models(store: Path) -> Iterator[tuple[str, Path]]:
    """Each model's name, as `ollama list` shows it, and its GGUF."""
    manifests: list[Path] = []
    with suppress(OSError):
        manifests = sorted((store / "manifests").glob("*/*/*/*"))
    for path in manifests:
        *address, tag = path.parts[-4:]
        name = "/".join(address).removeprefix("registry.ollama.ai/").removeprefix("library/")
        for layer in read_record(path, _Manifest).layers:
            algorithm, _, digest = layer.digest.partition(":")
            if layer.media_type == _WEIGHTS and algorithm == "sha256" and digest.isalnum():
                yield f"{name}:{tag}", store / "blobs" / f"sha256-{digest}"
