"""The build's own environment, with pip, uv, CMake and Ninja, and running commands beside it."""

import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from bootstrap.console import run_step
from bootstrap.environment import Environment
from bootstrap.project import CONSTRAINTS, digest

from release.target import CACHE, HERE, emptied

PINS = HERE / "pins.txt"


def cached(folder: Path, fill: Callable[[Path], None], *inputs: object) -> Path:
    """Fills the folder, unless that was done to the end before, from the same inputs."""
    stamp, wanted = folder / ".filled", digest(*inputs)
    if not stamp.exists() or stamp.read_text() != wanted:
        fill(emptied(folder))
        stamp.write_text(wanted)
    return folder


class Tools:
    def __init__(self, environment: Environment, log: Path) -> None:
        self.python = environment.python
        self.cmake = environment.program("cmake")
        self._log = log

    @classmethod
    def prepare(cls, log: Path) -> "Tools":
        def fill(folder: Path) -> None:
            environment = Environment(folder)
            environment.create()
            environment.pin_pip()
            environment.pip("Installing the tools", "install", "-c", PINS, "cmake", "ninja", "uv")

        pins = (CONSTRAINTS.read_text(), PINS.read_text())
        folder = cached(CACHE / "tools", fill, sys.version, pins)
        return cls(Environment(folder), log)

    def run(
        self, title: str, *command: str | Path, variables: Mapping[str, str] | None = None
    ) -> None:
        inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        inherited["PATH"] = f"{self.python.parent}{os.pathsep}{os.environ['PATH']}"
        run_step(title, command, self._log, {**inherited, **(variables or {})})

    def pip(self, title: str, *arguments: str | Path) -> None:
        pins: list[str | Path] = ["-c", CONSTRAINTS, "-c", PINS, "--build-constraint", CONSTRAINTS]
        self.run(title, self.python, "-P", "-m", "pip", *arguments, *pins)
