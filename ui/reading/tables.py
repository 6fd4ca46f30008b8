"""Makes a table wider than its pane, where Qt would otherwise break words to make it fit."""

import re
from collections.abc import Sequence

from PySide6.QtGui import QFont, QFontMetricsF, QTextLength, QTextTable

from ui.reading.formulas import OBJECT, Formulas
from ui.reading.lines import Line
from ui.reading.style import FULL_WIDTH, Style

_WORD = re.compile(r"[^\s\u2e80-\uffff]{1,24}")
"""CJK text can break anywhere, and so may a word that is longer than this."""
_NARROWEST = "mmm"


class Table:
    def __init__(self, frame: QTextTable) -> None:
        self.frame = frame
        self._needed = 0.0

    def measure(self, cells: Sequence[Line], style: Style, formulas: Formulas) -> None:
        font = self.frame.document().defaultFont()
        font.setWeight(QFont.Weight.DemiBold)
        metrics, columns = QFontMetricsF(font), self.frame.columns()
        self._needed = 0
        for column in range(columns):
            runs = [run for cell in cells[column::columns] for run in cell.runs]
            words = sorted(_WORD.findall(" ".join(run.text for run in runs)), key=len)[-3:]
            widths = [metrics.horizontalAdvance(word) for word in (_NARROWEST, *words)]
            widths += [formulas.width(r.target, style.em) for r in runs if r.text == OBJECT]
            self._needed += max(widths) + 2 * style.padding

    def fit(self, room: float) -> None:
        layout = self.frame.format()
        fits = self._needed <= room - layout.leftMargin()
        width = FULL_WIDTH if fits else QTextLength(QTextLength.Type.FixedLength, self._needed)
        if width != layout.width():
            layout.setWidth(width)
            self.frame.setFormat(layout)
