"""The menu bar. Every action has an entry here, and the shortcuts live on these entries."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu

import resources
from ui.transcript.commands import Command

if TYPE_CHECKING:
    from ui.window import Window

_STARTS_A_SECTION = (Command.RETRY, Command.EDIT, Command.PREVIOUS_BRANCH, Command.COPY)
_THEMES = {
    "&Follow the system": Qt.ColorScheme.Unknown,
    "&Light": Qt.ColorScheme.Light,
    "&Dark": Qt.ColorScheme.Dark,
}


def _add(menu: QMenu, text: str, action: Callable[[], object], shortcuts: str = "") -> QAction:
    entry = menu.addAction(text)
    entry.setShortcuts(QKeySequence.listFromString(shortcuts) if shortcuts else [])
    entry.triggered.connect(lambda: action())
    return entry


class Menus:
    def __init__(self, window: Window) -> None:
        self._window = window
        self._commands: dict[Command, QAction] = {}
        bar = window.menuBar()
        self._fill_chat(bar.addMenu("&Chat"))
        self._fill_model(window.header.model_menu)
        bar.addMenu(window.header.model_menu)
        self._fill_reply(bar.addMenu("&Reply"))
        self._fill_view(bar.addMenu("&View"))

    def refresh(self) -> None:
        for command, entry in self._commands.items():
            entry.setEnabled(self._window.transcript.view_for(command) is not None)
        self._stop.setEnabled(self._window.session.models.busy)

    def _fill_chat(self, menu: QMenu) -> None:
        window, composer = self._window, self._window.composer
        _add(menu, "&New chat", window.session.chats.new_chat, "Ctrl+N")
        menu.addSeparator()
        _add(menu, "&Send\tEnter", composer.send)
        self._stop = _add(menu, "S&top", window.session.models.stop, "Esc")
        menu.addSeparator()
        for text, switch, shortcut in (
            ("&Prefill", composer.prefill_button, "Ctrl+P"),
            ("Think &first", composer.think_first, ""),
            ("&Raw", composer.raw, ""),
        ):
            entry = _add(menu, text, switch.click, shortcut)
            entry.setCheckable(True)
            entry.setChecked(switch.isChecked())
            switch.toggled.connect(entry.setChecked)
        menu.addSeparator()
        _add(menu, "&Quit", window.close, "Ctrl+Q")

    def _fill_model(self, menu: QMenu) -> None:
        window, models = self._window, self._window.session.models
        _add(menu, "&Open a GGUF…", window.choose_model, "Ctrl+O")
        menu.addSeparator()
        _add(menu, "Tiny sample (<&think> format)", partial(models.open, resources.SAMPLE_THINK))
        _add(menu, "Tiny sample (&harmony format)", partial(models.open, resources.SAMPLE_HARMONY))
        menu.addSeparator()
        menu.addMenu(window.header.reasoning_menu)
        _add(menu, "O&verride the template…", window.override_template)

    def _fill_reply(self, menu: QMenu) -> None:
        for command in Command:
            if command in _STARTS_A_SECTION:
                menu.addSeparator()
            run = partial(self._run, command)
            self._commands[command] = _add(menu, command.text, run, command.shortcuts)

    def _fill_view(self, menu: QMenu) -> None:
        window = self._window
        _add(menu, "&Chats", window.toggle_sidebar, "Ctrl+Shift+B")
        _add(menu, "&Settings", partial(window.toggle_inspector, window.settings_form), "Ctrl+,")
        _add(menu, "&Prompt", partial(window.toggle_inspector, window.prompt_view), "Ctrl+I")
        menu.addSeparator()
        themes = QActionGroup(menu)
        for text, scheme in _THEMES.items():
            entry = themes.addAction(_add(menu, text, partial(window.theme.choose, scheme)))
            entry.setCheckable(True)
            entry.setChecked(scheme is Qt.ColorScheme.Unknown)

    def _run(self, command: Command) -> None:
        if view := self._window.transcript.view_for(command):
            view.run(command)
