"""Times the edit loop beside llama-server and `llama_cpp.Llama`, and prints a table for each model.

    python benchmarks/edit_loop.py [MODEL.gguf]... [--server PATH] [--only WHO]... [--length N]

Without a model it uses the two timing models, and SmolLM2 if `python start.py --smollm2` has made
it. Without --server it builds llama-server, once. Each contender runs in a process of its own.
"""

import argparse
import multiprocessing
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent))

import timing_models
from contenders import baselines, core
from contenders.work import Work

from app.engine import devices
from tests.tools import llama_server
from tests.tools.cache import CACHE
from tests.tools.smollm2 import SMOLLM2

CONTENDERS = {
    "core": "Midthought",
    "window": "In the window",
    "server": "llama-server",
    "llama": "Llama",
}
ROWS = {
    "edit": "Edit in the middle, sent at once",
    "later edit": "Another, after going back",
    "edit, pause": "Edit, after a pause",
    "paste": "Paste, sent at once",
    "paste, pause": "Paste, read ahead",
    "back": "Back to an earlier branch",
    "next turn": "Next turn, read ahead",
    "restart": "Continue after a restart",
    "stop": "Stop, while a prompt is read",
    "alternatives": "8 alternatives of 64 tokens",
    "regenerate": "256 tokens, of which {came back:.0%} come back",
    "regenerate none": "256 tokens, of which none do",
    "regenerate alone": "256 tokens, with no old text",
    "step": "One decode step",
    "step with odds": "One step with 10 probabilities",
    "bench step": "One step of llama-bench",
}


def measure(who, path, threads, length, server):
    work = Work(path, threads, length)
    if who == "window":
        from contenders.in_window import time_window

        return time_window(work)
    if who == "server":
        return baselines.time_server(work, server)
    return baselines.time_llama(work) if who == "llama" else core.time_core(work)


def print_table(results):
    ours, theirs = results.get("window", {}) | results.get("core", {}), results.get("server", {})
    print("| Work (ms) |", " | ".join(CONTENDERS[who] for who in results), "| Against the server |")
    print("| --- |", " ---: |" * (len(results) + 1))
    for name, title in ROWS.items():
        if any(name in times for times in results.values()):
            cells = (_milliseconds(times.get(name)) for times in results.values())
            ratio = f"{theirs[name] / ours[name]:.2f}x" if name in ours.keys() & theirs else ""
            print(
                "|",
                title.format_map({"came back": 0.8} | ours),
                "|",
                " | ".join(cells),
                "|",
                ratio,
                "|",
            )
    print(flush=True)


def _milliseconds(seconds):
    return "" if seconds is None else f"{seconds * 1000:,.{int(seconds < 0.1)}f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--server", type=Path, help="llama-server, best with llama-bench beside it")
    parser.add_argument("--only", action="append", choices=CONTENDERS)
    parser.add_argument("--length", type=int, default=2_000, help="of the reply, in tokens")
    parser.add_argument("--quick", action="store_true", help="500 tokens, and nothing is built")
    parser.add_argument("--scale", type=int, default=1, help="how much wider the timing models are")
    parser.add_argument("--threads", type=int, default=devices.thread_count())
    options = parser.parse_args()

    wanted, server = options.only or list(CONTENDERS), options.server
    if "server" in wanted and not server and not options.quick:
        try:
            server = llama_server.built()
        except (OSError, subprocess.CalledProcessError) as error:
            print(f"llama-server could not be built: {error}", file=sys.stderr)
    absent = {"server": not server, "window": not find_spec("PySide6")}
    models = options.models or [
        *(timing_models.make(kind, CACHE, options.scale) for kind in timing_models.KINDS),
        *[SMOLLM2] * SMOLLM2.exists(),
    ]
    length = 500 if options.quick else options.length
    for path in models:
        print(f"{path.stem}: {length:,} tokens, {options.threads} threads\n", flush=True)
        results = {}
        for who in (who for who in wanted if not absent.get(who)):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
                job = child.submit(measure, who, path, options.threads, length, server)
                results[who] = job.result()
        print_table(results)


if __name__ == "__main__":
    main()
