"""Continuations from one point, side by side."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QKeyEvent, QResizeEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QFrame,
    QGridLayout,
    QScrollArea,
    QSizePolicy,
    QWidget,
)

from app.chat.notices import count, ending_notice
from app.chat.reply import Channel, Reply, Stop
from app.chat.tree import Node
from ui import dialogs
from ui.inspector.drop_down import DropDown
from ui.lab.shades import author_tints
from ui.state.alternatives import MAX_COUNT, USUAL_COUNT, Alternatives
from ui.state.edit import PANES, displayed
from ui.state.session import Session
from ui.text_box import TextBox
from ui.theme import QUIET_COLOUR
from ui.widgets import Aside, button, column, label, panel, row, set_role

_LEAD = 40
"""How many characters before the point each card repeats."""
_CARD_WIDTH, _TEXT_HEIGHT = 250, 120
_COUNTS = (1, 2, 4, 8, 16, 32)


class Card(QFrame):
    def __init__(self, number: int, draft: Reply) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._shared = {channel: len(draft.text(channel)) for channel in PANES}
        self._point_in = draft.open_channel
        self.tick = QCheckBox(str(number + 1))
        self.tick.setAccessibleName(f"Keep alternative {number + 1}")
        self.tick.toggled.connect(lambda on: set_role(self, "editing" if on else "card"))
        self._figures = Aside(Qt.AlignmentFlag.AlignRight)
        self.notice = label(role="caution", wrap=True)
        self.boxes = {c: TextBox(c.capitalize(), max_height=_TEXT_HEIGHT) for c in PANES}
        self._panes = {
            channel: panel(column(label(channel.upper(), "heading"), box, spacing=2))
            for channel, box in self.boxes.items()
        }
        for box in self.boxes.values():
            box.setReadOnly(True)
            box.end.follow()
            box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.MinimumExpanding)
        head, parts = row(self.tick, self._figures), (*self._panes.values(), self.notice)
        self.setLayout(column(head, *parts, spacing=6, margins=(12, 9, 10, 9)))

    def show_reply(self, reply: Reply) -> None:
        for channel, box in self.boxes.items():
            text, shared = reply.text(channel), self._shared[channel]
            is_settled = self._point_in is Channel.ANSWER
            is_shown = channel is Channel.ANSWER or (bool(text) and not is_settled)
            self._panes[channel].setVisible(is_shown)
            skipped = max(0, shared - _LEAD)
            lead = "…" * bool(skipped) + text[skipped:shared]
            box.show_text(displayed(lead + text[shared:]))
            shift = len(lead) - shared
            tints = (t for t in author_tints(reply, channel) if t[1] > shared)
            written = [(max(start, shared) + shift, end + shift, ink) for start, end, ink in tints]
            box.show_tints([(0, len(lead), QUIET_COLOUR), *written] if lead else written)
        record, ending = reply.record, reply.ending
        for box in self.boxes.values() if ending else ():  # They are compared from their starts.
            box.end.follow(False)
            box.verticalScrollBar().setValue(0)
        if record:
            state = count(record.generated_tokens, "token") if ending else "writing…"
            self._figures.show_text(f"seed {record.seed} · {state}")
        notice = ending_notice(reply)
        is_cut = ending is not None and ending.stop in (Stop.BUDGET, Stop.CONTEXT)
        self.notice.setText("✂\ufe0e " * is_cut + " ".join(notice or ()))
        self.notice.setVisible(notice is not None)


class AlternativesDialog(QDialog):
    def __init__(self, session: Session, node: Node, draft: Reply, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Alternatives")
        self.state = state = Alternatives(session, node, draft)
        self.cards: list[Card] = []
        self._grid = QGridLayout()
        self._grid.setSpacing(10)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._area = QScrollArea(widgetResizable=True)
        self._area.setAccessibleName("Alternatives")
        self._area.setWidget(panel(self._grid))
        self.status = Aside()
        self.problem = label(role="fault", wrap=True)
        self.count = DropDown({str(n): str(n) for n in _COUNTS})
        self.count.setAccessibleName("How many more")
        self.count.show_value(str(USUAL_COUNT))
        self._more = button("Sample more", lambda: state.sample(int(self.count.value)))
        self._stop = button("Stop", state.stop)
        self._keep_all = button("Keep all", lambda: self._keep(self.cards))
        self._keep_ticked = button("", lambda: self._keep(self._ticked), "primary")
        buttons = button("Discard", self.close), self._keep_all, self._keep_ticked
        for each in (self._more, self._stop, self.count, *buttons):
            each.setAutoDefault(False)
        tools = row(self._stop, self._more, self.count, self.status, *buttons)
        self.origin = Aside()
        self.origin.show_text(_origin(draft))
        self.setLayout(
            column(row(self.origin), self._area, self.problem, tools, margins=(14, 14, 14, 14))
        )
        self.resize((parent.size() - QSize(80, 80)).boundedTo(QSize(1180, 720)))
        state.added.connect(self._add)
        state.grew.connect(self._show_reply)
        state.changed.connect(self._refresh)
        self.finished.connect(state.stop)
        state.sample(USUAL_COUNT)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Esc is Stop, as everywhere. It never throws away what has been written."""
        if event.key() != Qt.Key.Key_Escape or not (self.cards or self.state.is_running):
            super().keyPressEvent(event)
        elif self.state.is_running:
            self.state.stop()
        else:
            dialogs.ask(self, "Discard these alternatives?", "Cancel", {"Discard": self.close})

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    @property
    def _ticked(self) -> list[Card]:
        return [card for card in self.cards if card.tick.isChecked()]

    def _add(self, number: int) -> None:
        self.cards.append(card := Card(number, self.state.replies[number]))
        card.tick.toggled.connect(self._refresh)
        self._arrange()
        self._show_reply(number)
        self._refresh()

    def _show_reply(self, number: int) -> None:
        self.cards[number].show_reply(self.state.replies[number])

    def _arrange(self) -> None:
        zoom = self.font().pixelSize() / 13
        columns = max(1, int((self.width() - 28) / (_CARD_WIDTH * zoom + 10)))
        for number, card in enumerate(self.cards):
            self._grid.removeWidget(card)
            self._grid.addWidget(card, *divmod(number, columns))
        for each in range(max(columns, self._grid.columnCount())):
            self._grid.setColumnStretch(each, each < columns)

    def _refresh(self) -> None:
        state, ticked = self.state, len(self._ticked)
        self._stop.setVisible(state.is_running)
        for widget in (self._more, self.count):
            widget.setVisible(not state.is_running and len(self.cards) < MAX_COUNT)
        self._keep_all.setVisible(bool(self.cards))
        self._keep_ticked.setText(f"Keep {ticked}")
        self._keep_ticked.setVisible(bool(ticked))
        hint = "Tick those to keep as branches." * bool(self.cards)
        self.status.show_text("Waiting for the running reply to end" if state.is_waiting else hint)
        self.problem.setText(state.problem)
        self.problem.setVisible(bool(state.problem))

    def _keep(self, cards: list[Card]) -> None:
        self.state.keep(map(self.cards.index, cards))
        self.accept()


def _origin(draft: Reply) -> str:
    channel = draft.open_channel
    if not (words := " ".join(draft.text(channel)[-2 * _LEAD :].split())):
        is_answering = channel is Channel.ANSWER and draft.spans_of(Channel.REASONING)
        return f"From the start of the {'answer' if is_answering else 'reply'}"
    picked = ", and the token that you picked" * (draft.picked_token is not None)
    return f"From the {channel}, after “{'…' * (len(words) > _LEAD)}{words[-_LEAD:]}”{picked}"
