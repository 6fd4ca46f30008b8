"""gpt-oss's format. Its message headers vary too much to be read off a template."""

from app.chat.frame import Frame
from app.chat.reply import Phase
from app.formats.grammar import Grammar, Literal, Rule

MARKERS = tuple(
    f"<|{name}|>" for name in ("start", "channel", "constrain", "message", "end", "return", "call")
)
_NAME = r"[A-Za-z0-9_.:/-]{1,64}"


def speaks(frame: Frame) -> bool:
    return "<|channel|>" in frame.switch and "<|message|>" in frame.switch


def grammar(literal: Literal) -> Grammar:
    start, channel, constrain, message, end, finish, call = map(literal, MARKERS)
    role = rf"{start} ?assistant"
    recipient = rf" ?to={_NAME}"
    content_type = rf"(?: ?{constrain} ?{_NAME}| {_NAME})? ?"

    def headers(lead: str) -> list[Rule]:
        named = rf"{channel} ?{_NAME}"
        to_tool = rf"(?:{lead}{recipient}(?:{named})?|(?:{role})?{named}{recipient})"
        return [
            Rule(rf"{to_tool}{content_type}{message}", Phase.TOOL),
            Rule(rf"(?:{role})?{channel} ?final{content_type}{message}", Phase.ANSWER),
            Rule(rf"(?:{role})?{named}{content_type}{message}", Phase.REASONING),
            Rule(rf"{lead}{message}", Phase.ANSWER),
            Rule(end, Phase.BETWEEN),
            Rule(f"{finish}|{call}", ends=True),
            Rule(f"{message}|{constrain}"),
        ]

    # A header that breaks off is markup as far as it goes. The rest is text, and is kept.
    broken = [
        Rule(rf"(?:{role})?{channel} ?final ?", Phase.ANSWER),
        Rule(rf"(?:{role})?{channel} ?(?:analysis|commentary) ?", Phase.REASONING),
        Rule(rf"(?:{role})?{channel}|{role}|{start}", Phase.BETWEEN),
    ]
    # The prompt ends in the first header's role, so the reply starts after it.
    return Grammar(
        rules=dict.fromkeys(Phase, headers(role)) | {Phase.OPENING: headers(f"(?:{role})?")},
        fallbacks=dict.fromkeys(Phase, broken),
    )
