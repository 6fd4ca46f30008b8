"""What a message and a reply have in common: commands, and a place among branches."""

from collections.abc import Callable

from PySide6.QtWidgets import QFrame, QPushButton, QWidget

from app.chat.message import Message
from app.chat.reply import Channel, Reply
from app.chat.tree import Node
from ui.state.chats import Chats
from ui.state.session import Session
from ui.text_box import TextBox
from ui.transcript.commands import Command
from ui.widgets import button, label, panel, row

Offers = dict[Command, Callable[[], object]]


def branch_offers(node: Node, chats: Chats) -> Offers:
    offers = Offers()
    if node is not node.siblings[0]:
        offers[Command.PREVIOUS_BRANCH] = lambda: chats.show_sibling(node, -1)
    if node is not node.siblings[-1]:
        offers[Command.NEXT_BRANCH] = lambda: chats.show_sibling(node, +1)
    return offers


class TurnView(QFrame):
    def __init__(self, node: Node, session: Session) -> None:
        super().__init__()
        self.node = node
        """It can be exchanged until the first `refresh`, so that a view can be made early."""
        self._session = session
        self._chats = session.chats
        self._buttons: list[tuple[Command, QPushButton]] = []
        self.position = label(role="muted")
        self._arrows = {
            Command.PREVIOUS_BRANCH: button("‹", lambda: self.run(Command.PREVIOUS_BRANCH), "link"),
            Command.NEXT_BRANCH: button("›", lambda: self.run(Command.NEXT_BRANCH), "link"),
        }
        for command, arrow in self._arrows.items():
            arrow.setProperty("arrow", True)
            arrow.setAccessibleName(command.text)
            arrow.setToolTip(f"{command.text} ({command.shortcuts})")
        previous, following = self._arrows.values()
        self._switcher: QWidget = panel(row(previous, self.position, following, spacing=0))

    def offers(self) -> Offers:
        """The commands that apply right now."""
        return branch_offers(self.node, self._chats)

    @property
    def boxes(self) -> dict[Channel, TextBox]:
        """A message's text counts as an answer."""
        raise NotImplementedError

    def continuation(self) -> tuple[tuple[Message, ...], Reply] | None:
        """What would be sent in this turn's place: any new message, and the start of the reply."""
        raise NotImplementedError

    def reveal(self, channel: Channel) -> None:
        """Make sure that a box is not folded away."""

    def take_focus(self) -> None:
        boxes = [box for box in self.boxes.values() if box.isVisible()]
        next((box for box in reversed(boxes) if box.text), boxes[-1]).setFocus()

    def run(self, command: Command) -> None:
        if action := self.offers().get(command):
            action()

    def refresh(self) -> None:
        offers, siblings = self.offers(), self.node.siblings
        for command, widget in self._buttons:
            widget.setVisible(command in offers)
        for command, arrow in self._arrows.items():
            arrow.setEnabled(command in offers)
        self._switcher.setVisible(len(siblings) > 1)
        self.position.setText(f"{siblings.index(self.node) + 1} / {len(siblings)}")

    def _button(self, command: Command, role: str = "link", text: str = "") -> QPushButton:
        """A button that is there whenever its command is on offer."""
        widget = button(text or command.text, lambda: self.run(command), role)
        widget.setToolTip(command.shortcuts.partition(";")[0].replace("Return", "Enter"))
        self._buttons.append((command, widget))
        return widget
