"""The system prompt of the chat in view, and the saved ones."""

from functools import partial

from PySide6.QtWidgets import QFrame, QMenu

from ui.saved import SavedMenu
from ui.state.edit import displayed
from ui.state.session import Session
from ui.text_box import TextBox
from ui.widgets import STRETCH, add_action, column, label, literal, menu_button, row


class SystemPrompt(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._chats, self._preferences = session.chats, session.preferences
        self.box = TextBox("System prompt", "Instructions for this chat", max_height=160)
        self.box.setProperty("role", "field")
        self.box.edited.connect(lambda: self._chats.set_system(self.box.text))
        self.menu = SavedMenu(
            "Saved s&ystem prompts",
            self._preferences,
            "system_prompts",
            lambda: self.box.text,
            self.box.replace_text,
            self,
        )
        self._defaults = QMenu("&New chats start with", self)
        self.menu.aboutToShow.connect(self._offer_defaults)
        saved = menu_button("Saved ▾", "Saved system prompts", self.menu, "link")
        heading = row(label("SYSTEM PROMPT", "heading"), STRETCH, saved)
        self.setLayout(column(heading, self.box, spacing=4))
        session.shelf.shown.connect(self._show_chat)
        self._show_chat()

    def _show_chat(self) -> None:
        self.box.show_text(displayed(self._chats.current.system))
        self.box.document().clearUndoRedoStacks()

    def _offer_defaults(self) -> None:
        self._defaults.clear()
        saved, chosen = self.menu.saved, self._preferences.profile.default_system_prompt
        for name in ("", *saved):
            choose = partial(self._preferences.remember, default_system_prompt=name)
            is_chosen = name == (chosen if chosen in saved else "")
            add_action(self._defaults, literal(name) or "None", choose, checked=is_chosen)
        if saved:
            self.menu.addMenu(self._defaults)
