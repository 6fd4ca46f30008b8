"""The strip under the header that says what went wrong."""

from collections.abc import Callable

from app.chat.notices import Notice
from app.errors import TemplateError, UserError
from ui.banner import Banner
from ui.state.session import Session
from ui.widgets import button


class Problems(Banner):
    def __init__(self, session: Session, override_template: Callable[[], None]) -> None:
        override = button("Override the template…", override_template)
        super().__init__(override, button("Dismiss", lambda: self.show_notice(None), "link"))
        self._override = override
        self._models, self._preferences = session.models, session.preferences
        self._error: UserError | None = None
        session.tasks.failed.connect(self._show_error)
        session.models.loaded.connect(self._describe_model)
        session.models.dialect_changed.connect(self._forget_template_error)
        session.chats.started.connect(self._forget_error)

    def _show_error(self, error: UserError) -> None:
        self._error = error
        self._override.setVisible(isinstance(error, TemplateError))
        self.show_notice(Notice("", str(error)), "error")

    def _forget_error(self) -> None:
        if self._error:
            self._error = None
            self.show_notice(None)

    def _forget_template_error(self) -> None:
        if isinstance(self._error, TemplateError) and self._models.dialect:
            self._forget_error()

    def _describe_model(self) -> None:
        model, self._error = self._models.require(), None
        self._override.setVisible(not model.template)
        words = [text for caution in model.cautions(self._preferences.settings) for text in caution]
        self.show_notice(Notice(words[0], " ".join(words[1:])) if words else None, "warning")
