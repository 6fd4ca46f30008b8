"""The models that are on this computer."""

from collections.abc import Callable
from pathlib import Path

from ui.library.page import Page, field
from ui.library.table import MODEL_COLUMNS, Row, Table, fit_colour, model_cells
from ui.state.library import Library
from ui.widgets import button, row


class LocalPage(Page):
    def __init__(self, library: Library, open_model: Callable[[Path], None]) -> None:
        search = field("Filter the models", "Filter by name, quantisation or source")
        opener = button("Open", lambda: self._open(), "primary")
        table = Table("Models on this computer", (*MODEL_COLUMNS, "Source"))
        super().__init__(row(search, button("Refresh", library.refresh)), table, opener)
        self._library, self._open_model = library, open_model
        self.filter, self._opener = search, opener
        self.setFocusProxy(search)
        table.steer_from(search)
        table.moved.connect(self._describe)
        table.chosen.connect(self._open)
        search.returnPressed.connect(self._open)
        search.textChanged.connect(self._refresh)
        library.surveyed.connect(self._refresh)
        self._refresh()

    def _open(self) -> None:
        if self._opener.isEnabled():
            self._open_model(self.table.selected.path)

    def _refresh(self) -> None:
        survey, words = self._library.survey, self.filter.text().casefold().split()
        rows = []
        for model, plan in survey.models.items() if survey else ():
            fit = plan.verdict if plan else model.problem
            cells = model_cells(model.name, model.quantisation, model.size, fit, model.source)
            if all(word in " ".join(cells).casefold() for word in words):
                rows.append(Row(model.path, model, cells, fit_colour(plan)))
        self.table.show_rows(rows)

    def _describe(self) -> None:
        survey, model = self._library.survey, self.table.selected
        self._opener.setEnabled(model is not None and not model.problem)
        if survey is None:
            self.say("Looking for models…")
        elif model:
            plan = survey.models[model]
            self.say(str(plan) if plan else f"{model.problem}: it cannot load.", str(model.path))
        elif survey.models:
            self.say("No model matches the filter.")
        else:
            self.say("No models were found. Download one, or add the folder that holds yours.")
