"""The main window: puts the parts together."""

from pathlib import Path

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QCloseEvent, QResizeEvent
from PySide6.QtWidgets import (
    QApplication,
    QFileDialog,
    QMainWindow,
    QMessageBox,
    QStackedWidget,
    QTabWidget,
    QWidget,
)

from app.chat.message import Message
from app.chat.reply import Reply
from app.chat.tree import History
from ui.composer import Composer
from ui.header import Header
from ui.inspector.prompt_view import PromptView
from ui.inspector.settings_form import SettingsForm
from ui.menus import Menus
from ui.problems import Problems
from ui.sidebar import Sidebar
from ui.state.session import Session
from ui.theme import Theme
from ui.transcript.reply_view import ReplyView
from ui.transcript.transcript import Transcript
from ui.welcome import SamplePrompts, Welcome
from ui.widgets import column, panel, row

_SIZE = QSize(1280, 840)
_INSPECTOR_WIDTH = 310
_COMFORTABLE_CHAT = 680
_SMALLEST_CHAT = QSize(550, 560)


class Window(QMainWindow):
    closed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setWindowTitle("Midthought")
        self.session = session
        self.theme = Theme(self)
        self.sidebar = Sidebar(session.chats)
        self.header = Header(session, lambda: self.toggle_inspector(self.settings_form))
        self.problems = Problems(session, self.override_template)
        self.welcome = Welcome(session.models, self.choose_model)
        self.transcript = Transcript(session)
        self.composer = Composer(session)
        self.sample_prompts = SamplePrompts(session.models, self.composer.send_text)
        self.settings_form = SettingsForm(session)
        self.prompt_view = PromptView(session, self._next_request)
        self._wants_sidebar: bool | None = None
        self._may_discard = False
        self._lay_out()
        self._menus = Menus(self)
        self._connect()
        self._show_chat()
        self.resize(_SIZE.boundedTo(self.screen().availableSize()))
        self.composer.setFocus()

    def choose_model(self) -> None:
        file = None if self.session.models.is_sample else self.session.models.file
        folder = file.path.parent if file else Path.home()
        dialog = QFileDialog(
            self, "Open a model", str(folder), "GGUF models (*.gguf);;All files (*)"
        )
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.fileSelected.connect(lambda name: self.session.models.open(Path(name)))
        dialog.open()

    def override_template(self) -> None:
        if not self.settings_form.isVisible():
            self.toggle_inspector(self.settings_form)
        self.settings_form.reveal("template")

    def toggle_inspector(self, page: QWidget) -> None:
        self._inspector.setVisible(not page.isVisible())
        self._tabs.setCurrentWidget(page)
        self._fit_sidebar()

    def toggle_sidebar(self) -> None:
        self._wants_sidebar = self.sidebar.isHidden()
        self._fit_sidebar()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_sidebar()

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._may_discard or not any(chat.path for chat in self.session.chats.all):
            self.closed.emit()
            return
        event.ignore()
        buttons = QMessageBox.StandardButton
        question = QMessageBox(self, text="Chats are not saved. Quit and discard them?")
        question.setStandardButtons(buttons.Discard | buttons.Cancel)
        question.setDefaultButton(buttons.Cancel)
        question.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        question.button(buttons.Discard).clicked.connect(self._discard_and_close)
        question.open()

    def _discard_and_close(self) -> None:
        self._may_discard = True
        self.close()

    def _lay_out(self) -> None:
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome)
        self._pages.addWidget(self.transcript)
        chat = column(self.header, self.problems, spacing=0)
        chat.addWidget(self._pages, stretch=1)
        chat.addLayout(column(self.sample_prompts, self.composer, margins=(22, 6, 22, 16)))
        self._tabs = QTabWidget()
        self._tabs.addTab(self.settings_form, "Settings")
        self._tabs.addTab(self.prompt_view, "Prompt")
        self._inspector = panel(column(self._tabs, margins=(1, 0, 0, 0)), "inspector")
        self._inspector.setFixedWidth(_INSPECTOR_WIDTH)
        self._inspector.hide()
        self.setCentralWidget(panel(row(self.sidebar, chat, self._inspector, spacing=0)))

    def _connect(self) -> None:
        chats, models = self.session.chats, self.session.models
        chats.path_changed.connect(self._show_chat)
        self.transcript.focus_released.connect(self.composer.setFocus)
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        for signal in (
            *(chats.path_changed, chats.node_changed, models.changed, application.focusChanged),
            *(self.composer.changed, self.transcript.caret_moved, self.session.preferences.changed),
        ):
            signal.connect(self._refresh)

    def _refresh(self) -> None:
        self._menus.refresh()
        self.prompt_view.refresh()

    def _show_chat(self) -> None:
        has_turns = bool(self.session.chats.current.path)
        self._pages.setCurrentWidget(self.transcript if has_turns else self.welcome)
        if not has_turns and not self.sidebar.list.hasFocus():
            self.composer.setFocus()

    def _fit_sidebar(self) -> None:
        """Until the user says otherwise, the list of chats gives way when room is short."""
        inspector = 0 if self._inspector.isHidden() else _INSPECTOR_WIDTH
        fits = self.width() - inspector - self.sidebar.width() >= _COMFORTABLE_CHAT
        self.sidebar.setVisible(fits if self._wants_sidebar is None else self._wants_sidebar)
        # The layout's own minimum would count a sidebar that is ready to give way.
        sidebar = self.sidebar.width() if self._wants_sidebar else 0
        self.setMinimumSize(_SMALLEST_CHAT + QSize(inspector + sidebar, 0))

    def _next_request(self) -> tuple[History, Reply]:
        """What Continue from here would send while a reply is edited, and otherwise Send."""
        chat = self.session.chats.current
        for view in self.transcript.views:
            if isinstance(view, ReplyView) and view.editing and view.node.parent:
                return chat.history(view.node.parent), view.continuation()
        message = Message(self.composer.message.text)
        return chat.history(chat.last, message), self.composer.prefill().draft()
