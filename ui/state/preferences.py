"""The settings in force."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal

from app.errors import UserError
from app.settings import Group, Settings


class Preferences(QObject):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.settings = Settings()
        self.faults: dict[str, str] = {}
        """What is wrong with each setting that holds nonsense."""
        self._model: Path | None = None
        self._of_other_models: dict[Path, dict[str, Any]] = {}

    def set(self, **values: Any) -> None:
        try:
            self.settings = replace(self.settings, **values)
        except UserError as error:
            self.faults |= dict.fromkeys(values, str(error))
        else:
            self.faults = {name: text for name, text in self.faults.items() if name not in values}
        self.changed.emit()

    def checked(self) -> Settings:
        """The settings, unless the form shows something else than what would be used."""
        for fault in self.faults.values():
            raise UserError(fault)
        return self.settings

    def use_model(self, path: Path) -> None:
        """A template or a context size that suits one model does not follow to the next."""
        previous, self._model = self._model, path
        if previous and previous != path:
            self._of_other_models[previous] = _per_model(self.settings)
            self.set(**self._of_other_models.pop(path, _per_model(Settings())))


def _per_model(settings: Settings) -> dict[str, Any]:
    own = {name: getattr(settings, name) for name in ("reasoning_effort", "context", "gpu_layers")}
    return own | settings.of(Group.TEMPLATE)
