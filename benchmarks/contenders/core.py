"""Midthought without the window: from the text of a request, through the worker thread."""

import asyncio
import tempfile
import time
from dataclasses import replace
from difflib import SequenceMatcher
from functools import partial
from pathlib import Path
from statistics import median
from threading import Event

from app import model
from app.batching import together
from app.chat import edits
from app.chat.changes import Change
from app.chat.message import Message
from app.chat.reply import Growth, Reply, to_text
from app.chat.tree import History
from app.engine.worker import Worker
from app.generation import Generation, Options
from app.opening import LastFitted
from app.settings import Settings
from contenders.work import ALTERNATIVE, ALTERNATIVES, PROBABILITIES, PROMPT, STRETCH, TYPED


def index_of_token(reply, number):
    channel = reply.open_channel
    return len(to_text(reply.data[reply.spans_of(channel)[0].start : reply.tokens[number].start]))


def edited(reply, point):
    channel, index = reply.open_channel, index_of_token(reply, point)
    revised = edits.revise(reply, channel, [Change(index, index, TYPED)])
    return edits.cut(revised, channel, index + len(TYPED))


class Core:
    def __init__(self, work, folder):
        self.work, self.folder, self.thread, self.model = work, folder, Worker("engine"), None
        self.open = LastFitted()
        self.settings = Settings(threads=work.threads, context=work.context, seed=1)

    async def load(self):
        await self.unload()
        load = partial(model.load, model.open_file(self.work.path), self.settings)
        self.model = self.work.endless(await self.thread.call(lambda: load(id, Event())))
        self.model.dialect(self.settings)
        self.model.tokenizer.prepare_healing()

    async def unload(self):
        if self.model:
            await self.thread.call(partial(self.model.engine.keep, {self.folder}))
            await self.thread.call(self.model.engine.close)

    def generation(self, history, draft, count=1, budget=None, **options):
        settings = replace(self.settings, max_tokens=count, reasoning_budget=budget)
        options = Options(folder=self.folder, open=self.open, **options)
        return Generation(self.model, settings, history, draft, options)

    async def run(self, history, draft, count=1, ahead=False, **options):
        """The reply, and the seconds to its first and last token. `draft` makes its start."""
        if ahead:
            generation = self.generation(history, draft(), count, **options)
            await self.thread.call(partial(generation.read_ahead, Event()))
        started, arrivals = time.perf_counter(), []

        def notice(updates):
            if any(isinstance(update, Growth) for update in updates):
                arrivals.append(time.perf_counter() - started)

        generation = self.generation(history, draft(), count, **options)
        reply = await self.thread.stream(partial(generation.run, stop=Event()), notice)
        await self.thread.call(self.model.engine.rest)
        return reply, arrivals[0], arrivals[-1]

    def history(self, tokens):
        return History((Message(self.work.text(tokens)),))

    async def time_editing(self):
        work, history = self.work, self.history(PROMPT)
        reply, _, _ = await self.run(history, Reply, work.length)
        times = {"edit": [], "back": [], "edit, pause": []}
        for point in work.edit_points:
            for name, draft in (
                ("edit", partial(edited, reply, point)),
                ("back", lambda: reply),
                ("edit, pause", partial(edited, reply, point + 1)),
            ):
                times[name].append((await self.run(history, draft, 8, "pause" in name))[1])
            await self.run(history, lambda: reply)
        medians = {name: median(seconds) for name, seconds in times.items()}
        medians["later edit"] = medians["edit"]
        return medians | await self.time_regenerating(history, edited(reply, work.length // 2))

    async def time_regenerating(self, history, draft):
        """The old text is what will be written, with every fifth stretch of 12 tokens changed."""
        run = partial(self.run, history, lambda: draft, STRETCH, ahead=True)
        plain, _, alone = await run()
        coming = plain.tokens[-STRETCH:]
        others = iter(self.work.tokens(2 * STRETCH))
        old = [t._replace(id=next(others)) if n % 60 >= 48 else t for n, t in enumerate(coming)]
        new, _, most = await run(earlier=replace(plain, tokens=old))
        unrelated, _, _ = await run(seed=2)
        ids = ([token.id for token in tokens] for tokens in (old, new.tokens[-STRETCH:]))
        blocks = SequenceMatcher(None, *ids, autojunk=False).get_matching_blocks()
        earlier = replace(unrelated, tokens=unrelated.tokens[-STRETCH:])
        pairs = [((await run(earlier=earlier))[2], (await run())[2]) for _ in range(2)]
        return {
            "regenerate": most,
            "came back": sum(block.size for block in blocks) / STRETCH,
            "regenerate none": min(with_old for with_old, _ in pairs),
            "regenerate alone": min(alone, *(without for _, without in pairs)),
            "step": alone / STRETCH,
        }

    async def time_reading(self):
        length = self.work.length
        paste = (await self.run(self.history(length), Reply))[1]
        paused = (await self.run(history := self.history(length), Reply, ahead=True))[1]
        reply, _, _ = await self.run(history, Reply, 400, budget=200)
        turns = replace(history, turns=(*history.turns, reply, Message(self.work.text(20))))
        next_turn = (await self.run(turns, Reply, ahead=True))[1]
        reply, _, _ = await self.run(history := self.history(2 * length), Reply, 16)
        await self.load()
        restart = (await self.run(history, lambda: reply))[1]
        return {"paste": paste, "paste, pause": paused, "next turn": next_turn, "restart": restart}

    async def time_stopping(self):
        waits = []
        for delay in (0.05, 0.13, 0.21):
            generation, stop = self.generation(self.history(self.work.length), Reply()), Event()
            running = self.thread.stream(partial(generation.run, stop=stop), id)
            await asyncio.sleep(delay)
            started = time.perf_counter()
            stop.set()
            await running
            waits.append(time.perf_counter() - started)
        return {"stop": max(waits)}

    async def time_alternatives(self):
        await self.thread.call(partial(self.model.engine.widen, ALTERNATIVES))
        await self.run(history := self.history(PROMPT), Reply)
        make = partial(self.generation, history, Reply(), ALTERNATIVE, alternatives=PROBABILITIES)
        runs = (make(seed=seed).steps(id, Event()) for seed in range(ALTERNATIVES))
        started = time.perf_counter()
        await self.thread.call(lambda: list(together(runs, ALTERNATIVES)))
        return {"alternatives": time.perf_counter() - started}


def time_core(work):
    async def run(core):
        await core.load()
        times = await core.time_editing() | await core.time_reading()
        times |= await core.time_stopping() | await core.time_alternatives()
        await core.unload()
        return times

    with tempfile.TemporaryDirectory() as folder:
        return asyncio.run(run(Core(work, Path(folder, "states", "chat"))))
