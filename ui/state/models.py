"""Which model is loaded, and what the engine is busy with."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

import resources
from app import model
from app.engine.interface import Progress
from app.engine.worker import Worker
from app.errors import StoppedError, UserError
from app.formats.dialect import Dialect
from app.model import Model
from app.settings import Group
from ui.state.preferences import Preferences
from ui.state.tasks import Tasks

if TYPE_CHECKING:
    from app.engine.model_file import ModelFile

_SAMPLES = resources.SAMPLE_THINK.resolve().parent


class Models(QObject):
    changed = Signal()
    loaded = Signal()
    dialect_changed = Signal()
    progressed = Signal()

    def __init__(self, preferences: Preferences, tasks: Tasks) -> None:
        super().__init__()
        self._preferences, self._tasks = preferences, tasks
        self.engine_thread = Worker("engine")
        self.prompt_thread = Worker("prompts")
        """Renders and tokenises, so that neither waits for the engine."""
        self.file: ModelFile | None = None
        """It stays when its weights fail to load, so that other settings can be tried."""
        self.model: Model | None = None
        self.dialect: Dialect | None = None
        """None while there is no model, or its template is broken."""
        self.progress: Progress | None = None
        self._loaded_with: dict[str, object] | None = None
        self._turn = asyncio.Lock()
        self._stops: list[Event] = []
        self._loads = 0
        preferences.changed.connect(self._follow_settings)

    @property
    def loading(self) -> bool:
        return self._loads > 0

    @property
    def busy(self) -> bool:
        return bool(self._stops)

    @property
    def is_sample(self) -> bool:
        return self.file is not None and self.file.path.resolve().parent == _SAMPLES

    def require(self) -> Model:
        if self.model is None:
            raise UserError("Open a model first.")
        return self.model

    def start(self, path: Path | None) -> None:
        if path:
            self.open(path)
        else:  # A broken engine is reported now, rather than after a model has been chosen.
            self._tasks.start(self.engine_thread.call(_import_engine))

    def open(self, path: Path) -> None:
        self._loads += 1
        self._tasks.start(self._load(path))

    def stop(self) -> None:
        for stop in self._stops:
            stop.set()

    @asynccontextmanager
    async def turn(self, interrupt: bool) -> AsyncIterator[Event]:
        """Sole use of the engine, with the flag that Stop sets."""
        if interrupt:
            self.stop()
        self._stops.append(stop := Event())
        self.changed.emit()
        try:
            async with self._turn:
                if stop.is_set():
                    raise StoppedError
                yield stop
        finally:
            self._stops.remove(stop)
            self.report(None)
            self.changed.emit()

    def report(self, progress: Progress | None) -> None:
        if progress != self.progress:
            self.progress = progress
            self.progressed.emit()

    async def close(self) -> None:
        await self._unload()
        self.engine_thread.close()
        self.prompt_thread.close()

    async def _load(self, path: Path | None) -> None:
        """Without a path, load the same file again."""
        try:
            async with self.turn(interrupt=True) as stop:
                self.report(Progress("Loading the model", 0))
                if path:  # A bad file is refused here, and leaves the current model in place.
                    opened = await self.engine_thread.call(lambda: model.open_file(path))
                    if stop.is_set():
                        return
                    self.file, self._loaded_with = opened, None
                    self._preferences.use_model(path.resolve())
                file, settings = self.file, self._preferences.settings
                assert file is not None
                await self._unload()
                self._loaded_with = settings.of(Group.MODEL)
                load = partial(model.load, file, settings, stop=stop)
                self.model = await self.engine_thread.stream(load, self._report_last)
                self.loaded.emit()
                self._tasks.start(self.engine_thread.call(file.vocabulary.prepare_healing))
        finally:
            self._loads -= 1
            self.changed.emit()
        await self._learn_dialect()

    def _report_last(self, reports: list[Progress]) -> None:
        self.report(reports[-1])

    async def _unload(self) -> None:
        loaded, self.model, self.dialect = self.model, None, None
        if loaded:
            await self.engine_thread.call(loaded.engine.close)

    def _follow_settings(self) -> None:
        wanted = self._preferences.settings.of(Group.MODEL)
        if self._loaded_with not in (None, wanted):
            self._loaded_with = wanted
            self._loads += 1
            self._tasks.start(self._load(None))
        elif self.model:
            self._tasks.start(self._learn_dialect())

    async def _learn_dialect(self) -> None:
        loaded, settings = self.model, self._preferences.settings

        def is_current() -> bool:
            return self.model is loaded and self._preferences.settings is settings

        def learn() -> Dialect | None:
            return loaded.dialect(settings) if loaded and is_current() else None

        dialect = None
        try:
            dialect = await self.prompt_thread.call(learn)
        finally:
            if is_current():
                self.dialect = dialect
                self.dialect_changed.emit()
                self.changed.emit()


def _import_engine() -> None:
    import_module("app.engine.loading")
