"""The list of chats."""

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QFrame, QListWidget

from ui.state.chats import Chats
from ui.widgets import button, column, label


class Sidebar(QFrame):
    def __init__(self, chats: Chats) -> None:
        super().__init__()
        self.setProperty("role", "sidebar")
        self.setFixedWidth(230)
        self._chats = chats
        self.list = QListWidget()
        self.list.setAccessibleName("Chats")
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.currentRowChanged.connect(lambda index: chats.show_chat(chats.all[index]))
        self.setLayout(
            column(
                button("New chat", chats.new_chat, "primary"),
                self.list,
                label("Chats last until you quit.", "muted"),
                spacing=12,
                margins=(14, 14, 14, 14),
            )
        )
        chats.path_changed.connect(self._refresh)
        chats.activity_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        with QSignalBlocker(self.list):
            while self.list.count() < len(self._chats.all):
                self.list.addItem("")
            for index, chat in enumerate(self._chats.all):
                self.list.item(index).setText("● " * (chat is self._chats.generating) + chat.title)
            self.list.setCurrentRow(self._chats.all.index(self._chats.current))
