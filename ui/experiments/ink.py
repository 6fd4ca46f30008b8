"""The colours and the text of the charts."""

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QPainter

from app.lab.outcomes import Apart, Outcome
from ui.theme import CUT_COLOUR, colour, is_dark

LEFT, RIGHT, CENTRE = (
    flag | Qt.AlignmentFlag.AlignVCenter
    for flag in (
        Qt.AlignmentFlag.AlignLeft,
        Qt.AlignmentFlag.AlignRight,
        Qt.AlignmentFlag.AlignHCenter,
    )
)
_SERIES = ("accent", "code_type", "code_keyword", "good", "code_number", "soft")
_NAMED = {"red": "danger", "green": "good", "blue": "accent", "purple": "code_keyword"}
"""An outcome that names a colour would confuse in any other."""


def ink(name: str) -> QColor:
    return colour(name, is_dark())


def ink_of(outcome: Outcome, rank: int = 0) -> QColor:
    if outcome is Apart.CUT_OFF:
        return QColor(CUT_COLOUR)
    if isinstance(outcome, Apart):
        return ink("danger" if outcome is Apart.FAILED else "faint")
    return ink(_NAMED.get(outcome.lower()) or _SERIES[rank % len(_SERIES)])


def write(
    painter: QPainter,
    place: QRect | QRectF,
    text: str,
    pen: QColor,
    alignment: Qt.AlignmentFlag = LEFT,
    strong: bool = False,
) -> int:
    """One line, with an ellipsis if it must. Returns its width."""
    font = painter.font()
    font.setWeight(QFont.Weight.DemiBold if strong else QFont.Weight.Normal)
    painter.setFont(font)
    painter.setPen(pen)
    metrics = painter.fontMetrics()
    text = metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, int(place.width()))
    painter.drawText(QRectF(place), alignment, text)
    return metrics.horizontalAdvance(text)
