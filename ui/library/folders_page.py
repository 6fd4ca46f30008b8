"""The folders that are searched for models."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog

from ui.library.page import Page
from ui.library.table import Row, Table
from ui.state.library import Library
from ui.widgets import button, label, row


class FoldersPage(Page):
    def __init__(self, library: Library) -> None:
        about = "Other programs' model folders are searched anyway. Nothing is copied or moved."
        remover = button("Remove", lambda: library.remove_folder(self.table.selected.path))
        adder = button("Add a folder…", lambda: self._choose(), "primary")
        table = Table("Folders that are searched", ("Folder", "Source"))
        super().__init__(row(label(about, "muted", wrap=True)), table, remover, adder)
        self._library, self._remover = library, remover
        self.setFocusProxy(table)
        table.moved.connect(self._describe)
        library.surveyed.connect(self._refresh)
        library.folder_refused.connect(self._refuse)
        self._refresh()

    def _choose(self) -> None:
        dialog = QFileDialog(self, "Add a folder of models", str(Path.home()))
        dialog.setFileMode(QFileDialog.FileMode.Directory)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.fileSelected.connect(lambda name: self._library.add_folder(Path(name)))
        dialog.open()

    def _refuse(self, reason: str) -> None:
        self.say(reason, is_fault=True)

    def _refresh(self) -> None:
        folders = self._library.survey.folders if self._library.survey else {}
        self.table.show_rows([Row(f, f, (str(f.path), f.source)) for f in folders])

    def _describe(self) -> None:
        survey, folder = self._library.survey, self.table.selected
        self._remover.setEnabled(folder is not None and folder.is_added)
        if survey and folder and (trouble := survey.folders[folder]):
            self.say(trouble, is_fault=True)
        else:
            self.say("Removing a folder deletes nothing." if self._remover.isEnabled() else "")
