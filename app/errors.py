"""The failures that a user is told about. Any other exception is a bug."""


class UserError(Exception):
    """Something cannot be done. The message is one line that names the cause."""


class TemplateError(UserError):
    """The chat template is at fault, so overriding it is a way out."""


class NoModelError(UserError):
    """Choosing a model is the way out."""


class ServerError(UserError):
    """The server, or the way to it, is at fault."""


class ServerFullError(UserError):
    """The server has run out of context."""


class UnknownModelError(UserError):
    """The engine does not know this kind of model. A server built otherwise may."""


class StoppedError(Exception):
    """The user pressed Stop."""
