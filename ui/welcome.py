"""What an empty chat shows, and the prompts that the sample model knows."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame

import resources
from ui.library.recommendation import Recommendation
from ui.state.models import Models
from ui.state.session import Session
from ui.widgets import STRETCH, button, column, label, panel, row


class Welcome(QFrame):
    def __init__(
        self, session: Session, choose_file: Callable[[], None], browse: Callable[[], None]
    ) -> None:
        super().__init__()
        self._models = models = session.models
        self.recommendation = Recommendation(session.library, models.open, browse)
        title = label("Midthought", "title")
        pitch = label(
            "Start a model's reasoning or its answer yourself. "
            "Or stop it mid-thought, change a word, and let it go on.",
            "lead",
            wrap=True,
        )
        about_sample = label(
            "The sample is a tiny demonstration, not an assistant. It knows four prompts.",
            "muted",
            wrap=True,
        )
        for text in (title, pitch, about_sample):
            text.setAlignment(Qt.AlignmentFlag.AlignCenter)
        choices = row(
            STRETCH,
            button("Open a GGUF…", choose_file),
            button("Try the sample", partial(models.open, resources.SAMPLE_THINK)),
            STRETCH,
        )
        ways = self.recommendation, choices, about_sample
        self._choices = panel(column(*ways, spacing=12, margins=(0, 10, 0, 0)))
        self._choices.setHidden(bool(session.preferences.profile.model))  # It is about to load.
        self.setLayout(
            column(STRETCH, title, pitch, self._choices, STRETCH, margins=(40, 0, 40, 0))
        )
        models.changed.connect(self._refresh)
        models.withheld.connect(self._refresh)

    def _refresh(self) -> None:
        self._choices.setVisible(self._models.model is None and not self._models.loading)


class SamplePrompts(QFrame):
    def __init__(self, models: Models, send: Callable[[str], None]) -> None:
        super().__init__()
        self._models = models
        note = label(
            "This sample is a tiny demonstration. It knows only these four prompts:", "muted"
        )
        chips = [button(text, partial(send, text), "chip") for text in resources.SAMPLE_PROMPTS]
        self.setLayout(column(note, row(*chips, STRETCH, spacing=6), spacing=5))
        self.hide()
        models.changed.connect(self._refresh)

    def _refresh(self) -> None:
        self.setVisible(self._models.is_sample)
