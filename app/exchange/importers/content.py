"""A message's content as OpenAI's API has it: text, or a list of parts."""

from msgspec import Struct

from app.exchange.outline import FILE, IMAGE, Skipped, joined


class _Part(Struct):
    type: str = ""
    text: str | None = None


Content = list[_Part] | str | None


def text_of(content: Content, skipped: Skipped) -> str:
    if not isinstance(content, list):
        return content or ""
    for part in content:
        if part.text is None:
            skipped[IMAGE if "image" in part.type else FILE] += 1
    return joined(part.text for part in content)
