"""What the user writes."""

from dataclasses import dataclass

import regex


@dataclass(frozen=True)
class Attachment:
    """A copy of a text file, as it was when it was attached."""

    name: str
    text: str

    @property
    def fenced(self) -> str:
        """In a Markdown fence that nothing in the file can close."""
        fence = "`" * max((len(run) + 1 for run in regex.findall("`{3,}", self.text)), default=3)
        body = self.text.removesuffix("\n")
        return f"{self.name}:\n{fence}\n{body}\n{fence}"


@dataclass(frozen=True)
class Message:
    """A turn that is not the assistant's."""

    text: str
    role: str = "user"
    attachments: tuple[Attachment, ...] = ()

    @property
    def content(self) -> str:
        """What a model reads. The files come first, so that the question is fresh in its mind."""
        return "\n\n".join(filter(None, (*(file.fenced for file in self.attachments), self.text)))

    @property
    def summary(self) -> str:
        """The text, or the names of the files if there is none."""
        return self.text.strip() or ", ".join(file.name for file in self.attachments)


@dataclass(frozen=True)
class PrefillFields:
    """The prefill as it was typed and ticked, also where a switch hides part of it."""

    shown: bool = False
    reasoning: str = ""
    answer: str = ""
    think_first: bool = True
    is_raw: bool = False
    raw: str = ""


@dataclass(frozen=True)
class Unsent:
    """What waits in a chat's composer."""

    message: Message = Message("")
    prefill: PrefillFields = PrefillFields()

    @property
    def has_text(self) -> bool:
        message, prefill = self.message, self.prefill
        return any(
            (message.text, message.attachments, prefill.reasoning, prefill.answer, prefill.raw)
        )
