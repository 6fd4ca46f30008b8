"""Compare how soon the programs in two folders start, such as an edition's and `.venv/bin`.

It needs an X display and xev. The folders take turns, and each figure is a median.
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

_RUNS = 21
_SAMPLE = Path(__file__).resolve().parents[1] / "resources" / "models" / "sample-think.gguf"


def window(folder: Path) -> float:
    """Until the X server maps it."""
    watch = ["stdbuf", "-oL", "xev", "-root", "-event", "substructure"]
    with subprocess.Popen(watch, stdout=subprocess.PIPE, text=True) as events:
        time.sleep(0.5)  # xev does not say when it is listening.
        started = time.perf_counter()
        with subprocess.Popen([folder / "midthought"]) as app:
            next(line for line in events.stdout or () if line.startswith("MapNotify"))
            elapsed = time.perf_counter() - started
            app.kill()
        events.kill()
    return elapsed


def reply(folder: Path) -> float:
    """Until the command line has loaded the sample, replied and ended."""
    started = time.perf_counter()
    command = ["run", "-m", str(_SAMPLE), "Hello!", "--temperature", "0"]
    subprocess.run([folder / "midthought-cli", *command], check=True, capture_output=True)
    return time.perf_counter() - started


def compare(measure: Callable[[Path], float], folders: list[Path]) -> None:
    runs = [[measure(folder) for folder in folders] for _ in range(_RUNS)]
    for folder, times in zip(folders, zip(*runs, strict=True), strict=True):
        print(f"{measure.__name__:<8}{median(times) * 1000:6.0f} ms  {folder}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["MIDTHOUGHT_HOME"] = home
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        compare(window, options.folders)
        compare(reply, options.folders)
