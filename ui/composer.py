"""Where a message and the start of its reply are typed."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QFrame

from app.chat.notices import Notice
from app.chat.prefill import Prefill
from app.chat.reply import Author
from ui.banner import Banner
from ui.pane import Pane, PanePair
from ui.state.session import Session
from ui.text_box import TextBox
from ui.theme import AUTHOR_COLOURS
from ui.widgets import Aside, button, column, label, panel, row


class Composer(QFrame):
    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setProperty("role", "composer")
        self._models, self._chats = session.models, session.chats
        field = partial(TextBox, max_height=120, enter_submits=True)
        self.message = field("Message", "Write a message", max_height=180)
        self.reasoning = field("Reasoning starts with", "Optional")
        self.answer = field("Answer starts with", "Optional")
        self.raw_text = field(
            "Raw reply starts with", "The model's own markers are real tokens here"
        )
        self._pair = PanePair(
            Pane(label("REASONING STARTS WITH", "heading"), self.reasoning),
            Pane(label("ANSWER STARTS WITH", "heading"), self.answer),
        )
        self._raw_pane = Pane(label("REPLY STARTS WITH", "heading"), self.raw_text)
        self.split_offer = Banner(button("Split into the two fields", self._split))
        self._fields = panel(
            column(self._pair, self._raw_pane, self.split_offer, spacing=0), "ruled"
        )

        self.prefill_button = button("Prefill", self._toggled)
        self.prefill_button.setCheckable(True)
        self.prefill_button.setToolTip("Start the model's reasoning or its answer yourself")
        self.think_first = QCheckBox("Think first")
        self.think_first.setChecked(True)
        self.think_first.setToolTip("Let the model reason before it goes on with your answer")
        self.raw = QCheckBox("Raw")
        self.raw.setToolTip("Type the reply's markup yourself")
        self.hint = Aside(Qt.AlignmentFlag.AlignRight)
        self.send_button = button("Send", self.send, "primary")
        self.stop_button = button("Stop", self._models.stop)
        self.stop_button.setToolTip("Esc")
        tools = row(
            *(self.prefill_button, self.think_first, self.raw),
            *(self.hint, self.send_button, self.stop_button),
            spacing=10,
            margins=(10, 6, 10, 6),
        )
        message = column(self.message, margins=(13, 12, 13, 10))
        self.setLayout(column(message, self._fields, panel(tools, "ruled"), spacing=0))
        self.setFocusProxy(self.message)

        for box in (self.message, self.reasoning, self.answer, self.raw_text):
            box.submitted.connect(self.send)
            box.edited.connect(self._refresh)
        for check_box in (self.think_first, self.raw):
            check_box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            check_box.toggled.connect(self._refresh)
        self._models.changed.connect(self._refresh)
        self._chats.activity_changed.connect(self._refresh)
        self._refresh()

    def prefill(self) -> Prefill:
        """Only what is in view counts."""
        if not self.prefill_button.isChecked():
            return Prefill()
        if self.raw.isChecked():
            return Prefill(raw=self.raw_text.text)
        reasoning, answer = self.reasoning.text or None, self.answer.text
        if self.think_first.isChecked() and self._reasons:
            return Prefill(reasoning, answer or None, think_first=True)
        return Prefill(reasoning, answer)

    def send(self) -> None:
        if self.message.text.strip():
            self.send_text(self.message.text)

    def send_text(self, text: str) -> None:
        prefill = self.prefill()
        sent = {
            self.message: text,
            self.reasoning: prefill.reasoning,
            self.answer: prefill.answer,
            self.raw_text: prefill.raw,
        }

        def clear() -> None:
            for box, was_sent in sent.items():  # Whatever was typed since then stays.
                if was_sent and box.text == was_sent:
                    box.replace_text("")
                    if box.hasFocus():
                        self.message.setFocus()

        self._chats.send(text, prefill, accepted=clear)

    @property
    def _reasons(self) -> bool:
        return self._models.dialect is None or self._models.dialect.frame.reasons

    def _toggled(self) -> None:
        self._refresh()
        boxes = (self.reasoning, self.answer, self.raw_text) if self.message.text else ()
        next((box for box in boxes if box.isVisible()), self.message).setFocus()

    def _refresh(self) -> None:
        is_open, is_raw = self.prefill_button.isChecked(), self.raw.isChecked()
        self._fields.setVisible(is_open)
        self._pair.setVisible(not is_raw)
        # Reasoning that was typed for another model stays in view until the user removes it.
        self._pair.show_reasoning(self._reasons or bool(self.reasoning.text))
        self._raw_pane.setVisible(is_raw)
        self.think_first.setVisible(is_open and self._reasons)
        self.think_first.setEnabled(not is_raw)
        self.raw.setVisible(is_open)
        self.hint.show_text(_describe(self.prefill(), self._reasons) if is_open else "")
        self.stop_button.setVisible(self._models.busy)
        self.send_button.setVisible(not self._chats.generating)
        for box in (self.reasoning, self.answer, self.raw_text):
            box.show_tints([(0, len(box.text), AUTHOR_COLOURS[Author.USER])])
        offer = Notice("", "This holds the model's markers. Here they would be plain text.")
        self.split_offer.show_notice(offer if self._with_markup() and not is_raw else None, "quiet")
        self.changed.emit()

    def _with_markup(self) -> TextBox | None:
        dialect, boxes = self._models.dialect, (self.reasoning, self.answer)
        return next((box for box in boxes if dialect and dialect.has_markup(box.text)), None)

    def _split(self) -> None:
        source, dialect = self._with_markup(), self._models.dialect
        if source is None or dialect is None:
            return
        parts = dialect.split_markup(source.text)
        for box, part in ((self.reasoning, parts.reasoning), (self.answer, parts.answer)):
            box.replace_text(("" if box is source else box.text) + (part or ""))
        self.think_first.setChecked(parts.answer is None)


def _describe(prefill: Prefill, reasons: bool) -> str:
    if prefill.raw is not None:
        return "The model continues after your text"
    if not prefill.think_first:
        if prefill.answer:
            return "The model continues inside its answer"
        return "The model goes straight to its answer" if reasons else ""
    if prefill.answer:
        return "The model reasons, then continues your answer"
    return "The model continues inside its reasoning" if prefill.reasoning else ""
