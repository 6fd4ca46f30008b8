"""`midthought-cli run`."""

import argparse
import json
import signal
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from threading import Event

from app import model
from app.chat.reply import Channel, Reply, Stop
from app.cli.inputs import read_inputs
from app.cli.terminal import Terminal, note, show_progress
from app.errors import UserError
from app.generation import Generation
from app.settings import MAX_SEED

FAILED, INTERRUPTED = 1, 130
MAX_COUNT = 1_000_000


def run(options: argparse.Namespace) -> int:
    if not 1 <= options.count <= MAX_COUNT:
        raise UserError(f"-n must be from 1 to {MAX_COUNT:,}, not {options.count}.")
    inputs = read_inputs(options)
    settings = inputs.settings
    file = model.open_file(options.model)
    with _stop_on_interrupt() as stop:
        loaded = model.load(file, settings, show_progress, stop)
        with closing(loaded.engine) as engine:
            draft = inputs.draft(loaded.dialect(settings))
            for number in range(options.count):
                seed = None if settings.seed is None else (settings.seed + number) % (MAX_SEED + 1)
                generation = Generation(loaded, settings, inputs.history, draft, seed)
                if generation.prompt_tokens >= engine.context_size:
                    raise UserError(
                        f"The prompt has {generation.prompt_tokens:,} tokens, which leaves no room "
                        f"in a context of {engine.context_size:,}. Raise --context."
                    )
                for caution in loaded.cautions(settings) if number == 0 else ():
                    note(" ".join(caution))
                reply = _generate(generation, options.json, stop)
                if reply.ending and reply.ending.stop in (Stop.USER, Stop.ERROR):
                    return INTERRUPTED if reply.ending.stop is Stop.USER else FAILED
    return 0


def _generate(generation: Generation, as_json: bool, stop: Event) -> Reply:
    if as_json:
        reply = generation.run(lambda _: None, stop)
        print(json.dumps(summarise(reply)), flush=True)
    else:
        terminal = Terminal(generation.opening)
        reply = generation.run(terminal.update, stop)
        terminal.finish(reply)
    return reply


def summarise(reply: Reply) -> dict[str, object]:
    ending, record = reply.ending, reply.record
    assert ending is not None
    assert record is not None
    return {
        "reasoning": reply.text(Channel.REASONING),
        "answer": reply.text(Channel.ANSWER),
        "stop": ending.stop,
        "stopped_in": reply.open_channel,
        "error": ending.cause or None,
        "tool_call": reply.tool_call or None,
        "reasoning_capped": reply.reasoning_cap is not None,
        "prompt_tokens": record.prompt_tokens,
        "generated_tokens": record.generated_tokens,
        "seed": record.seed,
        "sampling": asdict(record.sampling),
        "healing": record.settings.heal,
        "model": record.model,
        "device": record.device,
    }


@contextmanager
def _stop_on_interrupt() -> Iterator[Event]:
    """Ctrl+C is the Stop button. Raised inside llama.cpp's callbacks, it would be swallowed."""
    stop = Event()
    previous = signal.signal(signal.SIGINT, lambda *_: stop.set())
    try:
        yield stop
    finally:
        signal.signal(signal.SIGINT, previous)
