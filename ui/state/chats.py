"""The chats, the edits that are open in them, and the reply that is being generated."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, Signal

from app.chat import edits
from app.chat.message import Message
from app.chat.prefill import Prefill
from app.chat.reply import Channel, Ending, Growth, Reply, Stop
from app.chat.tree import Chat, History, Node
from app.engine.interface import Progress
from app.errors import StoppedError, UserError
from app.generation import Generation, Replaced, Update
from ui.state.edit import Edit
from ui.state.models import Models
from ui.state.preferences import Preferences
from ui.state.tasks import Tasks

_Place = Callable[[Reply], Node]
"""Puts a reply into the tree, once it is certain that it can start."""


class Chats(QObject):
    path_changed = Signal()
    """Another chat or branch is in view, or it has another turn."""
    node_changed = Signal(Node)
    started = Signal(Node)
    activity_changed = Signal()

    def __init__(self, models: Models, preferences: Preferences, tasks: Tasks) -> None:
        super().__init__()
        self._models, self._preferences, self._tasks = models, preferences, tasks
        self.all = [Chat()]
        self.current = self.all[0]
        self.running: Node | None = None
        self._running_tokens = 0
        self._generating: list[Chat] = []
        # Open edits are kept here, so that they outlast a visit to another branch or chat.
        self.reply_edits: dict[Node, Edit] = {}
        self.message_edits: dict[Node, str] = {}

    @property
    def generating(self) -> Chat | None:
        """The chat whose reply is running, is about to start, or waits for its model to load."""
        return self._generating[-1] if self._generating else None

    @property
    def tokens_in_use(self) -> int | None:
        """How much of the context the chat in view takes, where this model has counted it."""
        last, model = self.current.last, self._models.model
        if last is self.running:
            return self._running_tokens
        record = last.turn.record if isinstance(last.turn, Reply) else None
        if record and model and record.model == model.name:
            return record.prompt_tokens + record.generated_tokens
        return None

    def new_chat(self) -> None:
        if self.all[0].path:
            self.all.insert(0, Chat())
        self.show_chat(self.all[0])

    def show_chat(self, chat: Chat) -> None:
        self.current = chat
        self.path_changed.emit()

    def show_sibling(self, node: Node, step: int) -> None:
        index = node.siblings.index(node) + step
        if 0 <= index < len(node.siblings):
            node.siblings[index].choose()
            self.path_changed.emit()

    # Starting a reply. If that fails, nothing changes and typed text stays where it is.

    def send(self, text: str, prefill: Prefill, accepted: Callable[[], None]) -> None:
        if self.generating is None:
            self._ask(self.current.last, text, prefill, accepted)
        elif self.generating is not self.current:
            title = self.generating.title[:40]
            self._tasks.failed.emit(UserError(f"“{title}” is still replying. Wait, or press Stop."))

    def resend(self, node: Node) -> None:
        """Send an edited message, on a new branch."""
        assert node.parent is not None
        self._ask(node.parent, self.message_edits[node], Prefill(), lambda: self.close_edit(node))

    def retry(self, node: Node) -> None:
        self._branch(node, node.draft or Reply())

    def continue_from(self, node: Node, channel: Channel, index: int) -> None:
        self._branch(node, self.cut(node, channel, index))

    def new_answer(self, node: Node) -> None:
        draft, edit = edits.open_answer(self.as_shown(node)), self.reply_edits.get(node)
        if edit and edit.has_typed(Channel.ANSWER):  # The new answer must not cost the typed one.
            self.save_edit(node)
        self._branch(node, draft)

    def continue_reply(self, node: Node) -> None:
        parent = node.parent
        assert parent is not None

        def place(reply: Reply) -> Node:
            if node.children:  # They answer the reply as it was, so it has to stay.
                return parent.add(reply, node.draft)
            node.turn = reply
            return node

        self._start(parent, node.reply, place)

    def enlarge_context(self, node: Node) -> None:
        self._preferences.set(context=self._models.larger_context)
        self.continue_reply(node)

    # Editing

    def edit_reply(self, node: Node) -> Edit:
        """The open edit of a reply. Opening one pauses the reply."""
        if node not in self.reply_edits:
            self.reply_edits[node] = Edit(node.reply)
            if node is self.running:
                self._models.stop()
        return self.reply_edits[node]

    def as_shown(self, node: Node) -> Reply:
        return self.reply_edits[node].revised() if node in self.reply_edits else node.reply

    def cut(self, node: Node, channel: Channel, index: int) -> Reply:
        return edits.cut(self.as_shown(node), channel, index)

    def save_edit(self, node: Node) -> None:
        edit = self.reply_edits[node]
        self.close_edit(node)
        if edit.modified:
            node.branch_with(edit.saved())
            self.path_changed.emit()

    def close_edit(self, node: Node) -> None:
        self.reply_edits.pop(node, None)
        self.message_edits.pop(node, None)
        self.node_changed.emit(node)

    # Generating

    def _ask(self, parent: Node, text: str, prefill: Prefill, accepted: Callable[[], None]) -> None:
        message, draft = Message(text), prefill.draft()

        def place(reply: Reply) -> Node:
            accepted()
            return parent.add(message).add(reply, draft)

        self._start(parent, draft, place, message)

    def _branch(self, node: Node, draft: Reply) -> None:
        parent, draft = node.parent, replace(draft, record=None)
        assert parent is not None
        used = self._edited_texts(node)

        def place(reply: Reply) -> Node:
            if self._edited_texts(node) == used:  # Whatever was typed since then stays open.
                self.close_edit(node)
            return parent.add(reply, draft)

        self._start(parent, draft, place)

    def _edited_texts(self, node: Node) -> list[str]:
        return list(self.reply_edits[node].texts.values()) if node in self.reply_edits else []

    def _start(self, parent: Node, draft: Reply, place: _Place, *new: Message) -> None:
        async def generate(chat: Chat) -> None:
            try:
                await self._generate(chat, parent, draft, place, *new)
            finally:
                self._generating.remove(chat)
                self.activity_changed.emit()

        self._generating.append(self.current)
        self.activity_changed.emit()
        self._tasks.start(generate(self.current))

    async def _generate(
        self, chat: Chat, parent: Node, draft: Reply, place: _Place, *new: Message
    ) -> None:
        models = self._models
        async with models.turn() as (model, stop):
            settings = self._preferences.checked()
            history = self._history(chat, parent, *new)
            # Continuing with the same seed gives the text that an uncut reply would have had.
            seed = draft.record.seed if draft.record and settings.seed is None else None
            generation = await models.prompt_thread.call(
                lambda: Generation(model, settings, history, draft, seed)
            )
            if stop.is_set():
                raise StoppedError
            self._running_tokens = generation.prompt_tokens
            node = self.running = place(generation.opening)
            if node in self.reply_edits:  # It was typed in while it waited to be continued.
                stop.set()
            # The engine starts first, and reads the prompt while the widgets are being built.
            finished = models.engine_thread.stream(
                partial(generation.run, stop=stop), partial(self._apply, node)
            )
            self.path_changed.emit()
            self.node_changed.emit(node)
            self.started.emit(node)
            try:
                node.turn = await finished
            except Exception as error:
                node.reply.ending = Ending(Stop.ERROR, cause=repr(error))
                raise
            finally:
                self.running = None
                self.node_changed.emit(node)

    def _history(self, chat: Chat, parent: Node, *new: Message) -> History:
        for node in parent.ancestry():
            edit = self.reply_edits.get(node)
            if (edit and edit.modified) or node in self.message_edits:
                raise UserError("An earlier turn is being edited. Finish or cancel that first.")
        return chat.history(parent, *new)

    def _apply(self, node: Node, updates: list[Update]) -> None:
        for update in updates:
            match update:
                case Growth():
                    node.reply.grow(update)
                    self._running_tokens += 1
                case Replaced(reply):
                    node.turn = reply
        self._models.report(updates[-1] if isinstance(updates[-1], Progress) else None)
        self.node_changed.emit(node)
