"""Plain text that is as tall as it needs to be, with tints and a mark that are not part of it."""

import math
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QMimeData, QRect, QSignalBlocker, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QDragEnterEvent,
    QFocusEvent,
    QKeyEvent,
    QPainter,
    QPaintEvent,
    QTextBlockFormat,
    QTextCursor,
)
from PySide6.QtWidgets import QSizePolicy, QTextEdit

from ui.scrolling import EndFollower
from ui.theme import CURRENT_MATCH_COLOUR, MATCH_COLOUR, wash

Range = tuple[int, int]
Tint = tuple[int, int, QColor]
"""A range of characters, counted as Python counts them."""

_MARK_WIDTH = 20
_LINE_GAP = 4


def _utf16_length(text: str) -> int:
    """Qt counts in UTF-16, where an emoji takes two places."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _plain(text: str) -> str:
    return text.replace("\u2029", "\n")


def local_files(data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]


class TextBox(QTextEdit):
    edited = Signal()
    """The user changed the text."""
    submitted = Signal()
    focused = Signal()
    files_dropped = Signal(list)
    """Files were pasted, as a list of `Path`. Dragged ones are left to the window."""

    def __init__(
        self,
        name: str,
        placeholder: str = "",
        max_height: int = 0,
        enter_submits: bool = False,
        room_for_mark: bool = False,
    ) -> None:
        """Past `max_height`, it scrolls unless its layout has more room to give."""
        super().__init__(acceptRichText=False, tabChangesFocus=True, placeholderText=placeholder)
        self.setAccessibleName(name)
        self._max_height = max_height or math.inf
        self._enter_submits = enter_submits
        self._text = ""
        self._content_height = 0
        self._tints: Sequence[Tint] | None = None
        """None if the text has changed under them."""
        self._tinted: list[QTextEdit.ExtraSelection] = []
        self._matched: list[QTextEdit.ExtraSelection] = []
        self._mark: tuple[str, QColor] | None = None
        self.end = EndFollower(self.verticalScrollBar(), following=False)
        self._format_document(room_for_mark)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.document().documentLayout().documentSizeChanged.connect(self._fit)
        self.textChanged.connect(self._notice_edit)

    @property
    def text(self) -> str:
        return self._text

    @property
    def caret(self) -> int:
        """The end of the selection, if there is one."""
        before = QTextCursor(self.document())
        before.setPosition(self.textCursor().selectionEnd(), QTextCursor.MoveMode.KeepAnchor)
        return len(before.selectedText())

    def show_text(self, text: str) -> None:
        """Text that only grows is appended, which leaves the caret and the selection alone."""
        if text == self._text:
            return
        with QSignalBlocker(self):
            self.setUndoRedoEnabled(False)
            if text.startswith(self._text):
                self._append(text[len(self._text) :])
            else:
                self.replace_text(text)
                self._tints = None
            self.setUndoRedoEnabled(True)
        self._text = text

    def replace_text(self, text: str) -> None:
        """As if the user had typed it, so that it can be undone."""
        cursor = self.textCursor()
        cursor.select(QTextCursor.SelectionType.Document)
        cursor.insertText(text)

    def show_tints(self, tints: Sequence[Tint]) -> None:
        if tints == self._tints:
            return
        self._tints = tints
        selections, index, position = [], 0, 0
        for start, end, colour in tints:
            first = position + _utf16_length(self._text[index:start])
            index, position = end, first + _utf16_length(self._text[start:end])
            cursor = QTextCursor(self.document())
            cursor.setPosition(first)
            cursor.setPosition(position, QTextCursor.MoveMode.KeepAnchor)
            cursor.setKeepPositionOnInsert(True)
            selection = QTextEdit.ExtraSelection()
            selection.cursor = cursor
            selection.format.setBackground(wash(colour))
            selection.format.setFontUnderline(True)
            selection.format.setUnderlineColor(colour)
            selections.append(selection)
        self._tinted = selections
        self.setExtraSelections(self._tinted + self._matched)

    def show_matches(self, ranges: Sequence[Range], current: Range | None) -> None:
        self._matched = []
        for match in ranges:
            selection = QTextEdit.ExtraSelection()
            selection.cursor = self._cursor_over(*match)
            colour = CURRENT_MATCH_COLOUR if match == current else MATCH_COLOUR
            selection.format.setBackground(colour)
            self._matched.append(selection)
        self.setExtraSelections(self._tinted + self._matched)

    def rect_of(self, index: int) -> QRect:
        """Where a character is in the viewport. A box that scrolls brings it into view."""
        cursor, bar = self._cursor_over(index, index), self.verticalScrollBar()
        place, view = self.cursorRect(cursor), self.viewport().rect()
        if place.top() < view.top() or place.bottom() > view.bottom():
            self.end.follow(False)
            bar.setValue(bar.value() + place.center().y() - view.center().y())
        return self.cursorRect(cursor)

    def _cursor_over(self, start: int, end: int) -> QTextCursor:
        cursor = QTextCursor(self.document())
        cursor.setPosition(_utf16_length(self._text[:start]))
        cursor.setPosition(_utf16_length(self._text[:end]), QTextCursor.MoveMode.KeepAnchor)
        return cursor

    @property
    def mark(self) -> str:
        return self._mark[0] if self._mark else ""

    def show_mark(self, mark: tuple[str, QColor] | None) -> None:
        """A sign after the text. It is only painted, so it cannot be copied or edited."""
        if mark != self._mark:
            self._mark = mark
            self.viewport().update()

    def sizeHint(self) -> QSize:
        height = max(self._content_height, self.fontMetrics().lineSpacing() + 2)
        frame = self.contentsMargins()
        return QSize(60, int(min(height, self._max_height)) + frame.top() + frame.bottom())

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        self.end.follow(False)
        self.focused.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        shifted = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        if is_enter and self._enter_submits and not shifted:
            self.submitted.emit()
        elif is_enter and shifted and not self.isReadOnly():
            self.insertPlainText("\n")  # Qt would insert U+2028, which no model expects.
            self.ensureCursorVisible()
        else:
            super().keyPressEvent(event)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if local_files(event.mimeData()):
            event.ignore()
        else:
            super().dragEnterEvent(event)

    def canInsertFromMimeData(self, source: QMimeData) -> bool:
        return bool(local_files(source)) or super().canInsertFromMimeData(source)

    def insertFromMimeData(self, source: QMimeData) -> None:
        if files := local_files(source):
            self.files_dropped.emit(files)
        else:
            super().insertFromMimeData(source)

    def createMimeDataFromSelection(self) -> QMimeData:
        data = QMimeData()
        data.setText(_plain(self.textCursor().selectedText()))
        return data

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self._mark:
            end = QTextCursor(self.document())
            end.movePosition(QTextCursor.MoveOperation.End)
            place = self.cursorRect(end).adjusted(0, 0, _MARK_WIDTH, 0)
            with QPainter(self.viewport()) as painter:
                painter.setPen(self._mark[1])
                painter.drawText(place, Qt.AlignmentFlag.AlignCenter, self._mark[0])

    def _format_document(self, room_for_mark: bool) -> None:
        document = self.document()
        document.setDocumentMargin(1)
        margins = document.rootFrame().frameFormat()
        margins.setRightMargin(_MARK_WIDTH if room_for_mark else 1)
        document.rootFrame().setFrameFormat(margins)
        spacing = QTextBlockFormat()  # Each new paragraph inherits it.
        spacing.setLineHeight(_LINE_GAP, QTextBlockFormat.LineHeightTypes.LineDistanceHeight.value)
        QTextCursor(document).setBlockFormat(spacing)
        document.clearUndoRedoStacks()

    def _append(self, text: str) -> None:
        caret = self.textCursor()
        anchor, position = caret.anchor(), caret.position()
        end = QTextCursor(self.document())
        end.movePosition(QTextCursor.MoveOperation.End)
        end.insertText(text)
        if anchor != position and self.textCursor().selectionEnd() != max(anchor, position):
            caret.setPosition(anchor)
            caret.setPosition(position, QTextCursor.MoveMode.KeepAnchor)
            self.setTextCursor(caret)

    def _notice_edit(self) -> None:
        # toPlainText would turn no-break spaces into spaces.
        text = _plain(self.document().toRawText())
        if text != self._text:
            self._text, self._tints = text, None
            self.edited.emit()

    def _fit(self, size: QSizeF) -> None:
        self._content_height = math.ceil(size.height())
        if self._content_height > self._max_height:
            self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAsNeeded)
        self.updateGeometry()
