"""llama-server, llama-bench and `llama_cpp.Llama`. They are given token ids, their best case."""

import json
import shutil
import subprocess
import time
from contextlib import closing, contextmanager
from itertools import islice
from statistics import median

from contenders.work import ALTERNATIVE, ALTERNATIVES, PROBABILITIES, PROMPT, STRETCH, TYPED
from tests.tools.llama_server import LOOPBACK, Server


def time_server(work, program):
    with _server(work, program) as complete:
        times = _time_editing(work, complete)
        prompt = work.tokens(PROMPT)
        complete(prompt, 1)
        times["step with odds"] = _timed(complete, prompt, STRETCH, n_probs=PROBABILITIES) / STRETCH
        together = {"n_probs": PROBABILITIES, "n_cmpl": ALTERNATIVES // 2}  # It has four slots.
        times["alternatives"] = sum(_timed(complete, prompt, ALTERNATIVE, **together) for _ in "ab")
        times["restart"] = _timed(complete, work.tokens(2 * work.length), 1)
    if bench := shutil.which("llama-bench", path=program.parent):
        sizes = "-p", "0", "-n", str(STRETCH), "-d", str(PROMPT), "-r", "2"
        command = [bench, "-m", work.path, "-t", str(work.threads), *sizes, "-o", "json"]
        report = subprocess.run(command, capture_output=True, check=True).stdout
        times["bench step"] = 1 / json.loads(report)[0]["avg_ts"]
    return times


def time_in_sequence(work, program, prompts, seeds, length):
    """One request after another. The server keeps the prefix that each shares with the last."""
    with _server(work, program) as complete:
        complete(work.tokens(16), 2)
        return sum(_timed(complete, p, length, seed=seed) for p in prompts for seed in seeds)


def time_llama(work):
    from llama_cpp import Llama

    threads = {"n_threads": work.threads, "n_threads_batch": work.threads}
    llama = Llama(str(work.path), n_ctx=work.context, n_gpu_layers=-1, verbose=False, **threads)
    try:
        return _time_editing(work, lambda tokens, n: list(islice(llama.generate(tokens), n)))
    finally:
        llama.close()


def _time_editing(work, complete):
    prompt, typed = work.tokens(PROMPT), work.vocabulary.encode(TYPED.encode())
    reply, edits, backs = complete(prompt, work.length), [], []
    for point in work.edit_points[::2]:
        edits.append(_timed(complete, prompt + reply[:point] + typed, 1))
        backs.append(_timed(complete, prompt + reply, 1))
    complete(edited := prompt + reply[: work.length // 2] + typed, 1)
    return {
        "edit": edits[0],  # Going back has it read the reply as a prompt, and take checkpoints.
        "later edit": median(edits[1:]),
        "back": median(backs),
        "regenerate": (regenerate := _timed(complete, edited, STRETCH)),
        "regenerate none": regenerate,
        "paste": _timed(complete, work.tokens(work.length), 1),
    }


def _timed(complete, *arguments, **options):
    started = time.perf_counter()
    complete(*arguments, **options)
    return time.perf_counter() - started


@contextmanager
def _server(work, program):
    def complete(tokens, count, **options):
        body = {"prompt": tokens, "n_predict": count, "ignore_eos": True, "return_tokens": True}
        data = json.dumps(body | options).encode()
        with LOOPBACK.open(f"{server.url}/completion", data) as response:
            result = json.load(response)
        return result if isinstance(result, list) else result["tokens"]

    options = "-m", work.path, "-t", work.threads, "-c", work.context
    with closing(Server(program, *options)) as server:
        yield complete
