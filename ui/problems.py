"""The strips under the header that say what went wrong, and what has just been done."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QTimer

from app.chat.notices import Notice
from app.chat.tree import Chat
from app.errors import TemplateError, UserError
from app.models.names import display_name
from app.store.failures import DamagedError
from app.store.recovery import offer
from ui.banner import Banner
from ui.state.session import Session
from ui.widgets import button

_UNDO_MILLISECONDS = 20_000


class Problems(Banner):
    def __init__(self, session: Session, override_template: Callable[[], None]) -> None:
        override = button("Override the template…", override_template)
        load = button("Load it", lambda: session.models.open(self._withheld))
        super().__init__(override, load, button("Dismiss", lambda: self.show_notice(None), "link"))
        self._override, self._load = override, load
        self._models, self._preferences = session.models, session.preferences
        self._error: UserError | None = None
        self._withheld = Path()
        session.tasks.failed.connect(self._show_error)
        session.models.loaded.connect(self._describe_model)
        session.models.withheld.connect(self._explain_withheld)
        session.models.dialect_changed.connect(self._forget_template_error)
        session.replies.placed.connect(self._forget_error)

    def _show(self, notice: Notice | None, role: str, override: bool, load: bool = False) -> None:
        self._override.setVisible(override)
        self._load.setVisible(load)
        self.show_notice(notice, role)

    def _show_error(self, error: UserError) -> None:
        self._error = error
        self._show(Notice("", str(error)), "error", override=isinstance(error, TemplateError))

    def _forget_error(self) -> None:
        if self._error:
            self._error = None
            self.show_notice(None)

    def _forget_template_error(self) -> None:
        if isinstance(self._error, TemplateError) and self._models.dialect:
            self._forget_error()

    def _describe_model(self) -> None:
        model, self._error = self._models.require(), None
        words = [text for caution in model.cautions(self._preferences.settings) for text in caution]
        notice = Notice(words[0], " ".join(words[1:])) if words else None
        self._show(notice, "warning", override=not model.template)

    def _explain_withheld(self, path: Path) -> None:
        self._withheld = path
        why = f"{display_name(path)} was at work then, so it has not been loaded again."
        self._show(Notice("Midthought closed unexpectedly.", why), "warning", False, load=True)


class StorageTrouble(Banner):
    """It cannot be dismissed: it stays for as long as something may be unsaved."""

    def __init__(self, session: Session) -> None:
        restore = button("Restore", session.shelf.restore, "primary")
        super().__init__(restore)
        self._storage, self._restore = session.storage, restore
        self._storage.trouble_changed.connect(self._refresh)

    def _refresh(self) -> None:
        trouble = self._storage.trouble
        self._restore.setVisible(is_damaged := isinstance(trouble, DamagedError))
        if is_damaged:
            self.show_notice(Notice("", f"{trouble} {offer(self._storage.folder)}"), "error")
        else:
            advice = "Nothing is lost while Midthought stays open, and it keeps trying."
            notice = Notice("Not saved.", f"{trouble} {advice}")
            self.show_notice(notice if trouble else None, "error")


class News(Banner):
    def __init__(self, session: Session) -> None:
        undo = button("Undo", session.shelf.undelete)
        super().__init__(undo, button("Dismiss", self._clear, "link"))
        self._undo = undo
        self._timer = QTimer(self, singleShot=True, interval=_UNDO_MILLISECONDS)
        self._timer.timeout.connect(self._clear)
        session.shelf.deleted.connect(self._offer_undo)
        session.shelf.undeleted.connect(self._clear)
        session.shelf.reported.connect(self._show)
        session.exchange.reported.connect(self._show)

    def _show(self, notice: Notice | None) -> None:
        self._timer.stop()
        self._undo.hide()
        self.show_notice(notice, "news")

    def _clear(self) -> None:
        self._show(None)

    def _offer_undo(self, chat: Chat) -> None:
        self._show(Notice("Deleted.", chat.title[:80]))
        self._undo.show()
        self._timer.start()
