"""A strip that says what happened, with buttons for what to do about it."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QFrame, QWidget

from app.chat.notices import Notice
from ui.widgets import STRETCH, label, row, set_role

_STACK_BELOW = 700
_MAX_CHARACTERS = 600


class Banner(QFrame):
    def __init__(self, *buttons: QWidget) -> None:
        super().__init__()
        self._headline = label(role="strong")
        self._detail = label(wrap=True)
        self._detail.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._detail.setMinimumWidth(1)  # A long path must not widen the window.
        words = row(self._headline, spacing=5)
        words.addWidget(self._detail, stretch=1)
        self._layout = row(words, row(STRETCH, *buttons), margins=(14, 7, 10, 7))
        self._layout.setStretch(0, 1)
        self.setLayout(self._layout)
        self.hide()

    @property
    def text(self) -> str:
        return f"{self._headline.text()} {self._detail.text()}".strip()

    def show_notice(self, notice: Notice | None, role: str = "") -> None:
        self.setVisible(notice is not None)
        headline, detail = notice or Notice("")
        self._headline.setText(headline)
        self._headline.setVisible(bool(headline))
        self._detail.setText(detail[:_MAX_CHARACTERS] + "…" * (len(detail) > _MAX_CHARACTERS))
        set_role(self, role)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        stacked = self.width() < _STACK_BELOW and bool(self._detail.text())
        directions = QBoxLayout.Direction
        self._layout.setDirection(directions.TopToBottom if stacked else directions.LeftToRight)
