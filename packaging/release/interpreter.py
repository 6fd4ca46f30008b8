"""The target's Python, which PyInstaller has to run on: this one, or Windows' under Wine."""

import json
import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from bootstrap.project import CONSTRAINTS

from release.target import CACHE, Target
from release.tools import PINS, Tools, cached

_WINDOWS_PYTHON = "3.12.14"
# Later releases need Windows' own icuuc.dll, which Wine 10 lacks.
_QT_FOR_WINE = {"pyside6-essentials": "6.9.3", "shiboken6": "6.9.3"}
# Under Wine, Python does not start if its output goes straight to a file.
_WINE = ("bash", "-o", "pipefail", "-c", 'wine "$@" 2>&1 | cat', "wine")


class Native:
    def __init__(self, tools: Tools) -> None:
        self._tools = tools
        self.variables: dict[str, str] = {}

    def install(self, title: str, folder: Path, *packages: str | Path) -> Path:
        self._tools.pip(title, "install", "--no-compile", "--target", folder, *packages)
        return folder

    def command(
        self, imports: Sequence[Path], *arguments: str | Path
    ) -> tuple[list[str | Path], Mapping[str, str]]:
        """What runs Python with those folders to import from, and its variables."""
        return [self._tools.python, "-P", *arguments], {
            "PYTHONPATH": os.pathsep.join(map(str, imports))
        }

    def program(self, file: Path) -> list[str | Path]:
        return [file]


class Wine:
    def __init__(self, tools: Tools) -> None:
        self._tools = tools
        self._python = cached(CACHE / "python-windows", self._fetch_python, _WINDOWS_PYTHON)
        self.variables = {
            "WINEPREFIX": str(CACHE / "wine"),
            "WINEDEBUG": "-all",
            # No offers to download Mono and Gecko, and no entries in the host's menus.
            # Wine's WMI crashes when `platform` asks it, and Python can do without.
            "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree,mshtml,wbemprox,winemenubuilder.exe=",
            "LC_ALL": "C.UTF-8",
        }
        wine = subprocess.check_output(["wine", "--version"], env=os.environ | self.variables)
        cached(CACHE / "wine", self._make_prefix, _WINDOWS_PYTHON, wine)

    def install(self, title: str, folder: Path, *packages: str | Path) -> Path:
        """With uv, because pip would choose the dependencies that Linux needs."""
        constraints = folder.with_name("constraints.txt")
        constraints.write_text(repinned(CONSTRAINTS.read_text(), _QT_FOR_WINE))
        self._tools.run(
            title,
            *("uv", "pip", "install", "--target", folder, "--python", self._tools.python),
            *("--python-platform", "windows", "--python-version", _WINDOWS_PYTHON),
            *("--constraint", constraints, "--constraint", PINS, "--link-mode", "copy"),
            *packages,
        )
        return folder

    def command(
        self, imports: Sequence[Path], *arguments: str | Path
    ) -> tuple[list[str | Path], Mapping[str, str]]:
        translated = (_on_drive_z(item) if isinstance(item, Path) else item for item in arguments)
        return [*_WINE, self._python / "python.exe", "-P", *translated], {
            **self.variables,
            "PYTHONPATH": ";".join(map(_on_drive_z, imports)),
            "WINEPATH": _on_drive_z(self._python / "Library" / "bin"),
        }

    def program(self, file: Path) -> list[str | Path]:
        return [*_WINE, file]

    def packages(self) -> dict[str, Path]:
        """Where each conda package that this Python is made of was unpacked."""
        files = (self._python / "conda-meta").glob("*.json")
        records = (json.loads(file.read_bytes()) for file in files)
        return {record["name"]: Path(record["extracted_package_dir"]) for record in records}

    def _fetch_python(self, folder: Path) -> None:
        folder.rmdir()  # micromamba refuses a folder that it did not make.
        self._tools.run(
            "Fetching Python for Windows",
            *("micromamba", "create", "--yes", "--prefix", folder, "--platform", "win-64"),
            *("--channel", "conda-forge", f"python={_WINDOWS_PYTHON}"),
        )
        # It holds only pip, in Linux's layout, and to Wine is the same folder as `Lib`.
        shutil.rmtree(folder / "lib")

    def _make_prefix(self, folder: Path) -> None:
        self._tools.run("Setting up Wine", "winecfg", "-v", "win10", variables=self.variables)
        self._tools.run("Waiting for Wine", "wineserver", "--wait", variables=self.variables)
        # Windows' own C runtime, since NumPy calls functions that Wine's lacks.
        shutil.copy(self._python / "ucrtbase.dll", folder / "drive_c" / "windows" / "system32")


Interpreter = Native | Wine


def interpreter_for(tools: Tools, target: Target) -> Interpreter:
    return Wine(tools) if target.under_wine else Native(tools)


def repinned(constraints: str, versions: Mapping[str, str]) -> str:
    kept = [line for line in constraints.splitlines() if line.partition("==")[0] not in versions]
    return "\n".join([*kept, *(f"{name}=={version}" for name, version in versions.items())])


def _on_drive_z(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")
