"""The failures that a user is told about. Any other exception is a bug."""


class UserError(Exception):
    """Something cannot be done. The message is one line that names the cause."""


class TemplateError(UserError):
    """The chat template is at fault, so overriding it is a way out."""


class NoModelError(UserError):
    """Choosing a model is the way out."""


class StoppedError(Exception):
    """The user pressed Stop."""
